"""The betting test against its definition, stepped through one draw at a time."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from benchmarks.evidence.pools import World, run_test
from judgekit.calibration.gate.bets import GateBet
from judgekit.schema.rubric import Criterion
from judgekit.stats.betting import BLANK, Bet, Draws, Stakes, Tally, pick_strata, replay

PAYOFFS = np.array([[0.7, -0.6], [-0.6, 0.05]])
GUESS = np.array([[0.6, 0.4], [0.1, 0.9]])
POOL = np.array([[30.0, 10.0], [6.0, 254.0]])
START = Tally(POOL.sum(axis=1), POOL.sum(axis=1), np.zeros((2, 2)))


def test_the_wealth_is_that_of_a_plain_loop():
    rng, chances = np.random.default_rng(0), np.array([0.3, 0.7])
    stratum = pick_strata(chances, START.left, rng.random(40))
    outcome = (rng.random(40) < np.array([0.25, 0.95])[stratum]) * 1
    left, counts, known, up, down = START.left.copy(), np.zeros((2, 2)), 0.0, 1.0, 1.0
    for h, y in zip(stratum, outcome, strict=True):
        p = (counts + 10 * GUESS) / (counts.sum(axis=1, keepdims=True) + 10)
        mean = (p * PAYOFFS).sum(axis=1)
        sigma = np.sqrt(left**2 / chances @ ((p * PAYOFFS**2).sum(axis=1) - mean**2))
        z = known + left @ mean + (left / chances)[:, None] * (PAYOFFS - mean[:, None])
        wanted = np.array([0.07, 0.14, 0.28]) / sigma
        up *= 1 + np.minimum(wanted, 0.75 / -z.min()) * z[h, y]
        down *= 1 - np.minimum(wanted, 0.75 / z.max()) * z[h, y]
        left[h], counts[h, y], known = left[h] - 1, counts[h, y] + 1, known + PAYOFFS[h, y]

    draws = Draws.of(START, chances, stratum, outcome)
    wealth = replay(Bet(draws.before, PAYOFFS, GUESS, "these items"), draws)
    assert np.exp([wealth.up[-1], wealth.down[-1]]) == pytest.approx(np.array([up, down]))


@pytest.mark.parametrize("seen", [[[0, 0], [0, 0]], [[9, 1], [4, 20]], [[30, 10], [0, 3]]])
def test_the_estimate_is_unbiased_for_these_items_and_a_blank_pays_the_worst(seen):
    rest = POOL - seen
    bet = Bet(Tally(START.sizes, rest.sum(axis=1), POOL - rest), PAYOFFS, GUESS, "these items")
    chances = bet.chances()
    stakes, expected = Stakes.of(bet, chances), np.zeros(2)
    for h, y in product(np.flatnonzero(chances), range(2)):
        low, high = stakes.estimates(np.array(h), np.array(y))
        expected += chances[h] * rest[h, y] / rest[h].sum() * np.array([low, high])
        lowest, highest = stakes.estimates(np.array(h), np.array(BLANK))
        assert lowest <= low <= high <= highest
    assert expected == pytest.approx([(POOL * PAYOFFS).sum()] * 2)


def test_the_sign_is_certain_once_the_rest_cannot_change_it():
    def sign(rest):
        tally = Tally(START.sizes, np.sum(rest, axis=1), POOL - rest)
        return Bet(tally, PAYOFFS, GUESS, "these items").certain_sign()

    assert (sign([[0, 0], [0, 37]]), sign([[0, 0], [0, 38]])) == (1, 0)  # 24.1 less 0.65 each


def test_kappa_pays_nothing_at_its_own_value_though_alarms_are_set_aside():
    from sklearn.metrics import cohen_kappa_score

    counts = np.array([[300.0, 200, 0, 500], [100, 9400, 50, 0]]) * 1e4
    kappa = cohen_kappa_score([0, 0, 1, 1], [0, 1, 0, 1], sample_weight=counts[:, :2].ravel())
    tally = Tally(counts.sum(axis=1), counts.sum(axis=1), counts)
    bet = GateBet("kappa", kappa, Criterion(), np.arange(2)).on(tally)
    assert (counts * bet.payoffs).sum() / counts.sum() == pytest.approx(0, abs=1e-6)


def test_a_judge_at_the_threshold_seldom_passes_and_a_good_one_does():
    world = World(2000, group=5, correlation=0.3, set_aside=0.05)
    assert run_test(world, 200, 300).passed.mean() <= 0.025 + 3 * 0.011
    assert run_test(replace(world, kappa=0.85), 50, 300).passed.mean() >= 0.8
