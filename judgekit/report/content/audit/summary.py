"""What an audit says: whether the judge changed, by how much, and in which direction."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace

from judgekit.report.content.blocks import (
    Axis,
    Block,
    Cell,
    Forest,
    Gauge,
    Step,
    Summary,
    Table,
    decision_cell,
    estimate_cell,
)
from judgekit.report.content.gates import gate_block
from judgekit.report.content.text import measured, number
from judgekit.report.content.wording import cost_note, labels_of, unanswered, unfinished
from judgekit.schema.auditing import AuditResult, CriterionAudit, Shift
from judgekit.schema.certificate import Served
from judgekit.schema.commands import FRESH_VERDICTS, command
from judgekit.schema.phrases import count, listed
from judgekit.schema.rubric import ScaleKind

_SCORES = {"binary": "pass rate", "ordinal": "mean score", "pairwise": "win rate of a"}
_RARE = ("insufficient_rate", "invalid_rate")
_SHIFTS = {
    "agreement": "calls that agree",
    "insufficient_rate": "insufficient",
    "invalid_rate": "unreadable",
    "first_position_rate": "picks the first",
}


def summarize_audit(result: AuditResult) -> Summary:
    subject = f"{result.judge} on {result.rubric}, {count(result.anchors, 'anchor item')}"
    if not result.results:
        summary = unfinished(result, subject)
        steps = (Step(result.reason or "", result.next_command),)
        return replace(summary, blocks=(), steps=steps) if result.next_command else summary
    focus = next((row for row in result.results if row.signals), result.results[0])
    blocks: list[Block] = [_change_forest(result)]
    if focus.shifts:
        title = "Direction" + (f", on {focus.criterion}" if len(result.results) > 1 else "")
        blocks.append(shifts_table(title, focus.shifts, focus.scale))
    if result.gate:
        blocks.append(gate_block(result.gate, f"The gate on fresh labels: {result.gate_decision}"))
    return Summary(
        decision=result.decision,
        subject=subject,
        headline=_headline(result),
        blocks=tuple(blocks),
        findings=tuple(_findings(result, focus)),
        warnings=result.warnings,
        steps=tuple(_steps(result)),
        notes=(*_notes(result), *result.notes),
        limits=tuple(_limits(result)),
    )


def _headline(result: AuditResult) -> str:
    changed = any(row.signals for row in result.results)
    if result.decision == "inconclusive":
        return f"This audit cannot tell whether {result.judge} has changed."
    if result.decision == "drift" and not changed and result.gate_decision == "fail":
        return f"{result.judge} fails its gate on the fresh labels."
    if not result.renews:
        return f"These verdicts were seen before, and say nothing of {result.judge} today."
    if result.kind == "replacement":
        finding = "judges differently" if result.decision == "drift" else "shows no difference"
        return f"{result.judge} {finding} from the certified {result.certified_judge}."
    if result.decision == "drift":
        return f"{result.judge} has changed since it was certified."
    return f"{result.judge} shows no change since it was certified."


def _change_forest(result: AuditResult) -> Forest:
    rows = result.results
    axis = Axis.of_rates([2 * one.high for row in rows for one in (row.changed, row.noise) if one])
    gauges = []
    for row in rows:
        name = f"{row.criterion}: " if len(rows) > 1 else ""
        gauges.append(
            Gauge(
                f"{name}Differs from the baseline",
                row.changed,
                estimate_cell(row.changed, share=True),
                axis,
                mark=row.noise.value if row.noise else None,
                status=decision_cell(row.decision),
                meaning="How often a verdict is not what it was then.",
            )
        )
        if row.noise:
            gauges.append(
                Gauge(
                    f"{name}Its own noise",
                    row.noise,
                    estimate_cell(row.noise, share=True),
                    axis,
                    mark=row.noise.value,
                    meaning="How often two baseline runs differed.",
                )
            )
    return Forest("", tuple(gauges))


def shifts_table(title: str, shifts: Mapping[str, Shift], scale: ScaleKind) -> Table:
    rows = []
    for key, shift in shifts.items():
        if key in _RARE and not shift.before.value and not shift.now.value:
            continue
        share = key != "score" or scale != "ordinal"
        rows.append(
            (
                Cell(_SCORES.get(scale, key) if key == "score" else _SHIFTS.get(key, key)),
                estimate_cell(shift.before, share),
                estimate_cell(shift.now, share),
                estimate_cell(shift.change, share, signed=True),
            )
        )
    return Table(title, ("figure", "before", "now", "change"), tuple(rows), optional=("before",))


def _findings(result: AuditResult, focus: CriterionAudit) -> Iterator[str]:
    for row in result.results:
        where = f" on {row.criterion}" if len(result.results) > 1 else ""
        if row.detectable is not None:
            yield (
                f"A change{where} in {number(row.detectable, share=True)} of the anchors would "
                "have been seen four times in five."
            )
        if row.humans:
            moved = listed(row.humans.findings) or "no shift beyond chance"
            differing = measured(row.humans.changed, share=True)
            yield f"Fresh references{where} differ from the certified ones on {differing}: {moved}."
    if focus.signals and focus.moved:
        ids = listed(list(dict.fromkeys(item.id for item in focus.moved_items))[:3])
        yield f"{count(focus.moved, 'anchor')} got a verdict never seen before, such as {ids}."
    if focus.signals and focus.slices:
        part = focus.slices[0]
        changed = measured(part.changed, share=True)
        yield f"Most clearly changed: {part.column}={part.value}, {changed}."
    if missing := unanswered(focus.counts):
        yield f"Anchors without a verdict: {missing}."
    if result.provider_changed and not result.served_now.models:
        yield "The judge has another version, as when its Python file, or one beside it, is edited."
    elif result.provider_changed:
        yield (
            f"The provider now serves {_served(result.served_now)}; "
            f"before, it served {_served(result.served_before)}."
        )


def _served(served: Served) -> str:
    models, marks = listed(served.models) or "an unnamed model", listed(served.system_fingerprints)
    return f"{models} (fingerprint {marks})" if marks else models


def _steps(result: AuditResult) -> Iterator[Step]:
    if result.reason or result.next_command:
        yield Step(result.reason or "Start a new baseline:", result.next_command)
    if not result.renews:
        yield Step(
            "Judge the anchors again in your own system, and audit those verdicts:",
            command("audit", result.certificate, "--verdicts", FRESH_VERDICTS),
        )
    if result.kind != "replacement":
        yield Step(
            "Commit the certificate, which now records this audit:",
            shlex.join(["git", "add", result.certificate]),
        )


def _notes(result: AuditResult) -> Iterator[str]:
    runs = count(result.baseline_runs, "baseline run")
    yield (
        f"Held against {runs}; {result.audits_used} of the certificate's "
        f"{result.audits_allowed} audits are used."
    )
    if result.kind == "replacement":
        yield f"The certificate, {result.certificate}, is left as it was."
    yield f"Agreement is with the {labels_of(result.labelled_by)}."
    if not result.provider_changed and result.served_now.models:
        yield f"The provider still serves {_served(result.served_now)}."
    yield from cost_note(result.usage)


def _limits(result: AuditResult) -> Iterator[str]:
    if result.decision == "drift":
        yield "That the judge got worse. Drift means changed; validating it again shows more."
    else:
        yield "That nothing changed. A small change, or one on other items, can go unseen."
    if not result.gate:
        yield "That the judge suits today's traffic. The anchors are the items it was certified on."
    if any(row.noise is None for row in result.results):
        yield "How much of the difference is the judge's own noise. The baseline has one run."
