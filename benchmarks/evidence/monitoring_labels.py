"""The alarms that need labels: false alarms in a year, and the weeks until a change is found.

The chances, the rule on blanks and the bets are the product's, on many years at once as arrays.
Two years of each cell also go through the whole of `judgekit.monitor`, as stored draws and
labels, and the study stops unless the alarm has the same week.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from benchmarks.evidence.finding import Cell, Finding
from benchmarks.evidence.monitoring_whole import checked_years, label_alarm_week
from judgekit.calibration.gate.thresholds import DEFAULT_MAX, DEFAULT_MIN
from judgekit.jobs.monitor.label_alarms import HORIZON_WEEKS
from judgekit.jobs.monitor.label_bets import (
    SCORE,
    Labelled,
    Limit,
    gate_limits,
    stratum_chances,
    up_to_stop,
)
from judgekit.schema.gate import Gate
from judgekit.schema.rubric import Criterion
from judgekit.stats.betting import BLANK
from judgekit.stats.bootstrap import Ints, generator
from judgekit.stats.detector import FALSE_ALARMS, NEVER

_CRITERION, _VERDICTS = Criterion(), np.arange(2)
_FLOOR = [Limit(_CRITERION, SCORE, "min", 0.9, FALSE_ALARMS)]
_GATE = gate_limits(_CRITERION, Gate(min=DEFAULT_MIN, max=DEFAULT_MAX), FALSE_ALARMS)
_YEAR, _CALM_WEEKS = 52, 8


@dataclass(frozen=True)
class Week:
    labels: int
    items: int = 3500
    failures: float = 0.1
    kappa: float = 0.75
    unseen: float = 0.0
    """The share of all items that are further failures, which the judge passes."""
    raters: Literal["", "stop halfway", "label only failures", "label only the judge's errors"] = ""

    def __str__(self) -> str:
        habit = f", raters {self.raters}" if self.raters else ""
        return f"{self.labels} labels of {self.items:,} items a week{habit}"

    def draw(self, years: int, rng: np.random.Generator) -> tuple[Labelled, Ints, Ints]:
        """With each drawn item's place in its stratum, and its label as the rater left it."""
        rate, count = self.failures, self.labels
        wrong = (1 - self.kappa) * rate * (1 - rate)
        passing = np.array([wrong / rate, 1 - (wrong + self.unseen) / (1 - rate)])
        failed = rng.binomial(self.items, rate, years)
        sizes = np.stack([failed, self.items - failed], axis=1).astype(np.float64)
        chances = stratum_chances([_CRITERION], [_VERDICTS], sizes, count)
        stratum = (rng.random((years, count)) >= chances[:, :1]).astype(np.int64)
        # Each stratum's items in the order drawn; once they are used up, any of them again.
        year, picked = np.arange(years)[:, None], stratum[..., None] == _VERDICTS
        turn, size = (picked.cumsum(axis=1) * picked).sum(axis=2) - 1, sizes[year, stratum]
        turn = np.where(turn < size, turn, rng.random(turn.shape) * size).astype(np.int64)
        label = (rng.random((years, 2, count)) < passing[:, None])[year, stratum, turn] * 1
        is_labelled = {
            "": label >= 0,
            "stop halfway": np.arange(count) < count // 2,
            "label only failures": label == 0,
            "label only the judge's errors": label != stratum,
        }[self.raters]
        label, used_up = np.where(is_labelled, label, BLANK), picked.sum(axis=1) > sizes
        return Labelled(_VERDICTS, sizes, chances, used_up, stratum, up_to_stop(label)), turn, label


