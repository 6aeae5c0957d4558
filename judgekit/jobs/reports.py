"""Any job's result as a report: the summary that every renderer shares, and the page."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from judgekit.calibration.agreement.metrics import METRICS
from judgekit.calibration.diagnostics.flagging import MOST_POINTS
from judgekit.jobs.audit.report.page import audit_sections
from judgekit.jobs.audit.report.summary import summarize_audit
from judgekit.jobs.audit.result import AuditResult, CriterionAudit
from judgekit.jobs.improve.report.summary import summarize_improvement
from judgekit.jobs.improve.result import ImproveResult
from judgekit.jobs.monitor.report import monitor_sections, summarize_monitor
from judgekit.jobs.monitor.result import MonitorResult
from judgekit.jobs.score.report.page import score_sections
from judgekit.jobs.score.report.summary import summarize_score, with_sample_advice
from judgekit.jobs.score.result import ScoreResult
from judgekit.jobs.validate.report.judges import featured, judge_rows
from judgekit.jobs.validate.report.page import validation_sections
from judgekit.jobs.validate.report.paraphrases import Row, paraphrase_section
from judgekit.jobs.validate.report.summary import summarize_validation
from judgekit.jobs.validate.result import ValidationResult
from judgekit.report.blocks import Section, Summary, shown
from judgekit.report.changed_items import ChangedRow
from judgekit.report.mistakes import is_long_scale
from judgekit.report.preview import summarize_preview
from judgekit.report.wording import unfinished
from judgekit.schema.assessment import CriterionResult, ItemCard
from judgekit.schema.base import updated
from judgekit.schema.findings import READ, WRITTEN_BACK
from judgekit.schema.results import Result
from judgekit.schema.runs import Manifest


def summarize(result: Result, manifest: Manifest | None = None) -> Summary:
    """The next steps have commands only where the run's manifest is given."""
    summary = _summary(result, manifest)
    lines = [each.message for each in result.findings if each.code in (READ, WRITTEN_BACK)]
    others = (note for note in summary.notes if not {*shown([note])} & {*lines})
    return replace(summary, notes=(*lines, *others))


def _summary(result: Result, manifest: Manifest | None) -> Summary:
    if isinstance(result, ImproveResult):
        return summarize_improvement(result, manifest)
    if result.decision == "dry-run":
        summary = summarize_preview(result)
        return with_sample_advice(summary, result) if isinstance(result, ScoreResult) else summary
    if isinstance(result, ValidationResult):
        return summarize_validation(result, manifest)
    if isinstance(result, AuditResult):
        return summarize_audit(result, manifest)
    if isinstance(result, ScoreResult):
        return summarize_score(result, manifest)
    if isinstance(result, MonitorResult):
        return summarize_monitor(result)
    return unfinished(result, result.command)


def report_page(
    result: Result,
    manifest: Manifest,
    disagreements: Sequence[ItemCard] = (),
    text: bool = True,
    changed: Sequence[ChangedRow] = (),
    paraphrases: Sequence[Row] = (),
) -> str:
    """`text=False` leaves out item text, the judge's reasoning and the prompts."""
    from judgekit.report.render.html import render_page

    if isinstance(result, MonitorResult):  # each alarm's section has its own items
        summary = summarize_monitor(result, for_page=True).in_full()
        sections = list(monitor_sections(result, disagreements, text))
        return render_page(summary, sections, result, manifest, text, (), (), None)
    result = without_exact_agreement(result, manifest)
    if isinstance(result, ValidationResult) and not text:
        result = result.without_reasoning()
    elif isinstance(result, ImproveResult) and result.validation and not text:
        validation = result.validation.without_reasoning()
        result = updated(result, validation=validation, rubric_diff=None)
    # What got worse has a section, with the texts that the summary's table lacks.
    brief = result.with_worse_items(lambda _: None) if isinstance(result, ScoreResult) else result
    summary = summarize(brief, manifest).in_full()
    if isinstance(result, ImproveResult) and result.validation:  # the rest is about its winner
        result = updated(result.validation, command=result.command)
    rows = result.results if isinstance(result, ValidationResult) else ()
    if result.decision == "incomplete":  # its missing replies are no disagreements
        disagreements, rows = (), ()
    sections, first = list(_sections(result, manifest, changed, text)), _first_judge(result)
    if isinstance(result, ValidationResult):  # before the last, which is on cost
        sections[-1:-1] = paraphrase_section(result, paraphrases, first, text)
    failing = result.failing if isinstance(result, ScoreResult) and disagreements else 0
    return render_page(
        summary, sections, result, manifest, text, disagreements, rows, first, failing
    )


def without_exact_agreement(result: Result, manifest: Manifest) -> Result:
    """On a scale such as 0-100, a good judge seldom gives the raters' exact number. So a page has
    exact agreement there only where it was gated, flagged or seen to move."""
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
        rows = tuple(_audit(row) if row.criterion in long else row for row in result.results)
        audits = tuple(without_exact_agreement(each, manifest) for each in result.audits)
        return updated(result, results=rows, gate=_rows(result.gate), audits=audits)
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


def _sections(
    result: Result, manifest: Manifest, changed: Sequence[ChangedRow], text: bool
) -> Iterator[Section]:
    if isinstance(result, ValidationResult):
        yield from validation_sections(result, manifest)
    elif isinstance(result, AuditResult):
        yield from audit_sections(result, changed, text)
    elif isinstance(result, ScoreResult):
        yield from score_sections(result, manifest, changed, text)


def _first_judge(result: Result) -> str | None:
    if isinstance(result, ValidationResult) and (judges := judge_rows(result)):
        return featured(result, judges).name
    return None
