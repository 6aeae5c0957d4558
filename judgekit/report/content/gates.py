"""Metrics and gate checks, in words that need no statistics."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from judgekit.report.content.blocks import (
    Axis,
    Block,
    Cell,
    Forest,
    Gauge,
    Table,
    decision_cell,
    estimate_cell,
)
from judgekit.report.content.text import capitalised, digits_to_part, is_share, number, threshold
from judgekit.schema.estimate import Estimate
from judgekit.schema.metrics import METRICS
from judgekit.schema.phrases import listed
from judgekit.schema.validation import CriterionResult, GateCheck

_DISPLAYED_ALPHA = 0.025
WIDER_INTERVAL = (
    "Several judges or looks get several chances to be lucky, so the gate uses a wider interval "
    "than the one shown"
)
_CHANCE_SCALE = "Guessing gets 0; a perfect match is 1."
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
    return f"{capitalised(METRICS[metric].title)} ({metric})"


def metric_axis(metric: str, estimates: Iterable[Estimate | None], mark: float = 0.0) -> Axis:
    """From 0 to 1, and further down only where there is something to show."""
    lowest = min([mark, *(estimate.low for estimate in estimates if estimate)])
    return Axis(0.0 if lowest >= 0 else -0.5 if lowest >= -0.5 else -1.0, 1.0, is_share(metric))


def metric_cell(result: CriterionResult, metric: str) -> Cell:
    if result.decision == "incomplete":
        return Cell("no result", "faint")
    reason = result.unavailable.get(metric)
    return estimate_cell(result.metrics.get(metric), is_share(metric), reason)


def needs(check: GateCheck, share: bool) -> str:
    side = "least" if check.side == "min" else "most"
    return f"needs at {side} {threshold(check.threshold, share)}"


def check_gauge(check: GateCheck, label: str, axis: Axis) -> Gauge:
    """A check's interval against its threshold, with the gate's own bound where that differs."""
    return Gauge(
        label=label,
        estimate=check.estimate,
        figure=estimate_cell(check.estimate, axis.share, check.reason, check.threshold),
        axis=axis,
        mark=check.threshold,
        side=check.side,
        bound=_stricter_bound(check),
        needs=needs(check, axis.share),
        status=decision_cell(check.decision),
        meaning=_MEANINGS.get(check.metric, ""),
    )


def _stricter_bound(check: GateCheck) -> float | None:
    return check.bound if check.alpha < _DISPLAYED_ALPHA else None


def _bounds_caption(checks: Iterable[GateCheck]) -> str:
    """Why a check can be open although its interval clears the threshold."""
    bounds = []
    for check in checks:
        bound, share = _stricter_bound(check), is_share(check.metric)
        if bound is not None and check.decision == "inconclusive":
            digits = digits_to_part(bound, check.threshold, share)
            bounds.append(f"{number(bound, share, digits)} for {check.metric}")
    if not bounds:
        return ""
    return f"{WIDER_INTERVAL}, reaching {listed(dict.fromkeys(bounds))}."


def lead_check(result: CriterionResult) -> GateCheck | None:
    """The check that stands for a criterion where there is room for one."""
    return min(
        result.gate, key=lambda check: (check.slice is not None, check.side != "min"), default=None
    )


def lead_metric(result: CriterionResult) -> str:
    check = lead_check(result)
    return check.metric if check and check.side == "min" else "agreement"


def checks_decided(results: Iterable[CriterionResult], decision: str) -> list[GateCheck]:
    return [check for result in results for check in result.gate if check.decision == decision]


def _lead_cell(result: CriterionResult, axis: Axis) -> Cell:
    """The leading metric, drawn against its threshold if it has one."""
    check, metric = lead_check(result), lead_metric(result)
    if check is None or check.metric != metric or result.decision == "incomplete":
        return metric_cell(result, metric)
    gauge = check_gauge(check, metric, axis)
    return replace(gauge.figure, gauge=gauge)


def _lead_axis(results: Sequence[CriterionResult]) -> Axis:
    """One axis for results that are led by the same metric."""
    metric = lead_metric(results[0])
    marks = [check.threshold for row in results for check in row.gate if check.metric == metric]
    return metric_axis(metric, (row.metrics.get(metric) for row in results), min(marks, default=0))


def lead_columns(results: Sequence[CriterionResult]) -> dict[str, list[Cell]]:
    """For each metric that leads some result, a cell for every result."""
    columns = {}
    for metric in dict.fromkeys(map(lead_metric, results)):
        axis = _lead_axis([row for row in results if lead_metric(row) == metric])
        columns[metric] = [
            _lead_cell(row, axis) if lead_metric(row) == metric else Cell("", "faint")
            for row in results
        ]
    return columns


def lead_caption(results: Iterable[CriterionResult]) -> str:
    """What the leading metrics mean, and what they need."""
    lines = []
    for check in filter(None, map(lead_check, results)):
        share = is_share(check.metric)
        title = METRICS[check.metric].title + ("" if share else "; 0 is guessing, 1 is perfect")
        lines.append(f"{check.metric} ({title}) {needs(check, share)}.")
    return " ".join(dict.fromkeys(lines))


def gate_forest(result: CriterionResult, title: str) -> Forest:
    gauges = []
    for check in result.gate:
        label = metric_title(check.metric) + (f", where {check.slice}" if check.slice else "")
        axis = _checks_axis([other for other in result.gate if other.metric == check.metric])
        gauges.append(check_gauge(check, label, axis))
    return Forest(title, tuple(gauges), _bounds_caption(result.gate))


def gate_block(results: Sequence[CriterionResult], title: str, explain: bool = True) -> Block:
    """Every check of one criterion; of several, a row each."""
    if len(results) == 1:
        return gate_forest(results[0], title)
    leads = lead_columns(results)
    rows = tuple(
        (Cell(row.criterion), decision_cell(row.decision), *cells, Cell(_also_unmet(row)))
        for row, *cells in zip(results, *leads.values(), strict=True)
    )
    bounds = _bounds_caption(filter(None, map(lead_check, results)))
    caption = f"{lead_caption(results) if explain else ''} {bounds}".strip()
    columns = ("criterion", "decision", *leads, "also not met")
    return Table(title, columns, rows, caption).without_blanks()


def _also_unmet(result: CriterionResult) -> str:
    lead = lead_check(result)
    return ", ".join(
        check.metric + (f" where {check.slice}" if check.slice else "")
        for check in result.gate
        if check is not lead and check.decision != "pass"
    )


def _checks_axis(checks: Sequence[GateCheck]) -> Axis:
    """One axis for the checks of one metric."""
    metric, estimates = checks[0].metric, [check.estimate for check in checks]
    marks = [check.threshold for check in checks]
    axis = metric_axis(metric, estimates, min(marks))
    if axis == Axis(share=True) and all(check.side == "max" for check in checks):
        bounds = [check.bound or 0.0 for check in checks]
        return Axis.of_rates([*marks, *bounds, *(one.high for one in estimates if one)])
    return axis
