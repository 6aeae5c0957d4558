"""A certificate: the record that a judge passed, and of its audits since. Holds no item text."""

from datetime import datetime
from typing import Literal

from judgekit.schema.base import Model, Stored
from judgekit.schema.baseline import AuditRecord, Baseline
from judgekit.schema.dataset import LabelledBy, Sampling, SourceFile
from judgekit.schema.judge import Instrument
from judgekit.schema.validation import Attempts, CriterionResult


class CertifiedDataset(Model):
    """Where the labelled items are. Paths are relative to the certificate."""

    name: str
    built_in: bool = False
    folder: str | None = None
    files: tuple[SourceFile, ...] = ()
    columns: dict[str, str] = {}
    split: Literal["test"] | None = None


class Scope(Model):
    """What was measured. Scores of items outside it are marked as unmeasured."""

    slices: dict[str, tuple[str, ...]] = {}
    """For each column that was sliced by, the values seen."""
    flagged: dict[str, tuple[str, ...]] = {}
    shortest: int | None = None
    longest: int | None = None
    """Characters of text shown to the judge; `None` where the items had no text."""
    length_edges: tuple[int, ...] = ()
    """Where the input-length slices part."""
    pass_rate: dict[str, float] = {}
    """The share of references that are `pass`, for each binary criterion."""


class Certificate(Stored):
    issued: datetime
    run: str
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
    scope: Scope
    baseline: Baseline
    baseline_of: str | None = None
    """A digest of what answered beyond the fingerprint: the endpoint, the code or the files."""
    audits: tuple[AuditRecord, ...] = ()
    replies_since: datetime | None = None
    """When drift was last found before this certificate. Older cached replies are not used."""

    @property
    def drifted(self) -> datetime | None:
        """Drift latches: later audits compare with a history that holds the drifted runs."""
        return next((audit.time for audit in self.audits if audit.decision == "drift"), None)

    @property
    def last_checked(self) -> datetime:
        renewing = (each.time for each in self.audits if each.decision == "stable" and each.renews)
        return max(renewing, default=self.issued)
