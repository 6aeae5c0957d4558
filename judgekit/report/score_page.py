"""The sections of a score's page, below its summary."""

from collections.abc import Iterator
from dataclasses import replace

from judgekit.report.blocks import Cell, PageBlock, Section, Table
from judgekit.report.judges import differences_table
from judgekit.report.run_page import usage_section
from judgekit.report.score import figures_forest, summarize_score
from judgekit.report.systems import (
    figure_cells,
    ranking_table,
    score_axis,
    scores_table,
    systems_table,
)
from judgekit.report.wording import unanswered
from judgekit.schema.scoring import Score, ScoreResult

_OPEN_PAIRS = 12


def score_sections(result: ScoreResult) -> Iterator[Section]:
    overall = [row for row in result.results if row.system is None]
    if result.decision not in ("incomplete", "refused"):
        above = summarize_score(result).blocks
        for row in overall:
            blocks = tuple(
                block for block in _criterion(result, row, len(overall) > 1) if block not in above
            )
            if blocks:
                yield Section(row.criterion if len(overall) > 1 else "In detail", blocks)
    if spending := tuple(_differences(result, "", share=False)):
        yield Section("What the systems took", spending)
    if result.usage:
        yield usage_section({result.judge: result.usage})


def _criterion(result: ScoreResult, row: Score, several: bool) -> Iterator[PageBlock]:
    axis = score_axis(row)
    yield figures_forest(row, result)
    if several and (missing := unanswered(row.counts)):
        yield f"Items without a verdict: {missing}."
    if row.shares:
        shares = tuple((Cell(one.category or ""), *figure_cells(one, axis)) for one in row.shares)
        yield Table("Share of each category", ("category", "raw", "corrected"), shares)
    for ranking in result.rankings:
        if ranking.criterion == row.criterion and ranking.standings:
            yield ranking_table(ranking, several)
    systems = [one for one in result.results if one.criterion == row.criterion and one.system]
    if systems:
        yield systems_table(result, row.criterion)
    yield from _differences(result, row.criterion, axis.share)
    slices = [part for part in result.slices if part.criterion == row.criterion]
    for column in dict.fromkeys(part.column for part in slices):
        named = [(part.value, part) for part in slices if part.column == column]
        yield scores_table(f"By {column}", column, named)
    cautions = [(one.system or "", one) for one in systems]
    cautions += [(f"{part.column}={part.value}", part) for part in slices]
    rows = tuple((Cell(name), Cell(text)) for name, one in cautions for text in one.warnings)
    if rows:
        table = Table("", ("where", "warning"), rows)
        yield Section(
            f"Warnings on single systems and slices ({len(rows):,})", (table,), folded=True
        )


def _differences(result: ScoreResult, criterion: str, share: bool) -> Iterator[PageBlock]:
    gaps = [gap for gap in result.differences if gap.criterion == criterion]
    for metric in dict.fromkeys(gap.metric for gap in gaps):
        table = differences_table([gap for gap in gaps if gap.metric == metric], share)
        title = f"Differences between systems: {metric}"
        yield Section(title, (replace(table, title=""),), folded=len(table.rows) > _OPEN_PAIRS)
