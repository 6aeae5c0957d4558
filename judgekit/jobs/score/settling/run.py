"""The part of a score in which labels that the betting test drew decide its floors and drops."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from judgekit.calibration.labels.draws import DrawLog
from judgekit.commands import has_name, spell
from judgekit.jobs.labelled_items import design_folders
from judgekit.jobs.score.inputs import ScoreInputs
from judgekit.jobs.score.next_command import (
    LARGEST_SHEET,
    OVERRULED_BY_RATERS,
    SMALLEST_SHEET,
    sample_of,
)
from judgekit.jobs.score.release_gate import gate_metric, release_checks
from judgekit.jobs.score.releases.comparison import Compared
from judgekit.jobs.score.releases.result import Change
from judgekit.jobs.score.result import Score, ScoreResult
from judgekit.jobs.score.settling.pools import GOAL, POOLS_FILE, OutputPool, OutputPools, PoolMaker
from judgekit.jobs.score.settling.replay import Replay
from judgekit.jobs.score.settling.trial import Trial
from judgekit.jobs.score.setup import ScoreSetup
from judgekit.options import ScoreOptions
from judgekit.report.text import percent
from judgekit.schema.assessment import GateCheck
from judgekit.schema.base import updated
from judgekit.schema.choices import Claim
from judgekit.schema.dataset import Dataset
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import count
from judgekit.schema.sample_design import SampleDesign
from judgekit.store.files import home, write_text
from judgekit.store.runs import Run
from judgekit.store.samples import designs_in

_ASSUMES = "The labels were drawn by the betting test, whose interval holds whenever one stops."
_NEARLY_ALL = 0.8
# A new test cannot bet on the labels that exist. It pays where they are this far from deciding.
_FAR_FROM_DECIDING = 2.5


def settle(
    result: ScoreResult,
    options: ScoreOptions,
    inputs: ScoreInputs,
    setup: ScoreSetup,
    rows: pd.DataFrame,
    compared: Sequence[Compared],
    run: Run,
) -> ScoreResult:
    """The result with what the tests show. The run keeps the pools, for `labels` to draw from."""
    dataset, labels = inputs.dataset, inputs.dataset.output_labels
    claim: Claim = "these items" if options.fixed_suite else "items like these"
    maker = PoolMaker(setup, inputs, claim, len(release_checks(result.results, result.against)))
    pools = [*maker.for_floors(rows)]
    can_show = has_old_texts(result, options)
    if can_show or labels is not None:
        pools += maker.for_drops(compared)
    trials = []
    if labels is not None:
        designs = settling_designs(dataset)
        trials = [Trial.of(pool, dataset.rubric, designs, labels) for pool in pools]
        result = result.with_findings(*_of_earlier_tests(trials, designs))
        trials = [each for each in trials if each.has_labels]
    if trials and dataset.card.labelled_by == "model":
        message = "These outputs are model-labelled, so the gate is on what that model would say."
        result = result.with_findings(Finding.warning("model_labelled", message))
    open_ = [
        updated(pool, prefers_top_up=_prefers_top_up(pool, result))
        for pool in pools
        if (can_show or not pool.is_paired) and not _is_decided(pool, result)
    ]
    if open_:
        write_text(run.folder / POOLS_FILE, OutputPools(pools=tuple(open_)).model_dump_json())
    return _with_trials(result, trials, options, run) if trials else result


def has_old_texts(result: ScoreResult, options: ScoreOptions) -> bool:
    """Whether the old outputs can be read again: a baseline holds none, and a frame is gone."""
    old = result.old_release
    return bool(old and (old.run or (old.has_outputs and has_name(options.against))))


def settling_designs(dataset: Dataset) -> list[SampleDesign]:
    """Their goals name the outputs, so that those of other datasets do no harm."""
    found = designs_in([*design_folders(dataset), home() / "samples"])
    own = (each for each in found if each.test and each.test.goal.startswith(GOAL))
    # The page adds to a design, so that of two copies one may be behind.
    return sorted(own, key=lambda each: len(each.on_sheet))


def _with_trials(
    result: ScoreResult, trials: Sequence[Trial], options: ScoreOptions, run: Run
) -> ScoreResult:
    changes, scores, passed = list(result.against), list(result.results), 0
    for trial in trials:
        for replay in (each for each in trial.replays if each.labelled):
            # What other labels have decided stands while the test is open.
            if replay.decision == "inconclusive" and _is_on_labels(_check_of(replay, result)):
                continue
            passed += replay.decision == "pass"
            if trial.pool.is_paired:
                changes = [*_with_change(changes, trial, replay)]
            else:
                scores = [_with_floor(each, trial, replay) for each in scores]
    if passed == len(release_checks(scores, changes)):
        findings = tuple(filter(None, map(_overruled, result.findings)))
        result = updated(result, findings=findings, next_action=None, next_command=None)
    elif open_ := [
        each for each in trials if each.decision == "inconclusive" and not each.obstacle
    ]:
        size = sum(each.labels_left or LARGEST_SHEET for each in open_)
        size = min(max(size, SMALLEST_SHEET), LARGEST_SHEET)
        command = spell(replace(sample_of(run.id, options), n=size))
        result = updated(result, next_action="label a sample", next_command=command)
    is_narrow = any(each.pool.claim == "these items" for each in trials)
    return updated(
        result,
        against=tuple(changes),
        results=tuple(scores),
        claim="these items" if is_narrow else result.claim,
    ).with_findings(*(finding for each in trials for finding in _of_trial(each)))


def _with_change(changes: Sequence[Change], trial: Trial, replay: Replay) -> Iterator[Change]:
    """The test's change goes before the others of its score, and alone decides."""
    target = replay.scale.target
    for change in changes:
        key = change.criterion, change.category, change.system
        if key != (target.criterion, target.category, trial.pool.system) or change.hard_cases:
            yield change
            continue
        if change.decides:
            difference = replay.scale.criterion.natural(replay.estimate(), is_change=True)
            is_open = replay.decision == "inconclusive"
            yield updated(
                change,
                basis="corrected",
                claim=trial.pool.claim,
                before=None,
                after=None,
                difference=difference,
                established=not difference.low <= 0 <= difference.high,
                decision=replay.decision,
                reason=trial.obstacle if is_open else None,
                needed=trial.needed if is_open and not trial.obstacle else None,
                resolution=None,
                only_noise=is_open,
                **dict.fromkeys(("unanswered_before", "unanswered_after", "filled"), 0),
                **dict.fromkeys(("single_runs", "copied_runs"), 0),
            )
        if change.basis == "raw":
            yield updated(change, decides=False)


