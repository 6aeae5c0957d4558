"""Each rater beside the others."""

import numpy as np

from judgekit.calibration.raters import pair_agreement, rated_twice
from judgekit.calibration.references import References
from judgekit.schema.labels import RaterHealth
from judgekit.stats.leaning import TAIL, Bools, Design
from judgekit.stats.means import bounded_mean

# A gap that is sure but smaller than this is not worth a word with the rater.
_MARGIN = 0.05


def rate_raters(references: References, design: Design, counted: Bools) -> tuple[RaterHealth, ...]:
    """A rater is outlying who agrees with the others less than they do among themselves.

    The others are measured on the same item where two of them rated it, so that a rater who was
    only given the hard items is not blamed for them; elsewhere, on all that they share.
    """
    ratings, votes = references.ratings, references.votes
    total = votes.sum(axis=1)
    twice = rated_twice(votes, counted)
    overall = pair_agreement(votes[twice]).sum()
    found = []
    for rater, name in enumerate(ratings.rater_names):
        own = np.flatnonzero(ratings.rater == rater)
        shared = own[counted[ratings.item[own]] & (total[ratings.item[own]] >= 2)]
        item, code = ratings.item[shared], ratings.code[shared]
        agrees = (votes[item, code] - 1) / (total[item] - 1)

        others = votes[item] - np.eye(votes.shape[1], dtype=np.int64)[code]
        comparable = total[item] >= 3
        there = pair_agreement(others[comparable])
        pairs_left = len(twice) - (~comparable).sum()
        gap = None
        if len(item) and pairs_left:
            usual = (overall - pair_agreement(votes[item]).sum() + there.sum()) / pairs_left
            baseline = np.full(len(item), np.clip(usual, 0, 1))
            baseline[comparable] = there
            gap = bounded_mean(agrees - baseline, -1, 1, design[item])
        found.append(
            RaterHealth(
                rater=name,
                ratings=len(own),
                agreement=bounded_mean(agrees, 0, 1, design[item]).estimate()
                if len(item)
                else None,
                gap=gap.estimate() if gap else None,
                outlying=bool(gap and gap.bounds(TAIL / len(ratings.rater_names))[1] < -_MARGIN),
            )
        )
    return tuple(found)
