"""The result of `improve`."""

from typing import Literal

from judgekit.jobs.validate.result import TunedValidation
from judgekit.schema.base import Model
from judgekit.schema.estimate import Estimate
from judgekit.schema.findings import GateDecision
from judgekit.schema.judge import Escalation

EXAMPLES_NOT_TRIED = "examples_not_tried"
"""The code of the note that offers `--examples`."""
Method = Literal["examples", "guidelines", "judge", "cut", "remap", "panel", "cascade"]
"""`judge` is another of the judges named, in the first one's place."""


class Trial(Model):
    """One way of improving the judge, and what dev said of it. Dev's figures are no result."""

    method: Method
    kept: bool
    reason: str | None = None
    """Why it was not kept."""


class Tuning(Model):
    """How the verdict on one criterion now follows from the answers of the judges named."""

    weights: dict[str, float]
    """By judge, the heaviest first. More than one make a panel."""
    cuts: dict[str, float] = {}
    """Of a single judge: for each label but the lowest, the least score that earns it."""
    low_passes: bool = False
    """Whether the cut is instead the most that passes."""
    remap: dict[str, str] = {}
    """Of a single judge that answers in whole points of the scale: what each becomes."""
    never_gives: tuple[str, ...] = ()
    """The labels that none of their answers would earn."""


class CriterionGain(Model):
    """The gate's kappa on the test split, before and after."""

    criterion: str
    method: str
    """The methods that changed this criterion, joined by `+`; or `none`."""
    tuning: Tuning | None = None
    """For a cascade, that of its first member."""
    metric: str
    before: Estimate | None
    after: Estimate | None
    difference: Estimate | None
    established: bool = False
    """Whether noise cannot explain the difference, up or down, at the result's `alpha`."""
    reason: str | None = None
    """Why there is no difference."""
    agreement_difference: Estimate | None = None
    """Kappa can rise while plain agreement falls."""
    escalated_rate: Estimate | None = None


class Saving(Model):
    """US dollars for a thousand items like those of the test split. Unknown is `None`."""

    before: float | None
    cheap: float | None
    expensive: float | None
    """What the expensive member costs for the escalated items among them."""
    saved: float | None


class ImproveResult(TunedValidation):
    decision: GateDecision | Literal["incomplete", "dry-run"]
    """As `validate` decides it, for the judge that was chosen."""
    dataset: str
    improved: bool = False
    """Whether the test split established a gain, or confirmed a cascade's saving."""
    first_judge: str
    judge: str | None = None
    guidelines: tuple[str, ...] = ()
    examples: int = 0
    """What was added to the prompt."""
    rubric_diff: str | None = None
    """Worked examples appear without their text."""
    certificate: str | None = None
    results: tuple[CriterionGain, ...] = ()
    trials: tuple[Trial, ...] = ()
    untried_judges: tuple[str, ...] = ()
    """Where only recorded judges were named, the dataset's others."""
    dev_items: int
    test_items: int
    detectable_gain: float
    """In agreement: what this many test labels would likely show, if the items are independent."""
    look: int = 1
    """1 for the first tuned judge to meet these test labels."""
    alpha: float | None = None
    """The chance that noise establishes a gain on any one criterion."""
    margin: float | None = None
    """For a cascade, the agreement that it may lose."""
    cheap_judge: str | None = None
    escalate: Escalation | None = None
    """A cascade's first member, and which items it hands to `first_judge`."""
    saving: Saving | None = None
    calls_made: int = 0
    paid: float | None = None
