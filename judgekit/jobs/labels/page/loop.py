"""The labelling loop: it serves what a test draws, and stops when that test has decided.

Raters' requests only save labels and deal items that are drawn already. The test and the judge run
on the command's own thread, so that no rater waits for them.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from judgekit.calibration.references import find_references
from judgekit.jobs.labels.goals.goal import Goal, Standing
from judgekit.jobs.labels.page.label_book import LabelBook
from judgekit.jobs.labels.page.raters import Rater
from judgekit.jobs.labels.page.served_item import ServedItem
from judgekit.jobs.labels.page.session import LabellingSession, Outcome, Progress
from judgekit.jobs.labels.team import Team, raters_for
from judgekit.schema.errors import JudgekitError
from judgekit.schema.phrases import count

# A count that moved with each label would tell the rater whether they agreed with the judge.
_FORECAST_EVERY = 25
_SPARE_DRAWS = 2
# Where a verdict is so rare that more items never help, a large dataset is not judged whole.
_PARTS_UNASKED = 4
_PATIENCE_SECONDS = 5
_FAREWELL_SECONDS = 15
_WAITING = {
    "labelling": "The items that are needed now are with other raters. More may follow.",
    "judging": "The judge is working through more items.",
    "stopped": "No more labels are needed. The result is being worked out.",
}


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
        self._grow, self._parts = grow, 0
        self.phase: Literal["labelling", "judging", "stopped"] = "labelling"
        self.standing = Standing()
        self.left: int | None = None
        self.fewest: int | None = None
        self._forecast_at = -1
        self.outcome: Outcome | None = None
        self._told: set[str] = set()
        self._changed = threading.Condition(self.lock)
        # Each counts up. `step` is due while there are more requests than it has answered.
        self._version, self._requests, self._answered = 0, 0, 0
        self._tested_version = -1
        self._is_running, self._held_up = False, ""
        self._queue_draws()
        self.restore_history()
        self.step()

    @property
    def forecast(self) -> str:
        done = f"{self._forecast_at:,} items are labelled. " if self._forecast_at else ""
        if self._held_up:
            return f"No new items are needed, but {self._held_up}."
        if self.left is None:
            return f"{done}There is no telling yet how many labels are left."
        if self.fewest:
            return f"{done}About {count(self.left, 'label')} to go, or as few as {self.fewest:,}."
        return f"{done}About {count(self.left, 'label')} to go."

    @property
    def takes_labels(self) -> bool:
        """Once the test has stopped, the run that follows must read what the test did."""
        return self.phase != "stopped"

    def run(self, tell: Callable[[str], None]) -> None:
        """Returns when no more labels are needed. `tell` gets each new forecast."""
        self._is_running = True
        while self.takes_labels:
            with self._changed:
                # With a timeout, since on Windows nothing else lets Ctrl+C through.
                if not self._changed.wait_for(lambda: self._requests > self._answered, 0.5):
                    continue
            told = self.forecast
            self.step()
            if self.forecast != told and self.takes_labels:
                tell(self.forecast)

    def step(self) -> None:
        """Look at the test. Stop if it is over, and else draw a little ahead of the raters."""
        with self.lock:
            requests, version, labels = self._requests, self._version, self.book.labels()
            labelled, wanted = sorted(self._labelled), self._draws_wanted()
        has_blanks = len(labelled) < len(self.queue)
        self._update_forecast(labels, labelled)
        if version != self._tested_version:
            self.standing, self._tested_version = self._goal.standing(labels), version
        while self.standing.wants_items and self._judge_more(len(labelled)):
            self.standing = self._goal.standing(labels)
        is_decided = self.standing.decision != "inconclusive"
        # A label that is on its way may yet clear an obstacle.
        is_over = is_decided or bool(self.standing.obstacle and not has_blanks)
        if wanted > 0 and not (is_decided or self.standing.obstacle):
            is_over = not (self._goal.draw(wanted, labels) or has_blanks)
        with self._changed:
            self._queue_draws()
            self._held_up = self._awaited(labels) if is_over else ""
            if is_over and version == self._version and not self._held_up:
                self.phase = "stopped"
            self._answered = requests
            self._changed.notify_all()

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

    def labels_changed(self) -> None:
        self._version += 1
        self._ask_for_step()

    def place_for(self, rater: Rater, at: int | None = None) -> int | None:
        at = super().place_for(rater, at) if self.takes_labels else None
        return at if self.takes_labels else None

    def progress(self, rater: Rater, at: int | None) -> Progress:
        progress = super().progress(rater, at)
        if self.outcome:
            self._told.add(rater.key)
            self._changed.notify_all()
            return replace(progress, state="finished", message="", outcome=self.outcome, total=None)
        if rater.view == "adjudicate" and self.takes_labels:
            return progress
        left = self.left if self.takes_labels else None
        progress = replace(progress, total=None, left=left, fewest=left and self.fewest)
        if at is not None:
            return progress
        message = self.forecast if self._held_up else _WAITING[self.phase]
        return replace(progress, state="waiting", message=message)

    def _deal(self, rater: Rater) -> int | None:
        request = self._ask_for_step()
        if self._is_running and self.team.next_for(rater.key) is None:
            self._changed.wait_for(
                lambda: self._answered >= request or self.phase != "labelling", _PATIENCE_SECONDS
            )
        return super()._deal(rater)

    def _ask_for_step(self) -> int:
        self._requests += 1
        self._changed.notify_all()
        return self._requests

    def _draws_wanted(self) -> int:
        skipped = {place for hand in self.team.hands.values() for place in hand.skipped}
        fresh = self.team.lacking.keys() - self._labelled - skipped
        return len(self.team.present()) + _SPARE_DRAWS - len(fresh)

    def _queue_draws(self) -> None:
        for id_, sample in self._goal.drawn.items():
            if id_ not in self._places:
                raters = raters_for(len(self.queue), self._raters_per_item)
                self.extend([ServedItem(self.book, id_, raters, self._seed, sample)])

    def _judge_more(self, labelled: int) -> bool:
        """Meanwhile raters go on with what has been drawn."""
        if self._grow is None or self._parts >= _PARTS_UNASKED + labelled // _FORECAST_EVERY:
            return False
        self.phase = "judging"
        goal = self._grow()
        self.phase, self._parts = "labelling", self._parts + 1
        self._goal, self._grow = goal or self._goal, self._grow if goal else None
        return goal is not None

    def _awaited(self, labels: pd.DataFrame) -> str:
        """What the result still waits for, in words. Empty if nothing."""
        # A number that the user asked for is kept to. The default never holds up a lone rater.
        if self._raters_per_item and self._labelled & self.team.lacking.keys():
            return f"some wait for more raters (--raters-per-item {self._raters_per_item})"
        # Without a ruling, chance would pick the reference where the raters split evenly.
        items = pd.DataFrame({"id": [self.queue[at].id for at in self._disputed]}, dtype="str")
        splits = (find_references(items, labels, each).contested for each in self.rubric.criteria)
        if len(items) and (split := int(np.any([*splits], axis=0).sum())):
            return (
                f"the raters split evenly on {count(split, 'item')}. The result waits for rulings "
                "under Adjudicate, at the lead's address"
            )
        return ""

    def _update_forecast(self, labels: pd.DataFrame, labelled: list[int]) -> None:
        # Up to the first item that is still in a rater's hands, which the test takes for refused.
        unbroken = sum(place == turn for turn, place in enumerate(labelled))
        at = unbroken // _FORECAST_EVERY * _FORECAST_EVERY
        if at <= self._forecast_at:
            return
        later = [item.id for item in self.queue[at:]]
        standing = self._goal.standing(labels[~labels["id"].isin(later)])
        self._forecast_at, self.left, fewest = at, standing.left, standing.fewest
        self.fewest = fewest if fewest and self.left and 2 * fewest <= self.left else None
