"""How often the gate, the slice flags and the comparison of judges reach a wrong conclusion."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.evidence.finding import Cell, Finding
from benchmarks.evidence.percentile import percentile_interval
from benchmarks.evidence.population import Population
from judgekit.calibration.agreement.comparing_judges import compare_judges
from judgekit.calibration.agreement.metrics import measure
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.gate.decision import gate_checks, list_thresholds
from judgekit.calibration.gate.forecast import by_top_up
from judgekit.calibration.gate.thresholds import look_alpha
from judgekit.calibration.outcome_codes import ABSENT
from judgekit.calibration.slices import measure_slices
from judgekit.schema.findings import decide
from judgekit.schema.gate import Gate

Event = Callable[[Population, np.random.Generator], bool | None]
"""Whether it happened in one draw; `None` leaves the draw out."""

_LOOKS = (30, 50, 75, 100, 150, 200, 300)
_SMALL = [Population(n, p, a) for n in (30, 100) for p, a in ((0.5, 0.8), (0.9, 0.95))]
_GROUPED = Population(320, accuracy=0.85, groups=20, correlation=0.3, unequal=True)
_BORDERLINE = [*_SMALL, Population(300), Population(100, 0.9, 0.9, by_verdict=True), _GROUPED]
_SLICED = [
    Population(600, accuracy=0.85),
    Population(1600, accuracy=0.85, groups=100, correlation=0.3),
    Population(640, accuracy=0.85, groups=40, correlation=0.3, unequal=True),
]


def study(repetitions: int = 5000, peers: bool = True) -> list[Finding]:
    def cells(event: Event, populations: Sequence[Population], effort: float) -> list[Cell]:
        return [_rate(event, each, max(1, round(repetitions * effort))) for each in populations]

    findings = []
    for metric in ("agreement", "kappa"):
        subject = f"gate on {metric}, judge at the threshold"
        found = cells(partial(_passes, metric, 1), _BORDERLINE, 0.5)
        findings.append(Finding(subject, "judgekit", "false passes", found, 0.025))
        if peers:
            found = cells(partial(_passes_by_percentile, metric), _BORDERLINE, 0.5)
            findings.append(Finding(subject, "percentile bootstrap", "false passes", found))
        found = cells(partial(_passes_some_look, metric), [Population(_LOOKS[-1])], 0.2)
        findings.append(Finding(f"{subject}, 7 looks", "judgekit", "false passes", found, 0.05))
    twelve = cells(partial(_passes, "kappa", 12), [Population(100)], 0.15)
    fails = cells(_fails, [Population(100)], 0.3)
    flags = cells(partial(_flags, False), _SLICED, 0.2)
    planted = cells(partial(_flags, True), _SLICED[:1], 0.1)
    established = cells(_establishes, [Population(100), _GROUPED], 0.1)
    planned = cells(_decides_as_planned, [Population(50)], 0.6)
    return [
        *findings,
        Finding("gate on kappa, any of 12 judges", "judgekit", "false passes", twelve, 0.025),
        Finding("a fail on any of 3 thresholds just met", "judgekit", "false alarms", fails, 0.05),
        Finding("a flag on any of 20 equal slices", "judgekit", "false alarms", flags, 0.05),
        Finding("a slice of 30 items at 0.60, the rest at 0.85", "judgekit", "detection", planted),
        Finding("a difference among 5 equal judges", "judgekit", "false alarms", established, 0.05),
        Finding("a decision after the labels called likely", "judgekit", "detection", planned),
    ]


def _rate(event: Event, population: Population, repetitions: int) -> Cell:
    outcomes = (event(population, np.random.default_rng(seed)) for seed in range(repetitions))
    counted = [outcome for outcome in outcomes if outcome is not None]
    return Cell(str(population), sum(counted) / max(len(counted), 1), len(counted))


def _at_the_threshold(population: Population, *metrics: str) -> Gate:
    return Gate(min={metric: population.true_value(metric) for metric in metrics})


def _decision(judge: Comparison, gate: Gate, look: int = 1, judges: int = 1) -> str:
    return decide(gate_checks(judge, gate, look_alpha(look, judges)))


def _labelled_up_to(judge: Comparison, n: int) -> Comparison:
    code = np.where(np.arange(len(judge.items)) < n, judge.references.code, ABSENT)
    return replace(judge, references=replace(judge.references, code=code))


def _passes(metric: str, judges: int, population: Population, rng: np.random.Generator) -> bool:
    gate = _at_the_threshold(population, metric)
    return any(_decision(each, gate, 1, judges) == "pass" for each in population.draw(rng, judges))


def _passes_by_percentile(metric: str, population: Population, rng: np.random.Generator) -> bool:
    interval = percentile_interval(metric, rng, *population.draw(rng))
    return interval is not None and interval[0] >= population.true_value(metric)


def _passes_some_look(metric: str, population: Population, rng: np.random.Generator) -> bool:
    gate, (judge,) = _at_the_threshold(population, metric), population.draw(rng)
    looks = enumerate(_LOOKS, start=1)
    return any(_decision(_labelled_up_to(judge, n), gate, look) == "pass" for look, n in looks)


def _fails(population: Population, rng: np.random.Generator) -> bool:
    gate = _at_the_threshold(population, "kappa", "tpr", "tnr")
    return _decision(population.draw(rng)[0], gate) == "fail"


def _flags(planted: bool, population: Population, rng: np.random.Generator) -> bool:
    """Slices hold whole groups, which is the hardest case. A planted fault is in the first."""
    (judge,) = population.draw(rng)
    part = judge.items.get("group", judge.items["id"]).to_numpy() % 20
    if planted:
        (worse,) = replace(population, accuracy=0.6).draw(rng)
        truth = judge.references.code
        code = np.where(part == 0, np.where(worse.agrees, truth, 1 - truth), judge.verdicts.code)
        judge = replace(judge, verdicts=replace(judge.verdicts, code=code))
    slices = measure_slices(replace(judge, items=judge.items.assign(part=part)), ["part"])
    return slices[0].flagged if planted else any(each.flagged for each in slices)


def _establishes(population: Population, rng: np.random.Generator) -> bool:
    return any(each.established for each in compare_judges(population.draw(rng, 5)))


def _decides_as_planned(population: Population, rng: np.random.Generator) -> bool | None:
    """Judges differ, and the plan cannot know by how much: each draw has one of its own."""
    gate, n = Gate(min={"kappa": 0.6}), population.n
    accuracy = population.accuracy + rng.uniform(-0.19, 0.19)
    (judge,) = replace(population, n=n + 10_000, accuracy=accuracy).draw(rng)
    first = _labelled_up_to(judge, n)
    if _decision(first, gate) != "inconclusive":
        return None
    thresholds = list_thresholds(first, gate, measure(first, ["kappa"]))
    needed = by_top_up(thresholds, n, look_alpha(1, 1), criteria=1)
    if needed is None or needed.likely is None:
        return None
    return _decision(_labelled_up_to(judge, n + needed.likely), gate, look=2) != "inconclusive"
