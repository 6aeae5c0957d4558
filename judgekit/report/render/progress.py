"""What the terminal shows while a run is under way."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from judgekit.report.render.terminal import plain
from judgekit.report.text import one_line
from judgekit.schema.calling import Observer

_LOG_EVERY_SECONDS = 600


class TerminalObserver(Observer):
    """Writes to the console that it is given, which should be standard error."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._show: Callable[[str], None] | None = None
        self._logged_at = -math.inf

    def note(self, text: str) -> None:
        self._console.print(plain(text, self._console, "dim"))

    def waiting(self, text: str) -> None:
        if self._show:
            self._show(text)
        elif time.monotonic() - self._logged_at > _LOG_EVERY_SECONDS:
            self._logged_at = time.monotonic()
            self.note(text)

    @contextmanager
    def progress(self, title: str, total: int) -> Iterator[Callable[[int], None]]:
        """A bar that leaves no trace, and that a log file never gets."""
        if not self._console.is_terminal or not total:
            yield lambda steps: None
            return
        bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            TextColumn("{task.fields[waiting]}", markup=False),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,  # it may be a pipe that is waiting for JSON
        )
        with bar:
            task = bar.add_task(
                plain(one_line(title, 40), self._console).plain, total=total, waiting=""
            )
            self._show = lambda text: bar.update(task, waiting=text)
            try:
                yield lambda steps: bar.update(task, advance=steps, waiting="")
            finally:
                self._show = None
