"""Results as Python users get them: the stored fields, and ways to look at them."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Self

import pandas as pd
from pydantic import PrivateAttr
from rich.console import Console

from judgekit.jobs.audit.result import AuditResult
from judgekit.jobs.history.report import history_charts, summarize_history
from judgekit.jobs.history.result import HistoryResult, history_table
from judgekit.jobs.history.run import history_page
from judgekit.jobs.improve.result import ImproveResult
from judgekit.jobs.monitor.result import MonitorResult
from judgekit.jobs.posting import without_quotations
from judgekit.jobs.reports import report_page, summarize
from judgekit.jobs.score.result import ScoreResult
from judgekit.jobs.validate.result import ValidationResult
from judgekit.jobs.validate.stored import with_reasons
from judgekit.report.blocks import Summary
from judgekit.report.changed_items import MOST_CHANGED
from judgekit.report.render.markdown import render_markdown
from judgekit.report.render.terminal import print_summary
from judgekit.schema.base import updated
from judgekit.schema.errors import InputError
from judgekit.schema.results import Result
from judgekit.schema.runs import Manifest
from judgekit.store.files import from_here, write_text
from judgekit.store.own_output import with_checksum
from judgekit.store.runs import Run
from judgekit.store.tables import write_table


class _Viewable(Result):
    _run: Run | None = PrivateAttr(default=None)
    _manifest: Manifest | None = PrivateAttr(default=None)

    @classmethod
    def of(cls, result: Result, report: bool = False, run: Run | None = None) -> Self:
        viewable = cls(**dict(result))
        viewable._run = run or (Run.find(result.run) if result.run else None)
        viewable._manifest = viewable._run.read_manifest() if viewable._run else None
        if report:
            viewable.write_report()
        return viewable

    @property
    def report_path(self) -> Path | None:
        """The run's `report.html`, if one was written."""
        return self._run.report_path if self._run and self._run.report_path.exists() else None

    def verdicts(self) -> pd.DataFrame:
        """One row for each judge call, as in the run's `verdicts.jsonl`."""
        return self._run.read_rows("verdicts") if self._run else pd.DataFrame()

    def show(self, console: Console | None = None, verbose: bool = False) -> None:
        """Print the result as the command line does."""
        report = str(from_here(self.report_path)) if self.report_path else None
        print_summary(self._summary(), console or Console(highlight=False), verbose, report)

    def markdown(self, verbose: bool = False) -> str:
        """A summary for a pull request. Only `verbose` quotes items or the judge's reasoning."""
        result = self if verbose else without_quotations(self, self._manifest)
        return render_markdown(summarize(result, self._manifest), self.run)

    def write_report(self, text: bool = True) -> Path | None:
        """Build `report.html` in the run's folder. A dry run has none."""
        if self._run is None:
            return None
        write_text(self._run.report_path, _page(self, self._run, text))
        return self._run.report_path

    def _summary(self) -> Summary:
        return summarize(self, self._manifest)

    def __str__(self) -> str:
        return _printed(self.show)

    def _repr_html_(self) -> str | None:
        from judgekit.report.render.html import notebook_html

        return notebook_html(_page(self, self._run, text=True)) if self._run else None


def _page(result: Result, run: Run, text: bool) -> str:

    manifest = run.read_manifest()
    text = text and manifest.options.get("text") is not False
    changed = run.first_rows("changed", MOST_CHANGED)
    paraphrases = run.first_rows("paraphrases", None)
    return report_page(result, manifest, run.read_cards(), text, changed, paraphrases)


class Validation(ValidationResult, _Viewable):
    """What `judgekit.validate` returns."""

    @property
    def certificate(self) -> str | None:
        """The path of the cheapest passing judge's certificate, else of the first one issued."""
        issued = {judge.judge: judge.certificate for judge in self.judges if judge.certificate}
        return issued.get(self.cheapest_passing or "") or next(iter(issued.values()), None)


class Improvement(ImproveResult, _Viewable):
    """What `judgekit.improve` returns."""


class Audit(AuditResult, _Viewable):
    """What `judgekit.audit` returns."""


class Scores(ScoreResult, _Viewable):
    """What `judgekit.score` returns."""

    def assert_passed(self) -> None:
        """Fail a test with the summary, unless the gate passed or `allow_inconclusive` applies."""
        __tracebackhide__ = True
        if self.decision in ("scored", "dry-run"):
            why = "It was a dry run" if self.run is None else "Give it max_drop or min"
            raise AssertionError(f"This score passed no gate. {why}.")
        if self.exit_code:
            raise AssertionError(f"The outputs did not pass the gate.\n{self}")

    def scores(self) -> pd.DataFrame:
        """One row for each item and criterion, as `--out` writes them."""
        if self.decision in ("refused", "dry-run"):
            why = self.reason or "It was a dry run."
            warnings.warn(f"Nothing was scored, so this table is empty. {why}", stacklevel=2)
        return self._run.read_rows("scores") if self._run else pd.DataFrame()


class Monitoring(MonitorResult, _Viewable):
    """What `judgekit.monitor` returns."""


class History(HistoryResult):
    """What `judgekit.history` returns."""

    @classmethod
    def of(cls, result: HistoryResult, out: Path | None, report: bool) -> Self:
        history, page = (
            cls(**dict(result)),
            history_page(Path(result.certificate)) if report else None,
        )
        if out and out.suffix.lower() == ".html":
            page = out
        elif out:
            write_table(history.table(), out)
            history = updated(history, out=str(out))
        if page:
            write_text(page, with_checksum(history._page(), "<!-- {} -->"))
        return updated(history, report=page and from_here(page))

    def table(self) -> pd.DataFrame:
        """One row for each entry, as `--out` writes them."""
        return history_table(self)

    def show(self, console: Console | None = None) -> None:
        """Print the history as the command line does."""
        console = console or Console(highlight=False)
        print_summary(summarize_history(self), console, report=self.report)

    def __str__(self) -> str:
        return _printed(self.show)

    def _repr_html_(self) -> str:
        from judgekit.report.render.html import notebook_html

        return notebook_html(self._page())

    def _page(self) -> str:
        from judgekit.report.render.html import render_history

        return render_history(summarize_history(self, for_page=True), list(history_charts(self)))


def _printed(show: Callable[[Console], None]) -> str:
    console = Console(color_system=None, force_jupyter=False)
    with console.capture() as captured:
        show(console)
    return captured.get()


AnyResult = Validation | Improvement | Audit | Scores | Monitoring


def load_run(name: str | Path | Result = "last") -> AnyResult:
    """A stored run, by its id, a part of the id that fits only one, its folder, or its result."""
    if isinstance(name, Result) and name.run is None:
        raise InputError("That result is of a dry run, and those are not stored.")
    run = Run.find(str(name.run if isinstance(name, Result) else name))
    kinds: tuple[type[AnyResult], ...] = (Validation, Improvement, Audit, Scores, Monitoring)
    result = run.read_result(*kinds)
    return type(result).of(
        with_reasons(run, result) if isinstance(result, Validation) else result, run=run
    )
