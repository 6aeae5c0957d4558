"""The alternative annotator test (Calderon, Reichart and Dror, ACL 2025).

For comparison with papers only: it ignores groups, and a judge that always says pass clears it
where failures are rare.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtr

from judgekit.calibration.agreement.metrics import kappa_distances, main_kappa
from judgekit.calibration.comparison import Comparison
from judgekit.jobs.validate.result import AltTest
from judgekit.stats.bootstrap import Design, Ints
from judgekit.stats.means import bounded_mean
from judgekit.stats.multiplicity import count_discoveries

_FEWEST_RATINGS = 30
_FALSE_DISCOVERY_RATE = 0.05


def alt_test(comparisons: Sequence[Comparison], epsilon: float) -> AltTest | None:
    """Pools one judge's criteria. `None` without two raters of 30 shared items each."""
    names = sorted({name for each in comparisons for name in each.references.ratings.rater_names})
    if len(names) < 2:
        return None
    contests = (_contests(comparison, names) for comparison in comparisons)
    rater, group, lead = (np.concatenate(part) for part in zip(*contests, strict=True))
    sizes = np.bincount(rater, minlength=len(names))
    tested = sizes >= _FEWEST_RATINGS
    if tested.sum() < 2:
        return None

    means = np.bincount(rater, lead, len(names))[tested] / sizes[tested]
    squares = np.bincount(rater, lead**2, len(names))[tested] / sizes[tested]
    errors = np.sqrt(np.maximum(squares - means**2, 1e-12) / (sizes[tested] - 1))
    p_values = stdtr(sizes[tested] - 1, (means - epsilon) / errors)
    winning_rate = count_discoveries(p_values, _FALSE_DISCOVERY_RATE) / tested.sum()

    rows = tested[rater]
    judge_holds = (lead[rows] <= 0).astype(np.float64)
    advantage = bounded_mean(judge_holds, 0.0, 1.0, Design(group[rows], 1 / sizes[rater[rows]]))
    return AltTest(
        epsilon=epsilon,
        raters=int(tested.sum()),
        winning_rate=winning_rate,
        advantage_probability=advantage.estimate(),
        passed=bool(winning_rate >= 0.5),
    )


def _contests(comparison: Comparison, names: list[str]) -> tuple[Ints, Ints, Ints]:
    """For each rating: its rater, its group, and +1, 0 or -1 as the rater beats the judge or not.

    Both are compared with the item's other raters: by matches, or by distance on an ordinal scale.
    """
    criterion, ratings = comparison.criterion, comparison.references.ratings
    size = len(criterion.labels)
    votes = comparison.references.votes[:, :size]
    usable = comparison.counted & (comparison.verdicts.code < size) & (votes.sum(axis=1) >= 2)
    rows = usable[ratings.item] & (ratings.code < size)
    item, own = ratings.item[rows], ratings.code[rows]
    verdict = comparison.verdicts.code[item]

    distance = kappa_distances(main_kappa(criterion), criterion)
    to_all = votes @ distance
    lead = np.sign(to_all[item, verdict] - distance[own, verdict] - to_all[item, own])
    groups = comparison.design.groups
    rater = np.searchsorted(names, ratings.rater_names)[ratings.rater[rows]]
    return rater, item if groups is None else groups[item], lead.astype(np.int64)
