"""`monitor`'s alarm on the raw score: how often it is false in a year, and how soon it is true.

Every year goes through the product's test as daily counts. Two of each cell also go through the
whole of `judgekit.monitor` item by item, and the study stops unless the alarm has the same day.
"""

from dataclasses import dataclass

import numpy as np

from benchmarks.evidence.finding import Cell, Finding
from benchmarks.evidence.monitoring_whole import checked_years, score_alarm_day
from judgekit.jobs.monitor.daily_bet import BASELINE_DAYS, find_fall
from judgekit.stats.bootstrap import Floats
from judgekit.stats.detector import FALSE_ALARMS

YEAR = 365
_DROP_ON = BASELINE_DAYS + 30
_MOST_ROWS = 1_000_000
"""A cell whose years have more sends only the one with an alarm through the whole command."""


@dataclass(frozen=True)
class World:
    name: str
    size: int
    rate: float = 0.9
    varying: float = 0.0
    """The standard deviation of each day's true rate."""
    memory: float = 0.0
    """Its correlation from one day to the next."""
    growth: float = 1.0
    weekends: float = 1.0
    """The share of the usual traffic that they have. Their rate is a point lower."""
    unanswered: float = 0.0
    points: int = 2
    criteria: int = 1


CALM = (
    World("10 a day", 10),
    World("100 a day", 100),
    World("500 a day", 500),
    World("100 a day, 0.2% fail", 100, rate=0.998),
    World("500 a day, a scale of 1 to 5", 500, rate=0.75, points=5),
    World("500 a day, 3 criteria", 500, criteria=3),
)
VARYING = (
    World("500 a day, by 2 points", 500, varying=0.02),
    World("10,000 a day, by 2 points", 10_000, varying=0.02),
    World("100 a day growing to 2,000, by 2 points", 100, varying=0.02, growth=20),
    World("500 a day, quiet weekends, by 2 points", 500, varying=0.02, weekends=0.2),
    World("500 a day, 5% unanswered, by 2 points", 500, varying=0.02, unanswered=0.05),
    World("500 a day, 3 criteria, by 2 points", 500, varying=0.02, criteria=3),
)
WANDERING = (
    World("500 a day, by 2 points, correlated 0.5", 500, varying=0.02, memory=0.5),
    World("500 a day, by 1 point, correlated 0.5", 500, varying=0.01, memory=0.5),
    World("10,000 a day, by 2 points, correlated 0.5", 10_000, varying=0.02, memory=0.5),
)
LONG_SPELLS = (World("500 a day, by 2 points, correlated 0.8", 500, varying=0.02, memory=0.8),)


def _alarm_days(
    world: World,
    years: int,
    rng: np.random.Generator,
    drop: float = 0.0,
    hidden: bool = False,
    whole: bool = False,
) -> Floats:
    """For each year the day of the first alarm, or infinity. A `hidden` drop gets no verdicts."""
    days = np.arange(BASELINE_DAYS + YEAR)
    is_quiet, fall = (days % 7 > 4) & (world.weekends < 1), drop * (days >= _DROP_ON)
    usual = world.size * world.growth ** (days / days[-1]) * np.where(is_quiet, world.weekends, 1)
    shape = (years * world.criteria, len(days))
    noise = rng.standard_normal(shape)
    for day in days[1:] if world.memory else ():
        noise[:, day] = (
            world.memory * noise[:, day - 1] + np.sqrt(1 - world.memory**2) * noise[:, day]
        )
    rates = world.rate + world.varying * noise - 0.01 * is_quiet
    lost = world.unanswered + fall * hidden
    rates = ((rates - fall) / (1 - fall * hidden)).clip(0, 1)
    sizes = rng.poisson(usual, (years, len(days))).repeat(world.criteria, axis=0)
    unanswered = rng.binomial(sizes, lost)
    worth, steps = np.linspace(0, 1, world.points), np.arange(world.points)
    chances = rates[..., None] ** steps * (1 - rates[..., None]) ** steps[::-1]
    chances *= np.poly(-np.ones(world.points - 1))  # binomial coefficients
    verdicts = rng.multinomial(sizes - unanswered, chances)
    falls = (
        find_fall(*year, worth, FALSE_ALARMS / world.criteria)
        for year in zip(verdicts, unanswered, strict=True)
    )
    raised = np.array([fall.raised if fall else np.inf for fall in falls])
    first: Floats = raised.reshape(years, world.criteria).min(axis=1)
    for year in checked_years(first) if whole else ():
        own = slice(year * world.criteria, (year + 1) * world.criteria)
        end = int(min(first[year] + 2, len(days)))  # later days cannot move an alarm
        if np.isinf(first[year]) and sizes[own].sum() > _MOST_ROWS:
            continue
        day = score_alarm_day(verdicts[own, :end], unanswered[own, :end])
        assert day == first[year], f"{world.name}: monitor says day {day}, not {first[year]}"
    return first


def study(repetitions: int = 1000) -> list[Finding]:
    rng = np.random.default_rng(0)

    def false_alarms(subject: str, worlds: tuple[World, ...], target: float | None) -> Finding:
        found = ((one, _alarm_days(one, repetitions, rng, whole=True)) for one in worlds)
        cells = [Cell(one.name, np.isfinite(days).mean(), repetitions) for one, days in found]
        subject = f"Monitor: the raw score of an unchanged product, {subject}"
        return Finding(subject, "judgekit", "false alarms", cells, target)

    def delay(
        points: int, world: World, target: int | None = None, hidden: bool = False
    ) -> Finding:
        years = repetitions // 4
        days = _alarm_days(world, years, rng, points / 100, hidden, whole=True) - _DROP_ON + 1
        cell = Cell("10% fail before", float(np.median(days[days > 0])), years)
        subject = f"Monitor: a drop of {points} points, {world.name}"
        return Finding(subject, "judgekit", "median days", [cell], target)

    small, usual = World("100 verdicts a day", 100), World("500 verdicts a day", 500)
    return [
        false_alarms("for a year", CALM, FALSE_ALARMS),
        false_alarms("days that vary", VARYING, FALSE_ALARMS),
        false_alarms("good and bad spells", WANDERING, FALSE_ALARMS),
        false_alarms("spells of a week or more", LONG_SPELLS, None),
        delay(3, usual),
        delay(5, usual, target=5),
        delay(10, usual),
        delay(5, small),
        delay(10, small),
        delay(5, World("500 verdicts a day, days that vary by 2 points", 500, varying=0.02)),
        delay(5, World("500 items a day, the new failures unanswered", 500), hidden=True),
    ]
