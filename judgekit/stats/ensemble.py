"""From several judges' scores or votes to one label. Judges run along the last axis."""

import numpy as np

from judgekit.stats.bootstrap import Bools, Floats, Ints

# Cuts are stored as decimals, which must not put a score on the other side of its own cut.
_DIGITS = 9


def has_quorum(answered: Bools, weights: Floats) -> Bools:
    """Whether those who answered hold more than half of the weight."""
    quorum: Bools = 2 * (answered @ weights) > weights.sum()
    return quorum


def weighted_mean(values: Floats, weights: Floats) -> Floats:
    """Over the judges that have a value; NaN where they make no quorum."""
    answered = ~np.isnan(values)
    held = np.where(has_quorum(answered, weights), answered @ weights, np.nan)
    mean: Floats = (np.nan_to_num(values) @ weights / held).round(_DIGITS)
    return mean


def cut(scores: Floats, cuts: Floats) -> tuple[Ints, Floats]:
    """How many of the rising cuts each score reaches, and its distance from the nearest."""
    reached = np.searchsorted(cuts, scores, side="right").astype(np.int64)
    return reached, np.abs(scores[:, None] - cuts).min(axis=1).round(_DIGITS)


def lead(shares: Floats) -> Floats:
    """In each row, how far the largest share is ahead of the next."""
    ordered = np.sort(shares, axis=1)
    ahead: Floats = (ordered[:, -1] - ordered[:, -2]).round(_DIGITS)
    return ahead
