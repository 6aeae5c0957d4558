"""How well the raters agree among themselves: the ceiling for any judge."""

import numpy as np

from judgekit.calibration.estimates import estimate_of
from judgekit.calibration.outcome_codes import ABSENT
from judgekit.calibration.references import References
from judgekit.schema.assessment import TieBreaks
from judgekit.schema.rubric import Criterion
from judgekit.stats.alpha import Level, raters_alpha
from judgekit.stats.bootstrap import Bools, Design, Floats, Ints, Measured
from judgekit.stats.means import bounded_mean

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
    votes = independent_votes(references)[:, :-1]
    rows = rated_twice(votes, among)
    if len(rows) == 0:
        return ONE_RATER
    alpha = raters_alpha(votes[rows], *alpha_scale(criterion), design[rows])
    return alpha or "the raters gave one and the same label throughout"


def human_agreement(references: References, design: Design, among: Bools) -> Measured | str:
    votes = independent_votes(references)
    rows = rated_twice(votes, among)
    if len(rows) == 0:
        return ONE_RATER
    return bounded_mean(pair_agreement(votes[rows]), 0.0, 1.0, design[rows])


def tie_breaks(references: References, design: Design, among: Bools) -> TieBreaks | None:
    """Whether a further rater was called in mostly where the first two differed."""
    called_in = _called_in(references.votes) & among
    if not called_in.any():
        return None
    first_two = estimate_of(human_agreement(references, design, among))
    return TieBreaks(items=int(called_in.sum()), first_two=first_two)


def independent_votes(references: References) -> Ints:
    """The votes without those that broke ties: on two labels, such a vote always finds a match."""
    called_in = _called_in(references.votes)
    if not called_in.any():
        return references.votes
    # Unless it is known who came first, they were two who differed, if any did.
    ranked = np.argsort(-references.votes, axis=1, kind="stable")[:, :2].T
    pair = np.where(np.count_nonzero(references.votes, axis=1) > 1, ranked, ranked[0])
    ratings, regular = references.ratings, np.full_like(pair, ABSENT)
    for own, rater in zip(regular, np.argsort(-np.bincount(ratings.rater)), strict=False):
        own[ratings.item[ratings.rater == rater]] = ratings.code[ratings.rater == rater]
    both = (regular != ABSENT).all(axis=0)
    if both.sum() >= 0.9 * (references.votes.sum(axis=1) >= 2).sum():
        pair = np.where(both, regular, pair)
    votes = references.votes.copy()
    votes[called_in] = np.eye(votes.shape[1], dtype=np.int64)[pair[:, called_in]].sum(axis=0)
    return votes


def _called_in(votes: Ints) -> Bools:
    """The items with more than two ratings, if those follow disagreement. Otherwise none."""
    sizes = np.einsum("ij->i", votes)
    two, more = sizes == 2, sizes > 2
    if min(two.sum(), more.sum()) < _FEWEST_TIE_BREAKS:
        return np.zeros(len(votes), dtype=np.bool_)
    disputed = np.count_nonzero(votes, axis=1) > 1
    # Left to chance, three raters differ only half as often again as two.
    called_in: Bools = more & (disputed[more].mean() > max(0.5, 4 * disputed[two].mean()))
    return called_in


def too_noisy(alpha: Measured | str) -> bool:
    """Whether the raters' alpha is shown to be too low for their labels to certify anything."""
    return isinstance(alpha, Measured) and alpha.bounds()[1] < LEAST_RATER_ALPHA
