"""How sure a judge is of each verdict: from its own probabilities, or from its calls' unity.

Both figures have an entry for each item, which is NaN where the verdict is no label.
"""

import numpy as np

from judgekit.calibration.comparison import Comparison
from judgekit.schema.tables import PROBABILITY_PREFIX
from judgekit.stats.bootstrap import Bools, Floats


def verdict_support(comparison: Comparison) -> Floats:
    """A score for ranking verdicts, from each call's probability, or else its vote.

    The two orders of a pair are two votes. A single vote alone says nothing, and gives NaN.
    """
    stated = _stated_probabilities(comparison)
    has_stated = ~np.isnan(stated)
    item = comparison.verdicts.calls["item"].to_numpy()
    telling = has_stated | (np.bincount(item)[item] > 1)
    support = np.where(has_stated, stated, _gave_the_verdict(comparison))
    return _mean_by_item(comparison, np.where(telling, support, np.nan))


def verdict_probabilities(comparison: Comparison) -> Floats:
    """Each verdict's probability for calibration: as the judge states it, else from its repeats."""
    calls = comparison.verdicts.calls
    if any(calls[name].notna().any() for name in _columns(comparison) if name in calls):
        return _mean_by_item(comparison, _stated_probabilities(comparison).clip(0, 1))
    if calls["repeat"].nunique() > 1:
        return _mean_by_item(comparison, _gave_the_verdict(comparison).astype(np.float64))
    return np.full(len(comparison.items), np.nan)


def _columns(comparison: Comparison) -> list[str]:
    return [PROBABILITY_PREFIX + label for label in comparison.criterion.labels]


def _stated_probabilities(comparison: Comparison) -> Floats:
    """For each call, the probability that it gave to its item's verdict, or NaN."""
    calls = comparison.verdicts.calls
    verdict = comparison.verdicts.code[calls["item"].to_numpy()]
    stated = np.full(len(calls), np.nan)
    for code, column in enumerate(_columns(comparison)):
        if column in calls:
            probability = calls[column].to_numpy(np.float64, na_value=np.nan)
            stated = np.where(verdict == code, probability, stated)
    return stated


def _gave_the_verdict(comparison: Comparison) -> Bools:
    calls = comparison.verdicts.calls
    same: Bools = calls["code"].to_numpy() == comparison.verdicts.code[calls["item"].to_numpy()]
    return same


def _mean_by_item(comparison: Comparison, by_call: Floats) -> Floats:
    """Over the calls that have a value."""
    verdict, item = comparison.verdicts.code, comparison.verdicts.calls["item"].to_numpy()
    known = ~np.isnan(by_call) & (verdict[item] < len(comparison.criterion.labels))
    totals = np.bincount(item[known], by_call[known], len(verdict))
    counts = np.bincount(item[known], minlength=len(verdict))
    return totals / np.where(counts > 0, counts, np.nan)
