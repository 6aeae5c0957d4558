"""A betting test that a sum of payoffs is positive, valid whenever one stops.

Items lie in strata, and each pays an amount that depends on its stratum and on an outcome that
only a label shows. Each draw gives an unbiased estimate of the sum. `up` bets that it is positive
and `down` that it is negative, so by Ville's inequality a wrong bet multiplies its wealth by 40
with a chance of 2.5% at most. After Stark's SHANGRLA and ALPHA.

Arrays end in an axis of strata, or of strata and outcomes. Any axes before those are carried
along, so one call takes every step of a test, or many tests.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from math import log
from typing import Self

import numpy as np

from judgekit.schema.choices import Claim
from judgekit.stats.bootstrap import TAIL, Bools, Floats, Ints, generator

BLANK = -1
"""The outcome of a drawn item that has no label. It pays the worst for either bet."""
# The best stake depends on how far the sum is from 0, so the wealth is split over three.
STAKES = np.array([0.07, 0.14, 0.28])
_MOST_AT_RISK = 0.75
_GUESS_WEIGHT = 10
_TINY = 1e-9
_FUTURES = 400


@dataclass(frozen=True)
class Tally:
    """What is known of the pool at one time."""

    sizes: Floats
    left: Floats
    """The items that can still be drawn."""
    counts: Floats
    """The labels so far, by stratum and outcome."""

    def expected(self, guess: Floats) -> Floats:
        """Each outcome's chance in each stratum. A poor guess costs labels, never validity."""
        weighed = self.counts + _GUESS_WEIGHT * guess
        shares: Floats = weighed / _total(weighed)[..., None]
        return shares


@dataclass(frozen=True)
class Draws:
    """Draws in the order made. The axis before that of the strata is the step."""

    before: Tally
    chances: Floats
    stratum: Ints
    outcome: Ints

    @classmethod
    def of(cls, start: Tally, chances: Floats, stratum: Ints, outcome: Ints) -> Self:
        """From the tally before the first draw, and the `chances` that each was picked with."""
        strata, outcomes = start.counts.shape[-2:]
        picked = stratum[..., None] == np.arange(strata)
        seen = picked[..., None] & (outcome[..., None, None] == np.arange(outcomes))
        left = start.left[..., None, :] - (picked.cumsum(axis=-2) - picked)
        counts = start.counts[..., None, :, :] + (seen.cumsum(axis=-3) - seen)
        sizes = np.broadcast_to(start.sizes[..., None, :], left.shape)
        return cls(Tally(sizes, left, counts), _among_open(chances, left), stratum, outcome)


@dataclass(frozen=True)
class Bet:
    """That the payoffs of the pool have a positive sum, as it looks from one tally."""

    tally: Tally
    payoffs: Floats
    guess: Floats
    """Each outcome's chance in each stratum, before any label."""
    claim: Claim = "items like these"
    design_effect: float | Floats = 1.0
    """How many times the groups of the pool multiply the variance of its sum."""
    slack: tuple[Floats, Floats] | None = None
    """How far the strata's sizes alone could put the sum too high, and too low. For payoffs that
    labels hardly change, this allows for the pool being a sample in place of a higher bar."""

    @cached_property
    def expected(self) -> Floats:
        return self.tally.expected(self.guess)

    @cached_property
    def mean(self) -> Floats:
        return _dot(self.expected, self.payoffs)

    @cached_property
    def variance(self) -> Floats:
        return np.maximum(_dot(self.expected, self.payoffs**2) - self.mean**2, 0)

    @cached_property
    def unknown(self) -> Floats:
        """The items that a draw from each stratum stands for. The others are in the known sum."""
        tally = self.tally
        return tally.left if self.claim == "these items" else tally.sizes * (tally.left > 0)

    @cached_property
    def extremes(self) -> tuple[Floats, Floats]:
        """The lowest and the highest payoff of each stratum."""
        return _fold(np.minimum, self.payoffs), _fold(np.maximum, self.payoffs)

    def chances(self) -> Floats:
        """Of each stratum at the next draw: half by Neyman's rule, and half by the root of size."""
        by_root = _shares(self.unknown / np.sqrt(np.maximum(self.tally.sizes, 1)))
        return _shares(_shares(self.unknown * np.sqrt(self.variance)) + by_root)

    def certain_sign(self) -> Ints:
        """1 or -1 where no label of the other items could change the sum's sign; else 0."""
        tally = self.tally
        known = _total(_dot(tally.counts, self.payoffs))
        low, high = (known + _dot(tally.sizes - _total(tally.counts), x) for x in self.extremes)
        sign: Ints = ((low > _TINY) * 1 - (high < -_TINY)) * (self.claim == "these items")
        return sign


