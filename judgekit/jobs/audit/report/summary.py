"""What an audit says: whether the judge changed, by how much, and in which direction."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from judgekit.calibration.agreement.metrics import is_share
from judgekit.commands import quoted
from judgekit.jobs.audit.report.several import summarize_several
from judgekit.jobs.audit.result import GRAVEST_FIRST, AuditResult, CriterionAudit, Shift
from judgekit.report.blocks import (
    TONES,
    Axis,
    Block,
    Cell,
    Detail,
    Forest,
    Gauge,
    Step,
    Summary,
    Table,
    decision_cell,
    estimate_cell,
    top,
)
from judgekit.report.gates import check_gauge, gate_block, slice_words
from judgekit.report.gates import where as on_slice
from judgekit.report.text import capitalised, measured, number, one_line
from judgekit.report.wording import (
    CLEAR_BLOCKERS,
    cost_note,
    explained_step,
    labels_of,
    unanswered,
    unfinished,
    warning_lines,
)
from judgekit.schema.certificate import Served
from judgekit.schema.phrases import count, listed
from judgekit.schema.rubric import ScaleKind

_SCORES = {"binary": "pass rate", "ordinal": "mean score", "pairwise": "win rate of a"}
_MOST_CRITERIA = 4
_OF_CALLS = "These are of single calls, not of items; n counts the items."
_RARE = ("insufficient_rate", "invalid_rate")
_SHIFTS = {
    "agreement": "agreement with the raters",
    "insufficient_rate": "too little evidence",
    "invalid_rate": "unreadable replies",
    "first_position_rate": "picking the first shown",
}


def summarize_audit(result: AuditResult) -> Summary:
    if result.audits:
        return summarize_several(result, [*map(summarize_audit, result.audits)])
    anchor = "model-labelled anchor item" if result.labelled_by == "model" else "anchor item"
    subject = f"{result.judge} on {result.rubric}, {count(result.anchors, anchor)}"
    if not result.results:
        summary = unfinished(result, subject)
        if result.decision == "drift":
            where = f" at {result.endpoint}" if result.endpoint else ""
            summary = replace(summary, headline=f"The certificate no longer holds{where}.")
        step = explained_step(result.reason or "", result.next_command)
        return replace(summary, blocks=(), steps=(step,)) if result.next_command else summary
    rows = sorted(result.results, key=lambda row: GRAVEST_FIRST.index(row.decision))
    focus = rows[0]
    blocks: list[Block | Detail[Block]] = [Detail(_change_forest(result), _change_table(rows))]
    if focus.shifts:
        title = "Direction" + (f", on {focus.criterion}" if len(rows) > 1 else "")
        blocks.append(Detail(shifts_table(title, focus.shifts, focus.scale)))
    if result.gate:
        title = f"The gate on fresh labels: {result.gate_decision}"
        blocks.append(Detail(gate_block(result.gate, title), _gate_sentence(result)))
    steps = _steps(result)
    return Summary(
        decision=result.decision,
        subject=subject,
        headline=_headline(result),
        blocks=tuple(blocks),
        observations=tuple(_observations(result, focus)),
        warnings=warning_lines(result),
        steps=(*steps[:1], *map(Detail, steps[1:])),
        notes=tuple(map(Detail, (*_notes(result), *result.notes))),
        limits=tuple(_limits(result)),
    )


def _headline(result: AuditResult) -> str:
    changed = any(row.signals for row in result.results)
    if result.decision == "inconclusive":
        return f"This audit cannot tell whether {result.judge} has changed."
    if result.decision == "drift" and not changed and result.gate_decision == "fail":
        return f"{result.judge} fails its gate on the fresh labels."
    if not result.renews and result.decision == "stable" and result.called:
        return f"{result.judge} shows no change, but its recorded members were not asked again."
    if not result.renews and result.decision == "stable":
        return f"These verdicts were seen before, and say nothing of {result.judge} today."
    if result.kind == "replacement":
        finding = "judges differently" if result.decision == "drift" else "shows no difference"
        return f"{result.judge} {finding} from the certified {result.certified_judge}."
    if result.endpoint and result.decision == "drift":
        return f"At {result.endpoint}, {result.judge} judges differently from its certificate."
    if result.endpoint:
        return f"{result.judge} shows no difference at {result.endpoint}, which is now covered."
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
                f"{name}Calls that differ from the baseline",
                row.changed,
                estimate_cell(row.changed, share=True),
                axis,
                mark=row.noise.value if row.noise else None,
                status=decision_cell(row.decision),
                meaning="A share of single calls, not of items; n counts the items.",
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
                    meaning="How often two calls of the baseline differed.",
                )
            )
    return Forest("", tuple(gauges))


def _change_table(rows: Sequence[CriterionAudit]) -> Table:
    """The forest in a line for each criterion, the gravest first."""
    cells = tuple(
        (
            Cell(one_line(row.criterion, 14), TONES[row.decision]),
            estimate_cell(row.changed, share=True),
            estimate_cell(row.noise, share=True),
        )
        for row in rows
    )
    columns = ("", "calls unlike the baseline", "the judge's own noise")
    return top(Table("", columns, cells, optional=columns[2:]), _MOST_CRITERIA)


def _gate_sentence(result: AuditResult) -> str:
    opening = f"The gate on fresh labels: {result.gate_decision}"
    checks = (c for row in result.gate for c in row.gate if c.decision == result.gate_decision)
    check = next(checks, None)
    if check is None or check.estimate is None:
        return f"{opening}."
    gauge = check_gauge(check, check.metric, Axis(share=is_share(check.metric)))
    return f"{opening}; {check.metric}{on_slice(check)} {gauge.figure}, {gauge.needs}."


def shifts_table(
    title: str, shifts: Mapping[str, Shift], scale: ScaleKind, caption: str = _OF_CALLS
) -> Table:
    rows = []
    for key, shift in shifts.items():
        if key in _RARE and not shift.before.value and not shift.now.value:
            continue
        name, share = _figure(key, scale)
        rows.append(
            (
                Cell(name),
                estimate_cell(shift.before, share),
                estimate_cell(shift.now, share),
                estimate_cell(shift.change, share, signed=True),
            )
        )
    return Table(title, ("figure", "before", "now", "change"), tuple(rows), caption, ("before",))


def _observations(result: AuditResult, focus: CriterionAudit) -> Iterator[str | Detail[str]]:
    for row in result.results:
        where = f" on {row.criterion}" if len(result.results) > 1 else ""
        for finding in _criterion_observations(row, where):
            yield finding if row is focus else Detail(finding)
        if row.humans:  # a shift is among the warnings too
            moved = listed(row.humans.findings) or "no shift beyond chance"
            differing = measured(row.humans.changed, share=True)
            said = (
                f"Fresh references{where} differ from the certified ones on {differing}: {moved}."
            )
            yield Detail(said, if_room=said if row is focus else None)
    if focus.signals:
        yield from _directions(focus)
        if result.changed_file:
            where = f" on {focus.criterion}" if len(result.results) > 1 else ""
            yield f"{count(focus.moved, 'item')} changed{where}; see {result.changed_file}"
    if focus.signals and focus.slices:
        part = focus.slices[0]
        changed = f"{measured(part.changed, share=True)} of calls"
        yield Detail(
            f"Most clearly changed where {slice_words(part.column, part.value)}: {changed}."
        )
    yield from _probe_observations(result)
    if missing := unanswered(focus.counts):
        yield Detail(f"Anchors without a verdict: {missing}.")
    if result.version_changes and not focus.signals:
        yield f"Upgraded since the baseline: {'; '.join(result.version_changes)}."
    if result.provider_changed and not result.served_now.models:
        yield "The judge has another version, as when its Python file, or one beside it, is edited."
    elif result.provider_changed:
        yield (
            f"The provider now serves {_served(result.served_now)}; "
            f"before, it served {_served(result.served_before)}."
        )


def _probe_observations(result: AuditResult) -> Iterator[str | Detail[str]]:
    for criterion, checks in result.probes.items():
        for check in (each for each in checks if each.estimate):
            gauge = check_gauge(check, check.metric, Axis(share=is_share(check.metric)))
            where = f" on {criterion}" if len(result.results) > 1 else ""
            said = f"Probed{where}: {check.metric}{on_slice(check)} {gauge.figure}, {gauge.needs}."
            yield said if check.decision == "fail" else Detail(said)


def _criterion_observations(row: CriterionAudit, where: str) -> Iterator[str]:
    if row.signals:
        ways = list(dict.fromkeys(signal.finding for signal in row.signals))
        yield f"What changed{where}: {'; '.join(ways[:3])}."
    if row.detectable is not None:
        yield (
            f"A change{where} in {number(row.detectable, share=True)} of the anchors would have "
            "been seen four times in five."
        )


def _directions(row: CriterionAudit) -> Iterator[str]:
    """The one figure that moved most clearly, in a sentence. Agreement matters most."""
    moved = {k: s for k, s in row.shifts.items() if s.change.low > 0 or s.change.high < 0}
    key = "agreement" if "agreement" in moved else next(iter(moved), None)
    if key:
        shift, (name, share) = moved[key], _figure(key, row.scale)
        before, now = (number(each.value, share) for each in (shift.before, shift.now))
        change = measured(shift.change, share, signed=True)
        yield (
            f"{capitalised(name)} {'rose' if shift.change.value > 0 else 'fell'} from {before} to "
            f"{now}{' of calls' if share else ''}: {change}."
        )


def _figure(key: str, scale: ScaleKind) -> tuple[str, bool]:
    """A shift's name, and whether it is a share."""
    name = _SCORES.get(scale, key) if key == "score" else _SHIFTS.get(key, key)
    return name, key != "score" or scale != "ordinal"


