import numpy as np
import pytest
from scipy.stats import binomtest

from judgekit.jobs.score.correction.poststratification import (
    Sample,
    draw_mean,
    fold_groups,
    post_stratify,
)
from judgekit.stats.bootstrap import Design

NONE = np.nan


def sample(*strata, design=None):
    """Each stratum is its size and the values of its labelled items."""
    labelled = np.concatenate([np.arange(size) < len(values) for size, values in strata])
    values = np.full(len(labelled), NONE)
    values[labelled] = np.concatenate([values for _, values in strata])
    codes = np.repeat(np.arange(len(strata)), [size for size, _ in strata])
    return Sample(codes, labelled, values, 0.0, 1.0, design or Design())


def test_strata_count_by_their_size_and_not_by_their_labels():
    found = post_stratify(sample((900, [1] * 9 + [0]), (100, [1] * 2 + [0] * 8)))
    assert (found.value, found.n) == (pytest.approx(0.9 * 0.9 + 0.1 * 0.2), 20)


@pytest.mark.parametrize("hits", [0, 17, 40])
def test_one_stratum_gives_clopper_pearson(hits):
    exact = binomtest(hits, 40).proportion_ci()
    found = post_stratify(sample((1000, [1] * hits + [0] * (40 - hits))))
    assert found.bounds() == pytest.approx((exact.low, exact.high), abs=0.01)


def test_a_stratum_without_labels_spans_the_scale():
    found = post_stratify(sample((70_000, [1, 0] * 20_000), (30_000, [])))
    assert found.value == pytest.approx(0.5)
    assert found.bounds() == pytest.approx((0.35, 0.65), abs=0.01)


def test_items_that_raters_cannot_score_shrink_their_stratum():
    found = post_stratify(sample((500, [1] * 20), (500, [0] * 5 + [NONE] * 15)))
    assert (found.value, found.n) == (pytest.approx(500 / (500 + 125)), 25)


def test_weights_apply_within_a_stratum_and_their_unit_does_not_matter():
    weights = np.resize([3.0, 1.0], 100)
    small, large = (
        post_stratify(sample((100, [1, 0] * 10), design=Design(weights=weights * unit)))
        for unit in (1, 50)
    )
    assert small.value == pytest.approx(0.75)
    assert small.bounds() == pytest.approx(large.bounds())


def test_copies_within_a_group_do_not_narrow_the_interval():
    values = [1] * 30 + [0] * 10
    alone = post_stratify(sample((40, values)))
    copied = sample((400, np.repeat(values, 10)), design=Design(np.arange(400) // 10))
    assert post_stratify(copied).bounds() == pytest.approx(alone.bounds(), abs=0.025)


def test_labels_on_every_thousandth_group_do_not_fall_into_one_unit():
    groups = np.arange(50_000)
    labelled = groups % 1000 == 0
    assert len(set(fold_groups(groups, labelled)[labelled])) == 50


@pytest.mark.parametrize("groups", [None, np.arange(300) % 60])
def test_the_order_of_items_does_not_matter(groups):
    first = sample((200, [1] * 25 + [0] * 5), (100, [1, 0, 0] * 4), design=Design(groups))
    shuffled = first[np.random.default_rng(0).permutation(300)]
    assert post_stratify(shuffled).bounds() == pytest.approx(post_stratify(first).bounds())


def test_a_paired_difference_cancels_what_both_share():
    units = np.arange(200)
    first, second = (
        draw_mean(Sample.complete((units < passed) * 1.0, 0, 1, Design()), units)
        for passed in (120, 100)
    )
    # They differ on 20 of 200 items, all one way.
    exact = binomtest(20, 200).proportion_ci()
    assert first.minus(second).bounds() == pytest.approx((exact.low, exact.high), abs=0.01)


def test_many_groups_in_the_order_of_their_values_keep_their_variance():
    values = np.repeat([0.0, 1.0], [2000, 8000])
    found = post_stratify(Sample.complete(values, 0, 1, Design(np.arange(10_000) // 2)))
    exact = binomtest(4000, 5000).proportion_ci()
    assert found.bounds() == pytest.approx((exact.low, exact.high), abs=0.002)


def test_groups_that_all_pass_count_as_one_item_each():
    sample = Sample.complete(np.ones(240), 0, 1, Design(np.repeat(np.arange(8), 30)))
    assert post_stratify(sample).bounds()[0] == pytest.approx(0.025 ** (1 / 8), abs=0.02)
