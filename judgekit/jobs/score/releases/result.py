"""What a comparison with the old release found."""

from typing import Literal

from judgekit.schema.assessment import LabelsNeeded
from judgekit.schema.base import Model
from judgekit.schema.estimate import Estimate
from judgekit.schema.findings import GateDecision
from judgekit.schema.history import Measure

Basis = Literal["raw", "corrected"]


class Change(Model):
    """One score, before and after."""

    criterion: str
    category: str | None = None
    system: str | None = None
    """`None` where each side has one system, and for items that name none."""
    slice: str | None = None
    """`column=value`, where the change is that of one slice."""
    measure: Measure
    basis: Basis
    before: Estimate | None = None
    after: Estimate | None = None
    difference: Estimate | None = None
    """`after` less `before`. Its lower bound allows for missing and unanswered items."""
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
    paired: bool = False
    missing: int = 0
    added: int = 0
    """Where items are paired: those that only the old side has, and only the new."""
    unanswered_before: int = 0
    unanswered_after: int = 0
    worse: int = 0
    better: int = 0
    """Paired items whose verdict fell, and rose."""

    @property
    def name(self) -> str:
        return ".".join(filter(None, [self.criterion, self.category]))


class WorseItem(Model):
    id: str
    criterion: str
    system: str | None = None
    before: str
    after: str
    """A label, or the status that stands in its place."""
    reasoning: str | None = None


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
    systems: tuple[System, ...] = ()
    """Where its items have `cost` or `latency`."""
    slices: tuple[Change, ...] = ()
    """Those whose raw score fell by more than noise explains, furthest first."""
    worse_items: tuple[WorseItem, ...] = ()
    """Up to 100, furthest fall first. The rows have every item's `label_before`."""