@dataclass(frozen=True)
class Stakes:
    """All of a step that is fixed before its label is seen."""

    bet: Bet
    weights: Floats
    """How many items a draw from each stratum speaks for."""
    centres: tuple[Floats, Floats]
    """The sum as expected, with what will stay unknown at its lowest, and at its highest."""
    up: Floats
    down: Floats
    """What each bet gains for a unit of the estimate, with a last axis for `STAKES`."""
    doubt: Floats
    """The variance that the pool has as a sample, in units of that of one draw."""

    @classmethod
    def of(cls, bet: Bet, chances: Floats) -> Self:
        tally, unknown, mean = bet.tally, bet.unknown, bet.mean
        weights = unknown / np.where(chances > 0, chances, np.inf)
        variance = np.maximum(_dot(weights * unknown, bet.variance), _TINY**2)
        is_known = unknown < tally.sizes
        centre = _dot(unknown, mean) + _total(is_known * _dot(tally.counts, bet.payoffs))
        blank = is_known * (tally.sizes - unknown - _total(tally.counts))
        (lowest, highest), (too_high, too_low) = bet.extremes, bet.slack or (0.0, 0.0)
        low, high = centre + _dot(blank, lowest) - too_high, centre + _dot(blank, highest) + too_low
        loss = -(low + _fold(np.minimum, weights * (lowest - mean)))
        gain = high + _fold(np.maximum, weights * (highest - mean))
        wanted = STAKES / np.sqrt(variance)[..., None]
        up, down = (
            np.minimum(wanted, _MOST_AT_RISK / np.maximum(worst, _TINY)[..., None])
            for worst in (loss, gain)
        )
        return cls(bet, weights, (low, high), up, down, pool_variance(bet) / variance)

    def estimates(self, stratum: Ints, outcome: Ints) -> tuple[Floats, Floats]:
        """Of the sum, for `up` and for `down`. They are equal and unbiased if nothing is blank."""
        bet = self.bet
        weights = self.weights * (stratum[..., None] == np.arange(self.weights.shape[-1]))
        paid = _dot(bet.payoffs, outcome[..., None, None] == np.arange(bet.payoffs.shape[-1]))
        low, high = (
            centre + _dot(weights, np.where(outcome[..., None] == BLANK, worst, paid) - bet.mean)
            for centre, worst in zip(self.centres, bet.extremes, strict=True)
        )
        return low, high

    def factors(self, stratum: Ints, outcome: Ints) -> tuple[Floats, Floats]:
        """What the step multiplies `up` and `down` by, with a last axis for `STAKES`."""
        low, high = self.estimates(stratum, outcome)
        return 1 + self.up * low[..., None], 1 - self.down * high[..., None]


@dataclass(frozen=True)
class Wealth:
    """The logs of both bets' wealth after each step, with a last axis for `STAKES`."""

    up: Floats
    down: Floats
    power: Floats
    """The bar is raised to this: the more of a pool is labelled, the more its own luck shows."""

    def cleared(self, alpha: float = TAIL, fail_alpha: float = TAIL) -> tuple[Bools, Bools]:
        """For each step, whether `up` is at its bar, and whether `down` is."""
        return _clears(self.up, self.power, alpha), _clears(self.down, self.power, fail_alpha)


def replay(bet: Bet, draws: Draws) -> Wealth:
    """Run the test. `bet` is on `draws.before`."""
    stakes = Stakes.of(bet, draws.chances)
    up, down = (np.log(f).cumsum(axis=-2) for f in stakes.factors(draws.stratum, draws.outcome))
    return Wealth(up, down, 1 + np.arange(1, draws.stratum.shape[-1] + 1) * stakes.doubt)


