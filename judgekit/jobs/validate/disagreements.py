"""The items on which judge and raters differ. Confident ones come first: some are mislabelled."""

from collections.abc import Sequence

import numpy as np

from judgekit.calibration.agreement.confidence import verdict_support
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.item_cards import describe_items
from judgekit.calibration.outcome_codes import ABSENT, hash_ids
from judgekit.calibration.slices import slice_columns
from judgekit.schema.assessment import ItemCard, Slice
from judgekit.stats.bootstrap import Bools, Ints

_COMMON_ERRORS = 3
_AT_A_TIME = 10  # as the page shows them


def list_disagreements(
    comparison: Comparison, by: Sequence[str], most: int, slices: Sequence[Slice] = ()
) -> list[ItemCard]:
    """Up to `most` disagreements, hard cases included.

    Wherever the list is cut, it has some of the commonest errors and of the flagged `slices`.
    """
    if not len(rows := _most_confident(comparison)):
        return []
    columns = slice_columns(comparison.items, by)
    errors = _commonest_errors(comparison, rows)
    flagged = [(columns[s.column].iloc[rows] == s.value).to_numpy() for s in slices if s.flagged]
    rows = rows[_with_each([*errors[:1], *flagged, *errors[1:]], len(rows))[:most]]
    return describe_items(comparison, rows, columns.iloc[rows])


def _commonest_errors(comparison: Comparison, rows: Ints) -> list[Bools]:
    """For each of the fullest cells of the confusion table, which of the rows are in it."""
    cells = np.stack([comparison.references.code[rows], comparison.verdicts.code[rows]], axis=1)
    _, cell, sizes = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
    return [cell.ravel() == each for each in np.argsort(-sizes, kind="stable")[:_COMMON_ERRORS]]


def _with_each(kinds: Sequence[Bools], size: int) -> Ints:
    """An order of ranked items in which the kinds take turns at every other place."""
    due = np.arange(size, dtype=float)
    for turn, kind in enumerate(kinds):
        own = np.flatnonzero(kind)
        due[own] = np.minimum(due[own], np.arange(len(own)) * len(kinds) + turn - 0.5)
    return np.argsort(np.argsort(np.argsort(due, kind="stable")) // _AT_A_TIME, kind="stable")


def _most_confident(comparison: Comparison) -> Ints:
    """Labels before statuses; then by the judge's confidence, the raters' unity, and distance."""
    reference, verdict = comparison.references.code, comparison.verdicts.code
    rows = np.flatnonzero((reference != ABSENT) & ~comparison.agrees)
    votes = comparison.references.votes[rows]
    behind = votes[np.arange(len(rows)), reference[rows]]
    size = len(comparison.criterion.labels)
    ordered = comparison.criterion.kind != "categorical"
    unanswered, dissent = verdict[rows] >= size, -behind / votes.sum(axis=1).clip(min=1)
    doubt = -np.nan_to_num(verdict_support(comparison)[rows], nan=0.5).round(9)
    nearness = -np.abs(verdict[rows] - reference[rows]) * (reference[rows] < size) * ordered
    lot = hash_ids(comparison.items["id"].iloc[rows])  # by id, a cap would keep one kind
    return rows[np.lexsort([lot, nearness, dissent, doubt, unanswered])]
