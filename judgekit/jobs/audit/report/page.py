"""The sections of an audit's page, below its summary."""

from collections.abc import Iterator, Sequence

from judgekit.certificates.drift.alarm import Signal
from judgekit.jobs.audit.report.summary import shifts_table
from judgekit.jobs.audit.result import AuditResult, CriterionAudit
from judgekit.report.blocks import (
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
from judgekit.report.changed_items import ChangedRow, changed_blocks
from judgekit.report.criterion import criterion_blocks
from judgekit.report.gates import slice_words
from judgekit.report.run_page import usage_section
from judgekit.schema.phrases import count

_CHARTS = {
    "changed": ("Calls that differ from the baseline", "At the baseline, the judge's own noise."),
    "agreement": ("Calls that agree with the raters", "On the anchor items."),
}


def audit_sections(
    result: AuditResult, changed: Sequence[ChangedRow] = (), text: bool = True
) -> Iterator[Section]:
    several = len(result.results) > 1 or bool(result.audits)
    owners = (audit.name for audit in result.each_audit for _ in audit.results)
    for row, owner in zip(result.results, owners, strict=True):
        blocks = (*_history(row), *_moves(row, with_shifts=several))
        title = row.criterion if several else "The audits so far"
        title = f"{owner}: {row.criterion}" if result.audits else title
        yield Section(title, blocks, decision_cell(row.decision) if several else Cell(""))
    for fresh in result.gate:
        details = tuple(criterion_blocks(fresh, result.labelled_by, with_gate=several))
        yield Section(f"Fresh labels: {fresh.criterion}", details, decision_cell(fresh.decision))
    if result.usage:
        usages = {each.name: each.usage for each in result.audits if each.usage}
        yield usage_section(usages or {result.judge: result.usage})
    if any(row.moved for row in result.results):  # last, as it may fill the page
        yield Section("Items that changed", tuple(_changed(result, changed, text)))


def _changed(result: AuditResult, rows: Sequence[ChangedRow], text: bool) -> Iterator[PageBlock]:
    moved = sum(row.moved for row in result.results)
    some = "" if len(rows) == moved else f" Here are {len(rows):,} of them."
    file = f" All are in {result.changed_file}, in full." if result.changed_file else ""
    yield f"Verdicts that the baseline never gave for their item: {moved:,}.{some}{file}"
    raters = "model-labelled" if result.labelled_by == "model" else "raters"
    yield from changed_blocks(rows, len(result.results) > 1, text, raters)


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
        table = Table("", ("time (UTC)", "finding", "calls that differ", "calls that agree"), rows)
        if not any(point.agreement for point in row.history):
            table = table.without("calls that agree")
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
            "Those below 1e-12 are shown as 1e-12.",
        )
    if row.slices:
        axis = Axis.of_rates([part.changed.high for part in row.slices])
        gauges = tuple(
            Gauge(
                slice_words(part.column, part.value),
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
    if row.humans and row.humans.score:
        yield shifts_table("The raters, then and now", {"score": row.humans.score}, row.scale, "")
