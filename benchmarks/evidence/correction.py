"""Coverage of corrected scores, beside other packages' on the same draws.

A method that declines to answer is left out of that draw, but for judgekit's own, where declining
counts as a miss. judgy takes about a second a call as it comes, so it gets the first 100 draws of
each cell and 200 resamples in place of 20,000. Neither peer is told of groups, and both get only
the items to which the judge gave a label.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import sqrt

import numpy as np
from scipy.special import ndtri

from benchmarks.evidence.finding import Cell, Finding
from judgekit.calibration.outcome_codes import ABSENT
from judgekit.jobs.score.correction.error_rates import correct_by_rates, rates_of_labels
from judgekit.jobs.score.correction.poststratification import post_stratify
from judgekit.jobs.score.correction.scored_items import ScoredItems
from judgekit.schema.choices import Sampling
from judgekit.schema.rubric import Criterion
from judgekit.stats.bootstrap import Bools, Design, Floats, Ints
from judgekit.stats.means import bounded_mean

Interval = tuple[float, float] | None
Method = Callable[[ScoredItems], Interval]

OURS = "judgekit"
WILSON = "human labels only (Wilson)"
LABELS_ALONE = "human labels only"
ITEMS = 2000
SIZES = (30, 50, 100, 300)
BINARY = Criterion()
# The chance of each outcome (fail, pass, insufficient), given a true fail and a true pass.
GOOD = np.array([[0.90, 0.10], [0.05, 0.95]])
MEDIOCRE = np.array([[0.60, 0.40], [0.15, 0.85]])
ABSTAINING = np.array([[0.36, 0.24, 0.40], [0.03, 0.97, 0.0]])
_JUDGY_DRAWS, _JUDGY_RESAMPLES = 100, 200


@dataclass(frozen=True)
class World:
    """Items, a judge, and a way to choose the items that get labels."""

    shares: Floats
    """Of each true label."""
    judge: Floats
    labels: int
    picked: Sampling = "random"
    group_size: int = 1
    correlation: float = 0.0
    weak_system: bool = False
    """A small system makes a third of the failures, and labels are drawn by system too."""

    @cached_property
    def criterion(self) -> Criterion:
        points = range(1, len(self.shares) + 1)
        return BINARY if len(points) == 2 else Criterion(scale=dict.fromkeys(points, ""))

    @property
    def truth(self) -> float:
        return float(self.shares @ np.array(self.criterion.values))

    def draw(self, rng: np.random.Generator) -> ScoredItems:
        groups = np.arange(ITEMS) // self.group_size
        true = self.shares.cumsum().searchsorted(self._chances(groups, rng))
        verdict = (self.judge.cumsum(axis=1)[true] < self._chances(groups, rng)[:, None]).sum(1)
        labelled, weights = self._pick(true, verdict)
        design = Design(groups if self.group_size > 1 else None, weights)
        nothing = np.zeros(ITEMS, dtype=bool)
        reference = np.where(labelled, true, ABSENT)
        return ScoredItems(
            self.criterion, verdict, reference, nothing, nothing, design, self.picked
        )

    def _chances(self, groups: Ints, rng: np.random.Generator) -> Floats:
        """Uniform numbers. Some items take their group's, which correlates any function of them."""
        shared = rng.random(ITEMS) < sqrt(self.correlation)
        return np.where(shared, rng.random(ITEMS)[groups], rng.random(ITEMS))

    def _pick(self, true: Ints, verdict: Ints) -> tuple[Bools, Floats | None]:
        """Items come in random order, so the first of any kind are a random sample of it."""
        if self.picked == "random":
            return np.arange(ITEMS) < self.labels, None
        kinds = true if self.picked == "by-label" else verdict
        if self.weak_system:
            kinds = 2 * kinds + (np.arange(ITEMS) % np.where(true == 0, 3, 20) == 0)
        sizes = np.bincount(kinds)
        portions = np.ones(len(sizes)) if self.picked == "by-label" else np.sqrt(sizes)
        quotas = np.minimum(np.ceil(self.labels * portions / portions.sum()), sizes)
        place = np.eye(len(sizes))[kinds].cumsum(axis=0)[np.arange(ITEMS), kinds]
        weights = None if self.picked == "by-label" else (sizes / quotas.clip(1))[kinds]
        return place <= quotas[kinds], weights


