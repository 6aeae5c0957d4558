"""Scores side by side: of systems, slices or criteria."""

from collections.abc import Sequence
from dataclasses import replace

from judgekit.report.blocks import Axis, Cell, Gauge, Table, estimate_cell
from judgekit.report.text import UNKNOWN
from judgekit.schema.scoring import Figures, Ranking, Score, ScoreResult

_NONE = "none"


def score_axis(row: Score) -> Axis:
    return Axis(row.lowest, row.highest, share=row.measure != "mean score")


def figure_cells(figures: Figures, axis: Axis) -> tuple[Cell, Cell]:
    """Raw and corrected. The page draws both on one line, raw in grey."""
    raw = estimate_cell(figures.raw, axis.share, "no verdicts")
    corrected = estimate_cell(figures.corrected, axis.share, _NONE)
    gauge = Gauge("raw and corrected", figures.corrected, corrected, axis, beside=figures.raw)
    return raw, replace(corrected, gauge=gauge)


def scores_table(title: str, heading: str, named: Sequence[tuple[str, Score]]) -> Table:
    rows = tuple((Cell(name), *figure_cells(row, score_axis(row))) for name, row in named)
    reasons = dict.fromkeys(row.reason for _, row in named if row.reason and not row.corrected)
    caption = f"Where corrected is {_NONE}: {' '.join(list(reasons)[:2])}" if reasons else ""
    return Table(title, (heading, "raw", "corrected"), rows, caption)


def systems_table(result: ScoreResult, criterion: str) -> Table:
    """Quality, cost and latency, best first."""
    scores = {
        row.system: row
        for row in result.results
        if row.criterion == criterion and row.system is not None
    }
    corrected = all(row.corrected for row in scores.values())

    def quality(system: str) -> float:
        estimate = scores[system].corrected if corrected else scores[system].raw
        return estimate.value if estimate else -float("inf")

    order = sorted(scores, key=quality, reverse=True)
    several = any(row.criterion != criterion for row in result.results)
    title = f"By system, on {criterion}" if several else "By system"
    table = scores_table(title, "system", [(system, scores[system]) for system in order])
    for column in ("cost", "latency"):
        means = {one.system: getattr(one, column) for one in result.systems}
        if any(means.values()):
            rows = zip(table.rows, order, strict=True)
            table = replace(
                table,
                columns=(*table.columns, f"mean {column}"),
                rows=tuple(
                    (*row, estimate_cell(means.get(system), reason=UNKNOWN)) for row, system in rows
                ),
                optional=("raw",) if corrected else (),
            )
    return table


def ranking_table(ranking: Ranking, name_criterion: bool) -> Table:
    rows = []
    for one in ranking.standings:
        figure = estimate_cell(one.strength, share=True)
        gauge = Gauge(one.system, one.strength, figure, Axis(share=True), mark=0.5)
        span = dict.fromkeys((str(one.best_rank), str(one.worst_rank)))
        rows.append(
            (
                Cell(one.system),
                Cell(str(one.rank)),
                Cell(" to ".join(span)),
                replace(figure, gauge=gauge),
            )
        )
    return Table(
        f"Ranking on {ranking.criterion}" if name_criterion else "Ranking",
        ("system", "rank", "could be", "chance of winning"),
        tuple(rows),
        "The chance of beating another of these systems (Bradley-Terry), on the judge's word: "
        "no label corrects it.",
    )
