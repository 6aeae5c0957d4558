"""Several judges side by side."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from judgekit.report.content.blocks import Axis, Cell, Gauge, Table, decision_cell, estimate_cell
from judgekit.report.content.gates import lead_caption, lead_columns, lead_metric, metric_cell
from judgekit.report.content.text import UNKNOWN, is_share, money, seconds
from judgekit.schema.base import updated
from judgekit.schema.estimate import Difference
from judgekit.schema.metrics import METRICS
from judgekit.schema.phrases import listed
from judgekit.schema.validation import CriterionResult, JudgeResult, ValidationResult

_MOST_DRAWN = 20
_BEST_FIRST = ("pass", "inconclusive", "fail", "incomplete")


class JudgeRow(NamedTuple):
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


def join_results(
    judges: Sequence[JudgeResult], results: Sequence[CriterionResult]
) -> list[JudgeRow]:
    return [
        JudgeRow(judge, tuple(row for row in results if row.judge == judge.judge))
        for judge in judges
    ]


def judge_rows(result: ValidationResult) -> list[JudgeRow]:
    """Best first: by decision, then by each judge's weakest criterion."""
    found = join_results(result.judges, result.results)
    return sorted(
        (candidate for candidate in found if candidate.criteria),
        key=lambda one: (_BEST_FIRST.index(one.judge.decision), _weakness(one.weakest)),
    )


def featured(result: ValidationResult, judges: Sequence[JudgeRow]) -> JudgeRow:
    """The judge that the report dwells on."""
    return next((one for one in judges if one.name == result.cheapest_passing), judges[0])


def judges_table(judges: Sequence[JudgeRow]) -> Table:
    """A row a judge, in the order given. Cost and latency are left out if no judge has them."""
    weakest = [one.weakest for one in judges]
    usages = [one.judge.usage for one in judges]
    leads = lead_columns(weakest)
    columns = {
        "judge": [Cell(one.name) for one in judges],
        "decision": [decision_cell(one.judge.decision) for one in judges],
        "weakest on": [Cell(row.criterion) for row in weakest],
        **leads,
        "agreement": leads.get("agreement") or [metric_cell(row, "agreement") for row in weakest],
        "cost/verdict": [Cell(money(usage.cost_per_verdict)) for usage in usages],
        "latency": [
            Cell(seconds(usage.latency.p50 if usage.latency else None)) for usage in usages
        ],
    }
    if all(len(one.criteria) == 1 for one in judges):
        del columns["weakest on"]
    caption = lead_caption(weakest)
    spending = ("cost/verdict", "latency")
    unknown = [name for name in spending if all(cell.text == UNKNOWN for cell in columns[name])]
    if unknown:
        caption += f" {listed(name.partition('/')[0] for name in unknown).capitalize()}: unknown."
    if "latency" not in unknown:
        caption += " Latency is the median."
    rows = tuple(zip(*columns.values(), strict=True))
    spare = ("weakest on",) if "agreement" in leads else ("agreement", "weakest on")
    return Table("", tuple(columns), rows, caption, spare).without(*unknown)


def differences_table(differences: Sequence[Difference], share: bool | None = None) -> Table:
    """First less second. `share` says whether to read percentages, where the metric does not."""
    metrics = {gap.metric for gap in differences}
    drawn = len(metrics) == 1 and metrics <= METRICS.keys() and len(differences) <= _MOST_DRAWN
    rows = []
    for gap in differences:
        percent = is_share(gap.metric) if share is None else share
        figure = estimate_cell(gap.estimate, percent, gap.reason, signed=True)
        finding = Cell("established") if gap.established else Cell("not established", "faint")
        if drawn:
            axis = Axis.around((one.estimate for one in differences), 0.0, percent)
            gauge = Gauge(gap.metric, gap.estimate, figure, axis, mark=0.0, status=finding)
            figure = replace(figure, gauge=gauge)
        pair = Cell(f"{gap.first} vs {gap.second}")
        rows.append((pair, Cell(gap.criterion), Cell(gap.metric), figure, finding))
    caveats = (gap for gap in differences if gap.estimate and gap.reason)
    remarks = " ".join(dict.fromkeys(f"{gap.metric}: {gap.reason}" for gap in caveats))
    alike = ["criterion"] if len({gap.criterion for gap in differences}) < 2 else []
    alike += ["metric"] if len(metrics) < 2 else []
    return Table(
        f"Differences in {listed(sorted(metrics))}" if metrics else "Differences",
        ("pair", "criterion", "metric", "difference", "finding"),
        tuple(rows),
        f'First less second{"" if remarks else ", on the same items"}. "Not established": noise '
        f"could explain it, given how many pairs were compared. {remarks}".rstrip(),
    ).without(*alike)


def differences_from(name: str, differences: Sequence[Difference]) -> list[Difference]:
    """The differences that involve `name`, turned so that it comes first."""
    return [
        gap if gap.first == name else _turned(gap)
        for gap in differences
        if name in (gap.first, gap.second)
    ]


def _turned(gap: Difference) -> Difference:
    old = gap.estimate
    estimate = old and updated(old, value=-old.value, low=-old.high, high=-old.low)
    return updated(gap, first=gap.second, second=gap.first, estimate=estimate)
