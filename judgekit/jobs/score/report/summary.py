"""What a score says: the corrected figure beside the raw one, overall and for each system."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from judgekit.commands import restore, spell
from judgekit.jobs.score.leaders import Lead
from judgekit.jobs.score.next_command import OLD_OUTPUTS, is_blocked
from judgekit.jobs.score.releases.result import Change
from judgekit.jobs.score.report.advice import claim_line, next_steps, with_forecast
from judgekit.jobs.score.report.changes import (
    change_blocks,
    change_observations,
    changes_headline,
    deciding_changes,
)
from judgekit.jobs.score.report.leaders import leads_headline, overturned
from judgekit.jobs.score.report.systems import named_systems, score_axis
from judgekit.jobs.score.report.tables import (
    few_gaps_table,
    measure_name,
    score_blocks,
    shown_slice_columns,
)
from judgekit.jobs.score.result import AgreementCheck, Score, ScoreResult
from judgekit.options import ScoreOptions
from judgekit.report.blocks import Detail, Step, Summary, shown
from judgekit.report.text import interval, measured, money, sentence
from judgekit.report.wording import (
    cost_note,
    explained_step,
    labelled_word,
    question_line,
    resume_step,
    unanswered,
    unfinished,
    warning_lines,
)
from judgekit.schema.base import updated
from judgekit.schema.findings import decide
from judgekit.schema.phrases import count, listed
from judgekit.schema.rubric import Criterion
from judgekit.schema.runs import Manifest

_GATE_ENDINGS = {
    "pass": "The outputs pass the release gate",
    "fail": "The outputs fail the release gate",
    "inconclusive": "These labels cannot settle the release gate",
}
_EXCUSED = " That is no pass, but --allow-inconclusive lets it through."
_UNCALIBRATED = "No certificate stands behind these verdicts."


def summarize_score(result: ScoreResult, manifest: Manifest | None = None) -> Summary:
    subject = f"{result.judge} on {result.rubric}"
    overall, options = result.overall, restore(ScoreOptions, manifest.options) if manifest else None
    if result.decision == "refused":
        return _refusal(result, subject, options)
    if not overall or result.decision == "incomplete":
        resume = resume_step(spell(options) if options else None)
        return replace(unfinished(result, subject), steps=(resume,))
    size, old = count(overall[0].n, "item"), result.old_release
    subject += f", a sample of {size} of {result.sample.of:,}" if result.sample else f", {size}"
    if result.labelled_by:
        most = max(_count_labelled([row]) for row in overall)
        up_to = "up to " if most > _count_labelled(overall) else ""
        subject += f", {up_to}{most:,} {labelled_word(result.labelled_by)}"
    if old:
        subject += f", against {Path(old.name).name if Path(old.name).is_absolute() else old.name}"
    leads, blocked = result.leads, is_blocked(result)
    observations = change_observations(result, old) if old else _observations(result, overall)
    return Summary(
        decision=result.decision,
        subject=subject if result.calibrated else f"{subject}, uncalibrated",
        headline=_headline(result, overall, leads)
        + (" It is no pass: see what blocks it." if blocked else "")
        + (_EXCUSED if result.excused else ""),
        context=tuple(_question(result, manifest)) if manifest else (),
        blocks=(
            *(change_blocks(result, old) if old else ()),
            *score_blocks(_without_passes(result) if blocked else result, leads),
        ),
        observations=(*claim_line(result), *overturned(leads), *observations, *_saved(result)),
        warnings=(*(() if result.calibrated else [_UNCALIBRATED]), *warning_lines(result)),
        steps=tuple(next_steps(result, options)),
        notes=(*map(_if_room, (*result.notes, *_notes(result))), *_assumptions(overall)),
        limits=tuple(_limits(result, overall)),
    )


def _if_room(text: str) -> Detail[str]:
    return Detail(text, if_room=text)


def asked(manifest: Manifest) -> dict[str, Criterion]:
    """The criteria that state their question, by name."""
    criteria = (each for judge in manifest.judges for each in judge.instrument.rubric.criteria)
    return {each.name: each for each in criteria if each.question}


def _question(result: ScoreResult, manifest: Manifest) -> Iterator[str]:
    """Of several criteria, that of the score which the result turns on. The page has them all."""
    unmet = (row for row in result.results if row.gate and decide(row.gate) != "pass")
    telling: list[Change | Score] = [*deciding_changes(result), *unmet, *result.overall]
    if criterion := asked(manifest).get(telling[0].criterion):
        yield question_line(criterion, several=len(result.overall) > 1)


def _without_passes(result: ScoreResult) -> ScoreResult:
    """A floor that is cleared reads as no pass while something blocks."""

    def held(row: Score) -> Score:
        return updated(row, gate=tuple(updated(one, decision="inconclusive") for one in row.gate))

    return updated(result, results=tuple(map(held, result.results)))


def _saved(result: ScoreResult) -> Iterator[str]:
    if result.baseline:
        yield f"Saved the baseline, which holds no text, to {result.baseline}."


def _refusal(result: ScoreResult, subject: str, options: ScoreOptions | None) -> Summary:
    summary = replace(unfinished(result, subject), blocks=())
    step = explained_step(result.reason or "", result.next_command)
    if result.old_release:
        headline = "Nothing was scored, because the last run may not be the last release."
        if result.next_action != "list runs":
            headline = "Nothing was scored, because the old release must be judged again."
        if result.next_action == "new baseline" and step.command:
            step = replace(step, text=f"{step.text} {OLD_OUTPUTS} is the file of those outputs.")
        return replace(summary, headline=headline, steps=(step,))
    if result.unseen_models:
        summary = replace(summary, headline="Nothing was scored, because another model answered.")
    elif result.judges:
        summary = replace(summary, headline="Nothing was scored: a certificate does not hold.")
    steps = [explained_step(one.reason, one.next_command) for one in result.judges if one.reason]
    anyway = Step(
        "Or add --uncalibrated, which scores all the same and marks every row.",
        spell(replace(options, uncalibrated=True)) if options else None,
    )
    return replace(summary, steps=(*(steps or [step]), anyway))


def with_sample_advice(summary: Summary, result: ScoreResult) -> Summary:
    """A dry run's summary, with what its gate could show, and the sample that would do."""
    summary = with_forecast(summary, result)
    if (advice := result.sample_advice) is None:
        return summary
    cost = f" and about {money(advice.cost_saved)}" if advice.cost_saved else ""
    text = (
        f"--sample {advice.n} would do nearly as well as all {advice.of:,} items: the interval of "
        "the corrected overall score would be about a tenth wider. It saves "
        f"{count(advice.calls_saved, 'call')}{cost}."
    )
    return replace(
        summary, steps=(*map(Detail, shown(summary.steps)), Step(text, result.next_command))
    )


