"""What a score says: the corrected figure beside the raw one, overall and for each system."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from judgekit.report.content.blocks import (
    Step,
    Summary,
    Table,
)
from judgekit.report.content.score.systems import (
    named_systems,
    score_axis,
)
from judgekit.report.content.score.tables import (
    few_gaps_table,
    measure_name,
    score_blocks,
    shown_slice_columns,
)
from judgekit.report.content.text import interval, measured, sentence
from judgekit.report.content.wording import cost_note, labelled_word, unanswered, unfinished
from judgekit.schema.commands import command
from judgekit.schema.phrases import count, listed
from judgekit.schema.scoring import AgreementCheck, Score, ScoreResult, Standing

_GATE_ENDINGS = {
    "pass": "The outputs pass the release gate",
    "fail": "The outputs fail the release gate",
    "inconclusive": "These labels cannot settle the release gate",
}
_ANYWAY = Step("Or add --uncalibrated, which scores all the same and marks every row.")
_UNCALIBRATED = "No certificate stands behind these verdicts."
_MOST_ROWS = 20
_FIRST_SAMPLE = 100


def summarize_score(result: ScoreResult) -> Summary:
    subject = f"{result.judge} on {result.rubric}"
    overall = [row for row in result.results if row.system is None]
    if result.decision == "refused":
        steps = Step(result.reason or "", result.next_command), _ANYWAY
        return replace(unfinished(result, subject), blocks=(), steps=steps)
    if not overall or result.decision == "incomplete":
        return unfinished(result, subject)
    subject += f", {count(overall[0].n, 'item')}"
    if result.labelled_by:
        subject += f", {_count_labelled(overall):,} {labelled_word(result.labelled_by)}"
    return Summary(
        decision=result.decision,
        subject=subject if result.calibrated else f"{subject}, uncalibrated",
        headline=_headline(result, overall),
        blocks=tuple(
            block.head(_MOST_ROWS) if isinstance(block, Table) else block
            for block in score_blocks(result, overall)
        ),
        findings=tuple(_findings(result, overall)),
        warnings=(*([] if result.calibrated else [_UNCALIBRATED]), *result.warnings),
        steps=tuple(_steps(result, overall)),
        notes=(*_notes(result, overall), *result.notes),
        limits=tuple(_limits(result, overall)),
    )


def _count_labelled(overall: Sequence[Score]) -> int:
    """The items that raters looked at, on the criterion with the fewest."""
    return min(row.labelled + row.human_insufficient + row.set_aside for row in overall)


def _headline(result: ScoreResult, overall: Sequence[Score]) -> str:
    row, ending = overall[0], _GATE_ENDINGS.get(result.decision)
    share = score_axis(row).share
    if ending and any(one.gate for _, one in named_systems(result)):
        deciding = (
            f'"{one.system}"' if one.system else "the items together"
            for one in result.results
            if any(check.decision == result.decision for check in one.gate)
        )
        return f"{ending} for {listed(dict.fromkeys(deciding))}."
    if len(overall) > 1:
        corrected = sum(one.corrected is not None for one in overall)
        which = {0: "none is", len(overall): "all are"}.get(corrected, f"{corrected} of them")
        text = f"{len(overall)} criteria were scored, and {which} corrected for the judge's errors"
    elif not ending and result.rankings and result.rankings[0].standings:
        return _leader(result.rankings[0].standings)
    elif row.corrected:
        figure = interval(row.corrected, share)
        text = f"the {measure_name(row)} is {figure}, after correcting for the judge's errors"
    elif row.raw:
        text = f"on the judge's word alone, the {measure_name(row)} is {interval(row.raw, share)}"
    else:
        text = "the judge gave no item a label, so there is no score"
    return f"{ending}: {text}." if ending else sentence(text)


def _leader(standings: Sequence[Standing]) -> str:
    first = standings[0]
    doubt = ", but its lead is not established" if first.worst_rank > 1 else ""
    return f"On the judge's word, {first.system} ranks first of {len(standings):,} systems{doubt}."


def _findings(result: ScoreResult, overall: Sequence[Score]) -> Iterator[str]:
    if len(overall) == 1:
        row = overall[0]
        if row.reason:
            yield f"Not corrected: {row.reason}"
        if row.gain is not None and _count_labelled(overall) < row.n:
            gain = f"{row.gain:.0%}" if round(row.gain, 2) > 0 else "no"
            yield f"The corrected interval is {gain} narrower than that from the labels alone."
        if missing := unanswered(row.counts):
            yield f"Items without a verdict: {missing}."
    for check in result.agreement:
        if len(overall) == 1 or check.change == "lower":
            where = f" on {check.criterion}" if len(overall) > 1 else ""
            now = measured(check.now, share=True)
            yield f"Agreement with these labels{where} is {now}{_since_certified(check)}."
    yield from _gap_findings(result)
    yield from (f"No ranking: {one.reason}" for one in result.rankings if one.reason)
    if result.unmeasured:
        reasons = "; ".join(
            f"{count(size, 'item')} ({why})" for why, size in result.unmeasured.items()
        )
        yield f"Unmeasured, outside the certificate's scope: {reasons}."


def _since_certified(check: AgreementCheck) -> str:
    if check.certified is None:
        return ""
    change = {
        None: "labels picked by their class make the two unfit to compare",
        "not established": "a change is not established",
    }.get(check.change, f"it is {check.change} now")
    return f"; it was certified at {measured(check.certified, share=True)}, and {change}"


def _gap_findings(result: ScoreResult) -> Iterator[str]:
    """A count of the differences between systems, where no table shows them."""
    if few_gaps_table(result):
        return
    gaps = [gap for gap in result.differences if gap.criterion and gap.estimate]
    for metric in ("corrected", "raw"):
        if compared := [gap for gap in gaps if gap.metric == metric]:
            found = sum(gap.established for gap in compared)
            yield (
                f"Of {count(len(compared), f'{metric} difference')} between systems, {found:,} "
                f"{'is' if found == 1 else 'are'} established; noise could explain any other."
            )
            break


def _steps(result: ScoreResult, overall: Sequence[Score]) -> Iterator[Step]:
    if result.needs_review:
        items = count(result.needs_review, "high-risk item")
        yield Step(f"Have a person review the {items}: a judge alone never clears one.")
    uncorrected = any(row.method != "post-stratified" for row in overall)
    unlabelled = overall[0].n - _count_labelled(overall)
    if result.run and unlabelled and (uncorrected or result.decision == "inconclusive"):
        aim = "To correct it with labels on these items" if uncorrected else "To narrow it"
        items_again = () if result.from_files else ("--items", "FILE")
        size = min(_FIRST_SAMPLE, unlabelled)
        yield Step(
            f"{aim}, label a sample, then score again with --human:",
            command("labels", "sample", result.run, *items_again, "--n", size),
        )


def _notes(result: ScoreResult, overall: Sequence[Score]) -> Iterator[str]:
    rows = result.out or "the run's scores.jsonl (see --out)"
    under = f"Scored under {result.certificate}. " if result.calibrated else ""
    yield f"{under}Each item's verdict is in {rows}."
    shown = {*shown_slice_columns(result), "input_length"}
    if others := dict.fromkeys(part.column for part in result.slices if part.column not in shown):
        yield f"Also sliced by {listed(others)}: see the report, or --by."
    if _count_labelled(overall) < overall[0].n:
        yield from dict.fromkeys(row.assumes for row in overall if row.assumes)
    if result.hard_cases:
        yield f"Judged, but in no estimate: {count(result.hard_cases, 'hard case')}."
    if result.usage and result.usage.settled_by_checks:
        yield f"The rubric's checks settled {result.usage.settled_by_checks:,} without a call."
    yield from cost_note(result.usage)


def _limits(result: ScoreResult, overall: Sequence[Score]) -> Iterator[str]:
    if not result.calibrated:
        yield "That this judge can be trusted. Only a validation shows that."
    yield "That a raw score is right. Its interval allows for sampling, not for the judge's errors."
    if any(row.method == "error-rates" for row in overall):
        yield "That the judge errs here as it did when certified. Only fresh labels show that."
    if "model" in (result.labelled_by, result.certified_by):
        yield "What people would say. The reference is model-labelled."
    if result.differences:
        yield 'That two systems are equal. "Not established" means that these data cannot tell.'
    yield "How the system does on other inputs than those that these items stand for."
