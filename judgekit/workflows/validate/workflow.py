"""`validate`: hold judges against human labels, and certify those that pass."""

from collections.abc import Sequence
from typing import Any

from judgekit.calibration.agreement.comparing_judges import compare_judges
from judgekit.calibration.usage import summarize_usage
from judgekit.data.dataset import load_dataset
from judgekit.schema.calling import Observer, Preview
from judgekit.schema.judge import Judge
from judgekit.schema.validation import JudgeResult, ValidationResult
from judgekit.workflows.caller import Caller
from judgekit.workflows.certificates.baseline import baseline_size
from judgekit.workflows.certificates.issue import Certified, certify, continued_certificate
from judgekit.workflows.evaluation import SCOPE, Findings, probe_variants, try_judge
from judgekit.workflows.judges import naming_verdicts
from judgekit.workflows.labelled import Study, prepare_study
from judgekit.workflows.labels.check import noisy_elsewhere
from judgekit.workflows.labels.folders import own_folder
from judgekit.workflows.run_writer import Recording
from judgekit.workflows.validate.attempts import read_history
from judgekit.workflows.validate.lineup import Entrant, check_validation, line_up
from judgekit.workflows.validate.request import Choices, ValidateRequest
from judgekit.workflows.validate.run_files import store_validation

_PRECEDENCE = ("incomplete", "pass", "inconclusive", "fail")


def validate(request: ValidateRequest, observer: Observer) -> ValidationResult:
    choices = request.choices
    dataset = load_dataset(request.sources)
    if len(request.judges) == 1 and str(request.judges[0]).startswith("recorded/"):
        dataset = naming_verdicts(dataset, Judge(model=str(request.judges[0])))
    study = prepare_study(dataset, choices)
    entrants = line_up(request, study)
    with Caller(request.options, observer) as caller:
        check_validation(caller, entrants, study, choices)
        if choices.dry_run:
            live = [entrant for entrant in entrants if not entrant.candidate.is_recorded]
            previews = [preview_validation(caller, entrant, study, choices) for entrant in live]
            return _result(study, run=None, decision="dry-run", previews=previews)

        history = read_history(study, choices.stop_early, request.options.seed)
        recording = Recording.start(
            "validate",
            study.dataset,
            [entrant.candidate.instrument for entrant in entrants],
            {
                **choices.model_dump(exclude={"dry_run"}),
                **request.options.model_dump(),
                "columns": dict(request.sources.columns),
                "scale": request.sources.scale,
            },
        )
        run = recording.run.id
        tried = [
            try_judge(caller, entrant, study, choices, history.look(entrant), len(entrants))
            for entrant in entrants
        ]
        attempts = history.record(run, tried)
        certified = [
            certify(caller, request, study, findings, run, attempts)
            if findings.decision == "pass" and study.split != "dev"
            else Certified(findings)
            for findings in tried
        ]

    tried = [each.findings for each in certified]
    judges = [findings.judge_result(choices.alt_epsilon) for findings in tried]
    complete = [findings for findings in tried if not findings.trial.incomplete]
    result = _result(
        study,
        [each.note for each in certified if each.note],
        run=run,
        decision=min((judge.decision for judge in judges), key=_PRECEDENCE.index),
        reason=" ".join(findings.incomplete for findings in tried if findings.incomplete) or None,
        warnings=[
            *noisy_elsewhere(request.sources, dataset, tried[0].results),
            *(filter(None, map(_stale_certificate, tried)) if study.split != "dev" else ()),
        ],
        results=[result for findings in tried for result in findings.criterion_results()],
        judges=judges,
        differences=compare_judges(
            [c for findings in complete for c in findings.trial.comparisons]
        ),
        cheapest_passing=_cheapest_passing(judges),
        attempts=attempts,
        **_bill(certified),
        arguments=request.sources.arguments(),
        is_own_folder=bool(own_folder(request.sources)) and request.sources.items is None,
        unlabelled=len(study.dataset.items) - len(study.labelled.rows),
    )
    store_validation(recording, result, study, certified, choices)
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
    for each in (each for each in certified if not each.findings.entrant.candidate.is_recorded):
        probed = each.findings.probed
        tables += [each.findings.trial.judged.calls, each.baseline_calls]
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


def _stale_certificate(findings: Findings) -> str | None:
    entrant = findings.entrant
    if findings.decision != "fail" or not entrant.earlier or entrant.earlier.drifted:
        return None
    if entrant.earlier.fingerprint != entrant.candidate.instrument.fingerprint:
        return None
    return (
        f"{entrant.certificate_path} still certifies this judge, from an earlier run. Delete it "
        "if this result replaces that one."
    )


def preview_validation(caller: Caller, entrant: Entrant, study: Study, choices: Choices) -> Preview:
    """Probes are certain, so they are in the figures. A baseline follows only on a pass."""
    candidate, items = entrant.candidate, study.items(study.to_judge)
    variants = (
        probe_variants(items[: entrant.probed_items], candidate) if entrant.probed_items else ()
    )
    probes = [caller.preview(candidate, each, SCOPE) for _, each in variants]
    parts = [caller.preview(candidate, items), *probes]
    totals: dict[str, float] = {
        name: sum(getattr(part, name) for part in parts)
        for name in ("calls", "cached", "input_tokens", "likely_cost")
        if all(getattr(part, name) is not None for part in parts)
    }
    totals["probe_calls"] = sum(probe.calls for probe in probes)
    if study.split != "dev" and not continued_certificate(entrant, study.dataset):
        totals["baseline_calls"] = baseline_size(candidate, len(items), choices.baseline_runs)
    return parts[0].model_copy(update=totals)
