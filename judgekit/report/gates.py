"""Metrics and gate checks, in words that need no statistics."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from judgekit.report.blocks import Axis, Cell, Forest, Gauge, decision_cell, estimate_cell
from judgekit.report.text import digits_to_part, is_share, number, sentence, threshold
from judgekit.schema.estimate import Estimate
from judgekit.schema.metrics import METRICS
from judgekit.schema.validation import CriterionResult, GateCheck

_DISPLAYED_ALPHA = 0.025
_CHANCE_SCALE = "0 is what guessing would get, and 1 is a perfect match."
_MEANINGS = {
    "kappa": _CHANCE_SCALE,
    "weighted_kappa": _CHANCE_SCALE,
    "alpha": _CHANCE_SCALE,
    "human_alpha": _CHANCE_SCALE,
    "agreement": "An item without a verdict counts against the judge.",
    "unanswered_rate": "Abstentions, unreadable replies and failed calls.",
}


def metric_title(metric: str) -> str:
    """Plain words, then the key that `--min` and the JSON use."""
    if metric not in METRICS:
        return metric
    return f"{sentence(METRICS[metric].title).removesuffix('.')} ({metric})"


def metric_axis(metric: str, estimates: Iterable[Estimate | None], mark: float = 0.0) -> Axis:
    """From 0 to 1, and further down only where there is something to show."""
    lowest = min([mark, *(estimate.low for estimate in estimates if estimate)])
    return Axis(0.0 if lowest >= 0 else -0.5 if lowest >= -0.5 else -1.0, 1.0, is_share(metric))


def metric_cell(result: CriterionResult, metric: str) -> Cell:
    reason = result.unavailable.get(metric)
    return estimate_cell(result.metrics.get(metric), is_share(metric), reason)


def needs(check: GateCheck, share: bool) -> str:
    side = "least" if check.side == "min" else "most"
    return f"needs at {side} {threshold(check.threshold, share)}"


def check_gauge(check: GateCheck, label: str, axis: Axis) -> Gauge:
    """A check's interval against its threshold, with the gate's own bound where that differs."""
    wanted, bound = needs(check, axis.share), None
    if check.bound is not None and check.alpha < _DISPLAYED_ALPHA:
        bound = check.bound
        if check.decision == "inconclusive":
            digits = digits_to_part(bound, check.threshold, axis.share)
            wanted += f" (gate bound {number(bound, axis.share, digits)})"
    return Gauge(
        label=label,
        estimate=check.estimate,
        figure=estimate_cell(check.estimate, axis.share, check.reason, check.threshold),
        axis=axis,
        mark=check.threshold,
        side=check.side,
        bound=bound,
        needs=wanted,
        status=decision_cell(check.decision),
        meaning=_MEANINGS.get(check.metric, ""),
    )


def gate_gauges(result: CriterionResult) -> tuple[Gauge, ...]:
    return tuple(
        check_gauge(
            check,
            metric_title(check.metric) + (f", where {check.slice}" if check.slice else ""),
            metric_axis(check.metric, [check.estimate], check.threshold),
        )
        for check in result.gate
    )


def lead_check(result: CriterionResult) -> GateCheck | None:
    """The check that stands for a criterion where there is room for one."""
    return min(
        result.gate, key=lambda check: (check.slice is not None, check.side != "min"), default=None
    )


def lead_metric(result: CriterionResult) -> str:
    check = lead_check(result)
    return check.metric if check and check.side == "min" else "agreement"


def open_checks(results: Iterable[CriterionResult], decision: str) -> list[GateCheck]:
    return [check for result in results for check in result.gate if check.decision == decision]


def gate_forest(results: Sequence[CriterionResult], title: str) -> Forest:
    """Every check; with several criteria, the leading check of each and any that is not met."""
    if len(results) == 1:
        return Forest(title, gate_gauges(results[0]))
    shown = [
        (row, check, gauge)
        for row in results
        for check, gauge in zip(row.gate, gate_gauges(row), strict=True)
        if check is lead_check(row) or check.decision != "pass"
    ]
    gauges = []
    for row, check, gauge in shown:
        alike = [other.estimate for _, other, _ in shown if other.metric == check.metric]
        axis = metric_axis(check.metric, alike, check.threshold)
        gauges.append(replace(gauge, label=f"{row.criterion}: {gauge.label}", axis=axis))
    return Forest(title, tuple(gauges))
