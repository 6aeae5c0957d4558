"""The difference between two judges: whether its interval holds, and whether it can see a gain."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.evidence.finding import Cell, Finding
from benchmarks.evidence.population import Population, bare_comparison
from judgekit.calibration.agreement.comparing_judges import paired_differences
from judgekit.calibration.comparison import Comparison
from judgekit.data.dataset import load_dataset
from judgekit.jobs.labelled_items import read_labelled
from judgekit.schema.dataset import Sources
from judgekit.stats.bootstrap import Ints, Measured

SUMMEVAL = Path(__file__).parents[3] / "shared" / "data" / "summeval"
Draw = Callable[[np.random.Generator], Sequence[Comparison]]
Setting = tuple[str, Draw, dict[str, float]]
"""Its name, how two judges are drawn, and the true differences."""


def study(repetitions: int = 1000, peers: bool = True) -> list[Finding]:
    slips = [Population(320, accuracy=0.85, groups=20, correlation=0.1, second_worse_by=0.05)]
    independent = [
        Population(n, prevalence, accuracy, second_worse_by=worse)
        for n, prevalence, accuracy, worse in product((30, 300), (0.5, 0.9), (0.8, 0.95), (0, 0.05))
    ]
    bunched = [
        Population(16 * groups, accuracy=0.85, groups=groups, correlation=0.3, **more)
        for groups in (10, 20, 50)
        for more in _BUNCHED
    ]
    mixed = [
        Population(320, prevalence, 0.85, labels, groups=20, label_mix=mix, **more)
        for (labels, prevalence), mix in product(
            ((2, 0.5), (2, 0.9), (5, 0.2), (5, 0.8)), (0.3, 0.6)
        )
        for more in _MIXED
    ]
    draws = max(1, repetitions // 2)
    findings = [
        *_measure("independent items", map(_simulated, independent), draws, 0.94),
        *_measure("20 groups, 5% slips", map(_simulated, slips), 2 * draws, 0.93, 0.45),
        *_measure("10 to 50 groups in which differences bunch", map(_simulated, bunched), draws),
        *_measure("20 groups that differ in their labels", map(_simulated, mixed), draws),
    ]
    if SUMMEVAL.is_dir():
        findings += _measure("summeval, 20 articles", _summeval(), max(1, draws // 2), 0.93, 0.38)
    return findings


_BUNCHED: list[dict[str, Any]] = [{}, {"second_worse_by": 0.05, "slip_correlation": 0.3}]
_MIXED: list[dict[str, Any]] = [{"second_worse_by": 0.05}, {"second_leans": 0.3}]


def _measure(
    title: str,
    settings: Iterator[Setting],
    draws: int,
    coverage: float = 0.93,
    detection: float | None = None,
) -> list[Finding]:
    covered: dict[str, list[Cell]] = {"agreement": [], "kappa": []}
    seen = []
    for seed, (name, draw, truths) in enumerate(settings):
        rng = np.random.default_rng(seed)
        found = [_differences(draw(rng)) for _ in range(draws)]
        for metric, cells in covered.items():
            low, high = np.array([each[metric].bounds() for each in found if metric in each]).T
            holds = (low <= truths[metric]) & (truths[metric] <= high)
            cells.append(Cell(name, float(holds.mean()), len(low), float((high - low).mean())))
        seen.append(((low > 0) | (high < 0)).mean())
    findings = [
        Finding(f"Difference in {metric}, {title}", "judgekit", "coverage", cells, coverage)
        for metric, cells in covered.items()
    ]
    if detection:
        mean = Cell("the mean of the cells above", float(np.mean(seen)), draws * len(seen))
        findings.append(Finding(findings[-1].subject, "judgekit", "detection", [mean], detection))
    return findings


def _differences(judges: Sequence[Comparison]) -> dict[str, Measured]:
    found = zip(("agreement", "kappa"), paired_differences(*judges).values(), strict=True)
    return {metric: gap for metric, gap in found if isinstance(gap, Measured)}


def _values(judges: Sequence[Comparison]) -> dict[str, float]:
    return {metric: gap.value for metric, gap in _differences(judges).items()}


def _simulated(population: Population) -> Setting:
    whole = replace(population, n=400_000, groups=0, correlation=0, slip_correlation=0, label_mix=0)
    truths = _values(whole.draw(np.random.default_rng(0), 2))
    return str(population), partial(population.draw, judges=2), truths


def _summeval() -> Iterator[Setting]:
    """Every pair of its six judges on every criterion. Its 100 articles are the population."""
    dataset = load_dataset(Sources(SUMMEVAL, items=SUMMEVAL / "meta.csv"))
    labelled = read_labelled(dataset)
    groups = labelled.grouping.numbers(len(labelled.items))
    articles = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    judged = [
        labelled.compare(str(judge), calls)
        for judge, calls in dataset.verdicts.groupby("judge", observed=True)
    ]
    for judges in zip(*judged, strict=True):
        for pair in combinations(judges, 2):
            name = f"{pair[0].judge} and {pair[1].judge} on {pair[0].criterion.name}"
            yield name, partial(_some_articles, pair, articles), _values(pair)


def _some_articles(
    pair: Sequence[Comparison], articles: Sequence[Ints], rng: np.random.Generator
) -> list[Comparison]:
    drawn = [articles[place] for place in rng.integers(len(articles), size=20)]
    rows, groups = np.concatenate(drawn), np.repeat(np.arange(20), [len(each) for each in drawn])
    return [
        bare_comparison(
            each.criterion, each.references.code[rows], each.verdicts.code[rows], groups
        )
        for each in pair
    ]
