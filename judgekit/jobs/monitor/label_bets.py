"""The bets behind the alarms `labels` and `agreement`. A step is one drawn item.

Arrays may have axes before those of the strata or steps, for many series at once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import log

import numpy as np

from judgekit.calibration.gate.bets import BET_ON, GateBet, outcome_count
from judgekit.calibration.gate.replay import Side
from judgekit.calibration.gate.thresholds import DEFAULT_MIN
from judgekit.calibration.outcome_codes import outcomes, status_code
from judgekit.schema.gate import Gate
from judgekit.schema.rubric import Criterion
from judgekit.stats.betting import BLANK, STAKES, Bet, Stakes, Tally, pool_variance
from judgekit.stats.bootstrap import Bools, Floats, Ints
from judgekit.stats.detector import Detection, detect

SCORE = "score"
UNUSED = -2
"""The outcome of a drawn item that lies beyond where its rater stopped."""
WEEK = 7 / 365
_MEMORY = 0.9  # of earlier labels, at each draw
_MOST_OF_A_STRATUM = 0.7
_BLANKS_AT_A_STOP = 3
_STEADY_LABELS, _STEADY_SHARE = 10, 0.8
# A cap that is broken shows in the verdicts of the whole pool, and so needs little of the 5%.
_WEIGHT_OF_A_CAP = 0.1


@dataclass(frozen=True)
class Labelled:
    """One draw, and its labels on one criterion."""

    verdicts: Ints
    """The code of each stratum's verdict."""
    sizes: Floats
    chances: Floats
    used_up: Bools
    stratum: Ints
    outcome: Ints
    years: float = WEEK
    """The time since the last draw's items."""
    design_effect: float = 1.0
    earlier: int = 0
    """How many steps were drawn from the same items before."""


@dataclass(frozen=True)
class Limit:
    """What an alarm is about: that the raters' score, or a metric of the gate, is beyond this."""

    criterion: Criterion
    metric: str
    side: Side
    value: float
    alpha: float
    category: str | None = None

    @property
    def worth(self) -> Floats:
        """What each label adds to the score."""
        criterion = self.criterion
        values = criterion.values or [label == self.category for label in criterion.labels]
        return np.array(values, dtype=np.float64)

    def bet(self, draw: Labelled, counts: Floats) -> Bet:
        """`counts` has the earlier labels, by verdict and outcome."""
        codes = np.arange(counts.shape[-2])
        # A failed call says nothing of agreement, but its item counts in the raters' score.
        is_kept = (draw.verdicts != status_code("error", self.criterion)) | (self.metric == SCORE)
        sizes = (draw.sizes * is_kept)[..., None, :]
        by_verdict = sizes @ (draw.verdicts[:, None] == codes) + 1e-9
        tally = Tally(by_verdict, by_verdict, counts[..., None, :, :])
        if self.metric == SCORE:
            payoffs = np.tile(np.append(self.worth - self.value, [0, 0]), (len(codes), 1))
            whole = replace(_usual_bet(self.criterion, codes).on(tally), payoffs=payoffs)
        else:
            alpha = self.alpha * max(draw.years, WEEK / 7)
            gate = GateBet(
                self.metric, self.value, self.criterion, codes, draw.design_effect, alpha
            )
            whole = gate.on(tally)
        seen, payoffs, guess = (
            each[..., draw.verdicts, :] for each in (tally.counts, whole.payoffs, whole.guess)
        )
        tally = Tally(sizes, sizes, seen)
        return Bet(tally, payoffs, guess, design_effect=draw.design_effect, slack=whole.slack)

    def watch(self, draws: Sequence[Labelled]) -> Detection:
        """A draw's items are in random order, so a new bet begins only at the first of each."""
        logs = [self._log_factors(draw, counts) for draw, counts in _with_counts(self, draws)]
        years = [draw.years * (np.arange(draw.stratum.shape[-1]) == 0) for draw in draws]
        return detect(np.concatenate(logs, axis=-2), np.concatenate(years), self.alpha)

    def detectable(self, draws: Sequence[Labelled], per_week: float, weeks: int) -> Floats:
        """How far beyond the limit a change has about an even chance of an alarm in that time."""
        *_, (draw, counts) = _with_counts(self, draws)
        bet, moved = (
            self.bet(draw, counts),
            replace(self, value=self.value - 0.01).bet(draw, counts),
        )
        sizes = bet.tally.sizes
        gained = (bet.expected * (moved.payoffs - bet.payoffs)).sum(axis=-1)
        per_unit = (sizes * gained).sum(axis=-1) / 0.01
        variance = (sizes**2 / draw.chances[..., None, :] * bet.variance).sum(axis=-1)
        noise = 1 + per_week * _luck(bet, draw) / variance.clip(min=1e-18)
        needed = (
            log(len(STAKES) / (self.alpha * WEEK)) / (per_week * weeks * STAKES)
            + noise[..., None] * STAKES / 2
        )
        gap: Floats = np.sqrt(variance) * needed.min(axis=-1) / per_unit.clip(min=1e-9)
        return gap[..., 0]

    def _log_factors(self, draw: Labelled, counts: Floats) -> Floats:
        bet, is_used = self.bet(draw, counts), draw.outcome != UNUSED
        stakes = Stakes.of(bet, draw.chances[..., None, :])
        up, down = stakes.factors(draw.stratum, draw.outcome.clip(min=BLANK))
        factors, stake = (down, stakes.down) if self.side == "min" else (up, stakes.up)
        # The items of one pool share its luck, which would otherwise add up like evidence.
        before = draw.earlier + is_used.cumsum(axis=-1) - 1
        discount = (before * _luck(bet, draw))[..., None] * stake**2
        return np.where(is_used[..., None], np.log(factors) - discount, 0)


