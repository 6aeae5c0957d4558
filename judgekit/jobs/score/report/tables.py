"""The tables and gauges in a score's summary: as many as are quick to read."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from judgekit.jobs.score.leaders import Lead
from judgekit.jobs.score.report.leaders import leads_table
from judgekit.jobs.score.report.systems import (
    best_first,
    criteria_tables,
    expenses_table,
    gap_tables,
    named_systems,
    ranking_table,
    score_axis,
    scores_table,
    shares_table,
    slice_tables,
    systems_table,
)
from judgekit.jobs.score.result import Score, ScoreResult
from judgekit.report.blocks import Block, Detail, Forest, Gauge, Table, estimate_cell
from judgekit.report.gates import check_gauge
from judgekit.report.text import capitalised
from judgekit.report.wording import labels_of

_MOST_ROWS, _ROWS_ON_SCREEN, _FEWEST_ROWS = 20, 8, 3
_MOST_PAIRS = 3
_MOST_UNASKED_SLICES = 6


def score_blocks(result: ScoreResult, leads: Sequence[Lead]) -> Iterator[Block | Detail[Block]]:
    """The terminal always has the first, and as many of the others as fit."""
    overall = result.overall
    first, several = overall[0], len(overall) > 1
    drawn = first if not several and _has_one_check(first) else None
    blocks: list[Block] = []
    if gated := [row for row in result.results if row.gate and row is not drawn]:
        blocks.append(_gate_forest(gated, several))
    if len(leads) > 1:
        blocks.append(leads_table(result, leads))
    rankings = [ranking_table(one, several) for one in result.rankings if one.standings]
    scores = list(_several_criteria(result, overall) if several else _one_criterion(result, first))
    is_corrected = any(one.basis == "corrected" for one in leads)
    blocks += [*scores, *rankings] if is_corrected else [*rankings, *scores]
    if any(one.cost or one.latency for one in result.systems):
        blocks.insert(1, _expenses(result, first.criterion))
    at = 1 if result.by else len(blocks)
    blocks[at:at] = _slices(result, overall)
    if result.old_release:  # whose own tables say more; the page has these
        blocks = blocks[:1] if gated or drawn else []
    for place, block in enumerate(blocks):
        full, short = (_head(block, most) for most in (_MOST_ROWS, _ROWS_ON_SCREEN))
        if place or result.old_release:
            yield Detail(full, if_room=short)
        else:
            yield Detail(full, _head(block, _FEWEST_ROWS), if_room=short)


def _expenses(result: ScoreResult, criterion: str) -> Table:
    """The table of costs and latencies, in the order of the systems' scores."""
    named = [(name, row) for name, row in named_systems(result) if row.criterion == criterion]
    places = {name: place for place, (name, _) in enumerate(best_first(named))}
    systems = sorted(result.systems, key=lambda one: places.get(one.system, len(places)))
    return expenses_table([(one.system, one) for one in systems])


def _head(block: Block, most: int) -> Block:
    if isinstance(block, Forest) and len(block.gauges) > most:
        caption = f"The first {most} of {len(block.gauges):,}."
        return replace(block, gauges=block.gauges[:most], caption=caption)
    return block.head(most) if isinstance(block, Table) else block


def _one_criterion(result: ScoreResult, row: Score) -> Iterator[Block]:
    """Several systems' outputs together are no one's, so their own scores come first."""
    tabled = _tabled_systems(result)
    by_system = [systems_table(result, row.criterion)] if tabled else []
    leads = len(tabled) > 1 and not row.shares and not row.gate
    yield from by_system if leads else ()
    if gaps := few_gaps_table(result):
        yield gaps
    if row.shares:
        yield shares_table(row)
    elif row.corrected and (row.gate or not _is_pooled_pair(result, row)):
        yield figures_forest(row, result)
    yield from () if leads or len(tabled) < 2 else by_system


def _several_criteria(result: ScoreResult, overall: Sequence[Score]) -> Iterator[Block]:
    named = [(f"{r.criterion}: {measure_name(r)}", r) for r in overall]
    if not _is_pooled_pair(result, overall[0]):
        yield scores_table("", "criterion", named)
    yield from criteria_tables("system", _tabled_systems(result))


