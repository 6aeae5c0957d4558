"""What an audit says: whether the judge changed, by how much, and in which direction."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from judgekit.calibration.agreement.metrics import is_share
from judgekit.commands import quoted
from judgekit.jobs.audit.report.several import summarize_several
from judgekit.jobs.audit.result import AuditResult, CriterionAudit, Shift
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
    cost_note,
    explained_step,
    labels_of,
    question_line,
    resume_step,
    unanswered,
    unfinished,
    warning_lines,
)
from judgekit.schema.assessment import GateCheck
from judgekit.schema.certificate import Served
from judgekit.schema.phrases import count, listed
from judgekit.schema.rubric import Rubric, ScaleKind
from judgekit.schema.runs import Manifest

_SCORES = {"binary": "pass rate", "ordinal": "mean score", "pairwise": "win rate of a"}
_MOST_CRITERIA, _MOST_TOLD = 4, 2
_OF_CALLS = "These are of single calls, not of items; n counts the items."
_RARE = ("insufficient_rate", "invalid_rate")
_SHIFTS = {
    "agreement": "agreement with the raters",
    "insufficient_rate": "too little evidence",
    "invalid_rate": "unreadable replies",
    "first_position_rate": "picking the first shown",
}


def summarize_audit(result: AuditResult, manifest: Manifest | None = None) -> Summary:
    summaries = list(map(_summarize_one, result.each_audit))
    for place, judge in enumerate(manifest.judges if manifest else ()):
        question = _question(result.each_audit[place], judge.instrument.rubric, bool(result.audits))
        summaries[place] = replace(summaries[place], context=(question,))
    return summarize_several(result, summaries) if result.audits else summaries[0]


def _question(result: AuditResult, rubric: Rubric, is_named: bool) -> str:
    """That of the criterion which the rest of the screen tells first."""
    rows = sorted(result.results, key=lambda row: row.urgency)
    failed = [row for row in result.gate if row.decision == "fail"]
    names = [row.criterion for row in rows if row.signals]
    names += [row.criterion for row in failed] + [row.criterion for row in rows]
    criterion = rubric.criterion((*names, *rubric.names)[0])
    return question_line(
        criterion, bool(criterion.question) and (is_named or len(rubric.names) > 1)
    )


def _summarize_one(result: AuditResult) -> Summary:
    anchor = "model-labelled anchor item" if result.labelled_by == "model" else "anchor item"
    subject = f"{result.judge} on {result.rubric}, {count(result.anchors, anchor)}"
    if not result.results:
        summary = unfinished(result, subject)
        if result.decision == "drift":
            where = f" at {result.endpoint}" if result.endpoint else ""
            summary = replace(summary, headline=f"The certificate no longer holds{where}.")
        if result.decision == "incomplete":
            return replace(summary, steps=(_again(result),))
        step = explained_step(result.reason or "", result.next_command or result.repeat_command)
        return replace(summary, blocks=(), steps=(step,))
    rows = sorted(result.results, key=lambda row: row.urgency)
    blocks: list[Block | Detail[Block]] = [Detail(_change_forest(result), _change_table(rows))]
    if len(rows) == 1 and rows[0].shifts:  # of several, each has its section of the page
        blocks.append(Detail(shifts_table("Direction", rows[0].shifts, rows[0].scale)))
    if result.gate:
        title = f"The gate on fresh labels: {result.gate_decision}"
        blocks.append(Detail(gate_block(result.gate, title), _gate_sentence(result)))
    steps = _steps(result)
    return Summary(
        decision=result.decision,
        subject=subject,
        headline=_headline(result),
        blocks=tuple(blocks),
        observations=tuple(_observations(result, rows)),
        warnings=warning_lines(result),
        steps=(*steps[:1], *map(Detail, steps[1:])),
        notes=tuple(map(Detail, (*_notes(result), *result.notes))),
        limits=tuple(_limits(result)),
    )


def _headline(result: AuditResult) -> str:
    changed = [row.criterion for row in result.results if row.signals]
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
        on = _on(result, *changed) if len(changed) < len(result.results) else ""
        return f"{result.judge} has changed since it was certified{on and ','}{on}."
    return f"{result.judge} shows no change since it was certified."


def _on(result: AuditResult, *criteria: str) -> str:
    return f" on {listed(criteria, 3)}" if criteria and len(result.results) > 1 else ""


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
            Cell(one_line(row.criterion, 24), TONES[row.decision]),
            estimate_cell(row.changed, share=True),
            estimate_cell(row.noise, share=True),
        )
        for row in rows
    )
    columns = ("", "calls that changed", "the judge's own noise")
    return top(Table("", columns, cells, optional=columns[2:]), _MOST_CRITERIA)


def _gate_sentence(result: AuditResult) -> str:
    opening = f"The gate on fresh labels: {result.gate_decision}"
    rows = [row for row in result.gate if row.decision == result.gate_decision]
    rows.sort(key=lambda row: row.weakness, reverse=True)
    opening += _on(result, *(row.criterion for row in rows))
    for row in rows[:1]:
        for check in row.gate:
            if check.decision == row.decision and check.estimate:
                return f"{opening}; {_check(check, _on(result, row.criterion) if rows[1:] else '')}"
    return f"{opening}."


def _check(check: GateCheck, on: str) -> str:
    gauge = check_gauge(check, check.metric, Axis(share=is_share(check.metric)))
    return f"{check.metric}{on}{on_slice(check)} {gauge.figure}, {gauge.needs}."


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


def _observations(
    result: AuditResult, rows: Sequence[CriterionAudit]
) -> Iterator[str | Detail[str]]:
    """`rows` are the gravest first. Each line names its criterion, where there are several."""
    drifted = [row for row in rows if row.signals]
    for place, row in enumerate(rows):
        on = _on(result, row.criterion)
        is_told = place < (_MOST_TOLD if row.signals else 1)
        for line in _criterion_observations(row, on):
            yield line if is_told else Detail(line, if_room=line if row.signals else None)
        yield from map(Detail, _criterion_details(row, on))
        if row.humans:  # a shift is among the warnings too
            moved = listed(row.humans.findings) or "no shift beyond chance"
            differing = measured(row.humans.changed, share=True)
            said = f"Fresh references{on} differ from the certified ones on {differing}: {moved}."
            yield Detail(said, if_room=said if is_told else None)
    if drifted and result.changed_file:
        first, *others = drifted
        sizes = [f"{count(first.moved, 'item')} changed{_on(result, first.criterion)}"]
        sizes += [f"{row.moved:,} on {row.criterion}" for row in others]
        yield f"{listed(sizes, 3)}{' criteria' if sizes[3:] else ''}; see {result.changed_file}"
    for criterion, checks in result.probes.items():
        for check in (each for each in checks if each.estimate):
            said = f"Probed{_on(result, criterion)}: {_check(check, '')}"
            yield said if check.decision == "fail" else Detail(said)
    if result.version_changes and not drifted:
        yield f"Upgraded since the baseline: {'; '.join(result.version_changes)}."
    if result.provider_changed and not result.served_now.models:
        yield "The judge has another version, as when its Python file, or one beside it, is edited."
    elif result.provider_changed:
        yield (
            f"The provider now serves {_served(result.served_now)}; "
            f"before, it served {_served(result.served_before)}."
        )


def _criterion_observations(row: CriterionAudit, on: str) -> Iterator[str]:
    if row.signals:
        yield " ".join([f"What changed{on}: {row.ways}.", *_directions(row)])
    if row.detectable is not None:
        yield (
            f"A change{on} in {number(row.detectable, share=True)} of the anchors would have "
            "been seen four times in five."
        )


def _criterion_details(row: CriterionAudit, on: str) -> Iterator[str]:
    for part in row.slices[:1] if row.signals else ():
        where, changed = slice_words(part.column, part.value), measured(part.changed, share=True)
        yield f"Most clearly changed{on} where {where}: {changed} of calls."
    if missing := unanswered(row.counts):
        yield f"Anchors without a verdict{on}: {missing}."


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
    text, command = _advice(result), result.next_command or result.repeat_command
    steps = [explained_step(text, command)] if text else []
    if result.kind != "replacement":
        text = "Commit the certificate, which now records this audit:"
        steps.append(Step(text, quoted(["git", "add", result.certificate])))
    return steps


def _advice(result: AuditResult) -> str | None:
    is_own, due = result.kind != "replacement", result.next_command
    if result.endpoint and result.decision == "drift":
        way = "It needs a certificate of its own." if due else "Use the certified one."
        return f"Only scoring at this endpoint is refused. {way}"
    if result.gate_decision == "fail" and not is_own:
        return "This judge is no fit replacement. Keep the certified one, or try another."
    if result.gate_decision == "fail":
        return (
            "Scoring is refused until a judge passes the gate on labels like these. Tune this one "
            "on some of them, and test it on the rest."
        )
    if result.decision == "drift" and not is_own:
        return "This judge needs a certificate of its own. Validate it."
    if result.decision == "drift":
        return (
            "Commit the certificate, which now refuses to score. Changed need not mean worse: "
            "validate the judge again."
        )
    if any(row.uneven_gap for row in result.results):
        return "This renews nothing. Add the missing verdicts to the file, and audit it again."
    if result.blockers:
        return "Validate it again." if due else "Clear what blocks it, and audit again."
    if due:
        return "Start a new baseline."
    return None if result.renews else "Judge the items again in your own system, and audit that."


def _again(result: AuditResult) -> Step:
    if result.called:
        return resume_step(result.repeat_command)
    return Step("Then audit the completed file.", result.repeat_command)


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
