"""Sample, label, validate: do intervals still cover, and do top-ups keep false passes rare?"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from benchmarks.evidence.finding import Cell, Finding
from judgekit.calibration.agreement.metrics import measure
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.gate.decision import gate_checks
from judgekit.calibration.gate.thresholds import DEFAULT_MIN, look_alpha
from judgekit.calibration.groups import Grouping
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.labels.sampling import among, count_top_ups, draw_strata, weigh_labels
from judgekit.calibration.references import find_references
from judgekit.calibration.verdicts import combine_calls
from judgekit.jobs.labels.goals.progress import Progress, strata_of
from judgekit.schema.base import now, updated
from judgekit.schema.findings import decide
from judgekit.schema.gate import Gate
from judgekit.schema.rubric import Criterion
from judgekit.schema.sample_design import SampleDesign
from judgekit.stats.bootstrap import Bools

_CRITERION = Criterion()
_IDS = pd.Series([f"item-{number}" for number in range(2000)], dtype="str")
_SYSTEM_SHARES = (0.6, 0.25, 0.1, 0.05)


@dataclass(frozen=True)
class World:
    """Systems differ in their pass rates, around `rate`; the judge's error rates do not."""

    rate: float
    tpr: float
    tnr: float

    @property
    def rates(self) -> list[float]:
        return [self.rate + step * (1 - self.rate) for step in (0.25, -0.2, -0.6, -0.8)]

    @property
    def truth(self) -> dict[str, float]:
        agreement = self.rate * self.tpr + (1 - self.rate) * self.tnr
        passes = self.rate * self.tpr + (1 - self.rate) * (1 - self.tnr)
        chance = self.rate * passes + (1 - self.rate) * (1 - passes)
        return {"kappa": (agreement - chance) / (1 - chance), "tpr": self.tpr, "tnr": self.tnr}


@dataclass
class Labelling:
    """One dataset, whose hidden labels come to light round by round."""

    world: World
    rng: np.random.Generator
    designs: list[SampleDesign] = field(default_factory=list)

    def __post_init__(self) -> None:
        size, world = len(_IDS), self.world
        system = self.rng.choice(len(_SYSTEM_SHARES), size, p=_SYSTEM_SHARES)
        passes = self.rng.random(size) < np.array(world.rates)[system]
        right = self.rng.random(size) < np.where(passes, world.tpr, world.tnr)
        self.items = _IDS.to_frame("id")
        self.hidden = self._table(passes).assign(rater="hidden")
        calls = self._table(passes == right).assign(order="", status="ok")
        self.verdicts = combine_calls(self.items, calls, _CRITERION)
        self.traits = pd.DataFrame({"system": system.astype(str), "verdict": calls["label"]})
        self.labelled = np.zeros(size, dtype=np.bool_)

    def _table(self, passes: Bools) -> pd.DataFrame:
        label = pd.Categorical.from_codes(passes.astype(np.int8), pd.Index(_CRITERION.labels))
        return self.items.assign(criterion=_CRITERION.name, label=label)

    def label_at_random(self, count: int) -> None:
        self.labelled[self.rng.choice(len(_IDS), count, replace=False)] = True

    def sample(self, count: int, filled: float = 1.0) -> None:
        strata = draw_strata(_IDS, self.traits, self.labelled, count, self.rng)
        self.designs.append(design := updated(self._template(), strata=strata))
        done = self.rng.permutation(design.drawn)[: round(filled * count)]
        self.labelled |= among(self.items, done.tolist())

    def sample_by_test(self, count: int) -> None:
        items = LabelledItems.of(self.items, self.hidden[self.labelled], [_CRITERION], Grouping())
        verdicts, gates = {_CRITERION.name: self.verdicts}, {_CRITERION.name: Gate(min=DEFAULT_MIN)}
        strata = strata_of(items, verdicts, np.ones(len(_IDS), dtype=np.bool_))
        progress = Progress(items, "", gates, verdicts, strata, self.designs)
        log = progress.draw(progress.test_on(self._template(), {*_IDS[self.labelled]}), count)
        self.designs.append(log.last)
        self.labelled |= among(self.items, log.last.drawn)

    def _template(self) -> SampleDesign:
        return SampleDesign(
            id=str(len(self.designs)),
            created=now(),
            dataset="",
            sheet="sheet",
            seed=0,
            labelled_before=int(self.labelled.sum()),
            strata=(),
        )

    def compare(self, weighted: bool = True) -> Comparison:
        references = find_references(self.items, self.hidden[self.labelled], _CRITERION)
        weights = None
        if weighted and self.designs:
            weights, _ = weigh_labels(self.items, self.labelled, self.designs)
        return Comparison("", _CRITERION, self.items, references, self.verdicts, weights=weights)


