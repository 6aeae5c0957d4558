"""Scores side by side: of systems, slices or criteria."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from judgekit.report.blocks import Axis, Cell, Gauge, Table, estimate_cell
from judgekit.report.judges import differences_table
from judgekit.report.text import UNKNOWN
from judgekit.schema.scoring import Figures, Ranking, Score, ScoreResult


def score_axis(row: Score) -> Axis:
    return Axis(row.lowest, row.highest, share=row.measure != "mean score")


def _figure_cells(figures: Figures, axis: Axis) -> tuple[Cell, Cell]:
    """Raw and corrected. The page draws both on one line, raw in grey."""
    raw = estimate_cell(figures.raw, axis.share, "no verdicts")
    corrected = estimate_cell(figures.corrected, axis.share, "none")
    gauge = Gauge("raw and corrected", figures.corrected, corrected, axis, beside=figures.raw)
    return raw, replace(corrected, gauge=gauge)


def scores_table(title: str, heading: str, named: Sequence[tuple[str, Score]]) -> Table:
    rows = tuple((Cell(name), *_figure_cells(row, score_axis(row))) for name, row in named)
    reasons = dict.fromkeys(row.reason for _, row in named if row.reason and not row.corrected)
    caption = f"Not corrected: {' '.join(list(reasons)[:2])}" if reasons else ""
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
    title = _by("system", result, criterion)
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


def shares_table(row: Score) -> Table:
    rows = tuple(
        (Cell(one.category or ""), *_figure_cells(one, score_axis(row))) for one in row.shares
    )
    return Table("Share of each category", ("category", "raw", "corrected"), rows)


def slice_tables(result: ScoreResult, criterion: str) -> Iterator[Table]:
    slices = [part for part in result.slices if part.criterion == criterion]
    for column in dict.fromkeys(part.column for part in slices):
        named = [(part.value, part) for part in slices if part.column == column]
        yield scores_table(_by(column, result, criterion), column, named)


def gap_tables(result: ScoreResult, criterion: str, share: bool) -> dict[str, Table]:
    """The differences between systems, by what was compared."""
    gaps = [gap for gap in result.differences if gap.criterion == criterion]
    return {
        metric: replace(
            differences_table([gap for gap in gaps if gap.metric == metric], share),
            title=f"Differences between systems: {metric}",
        )
        for metric in dict.fromkeys(gap.metric for gap in gaps)
    }


def _by(column: str, result: ScoreResult, criterion: str) -> str:
    several = any(row.criterion != criterion for row in result.results)
    return f"By {column}, on {criterion}" if several else f"By {column}"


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
