"""The result of `audit`. Rates are shares of calls, averaged within each anchor first."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from judgekit.certificates.drift.alarm import Signal
from judgekit.schema.assessment import CriterionResult, GateCheck
from judgekit.schema.base import Model
from judgekit.schema.calling import Usage
from judgekit.schema.certificate import ALLOWED_AUDITS, AuditDecision, Served
from judgekit.schema.dataset import LabelledBy
from judgekit.schema.estimate import Estimate
from judgekit.schema.findings import GateDecision
from judgekit.schema.history import HistoryPoint
from judgekit.schema.results import Counts, ResultWithCommand
from judgekit.schema.rubric import ScaleKind

AuditKind = Literal["audit", "baseline", "replacement"]
GRAVEST_FIRST = ("drift", "incomplete", "inconclusive", "stable", "dry-run")


class Shift(Model):
    """One figure before and now, on the same anchors."""

    before: Estimate
    now: Estimate
    change: Estimate
    """Now less before, paired by anchor."""


class MovedSlice(Model):
    column: str
    value: str
    n: int
    changed: Estimate
    """As `CriterionAudit.changed`, within the slice."""


class HumanShift(Model):
    """Fresh references beside the certified ones, on the items that were labelled again."""

    n: int
    changed: Estimate
    """The share of these items whose reference differs."""
    score: Shift | None = None
    """The mean reference; `None` on a scale of categories."""
    findings: tuple[str, ...] = ()
    """The ways in which the raters moved by more than chance explains. Empty: none was shown."""


class CriterionAudit(Model):
    """One criterion. "Before" is the baseline, with the runs that `--baseline` added to it."""

    criterion: str
    scale: ScaleKind
    n: int
    """Anchors with a verdict both before and now."""
    decision: AuditDecision
    counts: Counts
    """Anchors by the status of their verdict now."""
    signals: tuple[Signal, ...] = ()
    """Strongest first. Empty where this audit found no drift."""
    uneven_gap: str | None = None
    """Where the anchors without a verdict gather, in words. Such an audit is never stable."""
    changed: Estimate | None = None
    """The size of the change: how often a call now differs from a call of the baseline."""
    noise: Estimate | None = None
    """How often two calls of the baseline differ; `None` where it has one run."""
    shifts: dict[str, Shift] = {}
    """The direction: `score` (pass rate, mean score or a's win rate; of labelled calls; not for
    categories), `agreement` with the references, `insufficient_rate`, `invalid_rate`, and for
    pairs `first_position_rate`."""
    detectable: float | None = None
    """Where stable: the smallest share of anchors that, had they left their baseline label, would
    have raised the alarm at this audit four times in five. `None` where none would have."""
    moved: int = 0
    """Anchors that now get a verdict which they never got in the baseline."""
    slices: tuple[MovedSlice, ...] = ()
    """Most changed first. They describe, and are not tested."""
    history: tuple[HistoryPoint, ...] = ()
    """The baseline first, this audit last."""
    humans: HumanShift | None = None
    """With `--human`, where some certified items were labelled again."""

    @property
    def urgency(self) -> tuple[int, float, float]:
        """Least for the gravest decision; then for the most change, or the most that could hide."""
        changed = self.changed.value if self.changed and self.signals else 0.0
        return GRAVEST_FIRST.index(self.decision), -changed, -(self.detectable or 1.0)

    @property
    def ways(self) -> str:
        """The main ways in which it changed, in words."""
        return "; ".join([*dict.fromkeys(signal.finding for signal in self.signals)][:3])


class AuditResult(ResultWithCommand):
    """`reason` says in a sentence or two why the decision is not stable, and what to do."""

    command: Literal["audit"] = "audit"
    decision: AuditDecision | Literal["incomplete", "dry-run"]
    kind: AuditKind = "audit"
    """`baseline`: a run for the baseline, tested first. `replacement`: another judge, held against
    the baseline on its own 5%, which leaves the certificate as it is."""
    certificate: str
    judge: str
    """The judge that was asked."""
    certified_judge: str
    endpoint: str | None = None
    """Where it was asked, if not where the baseline was. Such an audit speaks of that alone."""
    rubric: str
    dataset: str
    labelled_by: LabelledBy = "human"
    called: bool = False
    """Whether the judge, or any member of it, is called and not only read from a file."""
    anchors: int
    baseline_runs: int
    audits_used: int
    """Those in the certificate, this one included if it was added."""
    audits_allowed: int = ALLOWED_AUDITS
    drifted: datetime | None = None
    """When drift was first found under this certificate, at this audit or an earlier one."""
    renews: bool = True
    """False where it only read old verdicts again, or they have uneven gaps."""
    repeat_command: str | None = None
    """Where this audit reached no decision or renews nothing, the one to make after the cause is
    cleared."""
    results: tuple[CriterionAudit, ...] = ()
    """Empty where nothing was tested: incomplete, a dry run, earlier drift, or a spent budget."""
    served_before: Served = Served()
    served_now: Served = Served()
    provider_changed: bool = False
    """The provider names a model or fingerprint not seen before. Alone, this is not drift."""
    sent_changes: tuple[str, ...] = ()
    """The parameters that were sent otherwise than for the baseline, in words."""
    version_changes: tuple[str, ...] = ()
    """The packages behind the judge that have another version than then. Neither is drift."""
    changed_file: str | None = None
    """A row for each anchor and criterion that `moved` counts, with its texts."""
    gate_decision: GateDecision | None = None
    gate: tuple[CriterionResult, ...] = ()
    """With `--human`: the certificate's gate on the fresh labels. A fail counts as drift."""
    probes: dict[str, tuple[GateCheck, ...]] = {}
    """By criterion: the certificate's thresholds on probes, held again. A fail counts as drift."""
    usage: Usage | None = None
    audits: tuple["AuditResult", ...] = ()
    """Only of several certificates: each one's. `findings`, `results`, `gate` and `usage` then
    cover them all, and the other fields are those of the gravest."""

    @property
    def each_audit(self) -> tuple["AuditResult", ...]:
        """One for each of the manifest's judges."""
        return self.audits or (self,)

    @property
    def name(self) -> str:
        return Path(self.certificate).stem
