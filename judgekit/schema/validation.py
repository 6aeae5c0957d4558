"""The result of `validate`."""

from collections.abc import Callable, Iterator
from typing import Literal, Self

from judgekit.schema.base import Model, updated
from judgekit.schema.calling import Usage
from judgekit.schema.choices import Sampling
from judgekit.schema.dataset import LabelledBy
from judgekit.schema.estimate import Difference, Estimate
from judgekit.schema.findings import Finding, GateDecision, HasFindings
from judgekit.schema.results import Counts, Result
from judgekit.schema.rubric import ScaleKind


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


class AltTest(Model):
    """The alternative annotator test of Calderon et al. (2025), with all criteria pooled."""

    epsilon: float
    raters: int
    winning_rate: float
    advantage_probability: Estimate
    passed: bool


_BEST_FIRST = ("pass", "inconclusive", "fail", "incomplete")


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
    """`column=value`, where the check is on one slice."""
    reason: str | None = None
    other_bound: float | None = None
    """The bound that must miss the threshold for a fail."""

    @property
    def interval(self) -> Estimate | None:
        """The one that decided. It is wider than 95% where there were several chances."""
        ends = ("low", "high") if self.side == "min" else ("high", "low")
        bounds = dict(zip(ends, (self.bound, self.other_bound), strict=True))
        known = {end: bound for end, bound in bounds.items() if bound is not None}
        return self.estimate and updated(self.estimate, **known)


class LabelsNeeded(Model):
    """More labelled items that would decide the gate; `None` where it is too close to call."""

    even_chance: int | None
    likely: int | None
    """For a decision four times in five."""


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
    """Extra ratings follow disagreement, which makes the raters seem to agree more than they do."""

    items: int
    first_two: Estimate | None
    """How often the two raters of nearly all items agree, if there are such."""


class CriterionResult(HasFindings):
    """One judge on one criterion."""

    judge: str
    criterion: str
    scale: ScaleKind
    n: int
    decision: GateDecision | Literal["incomplete"]
    certificate: str | None = None
    counts: Counts
    metrics: dict[str, Estimate | None]
    unavailable: dict[str, str] = {}
    """The reason for each metric that is null."""
    gate: tuple[GateCheck, ...]
    labels_needed: LabelsNeeded | None = None
    confusion: Confusion
    slices: tuple[Slice, ...] = ()
    absent: int = 0
    """Of `counts.invalid`, the items on which a file of verdicts has no row."""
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
        return _BEST_FIRST.index(self.decision), -estimate.value if estimate else float("inf")


class JudgeResult(Model):
    """One judge over all criteria."""

    judge: str
    rubric: str
    fingerprint: str
    decision: GateDecision | Literal["incomplete"]
    certificate: str | None = None
    recorded: bool = False
    """Known only from a file of verdicts."""
    needs_trust: bool = False
    """Whether using its certificate takes `--trust`."""
    look: int = 1
    """1 for the first look at this judge on these items; one more with each top-up of labels."""
    stopped_early_at: int | None = None
    usage: Usage
    masked: dict[str, int] = {}
    alt_test: AltTest | None = None


class Attempts(Model):
    """What the ledger knows of the attempts on these labels, this one included."""

    judges_tried: int = 1
    gate_changed: bool = False


class ItemVerdict(Model):
    """An item to learn from."""

    id: str
    judge: str
    criterion: str
    reference: str
    verdict: str
    before: str | None = None
    """The verdict of the run that this one is held against."""
    reasoning: str | None = None
    """It may quote the item, so it is stored apart, in `reasons.jsonl`."""


class Edit(Model):
    """One judge on one criterion, against an earlier run on the same items."""

    run: str
    judge: str
    earlier_judge: str
    criterion: str
    n: int
    fixed: tuple[ItemVerdict, ...]
    broke: tuple[ItemVerdict, ...]
    difference: Difference
    """In kappa: this run less the earlier."""


class ValidationResult(Result):
    command: Literal["validate"] = "validate"
    decision: GateDecision | Literal["incomplete", "dry-run"]
    dataset: str
    unlabelled: int = 0
    """Items that `labels sample` could still draw."""
    labelled_by: LabelledBy = "human"
    sampling: Sampling = "random"
    split: Literal["dev", "test"] | None = None
    """A run on `dev` is exploratory, and never certifies."""
    results: tuple[CriterionResult, ...] = ()
    judges: tuple[JudgeResult, ...] = ()
    differences: tuple[Difference, ...] = ()
    calls_made: int = 0
    paid: float | None = None
    """US dollars for `calls_made`: every judge's, probes and baselines too. `None` if unknown."""
    cheapest_passing: str | None = None
    attempts: Attempts = Attempts()
    groups: int | None = None
    """How many the labelled items fall in, where some share one."""
    unlabelled_groups: int | None = None
    """How many more groups the unlabelled items have."""
    left_out: int = 0
    """Items that a judge was tuned on, and the others of their groups."""
    errors: tuple[ItemVerdict, ...] = ()
    """On dev: the first of the best judge's disagreements."""
    against: tuple[Edit, ...] = ()

    def ranked(self) -> list[JudgeResult]:
        """Best first: by decision, then by each judge's weakest criterion."""
        weakest = {
            row.judge: row.weakness for row in sorted(self.results, key=lambda r: r.weakness)
        }
        found = (judge for judge in self.judges if judge.judge in weakest)
        return sorted(found, key=lambda j: (_BEST_FIRST.index(j.decision), weakest[j.judge]))

    @property
    def best(self) -> str | None:
        """The judge to go on with: the cheapest that passes, else the first in rank."""
        return self.cheapest_passing or next((judge.judge for judge in self.ranked()), None)

    @property
    def criterion_findings(self) -> Iterator[Finding]:
        """Those of the best judge's rows and of any certified judge's, each with its subject."""
        best, seen = self.best, set()
        certified = (each.judge for each in self.judges if each.certificate)
        for judge in dict.fromkeys([best, *certified]):
            rows = [row for row in self.results if row.judge == judge]
            for name, finding in ((row.criterion, each) for row in rows for each in row.findings):
                is_general = all(finding in other.findings for other in rows)
                criterion = None if is_general else name
                if (key := (finding.message, criterion)) not in seen:
                    seen.add(key)
                    yield updated(
                        finding, judge=None if judge == best else judge, criterion=criterion
                    )

    @property
    def listed_items(self) -> list[ItemVerdict]:
        return [*self.errors, *(item for edit in self.against for item in edit.fixed + edit.broke)]

    def with_listed_items(self, change: Callable[[ItemVerdict], ItemVerdict]) -> Self:
        def each(items: tuple[ItemVerdict, ...]) -> tuple[ItemVerdict, ...]:
            return tuple(map(change, items))

        edits = (updated(e, fixed=each(e.fixed), broke=each(e.broke)) for e in self.against)
        return self.model_copy(update={"errors": each(self.errors), "against": tuple(edits)})

    def without_reasoning(self) -> Self:
        return self.with_listed_items(lambda item: updated(item, reasoning=None))


class Disagreement(Model):
    """An item on which judge and reference differ. Holds text, so it is stored apart."""

    id: str
    judge: str
    criterion: str
    reference: str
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


class TunedValidation(Result):
    """The part of an `improve` result that makes its run usable as a validation."""

    command: Literal["improve"] = "improve"
    judge_file: str | None = None
    rubric_file: str | None = None
    """`None` where the rubric is as it was."""
    validation: ValidationResult | None = None
    """The chosen judge against the gate, on the test split."""
