"""The results of the `labels` commands."""

from typing import Literal

from judgekit.calibration.agreement.raters import LEAST_RATER_ALPHA
from judgekit.calibration.estimates import FEWEST_ITEMS
from judgekit.report.blocks import Step
from judgekit.schema.assessment import TieBreaks
from judgekit.schema.base import Model
from judgekit.schema.dataset import LabelledBy
from judgekit.schema.estimate import Estimate
from judgekit.schema.findings import CommandOutput, GateDecision
from judgekit.schema.rubric import ScaleKind


class LabelsResult(CommandOutput):
    command: str
    dataset: str


class StratumCounts(Model):
    system: str | None
    verdict: str | None
    items: int
    labelled: int
    drawn: int


class SheetCounts(Model):
    rater: str
    sheet: str
    items: int


class SampleResult(LabelsResult):
    command: Literal["labels sample"] = "labels sample"
    sample: str
    sheet: str
    design: str
    run: str | None
    judge: str | None
    n: int
    """Items drawn. The sheet has these and the hard cases."""
    hard_cases: int
    unanswered: int = 0
    top_up: bool
    method: Literal["interval", "betting", "monitor"] = "interval"
    """What will decide on these labels. With `betting`, to look after each sheet costs nothing."""
    sheets: tuple[SheetCounts, ...] = ()
    """Each named rater's, the first of which is `sheet`."""
    strata: tuple[StratumCounts, ...]
    serve_command: str | None
    """Labels the same items on the page."""
    next_command: str | None
    """Validates or scores with the new labels. `None` where a part was passed in Python."""


class Side(Model):
    items: int
    groups: int
    labelled: int


class SplitResult(LabelsResult):
    command: Literal["labels split"] = "labels split"
    folder: str
    file: str
    seed: int
    dev: Side
    test: Side
    dev_command: str | None
    test_command: str | None


class RaterHealth(Model):
    rater: str
    ratings: int
    agreement: Estimate | None
    """With the other raters of the same items."""
    gap: Estimate | None
    """That agreement, less the others' among themselves. It takes three raters."""
    outlying: bool


class LabelShare(Model):
    label: str
    items: int
    share: Estimate


class ContestedItem(Model):
    id: str
    ratings: tuple[tuple[str, str], ...]
    even: bool
    """The raters split evenly, so the reference was picked by lot."""


class ThinSlice(Model):
    column: str
    value: str
    items: int
    labelled: int


class Outlook(Model):
    """What these labels would show of an imagined judge, whose errors are spread evenly."""

    accuracy: float
    metric: str
    estimate: Estimate
    threshold: float | None
    decision: GateDecision | None


class CriterionHealth(Model):
    criterion: str
    scale: ScaleKind
    n: int
    """Items with a reference, hard cases apart."""
    ratings: int
    set_aside: int
    adjudicated: int
    metrics: dict[str, Estimate | None]
    unavailable: dict[str, str]
    raters_too_noisy: bool
    tie_breaks: TieBreaks | None = None
    raters_in_doubt: bool
    """The interval of their alpha reaches below what it takes to certify a judge."""
    raters: tuple[RaterHealth, ...]
    balance: tuple[LabelShare, ...]
    disputed: int
    """Items on which raters differ and nobody has adjudicated."""
    evenly_split: int
    contested: tuple[ContestedItem, ...]
    """The first of the disputed items, even splits before the others."""
    thin_slices: tuple[ThinSlice, ...]
    outlook: tuple[Outlook, ...]
    pass_stands_for: str | None = None
    """Where the good end is unknown: the word, such as `yes`, that is called a pass here."""

    @property
    def raters_disagree(self) -> bool:
        """Whether their alpha is low enough to block any judge's pass."""
        alpha = self.metrics["human_alpha"]
        is_low = alpha is not None and alpha.value < LEAST_RATER_ALPHA and alpha.n >= FEWEST_ITEMS
        return self.raters_too_noisy or is_low


class Duplicate(Model):
    """Items that look the same to a judge."""

    ids: tuple[str, ...]
    conflicting: bool
    """Their references differ."""
    across_split: bool


class TagShare(Model):
    tag: str
    items: int
    share: Estimate
    """Of all labelled items, those to which any rater gave the tag."""


class CheckResult(LabelsResult):
    command: Literal["labels check"] = "labels check"
    labelled_by: LabelledBy
    items: int
    has_texts: bool
    results: tuple[CriterionHealth, ...]
    duplicates: tuple[Duplicate, ...]
    tags: tuple[TagShare, ...] = ()
    untagged_failures: int = 0
    """Counted only where there are tags."""
    rubric_command: str | None = None
    """Writes a rubric from the tags, where the dataset has none."""
    next_command: str | None = None
    """The first step towards labels that can certify a judge; where they can, the validation."""
    steps: tuple[Step, ...] = ()
