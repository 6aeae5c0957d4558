"""The results of the `runs` commands."""

from datetime import datetime
from typing import Literal

from pydantic import JsonValue

from judgekit.jobs.score.releases.result import Change
from judgekit.jobs.validate.result import JudgeResult
from judgekit.schema.assessment import CriterionResult
from judgekit.schema.base import Model, Stored
from judgekit.schema.estimate import Difference
from judgekit.schema.findings import CommandOutput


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
    next_step: str | None = None
    next_command: str | None = None
    """What would explain a difference, or make two runs comparable."""


class Forgotten(CommandOutput):
    runs: tuple[str, ...] = ()
    """The runs that were deleted, or that rows were removed from."""
    reports: tuple[str, ...] = ()
    """Those of them whose report is built anew."""
    rows: int = 0
    replies: int = 0
