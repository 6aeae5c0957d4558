"""Groups on which a judge is always right or always wrong."""

import numpy as np
import pytest

from judgekit.stats.bootstrap import Design
from judgekit.stats.kappa import cohen_kappa, nominal_distances
from judgekit.stats.means import clopper_pearson, proportion


def test_groups_without_a_mistake_count_as_one_item_each():
    design = Design(np.repeat(np.arange(8), 30))
    low = proportion(np.ones(240, dtype=bool), design).bounds()[0]
    assert low == pytest.approx(clopper_pearson(8, 8).bounds()[0], abs=0.02)


def test_mistakes_that_are_spread_over_many_groups_widen_nothing():
    design = Design(np.repeat(np.arange(20), 10))
    assert design.adverse_weight_given(np.arange(200) % 10 // 9) == design.adverse_weight


@pytest.mark.parametrize("sizes", [[30] * 8, [100, 100, 5, 5, 5, 5, 5, 5]])
def test_intervals_cover_with_eight_unlike_groups(sizes):
    rng, groups, misses = np.random.default_rng(0), np.repeat(np.arange(8), sizes), np.zeros(2)
    for _ in range(150):
        right, truth = (rng.random(8) < 0.8)[groups], rng.integers(2, size=len(groups))
        verdicts = np.where(right, truth, 1 - truth)
        agreement = proportion(right, Design(groups)).estimate()
        kappa = cohen_kappa(truth, verdicts, nominal_distances(2), Design(groups)).estimate()
        misses += [not agreement.low <= 0.8 <= agreement.high, not kappa.low <= 0.6 <= kappa.high]
    assert misses.max() <= 0.06 * 150
