"""The outputs that pull a score down, for its page."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.item_cards import describe_items
from judgekit.calibration.outcome_codes import ABSENT, hash_ids
from judgekit.schema.assessment import ItemCard
from judgekit.schema.tables import SYSTEM_COLUMNS
from judgekit.stats.bootstrap import Floats, Ints

_MOST_LISTED = 1000


def list_failing(
    comparisons: Sequence[Comparison], slices: pd.DataFrame, shown: Sequence[str]
) -> tuple[list[ItemCard], int]:
    """The worst outputs on each criterion, and how many verdicts of that kind there are in all."""
    listed, total = [], 0
    for comparison in comparisons:
        if comparison.criterion.merits is None or comparison.criterion.better == "unknown":
            continue  # no label is known to be a failure
        if not len(rows := _worst_first(comparison)):
            continue
        total += len(rows)
        rows = rows[: max(_MOST_LISTED // len(comparisons), 1)]
        systems = comparison.items.filter(SYSTEM_COLUMNS).iloc[rows]
        own = slices.drop(columns=systems.columns, errors="ignore").reindex(systems.index)
        listed += describe_items(comparison, rows, systems.join(own), shown)
    return listed, total


def _worst_first(comparison: Comparison) -> Ints:
    """The items to which judge or raters gave less than the best label; then the unanswered."""
    criterion, verdicts = comparison.criterion, comparison.verdicts.code
    size = len(criterion.labels)
    worth = np.array(criterion.merits)

    def of(codes: Ints) -> Floats:
        return np.where((codes != ABSENT) & (codes < size), worth.take(codes, mode="clip"), np.inf)

    lowest = np.minimum(of(verdicts), of(comparison.references.code))
    rows = np.flatnonzero((lowest < worth.max()) | (verdicts >= size))
    # By lot among equals: in the file's order, a cap would keep one kind.
    return rows[np.lexsort((hash_ids(comparison.items["id"].iloc[rows]), lowest[rows]))]
