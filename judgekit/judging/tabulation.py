"""Collects replies as they arrive, in any order, into the table of calls."""

import math
import sys
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from judgekit.judging.backends.protocol import Failure, encodable
from judgekit.judging.call_plan import Call, CallPlan
from judgekit.judging.prompts.build import verdict_words
from judgekit.judging.prompts.parse import ReplyParser
from judgekit.schema.base import updated
from judgekit.schema.calling import Reply
from judgekit.schema.tables import CALL_COLUMNS, INSUFFICIENT, PROBABILITY_PREFIX, label_in_order

CallColumns = dict[str, np.ndarray]
"""Columns of the table of calls as plain arrays. A text that is absent is `None`."""

_MEASURES = ("input_tokens", "output_tokens", "cost", "latency")
_TEXTS = ("reason", "reasoning", "raw", "lenient_label", "served_model", "system_fingerprint")


class Tabulation:
    """One array a column, made when the first value for it comes."""

    def __init__(self, plan: CallPlan, bare_replies: bool, scored: bool) -> None:
        self._plan, instrument = plan, plan.instrument
        size = math.prod(plan.shape)
        self._texts: dict[str, np.ndarray] = defaultdict(lambda: np.full(size, None))
        self._numbers: dict[str, np.ndarray] = defaultdict(lambda: np.full(size, np.nan))
        self._cached = np.zeros(size, dtype=bool)
        self._by_check = np.zeros(size, dtype=bool)
        self._readers = {
            name: ReplyParser(
                criterion if instrument.reads_own_words else updated(criterion, words={}),
                instrument.rubric.verdict_pattern,
                bare=bare_replies,
                joint=len(prompt.criteria) > 1,
                asked_for_json=not instrument.rubric.template,
                scored=scored,
                prompt=prompt.system + prompt.template,
            )
            for prompt in instrument.prompts
            for name in prompt.criteria
            for criterion in [instrument.rubric.criterion(name)]
        }
        self._labels = {one.name: verdict_words(one) for one in instrument.rubric.criteria}
        for (item, name), (label, why) in plan.settled.items():
            first = plan.first_row(item, name)
            rows = slice(first, first + plan.rows_a_verdict)
            self._by_check[rows] = True
            if label == INSUFFICIENT:
                self._write(rows, status=INSUFFICIENT, reasoning=why)
            else:
                self._write(rows, status="ok", label=label, reasoning=why)

    def add(self, call: Call, outcome: Reply | Failure, cached: bool) -> None:
        rows = list(call.rows.values())
        if isinstance(outcome, Failure):
            for row in rows:
                self._write(row, status="error", reason=encodable(outcome.reason))
            return
        shown, raw = list(call.request.fields.values()), encodable(outcome.content)
        for name, row in call.rows.items():
            reading = self._readers[name].read(outcome, shown)
            self._cached[row] = cached
            self._write(
                row,
                status=reading.status,
                label=label_in_order(reading.label, call.order),
                reason=reading.reason,
                reasoning=encodable(reading.reasoning),
                raw=raw,
                lenient_label=label_in_order(reading.lenient_label, call.order),
                served_model=_shared(outcome.served_model),
                system_fingerprint=_shared(outcome.system_fingerprint),
            )
            if reading.score is not None:
                self._numbers["score"][row] = reading.score
            if outcome.probabilities and reading.status != "invalid":
                self._add_probabilities(row, name, call.order, outcome.probabilities)
        if not (call.is_twin and cached):
            for measure in _MEASURES:
                if (value := getattr(outcome, measure)) is not None:
                    self._numbers[measure][rows[0]] = value

    def close(self, unanswered: str) -> None:
        """A call that was never made is an error, for the reason `unanswered`."""
        if (is_open := pd.isna(self._texts["status"])).any():
            self._write(is_open, status="error", reason=unanswered)

    def columns(self) -> CallColumns:
        """What the calls said, for a caller who has no use for a table."""
        item, criterion, order, repeat = np.indices(self._plan.shape).reshape(4, -1)
        names = np.array([one.name for one in self._plan.instrument.rubric.criteria], dtype=object)
        return {
            "item": item,
            "repeat": repeat,
            "criterion": names[criterion],
            "order": self._plan.orders[item, order],
            "status": self._texts["status"],
            "label": self._texts["label"],
            **{name: self._texts[name] for name in _TEXTS if name in self._texts},
            "source": np.array(["model", "check"], dtype=object)[self._by_check.astype(int)],
            **self._numbers,
        }

    def table(self, judge: str) -> pd.DataFrame:
        columns = self.columns()
        item, repeat = columns.pop("item"), columns.pop("repeat")
        texts = {
            "id": np.asarray(self._plan.items["id"])[item],
            "judge": np.full(len(item), judge, dtype=object),
            **{name: column for name, column in columns.items() if name not in self._numbers},
        }
        table = pd.DataFrame({name: pd.array(text, dtype="str") for name, text in texts.items()})
        table.insert(CALL_COLUMNS.index("repeat"), "repeat", repeat)
        numbers = {
            name: pd.array(values, dtype="Int64") if name.endswith("_tokens") else values
            for name, values in sorted(self._numbers.items())
        }
        return table.assign(cached=self._cached, **numbers)

    def _write(self, rows: int | slice | np.ndarray, **values: str | None) -> None:
        for name, value in values.items():
            if value is not None:
                self._texts[name][rows] = value

    def _add_probabilities(
        self, row: int, criterion: str, order: str, by_verdict: Mapping[str, float]
    ) -> None:
        """Given that the judge names a label: the share of abstaining is divided out."""
        shares = {
            label: by_verdict.get(verdict, 0.0)
            for verdict, label in self._labels[criterion].items()
            if label != INSUFFICIENT
        }
        if (total := sum(shares.values())) > 0:
            for label, share in shares.items():
                self._numbers[f"{PROBABILITY_PREFIX}{label_in_order(label, order)}"][row] = (
                    share / total
                )


def _shared(name: str | None) -> str | None:
    """One string for all the rows that repeat it."""
    return name and sys.intern(encodable(name))
