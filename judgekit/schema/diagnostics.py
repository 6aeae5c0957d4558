"""Findings on how a judge goes wrong. None decides the gate unless a rubric names it."""

from judgekit.schema.base import Model
from judgekit.schema.estimate import Estimate


class Diagnostic(Model):
    key: str
    title: str
    meaning: str
    """One sentence on how to read the number."""
    estimate: Estimate | None
    reason: str | None = None
    """Why there is no estimate, such as too little data."""
    neutral: float | None = None
    """What a fair judge would show; `None` where the figure only describes."""
    flagged: bool = False
    """Further from neutral than noise explains, allowing for the number of diagnostics."""


class ReliabilityBin(Model):
    confidence: float
    agreement: Estimate


class Reliability(Model):
    """How far a judge's probabilities can be taken at their word."""

    brier: Estimate
    bins: tuple[ReliabilityBin, ...]
    recalibrated_brier: Estimate | None
    recalibrated_bins: tuple[ReliabilityBin, ...]


class AltTest(Model):
    """The alternative annotator test of Calderon et al. (2025), with all criteria pooled."""

    epsilon: float
    raters: int
    winning_rate: float
    advantage_probability: Estimate
    passed: bool
