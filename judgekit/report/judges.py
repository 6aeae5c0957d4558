"""Several judges side by side."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from judgekit.report.blocks import Axis, Cell, Table, decision_cell, estimate_cell
from judgekit.report.gates import (
    check_gauge,
    lead_check,
    lead_metric,
    metric_axis,
    metric_cell,
    needs,
)
from judgekit.report.text import UNKNOWN, is_share, listed, money, seconds
from judgekit.schema.estimate import Difference
from judgekit.schema.metrics import METRICS
from judgekit.schema.validation import CriterionResult, JudgeResult, ValidationResult

_BEST_FIRST = ("pass", "inconclusive", "fail", "incomplete")
_COST, _LATENCY = "cost/verdict", "median latency"


class Candidate(NamedTuple):
    """A judge with its results on each criterion."""

    judge: JudgeResult
    criteria: tuple[CriterionResult, ...]

    @property
    def name(self) -> str:
        return self.judge.judge

    @property
    def weakest(self) -> CriterionResult:
        return max(self.criteria, key=_weakness)


def _weakness(result: CriterionResult) -> tuple[int, float]:
    estimate = result.metrics.get(lead_metric(result))
    return _BEST_FIRST.index(result.decision), -estimate.value if estimate else float("inf")


def candidates(result: ValidationResult) -> list[Candidate]:
    """Best first: by decision, then by each judge's weakest criterion."""
    found = [
        Candidate(judge, tuple(row for row in result.results if row.judge == judge.judge))
        for judge in result.judges
    ]
    return sorted(
        (candidate for candidate in found if candidate.criteria),
        key=lambda one: (_BEST_FIRST.index(one.judge.decision), _weakness(one.weakest)),
    )


def judges_table(judges: Sequence[Candidate]) -> Table:
    """A row a judge, in the order given. Cost and latency are left out if no judge has them."""
    several = any(len(one.criteria) > 1 for one in judges)
    leads = list(dict.fromkeys(lead_metric(one.weakest) for one in judges))
    metrics = list(dict.fromkeys([*leads, "agreement"]))
    axes = {
        metric: metric_axis(metric, (one.weakest.metrics.get(metric) for one in judges))
        for metric in leads
    }
    rows = tuple(
        (
            Cell(one.name),
            decision_cell(one.judge.decision),
            Cell(one.weakest.criterion),
            *(_metric_cell(one.weakest, metric, axes.get(metric)) for metric in metrics),
            Cell(money(one.judge.usage.cost_per_verdict)),
            Cell(seconds(one.judge.usage.latency.p50 if one.judge.usage.latency else None)),
        )
        for one in judges
    )
    columns = ("judge", "decision", "weakest on", *metrics, _COST, _LATENCY)
    unknown = [
        columns[index] for index in (-2, -1) if all(row[index].text == UNKNOWN for row in rows)
    ]
    checks = filter(None, (lead_check(one.weakest) for one in judges))
    caption = list(
        dict.fromkeys(
            f"{check.metric} ({METRICS[check.metric].title}) {needs(check, is_share(check.metric))}."
            for check in checks
        )
    )
    if unknown:
        names = listed("cost" if name == _COST else "latency" for name in unknown)
        caption.append(f"{names.capitalize()}: unknown.")
    spare = (*metrics[len(leads) :], "weakest on")
    table = Table("", columns, rows, " ".join(caption), spare)
    return table.without(*unknown, *([] if several else ["weakest on"]))


def _metric_cell(result: CriterionResult, metric: str, axis: Axis | None) -> Cell:
    check = lead_check(result)
    if axis and check and check.metric == metric:
        gauge = check_gauge(check, metric, axis)
        return replace(gauge.figure, gauge=gauge)
    return metric_cell(result, metric)


def differences_table(differences: Sequence[Difference], share: bool | None = None) -> Table:
    """First less second. `share` says whether to read percentages, where the metric does not."""
    rows = tuple(
        (
            Cell(f"{gap.first} vs {gap.second}"),
            Cell(gap.criterion),
            Cell(gap.metric),
            estimate_cell(
                gap.estimate,
                is_share(gap.metric) if share is None else share,
                gap.reason,
                signed=True,
            ),
            Cell("established") if gap.established else Cell("not established", "faint"),
        )
        for gap in differences
    )
    metrics = {gap.metric for gap in differences}
    alike = ["criterion"] if len({gap.criterion for gap in differences}) < 2 else []
    alike += ["metric"] if len(metrics) < 2 else []
    return Table(
        f"Differences in {listed(sorted(metrics))}" if metrics else "Differences",
        ("pair", "criterion", "metric", "difference", "finding"),
        rows,
        'First less second, on the same items. "Not established": noise could explain it, '
        "given how many pairs were compared.",
    ).without(*alike)


def differences_from(name: str, differences: Sequence[Difference]) -> list[Difference]:
    """The differences that involve `name`, turned so that it comes first."""
    return [
        gap if gap.first == name else _turned(gap)
        for gap in differences
        if name in (gap.first, gap.second)
    ]


def _turned(gap: Difference) -> Difference:
    estimate = gap.estimate and gap.estimate.model_copy(
        update={"value": -gap.estimate.value, "low": -gap.estimate.high, "high": -gap.estimate.low}
    )
    return gap.model_copy(update={"first": gap.second, "second": gap.first, "estimate": estimate})
