"""The sections of a score's page, below its summary."""

from collections.abc import Iterator
from dataclasses import replace

from judgekit.report.content.blocks import Cell, PageBlock, Section, Table, shown
from judgekit.report.content.run_page import usage_section
from judgekit.report.content.score.changes import ITEMS_IN_SUMMARY, worse_table
from judgekit.report.content.score.summary import summarize_score
from judgekit.report.content.score.systems import (
    gap_tables,
    ranking_table,
    score_axis,
    shares_table,
    slice_tables,
    systems_table,
)
from judgekit.report.content.score.tables import figures_forest
from judgekit.report.content.wording import unanswered
from judgekit.schema.scoring import Score, ScoreResult

_LONGEST_OPEN = 12


def score_sections(result: ScoreResult) -> Iterator[Section]:
    if result.decision not in ("incomplete", "refused"):
        above = shown(summarize_score(result).blocks)
        if result.old_release and len(items := result.old_release.worse_items) > ITEMS_IN_SUMMARY:
            yield Section("What got worse", (worse_table(result, items, 2000),), folded=True)
        overall = [row for row in result.results if row.system is None]
        several = len(overall) > 1
        for row in overall:
            blocks = [block for block in _criterion(result, row, several) if block not in above]
            gaps = gap_tables(result, row.criterion, score_axis(row).share).values()
            blocks += [_fold(table) for table in gaps if table not in above]
            if blocks:
                yield Section(row.criterion if several else "In detail", tuple(blocks))
        if spending := gap_tables(result, "", share=False):
            yield Section("What the systems took", tuple(map(_fold, spending.values())))
    if result.usage:
        yield usage_section({result.judge: result.usage})


def _criterion(result: ScoreResult, row: Score, several: bool) -> Iterator[PageBlock]:
    yield figures_forest(row, result)
    if several and (missing := unanswered(row.counts)):
        yield f"Items without a verdict: {missing}."
    if row.shares:
        yield shares_table(row)
    for ranking in result.rankings:
        if ranking.criterion == row.criterion and ranking.standings:
            yield ranking_table(ranking, several)
    parts = [(one.system, one) for one in result.results if one.system is not None]
    if parts:
        yield systems_table(result, row.criterion)
    yield from slice_tables(result, row.criterion)
    parts += [(f"{part.column}={part.value}", part) for part in result.slices]
    warnings = tuple(
        (Cell(name), Cell(warning))
        for name, part in parts
        if part.criterion == row.criterion
        for warning in part.warnings
    )
    if warnings:
        yield _fold(Table("Warnings on single systems and slices", ("where", "warning"), warnings))


def _fold(table: Table) -> PageBlock:
    if len(table.rows) <= _LONGEST_OPEN:
        return table
    return Section(table.title, (replace(table, title=""),), folded=True)
