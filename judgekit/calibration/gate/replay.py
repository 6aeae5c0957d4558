"""The betting test on one criterion: what its stored draws decide, given today's labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from judgekit.calibration.agreement.metrics import METRICS
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.gate.bets import BET_ON, GateBet, draw_chances, leading, outcome_count
from judgekit.calibration.labels.draws import DrawLog
from judgekit.calibration.labels.sampling import among
from judgekit.calibration.outcome_codes import ABSENT, outcomes
from judgekit.schema.findings import GateDecision
from judgekit.stats.betting import BLANK, Draws, Tally, Wealth, forecast, replay
from judgekit.stats.bootstrap import LEAST_GROUP_CORRELATION, Bools, Design, Floats, Ints

Side = Literal["min", "max"]
_GRID = 0.01


@dataclass(frozen=True)
class Limit:
    """A threshold on all the items."""

    metric: str
    side: Side
    value: float


@dataclass(frozen=True)
class Replay:
    comparison: Comparison
    verdicts: Ints
    """The code of each stratum's verdict."""
    in_pool: Bools
    tally: Tally
    """After every draw."""
    draws: Draws | None = None
    blank: tuple[str, ...] = ()
    """Drawn items without a label, though later ones have one."""
    _wealths: dict[tuple[str, float, float], Wealth] = field(default_factory=dict)

    @classmethod
    def of(cls, log: DrawLog, comparison: Comparison) -> Self:
        criterion, ids = comparison.criterion, comparison.items["id"]
        size, codes = outcome_count(criterion), reference_outcomes(comparison)
        known = dict(zip(ids[codes != ABSENT].tolist(), codes[codes != ABSENT], strict=True))
        place, names = log.part.criteria.index(criterion.name), outcomes(criterion)
        draws = log.arrays(known, size)
        order = list(log.drawn)
        return cls(
            comparison,
            np.array([names.index(key[place]) for key in log.keys]),
            among(comparison.items, [id_ for each in log.strata.values() for id_ in each]),
            log.tally(known, size),
            draws if len(draws.outcome) else None,
            tuple(order[step] for step in np.flatnonzero(draws.outcome == BLANK)),
        )

    @classmethod
    def unbegun(cls, comparison: Comparison) -> Self:
        """A test that could begin now. Where few items are judged, the rest are taken as alike."""
        usual, codes = ~comparison.hard_case, reference_outcomes(comparison)
        verdict, seen = comparison.verdicts.code, usual & (codes != ABSENT)
        counts = np.zeros((verdict.max() + 1, outcome_count(comparison.criterion)))
        np.add.at(counts, (verdict[seen], codes[seen]), 1)
        judged, weights = comparison.judged, comparison.weights
        is_sample = weights is not None and not comparison.judged_unlabelled.any()
        shares = np.bincount(
            verdict[judged],
            weights[judged] if weights is not None and is_sample else None,
            len(counts),
        )
        sizes = np.maximum((usual.sum() * shares / shares.sum()).round(), counts.sum(axis=1))
        used = np.flatnonzero(sizes)
        tally = Tally(sizes[used], (sizes - counts.sum(axis=1))[used], counts[used])
        return cls(comparison, used, usual, tally)

    @cached_property
    def design_effect(self) -> float:
        comparison, pool = self.comparison, self.in_pool
        is_labelled = comparison.counted[pool]
        verdicts, wrong = comparison.verdicts.code[pool], ~comparison.agrees[pool]
        return group_effect(comparison.design.unweighted[pool], verdicts, is_labelled, wrong)

    def bet(self, limit: Limit, alpha: float) -> GateBet:
        criterion = self.comparison.criterion
        return GateBet(
            limit.metric, limit.value, criterion, self.verdicts, self.design_effect, alpha
        )

    def decide(
        self, limit: Limit, estimate: float, alpha: float, fail_alpha: float
    ) -> GateDecision:
        """A bar that was cleared stays so, unless all the labels now point the other way."""
        above, below = self.shown(limit, alpha, fail_alpha)
        above, below = above and estimate >= limit.value, below and estimate <= limit.value
        passes, fails = (above, below) if limit.side == "min" else (below, above)
        return "pass" if passes else "fail" if fails else "inconclusive"

    def bounds(
        self, limit: Limit, estimate: float, alpha: float, fail_alpha: float
    ) -> tuple[float, float]:
        """The thresholds on a grid through the gate's that the test has not rejected."""
        metric = METRICS[limit.metric]
        steps = np.arange(-2 / _GRID, 2 / _GRID + 1)
        grid = np.append((limit.value + _GRID * steps).round(10), [metric.lowest, metric.highest])
        grid = np.unique(grid[(metric.lowest <= grid) & (grid <= metric.highest)])

        def last_rejected(values: Floats, end: int) -> float:
            """By halving, from the gate's own threshold so that bound and decision agree."""
            rejected, standing = 0, len(values)
            own = np.flatnonzero(np.isclose(values[1:], limit.value)) + 1
            middle = int(own[0]) if len(own) else standing // 2
            while standing - rejected > 1:
                tried = Limit(limit.metric, limit.side, float(values[middle]))
                is_rejected = self.shown(tried, alpha, fail_alpha)[end]
                rejected, standing = (middle, standing) if is_rejected else (rejected, middle)
                middle = (rejected + standing) // 2
            return float(values[rejected])

        return last_rejected(grid[grid <= estimate], 0), last_rejected(
            grid[grid >= estimate][::-1], 1
        )

    def chances(self, limits: Sequence[Limit], alpha: float) -> Floats:
        return draw_chances([self.bet(each, alpha) for each in limits], self.tally)

    def needed(self, limits: Sequence[Limit], alpha: float) -> Bools:
        bets = leading([self.bet(each, alpha) for each in limits])
        needed: Bools = np.any([each.needed(self.tally) for each in bets], axis=0)
        return needed

    def forecast(
        self, limit: Limit, chances: Floats, more: Floats, alpha: float, fail_alpha: float
    ) -> tuple[Floats, Floats]:
        """The chances that it has passed, and that it has failed, within `more` labels."""
        order = 1 if limit.side == "min" else -1
        # The first guess lies on the threshold, where a test is slowest, and fades as labels come
        # in. So the bet is taken as it will look with twice as many.
        later = self.bet(limit, alpha).on(replace(self.tally, counts=2 * self.tally.counts))
        bet = replace(later, tally=self.tally, guess=later.expected)
        wealth = self._wealth(limit, alpha)
        passes, fails = forecast(bet, chances, wealth, more, *(alpha, fail_alpha)[::order])[::order]
        return passes, fails

    def shown(self, limit: Limit, alpha: float, fail_alpha: float) -> tuple[bool, bool]:
        """Whether the metric was shown to be above the threshold, and to be below it."""
        if (wealth := self._wealth(limit, alpha)) is None:
            return False, False
        up, down = wealth.cleared(*(alpha, fail_alpha)[:: 1 if limit.side == "min" else -1])
        return bool(up.any()), bool(down.any())

    def _wealth(self, limit: Limit, alpha: float) -> Wealth | None:
        key = limit.metric, limit.value, alpha
        if self.draws is not None and key not in self._wealths:
            self._wealths[key] = replay(self.bet(limit, alpha).on(self.draws.before), self.draws)
        return self._wealths.get(key)