def study(repetitions: int = 600, peers: bool = True) -> list[Finding]:
    few, usual = max(repetitions // 4, 2), (Week(20), Week(50))
    calm = (*usual, Week(50, 300), Week(20, 60), Week(40, raters="stop halfway"))
    at_floor = (*calm, Week(20, raters="label only failures"))
    at_gate = (*calm, Week(20, raters="label only the judge's errors"))
    findings = [
        _false_alarms("Monitor with labels, score at its floor", _FLOOR, at_floor, repetitions),
        _false_alarms(
            "Monitor with labels, judge at its gate",
            _GATE,
            tuple(replace(each, kappa=0.6) for each in at_gate),
            repetitions,
        ),
    ]
    for week in usual:
        changes = [
            *(
                (f"{drop} points below the floor{how}", _FLOOR, worse)
                for drop in (3, 5, 10)
                for how, worse in (
                    ("", replace(week, failures=0.1 + drop / 100)),
                    (", unseen by the judge", replace(week, unseen=drop / 100)),
                )
            ),
            *((f"kappa falls to {k}", _GATE[:1], replace(week, kappa=k)) for k in (0.5, 0.4, 0.3)),
        ]
        for name, limits, changed in changes:
            delays = _alarm_weeks(limits, [week] * _CALM_WEEKS + [changed] * _YEAR, few)
            delays = delays[delays >= _CALM_WEEKS] - _CALM_WEEKS + 1
            median = float(np.median(delays)) if len(delays) else 0.0
            setting = f"{week}{', followed for a year' if median > _YEAR else ''}"
            subject = f"Monitor with {week.labels} labels a week, {name}"
            findings.append(
                Finding(subject, "judgekit", "median weeks", [Cell(setting, median, few)])
            )
    cells = [_at_reach(week, limit, few) for week in usual for limit in (_FLOOR[0], _GATE[0])]
    subject = "Monitor with labels, the change that it says has an even chance"
    return [*findings, Finding(subject, "judgekit", "detection", cells)]


def _alarm_weeks(limits: list[Limit], weeks: list[Week], years: int) -> Ints:
    """The week of each series' first alarm, from 0; their number where it has none."""
    rng = generator()
    drawn = [each.draw(years, rng) for each in weeks]
    draws = [draw for draw, _, _ in drawn]
    steps = np.array([limit.watch(draws).alarm for limit in limits])
    found: Ints = np.where(steps == NEVER, len(weeks), steps // weeks[0].labels).min(axis=0)
    kind = "labels" if limits[0].metric == SCORE else "agreement"
    for year in checked_years(found):
        own = [(_of_year(draw, year), turn[year], label[year]) for draw, turn, label in drawn]
        week = label_alarm_week(kind, own[: found[year] + 2], _FLOOR[0].value)
        assert week == found[year], f"{weeks[-1]}: monitor says week {week}, not {found[year]}"
    return found


def _of_year(draw: Labelled, year: int) -> Labelled:
    by_year = ("sizes", "chances", "used_up", "stratum", "outcome")
    return replace(draw, **{name: getattr(draw, name)[year] for name in by_year})


def _false_alarms(
    subject: str, limits: list[Limit], weeks: tuple[Week, ...], years: int
) -> Finding:
    cells = [
        Cell(str(week), float((_alarm_weeks(limits, [week] * _YEAR, years) < _YEAR).mean()), years)
        for week in weeks
    ]
    return Finding(subject, "judgekit", "false alarms", cells, FALSE_ALARMS)


def _at_reach(week: Week, limit: Limit, years: int) -> Cell:
    rng = generator()
    draws = [week.draw(years, rng)[0] for _ in range(_CALM_WEEKS)]
    gap = float(np.median(limit.detectable(draws, week.labels, HORIZON_WEEKS)))
    is_score = limit.metric == SCORE
    changed = replace(week, unseen=gap) if is_score else replace(week, kappa=limit.value - gap)
    weeks = [week] * _CALM_WEEKS + [changed] * HORIZON_WEEKS
    found = _alarm_weeks([limit], weeks, years) < len(weeks)
    return Cell(f"{week}, {limit.metric} {limit.value - gap:.2f}", float(found.mean()), years)
