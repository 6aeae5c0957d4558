"""Any result, as the one set of sentences that terminal, Markdown and page share."""

from judgekit.report.content.audit.summary import summarize_audit
from judgekit.report.content.blocks import Summary
from judgekit.report.content.improve.summary import summarize_improvement
from judgekit.report.content.preview import summarize_preview
from judgekit.report.content.score.summary import summarize_score, with_sample_advice
from judgekit.report.content.validation.summary import summarize_validation
from judgekit.report.content.wording import unfinished
from judgekit.schema.auditing import AuditResult
from judgekit.schema.improving import ImproveResult
from judgekit.schema.results import Result
from judgekit.schema.runs import Manifest
from judgekit.schema.scoring import ScoreResult
from judgekit.schema.validation import ValidationResult


def summarize(result: Result, manifest: Manifest | None = None) -> Summary:
    """The next steps have commands only where the run's manifest is given."""
    if isinstance(result, ImproveResult):
        return summarize_improvement(result, manifest)
    if result.decision == "dry-run":
        summary = summarize_preview(result)
        return with_sample_advice(summary, result) if isinstance(result, ScoreResult) else summary
    if isinstance(result, ValidationResult):
        return summarize_validation(result, manifest)
    if isinstance(result, AuditResult):
        return summarize_audit(result)
    if isinstance(result, ScoreResult):
        return summarize_score(result, manifest)
    return unfinished(result, result.command)
