"""From several judges' scores or votes to one label. Judges run along the last axis."""

import numpy as np

from judgekit.schema.judge import Fit
from judgekit.schema.rubric import Criterion
from judgekit.stats.bootstrap import Floats, Ints

UNDECIDED = -1
# Cuts are stored as decimals, which must not put a score on the other side of its own cut.
DIGITS = 9


def combine_members(
    scores: Floats, votes: Floats, fit: Fit, criterion: Criterion
) -> tuple[Ints, Floats]:
    """Each item's label, and the confidence in it, which is NaN where too few judges answered."""
    if fit.cuts:
        score = pooled_score(scores, fit)
        codes = [code for code, label in enumerate(criterion.labels) if label in fit.cuts]
        cuts = np.array([fit.cuts[criterion.labels[code]] for code in codes])
        reached = np.array([0, *codes])[np.searchsorted(cuts, score, side="right")]
        distance = np.abs(score[:, None] - cuts).min(axis=1).round(DIGITS)
        return np.where(np.isnan(score), UNDECIDED, reached), distance
    shares = _weighted_mean(votes, fit)
    ahead = lead(shares)
    if criterion.kind == "ordinal":
        code = (shares.cumsum(axis=1).round(DIGITS - 3) >= 0.5).argmax(axis=1)
    else:
        split = criterion.labels.index("tie") if criterion.kind == "pairwise" else UNDECIDED
        code = np.where(ahead > 0, np.nan_to_num(shares).argmax(axis=1), split)
    return np.where(np.isnan(ahead), UNDECIDED, code), ahead


def pooled_score(scores: Floats, fit: Fit) -> Floats:
    """What the fit's cuts are compared with."""
    return _weighted_mean((scores - (fit.means or 0.0)) / (fit.spreads or 1.0), fit)


def lead(shares: Floats) -> Floats:
    """In each row, how far the largest share is ahead of the next."""
    ordered = np.sort(shares, axis=1)
    ahead: Floats = (ordered[:, -1] - ordered[:, -2]).round(DIGITS)
    return ahead


def _weighted_mean(values: Floats, fit: Fit) -> Floats:
    """Over the judges that answered; NaN unless they hold more than half of the weight."""
    weights = np.array(fit.weights or [1.0] * values.shape[-1])
    held = ~np.isnan(values) @ weights
    quorum = np.where(2 * held > weights.sum(), held, np.nan)
    mean: Floats = (np.nan_to_num(values) @ weights / quorum).round(DIGITS)
    return mean
