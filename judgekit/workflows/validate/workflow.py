"""`validate`: hold judges against human labels, and certify those that pass."""

from collections.abc import Sequence
from typing import Any

from judgekit.calibration.agreement.comparing_judges import compare_judges
from judgekit.calibration.usage import summarize_usage
from judgekit.data.dataset import load_dataset
from judgekit.schema.calling import Observer, Preview
from judgekit.schema.judge import Judge
from judgekit.schema.validation import JudgeResult, ValidationResult
from judgekit.workflows.certificates.baseline import baseline_size
from judgekit.workflows.certificates.issue import Certified, certify, continued_certificate
from judgekit.workflows.evaluation import SCOPE, Evaluation, probe_variants, try_judge
from judgekit.workflows.judges import naming_verdicts
from judgekit.workflows.labelled import Study, prepare_study
from judgekit.workflows.labels.check import noisy_elsewhere
from judgekit.workflows.labels.folders import own_folder
from judgekit.workflows.run_writer import RunWriter
from judgekit.workflows.session import Session
from judgekit.workflows.validate.attempts import read_history
from judgekit.workflows.validate.lineup import JudgeUnderTest, check_validation, line_up
from judgekit.workflows.validate.request import ValidateOptions, ValidateRequest
from judgekit.workflows.validate.run_files import store_validation

_PRECEDENCE = ("incomplete", "pass", "inconclusive", "fail")


def validate(request: ValidateRequest, observer: Observer) -> ValidationResult:
    choices = request.choices
    dataset = load_dataset(request.sources)
    if len(request.judges) == 1 and str(request.judges[0]).startswith("recorded/"):
        dataset = naming_verdicts(dataset, Judge(model=str(request.judges[0])))
    study = prepare_study(dataset, choices)
    lineup = line_up(request, study)
    with Session(request.options, observer) as session:
        check_validation(session, lineup, study, choices)
        if choices.dry_run:
            live = [tested for tested in lineup if not tested.candidate.is_recorded]
            previews = [preview_validation(session, tested, study, choices) for tested in live]
            return _result(study, run=None, decision="dry-run", previews=previews)

        history = read_history(study, choices.stop_early, request.options.seed)
        writer = RunWriter.start(
            "validate",
            study.dataset,
            [tested.candidate.instrument for tested in lineup],
            {
                **choices.model_dump(exclude={"dry_run"}),
                **request.options.model_dump(),
                "columns": dict(request.sources.columns),
                "scale": request.sources.scale,
            },
        )
        run = writer.run.id
        tried = [
            try_judge(session, tested, study, choices, history.look(tested), len(lineup))
            for tested in lineup
        ]
        attempts = history.record(run, tried)
        certified = [
            certify(session, request, study, evaluation, run, attempts)
            if evaluation.decision == "pass" and study.split != "dev"
            else Certified(evaluation)
            for evaluation in tried
        ]

    tried = [each.evaluation for each in certified]
    judges = [evaluation.judge_result(choices.alt_epsilon) for evaluation in tried]
    complete = [evaluation for evaluation in tried if not evaluation.trial.incomplete]
    result = _result(
        study,
        [each.note for each in certified if each.note],
        run=run,
        decision=min((judge.decision for judge in judges), key=_PRECEDENCE.index),
        reason=" ".join(evaluation.incomplete for evaluation in tried if evaluation.incomplete)
        or None,
        warnings=[
            *noisy_elsewhere(request.sources, dataset, tried[0].results),
            *(filter(None, map(_stale_certificate, tried)) if study.split != "dev" else ()),
        ],
        results=[result for evaluation in tried for result in evaluation.criterion_results()],
        judges=judges,
        differences=compare_judges(
            [c for evaluation in complete for c in evaluation.trial.comparisons]
        ),
        cheapest_passing=_cheapest_passing(judges),
        attempts=attempts,
        **_bill(certified),
        arguments=request.sources.arguments(),
        is_own_folder=bool(own_folder(request.sources)) and request.sources.items is None,
        unlabelled=len(study.dataset.items) - len(study.labelled.rows),
    )
    store_validation(writer, result, study, certified, choices)
    return result


def _result(study: Study, notes: Sequence[str] = (), **fields: Any) -> ValidationResult:
    return ValidationResult(
        dataset=study.dataset.name,
        labelled_by=study.dataset.card.labelled_by,
        sampling=study.sampling,
        split=study.split,
        notes=(*study.notes, *notes),
        **fields,
    )


def _bill(certified: Sequence[Certified]) -> dict[str, Any]:
    tables = []
    for each in (each for each in certified if not each.evaluation.tested.candidate.is_recorded):
        probed = each.evaluation.probed
        tables += [each.evaluation.trial.judged.calls, each.baseline_calls]
        tables += [probed.control, *probed.changed.values()] if probed else []
    usages = [summarize_usage(calls) for calls in tables if len(calls)]
    paid = [usage.paid for usage in usages if usage.calls > usage.cached]
    return {
        "calls_made": sum(usage.calls - usage.cached for usage in usages),
        "paid": None if None in paid else sum(filter(None, paid)),
    }


def _cheapest_passing(judges: Sequence[JudgeResult]) -> str | None:
    """Among those whose cost is known."""
    costs = {
        judge.judge: cost
        for judge in judges
        if judge.decision == "pass" and (cost := judge.usage.cost_per_verdict) is not None
    }
    return min(costs, key=costs.__getitem__, default=None)


def _stale_certificate(evaluation: Evaluation) -> str | None:
    tested = evaluation.tested
    if evaluation.decision != "fail" or not tested.earlier or tested.earlier.drifted:
        return None
    if tested.earlier.fingerprint != tested.candidate.instrument.fingerprint:
        return None
    return (
        f"{tested.certificate_path} still certifies this judge, from an earlier run. Delete it "
        "if this result replaces that one."
    )


def preview_validation(
    session: Session, tested: JudgeUnderTest, study: Study, choices: ValidateOptions
) -> Preview:
    """Probes are certain, so they are in the figures. A baseline follows only on a pass."""
    candidate, items = tested.candidate, study.items(study.to_judge)
    variants = (
        probe_variants(items[: tested.probed_items], candidate) if tested.probed_items else ()
    )
    probes = [session.preview(candidate, each, SCOPE) for _, each in variants]
    parts = [session.preview(candidate, items), *probes]
    totals: dict[str, float] = {
        name: sum(getattr(part, name) for part in parts)
        for name in ("calls", "cached", "input_tokens", "likely_cost")
        if all(getattr(part, name) is not None for part in parts)
    }
    totals["probe_calls"] = sum(probe.calls for probe in probes)
    if study.split != "dev" and not continued_certificate(tested, study.dataset):
        totals["baseline_calls"] = baseline_size(candidate, len(items), choices.baseline_runs)
    return parts[0].model_copy(update=totals)
