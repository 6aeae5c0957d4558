"""One judge measured on one criterion, as validations, audits and certificates hold it."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator

from judgekit.schema.base import Model, updated
from judgekit.schema.choices import Claim
from judgekit.schema.estimate import Estimate
from judgekit.schema.findings import GateDecision, HasFindings
from judgekit.schema.results import Counts
from judgekit.schema.rubric import Direction, ScaleKind


class Diagnostic(Model):
    key: str
    title: str
    meaning: str
    """One sentence on how to read the number."""
    estimate: Estimate | None
    reason: str | None = None
    """Why there is no estimate, such as too little data."""
    neutral: float | None = None
    """What a fair judge would show; `None` where the figure only describes."""
    flagged: bool = False
    """Further from neutral than noise explains, allowing for the number of diagnostics."""


class ReliabilityBin(Model):
    confidence: float
    agreement: Estimate


class Reliability(Model):
    """How far a judge's probabilities can be taken at their word."""

    brier: Estimate
    bins: tuple[ReliabilityBin, ...]
    recalibrated_brier: Estimate | None
    recalibrated_bins: tuple[ReliabilityBin, ...]


BEST_FIRST = ("pass", "inconclusive", "fail", "incomplete")
Route = Literal["test", "top-up"]
"""Draws of the betting test, which may stop at any time, or a round for the usual intervals."""


class Confusion(Model):
    """Items by reference (rows) and by verdict or status (columns)."""

    rows: tuple[str, ...]
    columns: tuple[str, ...]
    counts: tuple[tuple[int, ...], ...]


class GateCheck(Model):
    """One threshold, held against a one-sided bound at level `alpha`."""

    metric: str
    side: Literal["min", "max"]
    threshold: float
    bound: float | None
    """The bound that must clear the threshold: the lower for `min`, the upper for `max`."""
    alpha: float
    decision: GateDecision
    estimate: Estimate | None
    slice: str | None = None
    """`column=value` for a slice, `reference=LABEL` for one label, or both, joined by a comma."""
    reason: str | None = None
    other_bound: float | None = None
    """The bound that must miss the threshold for a fail."""
    method: Literal["interval", "betting"] = "interval"
    """With `betting`, the bounds hold however often they were looked at."""

    @property
    def interval(self) -> Estimate | None:
        """The one that decided. It is wider than 95% where there were several chances."""
        ends = ("low", "high") if self.side == "min" else ("high", "low")
        bounds = dict(zip(ends, (self.bound, self.other_bound), strict=True))
        known = {end: bound for end, bound in bounds.items() if bound is not None}
        return self.estimate and updated(self.estimate, **known)

    @property
    def leans_to_fail(self) -> bool:
        """Whether it is undecided, with the estimate itself on the wrong side."""
        if self.decision != "inconclusive" or self.estimate is None:
            return False
        value = self.estimate.value
        return value < self.threshold if self.side == "min" else value > self.threshold


class LabelsNeeded(Model):
    """More labelled items that would decide the gate; `None` where it is too close to call."""

    even_chance: int | None
    likely: int | None
    """For a decision four times in five."""
    route: Route = "top-up"
    blank: tuple[str, ...] = ()
    """Items that the test drew and nobody labelled. They count against a pass and a fail alike."""


class Slice(Model):
    column: str
    value: str
    n: int
    agreement: Estimate
    flagged: bool
    """Agreement is lower here than on the other items, after Holm's correction."""
    too_small: bool
    p_value: float | None = None


class TieBreaks(Model):
    """Extra ratings follow disagreement, so the figures on the raters leave them out."""

    items: int
    first_two: Estimate | None
    """How often the first two raters of an item agree."""


class CriterionResult(HasFindings):
    """One judge on one criterion."""

    judge: str
    criterion: str
    scale: ScaleKind
    direction: Direction = "higher"
    """Which end of the scale is good."""
    pass_stands_for: str | None = None
    """Where that is unknown: the word, such as `yes`, that the figures call a pass."""
    n: int
    decision: GateDecision | Literal["incomplete"]
    certificate: str | None = None
    counts: Counts
    metrics: dict[str, Estimate | None]
    unavailable: dict[str, str] = {}
    """The reason for each metric that is null."""
    gate: tuple[GateCheck, ...]
    claim: Claim = "items like these"
    labels_needed: LabelsNeeded | None = None
    confusion: Confusion
    slices: tuple[Slice, ...] = ()
    absent: int = 0
    """Of `counts.invalid`, the items on which a file of verdicts has no row."""
    left_blank: int = 0
    """Items that the betting test drew and nobody labelled. The main intervals allow for them."""
    set_aside: int = 0
    contested: int = 0
    settled_by_checks: int = 0
    hard_cases: Estimate | None = None
    """Agreement on the items marked `hard_case`, which enter no other figure."""
    raters_too_noisy: bool = False
    """The raters agree too little among themselves to certify any judge."""
    tie_breaks: TieBreaks | None = None
    diagnostics: tuple[Diagnostic, ...] = ()
    reliability: Reliability | None = None

    @property
    def lead_check(self) -> GateCheck | None:
        """The check that stands for the criterion where there is room for one."""
        return min(self.gate, key=lambda c: (c.slice is not None, c.side != "min"), default=None)

    @property
    def lead_metric(self) -> str:
        check = self.lead_check
        return check.metric if check and check.side == "min" else "agreement"

    @property
    def weakness(self) -> tuple[int, float]:
        estimate = self.metrics.get(self.lead_metric)
        return BEST_FIRST.index(self.decision), -estimate.value if estimate else float("inf")


class Attempts(Model):
    """What the ledger knows of the attempts on these labels, this one included."""

    judges_tried: int = 1
    gate_changed: bool = False


def _web_address(link: str | None) -> str | None:
    """Any other scheme could run a script from the page, and a login must not be passed on."""
    return link if link and re.fullmatch(r"(?i)https?://[^\s/\\?#@]+([/?#]\S*)?", link) else None


TraceLink = Annotated[str | None, AfterValidator(_web_address)]


class ItemCard(Model):
    """An item as a page lists it: a disagreement, or a failing output. Holds text."""

    id: str
    judge: str
    criterion: str
    reference: str
    """Empty where the raters gave none."""
    verdict: str
    """The judge's label, or its status where it gave none."""
    flipped: bool = False
    """The verdict is a tie only because it changed with the order."""
    confidence: float | None = None
    ratings: tuple[tuple[str, str], ...] = ()
    """Each rater, and their label."""
    slices: dict[str, str] = {}
    texts: dict[str, str] = {}
    reasoning: str | None = None
    link: TraceLink = None
    """The address of the item's trace."""
