"""Whether the judge's daily scores have fallen below those of the first weeks.

A table of counts has a row for each day and a column for each label. `worth` is each label's, from
0 for the worst to 1 for the best.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betaincinv

from judgekit.stats.bootstrap import TAIL, Floats, Ints
from judgekit.stats.detector import NEVER, detect

BASELINE_DAYS = 28
WEEK = 7
_DAY = 1 / 365
_STAKES = np.array([0.07, 0.14, 0.28, 0.56])  # the last is for a collapse on few items a day
_MOST_LOST = 0.75
# The baseline is a sample too. Taken as exact, it gives false alarms in a quarter of years.
_BASELINE_TAIL = 0.097
_FOR_UNANSWERED = 0.2
"""The share of the false alarms that goes to the bet on falls that unanswered items could hide."""
# Four weeks cannot show that there are no good and bad spells, so some are always allowed for.
_LEAST_CORRELATION, _MOST_CORRELATION = 0.45, 0.8
_FEW_DAYS = 3
# No bet runs within the first weeks, so a step there must be far beyond noise, and large.
_SHARP_ERRORS, _SHARP_DROP = 6, 0.05


def mean(counts: Floats | Ints, worth: Floats) -> float:
    return float((counts @ worth).sum() / counts.sum())


def _as_passes(totals: Floats | Ints, worth: Floats) -> float:
    """How many verdicts of pass or fail one of these tells as much as. Both ends stay possible."""
    size = totals.sum() + 4
    level = (totals @ worth + 2) / size
    return float(level * (1 - level) / ((totals @ worth**2 + 2) / size - level**2))


def bounds(
    totals: Floats | Ints, worth: Floats, dispersion: float = 1.0, tail: float = TAIL
) -> tuple[float, float]:
    """Clopper-Pearson for the mean, on the number of passes and fails that would tell as much."""
    size, level = totals.sum() * _as_passes(totals, worth) / dispersion, mean(totals, worth)
    good, bad = size * level, size * (1 - level)
    low = betaincinv(good, bad + 1, tail) if good > 0 else 0.0
    return float(low), float(betaincinv(good + 1, bad, 1 - tail) if bad > 0 else 1.0)


@dataclass(frozen=True)
class Baseline:
    worth: Floats
    totals: Floats
    usual_size: float
    dispersion: float
    """How many times more the days vary than their sizes explain."""
    floor: float
    """The level that the bet is against."""

    @classmethod
    def of(cls, counts: Ints, worth: Floats) -> Self:
        counts = counts[counts.any(axis=1)]
        sizes = counts.sum(axis=1)
        totals = _weights(counts, sizes.mean()) @ counts
        level = mean(totals, worth)
        variance = level * (1 - level) / _as_passes(totals, worth)
        scatter = _long_run_variance(np.sqrt(sizes) * (counts @ worth / sizes - level), variance)
        dispersion = max(1.0, scatter / variance) if variance > 0 else 1.0
        floor = max(bounds(totals, worth, dispersion, _BASELINE_TAIL)[0], 1e-6)
        return cls(worth, totals, sizes.mean(), dispersion, floor)

    def log_factors(self, counts: Floats | Ints) -> Floats:
        """What each day multiplies the bet by, at each stake."""
        floor = self.floor
        spread = np.sqrt(floor * (1 - floor) / _as_passes(self.totals, self.worth))
        bets = np.minimum(_STAKES / spread, _MOST_LOST / (1 - floor))
        of_label = np.log1p(np.outer(floor - self.worth, bets))
        weights = _weights(counts, self.usual_size) / self.dispersion
        factors: Floats = counts @ of_label * weights[..., None]
        return factors


def _long_run_variance(residuals: Floats, of_items: float) -> float:
    """Their variance, and more where a day is like the day before, as in good and bad spells.

    `of_items` is the part that comes from sampling, which no day carries over to the next.
    """
    days, squares = len(residuals), residuals @ residuals
    if not squares:
        return 0.0
    variance, seen = squares / (days - 1), float(residuals[1:] @ residuals[:-1] / squares)
    correlation = min(max(seen + (1 + 3 * seen) / days, 0), _MOST_CORRELATION)  # few days read low
    at_least = of_items + (variance - of_items) * _in_the_long_run(_LEAST_CORRELATION)
    return float(max(variance * _in_the_long_run(correlation), at_least))


def _in_the_long_run(correlation: float) -> float:
    return (1 + correlation) / (1 - correlation)


def _weights(counts: Floats | Ints, usual_size: float) -> Floats:
    """A large day counts as a usual one: more items do not average out what a whole day shares."""
    weights: Floats = usual_size / np.maximum(counts.sum(axis=-1), usual_size)
    return weights


@dataclass(frozen=True)
class Fall:
    """Days are rows of the table."""

    since: int
    raised: int
    end: int
    """The day after the last bad one."""
    is_hidden: bool = False
    """The verdicts do not show it, but the items that have none could hide it."""


def baseline_end(verdicts: Ints) -> int | None:
    """The row after the first weeks. Only days with a verdict count."""
    days = np.flatnonzero(verdicts.any(axis=1))
    return int(days[BASELINE_DAYS - 1]) + 1 if len(days) >= BASELINE_DAYS else None


@dataclass(frozen=True)
class Step:
    day: int
    drop: float
    errors: float
    """The drop in standard errors."""


def clearest_step(counts: Ints, worth: Floats) -> Step:
    """The change of level, up or down, that best explains these days."""
    days = np.flatnonzero(counts.any(axis=1))
    sizes, level = counts[days].sum(axis=1), mean(counts, worth)
    gaps = counts[days] @ worth - level * sizes
    cuts = np.arange(_FEW_DAYS, len(days) - _FEW_DAYS + 1)
    before = sizes.cumsum()[cuts - 1]
    weight = before * (1 - before / sizes.sum())
    drops = gaps.cumsum()[cuts - 1] / weight
    at = (weight * drops**2).argmax()
    left = ((gaps**2 / sizes).sum() - weight[at] * drops[at] ** 2) / (len(days) - 2)
    variance = max(left, level * (1 - level) / _as_passes(counts.sum(axis=0), worth), 1e-12)
    return Step(int(days[cuts[at]]), drops[at], drops[at] * np.sqrt(weight[at] / variance))


def find_fall(verdicts: Ints, unanswered: Ints, worth: Floats, alpha: float) -> Fall | None:
    """The first fall after the first weeks. One that is not there is found in `alpha` of years."""
    start = baseline_end(verdicts)
    if start is None:
        return None
    step = clearest_step(verdicts[:start], worth)
    if step.errors > _SHARP_ERRORS and step.drop > _SHARP_DROP:
        end = _recovery(verdicts, Baseline.of(verdicts[: step.day], worth), step.day, start - 1)
        return Fall(step.day, start - 1, end)
    if start == len(verdicts):
        return None
    if fall := _fall(verdicts, worth, start, alpha * (1 - _FOR_UNANSWERED)):
        return fall
    # The least that the score can be, whatever the unanswered items were like.
    every, at_worst = np.column_stack([verdicts, unanswered]), np.append(worth, 0.0)
    fall = _fall(every, at_worst, start, alpha * _FOR_UNANSWERED) if unanswered.any() else None
    if fall is None:
        return None
    before, after = every[:start], every[fall.since : fall.end]
    rise = after[:, -1].sum() / after.sum() - before[:, -1].sum() / before.sum()
    # Where they explain little of it, the verdicts themselves are falling, and will show it.
    is_theirs = rise >= (mean(before, at_worst) - mean(after, at_worst)) / 4
    return Fall(fall.since, fall.raised, fall.end, is_hidden=True) if is_theirs else None


def _fall(counts: Ints, worth: Floats, start: int, alpha: float) -> Fall | None:
    baseline = Baseline.of(counts[:start], worth)
    found = detect(baseline.log_factors(counts[start:]), _DAY, alpha)
    if found.alarm == NEVER:
        return None
    since, raised = start + int(found.since), start + int(found.alarm)
    since += int(counts[since:].any(axis=1).argmax())  # a bet may begin on a day without items
    return Fall(since, raised, _recovery(counts, baseline, since, raised))


def _recovery(counts: Ints, baseline: Baseline, since: int, raised: int) -> int:
    """The day from which the score is back where it was; else the end of the table."""
    worth, level = baseline.worth, mean(baseline.totals, baseline.worth)
    halfway = (level + mean(counts[since : raised + 1], worth)) / 2
    end = raised + 1 + int((counts[raised:] @ (halfway - worth)).cumsum().argmax())
    rest = counts[end:]
    if rest.any(axis=1).sum() < _FEW_DAYS:
        return len(counts)
    low, high = bounds(rest.sum(axis=0), worth, baseline.dispersion)
    return end if low > halfway and high >= baseline.floor else len(counts)


def detectable_drop(baseline: Baseline, sizes: Ints, alpha: float) -> float | None:
    """The least drop that days of these sizes find as often as not. `None` if they find none."""
    shares = np.linspace(0, 1, 1001)[:, None]
    usual, worst = baseline.totals / baseline.totals.sum(), baseline.worth == baseline.worth.min()
    mixes = (1 - shares) * usual + shares * worst
    factors = baseline.log_factors(mixes[:, None, :] * sizes[:, None])
    found = detect(factors, _DAY, alpha * (1 - _FOR_UNANSWERED)).alarm != NEVER
    return float(shares[found.argmax(), 0] * (usual @ baseline.worth)) if found.any() else None
