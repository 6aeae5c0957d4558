"""How well the raters agree among themselves: the ceiling for any judge."""

import numpy as np

from judgekit.calibration.references import References
from judgekit.schema.assessment import TieBreaks
from judgekit.schema.rubric import Criterion
from judgekit.stats.alpha import Level, raters_alpha
from judgekit.stats.bootstrap import Bools, Design, Floats, Ints, Measured
from judgekit.stats.means import bounded_mean, proportion

LEAST_RATER_ALPHA = 0.4
_FEWEST_TIE_BREAKS = 5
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


def tie_breaks(references: References, design: Design, among: Bools) -> TieBreaks | None:
    """Whether a further rater was called in mostly where the first two differed."""
    votes = references.votes
    sizes, disputed = votes.sum(axis=1), (votes > 0).sum(axis=1) > 1
    two, more = among & (sizes == 2), among & (sizes > 2)
    if min(two.sum(), more.sum()) < _FEWEST_TIE_BREAKS:
        return None
    # Left to chance, three raters differ only half as often again as two.
    if disputed[more].mean() <= max(0.5, 4 * disputed[two].mean()):
        return None
    ratings, codes = references.ratings, np.full((2, len(votes)), -1)
    for own, rater in zip(codes, np.argsort(-np.bincount(ratings.rater)), strict=False):
        own[ratings.item[ratings.rater == rater]] = ratings.code[ratings.rater == rater]
    both = among & (codes >= 0).all(axis=0)
    first_two = None
    if both.sum() >= 0.9 * (two | more).sum():
        first_two = proportion((codes[0] == codes[1])[both], design[both]).estimate()
    return TieBreaks(items=int(more.sum()), first_two=first_two)


def too_noisy(alpha: Measured | str) -> bool:
    """Whether the raters' alpha is shown to be too low for their labels to certify anything."""
    return isinstance(alpha, Measured) and alpha.bounds()[1] < LEAST_RATER_ALPHA
