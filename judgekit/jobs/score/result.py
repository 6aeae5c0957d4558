"""The result of `score`."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal, Self

from pydantic import computed_field

from judgekit.jobs.score.leaders import Lead, find_leads
from judgekit.jobs.score.releases.result import Change, Forecast, OldRelease, System, WorseItem
from judgekit.schema.assessment import GateCheck
from judgekit.schema.base import Model, updated
from judgekit.schema.calling import Usage
from judgekit.schema.choices import Claim, Sampling
from judgekit.schema.dataset import LabelledBy
from judgekit.schema.estimate import Difference, Estimate
from judgekit.schema.findings import GateDecision, HasFindings
from judgekit.schema.measure import Directed
from judgekit.schema.results import Counts, ResultWithCommand
from judgekit.schema.rubric import ScaleKind

Method = Literal["post-stratified", "error-rates", "none"]
Action = Literal[
    "label a sample",
    "settle",
    "label gaps",
    "label old gaps",
    "larger sample",
    "generate",
    "fixed suite",
    "no fixed suite",
    "unpaired",
    "ungated",
    "list runs",
    "new baseline",
]


class Figures(Model):
    """One quantity, three ways."""

    category: str | None = None
    """On a categorical scale, the category whose share this is."""
    raw: Estimate | None
    """The judge's own score, over the items to which it gave a label; `None` if there are none."""
    corrected: Estimate | None
    """What the raters would say, over all items, those without a verdict included."""
    human_only: Estimate | None = None
    """From the labelled items alone."""
    gain: float | None = None
    """How much narrower `corrected` is than `human_only`: 0.25 is a quarter; below 0 is wider."""


class Score(Directed, Figures, HasFindings):
    """One criterion on one set of items: all of them, one system's, or one slice.

    For pairs it is a win rate with ties as half: the system's, or else that of output `a`.
    On a categorical scale the figures are the first category's, and `shares` has them all.
    """

    criterion: str
    system: str | None = None
    scale: ScaleKind
    lowest: float = 0.0
    highest: float = 1.0
    """The ends of the scale."""
    n: int
    counts: Counts
    raw_over: str
    """What `raw` covers, such as `the items with a judge's label, 180 of 200`."""
    method: Method
    assumes: str | None = None
    """What must be true for `corrected` to hold, as a sentence."""
    reason: str | None = None
    """Why `corrected` is null, and what would give one."""
    shares: tuple[Figures, ...] = ()
    labelled: int = 0
    """Items whose reference is a label of the scale."""
    human_insufficient: int = 0
    set_aside: int = 0
    """With `human_insufficient`: labelled items that the raters could not score."""
    unmeasured: int = 0
    """Items outside the certificate's scope. They are in the figures."""
    gate: tuple[GateCheck, ...] = ()
    """The checks of `--min` on `corrected`; `metric` is `score`, or `score.<category>`."""

    @property
    def unlabelled(self) -> int:
        """The items that no rater has looked at."""
        return max(self.n - self.labelled - self.human_insufficient - self.set_aside, 0)


class SliceScore(Score):
    """The items with one value in one column, over all systems."""

    column: str
    value: str


class Subsample(Model):
    """What `--sample` judged."""

    n: int
    of: int
    seed: int
    extra: int = 0
    """Labelled items outside the sample, which were judged so that their labels count."""


class SampleAdvice(Model):
    """A sample whose corrected overall score would be nearly as sure as the whole file's."""

    n: int
    of: int
    calls_saved: int
    cost_saved: float | None


class Standing(Model):
    system: str
    rank: int
    """Systems of equal strength share one."""
    strength: Estimate
    """The chance of beating an opponent drawn evenly from the other systems."""
    best_rank: int
    worst_rank: int
    """The ranks that noise leaves open, for all systems at once."""


class Ranking(Model):
    """A Bradley-Terry ranking by the judge's own verdicts, which no label corrects."""

    criterion: str
    standings: tuple[Standing, ...]
    """Best first. Empty where there is a `reason`."""
    reason: str | None = None


class AgreementCheck(Model):
    """The judge's agreement with the labels of this run, beside that in its certificate."""

    criterion: str
    now: Estimate
    certified: Estimate | None = None
    change: Literal["lower", "higher", "not established"] | None = None


class ScoringJudge(Model):
    """One judge of a score, with its certificate. The fields are as in `ScoreResult`."""

    judge: str
    rubric: str
    criteria: tuple[str, ...]
    fingerprint: str
    certificate: str | None = None
    certificate_run: str | None = None
    certified_by: LabelledBy | None = None
    unseen_models: tuple[str, ...] = ()
    reason: str | None = None
    """Why its certificate does not hold."""
    next_command: str | None = None
    usage: Usage | None = None


