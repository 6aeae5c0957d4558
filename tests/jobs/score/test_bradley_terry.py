import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression

from judgekit.jobs.score.bradley_terry import Games, bradley_terry
from judgekit.stats.bootstrap import Design


def games(first, second, outcome):
    players = max(*first, *second) + 1
    return Games(np.array(first), np.array(second), np.array(outcome), players, Design())


@pytest.fixture
def league():
    rng = np.random.default_rng(0)
    first = rng.integers(6, size=400)
    second = (first + rng.integers(1, 6, size=400)) % 6
    return games(first, second, rng.binomial(2, expit((first - second) / 2)))


def test_strengths_match_a_logistic_regression_with_ties_as_half(league):
    sides = np.eye(6)[league.first] - np.eye(6)[league.second]
    weights = np.concatenate([league.outcome / 2, 1 - league.outcome / 2])
    fit = LogisticRegression(C=1e9, fit_intercept=False, tol=1e-9)
    (ability,) = fit.fit(np.vstack([sides, sides]), [1] * 400 + [0] * 400, weights).coef_
    expected = (expit(np.subtract.outer(ability, ability)).sum(axis=1) - 0.5) / 5
    assert [each.value for each in bradley_terry(league)] == pytest.approx(expected, abs=1e-3)


def test_swapping_the_sides_changes_nothing(league):
    swapped = games(league.second, league.first, 2 - league.outcome)
    for one, other in zip(bradley_terry(league), bradley_terry(swapped), strict=True):
        assert one.measured.estimate() == other.measured.estimate()


@pytest.mark.parametrize("wins", [14, 20])
def test_two_players_get_about_the_exact_interval_even_when_one_never_lost(wins):
    winner, _ = bradley_terry(games([0] * 20, [1] * 20, [2] * wins + [0] * (20 - wins)))
    exact = binomtest(wins, 20).proportion_ci()
    assert winner.measured.bounds() == pytest.approx((exact.low, exact.high), abs=0.06)


def test_players_are_connected_only_through_opponents():
    assert games([0, 1, 2], [1, 2, 3], [0, 0, 0]).connected
    assert not games([0, 2], [1, 3], [0, 0]).connected
