"""Holding a judge's bounds against the gate."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from judgekit.calibration.agreement.metrics import METRICS, measure
from judgekit.calibration.agreement.raters import LEAST_RATER_ALPHA, too_noisy
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.slices import slice_columns
from judgekit.schema.assessment import GateCheck, LabelsNeeded
from judgekit.schema.base import updated
from judgekit.schema.findings import GateDecision
from judgekit.schema.gate import Gate
from judgekit.stats.bootstrap import TAIL, Measured
from judgekit.stats.sample_size import chance_to_clear

NOISY_RATERS = (
    "the raters agree too little with each other to certify anything. Sharpen the rubric, "
    "go through their disagreements with `judgekit labels check`, and label again"
)
_NOT_PROBED = "it was not measured: add --probe"
_MOST_LABELS_PLANNED = 10_000


@dataclass(frozen=True)
class Threshold:
    """One threshold, and what was measured for it."""

    metric: str
    side: Literal["min", "max"]
    value: float
    measured: Measured | str
    slice: str | None = None


def gate_checks(
    comparison: Comparison,
    gate: Gate,
    alpha: float,
    extra: Mapping[str, Measured | str] = {},
    criteria: int = 1,
) -> tuple[GateCheck, ...]:
    """The checks of a resolved gate, measuring nothing else. `decide` sums them up."""
    gated = ["human_alpha", *(gate.min or {}), *(gate.max or {})]
    metrics = {**measure(comparison, gated), **extra}
    thresholds = list_thresholds(comparison, gate, metrics)
    return check_thresholds(comparison, thresholds, metrics["human_alpha"], alpha, criteria)


def decide_threshold(
    measured: Measured,
    side: Literal["min", "max"],
    threshold: float,
    alpha: float = TAIL,
    fail_alpha: float = TAIL,
) -> GateDecision:
    """`alpha` is the chance of a false pass, and `fail_alpha` that of a false fail."""
    low, high = measured.bounds(alpha)
    clears = low >= threshold if side == "min" else high <= threshold
    if clears:
        return "pass"
    low, high = measured.bounds(fail_alpha)
    falls_short = high < threshold if side == "min" else low > threshold
    return "fail" if falls_short else "inconclusive"


def list_thresholds(
    comparison: Comparison, gate: Gate, metrics: Mapping[str, Measured | str]
) -> list[Threshold]:
    """Each threshold on all the items, and again on each slice that the gate names."""
    sides: dict[Literal["min", "max"], dict[str, float] | None] = {"min": gate.min, "max": gate.max}
    overall = [
        Threshold(metric, side, limit, metrics.get(metric, _NOT_PROBED))
        for side, limits in sides.items()
        for metric, limit in (limits or {}).items()
    ]
    thresholds = list(overall)
    for column, values in gate.slices.items():
        cells = slice_columns(comparison.items, [column])[column]
        for value in values:
            within = (cells == value).to_numpy()
            there = measure(comparison, [threshold.metric for threshold in overall], within)
            if not (within & comparison.counted).any():
                there = dict.fromkeys(there, f'no labelled item has {column} "{value}"')
            thresholds += [
                Threshold(
                    each.metric, each.side, each.value, there[each.metric], f"{column}={value}"
                )
                for each in overall
                if each.metric in there
            ]
    return thresholds


def check_thresholds(
    comparison: Comparison,
    thresholds: list[Threshold],
    rater_alpha: Measured | str,
    alpha: float,
    criteria: int,
) -> tuple[GateCheck, ...]:
    """A pass needs every check, so each may spend `alpha`. A fail needs one, so they share it."""
    fail_alpha = _fail_alpha(alpha, max(len(thresholds), 1) * criteria)
    checks = [_check(threshold, alpha, fail_alpha) for threshold in thresholds]
    for check in tuple(checks):
        is_cap = (check.metric, check.side, check.slice) == ("unanswered_rate", "max", None)
        if is_cap and check.decision != "fail":
            checks += _skipped_labels(comparison, check.threshold, fail_alpha)
    if too_noisy(rater_alpha):
        floor = _check(
            Threshold("human_alpha", "min", LEAST_RATER_ALPHA, rater_alpha), alpha, alpha
        )
        # That the raters fall short is no finding against the judge.
        checks.append(updated(floor, decision="inconclusive", reason=NOISY_RATERS))
    return tuple(checks)


def _skipped_labels(comparison: Comparison, cap: float, fail_alpha: float) -> Iterator[GateCheck]:
    """Kappa is over answered items, so a judge could pass by skipping those of one label.

    A label is checked only once it is shown to be over the cap: a rare one never could be shown
    to be under it. That level is fixed, or each further look would make it easier to get by.
    """
    labels, reference = comparison.criterion.labels, comparison.references.code
    skipped = comparison.counted & (comparison.verdicts.code >= len(labels))
    for code in np.unique(reference[skipped & (reference < len(labels))]):
        rate = measure(comparison, ["unanswered_rate"], reference == code)["unanswered_rate"]
        if isinstance(rate, Measured) and rate.bounds(TAIL / len(labels))[0] > cap:
            threshold = Threshold("unanswered_rate", "max", cap, rate, f"reference={labels[code]}")
            yield _check(threshold, TAIL, fail_alpha / len(labels))


def _fail_alpha(alpha: float, checks: int) -> float:
    """Twice `alpha` in all, so that the default gate fails just where its intervals show it to."""
    return alpha * min(1, 2 / checks)


def _check(threshold: Threshold, alpha: float, fail_alpha: float) -> GateCheck:
    decision: GateDecision = "inconclusive"
    measured, bounds, estimate, reason = threshold.measured, None, None, None
    if isinstance(measured, str):
        reason = measured
    else:
        near = int(threshold.side == "max")
        bounds = measured.bounds(alpha)[near], measured.bounds(fail_alpha)[1 - near]
        estimate = measured.estimate()
        decision = decide_threshold(measured, threshold.side, threshold.value, alpha, fail_alpha)
        if decision == "inconclusive" and not estimate.low <= threshold.value <= estimate.high:
            reason = (
                "the 95% interval lies to one side of the threshold, but not far enough for the "
                "number of judges, looks and thresholds tried"
            )
    return GateCheck(
        metric=threshold.metric,
        side=threshold.side,
        threshold=threshold.value,
        bound=bounds[0] if bounds else None,
        other_bound=bounds[1] if bounds else None,
        alpha=alpha,
        decision=decision,
        estimate=estimate,
        slice=threshold.slice,
        reason=reason,
    )


def labels_needed(
    thresholds: list[Threshold], n: int, alpha: float, criteria: int
) -> LabelsNeeded | None:
    """More labels that would decide the gate at the next look, which has half this one's `alpha`.

    `None` where a gated metric has no value to plan from.
    """
    if not thresholds or n == 0:
        return None
    more = np.unique(np.geomspace(1, max(_MOST_LABELS_PLANNED, 2 * n), 300).round())
    growth = 1 + more / n
    all_pass, none_fails = np.ones(len(more)), np.ones(len(more))
    for threshold in thresholds:
        if isinstance(threshold.measured, str):
            return None
        metric, above = METRICS[threshold.metric], threshold.side == "min"
        known = threshold.measured, (metric.lowest, metric.highest), threshold.value
        all_pass *= chance_to_clear(*known, above, alpha / 2, growth)
        fail_alpha = _fail_alpha(alpha / 2, len(thresholds) * criteria)
        none_fails *= 1 - chance_to_clear(*known, not above, fail_alpha, growth)
    decided = all_pass + 1 - none_fails
    even_chance, likely = (
        int(more[decided >= chance][0]) if decided.max() >= chance else None
        for chance in (0.5, 0.8)
    )
    return LabelsNeeded(even_chance=even_chance, likely=likely)
