"""Many simulated pools at once, labelled by the betting test's own draw and decided by its bets."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from benchmarks.evidence.population import bare_comparison
from judgekit.calibration.agreement.metrics import kappa_distances, main_kappa
from judgekit.calibration.gate.bets import GateBet, draw_chances, outcome_count
from judgekit.calibration.gate.decision import gate_checks
from judgekit.calibration.gate.forecast import LEAST_REACH
from judgekit.calibration.gate.replay import group_effect, reach
from judgekit.calibration.gate.thresholds import look_alpha
from judgekit.schema.findings import decide
from judgekit.schema.gate import Gate
from judgekit.schema.rubric import Criterion
from judgekit.stats.betting import BLANK, Draws, Tally, pick_strata, replay
from judgekit.stats.bootstrap import Bools, Design, Floats, Ints
from judgekit.stats.sampling import Round, draw, label_weights

NEVER = 10**9
_NUMBERS_AT_ONCE = 600_000


@dataclass(frozen=True)
class World:
    """Items like these. The first criterion has `kappa`, and any other has `other_kappa`."""

    pool: int = 5000
    failures: float = 0.1
    kappa: float = 0.6
    misses: float = 0.79
    """The judge's rate of misses over its rate of false alarms. This is gpt-4's on nq301."""
    sheet: int = 30
    set_aside: float = 0.0
    alarms_set_aside: float = 0.0
    """The further share that is set aside of the items that the judge fails."""
    mistakes_skipped: float = 0.0
    """The share of the judge's mistakes that raters leave blank for good."""
    skipped: float = 0.0
    late: float = 0.0
    """The share of items that are blank at first. A pass counts with or without their labels."""
    changed: float = 0.0
    """The share of labels that are first entered wrong, and corrected after the next draw."""
    unanswered: float = 0.0
    criteria: int = 1
    other_kappa: float = 0.8
    group: int = 1
    correlation: float = 0.0
    """Between the labels and verdicts of two items of a group."""
    bunching: float = 0.0
    """The correlation between the judge's mistakes on two items of a group, of any verdict."""
    points: int = 2
    grows: int = 0
    """Items that are judged only after 90 labels. They are part of `pool`."""

    def __str__(self) -> str:
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return ", ".join(
            f"{field.name.replace('_', ' ')} {value:g}"
            for field, value in values
            if value != field.default or field.name in ("pool", "failures", "sheet")
        )

    @cached_property
    def criterion(self) -> Criterion:
        points = range(1, self.points + 1)
        return Criterion(scale="binary" if self.points == 2 else {i: str(i) for i in points})

    def table(self, kappa: float) -> Floats:
        """The shares of items by verdict and label, of those that kappa counts."""
        if self.points > 2:
            return self._ordinal_table(kappa)
        raters = np.array([self.failures, 1 - self.failures])
        per_rate = np.array([[-self.misses, 1], [self.misses, -1]]) * raters
        # Kappa's two distances are both linear in the rate of false alarms.
        slope = per_rate[0, 1] + per_rate[1, 0] + (1 - kappa) * per_rate.sum(axis=1) @ raters
        table: Floats = np.diag(raters) + (1 - kappa) * (1 - raters @ raters) / slope * per_rate
        return table

    def _ordinal_table(self, kappa: float) -> Floats:
        """A mistake is less likely the further off it is."""
        distances = kappa_distances("weighted_kappa", self.criterion)
        tables = np.linspace(0.01, 0.99, 5000)[:, None, None] ** np.sqrt(distances)
        tables /= tables.sum(axis=(1, 2), keepdims=True)
        margins = tables.sum(axis=1)
        by_chance = ((margins @ distances) * margins).sum(axis=1)
        kappas = 1 - (tables * distances).sum(axis=(1, 2)) / by_chance
        table: Floats = tables[np.abs(kappas - kappa).argmin()]
        return table

    def truth(self, metric: str) -> float:
        table = self.table(self.kappa)
        if metric == "unanswered_rate":
            return self.unanswered
        rates = dict(zip(("tnr", "tpr"), np.diag(table) / table.sum(axis=0), strict=False))
        return float((rates | {"agreement": np.trace(table)}).get(metric, self.kappa))

    def items(self, rng: np.random.Generator, pools: int, kappa: float) -> tuple[Ints, Ints]:
        """Verdicts and outcomes. Item `i` is in group `i % groups`."""
        size = self.points
        kept = np.full(size, 1 - self.set_aside) * np.append(
            1 - self.alarms_set_aside, [1] * (size - 1)
        )
        cells = np.zeros((size + 1, size + 2))
        cells[:size, :size] = self.table(kappa)
        cells[:size, -1] = cells[:size].sum(axis=1) * (1 / kept - 1)
        cells[size] = cells.sum(axis=0) * self.unanswered / (1 - self.unanswered)
        luck = rng.random((pools, self.pool))
        if self.group > 1:
            shared = np.tile(rng.random((pools, self.pool // self.group)), self.group)
            luck = np.where(rng.random(luck.shape) < np.sqrt(self.correlation), shared, luck)
        cell = np.searchsorted(cells.cumsum() / cells.sum(), luck)
        if self.bunching:
            right = cells * np.eye(*cells.shape)
            rate = 1 - right.sum() / cells.sum()
            a, b = np.array([rate, 1 - rate]) * (1 / self.bunching - 1)
            rates = np.tile(rng.beta(a, b, (pools, self.pool // self.group)), self.group)
            kinds = (np.searchsorted(t.cumsum() / t.sum(), luck) for t in (cells - right, right))
            cell = np.where(rng.random(luck.shape) < rates, *kinds)
        verdict, outcome = np.divmod(cell, size + 2)
        return verdict, outcome


@dataclass(frozen=True)
class Ending:
    """For each pool: whether the judge passed, whether it failed, and the labels that it took."""

    passed: Bools
    failed: Bools
    labels: Ints


def run_test(
    world: World,
    pools: int,
    most: int,
    metric: str | None = None,
    threshold: float = 0.6,
    hand_over: bool = False,
) -> Ending:
    """Up to `most` labels for each pool, looking after every sheet."""
    rng, metric = np.random.default_rng(0), metric or main_kappa(world.criterion)
    strata = (world.points + bool(world.unanswered)) ** world.criteria
    at_once = max(1, _NUMBERS_AT_ONCE // (most * strata * outcome_count(world.criterion)))
    parts = []
    for start in range(0, pools, at_once):
        labelling = _Labelling(world, rng, min(at_once, pools - start), metric, threshold, most)
        parts.append(vars(labelling.end(hand_over)).values())
    return Ending(*map(np.concatenate, zip(*parts, strict=True)))


def run_usual(world: World, pools: int, threshold: float = 0.6) -> Ending:
    """The usual intervals alone: 100 labels drawn by verdict, and then doubling."""
    rng, nothing = np.random.default_rng(0), np.zeros(world.pool, dtype=np.bool_)
    verdicts, outcomes = world.items(rng, pools, world.kappa)
    endings = (
        _usual_looks(world, rng, *each, nothing, threshold, 1)
        for each in zip(verdicts, outcomes, strict=True)
    )
    return Ending(*map(np.array, zip(*endings, strict=True)))


class _Labelling:
    def __init__(
        self,
        world: World,
        rng: np.random.Generator,
        pools: int,
        metric: str,
        threshold: float,
        most: int,
    ) -> None:
        self.world, self.rng, self.most = world, rng, min(most, world.pool)
        kappas = [world.kappa, *[world.other_kappa] * (world.criteria - 1)]
        self.verdicts, self.outcomes = zip(
            *(world.items(rng, pools, k) for k in kappas), strict=True
        )
        shape = (world.points + bool(world.unanswered),) * world.criteria
        self.stratum = np.ravel_multi_index(self.verdicts, shape)
        self.strata, self.pools = np.arange(np.prod(shape)), np.arange(pools)[:, None]
        self.bets = [
            GateBet(metric, threshold, world.criterion, verdicts)
            for verdicts in np.unravel_index(self.strata, shape)
        ]
        self.draws: list[list[Draws]] = [[] for _ in self.bets]
        self.items = np.zeros((pools, 0), dtype=np.int64)
        self.ran_out, self.is_begun = np.full(pools, NEVER), np.ones(pools, dtype=np.bool_)
        self._label()

    def _label(self) -> None:
        world, rng, pools = self.world, self.rng, len(self.pools)
        size = outcome_count(world.criterion)
        counts = np.zeros((len(self.bets), pools, len(self.strata), size))
        slips, taken = np.zeros(counts.shape), np.zeros(self.stratum.shape, dtype=np.bool_)
        judged = 0
        while (done := self.items.shape[1]) < self.most:
            if judged != (judged := world.pool - world.grows * (done < 90)):
                stratum = np.where(taken, len(self.strata), self.stratum)[:, :judged]
                queue = np.argsort(stratum + rng.random(stratum.shape), axis=1)
                sizes, left = (self._count(each[:, :judged]) for each in (self.stratum, stratum))
                ends = left.cumsum(axis=1)
            seen = [Tally(sizes, left, each) for each in counts + slips]
            pairs = list(zip(self.bets, seen, strict=True))
            chances = np.mean([draw_chances([bet], tally) for bet, tally in pairs], axis=0)
            needed = np.any([bet.needed(tally) for bet, tally in pairs], axis=0)
            if not done:
                rooms = (
                    reach(Tally(*t), c, n)
                    for *t, c, n in zip(sizes, left, counts[0], chances, needed, strict=True)
                )
                self.is_begun = np.fromiter(rooms, np.int64) >= max(LEAST_REACH, world.sheet)
            picks = pick_strata(
                chances, left, rng.random((pools, min(world.sheet, self.most - done)))
            )
            picked = picks[..., None] == self.strata
            after = left[:, None] - picked.cumsum(axis=1)
            places = ((ends[:, None] - after - 1) * picked).sum(axis=2).astype(np.int64)
            items = queue[self.pools, places.clip(0, judged - 1)]
            is_out = ((after <= 0) & picked & needed[:, None]).any(axis=2)
            out_at = np.where(is_out.any(axis=1), done + 1 + is_out.argmax(axis=1), NEVER)
            self.ran_out = np.minimum(self.ran_out, out_at)
            for place, (verdict, truth) in enumerate(
                zip(self.verdicts, self.outcomes, strict=True)
            ):
                outcome = self._outcomes(verdict[self.pools, items], truth[self.pools, items])
                start = Tally(sizes, left, counts[place].copy())
                self.draws[place].append(Draws.of(start, chances[:, None], picks, outcome))
                slips_now = (rng.random(outcome.shape) < world.changed) & (outcome < world.points)
                entered = np.where(slips_now, world.points - 1 - outcome, outcome)
                right, first = (
                    picked.swapaxes(1, 2) @ (1.0 * (each[..., None] == np.arange(size)))
                    for each in (outcome, entered)
                )
                counts[place] += right
                slips[place] = first - right
            left, taken[self.pools, items] = after[:, -1], True
            self.items = np.hstack([self.items, items])

    def _count(self, stratum: Ints) -> Floats:
        counts = [(stratum == each).sum(axis=1) for each in self.strata]
        return np.stack(counts, axis=1).astype(np.float64)

    def _outcomes(self, verdict: Ints, truth: Ints) -> Ints:
        chance = self.world.skipped + self.world.mistakes_skipped * (verdict != truth)
        return np.where(self.rng.random(truth.shape) < chance, BLANK, truth)

    def end(self, hand_over: bool) -> Ending:
        world, last = self.world, np.minimum(self.ran_out, self.most)
        pass_at, fail_at = np.zeros(len(last), dtype=np.int64), np.full(len(last), NEVER)
        fail_alpha = look_alpha(1, 1) / world.criteria
        for bet, parts in zip(self.bets, self.draws, strict=True):
            bet, draws = replace(bet, design_effect=self._effects()), _joined(parts)
            ups, downs = _first_cleared(bet, draws, fail_alpha)
            if world.late:
                start = Tally(*(each[:, 0] for each in vars(draws.before).values()))
                is_late = self.rng.random(draws.outcome.shape) < world.late
                outcome = np.where(is_late, BLANK, draws.outcome)
                early = Draws.of(start, draws.chances, draws.stratum, outcome)
                ups = np.minimum(ups, _first_cleared(bet, early, fail_alpha)[0])
            pass_at, fail_at = np.maximum(pass_at, ups), np.minimum(fail_at, downs)
        passed, failed = (
            pass_at <= np.minimum(last, fail_at),
            fail_at <= np.minimum(last, pass_at - 1),
        )
        at = np.minimum(np.minimum(pass_at, fail_at), last)
        labels = np.minimum(-(-at // world.sheet) * world.sheet, self.most)
        is_over = ~self.is_begun | (~passed & ~failed & (self.ran_out <= self.most))
        for pool in np.flatnonzero(is_over & hand_over):
            is_begun = self.is_begun[pool]
            taken = np.isin(np.arange(world.pool), self.items[pool, : last[pool] * is_begun])
            items = self.verdicts[0][pool], self.outcomes[0][pool]
            passed[pool], failed[pool], labels[pool] = _usual_looks(
                world, self.rng, *items, taken, self.bets[0].threshold, 1 + is_begun
            )
        return Ending(passed, failed, labels)

    def _effects(self) -> Floats | float:
        """Learnt anew at every third sheet, which is near enough to learning it at each."""
        world, stride = self.world, 3 * self.world.sheet
        if world.group == 1:
            return 1.0
        design = Design(np.arange(world.pool) % (world.pool // world.group))
        step = np.full(self.stratum.shape, NEVER)
        step[self.pools, self.items] = np.arange(self.most)
        step[self.outcomes[0] > world.points] = NEVER
        ends = range(stride, self.most + stride, stride)
        effects = [
            [group_effect(design, verdicts, steps < end, verdicts != truth) for end in ends]
            for verdicts, truth, steps in zip(self.verdicts[0], self.outcomes[0], step, strict=True)
        ]
        return np.repeat(effects, stride, axis=1)[:, : self.most]


def _joined(parts: Sequence[Draws]) -> Draws:
    columns = (
        (*vars(each.before).values(), each.chances, each.stratum, each.outcome) for each in parts
    )
    sizes, left, counts, *rest = (
        np.concatenate(each, axis=1) for each in zip(*columns, strict=True)
    )
    return Draws(Tally(sizes, left, counts), *rest)


def _first_cleared(bet: GateBet, draws: Draws, fail_alpha: float) -> list[Ints]:
    """After how many labels each pool passes, and fails."""
    order = -1 if bet.metric == "unanswered_rate" else 1
    wealth = replay(bet.on(draws.before), draws)
    cleared = wealth.cleared(*(look_alpha(1, 1), fail_alpha)[::order])[::order]
    return [np.where(each.any(axis=1), each.argmax(axis=1) + 1, NEVER) for each in cleared]


def _usual_looks(
    world: World,
    rng: np.random.Generator,
    verdict: Ints,
    truth: Ints,
    taken: Bools,
    threshold: float,
    look: int,
) -> tuple[bool, bool, int]:
    """Look at the labels that there are, or else at 100, and double them until it is decided."""
    gate, taken = Gate(min={main_kappa(world.criterion): threshold}, max={}), taken.copy()
    groups = np.arange(world.pool) % (world.pool // world.group)
    more = 0 if taken.any() else 100
    while True:
        taken[draw(verdict, taken, more, rng)] = True
        weights, rows = (
            label_weights([Round(verdict + 1, taken)], taken)[0],
            taken & (truth < world.points),
        )
        judge = bare_comparison(world.criterion, truth[rows], verdict[rows], groups[rows])
        decision = decide(
            gate_checks(replace(judge, weights=weights[rows]), gate, look_alpha(look, 1))
        )
        if decision != "inconclusive" or taken.all():
            return decision == "pass", decision == "fail", int(taken.sum())
        look, more = look + 1, int(taken.sum())
