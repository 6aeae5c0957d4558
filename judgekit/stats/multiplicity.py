"""Corrections for testing many things at once."""

import numpy as np

from judgekit.stats.leaning import Floats


def holm(p_values: Floats) -> Floats:
    """Holm's adjusted p-values: rejecting those at most alpha errs with probability alpha."""
    order = np.argsort(p_values, kind="stable")
    scaled = p_values[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1.0)
    return adjusted