def pick_strata(chances: Floats, left: Floats, uniforms: Floats) -> Ints:
    """A stratum for each uniform number in turn. One that is emptied gives its chance away."""
    left, picks = left.copy(), np.zeros(uniforms.shape, dtype=np.int64)
    for step in range(uniforms.shape[-1]):
        ends = (chances * (left > 0)).cumsum(axis=-1)
        picks[..., step] = (ends > uniforms[..., step, None] * ends[..., -1:]).argmax(axis=-1)
        left -= picks[..., step, None] == np.arange(left.shape[-1])
    return picks


def forecast(
    bet: Bet,
    chances: Floats,
    wealth: Wealth | None,
    more: Floats,
    alpha: float = TAIL,
    fail_alpha: float = TAIL,
) -> tuple[Floats, Floats]:
    """The chances that `up`, and that `down`, has cleared its bar within `more` labels, rising.

    `bet` is on one tally, the latest. Futures are drawn from what its labels leave possible.
    """
    rng, stakes = generator(), Stakes.of(bet, chances)
    # The guess lies on the threshold, where a test takes longest, so it is given less weight here.
    shapes = bet.tally.counts + _GUESS_WEIGHT / 3 * bet.guess
    truths = chances[:, None] * _shares(rng.standard_gamma(shapes, (_FUTURES, *shapes.shape)))
    surprise = stakes.weights[:, None] * (bet.payoffs - bet.mean[:, None])
    steps = np.diff(more, prepend=0)
    luck = (rng.standard_normal((_FUTURES, len(more))) * np.sqrt(steps)).cumsum(axis=1)
    done = wealth.up.shape[0] if wealth else 0
    power = 1 + (done + more) * stakes.doubt

    def chance(gains: Floats, so_far: Floats | None, level: float) -> Floats:
        logs = np.log1p(np.maximum(gains, -_MOST_AT_RISK))
        drift, square = (np.tensordot(truths, each, 2)[:, None] for each in (logs, logs**2))
        path = drift * more[:, None] + np.sqrt(np.abs(square - drift**2)) * luck[..., None]
        clears = _clears(path + (so_far[-1] if so_far is not None and done else 0), power, level)
        share: Floats = np.logical_or.accumulate(clears, axis=1).mean(axis=0)
        return share

    low, high = ((centre + surprise)[..., None] for centre in stakes.centres)
    return (
        chance(stakes.up * low, wealth.up if wealth else None, alpha),
        chance(-stakes.down * high, wealth.down if wealth else None, fail_alpha),
    )


def pool_variance(bet: Bet) -> Floats:
    """Of the pool's sum about that of items like these, less what the draws allow for already."""
    sizes, mean = bet.tally.sizes, bet.mean
    if bet.claim == "these items" or bet.slack:
        return np.zeros(mean.shape[:-1])
    # What counts is the spread if the sum were 0. The strata that vary would have to give way.
    within = _dot(sizes, bet.variance)
    excess = _dot(sizes, mean) / np.maximum(within, _TINY)
    mean = np.clip(mean - excess[..., None] * bet.variance, *bet.extremes)
    whole = within + _dot(sizes, (mean - _dot(_shares(sizes), mean)[..., None]) ** 2)
    return np.maximum(bet.design_effect * whole - _dot(bet.unknown, bet.variance), 0)


def _clears(logs: Floats, power: Floats, alpha: float) -> Bools:
    over_bar = logs + (power * log(alpha))[..., None]
    return _total(np.exp(over_bar.clip(-50, 50))) >= len(STAKES)


def _among_open(chances: Floats, left: Floats) -> Floats:
    return _shares(chances * (left > 0))


def _shares(values: Floats) -> Floats:
    total = _total(values)[..., None]
    return values / np.where(total > 0, total, 1)


# Along a short last axis, these three are several times as fast as numpy's own reductions.
def _total(values: Floats) -> Floats:
    total: Floats = np.einsum("...i->...", values)
    return total


def _dot(first: Floats, second: Floats | Bools) -> Floats:
    total: Floats = np.einsum("...i,...i->...", first, second)
    return total


def _fold(pick: np.ufunc, values: Floats) -> Floats:
    folded: Floats = reduce(pick, np.moveaxis(values, -1, 0))
    return folded
