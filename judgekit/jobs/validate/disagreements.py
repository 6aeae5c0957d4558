"""The items on which judge and raters differ. Confident ones come first: some are mislabelled."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from judgekit.calibration.agreement.confidence import verdict_support
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.item_cards import describe_items
from judgekit.calibration.outcome_codes import ABSENT, hash_ids
from judgekit.calibration.slices import slice_columns
from judgekit.schema.assessment import ItemCard
from judgekit.stats.bootstrap import Floats, Ints


def list_disagreements(comparison: Comparison, by: Sequence[str], most: int) -> list[ItemCard]:
    """Up to `most` disagreements, hard cases included."""
    rows = _most_confident(comparison, verdict_support(comparison), most)
    return describe_items(comparison, rows, slice_columns(comparison.items, by).iloc[rows])


def _most_confident(comparison: Comparison, confidence: Floats, most: int) -> Ints:
    """Labels before statuses; then by the judge's confidence, the raters' unity, and distance."""
    reference, verdict = comparison.references.code, comparison.verdicts.code
    rows = np.flatnonzero((reference != ABSENT) & ~comparison.agrees)
    votes = comparison.references.votes[rows]
    behind = votes[np.arange(len(rows)), reference[rows]]
    size = len(comparison.criterion.labels)
    ordered = comparison.criterion.kind != "categorical"
    ranking = pd.DataFrame(
        {
            "unanswered": verdict[rows] >= size,
            "doubt": -np.nan_to_num(confidence[rows], nan=0.5).round(9),
            "dissent": -behind / votes.sum(axis=1).clip(min=1),
            "nearness": -np.abs(verdict[rows] - reference[rows])
            * (reference[rows] < size)
            * ordered,
            "lot": hash_ids(comparison.items["id"].iloc[rows]),  # by id, a cap would keep one kind
        }
    )
    return rows[ranking.sort_values(list(ranking.columns)).index[:most]]
