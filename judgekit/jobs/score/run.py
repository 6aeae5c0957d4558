"""`score`: judge new outputs under a certificate, and correct the score for the judge's errors."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.labels.tuned_on import among_digests
from judgekit.calibration.outcome_codes import ABSENT
from judgekit.calibration.usage import summarize_usage
from judgekit.certificates.renewal import audit_command
from judgekit.jobs.judges import fitted_on, open_session
from judgekit.jobs.run_writer import RunWriter
from judgekit.jobs.score.calls import judge_parts
from judgekit.jobs.score.comparing_systems import MOST_COMPARED, compare_expenses
from judgekit.jobs.score.expenses import EXPENSES, expenses_by_system
from judgekit.jobs.score.inputs import ScoreInputs, read_inputs
from judgekit.jobs.score.release_gate import release_checks
from judgekit.jobs.score.releases.against import hold_against
from judgekit.jobs.score.releases.old_release import OldOutputs, OldRows, read_old
from judgekit.jobs.score.releases.result import OldRelease
from judgekit.jobs.score.result import ScoreResult
from judgekit.jobs.score.rows import awaits_review, check_out, is_risky, score_rows, write_out
from judgekit.jobs.score.sample_size import larger_sample, preview_score
from judgekit.jobs.score.scores import find_scores
from judgekit.jobs.score.setup import ScoreSetup, prepare_scoring
from judgekit.judging.judges.protocol import Judged
from judgekit.options import ScoreOptions
from judgekit.schema.base import updated
from judgekit.schema.calling import Usage
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.findings import Finding, decide
from judgekit.schema.phrases import count, listed


def score(options: ScoreOptions) -> ScoreResult:
    if options.drops and options.against is None:
        raise InputError("--max-drop needs the last release: name it with --against.")
    inputs = read_inputs(options)
    result = _opening(inputs)
    if inputs.invalidity and not options.uncalibrated:
        return _refuse(options, inputs, inputs.invalidity, inputs.next_command)
    if options.out is not None:
        check_out(Path(options.out), inputs, options.against, options.force)
    setup = prepare_scoring(options, inputs)
    old = None if options.against is None else read_old(options, inputs, setup)
    if isinstance(old, OldRows) and old.run and options.against == "last":
        options = replace(options, against=old.run)  # after this run, `last` would be itself
    if isinstance(old, OldRows) and old.refusal:
        return _refuse(options, inputs, old.refusal, about=OldRelease(name=old.name))
    findings = (*_warnings(inputs, setup), *setup.labelled.findings, *_notes(inputs, setup))
    result = updated(result, findings=findings, by=options.slices, sample=setup.sample)
    parts = [(inputs, setup), *([(old.inputs, old.setup)] if isinstance(old, OldOutputs) else [])]

    with open_session(options, inputs.dataset, options.dry_run) as session:
        for own, prepared in parts:
            inputs.runner.check(prepared.labelled.items, session.on(own.dataset))
        if options.dry_run:
            return preview_score(result, options, parts, session)
        writer = _start(options, inputs)
        damaged: list[Finding] = []
        judged, unseen = judge_parts(parts, session, damaged)
    if unseen:
        return _refuse_served(options, inputs, writer, judged[-1], unseen)

    result = result.with_findings(*inputs.runner.findings(judged[0]), *damaged)
    result, rows = _measure(result, inputs, setup, old, judged, writer)
    writer.run.write_rows("scores", [rows])
    if options.out is not None:
        write_out(rows, Path(options.out))
    result = updated(
        result,
        run=writer.run.id,
        next_command=larger_sample(result, options),
        usage=_usage(judged),
        out=None if options.out is None else str(options.out),
        rows=str(writer.run.folder / "scores.jsonl"),
    )
    writer.keep_members(judged[:1])
    writer.finish(result, [judged[0].calls], [judged[-1].delivery])
    return result


def _measure(
    result: ScoreResult,
    inputs: ScoreInputs,
    setup: ScoreSetup,
    old: OldOutputs | OldRows | None,
    judged: Sequence[Judged],
    writer: RunWriter,
) -> tuple[ScoreResult, pd.DataFrame]:
    comparisons = setup.labelled.compare(inputs.runner.title, judged[0].calls)
    rows = score_rows(comparisons, setup, inputs)
    result = _conclude(result, comparisons, rows, inputs, setup)
    if reason := next(filter(None, map(inputs.runner.why_incomplete, judged)), None):
        return updated(result, decision="incomplete", reason=reason), rows
    if isinstance(old, OldOutputs):
        old = old.judged(judged[1].calls)
        writer.run.write_rows("old_scores", [old.rows])
    if old:
        result, rows = hold_against(result, old, rows, setup, inputs.dataset.rubric, writer.run)
    if setup.gate or setup.drops:
        findings = (*result.findings, *(each for row in result.results for each in row.findings))
        checks = release_checks(result.results, result.against)
        result = updated(result, decision=decide(checks, findings))
    return result, rows


def _usage(judged: Sequence[Judged]) -> Usage:
    """What judging the new outputs and the old took. Their ids are alike, so they are marked."""
    new, *others = (each.made for each in judged)
    olds = [calls.assign(id="old " + calls["id"].astype("str")) for calls in others]
    return summarize_usage(pd.concat([new, *olds], ignore_index=True) if olds else new)


def _opening(inputs: ScoreInputs) -> ScoreResult:
    dataset, certificate = inputs.dataset, inputs.certificate
    return ScoreResult(
        run=None,
        decision="scored",
        calibrated=inputs.calibrated,
        dataset=dataset.name,
        judge=inputs.runner.title,
        rubric=dataset.rubric.name,
        fingerprint=inputs.runner.instrument.fingerprint,
        certificate=str(inputs.path) if inputs.path else None,
        certificate_run=certificate.run if certificate else None,
        certified_by=certificate.labelled_by if certificate else None,
    )


def _start(options: ScoreOptions, inputs: ScoreInputs) -> RunWriter:
    return RunWriter.start(options, inputs.dataset, [inputs.runner.instrument], inputs.path)


def _refuse(
    options: ScoreOptions,
    inputs: ScoreInputs,
    reason: str,
    remedy: str | None = None,
    about: OldRelease | None = None,
) -> ScoreResult:
    result = updated(
        _opening(inputs), decision="refused", reason=reason, next_command=remedy, old_release=about
    )
    if not options.dry_run:
        writer = _start(options, inputs)
        result = updated(result, run=writer.run.id)
        writer.finish(result, [], [])
    return result


def _refuse_served(
    options: ScoreOptions,
    inputs: ScoreInputs,
    writer: RunWriter,
    judged: Judged,
    unseen: dict[str, str],
) -> ScoreResult:
    """No verdict of this run is kept, though its replies stay in the cache."""
    invalidity = inputs.uncovered_models(unseen, next(iter(unseen.values())))
    assert invalidity and inputs.certificate and inputs.path
    result = updated(
        _opening(inputs),
        run=writer.run.id,
        decision="refused",
        calibrated=False,
        reason=invalidity.reason,
        unseen_models=tuple(unseen),
        next_command=audit_command(inputs.certificate, inputs.path, options.judge, options),
    )
    writer.finish(result, [], [judged.delivery])
    return result


def _conclude(
    result: ScoreResult,
    comparisons: Sequence[Comparison],
    rows: pd.DataFrame,
    inputs: ScoreInputs,
    setup: ScoreSetup,
) -> ScoreResult:
    found = {each.criterion.name: find_scores(each, setup, inputs) for each in comparisons}
    scores = tuple(score for each in found.values() for score in each.scores)
    facts = setup.facts.filter(EXPENSES)
    facts = facts if setup.extra is None else facts.mask(pd.Series(setup.extra), axis=0)
    expenses = compare_expenses(facts, setup.systems, setup.labelled.grouping[setup.usual].design())
    unreviewed = np.any([awaits_review(each) for each in comparisons], axis=0)
    findings = [
        updated(finding, criterion=name if len(found) > 1 else None)
        for name, each in found.items()
        for finding in each.findings
    ]
    ids = setup.labelled.items["id"]
    missing = ids[np.any([each.verdicts.missing for each in comparisons], axis=0)]
    if len(missing):
        named = name_some(missing)
        message = f"Counted as invalid, with no recorded verdict ({len(missing):,}): {named}."
        findings.append(Finding.warning("absent_verdicts", message, items=len(missing)))
    labelled = not inputs.dataset.labels.empty
    result = updated(
        result,
        labelled_by=inputs.dataset.card.labelled_by if labelled else None,
        sampling=setup.labelled.sampling if labelled else None,
        results=scores,
        slices=tuple(part for each in found.values() for part in each.slices),
        systems=tuple(expenses_by_system(rows, inputs.dataset.rubric)),
        differences=(*(gap for each in found.values() for gap in each.differences), *expenses),
        rankings=tuple(each.ranking for each in found.values() if each.ranking),
        agreement=tuple(each.agreement for each in found.values() if each.agreement),
        unmeasured=setup.unmeasured.value_counts().to_dict(),
        needs_review=int(unreviewed.sum() + is_risky(setup.unjudged).sum()),
        hard_cases=int((~setup.usual).sum()),
    )
    return result.with_findings(*findings, *_uncovered_items(result))


def _uncovered_items(result: ScoreResult) -> Iterator[Finding]:
    """The items for which the judge's verdict is not enough."""
    if result.needs_review:
        items = count(result.needs_review, "high-risk item")
        message = f"Have a person review the {items}: a judge alone never clears one."
        yield Finding.warning("needs_review", message, items=result.needs_review)
    if result.unmeasured:
        reasons = (f"{count(n, 'item')} ({_in_prose(why)})" for why, n in result.unmeasured.items())
        message = f"Unmeasured, outside the certificate's scope: {listed(reasons, 3)}."
        yield Finding.warning("unmeasured", message, items=sum(result.unmeasured.values()))


