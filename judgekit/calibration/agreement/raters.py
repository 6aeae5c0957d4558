"""How well the raters agree among themselves: the ceiling for any judge."""

import numpy as np

from judgekit.calibration.references import References
from judgekit.schema.rubric import Criterion
from judgekit.stats.alpha import Level, raters_alpha
from judgekit.stats.bootstrap import Bools, Design, Floats, Ints, Measured
from judgekit.stats.means import bounded_mean

LEAST_RATER_ALPHA = 0.4
ONE_RATER = "no item has labels from two raters"


def alpha_scale(criterion: Criterion) -> tuple[range, Level]:
    """The values and the level at which alpha is taken."""
    return range(len(criterion.labels)), "ordinal" if criterion.kind == "ordinal" else "nominal"


def pair_agreement(votes: Ints) -> Floats:
    """For each item with two ratings or more, the share of pairs of them that agree."""
    total = np.einsum("ij->i", votes)
    shares: Floats = (np.einsum("ij,ij->i", votes, votes) - total) / (total * (total - 1))
    return shares


def rated_twice(votes: Ints, among: Bools) -> Ints:
    return np.flatnonzero(among & (np.einsum("ij->i", votes) >= 2))


def measure_raters(
    references: References, criterion: Criterion, design: Design, among: Bools
) -> dict[str, Measured | str]:
    """`human_alpha` and `human_agreement`, on the items marked in `among`."""
    return {
        "human_alpha": human_alpha(references, criterion, design, among),
        "human_agreement": human_agreement(references, design, among),
    }


def human_alpha(
    references: References, criterion: Criterion, design: Design, among: Bools
) -> Measured | str:
    """Like the judge's alpha, this leaves out ratings of insufficient."""
    votes = references.votes[:, :-1]
    rows = rated_twice(votes, among)
    if len(rows) == 0:
        return ONE_RATER
    alpha = raters_alpha(votes[rows], *alpha_scale(criterion), design[rows])
    return alpha or "the raters gave one and the same label throughout"


def human_agreement(references: References, design: Design, among: Bools) -> Measured | str:
    rows = rated_twice(references.votes, among)
    if len(rows) == 0:
        return ONE_RATER
    return bounded_mean(pair_agreement(references.votes[rows]), 0.0, 1.0, design[rows])


def too_noisy(alpha: Measured | str) -> bool:
    """Whether the raters' alpha is shown to be too low for their labels to certify anything."""
    return isinstance(alpha, Measured) and alpha.bounds()[1] < LEAST_RATER_ALPHA
