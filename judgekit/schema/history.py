"""What happened under a certificate, and under those that it replaced."""

from datetime import datetime
from typing import Literal

from judgekit.schema.base import Model
from judgekit.schema.certificate import AuditDecision
from judgekit.schema.estimate import Estimate

Measure = Literal["pass rate", "mean score", "win rate", "share"]


class HistoryEntry(Model):
    """An event. A score has an entry for each criterion, overall and for each system."""

    time: datetime
    run: str
    event: Literal["certificate", "audit", "withdrawal", "score", "monitor"]
    decision: str
    judge: str
    certificate_run: str
    """The run that issued the certificate in force."""
    judge_change: str | None = None
    """For a certificate, how its judge differs from that of the one before."""
    dataset: str | None = None
    criterion: str | None = None
    system: str | None = None
    measure: Measure | None = None
    category: str | None = None
    """On a categorical scale, the category whose share is given."""
    raw: Estimate | None = None
    corrected: Estimate | None = None
    raw_series: int | None = None
    corrected_series: int | None = None
    """One criterion's figures for one system can be compared only within a series."""
    reason: str | None = None
    """Why a figure is missing or stands alone, or an audit is not stable."""


class HistoryPoint(Model):
    """The baseline, or one audit, for a plot over time."""

    time: datetime
    run: str
    decision: AuditDecision | Literal["baseline"]
    agreement: Estimate | None
    changed: Estimate | None
    """Against the baseline. For the baseline itself it is the noise, `None` with one run."""