_WORLDS = (World(0.5, 0.85, 0.85), World(0.9, 0.95, 0.8))
# Random labels first, then the size of each sheet, and how much of each is filled.
_BY_TEST = "three sheets of 50 from the betting test"
_PLANS = {
    _BY_TEST: (0, (50, 50, 50), 1.0),
    "one sheet of 100": (0, (100,), 1.0),
    "a quarter of a sheet of 160": (0, (160,), 0.25),
    "60 at random, then 100 and 150": (60, (100, 150), 1.0),
}
_LOOKS = (100, 100, 200)


def coverage(world: World, plan: str, repetitions: int, weighted: bool = True) -> list[Cell]:
    rng = np.random.default_rng(0)
    at_random, sheets, filled = _PLANS[plan]
    intervals: dict[str, list[tuple[float, float]]] = {metric: [] for metric in world.truth}
    for _ in range(repetitions):
        labelling = Labelling(world, rng)
        labelling.label_at_random(at_random)
        for count in sheets:
            if plan == _BY_TEST:
                labelling.sample_by_test(count)
            else:
                labelling.sample(count, filled)
        for metric, found in measure(labelling.compare(weighted), intervals).items():
            if not isinstance(found, str):
                intervals[metric].append(found.bounds())
    return [
        Cell(
            f"{metric}, pass rate {world.rate}, {plan}",
            float(np.mean([low <= world.truth[metric] <= high for low, high in found])),
            len(found),
            float(np.mean(np.diff(found))),
        )
        for metric, found in intervals.items()
    ]


def false_passes(world: World, repetitions: int, weighted: bool = True) -> Cell:
    """The gate asks for just the kappa that the judge has. Each inconclusive look is topped up."""
    rng = np.random.default_rng(0)
    gate, passed = Gate(min={"kappa": world.truth["kappa"]}, max={}), 0
    for _ in range(repetitions):
        labelling = Labelling(world, rng)
        labelling.label_at_random(60)
        for count in (*_LOOKS, 0):
            alpha = look_alpha(1 + count_top_ups(labelling.designs), judges=1)
            decision = decide(gate_checks(labelling.compare(weighted), gate, alpha))
            if decision != "inconclusive" or not count:
                break
            labelling.sample(count)
        passed += decision == "pass"
    return Cell(f"pass rate {world.rate}, up to 4 looks", passed / repetitions, repetitions)


def study(repetitions: int = 1000, peers: bool = True) -> list[Finding]:
    """The peer is the same labels taken as a random sample, in the setting where that hurts."""
    each = max(repetitions // 2, 1)
    covered = [cell for world in _WORLDS for plan in _PLANS for cell in coverage(world, plan, each)]
    passes = [false_passes(world, each) for world in _WORLDS]
    subject, top_ups = "Agreement from sampled labels", "Gate with sampled top-ups"
    findings = [
        Finding(subject, "judgekit", "coverage", covered, 0.94),
        Finding(top_ups, "judgekit", "false passes", passes, 0.05),
    ]
    if peers:
        naive = coverage(_WORLDS[-1], list(_PLANS)[-1], each // 2 + 1, weighted=False)
        naive_passes = [false_passes(_WORLDS[-1], each // 2 + 1, weighted=False)]
        findings += [
            Finding(subject, "weights ignored", "coverage", naive),
            Finding(top_ups, "weights ignored", "false passes", naive_passes),
        ]
    return findings
