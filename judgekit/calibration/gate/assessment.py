"""All that `validate` finds of one judge on one criterion."""

from collections.abc import Sequence

import numpy as np

from judgekit.calibration.agreement.metrics import PROBE_METRICS, measure
from judgekit.calibration.agreement.probe_effects import Probed, probe_effect
from judgekit.calibration.agreement.raters import tie_breaks, too_noisy
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.estimates import estimates_of, reasons_of
from judgekit.calibration.gate.decision import gate_checks, labels_needed, list_thresholds
from judgekit.calibration.gate.findings import gate_findings
from judgekit.calibration.outcome_codes import ABSENT, count_statuses, outcomes, tally
from judgekit.calibration.slices import measure_slices
from judgekit.schema.assessment import Confusion, CriterionResult
from judgekit.schema.estimate import Estimate
from judgekit.schema.findings import decide
from judgekit.schema.gate import Gate
from judgekit.stats.means import proportion


def assess(
    comparison: Comparison,
    gate: Gate,
    alpha: float,
    by: Sequence[str],
    probed: Probed | None = None,
    criteria: int = 1,
) -> CriterionResult:
    """Measure the judge, and hold it against a resolved gate.

    `criteria` is how many the rubric has: any of them can fail the judge, so they share the chance
    of a false fail.
    """
    metrics = measure(comparison)
    if probed:
        metrics |= {key: probe_effect(comparison, probed, key) for key in PROBE_METRICS}
    rater_alpha, counted = metrics["human_alpha"], comparison.counted
    checks = gate_checks(comparison, gate, alpha, probed, criteria, metrics)
    findings = gate_findings(comparison, gate, checks)
    decision, n = decide(checks, findings), int(counted.sum())
    needed = None
    if decide(checks) == "inconclusive" and not too_noisy(rater_alpha):
        thresholds = list_thresholds(comparison, gate, metrics, probed)
        needed = labels_needed(thresholds, n, alpha, criteria)
    return CriterionResult(
        judge=comparison.judge,
        criterion=comparison.criterion.name,
        scale=comparison.criterion.kind,
        n=n,
        decision=decision,
        counts=count_statuses(comparison.verdicts.code[counted], comparison.criterion),
        metrics=estimates_of(metrics),
        unavailable=reasons_of(metrics),
        gate=checks,
        labels_needed=needed,
        confusion=_confusion(comparison),
        slices=measure_slices(comparison, by),
        absent=int(comparison.verdicts.missing[counted].sum()),
        set_aside=int(comparison.references.set_aside.sum()),
        contested=int(comparison.references.contested[counted].sum()),
        settled_by_checks=_settled_by_checks(comparison),
        hard_cases=_hard_cases(comparison),
        raters_too_noisy=too_noisy(rater_alpha),
        tie_breaks=tie_breaks(comparison.references, comparison.design, counted),
        findings=findings,
    )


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