def gate_limits(criterion: Criterion, gate: Gate, alpha: float) -> list[Limit]:
    """The thresholds that are linear in the labels, sharing `alpha`. Floors come first."""
    sides: tuple[tuple[Side, dict[str, float] | None, float], ...] = (
        ("min", gate.min, 1.0),
        ("max", gate.max, _WEIGHT_OF_A_CAP),
    )
    limits = [
        Limit(criterion, metric, side, value, weight)
        for side, thresholds, weight in sides
        for metric, value in (thresholds or {}).items()
        if metric in BET_ON
    ]
    total = sum(each.alpha for each in limits)
    return [replace(each, alpha=alpha * each.alpha / total) for each in limits]


def stratum_chances(
    criteria: Sequence[Criterion], verdicts: Sequence[Ints], sizes: Floats, count: int
) -> Floats:
    """Rare verdicts are drawn more often than their share, but seldom until none is left."""
    wanted = []
    for criterion, codes in zip(criteria, verdicts, strict=True):
        tally = Tally(sizes, sizes, np.zeros((*sizes.shape, outcome_count(criterion))))
        wanted.append(_usual_bet(criterion, codes).chances(tally))
    chances: Floats = np.mean(wanted, axis=0)
    most = sizes * np.maximum(1 / sizes.sum(axis=-1, keepdims=True), _MOST_OF_A_STRATUM / count)
    for _ in range(5):
        chances = np.minimum(chances, most)
        chances /= chances.sum(axis=-1, keepdims=True)
    return chances


def up_to_stop(outcome: Ints) -> Ints:
    """One rater's outcomes, with `UNUSED` from where they stopped.

    A blank counts in the judge's and the product's favour, so that labelling only what looks wrong
    raises no alarm. The blanks at the stop are forgiven to those who had worked steadily.
    """
    is_blank, steps = outcome == BLANK, np.arange(outcome.shape[-1])
    last_label = np.maximum.accumulate(np.where(is_blank, -1, steps), axis=-1)
    has_stopped = np.logical_or.accumulate(steps - last_label >= _BLANKS_AT_A_STOP, axis=-1)
    before = ~has_stopped
    labels = (before & ~is_blank).sum(axis=-1, keepdims=True)
    worked = np.where(before, last_label, -1).max(axis=-1, keepdims=True) + 1
    is_steady = (labels >= _STEADY_LABELS) & (labels >= _STEADY_SHARE * worked)
    end = np.where(is_steady, worked, before.sum(axis=-1, keepdims=True) + 1)
    return np.where(steps < end, outcome, UNUSED)


def _usual_bet(criterion: Criterion, verdicts: Ints) -> GateBet:
    return GateBet("kappa", DEFAULT_MIN["kappa"], criterion, verdicts)


def _luck(bet: Bet, draw: Labelled) -> Floats:
    """The variance of the pool's sum about that of items like these, which every draw shares."""
    repeated = bet.tally.sizes * draw.used_up[..., None, :] * bet.variance
    luck: Floats = pool_variance(bet) + repeated.sum(axis=-1)
    return luck


def _with_counts(limit: Limit, draws: Sequence[Labelled]) -> Iterator[tuple[Labelled, Floats]]:
    """Each draw with the labels before it, of which the older ones count for less."""
    shape = len(outcomes(limit.criterion)), outcome_count(limit.criterion)
    counts = np.zeros((*draws[0].stratum.shape[:-1], *shape))
    for draw in draws:
        yield draw, counts
        verdict = 1.0 * (draw.verdicts[draw.stratum][..., None, :] == np.arange(shape[0])[:, None])
        counts = _MEMORY * counts + verdict @ (draw.outcome[..., None] == np.arange(shape[1]))
