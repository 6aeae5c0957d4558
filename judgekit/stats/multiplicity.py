"""Corrections for testing many things at once."""

import numpy as np

from judgekit.stats.bootstrap import TAIL, Floats, Measured


def holm(p_values: Floats) -> Floats:
    """Holm's adjusted p-values: rejecting those at most alpha errs with probability alpha."""
    order = np.argsort(p_values, kind="stable")
    scaled = p_values[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1.0)
    return adjusted


def beyond_noise(gap: Measured, comparisons: int) -> bool:
    """Whether a difference excludes zero after Bonferroni's correction."""
    low, high = gap.bounds(TAIL / comparisons)
    return low > 0 or high < 0


def count_discoveries(p_values: Floats, false_discovery_rate: float) -> int:
    """How many hypotheses Benjamini and Yekutieli's procedure rejects."""
    ranks = np.arange(1, len(p_values) + 1)
    limits = ranks / len(ranks) * false_discovery_rate / (1 / ranks).sum()
    return int(ranks[np.sort(p_values) <= limits].max(initial=0))
