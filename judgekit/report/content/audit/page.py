"""The sections of an audit's page, below its summary."""

from collections.abc import Iterator

from judgekit.report.content.audit.summary import shifts_table
from judgekit.report.content.blocks import (
    Axis,
    Cell,
    Chart,
    Forest,
    Gauge,
    PageBlock,
    Section,
    Table,
    Trend,
    decision_cell,
    estimate_cell,
)
from judgekit.report.content.run_page import usage_section
from judgekit.report.content.validation.criterion_page import criterion_blocks
from judgekit.schema.auditing import AuditResult, CriterionAudit, Signal
from judgekit.schema.phrases import count

_CHARTS = {
    "changed": ("Verdicts that differ from the baseline", "For the baseline, its own noise."),
    "agreement": ("Agreement with the reference", "On the anchor items."),
}


def audit_sections(result: AuditResult) -> Iterator[Section]:
    several = len(result.results) > 1
    for row in result.results:
        blocks = (*_history(row), *_moves(row, with_shifts=several))
        title = row.criterion if several else "The audits so far"
        yield Section(title, blocks, decision_cell(row.decision) if several else Cell(""))
    for fresh in result.gate:
        details = tuple(criterion_blocks(fresh, result.labelled_by, with_gate=several))
        yield Section(f"Fresh labels: {fresh.criterion}", details, decision_cell(fresh.decision))
    if result.usage:
        yield usage_section({result.judge: result.usage})


def _history(row: CriterionAudit) -> Iterator[PageBlock]:
    for field, (title, caption) in _CHARTS.items():
        if any(getattr(point, field) for point in row.history):
            yield Chart(title, Trend(row.history, field), caption)
    rows = tuple(
        (
            Cell(f"{point.time:%Y-%m-%d %H:%M}"),
            decision_cell(point.decision),
            estimate_cell(point.changed, share=True),
            estimate_cell(point.agreement, share=True),
        )
        for point in row.history
    )
    if rows:
        table = Table("", ("time (UTC)", "finding", "differs from the baseline", "agreement"), rows)
        yield Section("The history in figures", (table,), folded=True)


def _moves(row: CriterionAudit, with_shifts: bool) -> Iterator[PageBlock]:
    if with_shifts and row.shifts:
        yield shifts_table("Direction", row.shifts, row.scale)
    if row.signals:
        strongest: dict[str, Signal] = {}
        for signal in row.signals:
            strongest.setdefault(signal.finding, signal)
        yield Table(
            "What raised the alarm",
            ("finding", "over the last", "p-value", "alarm at"),
            tuple(
                (
                    Cell(signal.finding),
                    Cell(count(signal.audits, "audit")),
                    Cell(f"{signal.p_value:.1e}"),
                    Cell(f"{signal.alpha:.1e}"),
                )
                for signal in strongest.values()
            ),
            "The p-value is the chance that an unchanged judge would move so far. "
            "None is given as less than 1e-12.",
        )
    if row.slices:
        axis = Axis.of_rates([part.changed.high for part in row.slices])
        gauges = tuple(
            Gauge(
                f"{part.column}={part.value}",
                part.changed,
                estimate_cell(part.changed, share=True),
                axis,
                mark=row.changed.value if row.changed else None,
            )
            for part in row.slices
        )
        caption = (
            "The dashed line is the change on all anchors. These describe, and are not tested."
        )
        yield Forest("Change by slice", gauges, caption)
    if row.moved_items:
        table = Table(
            "",
            ("id", "order", "before", "now", "reference"),
            tuple(
                tuple(
                    Cell(word or "")
                    for word in (one.id, one.order, one.before, one.now, one.reference)
                )
                for one in row.moved_items
            ),
        ).without_blanks()
        shown = len({one.id for one in row.moved_items})
        title = f"Anchors with a verdict never seen before ({shown:,} of {row.moved:,})"
        yield Section(title, (table,), folded=len(row.moved_items) > 12)
    if row.humans and row.humans.score:
        yield shifts_table("The raters, then and now", {"score": row.humans.score}, row.scale)
