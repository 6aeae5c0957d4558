"""Scores side by side: of systems, slices or criteria."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import inf

from judgekit.jobs.score.releases.result import System
from judgekit.jobs.score.result import Figures, Ranking, Score, ScoreResult
from judgekit.report.blocks import Axis, Cell, Gauge, Table, estimate_cell
from judgekit.report.differences import differences_table
from judgekit.report.text import UNKNOWN
from judgekit.schema.base import updated

_MOST_COLUMNS = 4
_NOT_ESTABLISHED = ' "Not established": noise could explain it.'


def score_axis(row: Score) -> Axis:
    return Axis(row.lowest, row.highest, share=row.measure != "mean score")


def _figure_cells(figures: Figures, axis: Axis) -> tuple[Cell, Cell]:
    """Raw and corrected. The page draws both on one line, raw in grey."""
    raw = estimate_cell(figures.raw, axis.share, "no verdicts")
    corrected = estimate_cell(figures.corrected, axis.share, "none")
    gauge = Gauge("raw and corrected", figures.corrected, corrected, axis, beside=figures.raw)
    return raw, replace(corrected, gauge=gauge)


def scores_table(title: str, heading: str, named: Sequence[tuple[str, Score]]) -> Table:
    caption = _why_not_corrected(row for _, row in named)
    if any(row.corrected for _, row in named):
        rows = tuple((Cell(name), *_figure_cells(row, score_axis(row))) for name, row in named)
        return Table(title, (heading, "raw", "corrected"), rows, caption)
    drawn = tuple((Cell(name), _raw_cell(row, score_axis(row))) for name, row in named)
    return Table(title, (heading, "raw"), drawn, caption)


def _raw_cell(figures: Figures, axis: Axis) -> Cell:
    raw = estimate_cell(figures.raw, axis.share, "no verdicts")
    return replace(raw, gauge=Gauge("raw", figures.raw, raw, axis))


def _why_not_corrected(rows: Iterable[Score]) -> str:
    reasons = dict.fromkeys(row.reason for row in rows if row.reason and not row.corrected)
    return f"Not corrected: {' '.join(list(reasons)[:2])}" if reasons else ""


def criteria_tables(heading: str, named: Sequence[tuple[str, Score]]) -> Iterator[Table]:
    """A column for each criterion: the corrected scores if every row has one, else the raw.

    The rows are in the order of the first criterion's scores, best first.
    """
    corrected = all(row.corrected for _, row in named)
    cells: dict[str, dict[str, Cell]] = {}
    for name, row in named:
        figure = row.corrected if corrected else row.raw
        column = row.criterion + (f".{row.category}" if row.category else "")
        cells.setdefault(column, {})[name] = estimate_cell(
            figure, score_axis(row).share, "no verdicts"
        )
    title = f"By {heading}, {'corrected' if corrected else 'raw'}"
    criteria = list(cells)
    leading = [(name, row) for name, row in named if row.criterion == named[0][1].criterion]
    names = [name for name, _ in best_first(leading, corrected)]
    for start in range(0, len(criteria), _MOST_COLUMNS):
        shown = criteria[start : start + _MOST_COLUMNS]
        rows = tuple((Cell(name), *(cells[each][name] for each in shown)) for name in names)
        yield Table(title, (heading, *shown), rows)


def expenses_table(named: Sequence[tuple[str, System]], brief: bool = False) -> Table:
    """`brief` keeps, of cost and of latency, the figure that says most."""
    bases = {one.passing_by for _, one in named if one.passing_by}
    fields = {
        "cost": "mean cost",
        "cost_per_pass": "cost per pass" + (" (corrected)" if bases == {"corrected"} else ""),
        "latency": "mean latency (s)",
        "latency_p95": "p95 latency (s)",
    }
    rows = tuple(
        (Cell(name), *(estimate_cell(getattr(one, field), reason=UNKNOWN) for field in fields))
        for name, one in named
    )
    unknown = [
        title for field, title in fields.items() if not any(getattr(s, field) for _, s in named)
    ]
    means = ["mean latency (s)", *(["mean cost"] if bases else [])]
    caption = "Cost per pass is corrected only where there are labels." if len(bases) > 1 else ""
    table = Table("", ("system", *fields.values()), rows, caption, optional=tuple(means))
    return table.without(*unknown, *(means if brief else ()))


def named_systems(result: ScoreResult) -> list[tuple[str, Score]]:
    return [(row.system, row) for row in result.results if row.system is not None]


def systems_table(result: ScoreResult, criterion: str) -> Table:
    named = [(name, row) for name, row in named_systems(result) if row.criterion == criterion]
    title = _by("system", result, criterion)
    title += ": win rate against all its opponents" if named[0][1].scale == "pairwise" else ""
    table = scores_table(title, "system", best_first(named))
    return replace(table, optional=("raw",) if all(row.corrected for _, row in named) else ())


def best_first(
    named: Sequence[tuple[str, Score]], corrected: bool = True
) -> list[tuple[str, Score]]:
    """The scores, best first: by corrected score, and then those without one by raw score."""

    def quality(pair: tuple[str, Score]) -> tuple[float, ...]:
        figures = pair[1].corrected if corrected else None, pair[1].raw
        return tuple(pair[1].sign * each.value if each else -inf for each in figures)

    if any(row.direction == "unknown" for _, row in named):
        return list(named)
    return sorted(named, key=quality, reverse=True)


def shares_table(row: Score) -> Table:
    named = [(one.category or "", updated(row, **dict(one))) for one in row.shares]
    return replace(scores_table("Share of each category", "category", named), caption="")


def slice_tables(result: ScoreResult, criterion: str) -> Iterator[Table]:
    slices = [part for part in result.slices if part.criterion == criterion]
    for column in dict.fromkeys(part.column for part in slices):
        named = [(part.value, part) for part in slices if part.column == column]
        yield scores_table(_by(column, result, criterion), column, named)


def gap_tables(result: ScoreResult, criterion: str, share: bool) -> dict[str, Table]:
    """The differences between systems, by what was compared."""
    gaps = [gap for gap in result.differences if gap.criterion == criterion]
    is_pairs = any(row.scale == "pairwise" for row in result.results if row.criterion == criterion)
    tables = {}
    for metric in dict.fromkeys(gap.metric for gap in gaps):
        own = [gap for gap in gaps if gap.metric == metric]
        unpaired = any(gap.estimate and gap.reason for gap in own)
        pairing = "unpaired where the two answered different inputs" if unpaired else "paired"
        doubt = "" if all(gap.established for gap in own) else _NOT_ESTABLISHED
        title, caption = "Differences between systems", f"First less second, {pairing}."
        if is_pairs:
            title = "Head to head, wins less losses"
            caption = "Only where the two met, so it is not the gap between their win rates."
        table = differences_table(own, share)
        tables[metric] = replace(table, title=f"{title}: {metric}", caption=caption + doubt)
    return tables


def _by(column: str, result: ScoreResult, criterion: str) -> str:
    several = any(row.criterion != criterion for row in result.results)
    column = "the length of all texts" if column == "input_length" else column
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
        f"Raw ranking on {ranking.criterion}" if name_criterion else "Raw ranking",
        ("system", "rank", "could be", "chance of winning"),
        tuple(rows),
        "The chance of beating another of these systems (Bradley-Terry), from raw verdicts: "
        "no label corrects it.",
    )
