"""Tidy tables as integer arrays, one entry an item, so that a million rows stay cheap.

On a scale of K labels an outcome's code is the label's place in `criterion.labels`; then K is
insufficient, K + 1 invalid and K + 2 error. A worse status has the higher code.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from judgekit.schema.results import Counts
from judgekit.schema.rubric import Criterion
from judgekit.schema.tables import STATUSES, Status
from judgekit.stats.bootstrap import Bools, Floats, Ints

ABSENT = -1


def outcomes(criterion: Criterion) -> tuple[str, ...]:
    """The name of each code. `error` may be a category, and the status then goes by another."""
    labels = criterion.labels
    is_taken = criterion.kind == "categorical" and "error" in map(str.casefold, labels)
    return (*labels, *STATUSES[1:-1], "failed call" if is_taken else "error")


def status_code(status: Status, criterion: Criterion) -> int:
    """The code of a status other than `ok`."""
    return len(criterion.labels) - 1 + STATUSES.index(status)


def places(values: pd.Series, among: "Sequence[str] | pd.Series") -> Ints:
    """Where each value stands in `among`, or `ABSENT`."""
    known = pd.Index(among)
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return known.get_indexer(pd.Index(values)).astype(np.int64)
    categories = values.cat.categories
    found = np.arange(len(known)) if known.equals(categories) else known.get_indexer(categories)
    return np.append(found, ABSENT).astype(np.int64)[values.cat.codes.to_numpy()]


def take(rows: pd.DataFrame, wanted: Bools) -> pd.DataFrame:
    """As `rows[wanted]`, numbered anew, but it copies only the span that has the wanted ones."""
    if wanted.all():
        return rows
    span = slice(wanted.argmax(), len(wanted) - wanted[::-1].argmax() if wanted.any() else 0)
    return rows.iloc[span][wanted[span]].reset_index(drop=True)


def call_codes(calls: pd.DataFrame, criterion: Criterion) -> Ints:
    """The outcome of each call."""
    status = places(calls["status"], STATUSES)
    label = places(calls["label"], criterion.labels)
    return np.where(status == 0, label, len(criterion.labels) - 1 + status)


def tally(rows: Ints, codes: Ints, shape: tuple[int, int]) -> Ints:
    """How often each row has each code."""
    return np.bincount(rows * shape[1] + codes, minlength=shape[0] * shape[1]).reshape(shape)


def middle_codes(votes: Ints) -> tuple[Ints, Ints]:
    """The lower and the upper median of each row of a tally. They differ on an even split."""
    running, total = votes.cumsum(axis=1), votes.sum(axis=1, keepdims=True)
    return (2 * running >= total).argmax(axis=1), (2 * running > total).argmax(axis=1)


def count_statuses(codes: Ints, criterion: Criterion) -> Counts:
    size = len(criterion.labels)
    counts = np.bincount(codes, minlength=len(outcomes(criterion))).tolist()
    return Counts(**dict(zip(STATUSES, [sum(counts[:size]), *counts[size:]], strict=True)))


def hard_cases(items: pd.DataFrame) -> Bools:
    if "hard_case" not in items:
        return np.zeros(len(items), dtype=np.bool_)
    return items["hard_case"].to_numpy(dtype=np.bool_)


def text_lengths(items: pd.DataFrame, columns: Sequence[str]) -> Floats | None:
    """Characters in these columns together, or `None` where the items have none of them."""
    present = [
        items[name].str.len().to_numpy(np.float64, na_value=0) for name in columns if name in items
    ]
    return np.sum(present, axis=0, dtype=np.float64) if present else None


def hash_ids(ids: Iterable[str] | pd.Series) -> Ints:
    """Stable across machines, and small enough for any JSON reader."""
    hashes = pd.util.hash_array(pd.Series(ids).to_numpy(object), categorize=False)
    return (hashes >> np.uint64(12)).astype(np.int64)
