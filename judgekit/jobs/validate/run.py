"""`validate`: evaluate each judge, count the attempt in the ledger, and certify those that pass."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from judgekit.calibration.agreement.comparing_judges import compare_judges
from judgekit.calibration.evaluation import (
    Evaluation,
    evaluate,
    foreseen_sample,
    held_to,
    preview_evaluation,
)
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.usage import bill, summarize_usage
from judgekit.certificates.baseline import baseline_size
from judgekit.certificates.issue import Candidate, Issuer, Outcome
from judgekit.data.dataset import load_dataset
from judgekit.data.settings import load_rubric, read_judge
from judgekit.jobs.dev_items import remember_dev
from judgekit.jobs.judges import fitted_on, open_session
from judgekit.jobs.labelled_items import noisy_elsewhere, read_test_items
from judgekit.jobs.run_writer import RunWriter
from judgekit.jobs.validate.absent import absent_findings, judged_only
from judgekit.jobs.validate.against import read_earlier_run, with_lessons
from judgekit.jobs.validate.alt_test import alt_test
from judgekit.jobs.validate.attempts import read_attempts
from judgekit.jobs.validate.candidates import check_candidates, list_candidates, stops_early
from judgekit.jobs.validate.criteria import certifiable, criteria_tried
from judgekit.jobs.validate.paraphrases import (
    destination,
    keep_paraphrases,
    paraphrase_probes,
    paraphraser_usage,
    read_paraphraser,
)
from judgekit.jobs.validate.recheck import RECHECKED_ITEMS, Recheck, recheck, will_recheck
from judgekit.jobs.validate.report.paraphrases import unusable_paraphrases
from judgekit.jobs.validate.result import JudgeResult, ValidationResult
from judgekit.jobs.validate.reversal import reversal_findings
from judgekit.jobs.validate.stored import keep_reasons, store_validation
from judgekit.judging.judges.recorded import name_in_files, naming_verdicts
from judgekit.judging.paraphrases import Paraphrase, Paraphraser
from judgekit.judging.session import Session
from judgekit.options import CallOptions, GateOptions, ValidateOptions, several
from judgekit.schema.base import updated
from judgekit.schema.calling import Preview
from judgekit.schema.dataset import Dataset
from judgekit.schema.findings import Finding

_PRECEDENCE = ("incomplete", "pass", "inconclusive", "fail")
_CONTRADICTED = "{} has changed: fresh replies did not confirm its earlier ones."
_RECHECK_DUE = Finding.note(
    "recheck_due",
    f"Beside these calls, {RECHECKED_ITEMS} cached items are asked again, to see that the judge "
    "still answers so. If it does not, all are judged afresh.",
)
_GATE_CHANGED = Finding.warning(
    "gate_changed", "The gate was changed after a result on these labels was seen."
)


def validate(options: ValidateOptions) -> ValidationResult:
    options = replace(options, probe=True) if options.paraphraser else options
    whole = load_dataset(options.sources)
    named = [read_judge(judge) for judge in options.judges if not callable(judge)]
    if len(options.judges) == len(named) == 1:
        whole = naming_verdicts(whole, name_in_files(named[0]))
    if options.judged_only:
        whole = judged_only(whole, named)
    rubrics = [whole.rubric, *map(load_rubric, several(options.rubric)[1:])]
    labelled = read_test_items(whole, options.sampling, options.split, fitted_on(named, rubrics))
    dataset = replace(whole, items=labelled.items)
    candidates = list_candidates(options, dataset, labelled.sampling)
    earlier = None
    if options.against:
        earlier = read_earlier_run(options.against, labelled, dataset.rubric)
    with open_session(options, dataset, options.dry_run) as session:
        check_candidates(session, candidates, labelled, options)
        runners = [tested.runner for tested in candidates]
        paraphraser = read_paraphraser(options, runners, labelled, session)
        if paraphraser:
            session.observer.note(destination(paraphraser))
        if options.dry_run:
            previews = _previews(candidates, paraphraser, dataset, labelled, session, options)
            result = updated(_opening(dataset, labelled), previews=tuple(previews))
            is_due = any(will_recheck(each.runner, labelled, session) for each in candidates)
            return result.with_findings(_RECHECK_DUE) if is_due else result
        remember_dev(whole)
        writer = RunWriter.start(options, dataset, [runner.instrument for runner in runners])
        result, ended = try_candidates(
            options, whole, labelled, candidates, session, writer.run.id, paraphraser
        )
    if paraphraser:
        tried = [each.evaluation for each in ended]
        probes = tuple(paraphrase_probes(tried, paraphraser))
        result = updated(result, paraphrases=probes, paraphraser_usage=paraphraser_usage(tried))
        result = result.with_findings(*unusable_paraphrases(result))
        keep_paraphrases(writer.run, tried, options.text)
    judged = [
        c for each in ended if not each.evaluation.incomplete for c in each.evaluation.comparisons
    ]
    result = with_lessons(result, labelled, judged, earlier)
    result = result if options.text else result.without_reasoning()
    keep_reasons(writer.run, result)
    store_validation(writer, result.without_reasoning(), labelled, ended, options)
    return result


def try_candidates(
    options: GateOptions,
    whole: Dataset,
    labelled: LabelledItems,
    candidates: Sequence[Candidate],
    session: Session,
    run: str,
    paraphraser: Paraphraser | None = None,
) -> tuple[ValidationResult, list[Outcome]]:
    """The gate, the ledger and the certificates, for judges that have been checked."""
    dataset, stop_early = replace(whole, items=labelled.items), stops_early(options)
    result, session = _opening(dataset, labelled), session.on(dataset)
    earlier = read_attempts(labelled, stop_early, options.seed, candidates[0])
    rechecks = [recheck(tested.runner, labelled, tested.gates, session) for tested in candidates]
    candidates = [replace(c, runner=r.runner) for c, r in zip(candidates, rechecks, strict=True)]

    chances = earlier.chances(candidates)
    of_run = [_GATE_CHANGED] if earlier.is_gate_changed(candidates) else []

    of_run += earlier.forgotten_sampling()

    def attempt(tested: Candidate) -> Evaluation:
        evaluation = evaluate(
            tested.runner,
            labelled,
            tested.gates,
            session,
            look=earlier.looks(tested).usual,
            looks=earlier.looks(tested) if isinstance(options, ValidateOptions) else None,
            judges=chances,
            by=options.slices,
            probe=options.probe,
            paraphraser=paraphraser,
            stop_early=stop_early,
        )
        return replace(evaluation, findings=(*evaluation.findings, *of_run))

    if options.batch and len(candidates) > 1 and not stop_early:
        for tested in (c for c, r in zip(candidates, rechecks, strict=True) if not r.incomplete):
            tested.runner.send_ahead(labelled.take(labelled.to_judge), session)
    tried = [
        each.unjudged(labelled, tested.gates, earlier.looks(tested).usual)
        if each.incomplete
        else each.applied_to(attempt(tested))
        for tested, each in zip(candidates, rechecks, strict=True)
    ]
    # Only its verdicts show that a judge of a known name is another one.
    if (counted := earlier.chances(candidates, tried)) > chances:
        share, chances = chances / counted, counted
        tried = [held_to(each, each.alpha * share, options.slices) for each in tried]
    of_all = (
        *absent_findings(tried, whole),
        *noisy_elsewhere(options.sources, whole, (row.metrics for row in tried[0].results)),
    )
    of_run += of_all
    turned = partial(reversal_findings, scale=options.scale, has_rubric=not whole.rubric_inferred)
    tried = [replace(each, findings=(*turned(each), *each.findings, *of_all)) for each in tried]
    attempts = earlier.record(run, candidates, tried)
    issuer = Issuer(dataset, labelled, session, run, attempts, options)
    ended = []
    for tested, evaluation in zip(candidates, tried, strict=True):
        outcome = issuer.conclude(tested, evaluation)
        if outcome.contradicted:
            session.observer.note(f"{_CONTRADICTED.format(tested.runner.title)} Judging afresh.")
            today = tested.afresh()
            earlier.record(run, [today], [again := attempt(today)])
            outcome = _second_try(issuer.conclude(today, again), outcome)
        ended.append(outcome)
    tried = [each.evaluation for each in ended]
    judges = tuple(_judge_result(each, options.alt_epsilon) for each in ended)
    if labelled.split != "dev":
        others = earlier.other_criteria
        found = certifiable(tried, others, attempts.judges_tried, options.slices)
        findings = (*criteria_tried(dataset.rubric.left_out, others), *result.findings)
        result = updated(result, certifiable=found, findings=findings)
    complete = [c for each in tried if not each.incomplete for c in each.comparisons]
    result = updated(
        result,
        run=run,
        decision=min((judge.decision for judge in judges), key=_PRECEDENCE.index),
        reason=" ".join(filter(None, (each.evaluation.incomplete for each in ended))) or None,
        results=tuple(row for each in ended for row in each.results),
        judges=judges,
        cheapest_passing=_cheapest_passing(judges),
        attempts=attempts,
        **_bill(ended, rechecks),
        unlabelled=len(labelled.items) - len(labelled.rows),
    )
    result = result.with_findings(
        *(finding for each in ended for finding in (*each.evaluation.findings, *each.findings)),
        *result.criterion_findings,
    )
    return updated(result, differences=tuple(compare_judges(complete, result.best))), ended


def _opening(dataset: Dataset, labelled: LabelledItems) -> ValidationResult:
    sizes = labelled.grouping[labelled.rows].design().group_sizes
    every = 0 if labelled.groups is None else len(np.unique(labelled.groups))
    return ValidationResult(
        run=None,
        decision="dry-run",
        dataset=dataset.name,
        has_texts=any(name in dataset.items for name in dataset.rubric.show),
        labelled_by=dataset.card.labelled_by,
        sampling=labelled.sampling,
        split=labelled.split,
        findings=labelled.findings,
        groups=None if sizes is None else len(sizes),
        unlabelled_groups=None if sizes is None else every - len(sizes),
        left_out=labelled.left_out,
        left_out_criteria=dataset.rubric.left_out,
    )


def _second_try(outcome: Outcome, first: Outcome) -> Outcome:
    changed = _CONTRADICTED.format(outcome.evaluation.runner.title)
    message = f"{changed} The items were judged afresh, and its earlier certificates do not hold."
    findings = (Finding.warning("judge_changed", message), *first.findings, *outcome.findings)
    return replace(outcome, findings=findings, discarded=first)


def _previews(
    candidates: Sequence[Candidate],
    paraphraser: Paraphraser | None,
    dataset: Dataset,
    labelled: LabelledItems,
    session: Session,
    options: ValidateOptions,
) -> Iterator[Preview]:
    """Probes are certain, so they are in the figures. A baseline follows only on a pass."""
    of_paraphraser: list[Preview] = []
    for tested in candidates:
        runner, paraphrases = tested.runner, list[Paraphrase]()
        if paraphraser:
            sample = foreseen_sample(labelled, session)
            paraphrases, written = paraphraser.foresee(runner, sample, session)
            # Judges that are shown the same texts share their paraphrases.
            of_paraphraser += [written] if written and written not in of_paraphraser else []
        preview = preview_evaluation(
            runner, labelled, tested.gates, session, options.probe, paraphrases
        )
        if preview and labelled.split != "dev" and not tested.continued(dataset, session):
            calls = baseline_size(runner, int(labelled.to_judge.sum()), options.baseline_runs)
            preview = updated(preview, baseline_calls=calls)
        if preview:
            yield preview
    if of_paraphraser:
        yield Preview.total(of_paraphraser)


def _judge_result(outcome: Outcome, alt_epsilon: float) -> JudgeResult:
    evaluation, runner = outcome.evaluation, outcome.evaluation.runner
    return JudgeResult(
        judge=runner.title,
        rubric=runner.instrument.rubric.name,
        fingerprint=runner.instrument.fingerprint,
        decision=evaluation.decision,
        certificate=outcome.certificate,
        recorded=runner.traits.reads_files,
        needs_trust=bool(runner.needs_trust(CallOptions())),
        look=evaluation.look,
        stopped_early_at=evaluation.stopped_early_at,
        usage=summarize_usage(evaluation.judged.made),
        masked=evaluation.judged.delivery.masked,
        alt_test=alt_test(evaluation.comparisons, alt_epsilon),
    )


def _bill(ended: Sequence[Outcome], rechecks: Sequence[Recheck]) -> dict[str, Any]:
    tables = [calls for each in rechecks for calls in each.made]
    tries = (*ended, *(each.discarded for each in ended if each.discarded))
    for each in tries:
        made = [each.evaluation.judged.made, each.baseline_calls, *each.evaluation.probe_calls]
        tables += map(each.evaluation.runner.live_calls, made)
    return bill(tables)


def _cheapest_passing(judges: Sequence[JudgeResult]) -> str | None:
    """Among those whose cost is known."""
    costs = {
        judge.judge: cost
        for judge in judges
        if judge.decision == "pass" and (cost := judge.usage.cost_per_verdict) is not None
    }
    return min(costs, key=costs.__getitem__, default=None)
