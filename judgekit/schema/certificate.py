"""A certificate: the record that a judge passed, and of its audits since. Holds no item text.

Anchor verdicts are kept as lines of digits, so that the file stays small and an audit adds a few
lines to its diff. A line has a code for each anchor, in the order of `Baseline.ids`: the label's
place on the scale (from 0, low to high), then one code for insufficient and one for invalid.
All codes of a line have the same number of digits, and dots stand where there is no verdict.
"""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, JsonValue, PlainSerializer

from judgekit.schema.assessment import Attempts, CriterionResult
from judgekit.schema.base import Model, Stored, Time, digest, is_ahead, updated
from judgekit.schema.calling import Delivery, Usage
from judgekit.schema.choices import Sampling
from judgekit.schema.dataset import LabelledBy, SourceFile
from judgekit.schema.gate import Gate
from judgekit.schema.judge import Instrument

FALSE_ALARM_RATE = 0.05
ALLOWED_AUDITS = 52
"""The audits that share `FALSE_ALARM_RATE`: a year of weekly ones. Then a new baseline is due."""
MOST_ADDED_RUNS = 5
"""By `audit --baseline`. Such a run is never again among the latest, where a slow drift shows."""

AuditDecision = Literal["stable", "drift", "inconclusive"]
DriftCause = Literal["verdicts_changed", "failed_fresh_labels", "failed_probes"]
Records = dict[str, str]
"""For each recorded member, criterion, order and repeat: a checksum or a dot for each anchor."""


HIDDEN = "sha256:"
_ADDRESS = re.compile(r"[\w.+'-]{1,64}(?:@|%40)[\w.-]{1,255}\.[A-Za-z]{2,}|(?<!\w)\+\d{8,}")
_PERSONAL = re.compile(r"(?m)@|%40|^\+\d")


def hidden(text: str) -> str:
    """What a certificate holds in place of a text that may name somebody."""
    return f"{HIDDEN}{digest(text)[:12]}"


def committable(ids: Sequence[str]) -> tuple[str, ...]:
    """The ids, with digests for e-mail addresses and international phone numbers."""
    if not _PERSONAL.search("\n".join(ids)):
        return tuple(ids)
    return tuple(hidden(id_) if _PERSONAL.search(id_) else id_ for id_ in ids)


Reason = Annotated[str, PlainSerializer(lambda text: _ADDRESS.sub(lambda m: hidden(m[0]), text))]
"""A sentence that may name anchors or slices. It is stored without addresses and phone numbers."""


class AnchorRun(Model):
    """One verdict for each anchor and order."""

    verdicts: dict[str, tuple[str, ...]]
    """For each criterion a line; for pairs two, in order ab and in order ba."""
    counted: int = Field(default=1, ge=1)
    """How many runs this stands for. A deterministic judge would only repeat itself."""
    members: dict[str, dict[str, tuple[str, ...]]] = {}
    """The same lines for each member of a cascade, by its place."""

    def of_member(self, place: str) -> "AnchorRun":
        return AnchorRun(verdicts=self.members[place], counted=self.counted)


class Served(Model):
    """What the provider said had answered. Empty where it does not say."""

    models: tuple[str, ...] = ()
    system_fingerprints: tuple[str, ...] = ()
    members: tuple[tuple[str, ...], ...] = ()
    """In a judge made of judges: the models that answered for each of its leaves."""


class Baseline(Model):
    recorded: Time
    ids: Annotated[tuple[str, ...], AfterValidator(committable)]
    """Some may be digests, so find them among items with `ids_among`."""
    checksums: str = Field(default="", pattern=r"^[0-9a-f]*$")
    """Eight hexadecimal digits for each anchor, of the texts shown. Empty where it had none."""
    masking: str | None = None
    """A digest of the anchors as blinding left them for a live judge. `None` where not known."""
    references: dict[str, str]
    """For each criterion, a line of the raters' references."""
    runs: tuple[AnchorRun, ...] = Field(min_length=1)
    served: Served = Served()
    delivery: Delivery | None = None
    """What was sent. `None` where that is not known, as for recorded verdicts."""
    versions: dict[str, str] = {}
    """Of judgekit, and of the packages that carried the calls."""
    records: Records = {}
    """Where a live judge has recorded members: their verdicts on the anchors."""
    repeats: int = Field(default=1, ge=1)
    """The calls of a live judge that were combined into each verdict."""
    endpoint: str | None = None
    """A digest of the servers that a live judge was reached at. `None` where it is not known."""
    code: tuple[str | None, ...] = ()
    """For each leaf of a live judge, a digest of its code or weights. Empty where not known."""

    def ids_among(self, items: Iterable[str]) -> tuple[str, ...]:
        """The anchors' ids as these items have them. One that is not there stays a digest."""
        if HIDDEN not in "".join(self.ids):
            return self.ids
        ids = list(items)
        own = dict(zip(committable(ids), ids, strict=True))
        return tuple(own.get(id_, id_) for id_ in self.ids)

    def is_same(self, other: "Baseline") -> bool:
        """Whether it is the same recording. A new validation may have corrected the references."""
        return self.recorded == other.recorded and self.has_verdicts_of(other)

    def has_verdicts_of(self, other: "Baseline", criteria: Sequence[str] = ()) -> bool:
        """On these criteria, or else on all."""
        mine, its = (
            [[run.verdicts[name] for name in criteria] or run for run in each.runs]
            for each in (self, other)
        )
        return self.ids == other.ids and mine == its


