import numpy as np
import pytest
from scipy.stats import beta, betabinom, binomtest, fisher_exact, norm

from judgekit.stats.association import below_the_rest
from judgekit.stats.bootstrap import SIMPLE, Design, Measured, draw_cell_totals, generator
from judgekit.stats.means import bounded_mean, clopper_pearson, pooled_proportion, proportion
from judgekit.stats.multiplicity import holm
from judgekit.stats.sample_size import chance_to_clear


@pytest.mark.parametrize(("hits", "total"), [(0, 1), (0, 20), (44, 50), (30, 30)])
def test_a_proportion_has_the_exact_interval(hits, total):
    exact = binomtest(hits, total).proportion_ci()
    assert proportion(np.arange(total) < hits).bounds() == pytest.approx((exact.low, exact.high))


@pytest.mark.parametrize("tail", [0.025, 0.002, 0.0005])
def test_draws_reach_the_exact_bounds_of_a_proportion(tail):
    drawn = bounded_mean((np.arange(100) < 85) * 1.0, 0, 1)
    assert drawn.bounds(tail) == pytest.approx(clopper_pearson(85, 100).bounds(tail), abs=0.01)


@pytest.mark.parametrize("tail", [1e-5, 1e-8])
def test_bounds_past_the_last_draw_err_wide_and_stay_in_range(tail):
    low, high = bounded_mean((np.arange(100) < 85) * 1.0, 0, 1).bounds(tail)
    exact_low, exact_high = clopper_pearson(85, 100).bounds(tail)
    assert exact_low - 0.15 < low < exact_low
    assert exact_high < high <= 1


def test_given_draws_are_extended_too():
    draws = generator().standard_normal(4000)
    assert Measured.from_draws(0, 1, draws, draws).bounds(1e-6)[1] > norm.isf(1e-6)


def test_a_group_of_copies_counts_about_once():
    hits = np.arange(100) < 70
    grouped = proportion(np.repeat(hits, 10), Design(np.repeat(np.arange(100), 10)))
    assert grouped.bounds() == pytest.approx(clopper_pearson(70, 100).bounds(), abs=0.01)


def test_merging_thousands_of_sorted_groups_keeps_their_spread():
    hits = np.arange(5000) < 2500
    low, high = proportion(np.repeat(hits, 4), Design(np.repeat(np.arange(5000), 4))).bounds()
    assert high - low == pytest.approx(2 * 1.96 * 0.5 / 5000**0.5, rel=0.1)


def test_a_mean_of_continuous_values_matches_the_normal_interval_in_any_order():
    values = generator().random(3000)
    half = 1.96 * values.std() / 3000**0.5
    low, high = bounded_mean(values, 0, 1).bounds()
    assert (high - low) / 2 == pytest.approx(half, rel=0.12)
    assert bounded_mean(values[::-1], 0, 1).bounds() == pytest.approx((low, high))


def test_weights_move_the_estimate():
    design = Design(weights=np.array([9.0, 1.0]))
    assert proportion(np.array([True, False]), design).value == pytest.approx(0.9)


def test_an_unseen_observation_may_come_from_a_heavier_stratum():
    hits, light = np.ones(20, dtype=bool), np.ones(20)
    assert proportion(hits, Design(weights=light)).bounds()[0] > 0.8
    assert proportion(hits, Design(weights=light, heaviest=10)).bounds()[0] < 0.45


def test_tries_that_move_together_count_once():
    tries = np.full(50, 2)
    pooled = pooled_proportion(tries * (np.arange(50) < 40), tries)
    assert pooled.bounds() == pytest.approx(clopper_pearson(40, 50).bounds(), abs=0.01)


def test_cell_totals_are_drawn_around_the_weighted_counts():
    design = Design(np.array([0, 0, 1, 1]), np.array([1.0, 2.0, 3.0, 4.0]))
    totals = draw_cell_totals(np.array([0, 1, 1, 1]), 3, design, generator())
    assert totals.mean(axis=0) == pytest.approx([1, 9, 0], rel=0.05)


def test_a_part_below_the_rest_gets_fishers_p_value():
    hits = np.concatenate([np.arange(30) < 20, np.arange(100) < 85])
    p_values = below_the_rest(hits, np.repeat([0, 1], [30, 100]), SIMPLE, 40_000)
    exact = [fisher_exact([[20, 10], [85, 15]], side).pvalue for side in ("less", "greater")]
    assert p_values == pytest.approx(exact, abs=0.003)


def test_holm_by_hand():
    assert holm(np.array([0.04, 0.01, 0.03, 0.9])) == pytest.approx([0.09, 0.04, 0.09, 0.9])


@pytest.mark.parametrize(
    ("hits", "total", "threshold"), [(44, 50, 0.8), (170, 200, 0.8), (20, 20, 0.9)]
)
@pytest.mark.parametrize("more", [100, 400])
def test_the_chance_to_clear_is_near_the_beta_binomial_one(hits, total, threshold, more):
    later = np.arange(more + 1)
    clears = beta.ppf(0.025, hits + later, total + more - hits - later + 1) >= threshold
    exact = betabinom.pmf(later, more, hits + 0.5, total - hits + 0.5) @ clears
    growth = np.array([1 + more / total])
    chance = chance_to_clear(clopper_pearson(hits, total), (0, 1), threshold, True, 0.025, growth)
    assert chance[0] == pytest.approx(exact, abs=0.08)
