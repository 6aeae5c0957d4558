"""From a judge's calls to one verdict for each item."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from judgekit.calibration.outcome_codes import (
    ABSENT,
    call_codes,
    middle_codes,
    outcomes,
    places,
    status_code,
    take,
    tally,
)
from judgekit.schema.rubric import Criterion
from judgekit.stats.bootstrap import Bools, Ints

ORDERS = ("ab", "ba")


@dataclass(frozen=True)
class Verdicts:
    """What one judge made of each item on one criterion."""

    code: Ints
    """An item with no call at all is invalid, and marked as `missing`."""
    missing: Bools
    flipped: Bools
    by_order: tuple[Ints, Ints]
    """The outcome in order ab (also for single items) and in order ba; `ABSENT` if not shown."""
    calls: pd.DataFrame
    """The calls behind the verdicts, with two more columns: the `item`'s place, and the `code`."""


def combine_calls(items: pd.DataFrame, calls: pd.DataFrame, criterion: Criterion) -> Verdicts:
    """One judge's verdicts, from its table of calls."""
    calls = take(calls, (calls["criterion"] == criterion.name).to_numpy())
    item, code = places(calls["id"], items["id"]), call_codes(calls, criterion)
    known = item != ABSENT
    calls, item, code = take(calls.assign(item=item, code=code), known), item[known], code[known]
    swapped = (calls["order"] == "ba").to_numpy()
    return Verdicts(*combine_codes(item, code, swapped, len(items), criterion), calls)


def combine_codes(
    item: Ints, of_call: Ints, swapped: Bools, count: int, criterion: Criterion
) -> tuple[Ints, Bools, Bools, tuple[Ints, Ints]]:
    """Combine repeats by majority, and then the two orders, into the first fields of `Verdicts`.

    Two labels that differ make a tie marked as flipped. Otherwise the worse status stands.
    """
    first, second = (
        _combine_repeats(item[rows], of_call[rows], count, criterion)
        for rows in (~swapped, swapped)
    )
    code, size = np.maximum(first, second), len(criterion.labels)
    flipped = (np.minimum(first, second) != ABSENT) & (code < size) & (first != second)
    if flipped.any():
        code[flipped] = criterion.labels.index("tie")
    missing = code == ABSENT
    code[missing] = status_code("invalid", criterion)
    return code, missing, flipped, (first, second)


def telling_calls(verdicts: Verdicts, columns: list[str]) -> pd.DataFrame:
    """For each item that has any, the call whose reasoning is shown."""
    calls = verdicts.calls
    dissents = calls["code"].to_numpy() != verdicts.code[calls["item"].to_numpy()]
    swapped = (calls["order"] == "ba").to_numpy()
    order = most_telling_first(dissents, swapped, calls["repeat"].to_numpy())
    telling = calls.filter(["item", *columns]).iloc[order]
    return telling.drop_duplicates("item").set_index("item").reindex(columns=columns)


def most_telling_first(dissents: Bools, swapped: Bools, repeat: Ints) -> Ints:
    """Calls that gave their item's verdict come first; for a pair, those that showed `a` first."""
    return np.lexsort([repeat, swapped, dissents])


def _combine_repeats(item: Ints, code: Ints, count: int, criterion: Criterion) -> Ints:
    """The commonest status, and within `ok` the commonest label (ordinal: the median).

    Statuses that tie give the worse one. Labels that tie give `tie` for a pair; on other scales
    the judge has not made up its mind, which is insufficient. A median that falls between two
    labels takes the lower.
    """
    combined = np.full(count, ABSENT)
    if np.bincount(item, minlength=1).max() <= 1:
        combined[item] = code
        return combined
    size = len(criterion.labels)
    votes = tally(item, code, (count, len(outcomes(criterion))))
    on_scale = votes[:, :size]
    if criterion.kind == "ordinal":
        label = middle_codes(on_scale)[0]
    else:
        undecided = criterion.labels.index("tie") if criterion.kind == "pairwise" else size
        split = (on_scale == on_scale.max(axis=1, keepdims=True)).sum(axis=1) > 1
        label = np.where(split, undecided, on_scale.argmax(axis=1))
    statuses = np.column_stack([on_scale.sum(axis=1), votes[:, size:]])
    status = 3 - statuses[:, ::-1].argmax(axis=1)
    return np.where(votes.any(axis=1), np.where(status == 0, label, size - 1 + status), combined)