class AuditRecord(Model):
    time: Time
    run: str
    decision: AuditDecision
    reason: Reason | None = None
    """Why the decision is not stable."""
    causes: tuple[DriftCause, ...] = ()
    joins_baseline: bool = False
    """Made by `audit --baseline`."""
    renews: bool = True
    """False where it only read old verdicts again, which puts off no audit."""
    runs: tuple[AnchorRun, ...] = ()
    """Empty where a verdict file only repeated runs that the certificate already holds."""
    served: Served = Served()
    records: Records = {}
    code: tuple[str | None, ...] = ()
    """Both as in the baseline."""

    @property
    def failed_labels(self) -> bool:
        return "failed_fresh_labels" in self.causes

    @property
    def found_change(self) -> bool:
        """Whether the verdicts changed. Fresh labels can also fail a judge that has not."""
        return "verdicts_changed" in self.causes or "failed_probes" in self.causes


class Withdrawal(Model):
    """Evidence against a certificate, other than from its own audits' tests."""

    time: Time
    run: str
    changed: bool
    """Whether the judge no longer answers as in the baseline."""
    on_other_items: bool = False
    """It failed on other items than the certified ones, which passing those again cannot undo."""
    reason: Reason


class CertifiedDataset(Model):
    """Where the labelled items are. Paths are relative to the certificate."""

    name: str
    built_in: bool = False
    folder: str | None = None
    files: tuple[SourceFile, ...] = ()
    columns: dict[str, str | list[str]] = {}
    encoding: str | None = None
    split: Literal["test"] | None = None
    since: str | None = None
    until: str | None = None
    """The times between which items were read. A platform's later traces are no part of it."""


class Scope(Model):
    """What was measured. Scores of items outside it are marked as unmeasured."""

    slices: dict[str, tuple[str, ...]] = {}
    """For each column that was sliced by, the values seen; as digests, unless it was named."""
    flagged: dict[str, tuple[str, ...]] = {}
    shortest: int | None = None
    longest: int | None = None
    """Characters of text shown to the judge; `None` where the items had no text."""
    answer_lengths: tuple[int, int] | None = None
    """The shortest and the longest output alone."""
    length_edges: tuple[int, ...] = ()
    """Where the input-length slices part."""
    pass_rate: dict[str, float] = {}
    """The share of references that are `pass`, for each binary criterion."""


class Certificate(Stored):
    issued: Time
    run: str
    replaces: str | None = None
    """The run of the certificate in `superseded/` whose place this one took."""
    fingerprint: str
    identity: Literal["measured", "declared"]
    """`declared`: known from a verdict file, so that nothing but its name can be checked."""
    instrument: Instrument
    rubric_file: str | None = None
    judge_file: str | None = None
    """The files that the instrument came from, relative to the certificate."""
    dataset: CertifiedDataset
    labelled_by: LabelledBy
    sampling: Sampling
    attempts: Attempts = Attempts()
    results: tuple[CriterionResult, ...]
    gates: dict[str, Gate]
    """The thresholds that the judge was held to, by criterion."""
    options: dict[str, JsonValue] = {}
    """The validation's options that no other field holds, for the command that renews it."""
    usage: Usage | None = None
    """What the gated verdicts took."""
    scope: Scope
    baseline: Baseline
    baseline_of: str | None = None
    """A digest of what answered beyond the fingerprint: the endpoint, the code or the files."""
    audits: tuple[AuditRecord, ...] = ()
    """Those at the baseline's endpoint."""
    endpoints: dict[str, tuple[AuditRecord, ...]] = {}
    """The audits at each other endpoint, by its digest. They speak of that endpoint alone."""
    withdrawn: Withdrawal | None = None
    oldest_reply: Time | None = None
    """When its validation began. Older cached replies that it did not confirm are asked again."""
    replies_since: Time | None = None
    """When drift was last found before this certificate. Older cached replies are not used."""

    def at(self, endpoint: str | None) -> "Certificate":
        """The certificate with the audits at another endpoint in place of its own. Never stored."""
        return updated(self, audits=self.endpoints.get(endpoint, ())) if endpoint else self

    def with_audit(self, audit: AuditRecord, endpoint: str | None) -> "Certificate":
        audits = (*self.at(endpoint).audits, audit)
        if endpoint:
            return updated(self, endpoints=self.endpoints | {endpoint: audits})
        return updated(self, audits=audits)

    @property
    def drifted(self) -> datetime | None:
        """Drift latches: later audits compare with a history that holds the drifted runs."""
        found = (audit.time for audit in self.audits if audit.decision == "drift")
        withdrawn = self.withdrawn
        return next(found, withdrawn.time if withdrawn and withdrawn.changed else None)

    @property
    def runs(self) -> list[AnchorRun]:
        """The anchor runs of the baseline and of every audit."""
        return [*self.baseline.runs, *(run for audit in self.audits for run in audit.runs)]

    @property
    def records(self) -> list[Records]:
        """The recorded members' checksums, of the baseline and of every audit."""
        return [self.baseline.records, *(audit.records for audit in self.audits)]

    @property
    def dated_ahead(self) -> datetime | None:
        """A time in the future, which would put off every audit."""
        return next(filter(is_ahead, (self.issued, *(audit.time for audit in self.audits))), None)

    @property
    def last_checked(self) -> datetime:
        renewing = (each.time for each in self.audits if each.decision == "stable" and each.renews)
        return max(renewing, default=self.issued)

    @property
    def covering(self) -> list[Baseline | AuditRecord]:
        """The baseline and the stable audits: the certificate covers what answered in these."""
        return [self.baseline, *(audit for audit in self.audits if audit.decision == "stable")]

    @property
    def served_models(self) -> tuple[str, ...]:
        """The served models that the baseline or a stable audit has seen."""
        return tuple(dict.fromkeys(name for each in self.covering for name in each.served.models))