def _count_labelled(overall: Sequence[Score]) -> int:
    """The items that raters looked at, on the criterion with the fewest."""
    return min(row.labelled + row.human_insufficient + row.set_aside for row in overall)


def _headline(result: ScoreResult, overall: Sequence[Score], leads: Sequence[Lead]) -> str:
    floors = decide(check for row in result.results for check in row.gate)
    ending = _GATE_ENDINGS[floors] if any(row.gate for row in result.results) else None
    if ending and floors == "pass" and result.decision != "pass":
        ending = "The score clears the floor"
    if result.old_release:
        return changes_headline(result) + (f" {ending} of --min." if ending else "")
    if ending and any(one.gate for _, one in named_systems(result)):
        deciding = (
            f'"{one.system}"' if one.system else "the items together"
            for one in result.results
            if any(check.decision == floors for check in one.gate)
        )
        return f"{ending} for {listed(dict.fromkeys(deciding))}."
    if leads and not ending:
        return leads_headline(result, leads)
    row = overall[0]
    share = score_axis(row).share
    if len(overall) > 1:
        corrected = sum(one.corrected is not None for one in overall)
        which = {0: "none is", len(overall): "all are"}.get(corrected, f"{corrected} of them")
        text = f"{len(overall)} criteria were scored, and {which} corrected for the judge's errors"
    elif row.corrected:
        floor = next((one.threshold for one in row.gate if one.metric == "score"), None)
        figure = interval(row.corrected, share, floor)
        text = f"the {measure_name(row)} is {figure}, after correcting for the judge's errors"
    elif row.raw:
        text = f"the raw {measure_name(row)} is {interval(row.raw, share)}"
    else:
        text = "the judge gave no item a label, so there is no score"
    return f"{ending}: {text}." if ending else sentence(text)


