"""Several judges side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from judgekit.jobs.validate.result import JudgeResult, ValidationResult
from judgekit.report.blocks import Cell, Table, decision_cell, estimate_cell
from judgekit.report.differences import LUCK
from judgekit.report.gates import (
    also_unmet,
    bounds_caption,
    lead_caption,
    lead_columns,
    metric_cell,
)
from judgekit.report.mistakes import is_long_scale
from judgekit.report.text import UNKNOWN, money, seconds
from judgekit.schema.assessment import CriterionResult
from judgekit.schema.base import updated
from judgekit.schema.estimate import Difference
from judgekit.schema.phrases import listed
from judgekit.schema.rubric import Criterion
from judgekit.schema.runs import Manifest

_MOST_COLUMNS = 6


class JudgeRow(NamedTuple):
    """A judge with its results on each criterion."""

    judge: JudgeResult
    criteria: tuple[CriterionResult, ...]

    @property
    def name(self) -> str:
        return self.judge.judge

    @property
    def weakest(self) -> CriterionResult:
        return max(self.criteria, key=lambda row: row.weakness)


def join_results(
    judges: Sequence[JudgeResult], results: Sequence[CriterionResult]
) -> list[JudgeRow]:
    return [
        JudgeRow(judge, tuple(row for row in results if row.judge == judge.judge))
        for judge in judges
    ]


def judge_rows(result: ValidationResult) -> list[JudgeRow]:
    """Best first."""
    return join_results(result.ranked(), result.results)


def featured(result: ValidationResult, judges: Sequence[JudgeRow]) -> JudgeRow:
    """The judge that the report dwells on."""
    best = result.best
    return next(one for one in judges if one.name == best)


def criteria_of(judge: JudgeRow, manifest: Manifest | None) -> dict[str, Criterion]:
    """By name, as the judge's own version of the rubric words them."""
    tried = manifest.judges if manifest else ()
    own = (each.instrument for each in tried if each.fingerprint == judge.judge.fingerprint)
    return {each.name: each for instrument in own for each in instrument.rubric.criteria}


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
        "agreement": leads.get("agreement") or list(map(_agreement_cell, weakest)),
        "also not met": [Cell(also_unmet(row)) for row in weakest],
        "cost/verdict": [Cell(money(usage.cost_per_verdict)) for usage in usages],
        "latency": [
            Cell(seconds(usage.latency.p50 if usage.latency else None)) for usage in usages
        ],
    }
    if all(len(one.criteria) == 1 for one in judges):
        del columns["weakest on"]
    caption = f"{lead_caption(weakest)} {bounds_caption(row.lead_check for row in weakest)}".strip()
    spending = ("cost/verdict", "latency")
    unknown = [name for name in spending if all(cell.text == UNKNOWN for cell in columns[name])]
    if unknown:
        caption += f" {listed(name.partition('/')[0] for name in unknown).capitalize()}: unknown."
    if "latency" not in unknown:
        caption += " Latency is the median."
    rows = tuple(zip(*columns.values(), strict=True))
    spare: tuple[str, ...] = ("latency", "weakest on", "also not met", "cost/verdict")
    spare = spare if "agreement" in leads else ("agreement", *spare)
    return Table("", tuple(columns), rows, caption, spare).without(*unknown).without_blanks()


def _agreement_cell(row: CriterionResult) -> Cell:
    return Cell("", "faint") if is_long_scale(row) else metric_cell(row, "agreement")


def behind_the_best(result: ValidationResult, judges: Sequence[JudgeRow]) -> Iterator[Table]:
    """Each judge's kappa less that of each criterion's best judge."""
    columns: dict[str, list[Cell]] = {}
    for criterion in dict.fromkeys(gap.criterion for gap in result.differences):
        gaps = [
            g for g in result.differences if g.criterion == criterion and g.metric != "agreement"
        ]
        kappas = {
            row.judge: kappa.value
            for row in result.results
            if row.criterion == criterion
            and (kappa := row.metrics.get(gaps[0].metric))
            and row.decision != "incomplete"
        }
        top = max(kappas, key=kappas.__getitem__, default="")
        cells = {top: Cell("best", "faint")}
        for gap in map(_turned, differences_from(top, gaps)):
            cell = estimate_cell(gap.estimate, False, gap.reason, signed=True)
            doubt = LUCK if gap.may_be_luck else "not established"
            badge = Cell("worse", "bad") if gap.established else Cell(doubt, "faint")
            cells[gap.first] = replace(cell, badge=badge)
        columns[criterion] = [cells.get(one.name, Cell("", "faint")) for one in judges]
    names = list(columns)
    for start in range(0, len(names), _MOST_COLUMNS):
        shown = names[start : start + _MOST_COLUMNS]
        rows = zip(
            [Cell(one.name) for one in judges], *(columns[name] for name in shown), strict=True
        )
        yield Table(
            "How far each judge is behind the best, in kappa",
            ("judge", *shown),
            tuple(rows),
            "On the same items. Worse: by more than noise explains. Could be luck: the interval "
            "excludes zero, but among so many pairs some do by chance.",
        )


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
