"""What `improve` says: whether the judge got better or cheaper, and whether it passes the gate."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from judgekit.jobs.improve.report.changes import changes_block
from judgekit.jobs.improve.report.next_steps import improve_steps
from judgekit.jobs.improve.result import EXAMPLES_NOT_TRIED, CriterionGain, ImproveResult, Saving
from judgekit.jobs.validate.report.summary import summarize_validation
from judgekit.report.blocks import (
    Block,
    Cell,
    Detail,
    Summary,
    Table,
    Verbatim,
    decision_cell,
    estimate_cell,
    top,
)
from judgekit.report.gates import needs
from judgekit.report.preview import summarize_preview
from judgekit.report.text import capitalised, measured, money, percent, sentence
from judgekit.report.wording import labelled_word, unfinished, warning_lines
from judgekit.schema.assessment import CriterionResult
from judgekit.schema.base import updated
from judgekit.schema.estimate import Estimate
from judgekit.schema.phrases import count, listed
from judgekit.schema.runs import Manifest

_METHODS = {
    "examples": "worked examples",
    "guidelines": "new guidelines",
    "judge": "another of the judges",
    "cut": "a fitted cut",
    "remap": "a remap of the scale",
    "panel": "a panel",
    "cascade": "a cascade",
}
_GATE = {
    "pass": "It passes the gate",
    "fail": "It fails the gate",
    "inconclusive": "These labels cannot tell whether it passes the gate",
}
_MOST_ROWS = 4


def summarize_improvement(result: ImproveResult, manifest: Manifest | None) -> Summary:
    if result.decision == "dry-run":
        return _dry_run(result)
    if result.validation is None or result.decision == "incomplete":
        summary = unfinished(result, f"improving {result.first_judge} on {result.dataset}")
        return replace(summary, steps=improve_steps(result, manifest))
    whole = {"command": result.command, "calls_made": result.calls_made, "paid": result.paid}
    gate = summarize_validation(updated(result.validation, **whole), manifest)
    changed = [gain for gain in result.results if gain.method != "none"]
    rows = result.validation.results
    blocks: list[Block | Detail[Block]] = [_table(result, rows)] if changed else []
    blocks += [*changes_block(result), *gate.blocks]
    if result.rubric_diff:
        diff = Verbatim(f"What {result.rubric_file} changes", result.rubric_diff)
        blocks.append(Detail(diff, if_room=diff))
    named = [row.criterion for row in rows if row.decision == result.decision]
    on = f" on {listed(named, 3)}" if 0 < len(named) < len(rows) else ""
    items = count(result.test_items, f"{labelled_word(result.validation.labelled_by)} test item")
    details = (each if isinstance(each, Detail) else Detail(each) for each in gate.observations)
    return Summary(
        decision=result.decision,
        subject=f"{result.judge} on {result.dataset}, {items}",
        headline=f"{_headline(result, changed)} {_GATE[result.decision]}{on}.",
        context=gate.context,
        blocks=tuple(blocks),
        observations=(*_observations(result, changed), *details),
        warnings=warning_lines(result.with_findings(*result.validation.criterion_findings)),
        steps=improve_steps(result, manifest),
        notes=(
            *_notes(result, changed),
            *(each if isinstance(each, Detail) else Detail(each) for each in gate.notes),
        ),
        limits=gate.limits,
    )


def _dry_run(result: ImproveResult) -> Summary:
    summary = summarize_preview(result)
    reach = (
        f"It would tune on {result.dev_items:,} dev items and test once on {result.test_items:,}, "
        f"which can show a gain of about {100 * result.detectable_gain:.0f} points of agreement, "
        "or more where items come in groups."
    )
    headline = summary.headline.replace("would make", "would make at most", 1)
    paying = any(preview.calls > preview.cached for preview in result.previews)
    return replace(
        summary,
        headline=headline if paying else summary.headline,
        observations=(reach, *(str(f) for f in result.findings if f.code.startswith("examples_"))),
    )


def _headline(result: ImproveResult, changed: Sequence[CriterionGain]) -> str:
    if not changed:
        nothing, judge = f"Nothing {'was saved' if result.margin else 'helped'}", result.first_judge
        return (
            f"{nothing} {judge}."
            if result.decision == "fail" and not result.margin
            else f"{nothing}: keep {judge}."
        )
    if result.margin is not None:
        return (
            f"{_escalation(result)}{'' if result.improved else ', but test shows no gain in that'}."
        )
    names = dict.fromkeys(method for gain in changed for method in gain.method.split("+"))
    how = listed(_METHODS[name] for name in names)
    if worse := [gain.criterion for gain in _moved(changed, up=False)]:
        on = f", on {listed(worse, 3)}" if len(result.results) > 1 else ""
        return f"{capitalised(how)} looked better on dev, but did worse on the test split{on}."
    if not result.improved:
        return f"{capitalised(how)} looked better on dev, but the test split does not establish it."
    if all(gain.before is None for gain in changed):
        return f"With {how}, there are verdicts where {result.first_judge} gave only scores."
    better, total = len(_moved(changed, up=True)), len(result.results)
    where = f" on {better} of {total} criteria" if total > 1 else ""
    return f"With {how}, the judge agrees better with the raters{where}."


def _escalation(result: ImproveResult) -> str:
    if (rate := _escalated_rate(result)) is None:
        return f"No cascade is needed: {result.judge} alone can replace {result.first_judge}"
    if not rate.value:
        return f"The cascade handed on no test item, and so was just {result.cheap_judge}"
    return f"The cascade calls {result.first_judge} on {percent(rate.value)} of the items"


def _escalated_rate(result: ImproveResult) -> Estimate | None:
    """An item is handed on whole, so the criterion with the most labels knows it best."""
    rates = (gain.escalated_rate for gain in result.results if gain.escalated_rate)
    return max(rates, key=lambda rate: rate.n, default=None)


def _moved(gains: Sequence[CriterionGain], up: bool) -> list[CriterionGain]:
    return [
        gain
        for gain in gains
        if gain.established and (gain.difference is None or gain.difference.value > 0) == up
    ]


def _table(result: ImproveResult, gated: Sequence[CriterionResult]) -> Block | Detail[Block]:
    rows = tuple(
        (
            Cell(gain.criterion),
            estimate_cell(gain.before, reason="none"),
            estimate_cell(gain.after, reason="none"),
            _difference(gain),
            decision_cell(row.decision),
        )
        for gain, row in zip(result.results, gated, strict=True)
    )
    metrics = listed(dict.fromkeys(gain.metric for gain in result.results))
    title = f"{capitalised(metrics.replace('_', ' '))} on test, against {result.first_judge}"
    columns = ("criterion", "before", "after", "difference", "gate")
    table = Table(title, columns, rows, " ".join(_caption(result)), optional=("before",))
    if len(rows) == 1:
        return replace(table.without("criterion", "gate"), optional=("after",))  # the gate has it
    if (
        len(limits := {needs(c, False) for row in gated for c in row.gate if c.metric == metrics})
        == 1
    ):
        table = replace(table, title=f"{title}; the gate {limits.pop()}")
    worst = sorted(zip(gated, rows, strict=True), key=lambda pair: pair[0].weakness, reverse=True)
    brief = top(replace(table, rows=tuple(row for _, row in worst)), _MOST_ROWS)
    return Detail(table, brief, if_room=table)


def _difference(gain: CriterionGain) -> Cell:
    if gain.method == "none":
        return Cell("unchanged", "faint")
    cell = estimate_cell(gain.difference, reason="none", against=0.0, signed=True)
    if gain.established and gain.difference:
        return replace(cell, tone="good" if gain.difference.value > 0 else "bad")
    return cell


def _caption(result: ImproveResult) -> Iterator[str]:
    for reason in dict.fromkeys(gain.reason for gain in result.results if gain.reason):
        named = [gain.criterion for gain in result.results if gain.reason == reason]
        on = f" on {listed(named)}" if len(result.results) > 1 else ""
        yield f"There is no difference to give{on}: {reason}."
    changed = [gain for gain in result.results if gain.method != "none"]
    doubtful = [
        gain.criterion
        for gain in changed
        if gain.difference
        and not gain.established
        and gain.difference.low * gain.difference.high > 0
    ]
    if doubtful:
        causes = [f"{len(changed)} criteria changed"] if len(changed) > 1 else []
        causes += [f"these test labels have had {result.look} tries"] if result.look > 1 else []
        yield (
            f"On {listed(doubtful)} the interval excludes 0, yet establishes nothing: "
            f"{listed(causes)}, which takes a wider one."
        )


def _observations(
    result: ImproveResult, changed: Sequence[CriterionGain]
) -> Iterator[str | Detail[str]]:
    several = len(result.results) > 1
    for gain in changed:
        if gap := gain.agreement_difference:
            where = f" on {gain.criterion}" if several else ""
            change = measured(gap, True, signed=True, against=-(result.margin or 0))
            line = f"Plain agreement{where} changed by {change}."
            yield Detail(line) if several and gap.value > 0 else line
    if changed and result.margin is not None:
        rate = _escalated_rate(result)
        share = f"Escalated: {measured(rate, share=True)}. " if rate else ""
        yield (
            f"{share}Dev showed, with 95% confidence, that this loses at most "
            f"{100 * result.margin:g} points of agreement."
        )
    if result.saving:
        line = _saving(result.saving)
        yield Detail(line, if_room=line) if result.saving.before is None else line
    for trial in (trial for trial in result.trials if not trial.kept):
        line = sentence(f"Not kept, {_METHODS[trial.method]}: {trial.reason}")
        yield Detail(line, if_room=None if result.improved else line)


def _saving(saving: Saving) -> str:
    if saving.before is None or saving.expensive is None:
        return "The money saved is unknown, since the expensive judge's calls have no known cost."
    if saving.saved is None:
        return (
            f"For 1,000 items, the expensive judge costs {money(saving.expensive)} and not "
            f"{money(saving.before)}. The cheap judge's own cost is unknown, and comes on top."
        )
    now = saving.before - saving.saved
    costs = f"1,000 items cost {money(now)}, against {money(saving.before)}"
    return f"{costs}: " + (f"{money(saving.saved)} saved." if saving.saved > 0 else "no saving.")


def _notes(result: ImproveResult, changed: Sequence[CriterionGain]) -> Iterator[str]:
    yield f"Tuned on {result.dev_items:,} dev items, which are in no figure here."
    if changed and not result.certificate:
        yield f"The new judge is in {result.judge_file}, without the certificate that score needs."
    if changed and not result.improved and not result.margin:
        yield (
            f"{result.test_items:,} test labels can show a gain of about "
            f"{100 * result.detectable_gain:.0f} points of agreement. A smaller one takes more."
        )
    shared = result.validation.notes if result.validation else ()
    if result.decision != "pass":  # then the offer is a step
        shared += tuple(str(each) for each in result.findings if each.code == EXAMPLES_NOT_TRIED)
    yield from (note for note in result.notes if note not in shared)