def _is_pooled_pair(result: ScoreResult, row: Score) -> bool:
    """Whether "output a" mixes several named systems, so that its win rate is nobody's."""
    return row.scale == "pairwise" and len({name for name, _ in named_systems(result)}) > 1


def _slices(result: ScoreResult, overall: Sequence[Score]) -> Iterator[Block]:
    columns = shown_slice_columns(result)
    if _is_pooled_pair(result, overall[0]):
        columns = [column for column in columns if column in result.by]
    if len(overall) == 1:
        tables = slice_tables(result, overall[0].criterion)
        yield from (one for one in tables if one.columns[0] in columns)
        return
    for column in columns:
        parts = [(part.value, part) for part in result.slices if part.column == column]
        yield from criteria_tables(column, parts)


def _tabled_systems(result: ScoreResult) -> list[tuple[str, Score]]:
    """Beside a ranking, raw scores say nothing new."""
    named, ranked = named_systems(result), any(one.standings for one in result.rankings)
    return [] if ranked and not any(row.corrected for _, row in named) else named


def few_gaps_table(result: ScoreResult) -> Table | None:
    """The differences between systems, where there is one criterion and they are few."""
    first = result.results[0]
    if any(row.criterion != first.criterion for row in result.results):
        return None
    gaps = gap_tables(result, first.criterion, score_axis(first).share)
    best = gaps.get("corrected") or gaps.get("raw")
    return best if best and len(best.rows) <= _MOST_PAIRS else None


def shown_slice_columns(result: ScoreResult) -> list[str]:
    """The slice columns to show: those asked for, else a few small ones. The page has all."""
    slices = dict.fromkeys((part.column, part.value) for part in result.slices)
    sizes = Counter(column for column, _ in slices)
    if result.by:
        return [column for column in sizes if column in result.by]
    shown, room = [], _MOST_UNASKED_SLICES
    for column, size in sizes.items():
        if column != "input_length" and size <= room:
            shown.append(column)
            room -= size
    return shown


def measure_name(row: Score) -> str:
    if row.category is not None:
        return f"share of {row.category}"
    return "win rate of output a" if row.scale == "pairwise" else row.measure_title


def figures_forest(row: Score, result: ScoreResult) -> Forest:
    """Corrected, raw and labels-only, on one scale."""
    axis = score_axis(row)
    labels = labels_of(result.labelled_by or result.certified_by)
    figures = [
        ("Corrected", row.corrected, f"What the {labels} would say of all the items."),
        ("Judge alone (raw)", row.raw, f"Over {row.raw_over}."),
        ("Labels alone", row.human_only, f"From the {labels} only."),
    ]
    gauges = [
        Gauge(label, estimate, estimate_cell(estimate, axis.share), axis, meaning=meaning)
        for label, estimate, meaning in figures
        if estimate
    ]
    if _has_one_check(row):
        checked = check_gauge(row.gate[0], gauges[0].label, axis)
        gauges[0] = replace(checked, meaning=gauges[0].meaning)
    pooled = ", all systems together" if len(result.systems) > 1 else ""
    return Forest(capitalised(measure_name(row)) + pooled, tuple(gauges))


def _has_one_check(row: Score) -> bool:
    """Whether its gate can be drawn on its corrected figure."""
    return bool(row.corrected) and [check.metric for check in row.gate] == ["score"]


def _gate_forest(rows: Sequence[Score], several: bool) -> Forest:
    gauges = []
    for row in rows:
        for check in row.gate:
            category = check.metric.partition(".")[2]
            what = f"share of {category}" if category else measure_name(row)
            names = filter(None, [row.criterion if several else None, row.system])
            label = ": ".join([*names, f"Corrected {what}"])
            gauges.append(check_gauge(check, label, score_axis(row)))
    order = ["fail", "inconclusive", "pass"]
    return Forest("", tuple(sorted(gauges, key=lambda gauge: order.index(gauge.status.text))))