def binary(rate: float) -> Floats:
    return np.array([1 - rate, rate])


def post_stratified(scored: ScoredItems) -> Interval:
    return post_stratify(scored.by_raters()).bounds()


def by_error_rates(scored: ScoredItems) -> Interval:
    rates = rates_of_labels(scored)
    rate = rates if isinstance(rates, str) else correct_by_rates(scored, rates)
    return None if isinstance(rate, str) else rate.bounds()


def wilson(scored: ScoredItems) -> Interval:
    labels, z = scored.reference[scored.labelled], ndtri(0.975)
    n, share = len(labels), labels.mean()
    middle, half = share + z**2 / (2 * n), z * sqrt(share * (1 - share) / n + (z / (2 * n)) ** 2)
    return (middle - half) / (1 + z**2 / n), (middle + half) / (1 + z**2 / n)


def labels_alone(scored: ScoredItems) -> Interval:
    labels = scored.by_raters()[scored.labelled]
    return bounded_mean(labels.values, labels.lowest, labels.highest, labels.design).bounds()


def _for_peers(scored: ScoredItems) -> tuple[Floats, Floats, Floats]:
    """Labels, their verdicts, and the other verdicts. Peers have no place for abstentions."""
    judged, human = scored.by_judge().values, scored.by_raters().values
    both = scored.labelled & scored.answered
    # Labels that were picked leave a lopsided rest, so then all verdicts are passed on.
    others = scored.answered & ~(scored.labelled & (scored.sampling == "random"))
    return human[both], judged[both], judged[others]


def _ppi(scored: ScoredItems) -> Interval:
    from ppi_py import ppi_mean_ci

    with np.errstate(all="ignore"):
        low, high = (float(np.squeeze(end)) for end in ppi_mean_ci(*_for_peers(scored), alpha=0.05))
    return (low, high) if np.isfinite(high - low) else None


def _judgy(scored: ScoredItems) -> Interval:
    from judgy import estimate_success_rate

    try:
        _, low, high = estimate_success_rate(*_for_peers(scored), _JUDGY_RESAMPLES)
    except (ValueError, RuntimeError):
        return None
    return low, high


def coverage(
    subject: str, worlds: Mapping[str, World], methods: Mapping[str, Method], repetitions: int
) -> list[Finding]:
    """One finding for each method, judgekit's first."""
    cells = defaultdict(list)
    np.random.seed(0)  # judgy resamples with numpy's global generator
    for seed, (setting, world) in enumerate(worlds.items()):
        rng = np.random.default_rng([seed, 1])
        intervals = defaultdict(list)
        for repetition in range(repetitions):
            scored = world.draw(rng)
            for name, method in methods.items():
                if method is not _judgy or repetition < _JUDGY_DRAWS:
                    intervals[name].append(method(scored))
        for name, found in intervals.items():
            given = np.array([interval for interval in found if interval]).reshape(-1, 2)
            count = len(found) if name == OURS else len(given)
            if len(given):
                held = (given[:, 0] <= world.truth) & (world.truth <= given[:, 1])
                cells[name].append(
                    Cell(setting, int(held.sum()) / count, count, float(np.diff(given).mean()))
                )
    target = 0.93 if any(world.group_size > 1 for world in worlds.values()) else 0.94
    return [
        Finding(subject, name, "coverage", cells[name], target if name == OURS else None)
        for name in methods
    ]


def width_ratio(findings: Iterable[Finding], subject: str) -> float:
    """judgekit's width as a share of that from human labels only, averaged over the cells."""
    widths = {
        finding.method: np.array([cell.width for cell in finding.cells], dtype=float)
        for finding in findings
        if finding.subject == subject and finding.measure == "coverage"
    }
    return float((widths[OURS] / widths[WILSON]).mean())


def grid(
    judge: Floats, picked: Sampling = "random", sizes: Iterable[int] = SIZES
) -> dict[str, World]:
    return {
        f"rate {rate}, {n} labels": World(binary(rate), judge, n, picked)
        for rate, n in product((0.5, 0.9, 0.97), sizes)
    }


