"""The betting test on one floor or drop: what its stored draws show, given today's labels.

Outputs that raters cannot score are left out of the score. So that a release cannot pass by
making more of them, it must also pass with them at the bottom of the scale.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from judgekit.calibration.gate.thresholds import look_alpha
from judgekit.calibration.labels.draws import DrawLog
from judgekit.calibration.outcome_codes import ABSENT
from judgekit.jobs.score.settling.looks import TEST_SHARE, plan_looks, usual_interval
from judgekit.jobs.score.settling.strata import FIRST, Scale
from judgekit.schema.estimate import Estimate
from judgekit.schema.findings import GateDecision
from judgekit.stats.betting import BLANK, Bet, Draws, Tally, Wealth, forecast, replay
from judgekit.stats.bootstrap import Floats, Ints

_HALVINGS = 10
_PRIOR_LABELS = 10
_MANY_UNSCORED = 0.2


@dataclass(frozen=True)
class Replay:
    """After the log's strata come two that are never drawn: identical pairs, and missing ones."""

    scale: Scale
    log: DrawLog
    outcomes: Ints
    """For each unit of the pool; `ABSENT` without a label."""

    @property
    def threshold(self) -> float:
        return self.scale.target.threshold

    @property
    def alpha(self) -> float:
        """The chance of a false pass that the test may spend."""
        return self._alphas(1.0 if self.scale.pool.claim == "these items" else TEST_SHARE)[0]

    @property
    def fail_alpha(self) -> float:
        return self.alpha / self.scale.pool.checks

    @cached_property
    def looks(self) -> list[tuple[int, float]]:
        """After how many draws the usual interval decides too, and with what share of the error."""
        drawable = len(self.scale.pool.units) - len(self.log.strata.get(FIRST, ()))
        if self.scale.pool.claim == "these items":  # every label leaves no doubt
            return [(drawable, 1.0)]
        rounds = (each for design in self.log.designs if design.test for each in design.test.rounds)
        return list(plan_looks([len(each.items) for each in rounds], drawable))

    @cached_property
    def tally(self) -> Tally:
        """After every draw."""
        return self._whole(self.log.tally(self._known, len(self.scale.values)))

    @property
    def labelled(self) -> int:
        """How many units of the test have their labels."""
        return int(self.tally.counts[:-2].sum())

    @cached_property
    def decision(self) -> GateDecision:
        """A bar that was cleared stays so, unless all the labels now point the other way."""
        if not self.labelled:
            return "inconclusive"
        if self.value >= self.threshold and self._is_above(self.threshold):
            return "pass"
        is_below = self.value <= self.threshold and self._shown(self.threshold)[1]
        return "fail" if is_below else "inconclusive"

    @cached_property
    def value(self) -> float:
        """The raters' mean over the outputs that they can score."""
        scored = self._totals * self.scale.scored
        return float(scored @ self.scale.values / scored.sum()) if scored.any() else self._ends[0]

    @cached_property
    def unscored(self) -> float:
        """The share of units with an output that raters cannot score."""
        return float(self._totals @ ~self.scale.scored / self._totals.sum())

    @property
    def rests_on_scored(self) -> bool:
        """Whether the outputs that raters could not score stand in the way of a pass."""
        if self.decision != "inconclusive" or not self._is_strict:
            return False
        is_low = self._totals @ (self.scale.values - self.threshold) < 0
        is_above = self.value >= self.threshold and self._shown(self.threshold)[0]
        return is_above or bool(is_low and self.unscored > _MANY_UNSCORED)

    def estimate(self) -> Estimate:
        """The interval holds the thresholds that neither the test nor a look has rejected."""

        def edge(end: float, is_rejected: Callable[[float], bool]) -> float:
            rejected, standing = end, self.value
            # From the gate's own threshold, so that the bound and the decision agree.
            is_between = min(end, standing) <= self.threshold <= max(end, standing)
            tried = self.threshold if is_between else (end + standing) / 2
            for _ in range(_HALVINGS + 1):
                rejected, standing = (tried, standing) if is_rejected(tried) else (rejected, tried)
                tried = (rejected + standing) / 2
            return rejected

        low = edge(self._ends[0], self._is_above)
        high = edge(self._ends[1], lambda threshold: self._shown(threshold)[1])
        return Estimate(value=self.value, low=low, high=high, n=self.labelled)

    def chances(self) -> Floats:
        """Of the log's strata, at the next draw."""
        return self._bet(self.tally, self.threshold).chances()[:-2]

    def forecast(self, chances: Floats, more: Floats) -> tuple[Floats, Floats]:
        """The chances that it has passed, and that it has failed, within `more` labelled draws."""
        chances, alphas = np.append(chances, [0, 0]), (self.alpha, self.fail_alpha)
        found = {
            strict: forecast(self._hoped_for(strict), chances, self._so_far(strict), more, *alphas)
            for strict in {False, self._is_strict}
        }
        return found[self._is_strict][0], found[False][1]

    def chance_at_look(self, look: int, chances: Floats) -> float:
        """That the interval there would decide it, if the draws go on with these chances."""
        passes = self._sides_at_look(look, chances, self._is_strict)[0]
        return float(passes + self._sides_at_look(look, chances, False)[1])

    def _sides_at_look(self, look: int, chances: Floats, strict: bool) -> Floats:
        """The chances that it would lie above the threshold, and below it."""
        (draws, share), bet = self.looks[look], self._bet(self.tally, self.threshold, strict)
        sizes, means, variances = self.tally.sizes[:-1], bet.mean[:-1], bet.variance[:-1]
        seen = self.tally.counts[:-1].sum(axis=1)
        labels = (
            sizes - self.tally.left[:-1] + (draws - len(self.log.drawn)) * np.append(chances, 0)
        )
        labels = sizes if draws == self.looks[-1][0] else labels.clip(seen, sizes)
        labels, new = labels.clip(1), labels - seen
        reach = sizes / labels
        paid = (self.tally.counts * bet.payoffs).sum(axis=1)[:-1]
        total = reach @ (paid + (labels - seen) * means)
        spread = np.sqrt(reach**2 * new * (1 + new / (seen + _PRIOR_LABELS)) @ variances)
        margins = np.zeros(2)
        if bet.claim == "items like these":
            of_pool = sizes @ (variances + (means - np.average(means, weights=sizes)) ** 2)
            of_draws = (sizes * (reach - 1)).clip(0) @ variances
            margins = -ndtri(self._alphas(share)) * np.sqrt(bet.design_effect * of_pool + of_draws)
        low, high = (total + self.tally.sizes[-1] * worst[-1] for worst in bet.extremes)
        sides: Floats = ndtr((np.array([low, -high]) - margins - 1e-9) / max(spread, 1e-12))
        return sides

    def _alphas(self, share: float) -> tuple[float, float]:
        """Of a false pass, and of a false fail."""
        alpha = share * look_alpha(self.log.last.look or 1, judges=1)
        return alpha, alpha / self.scale.pool.checks

    def _hoped_for(self, strict: bool) -> Bet:
        """The bet as it will be once what was handed out is back, if that goes as expected."""
        bet = self._bet(self.tally, self.threshold, strict)
        waiting = self.tally.sizes - self.tally.left - self.tally.counts.sum(axis=1)
        waiting[-1] = 0
        counts = self.tally.counts + waiting[:, None] * bet.expected
        return replace(bet, tally=replace(self.tally, counts=counts))

    def _so_far(self, strict: bool) -> Wealth | None:
        """Up to the first draw that is still waiting for its label."""
        draws = self._draws
        if not set(self.log.strata.get(FIRST, ())) <= self._known.keys() or draws is None:
            return None
        steps = int(np.cumprod(draws.outcome != BLANK).sum())
        wealth = replay(self._bet(draws.before, self.threshold, strict), draws)
        return Wealth(*(each[:steps] for each in vars(wealth).values())) if steps else None

    def _is_above(self, threshold: float) -> bool:
        return self._shown(threshold)[0] and (
            not self._is_strict or self._shown(threshold, True)[0]
        )

    @cached_property
    def _is_strict(self) -> bool:
        has_some = self.tally.counts[:, ~self.scale.scored].any()
        return bool(has_some and self.unscored > self.scale.target.most_unscored)

    def _shown(self, threshold: float, strict: bool = False) -> tuple[bool, bool]:
        """Whether the mean was shown to be above the threshold, and to be below it."""
        sign = self._bet(self.tally, threshold, strict).certain_sign()
        above, below = bool(sign > 0), bool(sign < 0)
        if draws := self._draws:
            wealth = replay(self._bet(draws.before, threshold, strict), draws)
            up, down = wealth.cleared(self.alpha, self.fail_alpha)
            above, below = above or bool(up.any()), below or bool(down.any())
        for low, high in self._usual_bounds[strict]:
            above, below = above or low >= threshold, below or high < threshold
        return above, below

    @cached_property
    def _usual_bounds(self) -> dict[bool, list[tuple[float, float]]]:
        """At each look whose labels are all in: without the unscored outputs, and with them."""
        scale, pool = self.scale, self.scale.pool
        found: dict[bool, list[tuple[float, float]]] = {False: [], True: []}
        first = list(self.log.strata.get(FIRST, ()))
        order = [pool.places.get(unit, ABSENT) for unit in (*first, *self.log.drawn)]
        strata = np.zeros(len(pool.units), dtype=np.int64)
        for number, units in enumerate(self.log.strata.values()):
            strata[[pool.places[unit] for unit in units if unit in pool.places]] = number
        for draws, share in self.looks if pool.claim == "items like these" else ():
            rows = np.array(order[: len(first) + draws], dtype=np.int64)
            if draws > len(self.log.drawn) or ABSENT in rows or ABSENT in self.outcomes[rows]:
                break
            labelled = np.bincount(rows, minlength=len(strata)) > 0
            for strict in {False, self._is_strict}:
                key = share, strict, rows.tobytes(), self.outcomes[rows].tobytes()
                if key not in scale.bounds:
                    values = np.where(scale.scored | strict, scale.values, np.nan)[self.outcomes]
                    means = usual_interval(pool, strata, labelled, values, self._ends)
                    alpha, fail_alpha = self._alphas(share)
                    scale.bounds[key] = (
                        (means[0].bounds(alpha)[0], means[1].bounds(fail_alpha)[1])
                        if means
                        else self._ends
                    )
                found[strict].append(scale.bounds[key])
        return found

    def _bet(self, tally: Tally, threshold: float, strict: bool = False) -> Bet:
        scale = self.scale
        pays = (scale.values - threshold) * (scale.scored | strict)
        payoffs = np.tile(pays, (len(self._guess), 1))
        payoffs[-2] = -threshold
        return Bet(tally, payoffs, self._guess, scale.pool.claim, self._design_effect)

    @property
    def _ends(self) -> tuple[float, float]:
        return float(self.scale.values.min()), float(self.scale.values.max())

    @cached_property
    def _known(self) -> dict[str, int]:
        units = self.scale.pool.units
        return {units[at]: int(self.outcomes[at]) for at in np.flatnonzero(self.outcomes != ABSENT)}

    @cached_property
    def _draws(self) -> Draws | None:
        draws = self.log.arrays(self._known, len(self.scale.values))
        if not len(draws.outcome):
            return None
        chances = np.pad(draws.chances, [(0, 0), (0, 2)])
        return replace(draws, before=self._whole(draws.before), chances=chances)

    @cached_property
    def _totals(self) -> Floats:
        """How many units have each outcome, by the labels. Strata without any go by the guess."""
        counts = self.tally.counts[:-1]
        seen = counts.sum(axis=1, keepdims=True)
        guess = self._guess[:-1] * self.scale.scored
        shares = np.where(seen > 0, counts / seen.clip(1), guess / guess.sum(axis=1, keepdims=True))
        totals: Floats = self.tally.sizes[:-1] @ shares
        return totals

    @cached_property
    def _guess(self) -> Floats:
        scale, strata, place = self.scale, self.log.strata, self.scale.pool.places
        rows = ([place[u] for u in strata.get(key, ()) if u in place] for key in self.log.keys)
        unmoved = [scale.guess(np.zeros(int(scale.pool.is_paired)))] * 2
        return np.array([*(scale.guess(scale.by_judge[each]) for each in rows), *unmoved])

    @cached_property
    def _design_effect(self) -> float:
        """Labels are taken to bunch in groups as the verdicts do."""
        return self.scale.pool.design.adverse_weight_given(np.nan_to_num(self.scale.by_judge))

    def _whole(self, tally: Tally) -> Tally:
        pool, scale, steps = self.scale.pool, self.scale, tally.sizes.shape[:-1]
        counts = np.zeros((*steps, 2, len(scale.values)))
        counts[..., 0, scale.scored & (scale.values == 0)] = pool.identical
        sizes = np.broadcast_to([pool.identical, pool.missing], (*steps, 2))
        return Tally(
            np.concatenate([tally.sizes, sizes], axis=-1),
            np.concatenate([tally.left, np.zeros((*steps, 2))], axis=-1),
            np.concatenate([tally.counts, counts], axis=-2),
        )
