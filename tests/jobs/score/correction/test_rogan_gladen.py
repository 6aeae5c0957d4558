import pytest

from judgekit.jobs.score.correction.error_rates import rogan_gladen
from judgekit.schema.estimate import Estimate
from judgekit.stats.means import clopper_pearson


def rate(hits, total):
    return clopper_pearson(hits, total).estimate()


def test_it_matches_the_formula_and_the_delta_method_on_large_samples():
    found = rogan_gladen(rate(7800, 10_000), rate(4500, 5000), rate(1500, 5000))
    variance = 0.78 * 0.22 / 10_000 + 0.8**2 * 0.09 / 5000 + 0.2**2 * 0.21 / 5000
    margin = 1.96 * variance**0.5 / 0.6
    assert found.value == pytest.approx(0.8)
    assert found.bounds() == pytest.approx((0.8 - margin, 0.8 + margin), abs=0.002)


def test_a_test_that_was_never_seen_to_err_is_not_taken_for_perfect():
    low, high = rogan_gladen(rate(50_000, 100_000), rate(10, 10), rate(0, 10)).bounds()
    assert low < 0.4
    assert high > 0.6


def test_a_rate_from_groups_counts_for_as_little_as_its_interval_says():
    grouped = Estimate(**dict(rate(90, 100)) | {"n": 1000})
    found, expected = (
        rogan_gladen(rate(780, 1000), tpr, rate(30, 100)) for tpr in (grouped, rate(90, 100))
    )
    assert found.bounds() == pytest.approx(expected.bounds(), abs=0.01)