def is_bet_on(metric: str, slice_: str | None = None) -> bool:
    return metric in BET_ON and slice_ is None


def reach(tally: Tally, chances: Floats, needed: Bools) -> int:
    """About how many more draws there are before a stratum that is needed runs out."""
    draws = tally.left[needed] / chances[needed].clip(min=1e-12)
    return int(draws.min(initial=tally.left.sum()))


def group_effect(pool: Design, verdicts: Ints, is_labelled: Bools, wrong: Bools) -> float:
    """How far groups multiply the pool's variance, if mistakes bunch as the labelled ones do.

    Their correlation is how much likelier a mistake is beside another. The draw favours the
    verdicts that are often wrong, so that is read with its weights.
    """
    if pool.group_sizes is None:
        return 1.0
    labelled, verdict, wrong = pool[is_labelled], verdicts[is_labelled], wrong[is_labelled]
    weights = np.bincount(verdicts)[verdict] / np.bincount(verdict)[verdict]
    groups = labelled.numbers(len(wrong))

    def beside_mistakes(values: Floats) -> Floats:
        """Summed over the rest of each one's group, less its copies, which are allowed for."""
        copies = labelled.copies
        own = values if copies is None else np.bincount(copies, values)[copies]
        sums = (np.bincount(groups, values)[groups] - own)[wrong]
        return sums.astype(np.float64)

    others, correlation = beside_mistakes(weights), LEAST_GROUP_CORRELATION
    if showing := len(np.unique(groups[wrong][others > 1e-6])):
        rate = min(np.average(wrong, weights=weights), 0.99)
        seen = (beside_mistakes(weights * wrong).sum() / others.sum() - rate) / (1 - rate)
        correlation += max(seen - correlation, 0) * showing / (showing + 1)
    return pool.unseen_group_weight(correlation)


def reference_outcomes(comparison: Comparison) -> Ints:
    """Each item's outcome in the test, or `ABSENT` where it has no label."""
    references = comparison.references
    return np.where(references.set_aside, outcome_count(comparison.criterion) - 1, references.code)
