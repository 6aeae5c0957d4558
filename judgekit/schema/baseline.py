"""The anchor verdicts that a certificate keeps, and the audits that were held against them.

Verdicts are kept as lines of digits, so that a certificate stays small and an audit adds a few
lines to its diff. A line has a code for each anchor, in the order of `Baseline.ids`: the label's
place on the scale (from 0, low to high), then one code for insufficient and one for invalid.
All codes of a line have the same number of digits, and dots stand where there is no verdict.
"""

from datetime import datetime
from typing import Literal

from pydantic import Field

from judgekit.schema.base import Model

DEFAULT_BASELINE_RUNS = 5
FALSE_ALARM_RATE = 0.05
ALLOWED_AUDITS = 52
"""The audits that share `FALSE_ALARM_RATE`: a year of weekly ones. Then a new baseline is due."""
MOST_ADDED_RUNS = 5
"""By `audit --baseline`. Such a run is never again among the latest, where a slow drift shows."""

AuditDecision = Literal["stable", "drift", "inconclusive"]


class AnchorRun(Model):
    """One call for each anchor and order."""

    verdicts: dict[str, tuple[str, ...]]
    """For each criterion a line; for pairs two, in order ab and in order ba."""
    counted: int = Field(default=1, ge=1)
    """How many runs this stands for. A deterministic judge would only repeat itself."""


class Served(Model):
    """What the provider said had answered. Empty where it does not say."""

    models: tuple[str, ...] = ()
    system_fingerprints: tuple[str, ...] = ()


class Baseline(Model):
    recorded: datetime
    ids: tuple[str, ...]
    checksums: str = Field(default="", pattern=r"^[0-9a-f]*$")
    """Eight hexadecimal digits for each anchor, of the texts shown. Empty where it had none."""
    references: dict[str, str]
    """For each criterion, a line of the raters' references."""
    runs: tuple[AnchorRun, ...] = Field(min_length=1)
    served: Served = Served()


class AuditRecord(Model):
    time: datetime
    run: str
    decision: AuditDecision
    reason: str | None = None
    """Why the decision is not stable."""
    joins_baseline: bool = False
    """Made by `audit --baseline`."""
    renews: bool = True
    """False where it only read the dataset's old verdicts again, which puts off no audit."""
    runs: tuple[AnchorRun, ...] = ()
    """Empty where a verdict file only repeated runs that the certificate already holds."""
    served: Served = Served()
