"""How often the 95% intervals of the agreement metrics hold the true value.

A draw on which a metric has no value (no failing item, say) is left out of its cell.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from benchmarks.evidence.finding import Cell, Finding
from benchmarks.evidence.percentile import percentile_interval
from benchmarks.evidence.population import Population
from judgekit.calibration.agreement.comparing_judges import compare_judges
from judgekit.calibration.agreement.metrics import measure
from judgekit.calibration.comparison import Comparison

Interval = tuple[float, float] | None


@dataclass(frozen=True)
class Grid:
    title: str
    metrics: Sequence[str]
    populations: Sequence[Population]
    target: float | None = 0.94


def _independent(sizes: Sequence[int], **others: float) -> list[Population]:
    return [
        Population(n, prevalence, accuracy, **others)  # type: ignore[arg-type]
        for n, prevalence, accuracy in product(sizes, (0.5, 0.9), (0.8, 0.95))
    ]


def _grouped(counts: Sequence[int]) -> list[Population]:
    return [
        Population(16 * groups, accuracy=0.85, groups=groups, correlation=icc, unequal=unequal)
        for groups in counts
        for icc, unequal in ((0.1, False), (0.3, False), (0.3, True))
    ]


_ALL, _SOME = (30, 50, 100, 300), (30, 100)
GRIDS = (
    Grid("binary", ("agreement", "tpr", "tnr", "kappa", "alpha"), _independent(_ALL)),
    Grid("3 labels", ("kappa", "weighted_kappa"), _independent(_ALL, labels=3)),
    Grid("5 labels", ("kappa", "weighted_kappa", "alpha"), _independent(_ALL, labels=5)),
    Grid("with abstentions", ("agreement", "kappa"), _independent(_SOME, abstains=0.4)),
    Grid("3 raters", ("human_alpha", "ceiling_gap"), _independent(_SOME, raters=3)),
    Grid(
        "labels drawn by verdict",
        ("agreement", "tpr", "tnr", "kappa"),
        _independent(_SOME, by_verdict=True),
    ),
    Grid("10 to 100 groups", ("agreement", "kappa"), _grouped((10, 20, 100)), 0.93),
    Grid("3 or 5 groups", ("agreement", "kappa"), _grouped((3, 5)), 0.93),
    Grid(
        "groups that differ greatly",
        ("agreement", "kappa"),
        [
            Population(16 * groups, accuracy=0.85, groups=groups, correlation=0.8, unequal=unequal)
            for groups, unequal in product((8, 20, 50), (False, True))
        ],
    ),
    Grid("between two judges", ("agreement", "kappa"), _independent(_SOME, second_worse_by=0.05)),
    Grid(
        "between two judges, in groups",
        ("agreement", "kappa"),
        [replace(each, second_worse_by=0.05) for each in _grouped((20,))],
        0.93,
    ),
)


def study(repetitions: int = 500, peers: bool = True) -> list[Finding]:
    return [finding for grid in GRIDS for finding in study_grid(grid, repetitions, peers)]


def study_grid(grid: Grid, repetitions: int, peers: bool) -> list[Finding]:
    methods = {"judgekit": grid.target} | ({"percentile bootstrap": None} if peers else {})
    cells: dict[tuple[str, str], list[Cell]] = {key: [] for key in product(grid.metrics, methods)}
    for seed, population in enumerate(grid.populations):
        rng, peer_rng = np.random.default_rng(seed).spawn(2)
        intervals: dict[tuple[str, str], list[Interval]] = {key: [] for key in cells}
        for _ in range(repetitions):
            judges = population.draw(rng)
            for metric, ours in _our_intervals(judges, grid.metrics).items():
                intervals[metric, "judgekit"].append(ours)
                if peers and ours:
                    theirs = percentile_interval(metric, peer_rng, *judges)
                    intervals[metric, "percentile bootstrap"].append(theirs)
        for (metric, method), found in intervals.items():
            truth = population.true_value(metric)
            if any(found):
                cells[metric, method].append(_coverage(population, truth, found))
    return [
        Finding(f"{metric}, {grid.title}", method, "coverage", found, methods[method])
        for (metric, method), found in cells.items()
    ]


def _our_intervals(judges: list[Comparison], metrics: Sequence[str]) -> dict[str, Interval]:
    if len(judges) > 1:
        estimates = {each.metric: each.estimate for each in compare_judges(judges)}
        return {key: (e.low, e.high) if e else None for key, e in estimates.items()}
    return {
        key: None if isinstance(found, str) else found.bounds()
        for key, found in measure(judges[0], metrics).items()
    }


def _coverage(population: Population, truth: float, intervals: list[Interval]) -> Cell:
    low, high = np.array([interval for interval in intervals if interval]).T
    covered = (low <= truth) & (truth <= high)
    return Cell(str(population), float(covered.mean()), len(low), float((high - low).mean()))