def _with_floor(score: Score, trial: Trial, replay: Replay) -> Score:
    target = replay.scale.target
    if (score.criterion, score.system) != (target.criterion, trial.pool.system):
        return score
    criterion = replay.scale.criterion
    estimate, reason = criterion.natural(replay.estimate()), None
    bound, other_bound = (estimate.low, estimate.high)[:: criterion.sign]
    if replay.decision == "inconclusive":
        more = (
            trial.labels_left and f"about {count(trial.labels_left, 'more label')} would decide it"
        )
        reason = trial.obstacle or more or "it is too close to call"
    asked = next(each for each in score.gate if each.metric == gate_metric(target.category))
    check = GateCheck(
        metric=asked.metric,
        side=asked.side,
        threshold=asked.threshold,
        bound=bound,
        other_bound=other_bound,
        alpha=replay.alpha,
        decision=replay.decision,
        estimate=estimate,
        reason=reason,
    )
    shares = (
        updated(each, corrected=estimate) if each.category == target.category else each
        for each in score.shares
    )
    return updated(
        score,
        gate=tuple(check if each.metric == check.metric else each for each in score.gate),
        corrected=estimate if score.category == target.category else score.corrected,
        shares=tuple(shares),
        gain=None,
        method="post-stratified",
        assumes=_ASSUMES,
        reason=None,
        labelled=max(score.labelled, replay.labelled),
    )


def _checks(pool: OutputPool, result: ScoreResult) -> list[GateCheck | Change]:
    """Those that decide without the test, one for each of the pool's targets."""
    every: dict[tuple[str, str], GateCheck | Change] = {}
    if pool.is_paired:
        own = (c for c in result.against if c.system == pool.system and not c.hard_cases)
        every |= {(c.criterion, gate_metric(c.category)): c for c in own if c.decides}
    else:
        rows = (row for row in result.results if row.system == pool.system)
        every |= {(row.criterion, check.metric): check for row in rows for check in row.gate}
    return [every[each.criterion, gate_metric(each.category)] for each in pool.targets]


