"""`score`: judge new outputs under a certificate, and correct the score for the judge's errors."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.correction.comparing_systems import MOST_COMPARED, compare_expenses
from judgekit.calibration.correction.release_gate import decide_release
from judgekit.calibration.outcome_codes import ABSENT
from judgekit.calibration.usage import summarize_usage
from judgekit.schema.base import updated
from judgekit.schema.calling import Observer
from judgekit.schema.errors import name_some
from judgekit.schema.scoring import ScoreRequest, ScoreResult
from judgekit.workflows.judges import open_session
from judgekit.workflows.run_writer import RunWriter
from judgekit.workflows.score.inputs import ScoreInputs, ScoreSetup, prepare_scoring, read_inputs
from judgekit.workflows.score.rows import awaits_review, check_out, score_rows, write_out
from judgekit.workflows.score.scores import find_scores


def score(request: ScoreRequest, observer: Observer) -> ScoreResult:
    inputs = read_inputs(request)
    dataset, grader, result = inputs.dataset, inputs.grader, _opening(inputs)
    if inputs.lapse and not request.uncalibrated:
        return _refuse(request, inputs, result)
    if request.out is not None:
        check_out(Path(request.out), inputs)
    setup = prepare_scoring(request, inputs)
    notes, warnings = tuple(_notes(inputs, setup)), tuple(_warnings(inputs))
    result = updated(result, notes=notes, warnings=warnings, by=tuple(request.by))

    with open_session(request.options, observer, dataset, request.dry_run) as session:
        grader.check(dataset.items, session)
        if request.dry_run:
            previews = tuple(filter(None, [grader.preview(dataset.items, session)]))
            return updated(result, decision="dry-run", previews=previews)
        writer = _start(request, inputs)
        judged = grader.grade(dataset.items, session)

    comparisons = setup.labelled.compare(grader.title, judged.calls)
    result = _conclude(result, comparisons, inputs, setup)
    if reason := grader.why_incomplete(judged):
        result = updated(result, decision="incomplete", reason=reason)
    rows = score_rows(comparisons, setup, inputs.calibrated)
    writer.run.write_rows("scores", [rows])
    if request.out is not None:
        write_out(rows, Path(request.out))
    result = updated(
        result,
        run=writer.run.id,
        usage=summarize_usage(judged.calls),
        out=None if request.out is None else str(request.out),
        rows=str(writer.run.folder / "scores.jsonl"),
    )
    writer.finish(result, [judged.calls], [judged.delivery])
    return result


def _opening(inputs: ScoreInputs) -> ScoreResult:
    dataset, certificate = inputs.dataset, inputs.certificate
    return ScoreResult(
        run=None,
        decision="scored",
        calibrated=inputs.calibrated,
        dataset=dataset.name,
        from_files=all(file.path for file in dataset.files if file.role != "human"),
        judge=inputs.grader.title,
        rubric=dataset.rubric.name,
        fingerprint=inputs.grader.instrument.fingerprint,
        certificate=str(inputs.path) if inputs.path else None,
        certificate_run=certificate.run if certificate else None,
        certified_by=certificate.labelled_by if certificate else None,
    )


def _start(request: ScoreRequest, inputs: ScoreInputs) -> RunWriter:
    kept = ("uncalibrated", "sampling", "by", "minimum", "out")
    options = {name: getattr(request, name) for name in kept} | request.options.model_dump()
    options["columns"] = dict(request.sources.columns)
    options["encoding"] = request.sources.encoding
    instruments = [inputs.grader.instrument]
    return RunWriter.start("score", inputs.dataset, instruments, options, inputs.path)


def _refuse(request: ScoreRequest, inputs: ScoreInputs, result: ScoreResult) -> ScoreResult:
    result = updated(
        result, decision="refused", reason=inputs.lapse, next_command=inputs.next_command
    )
    if not request.dry_run:
        writer = _start(request, inputs)
        result = updated(result, run=writer.run.id)
        writer.finish(result, [], [])
    return result


def _conclude(
    result: ScoreResult, comparisons: Sequence[Comparison], inputs: ScoreInputs, setup: ScoreSetup
) -> ScoreResult:
    found = {each.criterion.name: find_scores(each, setup, inputs) for each in comparisons}
    scores = tuple(score for findings in found.values() for score in findings.scores)
    groups = None if setup.labelled.groups is None else setup.labelled.groups[setup.usual]
    systems, expenses = compare_expenses(setup.facts, setup.systems, groups)
    warnings = [
        f"{name}: {warning}" if len(found) > 1 else warning
        for name, findings in found.items()
        for warning in findings.warnings
    ]
    ids = inputs.dataset.items["id"]
    missing = ids[np.any([each.verdicts.missing for each in comparisons], axis=0)]
    if len(missing):
        warnings.append(
            f"Counted as invalid, with no recorded verdict ({len(missing):,}): "
            f"{name_some(missing)}."
        )
    labelled = not inputs.dataset.labels.empty
    return updated(
        result,
        decision=decide_release(scores) if setup.gate else "scored",
        labelled_by=inputs.dataset.card.labelled_by if labelled else None,
        sampling=setup.labelled.sampling if labelled else None,
        results=scores,
        slices=tuple(each for findings in found.values() for each in findings.slices),
        systems=tuple(systems),
        differences=(*(gap for each in found.values() for gap in each.differences), *expenses),
        rankings=tuple(each.ranking for each in found.values() if each.ranking),
        agreement=tuple(each.agreement for each in found.values() if each.agreement),
        unmeasured=setup.unmeasured.value_counts().to_dict(),
        needs_review=int(np.any([awaits_review(each) for each in comparisons], axis=0).sum()),
        hard_cases=int((~setup.usual).sum()),
        warnings=(*result.warnings, *warnings),
    )


def _warnings(inputs: ScoreInputs) -> Iterator[str]:
    if inputs.lapse:
        yield inputs.lapse
    yield from inputs.dataset.warnings
    if not inputs.dataset.labels.empty and inputs.dataset.card.labelled_by == "model":
        yield "These items are model-labelled, so the corrected score is what that model would say."
    elif inputs.calibrated and inputs.certificate and inputs.certificate.labelled_by == "model":
        yield "The certificate rests on model-labelled items, so it shows agreement with a model."


def _notes(inputs: ScoreInputs, setup: ScoreSetup) -> Iterator[str]:
    dataset, systems = inputs.dataset, setup.systems
    yield from setup.labelled.notes
    if dataset.labels.empty and "label" in dataset.items:
        yield 'The column "label" is not read as labels. If raters gave them, name it "human".'
    if inputs.calibrated and not inputs.grader.traits.live:
        yield "The judge is known only from verdict files: nothing but its name was checked."
    if inputs.grader.traits.live and not dataset.verdicts.empty:
        yield "The recorded verdicts were not used: the judge was called."
    if systems.names and (unnamed := (systems.sides == ABSENT).all(axis=0).sum()):
        yield f"Items that name no system ({unnamed:,}) count only in the overall score."
    if len(systems.names) > MOST_COMPARED:
        yield f"With over {MOST_COMPARED} systems, each is compared only with the commonest one."
