"""Judging the items that labels are drawn from, a part at a time."""

import numpy as np
import pandas as pd

from judgekit.judging.judges.protocol import JudgeRunner
from judgekit.judging.session import Session
from judgekit.judging.unusable import FIRST_ITEMS, SEE_THE_RUN, is_nearly_all_unusable
from judgekit.report.text import one_line
from judgekit.schema.base import digest
from judgekit.schema.calling import Preview
from judgekit.schema.errors import IncompleteError, InputError
from judgekit.schema.phrases import count, likely_price

AT_A_TIME = 2000


class JudgedPool:
    """The items go in a seeded random order, so a restart finds the same parts in the cache."""

    def __init__(
        self, runner: JudgeRunner, items: pd.DataFrame, labelled: pd.Series, session: Session
    ) -> None:
        """The `labelled` ids go with the first part, since the gate needs their verdicts anyway."""
        order = items["id"].map(lambda id_: digest([session.options.seed, "pool", id_]))
        self._items = items.iloc[order.argsort()].reset_index(drop=True)
        self._is_labelled = self._items["id"].isin(labelled).to_numpy()
        self._runner, self._session = runner, session
        self._step = AT_A_TIME if runner.traits.live else len(items)
        self._calls: list[pd.DataFrame] = []

    @property
    def calls(self) -> pd.DataFrame:
        return pd.concat(self._calls, ignore_index=True)

    @property
    def beyond(self) -> pd.Series:
        """The ids of the parts that are yet to come."""
        return self._items["id"].iloc[len(self._calls) * self._step :]

    def preview(self) -> Preview | None:
        """Of the next part."""
        return self._runner.preview(self._next(), self._session)

    def judge_more(self) -> None:
        """The cost is said first. To leave out the items whose calls failed would bias the pool."""
        if (items := self._next()).empty:
            self._calls.append(self._calls[0][:0])
            return
        is_tried = not self._calls and self._runner.traits.live
        if is_tried:
            self._drop_unusable(items)
        if preview := self.preview():
            self._session.observer.note(self._announcement(len(items), preview))
        # A second batch would take another day.
        first = FIRST_ITEMS if is_tried and not self._session.options.batch else len(items)
        parts = (part.reset_index(drop=True) for part in (items[:first], items[first:]))
        calls = [
            self._grade(part, is_tried and not at) for at, part in enumerate(parts) if len(part)
        ]
        self._calls.append(pd.concat(calls, ignore_index=True))

    def _grade(self, items: pd.DataFrame, is_first: bool) -> pd.DataFrame:
        judged = self._runner.grade(items, self._session)
        if reason := self._runner.why_incomplete(judged):
            raise IncompleteError(reason)
        if is_first and is_nearly_all_unusable(judged.calls):
            found = (f for f in self._runner.findings(judged) if f.code == "unusable_replies")
            why = " ".join(each.message.removesuffix(SEE_THE_RUN).strip() for each in found)
            invalid = judged.made[judged.made["status"] == "invalid"].reindex(columns=["raw"])
            example = "".join(f" One was: {one_line(raw)}" for raw in invalid["raw"].dropna()[:1])
            raise InputError(
                f"{self._runner.title} gives no verdicts, so no labels were asked for. Fix that, "
                f"and run the same command: it asks again. {why}{example}"
            )
        return judged.calls

    def _drop_unusable(self, items: pd.DataFrame) -> None:
        """Cached replies that stopped an earlier start must not outlast their cause."""
        for part in self._runner.walk():
            first = part.recall(items[:FIRST_ITEMS], self._session)
            if first and is_nearly_all_unusable(first.calls):
                old = part.recall(items, self._session) or first
                for key in old.keys:
                    old.cache.drop(key)

    def _next(self) -> pd.DataFrame:
        in_part = np.arange(len(self._items)) // self._step == len(self._calls)
        rows = in_part & ~self._is_labelled if self._calls else in_part | self._is_labelled
        return self._items.iloc[np.flatnonzero(rows)].reset_index(drop=True)

    def _announcement(self, items: int, preview: Preview) -> str:
        which = f"{items:,} more" if self._calls else f"{items:,}"
        what = f"{which} of {count(len(self._items), 'item')} with {self._runner.title}"
        if not (calls := preview.calls - preview.cached):
            return f"Judging {what}: no call is needed."
        if not self._runner.traits.billed:
            return f"Judging {what}: {count(calls, 'call')}."
        price = likely_price(preview.likely_cost)
        return f"Judging {what}: {count(calls, 'call')}, at {price}. --max-cost caps that."
