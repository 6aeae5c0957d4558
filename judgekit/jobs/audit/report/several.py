"""What an audit of several certificates says: a row for each, and the words of the gravest."""

from collections.abc import Iterator, Sequence

from judgekit.commands import quoted
from judgekit.jobs.audit.result import GRAVEST_FIRST, AuditResult, CriterionAudit
from judgekit.report.blocks import (
    Cell,
    Detail,
    Step,
    Summary,
    Table,
    decision_cell,
    estimate_cell,
    shown,
    top,
)
from judgekit.report.wording import cost_note, warning_lines
from judgekit.schema.phrases import listed

_MOST_ROWS = 8
Told = tuple[AuditResult, Summary]


def summarize_several(result: AuditResult, summaries: Sequence[Summary]) -> Summary:
    """`summaries` are those of its `audits`, each as if it were alone."""
    told = sorted(
        zip(result.audits, summaries, strict=True),
        key=lambda pair: (GRAVEST_FIRST.index(pair[0].decision), not _needs_action(pair[0])),
    )
    urgent = [pair for pair in told if _needs_action(pair[0])]
    table = _table([audit for audit, _ in told])
    if len(urgent) == 1:
        headline = f"{urgent[0][0].name}: {urgent[0][1].headline}"
    elif urgent:
        headline = f"{len(urgent)} of the {len(told)} certificates need attention."
    else:
        headline = "No judge shows a change since it was certified."
    return Summary(
        decision=result.decision,
        subject=f"{len(told)} certificates",
        headline=headline,
        context=told[0][1].context,
        blocks=(Detail(table, top(table, _MOST_ROWS), if_room=table),),
        observations=tuple(_observations(told, len(urgent))),
        warnings=warning_lines(result),
        steps=tuple(_steps(result, urgent)),
        notes=tuple(map(Detail, (*cost_note(result.usage), *result.notes))),
        limits=tuple(dict.fromkeys(limit for each in summaries for limit in each.limits)),
    )


def _needs_action(audit: AuditResult) -> bool:
    return audit.decision != "stable" or not audit.renews or bool(audit.next_command)


def _table(audits: Sequence[AuditResult]) -> Table:
    """A row for each criterion that is not stable, or else one for the certificate."""
    rows = []
    for audit in audits:
        ranked = sorted(audit.results, key=lambda row: row.urgency)
        unstable: list[CriterionAudit | None] = [row for row in ranked if row.decision != "stable"]
        for row in unstable or [next(iter(ranked), None)]:
            cells = {
                "certificate": Cell(audit.name),
                "decision": decision_cell(row.decision if row and unstable else audit.decision),
                "criterion": Cell(row.criterion if row else ""),
                "calls that changed": estimate_cell(row.changed if row else None, share=True),
                "the judge's own noise": estimate_cell(row.noise if row else None, share=True),
                "fresh labels": decision_cell(audit.gate_decision or ""),
            }
            rows.append(tuple(cells.values()))
    is_plain = all(len(audit.results) < 2 for audit in audits)
    spare = ("the judge's own noise", *(["criterion"] if is_plain else []))
    return Table("", tuple(cells), tuple(rows), optional=spare).without_blanks()


def _observations(told: Sequence[Told], urgent: int) -> Iterator[str | Detail[str]]:
    """The first `urgent` audits are told in brief, and the others only in the details."""
    for place, (audit, summary) in enumerate(told):
        if place < urgent > 1 or (audit.kind == "replacement" and place >= urgent):
            yield f"{audit.name}: {summary.headline}"
        if place < urgent and audit.decision == "incomplete" and audit.reason:
            yield f"{audit.name}: {audit.reason}"
        brief = shown(summary.observations, verbose=False) if place < urgent else []
        for line in shown(summary.observations):
            said = line if place < urgent == 1 else f"{audit.name}: {line}"
            yield Detail(said, if_room=said if line in brief else None)
    if any(audit.gate for audit, _ in told):
        bare = [audit.name for audit, _ in told if audit.results and not audit.gate]
        yield from [f"No fresh label is on the criteria of {listed(bare)}."] if bare else ()


def _steps(result: AuditResult, urgent: Sequence[Told]) -> Iterator[Step | Detail[Step]]:
    steps = [
        Step(f"{audit.name}: {step.text}", step.command) if len(urgent) > 1 else step
        for audit, summary in urgent
        for step in shown(summary.steps)[:1]
    ]
    yield from steps
    if own := [a.certificate for a in result.audits if a.results and a.kind != "replacement"]:
        commit = Step(
            "Commit the certificates, which now record this audit:", quoted(["git", "add", *own])
        )
        yield Detail(commit) if steps else commit
