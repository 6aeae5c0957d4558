"""A run's manifest, which is what it takes to repeat it, and what `judgekit runs` tells."""

from datetime import datetime
from typing import Literal

from pydantic import JsonValue

from judgekit.schema.base import Model, Stored
from judgekit.schema.calling import Delivery
from judgekit.schema.changes import Change
from judgekit.schema.dataset import SourceFile
from judgekit.schema.estimate import Difference
from judgekit.schema.findings import CommandOutput
from judgekit.schema.judge import Instrument
from judgekit.schema.validation import CriterionResult, JudgeResult


class ManifestJudge(Model):
    instrument: Instrument
    fingerprint: str
    delivery: Delivery = Delivery()


class Manifest(Stored):
    run: str
    command: str
    started: datetime
    finished: datetime | None = None
    """`None` while the run is under way, and after it was interrupted."""
    dataset: str
    files: tuple[SourceFile, ...] = ()
    judges: tuple[ManifestJudge, ...] = ()
    rubric_file: str | None = None
    certificate: str | None = None
    """The certificate that an audit or a score ran under."""
    options: dict[str, JsonValue] = {}
    """Every option of the command, as `commands.record` writes them."""
    versions: dict[str, str] = {}


class RunEntry(Model):
    run: str
    decision: str
    """The result's; else `unfinished`, `unreadable`, or `forgotten` by all but the ledger."""
    command: str | None = None
    started: datetime | None = None
    dataset: str | None = None
    judges: tuple[str, ...] = ()


class RunList(Stored):
    runs: tuple[RunEntry, ...]


class ManifestChange(Model):
    key: str
    first: JsonValue
    second: JsonValue


class RunComparison(CommandOutput):
    first: str
    second: str
    changes: tuple[ManifestChange, ...]
    judges: tuple[JudgeResult, ...] = ()
    results: tuple[CriterionResult, ...] = ()
    """For two validations, the judges of both."""
    differences: tuple[Difference, ...] = ()
    against: tuple[Change, ...] = ()
    """For two scores, the same as changes from the first to the second."""
    moved: Literal["judge", "system", "neither", "unknown"] | None = None
    """For two scores, what explains their difference."""
    explanation: str | None = None


class Forgotten(CommandOutput):
    runs: tuple[str, ...] = ()
    """The runs that were deleted, or that rows were removed from."""
    reports: tuple[str, ...] = ()
    """Those of them whose report is built anew."""
    rows: int = 0
    replies: int = 0
