"""Replies that hold no verdict: the commonest cause, its cure, and when it should end a run."""

import math
from collections import Counter
from collections.abc import Callable

import pandas as pd

from judgekit.judging.call_plan import Call

NOT_JSON = "not_json"
FIRST_ITEMS = 20
_FEWEST_ITEMS = 5
_NEARLY_ALL = 0.8

_CAUSES = {
    "cut_off": "were cut off",
    "too_long": "were refused because the item is too long for the model's context",
    "thinking_only": "held only thinking",
    NOT_JSON: "were not JSON",
    "malformed": "were broken JSON",
    "no_verdict": "named no verdict",
    "off_scale": "gave a verdict that is not on the rubric's scale",
    "conflicting": "gave several verdicts",
    "echoed": "only repeated a verdict from the graded text",
    "filtered": "were stopped by the provider's content filter",
    "refused": "declined to answer",
    "empty": "were empty",
}
_CURES = {
    "too_long": "Use a model with a longer context, or show the judge less.",
    "off_scale": "Ask for the rubric's own labels, or map the judge's under words in the rubric. "
    "If they are scores, give --threshold.",
    "filtered": "Relax the filter, or use another provider.",
}
SEE_THE_RUN = "The run's verdicts.jsonl has each reply, under raw."


def explain(cause: str, fix: str | None) -> str:
    """The end of a sentence that begins with a number of replies, and then what to do."""
    said = _CAUSES.get(cause, f"ended with {cause}")
    return f"{said}. {fix or _CURES.get(cause, SEE_THE_RUN)}"


def why_unusable(
    calls: pd.DataFrame, asked_for_json: bool, fix: Callable[[str], str | None]
) -> str | None:
    """How many of one judge's replies are invalid, the commonest cause, and what fixes it."""
    is_invalid = calls["status"] == "invalid"
    if "reason" not in calls or not is_invalid.any():
        return None
    invalid = calls.loc[is_invalid, [name for name in ("reason", "raw") if name in calls]]
    causes = invalid["reason"].astype("str").fillna("no_verdict")
    if asked_for_json and "raw" in invalid:
        is_prose = (causes == "no_verdict") & ~invalid["raw"].str.contains("{", regex=False)
        causes = causes.mask(is_prose, NOT_JSON)
    cause, count = Counter(causes).most_common(1)[0]
    replies = int((calls["status"] != "error").sum())
    share = "They" if count == len(invalid) else f"{count:,} of them"
    return (
        f"{len(invalid):,} of {replies:,} replies hold no usable verdict. "
        f"{share} {explain(cause, fix(cause))}"
    )


def is_nearly_all_unusable(calls: pd.DataFrame) -> bool:
    is_invalid = calls["status"] == "invalid"
    return len(calls) >= _FEWEST_ITEMS and bool(is_invalid.mean() >= _NEARLY_ALL)


class FirstReplies:
    """Watches one call for each of the first items, which are in random order.

    The first to arrive would mislead, since a refusal comes back sooner than a verdict.
    """

    def __init__(self, items: int) -> None:
        self._size = min(items, FIRST_ITEMS) if items >= _FEWEST_ITEMS else 0
        self._calls: dict[str, Call] = {}
        self._causes: Counter[str] = Counter()

    def expect(self, call: Call) -> None:
        if len(self._calls) < self._size:
            self._calls.setdefault(call.item_id, call)

    def watches(self, call: Call) -> bool:
        return self._calls.get(call.item_id) is call

    def add(self, cause: str) -> None:
        self._causes[cause] += 1

    def failing(self) -> tuple[str, str] | None:
        """Once nearly all are unusable: their commonest cause, and how many it is of."""
        if not self._size or self._causes.total() < math.ceil(_NEARLY_ALL * self._size):
            return None
        cause, count = self._causes.most_common(1)[0]
        return cause, f"{count} of the first {self._size} replies"
