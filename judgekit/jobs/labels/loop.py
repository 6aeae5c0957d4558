"""The labelling loop: it serves what a test draws, and stops when that test has decided.

Raters' requests come on the server's thread. Whatever calls a judge runs on the command's own.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal

import pandas as pd

from judgekit.jobs.labels.goal import Goal, Standing
from judgekit.jobs.labels.label_book import LabelBook
from judgekit.jobs.labels.raters import Rater
from judgekit.jobs.labels.served_item import ServedItem
from judgekit.jobs.labels.session import LabellingSession, Outcome, Progress
from judgekit.jobs.labels.team import Team, raters_for
from judgekit.schema.errors import JudgekitError
from judgekit.schema.phrases import count

# A count that moved with each label would tell the rater whether they agreed with the judge.
FORECAST_EVERY = 25
_WAITING = {
    "labelling": "Other raters have the items that are needed now. More may follow.",
    "judging": "The judge is working through more items.",
    "stopped": "No more labels are needed. The result is being worked out.",
}
_FAREWELL_SECONDS = 15


class LabellingLoop(LabellingSession):
    """The queue is the goal's draws, which are stored before anybody sees them."""

    def __init__(
        self,
        book: LabelBook,
        goal: Goal,
        raters_per_item: int | None = None,
        seed: int = 0,
        grow: Callable[[], Goal | None] | None = None,
    ) -> None:
        """`grow` judges more of the pool and gives the goal anew, or `None` if all is judged."""
        super().__init__(book, Team(in_order=True))
        self._goal, self._raters_per_item, self._seed = goal, raters_per_item, seed
        self._grow = grow
        self._changed = threading.Condition(self.lock)
        self.phase: Literal["labelling", "judging", "stopped"] = "labelling"
        self.standing = Standing()
        self.outcome: Outcome | None = None
        self._told: set[str] = set()
        self._forecast_at, self.left = -1, None
        self._queue_draws()
        self.restore_history()
        with self.lock:
            self.labels_changed()

    @property
    def forecast(self) -> str:
        done = f"{self._forecast_at:,} items are labelled. " if self._forecast_at else ""
        if self.left is None:
            return f"{done}It is too close to say how many labels are left."
        return f"{done}About {count(self.left, 'label')} to go."

    def run(self, tell: Callable[[str], None]) -> None:
        """Returns when no more labels are needed. `tell` gets each new forecast."""
        told = self._forecast_at
        while True:
            with self._changed:
                # With a timeout, since on Windows nothing else lets Ctrl+C through.
                if self.phase == "labelling" and told == self._forecast_at:
                    self._changed.wait(0.5)
                phase, at, forecast = self.phase, self._forecast_at, self.forecast
            if phase == "stopped":
                return
            if at != told:
                told = at
                tell(forecast)
            if phase == "judging":
                self.judge_more()

    def judge_more(self) -> None:
        """Meanwhile raters go on with what has been drawn."""
        goal = self._grow() if self._grow else None
        with self.lock:
            self._goal, self._grow = goal or self._goal, self._grow if goal else None
            self.phase = "labelling"
            self._queue_draws()
            self.labels_changed()

    def end(self, outcome: Outcome) -> None:
        """Show the outcome on the open pages, and give them a little time to ask for it."""
        with self._changed:
            self.phase, self.outcome = "stopped", outcome
            self._changed.wait_for(lambda: self.team.present() <= self._told, _FAREWELL_SECONDS)

    @contextmanager
    def ending_on_error(self) -> Iterator[None]:
        """Raters are told too, where the judge or the last run cannot go on."""
        try:
            yield
        except JudgekitError as error:
            self.end(Outcome("incomplete", str(error), ["Every label is saved."]))
            raise

    @property
    def takes_labels(self) -> bool:
        """Once the test has stopped, the run that follows must read what the test did."""
        return self.phase != "stopped"

    def labels_changed(self) -> None:
        if self.phase != "labelling":
            return
        labels = self.book.labels()
        self.standing = self._goal.standing(labels)
        self._forecast(labels)
        if self._is_decided:
            self.phase = "labelling" if self._lacks_raters() else "stopped"
        elif self._grow and (self.standing.wants_items or self._is_stuck):
            self.phase = "judging"
        elif self._is_stuck:
            self.phase = "stopped"
        self._changed.notify_all()

    def place_for(self, rater: Rater, at: int | None = None) -> int | None:
        return super().place_for(rater, at) if self.takes_labels else None

    def progress(self, rater: Rater, at: int | None) -> Progress:
        progress = replace(super().progress(rater, at), total=None, left=self.left)
        if self.outcome:
            self._told.add(rater.key)
            self._changed.notify_all()
            return replace(progress, state="finished", message="", outcome=self.outcome, left=None)
        if at is not None or (rater.view == "adjudicate" and self.takes_labels):
            return progress
        return replace(progress, state="waiting", message=_WAITING[self.phase])

    def _deal(self, rater: Rater) -> int | None:
        place = self.team.next_for(rater.key)
        while place is None and self._draw():
            place = self.team.next_for(rater.key)
        return self.team.skipped_by(rater.key) if place is None else place

    def _draw(self) -> bool:
        if self.phase != "labelling" or self._is_decided or self.standing.obstacle:
            return False
        drawn = len(self.queue)
        self._goal.draw(1, self.book.labels())
        self._queue_draws()
        if len(self.queue) == drawn and not self._has_blanks():  # nothing is left to draw
            self.phase = "judging" if self._grow else "stopped"
            self._changed.notify_all()
        return len(self.queue) > drawn

    def _queue_draws(self) -> None:
        for id_, sample in self._goal.drawn.items():
            if id_ not in self._places:
                raters = raters_for(len(self.queue), self._raters_per_item)
                self.extend([ServedItem(self.book, id_, raters, self._seed, sample)])

    @property
    def _is_decided(self) -> bool:
        return self.standing.decision != "inconclusive"

    @property
    def _is_stuck(self) -> bool:
        """An obstacle is final only when every draw has its label, since a blank counts against."""
        return bool(self.standing.obstacle) and not self._has_blanks()

    def _has_blanks(self) -> bool:
        return len(self._labelled) < len(self.queue)

    def _lacks_raters(self) -> bool:
        """A number that the user asked for is kept to. The default never holds up a lone rater."""
        return bool(self._raters_per_item and self._labelled & self.team.lacking.keys())

    def _forecast(self, labels: pd.DataFrame) -> None:
        at = len(self._labelled) // FORECAST_EVERY * FORECAST_EVERY
        if at <= self._forecast_at:
            return
        # After a restart there are later labels, which must not move the count either.
        later = [self.queue[place].id for place in sorted(self._labelled)[at:]]
        earlier = self._goal.standing(labels[~labels["id"].isin(later)]) if later else self.standing
        self._forecast_at, self.left = at, earlier.left