def _warnings(inputs: ScoreInputs, setup: ScoreSetup) -> Iterator[Finding]:
    if inputs.invalidity:
        yield Finding.warning("certificate_invalid", inputs.invalidity)
    if fitted := _labelled_and_fitted(inputs, setup):
        # Where every item has a label, the judge's verdicts stand in for none.
        labelled = setup.labelled
        decides = setup.gate and len(labelled.rows) < len(labelled.items)
        yield (Finding.blocker if decides else Finding.warning)(
            "labels_were_fitted_on",
            f"The judge was fitted on {count(fitted, 'labelled item')}, where it errs less than "
            "on others. That flatters the agreement, and can bias the corrected score and a "
            "gate. Label a new random sample in their place.",
            items=fitted,
        )
    scales = {inputs.dataset.rubric.criterion(name).values for name, _ in setup.drops} - {None}
    if len(scales) > 1 and len(set(setup.drops.values())) == 1:
        yield Finding.warning(
            "one_drop_for_several_scales",
            "One drop is allowed on different scales. --max-drop CRITERION=X sets each its own.",
        )
    if not inputs.dataset.labels.empty and inputs.dataset.card.labelled_by == "model":
        yield Finding.warning(
            "model_labelled",
            "These items are model-labelled, so the corrected score is what that model would say.",
        )
    elif inputs.calibrated and inputs.certificate and inputs.certificate.labelled_by == "model":
        yield Finding.warning(
            "model_labelled",
            "The certificate rests on model-labelled items, so it shows agreement with a model.",
        )


