"""Metrics and gate checks, in words that need no statistics."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from judgekit.calibration.agreement.metrics import METRICS, is_share
from judgekit.report.blocks import (
    Axis,
    Block,
    Cell,
    Forest,
    Gauge,
    Table,
    decision_cell,
    estimate_cell,
)
from judgekit.report.text import capitalised, measured, threshold
from judgekit.schema.assessment import CriterionResult, GateCheck
from judgekit.schema.estimate import Estimate
from judgekit.schema.label_words import OPPOSITES
from judgekit.schema.phrases import count

WIDER_INTERVAL = "Intervals are wider than 95%, since many tries give luck many chances."
BETTING_INTERVAL = "The gate's intervals are the betting test's, and hold however often you look."
_FEW_FAILURES = 40


def metric_title(metric: str, result: CriterionResult) -> str:
    """Plain words, then the key that `--min` and the JSON use."""
    if metric not in METRICS:
        return metric
    return f"{capitalised(_meaning(metric, result))} ({metric})"


def _meaning(metric: str, result: CriterionResult) -> str:
    """Nothing is said to pass or fail where the good end is unknown."""
    if not (yes := result.pass_stands_for):
        return METRICS[metric].title
    return {
        "tpr": f"says {yes} where the reference does",
        "tnr": f"says {OPPOSITES[yes]} where the reference does",
        "npv": f"is right where it says {OPPOSITES[yes]}",
        "failure_rate": f"the reference says {OPPOSITES[yes]}",
    }.get(metric, METRICS[metric].title)


def metric_axis(metric: str, estimates: Iterable[Estimate | None], mark: float = 0.0) -> Axis:
    """An axis from 0 to 1, which goes below 0 only where there is something to show."""
    lowest = min([mark, *(estimate.low for estimate in estimates if estimate)])
    return Axis(0.0 if lowest >= 0 else -0.5 if lowest >= -0.5 else -1.0, 1.0, is_share(metric))


def metric_cell(result: CriterionResult, metric: str) -> Cell:
    if result.decision == "incomplete":
        return Cell("no result", "faint")
    reason = result.unavailable.get(metric)
    limit = next((one.threshold for one in result.gate if one.metric == metric), None)
    return estimate_cell(result.metrics.get(metric), is_share(metric), reason, limit)


def needs(check: GateCheck, share: bool) -> str:
    side = "least" if check.side == "min" else "most"
    return f"needs at {side} {threshold(check.threshold, share)}"


def check_gauge(check: GateCheck, label: str, axis: Axis) -> Gauge:
    """The interval that decided a check, against its threshold."""
    return Gauge(
        label=label,
        estimate=check.interval,
        figure=estimate_cell(check.interval, axis.share, check.reason, check.threshold),
        axis=axis,
        mark=check.threshold,
        side=check.side,
        needs=needs(check, axis.share),
        status=decision_cell(check.decision),
        meaning=METRICS[check.metric].meaning if check.metric in METRICS else "",
    )


def bounds_caption(checks: Iterable[GateCheck | None]) -> str:
    wider = {check.method for check in checks if check and check.interval != check.estimate}
    return BETTING_INTERVAL if "betting" in wider else WIDER_INTERVAL if wider else ""


def where(check: GateCheck) -> str:
    """` where the reference is fail`, for a check on some of the items."""
    if not check.slice:
        return ""
    parts = (part.partition("=") for part in re.split(", (?=reference=)", check.slice))
    return " where " + " and ".join(slice_words(column, value) for column, _, value in parts)


def slice_words(column: str, value: str) -> str:
    spelt = {"input_length": "all texts together have", "reference": "the reference is"}
    return f"{spelt[column]} {value}" if column in spelt else f"{column}={value}"


def checks_decided(results: Iterable[CriterionResult], decision: str) -> list[GateCheck]:
    return [check for result in results for check in result.gate if check.decision == decision]


def lead_cell(result: CriterionResult, axis: Axis) -> Cell:
    """The leading metric, drawn against its threshold if it has one."""
    check, metric = result.lead_check, result.lead_metric
    if check is None or check.metric != metric or result.decision == "incomplete":
        return metric_cell(result, metric)
    gauge = check_gauge(check, metric, axis)
    return replace(gauge.figure, gauge=gauge)


def _lead_axis(results: Sequence[CriterionResult]) -> Axis:
    """One axis for results that are led by the same metric."""
    metric = results[0].lead_metric
    marks = [check.threshold for row in results for check in row.gate if check.metric == metric]
    return metric_axis(metric, (row.metrics.get(metric) for row in results), min(marks, default=0))


def lead_columns(results: Sequence[CriterionResult]) -> dict[str, list[Cell]]:
    """For each metric that leads some result, a cell for every result."""
    columns = {}
    for metric in dict.fromkeys(row.lead_metric for row in results):
        axis = _lead_axis([row for row in results if row.lead_metric == metric])
        columns[metric] = [
            lead_cell(row, axis) if row.lead_metric == metric else Cell("", "faint")
            for row in results
        ]
    return columns


def lead_caption(results: Iterable[CriterionResult]) -> str:
    """What the leading metrics mean, and what they need."""
    lines = []
    for row, check in ((row, row.lead_check) for row in results if row.lead_check):
        share = is_share(check.metric)
        title = _meaning(check.metric, row) + ("" if share else "; 0 is guessing, 1 is perfect")
        lines.append(f"{check.metric} ({title}) {needs(check, share)}.")
    return " ".join(dict.fromkeys(lines))


def gate_forest(result: CriterionResult, title: str) -> Forest:
    gauges = []
    for check in result.gate:
        label = metric_title(check.metric, result) + where(check)
        axis = _checks_axis([other for other in result.gate if other.metric == check.metric])
        gauges.append(check_gauge(check, label, axis))
    return Forest(title, tuple(gauges), bounds_caption(result.gate))


def gate_block(results: Sequence[CriterionResult], title: str, explain: bool = True) -> Block:
    """Every check of one criterion; of several, a row each."""
    if len(results) == 1:
        return gate_forest(results[0], title)
    leads = lead_columns(results)
    rows = tuple(
        (Cell(row.criterion), decision_cell(row.decision), *cells, Cell(also_unmet(row)))
        for row, *cells in zip(results, *leads.values(), strict=True)
    )
    bounds = bounds_caption(row.lead_check for row in results)
    caption = f"{lead_caption(results) if explain else ''} {bounds}".strip()
    columns = ("criterion", "decision", *leads, "also not met")
    return Table(title, columns, rows, caption).without_blanks()


def also_unmet(result: CriterionResult) -> str:
    lead = result.lead_check
    return ", ".join(
        check.metric + where(check)
        for check in result.gate
        if check is not lead and check.decision != "pass"
    )


def _checks_axis(checks: Sequence[GateCheck]) -> Axis:
    """One axis for the checks of one metric."""
    metric, estimates = checks[0].metric, [check.interval for check in checks]
    marks = [check.threshold for check in checks]
    axis = metric_axis(metric, estimates, min(marks))
    if axis == Axis(share=True) and all(check.side == "max" for check in checks):
        return Axis.of_rates([*marks, *(one.high for one in estimates if one)])
    return axis


def why_undecidable(rows: Sequence[CriterionResult], unlabelled: int) -> str:
    """Two sentences on why the items that are left will not decide these open criteria."""
    start = "Every item has a label, and that does not decide it."
    if unlabelled:
        start = f"Labelling the other {count(unlabelled, 'item')} is unlikely to decide it."
    for row in rows:
        on = f" on {row.criterion}" if len(rows) > 1 else ""
        check = next((each for each in row.gate if each.decision == "inconclusive"), None)
        if check and check.estimate is None:
            return f"{start} {check.metric}{on} could not be measured: {check.reason}."
        failing = None if row.pass_stands_for else row.metrics.get("failure_rate")
        failures = failing.value * (row.n + unlabelled) if failing else _FEW_FAILURES
        if check and check.side == "min" and failures < _FEW_FAILURES:
            few = f"too few to measure {check.metric} on"
            return f"{start} Only about {failures:.0f} of all the items fail{on}, {few}."
        if check and check.estimate:
            share = is_share(check.metric)
            figure = measured(check.estimate, share, against=check.threshold)
            limit = threshold(check.threshold, share)
            return f"{start} At {figure}, {check.metric}{on}{where(check)} is too close to {limit}."
    return start
