"""All that `validate` finds of one judge on one criterion."""

from collections.abc import Sequence

import numpy as np

from judgekit.calibration.agreement.metrics import PROBE_METRICS, measure
from judgekit.calibration.agreement.probe_effects import Probed, probe_effect
from judgekit.calibration.agreement.raters import tie_breaks, too_noisy
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.estimates import estimates_of, reasons_of
from judgekit.calibration.gate.bets import KAPPAS
from judgekit.calibration.gate.decision import Threshold, gate_checks, list_thresholds
from judgekit.calibration.gate.findings import gate_findings
from judgekit.calibration.gate.forecast import by_test, by_top_up, cheaper_route
from judgekit.calibration.gate.replay import Limit, Replay
from judgekit.calibration.gate.sequential import Method
from judgekit.calibration.outcome_codes import ABSENT, count_statuses, outcomes, tally
from judgekit.calibration.slices import measure_slices
from judgekit.schema.assessment import Confusion, CriterionResult, GateCheck, LabelsNeeded
from judgekit.schema.base import updated
from judgekit.schema.estimate import Estimate
from judgekit.schema.findings import decide
from judgekit.schema.gate import Gate
from judgekit.stats.bootstrap import TAIL
from judgekit.stats.means import proportion

_OF_MISTAKES = (*KAPPAS, "agreement", "tpr", "tnr", "npv")


def assess(
    comparison: Comparison,
    gate: Gate,
    alpha: float,
    by: Sequence[str],
    probed: Probed | None = None,
    criteria: int = 1,
    method: Method | None = None,
) -> CriterionResult:
    """Measure the judge, and hold it against a resolved gate.

    `criteria` is how many the rubric has: any of them can fail the judge, so they share the chance
    of a false fail.
    """
    metrics = measure(comparison)
    if probed:
        metrics |= {key: probe_effect(comparison, probed, key) for key in PROBE_METRICS}
    rater_alpha, counted = metrics["human_alpha"], comparison.counted
    checks = gate_checks(comparison, gate, alpha, probed, criteria, metrics, method)
    findings = gate_findings(comparison, gate, checks)
    decision, n = decide(checks, findings), int(counted.sum())
    needed = None
    if decide(checks) == "inconclusive" and not too_noisy(rater_alpha):
        thresholds = list_thresholds(comparison, gate, metrics, probed)
        needed = _labels_needed(comparison, thresholds, checks, alpha, criteria, method)
    replay = method.replays.get(comparison.criterion.name) if method else None
    return CriterionResult(
        judge=comparison.judge,
        criterion=comparison.criterion.name,
        scale=comparison.criterion.kind,
        direction=comparison.criterion.better,
        pass_stands_for=comparison.criterion.unsaid_pass,
        n=n,
        decision=decision,
        counts=count_statuses(comparison.verdicts.code[counted], comparison.criterion),
        metrics=_allowing_for_blanks(estimates_of(metrics), replay),
        unavailable=reasons_of(metrics),
        gate=checks,
        labels_needed=needed,
        confusion=_confusion(comparison),
        slices=measure_slices(comparison, by),
        absent=int(comparison.verdicts.missing[counted].sum()),
        left_blank=len(replay.blank) if replay else 0,
        set_aside=int(comparison.references.set_aside.sum()),
        contested=int(comparison.references.contested[counted].sum()),
        settled_by_checks=_settled_by_checks(comparison),
        hard_cases=_hard_cases(comparison),
        raters_too_noisy=too_noisy(rater_alpha),
        tie_breaks=tie_breaks(comparison.references, comparison.design, counted),
        findings=findings,
    )


def _allowing_for_blanks(
    metrics: dict[str, Estimate | None], replay: Replay | None
) -> dict[str, Estimate | None]:
    """Raters may have skipped just the judge's mistakes. The test's bounds hold even then."""
    if not (replay and replay.blank):
        return metrics
    wider = {}
    for name in _OF_MISTAKES:
        if found := metrics.get(name):
            low, high = replay.bounds(Limit(name, "min", found.value), found.value, TAIL, TAIL)
            wider[name] = updated(found, low=min(low, found.low), high=max(high, found.high))
    return metrics | wider


def _labels_needed(
    comparison: Comparison,
    thresholds: Sequence[Threshold],
    checks: Sequence[GateCheck],
    alpha: float,
    criteria: int,
    method: Method | None,
) -> LabelsNeeded | None:
    """By the test while it is open, and otherwise by whichever route needs fewer."""
    top_up = by_top_up(thresholds, int(comparison.counted.sum()), alpha, criteria)
    if method is None:
        return top_up
    replay = method.replays.get(comparison.criterion.name)
    pairs = zip(thresholds, checks, strict=False)
    left = [
        t for t, check in pairs if (check.method, check.decision) == ("betting", "inconclusive")
    ]
    if not (replay and left):
        may_begin = method.may_begin and top_up is not None
        return (
            cheaper_route(comparison, thresholds, top_up, alpha / 2, criteria)
            if may_begin
            else top_up
        )
    alpha = method.test_alpha(alpha)
    needed, room = by_test(replay, left, alpha, criteria * len(thresholds)) or (top_up, 0)
    is_beyond = not needed or (needed.even_chance or np.inf) > room
    if is_beyond and top_up and top_up.even_chance:
        # The intervals take over only once the test has run out.
        likely = top_up.likely and max(top_up.likely, room)
        needed = updated(top_up, even_chance=max(top_up.even_chance, room), likely=likely)
    return needed and updated(needed, blank=replay.blank)


def _confusion(comparison: Comparison) -> Confusion:
    columns = outcomes(comparison.criterion)
    rows = columns[: len(comparison.criterion.labels) + 1]
    counted, shape = comparison.counted, (len(rows), len(columns))
    counts = tally(comparison.references.code[counted], comparison.verdicts.code[counted], shape)
    return Confusion(rows=rows, columns=columns, counts=counts.tolist())


def _settled_by_checks(comparison: Comparison) -> int:
    calls = comparison.verdicts.calls
    if "source" not in calls:
        return 0
    settled = np.unique(calls["item"][calls["source"] == "check"])
    return int(comparison.counted[settled].sum())


def _hard_cases(comparison: Comparison) -> Estimate | None:
    rows = comparison.hard_case & (comparison.references.code != ABSENT)
    if not rows.any():
        return None
    return proportion(comparison.agrees[rows], comparison.design.unweighted[rows]).estimate()
