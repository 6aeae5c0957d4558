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
    rows = [(audit, row) for audit in result.each_audit for row in audit.results]

    def title(audit: AuditResult, criterion: str) -> str:
        return f"{audit.name}: {criterion}" if result.audits else criterion

    for audit, row in rows:
        blocks = (*_history(row), *_moves(row, with_shifts=several))
        if several:
            yield Section(title(audit, row.criterion), blocks, decision_cell(row.decision))
        else:
            yield Section("The audits so far", blocks)
    for audit, fresh in ((one, row) for one in result.each_audit for row in one.gate):
        details = tuple(criterion_blocks(fresh, audit.labelled_by, with_gate=several))
        name = title(audit, fresh.criterion)
        yield Section(f"Fresh labels: {name}", details, decision_cell(fresh.decision))
    if result.usage:
        usages = {each.name: each.usage for each in result.audits if each.usage}
        yield usage_section(usages or {result.judge: result.usage})
    for audit, row in sorted(rows, key=lambda pair: pair[1].urgency):
        if row.moved:  # last, as they may fill the page
            on = f" on {title(audit, row.criterion)}" if several else ""
            yield Section(f"Items that changed{on}", tuple(_changed(audit, row, changed, text)))


def _changed(
    audit: AuditResult, row: CriterionAudit, changed: Sequence[ChangedRow], text: bool
) -> Iterator[PageBlock]:
    own = [
        each
        for each in changed
        if each["criterion"] == row.criterion
        and each.get("certificate") in (None, audit.certificate)
    ]
    some = "" if len(own) == row.moved else f" Here are {len(own):,} of them."
    file = f" All are in {audit.changed_file}, in full." if audit.changed_file else ""
    yield f"Verdicts that the baseline never gave for their item: {row.moved:,}.{some}{file}"
    raters = "model-labelled" if audit.labelled_by == "model" else "raters"
    yield from changed_blocks(own, False, text, raters)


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
