"""The sections of a score's page, below its summary."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from judgekit.jobs.score.report.summary import asked, summarize_score
from judgekit.jobs.score.report.systems import (
    gap_tables,
    ranking_table,
    score_axis,
    shares_table,
    slice_tables,
    systems_table,
)
from judgekit.jobs.score.report.tables import figures_forest
from judgekit.jobs.score.result import Score, ScoreResult
from judgekit.report.blocks import Cell, PageBlock, Section, Table, shown
from judgekit.report.changed_items import ChangedRow, changed_blocks
from judgekit.report.gates import slice_words
from judgekit.report.run_page import usage_section
from judgekit.report.wording import unanswered
from judgekit.schema.phrases import count
from judgekit.schema.runs import Manifest

_LONGEST_OPEN = 12


def score_sections(
    result: ScoreResult, manifest: Manifest, changed: Sequence[ChangedRow], text: bool
) -> Iterator[Section]:
    if result.decision not in ("incomplete", "refused"):
        above = shown(summarize_score(result).blocks)
        if changed:
            yield Section("What got worse", tuple(_worse(result, changed, text)))
        overall = result.overall
        several = len(overall) > 1
        for row in overall:
            blocks = [block for block in _criterion(result, row, several) if block not in above]
            gaps = gap_tables(result, row.criterion, score_axis(row).share)
            tables = filter(None, map(gaps.get, ("corrected", "raw")))
            blocks += [_fold(table) for table in tables if table not in above]
            if several and (criterion := asked(manifest).get(row.criterion)):
                blocks.insert(0, f"Question: {criterion.question}")
            if blocks:
                yield Section(row.criterion if several else "In detail", tuple(blocks))
        if spending := gap_tables(result, "", share=False):
            yield Section("What the systems took", tuple(map(_fold, spending.values())))
    if result.usage:
        yield usage_section({result.judge: result.usage})


def _worse(result: ScoreResult, rows: Sequence[ChangedRow], text: bool) -> Iterator[PageBlock]:
    raw = [one for one in result.against if one.basis == "raw" and one.category is None]
    worse, better = sum(one.worse for one in raw), sum(one.better for one in raw)
    some = f" Here are {len(rows):,}." if len(rows) < worse else ""
    yield (
        f"{count(worse, 'verdict')} got worse, and {better:,} better.{some} The furthest falls "
        "come first, and items that lost their verdict last. The run's scores.jsonl has every "
        "item, with its old verdict as label_before."
    )
    if text and rows and "id_before" not in rows[0]:
        yield "To see the old texts too, give --against the old outputs, and not their scores."
    yield from changed_blocks(rows, len({one.criterion for one in result.against}) > 1, text)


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
    parts += [(slice_words(part.column, part.value), part) for part in result.slices]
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