def _observations(result: ScoreResult, overall: Sequence[Score]) -> Iterator[str | Detail[str]]:
    several = len(overall) > 1
    row = min(overall, key=lambda one: one.counts.ok)
    if missing := unanswered(row.counts):
        yield f"Items without a verdict{f' on {row.criterion}' if several else ''}: {missing}."
    if any(one.method == "error-rates" and not one.labelled for one in overall):
        yield "The correction assumes that the judge errs here as it did when certified."
    if not several:
        if row.reason:
            yield _if_room(f"Not corrected: {row.reason}")
        if row.gain is not None and _count_labelled(overall) < row.n:
            gain = f"{row.gain:.0%}" if round(row.gain, 2) > 0 else "no"
            yield _if_room(
                f"The corrected interval is {gain} narrower than that from the labels alone."
            )
    ordinal = {one.criterion for one in overall if one.scale == "ordinal"}
    for check in result.agreement:
        if not several or check.change == "lower":
            where = f" on {check.criterion}" if several else ""
            now = measured(check.now, share=True)
            name = "Exact agreement" if check.criterion in ordinal else "Agreement"
            yield _if_room(f"{name} with these labels{where} is {now}{_since_certified(check)}.")
    yield from map(Detail, _gap_observations(result))
    yield from (_if_room(f"No ranking: {one.reason}") for one in result.rankings if one.reason)


def _since_certified(check: AgreementCheck) -> str:
    if check.certified is None:
        return ""
    change = {
        None: "labels picked by their class make the two unfit to compare",
        "not established": "a change is not established",
    }.get(check.change, f"it is {check.change} now")
    return f"; it was certified at {measured(check.certified, share=True)}, and {change}"


def _gap_observations(result: ScoreResult) -> Iterator[str]:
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


def _notes(result: ScoreResult) -> Iterator[str]:
    rows = result.out or "the run's scores.jsonl (see --out)"
    paths = listed(str(each.certificate) for each in result.each_judge)
    under = f"Scored under {paths}. " if result.calibrated else ""
    yield f"{under}Each item's verdict is in {rows}."
    if result.sample:
        extra = (
            f", and {result.sample.extra:,} more for their labels" if result.sample.extra else ""
        )
        yield f"The sample was drawn with --seed {result.sample.seed}{extra}."
    visible = {*shown_slice_columns(result), "input_length"}
    if others := dict.fromkeys(part.column for part in result.slices if part.column not in visible):
        yield f"Also sliced by {listed(others)}: see the report, or --by."
    if result.hard_cases:
        yield f"Judged, but in no estimate: {count(result.hard_cases, 'hard case')}."
    if result.usage and result.usage.settled_by_checks:
        yield f"The rubric's checks settled {result.usage.settled_by_checks:,} without a call."
    yield from cost_note(result.usage)


def _assumptions(overall: Sequence[Score]) -> Iterator[Detail[str]]:
    """A certificate's error rates have their line among the observations, where they are used."""
    if _count_labelled(overall) < overall[0].n:
        for text, labelled in {row.assumes: row.labelled for row in overall}.items():
            if text:
                yield _if_room(text) if labelled else Detail(text)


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
    if result.excused:
        yield "That this release is good enough. The data are too few to show that, or otherwise."
    if result.claim == "these items":
        yield "How the system does on any other prompts."
        return
    yield "How the system does on other inputs than those that these items stand for."