def _served(served: Served) -> str:
    models, marks = listed(served.models) or "an unnamed model", listed(served.system_fingerprints)
    return f"{models} (fingerprint {marks})" if marks else models


def _steps(result: AuditResult) -> list[Step]:
    """The next one first."""
    steps, is_own = [], result.kind != "replacement"
    due, again = result.next_command, result.next_command or result.repeat_command
    if result.endpoint and result.decision == "drift":
        words = "Only scoring at this endpoint is refused. It needs a certificate of its own"
        steps.append(Step(f"{words}{':' if due else '.'}", due))
    elif result.gate_decision == "fail":
        words = "Scoring is refused until a judge passes the gate on labels like these."
        words += " Tune this one on some of them, and test it on the rest:" if due else ""
        steps.append(Step(words, due) if is_own else Step("This judge is no fit replacement."))
    elif result.decision == "drift":
        own = "Changed need not mean worse. Scoring is refused until you validate it again"
        words = own if is_own else "This judge needs a certificate of its own. Validate it"
        steps.append(Step(f"{words}{':' if due else '.'}", due))
    elif any(row.uneven_gap for row in result.results):
        words = "This renews nothing. Add the missing verdicts to the file, and audit it again."
        steps.append(explained_step(words, again))
    elif result.blockers:
        steps.append(
            explained_step(
                "Clear what blocks it, and run this." if again else CLEAR_BLOCKERS, again
            )
        )
    elif result.reason:
        steps.append(explained_step(result.reason, again))
    elif result.audits_used >= result.audits_allowed and due:
        steps.append(explained_step("Start a new baseline.", due))
    elif not result.renews:
        steps.append(
            explained_step("Judge the items again in your own system, and audit that.", again)
        )
    if is_own:
        words = "Commit the certificate, which now records this audit:"
        steps.append(Step(words, quoted(["git", "add", result.certificate])))
    return steps


def _notes(result: AuditResult) -> Iterator[str]:
    runs = count(result.baseline_runs, "baseline run")
    yield (
        f"Compared with {runs}; {result.audits_used} of the certificate's "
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
