"""`score`: judge new outputs under a certificate, and correct the score for the judge's errors."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from judgekit.calibration.coding import ABSENT
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.correction.comparing_systems import MOST_COMPARED, compare_expenses
from judgekit.calibration.correction.release_gate import decide_release
from judgekit.calibration.usage import summarize_usage
from judgekit.calibration.verdicts import combine_calls
from judgekit.schema.base import updated
from judgekit.schema.calling import Observer
from judgekit.schema.errors import name_some
from judgekit.schema.scoring import ScoreRequest, ScoreResult
from judgekit.workflows.caller import Caller, why_incomplete
from judgekit.workflows.run_writer import Recording
from judgekit.workflows.score.inputs import Permit, ScoreSetup, prepare_scoring, seek_permit
from judgekit.workflows.score.rows import awaits_review, check_out, score_rows, write_out
from judgekit.workflows.score.scores import find_scores


def score(request: ScoreRequest, observer: Observer) -> ScoreResult:
    permit = seek_permit(request)
    dataset, candidate, result = permit.dataset, permit.candidate, _opening(permit)
    if permit.lapse and not request.uncalibrated:
        return _refuse(request, permit, result)
    if request.out is not None:
        check_out(Path(request.out), permit)
    study = prepare_scoring(request, permit)
    notes, warnings = tuple(_notes(permit, study)), tuple(_warnings(permit))
    result = updated(result, notes=notes, warnings=warnings, by=tuple(request.by))

    with Caller(request.options, observer) as caller:
        caller.check(candidate, dataset, dataset.items, request.dry_run)
        if request.dry_run:
            previews = () if candidate.is_recorded else (caller.preview(candidate, dataset.items),)
            return updated(result, decision="dry-run", previews=previews)
        recording = _start(request, permit)
        judged = caller.collect(candidate, dataset, dataset.items)

    comparisons = _compare(judged.calls, permit, study)
    result = _conclude(result, comparisons, permit, study)
    if not candidate.is_recorded and (reason := why_incomplete(candidate.title, judged)):
        result = updated(result, decision="incomplete", reason=reason)
    rows = score_rows(comparisons, study, permit.calibrated)
    recording.run.write_rows("scores", [rows])
    if request.out is not None:
        write_out(rows, Path(request.out))
    result = updated(
        result,
        run=recording.run.id,
        usage=summarize_usage(judged.calls),
        out=None if request.out is None else str(request.out),
        rows=str(recording.run.folder / "scores.jsonl"),
    )
    recording.finish(result, [judged.calls], [judged.delivery])
    return result


def _opening(permit: Permit) -> ScoreResult:
    dataset, certificate = permit.dataset, permit.certificate
    return ScoreResult(
        run=None,
        decision="scored",
        calibrated=permit.calibrated,
        dataset=dataset.name,
        from_files=all(file.path for file in dataset.files if file.role != "human"),
        judge=permit.candidate.title,
        rubric=dataset.rubric.name,
        fingerprint=permit.candidate.instrument.fingerprint,
        certificate=str(permit.path) if permit.path else None,
        certificate_run=certificate.run if certificate else None,
        certified_by=certificate.labelled_by if certificate else None,
    )


def _start(request: ScoreRequest, permit: Permit) -> Recording:
    kept = ("uncalibrated", "sampling", "by", "minimum", "out")
    options = {name: getattr(request, name) for name in kept} | request.options.model_dump()
    options["columns"] = dict(request.sources.columns)
    instruments = [permit.candidate.instrument]
    return Recording.start("score", permit.dataset, instruments, options, permit.path)


def _refuse(request: ScoreRequest, permit: Permit, result: ScoreResult) -> ScoreResult:
    result = updated(
        result, decision="refused", reason=permit.lapse, next_command=permit.next_command
    )
    if not request.dry_run:
        recording = _start(request, permit)
        result = updated(result, run=recording.run.id)
        recording.finish(result, [], [])
    return result


def _compare(calls: pd.DataFrame, permit: Permit, study: ScoreSetup) -> list[Comparison]:
    items = permit.dataset.items
    return [
        Comparison(
            permit.candidate.title,
            criterion,
            items,
            study.references[criterion.name],
            combine_calls(items, calls, criterion),
            study.sampling if not permit.dataset.labels.empty else "random",
            study.sampled.weights,
        )
        for criterion in permit.dataset.rubric.criteria
    ]


def _conclude(
    result: ScoreResult, comparisons: Sequence[Comparison], permit: Permit, study: ScoreSetup
) -> ScoreResult:
    found = {each.criterion.name: find_scores(each, study, permit) for each in comparisons}
    scores = tuple(score for findings in found.values() for score in findings.scores)
    groups = None if study.groups is None else study.groups[study.usual]
    systems, expenses = compare_expenses(study.facts, study.systems, groups)
    warnings = [
        f"{name}: {warning}" if len(found) > 1 else warning
        for name, findings in found.items()
        for warning in findings.warnings
    ]
    ids = permit.dataset.items["id"]
    missing = ids[np.any([each.verdicts.missing for each in comparisons], axis=0)]
    if len(missing):
        warnings.append(
            f"Counted as invalid, with no recorded verdict ({len(missing):,}): "
            f"{name_some(missing)}."
        )
    labelled = not permit.dataset.labels.empty
    return updated(
        result,
        decision=decide_release(scores) if study.gate else "scored",
        labelled_by=permit.dataset.card.labelled_by if labelled else None,
        sampling=study.sampling if labelled else None,
        results=scores,
        slices=tuple(each for findings in found.values() for each in findings.slices),
        systems=tuple(systems),
        differences=(*(gap for each in found.values() for gap in each.differences), *expenses),
        rankings=tuple(each.ranking for each in found.values() if each.ranking),
        agreement=tuple(each.agreement for each in found.values() if each.agreement),
        unmeasured=study.unmeasured.value_counts().to_dict(),
        needs_review=int(np.any([awaits_review(each) for each in comparisons], axis=0).sum()),
        hard_cases=int((~study.usual).sum()),
        warnings=(*result.warnings, *warnings),
    )


def _warnings(permit: Permit) -> Iterator[str]:
    if permit.lapse:
        yield permit.lapse
    if not permit.dataset.labels.empty and permit.dataset.card.labelled_by == "model":
        yield "These items are model-labelled, so the corrected score is what that model would say."
    elif permit.calibrated and permit.certificate and permit.certificate.labelled_by == "model":
        yield "The certificate rests on model-labelled items, so it shows agreement with a model."


def _notes(permit: Permit, study: ScoreSetup) -> Iterator[str]:
    dataset, systems = permit.dataset, study.systems
    yield from (*dataset.notes, *study.sampled.notes)
    if dataset.labels.empty and "label" in dataset.items:
        yield 'The column "label" is not read as labels. If raters gave them, name it "human".'
    if permit.calibrated and permit.candidate.is_recorded:
        yield "The judge is known only from verdict files: nothing but its name was checked."
    if not (permit.candidate.is_recorded or dataset.verdicts.empty):
        yield "The recorded verdicts were not used: the judge was called."
    if study.groups is not None and "group" not in dataset.items:
        yield "Items with the same input are treated as one group."
    if systems.names and (unnamed := (systems.sides == ABSENT).all(axis=0).sum()):
        yield f"Items that name no system ({unnamed:,}) count only in the overall score."
    if len(systems.names) > MOST_COMPARED:
        yield f"With over {MOST_COMPARED} systems, each is compared only with the commonest one."