def _labelled_and_fitted(inputs: ScoreInputs, setup: ScoreSetup) -> int:
    instrument, labelled = inputs.runner.instrument, setup.labelled
    digests = fitted_on([instrument.judge], [instrument.rubric])
    if not (digests and len(labelled.rows)):
        return 0
    items = labelled.items.iloc[labelled.rows].reset_index(drop=True)
    return int(among_digests(items, instrument.rubric.show, digests).sum())


def _notes(inputs: ScoreInputs, setup: ScoreSetup) -> Iterator[Finding]:
    dataset, systems = inputs.dataset, setup.systems
    if dataset.labels.empty and "label" in dataset.items:
        message = 'The column "label" is not read as labels. If raters gave them, name it "human".'
        yield Finding.note("reading", message)
    if inputs.calibrated and not inputs.runner.traits.live:
        message = "The judge is known only from verdict files: nothing but its name was checked."
        yield Finding.note("known_by_name", message)
    elif inputs.calibrated and inputs.runner.traits.reads_files:
        message = "Its recorded members are known only from verdict files, and by their names."
        yield Finding.note("known_by_name", message)
    if not (inputs.runner.traits.reads_files or dataset.verdicts.empty):
        message = "The recorded verdicts were not used: the judge was called."
        yield Finding.note("recorded_verdicts_unused", message)
    if systems.names and (unnamed := int((systems.sides == ABSENT).all(axis=0).sum())):
        message = f"Items that name no system ({unnamed:,}) count only in the overall score."
        yield Finding.note("items_without_system", message, items=unnamed)
    if len(systems.names) > MOST_COMPARED:
        message = (
            f"With over {MOST_COMPARED} systems, each is compared only with the commonest one."
        )
        yield Finding.note("many_systems", message)


def _in_prose(why: str) -> str:
    """The rows keep each reason as it is, since programs match on it."""
    why = why.replace("its input_length", "its total text length")
    flagged = re.fullmatch("its (.+) is a flagged slice", why)
    return f"the judge did worse on items of this {flagged[1]}" if flagged else why
