"""Each rater beside the others."""

import numpy as np

from judgekit.calibration.agreement.raters import pair_agreement
from judgekit.calibration.references import References
from judgekit.schema.labels import RaterHealth
from judgekit.stats.bootstrap import TAIL, Bools, Design
from judgekit.stats.means import bounded_mean

# A gap that is sure but smaller than this is not worth a word with the rater.
_MARGIN = 0.05
_LEAST_PAIRS = 20


def rate_raters(references: References, design: Design, counted: Bools) -> tuple[RaterHealth, ...]:
    """A rater is outlying who agrees with the others less than they do among themselves.

    The others are measured on the same item where two of them rated it, so that a rater who was
    only given the hard items is not blamed for them. An item with just two ratings is held
    against other raters' such items; where those are too few, it counts as no difference.
    """
    ratings, votes = references.ratings, references.votes
    total = votes.sum(axis=1)
    pairs = pair_agreement(votes[counted & (total == 2)])
    found = []
    for rater, name in enumerate(ratings.rater_names):
        own = np.flatnonzero(ratings.rater == rater)
        shared = own[counted[ratings.item[own]] & (total[ratings.item[own]] >= 2)]
        item, code = ratings.item[shared], ratings.code[shared]
        agrees = (votes[item, code] - 1) / (total[item] - 1)

        others, paired = (
            votes[item] - np.eye(votes.shape[1], dtype=np.int64)[code],
            total[item] == 2,
        )
        baseline, other_pairs = agrees.copy(), len(pairs) - paired.sum()
        baseline[~paired] = pair_agreement(others[~paired])
        if other_pairs >= _LEAST_PAIRS:
            baseline[paired] = (pairs.sum() - agrees[paired].sum()) / other_pairs
        comparable = len(item) and (other_pairs >= _LEAST_PAIRS or not paired.all())
        gap = bounded_mean(agrees - baseline, -1, 1, design[item]) if comparable else None
        agreement = bounded_mean(agrees, 0, 1, design[item]) if len(item) else None
        found.append(
            RaterHealth(
                rater=name,
                ratings=len(own),
                agreement=agreement.estimate() if agreement else None,
                gap=gap.estimate() if gap else None,
                outlying=bool(gap and gap.bounds(TAIL / len(ratings.rater_names))[1] < -_MARGIN),
            )
        )
    return tuple(found)
