"""On a scale such as 0-100, a good judge seldom hits the raters' very number.

So a page has exact agreement only where it was gated, flagged or seen to move.
"""

from judgekit.calibration.agreement.metrics import METRICS
from judgekit.calibration.diagnostics.flagging import MOST_POINTS
from judgekit.report.content.validation.mistakes import is_long_scale
from judgekit.schema.auditing import AuditResult, CriterionAudit
from judgekit.schema.base import updated
from judgekit.schema.improving import ImproveResult
from judgekit.schema.results import Result
from judgekit.schema.runs import Manifest
from judgekit.schema.scoring import ScoreResult
from judgekit.schema.validation import CriterionResult, ValidationResult


def without_exact_agreement(result: Result, manifest: Manifest) -> Result:
    criteria = (each for judge in manifest.judges for each in judge.instrument.rubric.criteria)
    long = {each.name for each in criteria if len(each.values or ()) > MOST_POINTS}
    if isinstance(result, ValidationResult):
        gaps = (g for g in result.differences if g.criterion not in long or g.metric != "agreement")
        return updated(result, results=_rows(result.results), differences=tuple(gaps))
    if isinstance(result, ImproveResult) and result.validation:
        gains = tuple(
            updated(gain, agreement_difference=None)
            if gain.criterion in long and (gap := gain.agreement_difference) and gap.high >= 0
            else gain
            for gain in result.results
        )
        validation = without_exact_agreement(result.validation, manifest)
        return updated(result, results=gains, validation=validation)
    if isinstance(result, AuditResult):
        audits = tuple(_audit(row) if row.criterion in long else row for row in result.results)
        return updated(result, results=audits, gate=_rows(result.gate))
    if isinstance(result, ScoreResult):
        checks = (c for c in result.agreement if c.criterion not in long or c.change == "lower")
        return updated(result, agreement=tuple(checks))
    return result


def _rows(rows: tuple[CriterionResult, ...]) -> tuple[CriterionResult, ...]:
    flagged = {(row.criterion, part.column) for row in rows for part in row.slices if part.flagged}

    def bare(row: CriterionResult) -> CriterionResult:
        exact = {name for name, metric in METRICS.items() if metric.counts_exact_matches}
        idle = exact - {row.lead_metric, *(check.metric for check in row.gate)}
        return updated(
            row,
            metrics={key: value for key, value in row.metrics.items() if key not in idle},
            unavailable={key: why for key, why in row.unavailable.items() if key not in idle},
            slices=tuple(part for part in row.slices if (row.criterion, part.column) in flagged),
        )

    return tuple(bare(row) if is_long_scale(row) else row for row in rows)


def _audit(row: CriterionAudit) -> CriterionAudit:
    shift = row.shifts.get("agreement")
    if shift and not shift.change.low <= 0 <= shift.change.high:
        return row
    return updated(
        row,
        shifts={key: shift for key, shift in row.shifts.items() if key != "agreement"},
        history=tuple(updated(point, agreement=None) for point in row.history),
    )