class Outputs(Model):
    """What was scored, so that a history knows it again and can date it."""

    digest: str | None = None
    """Of the items' texts, in any order. `None` where they have none."""
    first: datetime | None = None
    last: datetime | None = None
    """The span of the items' timestamps."""


class ScoreResult(ResultWithCommand):
    """A score. Its findings concern the run and each criterion overall; rows have their own."""

    command: Literal["score"] = "score"
    decision: Literal["scored", "refused", "incomplete", "dry-run"] | GateDecision
    calibrated: bool
    """Whether a certificate that still holds stands behind the verdicts."""
    claim: Claim | None = None
    """What a gate's decision is about. `None` without a gate."""
    excused: bool = False
    """Whether `--allow-inconclusive` lets this inconclusive result exit 0."""
    dataset: str
    outputs: Outputs = Outputs()
    judges: tuple[ScoringJudge, ...] = ()
    """Only under several certificates. `judge` and `rubric` then join their names, `fingerprint`
    is a digest of theirs, and `certificate` and `certificate_run` are `None`."""
    judge: str
    rubric: str
    fingerprint: str
    certificate: str | None = None
    """Its path, as given."""
    unseen_models: tuple[str, ...] = ()
    """After a refusal: the served models that answered, and that the certificate does not cover."""
    certificate_run: str | None = None
    """The run that issued it, which tells it from a later certificate at the same path."""
    certified_by: LabelledBy | None = None
    """Who made the certificate's labels."""
    labelled_by: LabelledBy | None = None
    """Who made the labels of this run; `None`, as is `sampling`, where it has none."""
    sampling: Sampling | None = None
    results: tuple[Score, ...] = ()
    """For each criterion, the overall score and then each system's."""
    against: tuple[Change, ...] = ()
    """For each criterion and system, the corrected change if there is one, and then the raw."""
    old_release: OldRelease | None = None
    sample: Subsample | None = None
    sample_advice: SampleAdvice | None = None
    forecasts: tuple[Forecast, ...] = ()
    """In a dry run: how small a drop each gate could rule out."""
    slices: tuple[SliceScore, ...] = ()
    by: tuple[str, ...] = ()
    """The columns that were named to slice by."""
    systems: tuple[System, ...] = ()
    differences: tuple[Difference, ...] = ()
    """Between systems. `metric` is `raw` or `corrected` (for pairs: wins less losses, head to
    head), or else `cost` or `latency`, whose `criterion` is empty."""
    rankings: tuple[Ranking, ...] = ()
    agreement: tuple[AgreementCheck, ...] = ()
    unmeasured: dict[str, int] = {}
    """Items outside the certificate's scope, by reason."""
    gaps: int = 0
    """Items that have neither a verdict nor a label on some criterion."""
    needs_review: int = 0
    """Items with `risk: high` that no rater has labelled. A judge alone never clears them."""
    hard_cases: int = 0
    """Items marked `hard_case`: judged and written, but in no estimate."""
    failing: int = 0
    """Verdicts below the best label, or missing. The page lists the worst."""
    usage: Usage | None = None
    out: str | None = None
    """Where `--out` wrote the rows."""
    baseline: str | None = None
    """Where `--save-baseline` wrote."""
    rows: str | None = None
    """The run's own copy of them, `scores.jsonl`."""
    next_action: Action | None = None
    """What `next_command` does, where that is not the renewal of a certificate."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def leads(self) -> tuple[Lead, ...]:
        return tuple(find_leads(self))

    @property
    def overall(self) -> list[Score]:
        return [row for row in self.results if row.system is None]

    @property
    def decision_code(self) -> int:
        return 0 if self.excused else super().decision_code

    @property
    def each_judge(self) -> tuple[ScoringJudge, ...]:
        """`judges`, or else the one."""
        if self.judges:
            return self.judges
        own = {name: value for name, value in self if name in ScoringJudge.model_fields}
        criteria = tuple(dict.fromkeys(row.criterion for row in self.results))
        return (ScoringJudge(**own, criteria=criteria),)

    def with_worse_items(self, change: Callable[[WorseItem], WorseItem | None]) -> Self:
        """A copy with `change` applied to the worse items, the only part that holds reasoning."""
        if self.old_release is None:
            return self
        items = tuple(filter(None, map(change, self.old_release.worse_items)))
        return updated(self, old_release=updated(self.old_release, worse_items=items))
