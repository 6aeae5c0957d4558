"""`score`: judge new outputs under a certificate, and correct the score for the judge's errors."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from judgekit.calibration.comparison import Comparison
from judgekit.certificates.renewal import audit_command
from judgekit.commands import spell
from judgekit.jobs.judges import open_session
from judgekit.jobs.run_writer import RunWriter
from judgekit.jobs.score.calls import ScorerCalls, calls_on, check_parts, judge_parts, usage_of
from judgekit.jobs.score.comparing_systems import compare_expenses
from judgekit.jobs.score.correction.label_doubts import with_blocking_doubts
from judgekit.jobs.score.decision import check_gate_options, conclude_gate
from judgekit.jobs.score.digests import describe_outputs
from judgekit.jobs.score.direction import awaiting_replies, check_gated, unknown_ends, with_replies
from judgekit.jobs.score.expenses import EXPENSES, expenses_by_system
from judgekit.jobs.score.failed_traces import many_failed
from judgekit.jobs.score.failing import list_failing
from judgekit.jobs.score.findings import about, before_judging, uncovered_items, without_blocking
from judgekit.jobs.score.gap_labels import keep_to_gaps, open_gaps, without_leftovers
from judgekit.jobs.score.inputs import ScoreInputs, Scorer, read_inputs
from judgekit.jobs.score.next_command import baseline_anew, with_next_command
from judgekit.jobs.score.releases.against import hold_against
from judgekit.jobs.score.releases.comparison import Compared
from judgekit.jobs.score.releases.old_release import OldOutputs, OldRows, read_old
from judgekit.jobs.score.releases.result import OldRelease
from judgekit.jobs.score.result import ScoreResult, ScoringJudge
from judgekit.jobs.score.rows import (
    awaits_review,
    check_outputs,
    is_risky,
    score_rows,
    write_outputs,
)
from judgekit.jobs.score.sample_size import preview_score
from judgekit.jobs.score.scores import find_scores
from judgekit.jobs.score.settling.pools import POOLS_FILE
from judgekit.jobs.score.settling.run import settle
from judgekit.jobs.score.setup import ScoreSetup, prepare_scoring
from judgekit.jobs.write_back import check_write_back, write_back
from judgekit.options import CallOptions, ListOptions, ScoreOptions, several
from judgekit.schema.base import digest, updated
from judgekit.schema.calling import Delivery
from judgekit.schema.errors import name_some
from judgekit.schema.findings import Finding


def score(options: ScoreOptions) -> ScoreResult:
    check_gate_options(options)
    inputs = read_inputs(options)
    result = _opening(inputs)
    if any(each.invalidity for each in inputs.scorers) and not options.uncalibrated:
        return _refuse(options, inputs, _under_invalid(inputs))
    check_outputs(options, inputs)
    check_write_back(options.write_back, inputs.dataset)
    setup = prepare_scoring(options, inputs)
    check_gated(options, inputs, setup, but=awaiting_replies(inputs))
    old = None if options.against is None else read_old(options, inputs, setup)
    if isinstance(old, OldRows) and old.run and options.against == "last":
        if old.refusal:
            result = updated(result, next_action="list runs", next_command=spell(ListOptions()))
        options = replace(options, against=old.run)  # after this run, `last` would be itself
    if isinstance(old, OldRows) and old.refusal:
        if result.next_action is None:
            command = spell(baseline_anew(options, is_file=not old.run))
            result = updated(result, next_action="new baseline", next_command=command)
        result = updated(result, reason=old.refusal, old_release=OldRelease(name=old.name))
        return _refuse(options, inputs, result)
    result = updated(result, by=options.slices, sample=setup.sample)
    result = result.with_findings(*before_judging(inputs, setup))
    parts = [(inputs, setup), *([(old.inputs, old.setup)] if isinstance(old, OldOutputs) else [])]

    with open_session(options, inputs.dataset, options.dry_run) as session:
        check_parts(parts, session)
        if options.dry_run:
            return preview_score(result, options, parts, session, old)
        writer = _start(options, inputs)
        damaged: list[Finding] = []
        judged = judge_parts(parts, session, damaged)
    deliveries = [each.parts[-1].delivery if each.parts else Delivery() for each in judged]
    if any(each.unseen for each in judged):
        result = updated(_under_unseen(options, inputs, judged), run=writer.run.id)
        writer.finish(result, [], deliveries)  # no verdict is kept, though the cache has them
        return result

    for each in judged:
        own = each.findings()
        result = result.with_findings(*about(each.scorer, inputs, own))
    result = result.with_findings(*damaged)
    if not any(each.incomplete for each in judged):
        inputs, setup = with_replies(inputs, setup, calls_on(judged, 0))
        check_gated(options, inputs, setup)
        result = result.with_findings(*unknown_ends(options, inputs))
    result, rows = _measure(result, options, inputs, setup, old, judged, writer)
    writer.run.write_rows("scores", [rows])
    result = write_outputs(result, rows, options)
    if options.write_back:
        runners = [each.runner for each in inputs.scorers]
        result = result.with_findings(write_back(rows, inputs.dataset, runners).account)
    usages = zip(result.judges, judged, strict=False)
    result = updated(
        result,
        run=writer.run.id,
        outputs=describe_outputs(inputs.dataset),
        usage=usage_of(judged),
        judges=tuple(updated(judge, usage=usage_of([calls])) for judge, calls in usages),
        rows=str(writer.run.folder / "scores.jsonl"),
    )
    result = with_next_command(result, options, (writer.run.folder / POOLS_FILE).exists())
    writer.keep_members([each.parts[0] for each in judged])
    writer.finish(result, [each.parts[0].calls for each in judged], deliveries)
    return result


def _measure(
    result: ScoreResult,
    options: ScoreOptions,
    inputs: ScoreInputs,
    setup: ScoreSetup,
    old: OldOutputs | OldRows | None,
    judged: Sequence[ScorerCalls],
    writer: RunWriter,
) -> tuple[ScoreResult, pd.DataFrame]:
    comparisons = inputs.compare(setup.labelled, calls_on(judged, 0))
    rows = score_rows(comparisons, setup, inputs)
    if kept := keep_to_gaps(comparisons, rows, inputs.dataset):
        comparisons, rows = kept, score_rows(kept, setup, inputs)
    result = _conclude(result, comparisons, rows, inputs, setup)
    if reason := " ".join(dict.fromkeys(filter(None, (each.incomplete for each in judged)))):
        return updated(result, decision="incomplete", reason=reason), rows
    worst, failing = list_failing(comparisons, setup.slices, inputs.dataset.rubric.show)
    writer.run.write_cards(worst, "failing")
    result = updated(result, failing=failing)
    if isinstance(old, OldOutputs):
        old = old.judged(calls_on(judged, 1))
        writer.run.write_rows("old_scores", [old.rows])
    compared: list[Compared] = []
    if old:
        rows, leftovers = without_leftovers(rows, old.rows, inputs.dataset)
        result = result.with_findings(*leftovers)
        result, rows, compared = hold_against(result, old, rows, setup, inputs, options, writer.run)
    result = with_blocking_doubts(result)
    is_gated = bool(setup.gate or setup.drops)
    result = result.with_findings(*many_failed(rows, inputs, is_gated))
    if is_gated:
        result = settle(result, options, inputs, setup, rows, compared, writer.run)
    result = without_blocking(result, several(options.ungated))
    result = updated(result, gaps=len(open_gaps(rows, inputs.dataset.rubric)))
    return conclude_gate(result, options), rows


def _opening(inputs: ScoreInputs) -> ScoreResult:
    judges = tuple(map(described, inputs.scorers))
    whose = judges[0].model_dump(exclude={"criteria", "reason", "next_command"})
    if len(judges) > 1:
        raters = {each.certified_by for each in judges}
        whose = {
            "judges": judges,
            "judge": " + ".join(dict.fromkeys(each.judge for each in judges)),
            "rubric": inputs.dataset.rubric.name,
            "fingerprint": digest(sorted(each.fingerprint for each in judges)),
            "certified_by": "model" if "model" in raters else "human",
        }
    return ScoreResult(
        run=None,
        decision="scored",
        calibrated=inputs.calibrated,
        dataset=inputs.dataset.name,
        **whose,
    )


def described(scorer: Scorer) -> ScoringJudge:
    certificate = scorer.certificate
    return ScoringJudge(
        judge=scorer.runner.title,
        rubric=scorer.dataset.rubric.name,
        criteria=scorer.criteria,
        fingerprint=scorer.runner.instrument.fingerprint,
        certificate=str(scorer.path) if scorer.path else None,
        certificate_run=certificate.run if certificate else None,
        certified_by=certificate.labelled_by if certificate else None,
        reason=scorer.invalidity,
        next_command=scorer.next_command,
    )


def _start(options: ScoreOptions, inputs: ScoreInputs) -> RunWriter:
    instruments = [each.runner.instrument for each in inputs.scorers]
    return RunWriter.start(options, inputs.dataset, instruments, options.certificates)


def _refuse(options: ScoreOptions, inputs: ScoreInputs, result: ScoreResult) -> ScoreResult:
    result = updated(result, decision="refused")
    if not options.dry_run:
        writer = _start(options, inputs)
        result = updated(result, run=writer.run.id)
        writer.finish(result, [], [])
    return result


def _under_invalid(inputs: ScoreInputs) -> ScoreResult:
    """One certificate that does not hold refuses all: a gate on the rest would pass unearned."""
    invalid = [each for each in inputs.scorers if each.invalidity]
    reason = " ".join(str(each.invalidity) for each in invalid)
    remedy = next(filter(None, (each.next_command for each in invalid)), None)
    return updated(_opening(inputs), decision="refused", reason=reason, next_command=remedy)


def _under_unseen(
    options: ScoreOptions, inputs: ScoreInputs, judged: Sequence[ScorerCalls]
) -> ScoreResult:
    place = next(at for at, each in enumerate(judged) if each.unseen)
    why, result = why_unseen(judged[place], options), _opening(inputs)
    judges = (updated(one, **why) if at == place else one for at, one in enumerate(result.judges))
    return updated(result, decision="refused", calibrated=False, judges=tuple(judges), **why)


def why_unseen(calls: ScorerCalls, options: CallOptions) -> dict[str, Any]:
    """The fields of a `ScoringJudge` that met a model which its certificate does not cover."""
    scorer, unseen = calls.scorer, calls.unseen
    invalidity = scorer.uncovered_models(unseen, next(iter(unseen.values())))
    assert invalidity and scorer.certificate and scorer.path
    return {
        "reason": invalidity.reason,
        "unseen_models": tuple(unseen),
        "next_command": audit_command(scorer.certificate, scorer.path, scorer.named, options),
    }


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
        unmeasured=reduce(pd.Series.fillna, setup.outside.values()).value_counts().to_dict(),
        needs_review=int(unreviewed.sum() + is_risky(setup.unjudged).sum()),
        hard_cases=int((~setup.usual).sum()),
    )
    return result.with_findings(*findings, *uncovered_items(result, inputs))