def _five_point_worlds() -> Iterator[tuple[str, World]]:
    distance = np.abs(np.subtract.outer(np.arange(5) + 0.4, np.arange(5)))  # a lenient judge
    judge = np.exp(-2 * distance) / np.exp(-2 * distance).sum(axis=1, keepdims=True)
    shapes = {
        "even": [0.2] * 5,
        "mostly high": [0.02, 0.05, 0.13, 0.4, 0.4],
        "rare lows": [0.03, 0.0, 0.0, 0.02, 0.95],
    }
    for (name, shares), n in product(shapes.items(), (30, 100, 300)):
        yield f"{name}, {n} labels", World(np.array(shares), judge, n)


def long_scale_worlds() -> Iterator[tuple[str, World]]:
    """A judge that is off by a twentieth of the scale, and one that is off by half of it."""
    for size, error, n in product((10, 100), (0.05, 0.5), (30, 100)):
        places = np.linspace(0, 1, size)
        shares = np.exp(-(((places - 0.65) / 0.2) ** 2) / 2)
        judge = np.exp(-((np.subtract.outer(places + 0.03, places) / error) ** 2) / 2)
        world = World(shares / shares.sum(), judge / judge.sum(axis=1, keepdims=True), n)
        yield f"1 to {size}, judge off by {error:.0%}, {n} labels", world


def study(repetitions: int = 1000, peers: bool = True) -> list[Finding]:
    ours: dict[str, Method] = {OURS: post_stratified}
    ppi: dict[str, Method] = {"ppi-python": _ppi} if peers else {}
    judgy: dict[str, Method] = {"judgy, 100 draws of 200 resamples": _judgy} if peers else {}
    everyone = ours | {WILSON: wilson} | ppi | judgy
    by_rates: dict[str, Method] = {OURS: by_error_rates, **judgy}
    designs: tuple[Sampling, ...] = ("random", "by-verdict")
    abstaining = {
        f"{n} labels, {picked}": World(binary(0.7), ABSTAINING, n, picked)
        for n, picked in product((30, 100, 300), designs)
    }
    balanced = grid(GOOD, "by-label", (30, 100)) | {
        "abstaining judge": replace(abstaining["300 labels, random"], picked="by-label")
    }

    def clustered(*counts: int) -> dict[str, World]:
        return {
            f"{count} groups, rate {rate}": World(binary(rate), GOOD, 16 * count, "random", 16, 0.3)
            for count, rate in product(counts, (0.5, 0.9))
        }

    by_verdict = grid(GOOD, "by-verdict", (30, 100))
    by_verdict |= {
        f"rate 0.9, {n} labels, by system too": World(
            binary(0.9), GOOD, n, "by-verdict", weak_system=True
        )
        for n in (30, 100)
    }
    plans = {
        "Corrected pass rate, good judge": (grid(GOOD), everyone),
        "Corrected pass rate, mediocre judge": (grid(MEDIOCRE), everyone),
        "Corrected mean score, 1 to 5": (dict(_five_point_worlds()), ours | ppi),
        "Corrected mean score, long scales": (
            dict(long_scale_worlds()),
            ours | {LABELS_ALONE: labels_alone},
        ),
        "Corrected pass rate, judge abstains on 40% of failures": (abstaining, ours),
        "Corrected pass rate, labels drawn by verdict": (by_verdict, ours),
        "Corrected pass rate, 10 or 20 labelled groups": (clustered(10, 20), ours | ppi),
        "Corrected pass rate, 2 or 5 labelled groups": (clustered(2, 5), ours),
        "Pass rate by error rates (Rogan-Gladen)": (balanced, by_rates),
    }
    findings = [
        finding
        for subject, (worlds, methods) in plans.items()
        for finding in coverage(subject, worlds, methods, repetitions)
    ]
    for subject, most in zip(plans, (0.80, 1.02), strict=False):
        ratio = Cell("mean of the cells", width_ratio(findings, subject), repetitions)
        findings.append(Finding(subject, OURS, "width against Wilson's", [ratio], most))
    return findings
