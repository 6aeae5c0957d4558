"""What a comparison with the old release found."""

from typing import Literal

from judgekit.schema.assessment import LabelsNeeded
from judgekit.schema.base import Model
from judgekit.schema.choices import Claim
from judgekit.schema.estimate import Estimate
from judgekit.schema.findings import GateDecision
from judgekit.schema.history import Measure
from judgekit.schema.measure import Directed

Basis = Literal["raw", "corrected"]
Help = Literal["gap labels", "missing items", "fixed suite", "runs", "prompts", "labels"]


class Resolution(Model):
    """How small a drop a suite can rule out, and what would help most."""

    smallest_drop: float
    """The `max_drop` at which an equal release would pass about four times in five."""
    from_gaps: float
    """The part of it that is owed to missing and unanswered items. No amount of data removes it."""
    help: Help
    runs: int
    """Of most prompts, on the side that has fewer."""


class Forecast(Resolution):
    """What a dry run expects of one gated criterion."""

    criterion: str
    measure: Measure
    max_drop: float
    prompts: int
    assumed_flips: float | None = None
    """With no repeated runs to learn from: the share of verdicts taken to change between runs."""


class Change(Directed):
    """One score, before and after."""

    criterion: str
    category: str | None = None
    system: str | None = None
    """`None` where each side has one system, and for items that name none."""
    slice: str | None = None
    """`column=value`, where the change is that of one slice."""
    hard_cases: bool = False
    """Whether it is the change among the hard cases, which only a shown drop fails."""
    basis: Basis
    claim: Claim = "items like these"
    before: Estimate | None = None
    after: Estimate | None = None
    difference: Estimate | None = None
    """`after` less `before`. The bound on its bad side allows for missing and unanswered items."""
    established: bool = False
    """Whether noise cannot explain it, allowing for the number of changes looked at."""
    max_drop: float | None = None
    decision: GateDecision | None = None
    """`None` without `max_drop`."""
    decides: bool = True
    """False for a raw change that has a corrected one beside it."""
    reason: str | None = None
    """Why there is no difference, or why more items would not decide."""
    needed: LabelsNeeded | None = None
    """More items on each side that would decide; for a corrected change, more labels."""
    resolution: Resolution | None = None
    """With `max_drop`, where there is a difference."""
    only_noise: bool = False
    """Whether it is inconclusive, and missing and unanswered items hide no more than noise does."""
    paired: bool = False
    prompts: int = 0
    """What was asked, each once however many runs it has."""
    missing: int = 0
    added: int = 0
    """Where items are paired: those that only the old side has, and only the new."""
    unanswered_before: int = 0
    unanswered_after: int = 0
    """Items with neither a verdict nor a label in its place."""
    filled: int = 0
    """Items on either side whose label stands in for a verdict."""
    single_runs: int = 0
    copied_runs: int = 0
    """In a fixed suite: the prompts that a side ran once, and those whose runs are copies."""
    worse: int = 0
    better: int = 0
    """Paired items whose verdict got worse, and better. 0 where the good end is unknown."""

    @property
    def name(self) -> str:
        return ".".join(filter(None, [self.criterion, self.category]))

    @property
    def gain(self) -> float:
        """The difference, below zero where it is for the worse."""
        return self.sign * self.difference.value if self.difference else 0.0

    @property
    def is_shown_worse(self) -> bool:
        return self.established and self.gain < 0 and self.direction != "unknown"


class WorseItem(Model):
    id: str
    criterion: str
    system: str | None = None
    before: str
    after: str
    """A label, or the status that stands in its place."""
    reasoning: str | None = None
    hard_case: bool = False


class System(Model):
    """What one system's outputs took, from the items' own `cost` and `latency` columns."""

    system: str
    n: int
    cost: Estimate | None = None
    latency: Estimate | None = None
    """Both are means for one item, in the unit of their column."""
    latency_p95: Estimate | None = None
    cost_per_pass: Estimate | None = None
    """All that the outputs cost, over the number that pass every pass/fail criterion."""
    passing_by: Basis | None = None


class OldRelease(Model):
    """What `--against` named, and what has fallen since."""

    name: str
    run: str | None = None
    """Its id, where it is a run."""
    has_outputs: bool = False
    """Whether the outputs themselves were given, and not only their verdicts."""
    retired: int = 0
    systems: tuple[System, ...] = ()
    """Where its items have `cost` or `latency`."""
    slices: tuple[Change, ...] = ()
    """Those whose raw score fell by more than noise explains, furthest first."""
    worse_items: tuple[WorseItem, ...] = ()
    """Up to 100, furthest fall first. The rows have every item's `label_before`."""