def _check_of(replay: Replay, result: ScoreResult) -> GateCheck | Change:
    pool = replay.scale.pool
    return _checks(pool, result)[pool.targets.index(replay.scale.target)]


def _is_on_labels(check: GateCheck | Change) -> bool:
    """Whether labels have decided it."""
    is_raw = isinstance(check, Change) and check.basis == "raw"
    return check.decision != "inconclusive" and not is_raw


def _is_decided(pool: OutputPool, result: ScoreResult) -> bool:
    return not result.blockers and all(map(_is_on_labels, _checks(pool, result)))


def _prefers_top_up(pool: OutputPool, result: ScoreResult) -> bool:
    def is_near(check: GateCheck | Change) -> bool:
        if not (isinstance(check, GateCheck) and (known := check.estimate)):
            return False
        noise = (known.high - known.low) / 2
        return noise < _FAR_FROM_DECIDING * abs(known.value - check.threshold)

    return not result.blockers and all(map(is_near, _checks(pool, result)))


def _overruled(finding: Finding) -> Finding | None:
    if finding.code == "labels_on_one_side":
        return None
    if finding.code == "missing_items" and "retire" in finding.facts:
        message = "Some old items are missing. The test passes with each at its worst."
        return updated(finding, level="warning", message=message)
    is_overruled = finding.code in OVERRULED_BY_RATERS
    return updated(finding, level="warning") if is_overruled else finding


def _of_trial(trial: Trial) -> Iterator[Finding]:
    pool = trial.pool
    whose = f" of {pool.system}" if pool.system else ""
    labelled = max(each.labelled for each in trial.replays)
    what = f"pairs{whose} that differ" if pool.is_paired else f"outputs{whose}"
    same = f" The other {pool.identical:,} are the same text." if pool.identical else ""
    yield Finding.note(
        "betting_test",
        f"The betting test has labels on {labelled:,} of the {len(pool.units):,} {what}.{same}",
        labelled=labelled,
        labels=labelled * len(pool.releases),
        system=pool.system,
    )
    if trial.decision != "inconclusive":
        return
    if trial.obstacle and not pool.is_paired:  # a change has this as its reason
        yield Finding.warning(
            "cannot_settle", f"More labels would not decide it: {trial.obstacle}."
        )
    if blank := len({*trial.unlabelled(trial.handed_out)}):
        message = (
            f"Drawn, and without a label here: {count(blank, 'output')}{whose}. Each counts at its "
            "worst. Label them, and give every sheet with --human."
        )
        yield Finding.warning("unlabelled_draws", message, items=blank)
    if unscored := next((each for each in trial.replays if each.rests_on_scored), None):
        yield Finding.blocker(
            "items_raters_could_not_score",
            f"The raters could not score about {percent(unscored.unscored)} of the items{whose} "
            "(insufficient, or set aside), and the gate holds only for the rest so far. Label "
            "more, or give those outputs labels of the scale.",
            figure=percent(unscored.unscored),
            system=pool.system,
        )


def _of_earlier_tests(
    trials: Sequence[Trial], designs: Sequence[SampleDesign]
) -> Iterator[Finding]:
    """A test is about exact texts. To edit a few of them must not undo what raters have found."""
    unbegun = [each for each in trials if not each.has_labels]
    goals = {each.test.goal for each in designs if each.test}
    logs = [log for goal in goals for log in DrawLog.all_in(designs, goal, None)]
    for trial in unbegun:
        units = {*trial.pool.units}
        for log in logs:
            then = {unit for each in log.strata.values() for unit in each}
            is_alike = len(then & units) >= _NEARLY_ALL * max(len(then), len(units))
            if is_alike and replace(trial, log=log).decision == "fail":
                yield Finding.blocker(
                    "raters_failed_these_outputs",
                    "The raters' labels failed this gate for a release with nearly the same "
                    "outputs. Fix what they found, or settle this one with `judgekit labels "
                    "sample last`, which reuses their labels.",
                )
    if len(unbegun) == len(trials):
        yield Finding.note(
            "output_labels_unused",
            "Some labels were drawn to settle a gate on other outputs, or their sample-ID.json is "
            "not beside them. They decide nothing here.",
        )
