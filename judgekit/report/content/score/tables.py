"""The tables and gauges in a score's summary: as many as are quick to read."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from judgekit.report.content.blocks import (
    Block,
    Forest,
    Gauge,
    Table,
    estimate_cell,
)
from judgekit.report.content.gates import check_gauge
from judgekit.report.content.score.systems import (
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
from judgekit.report.content.text import capitalised
from judgekit.report.content.wording import labels_of
from judgekit.schema.scoring import Score, ScoreResult

_MOST_PAIRS = 3
_MOST_UNASKED_SLICES = 6


def score_blocks(result: ScoreResult, overall: Sequence[Score]) -> Iterator[Block]:
    first, several = overall[0], len(overall) > 1
    drawn = first if not several and _has_one_check(first) else None
    if gated := [row for row in result.results if row.gate and row is not drawn]:
        yield _gate_forest(gated, several)
    yield from (ranking_table(one, several) for one in result.rankings if one.standings)
    yield from _several_criteria(result, overall) if several else _one_criterion(result, first)


def _one_criterion(result: ScoreResult, row: Score) -> Iterator[Block]:
    if row.shares:
        yield shares_table(row)
    elif row.corrected:  # else the headline has the only figure
        yield figures_forest(row, result)
    if _tabled_systems(result):
        yield systems_table(result, row.criterion)
    if gaps := few_gaps_table(result):
        yield gaps
    columns = shown_slice_columns(result)
    yield from (one for one in slice_tables(result, row.criterion) if one.columns[0] in columns)


def _several_criteria(result: ScoreResult, overall: Sequence[Score]) -> Iterator[Block]:
    yield scores_table("", "criterion", [(f"{r.criterion}: {measure_name(r)}", r) for r in overall])
    yield from criteria_tables("system", _tabled_systems(result))
    if any(one.cost or one.latency for one in result.systems):
        yield expenses_table(result)
    for column in shown_slice_columns(result):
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
    """Those that were asked for, else as many as are quick to read. The page has them all."""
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
    return "win rate of output a" if row.scale == "pairwise" else row.measure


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
    return Forest(capitalised(measure_name(row)), tuple(gauges))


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
    return Forest("", tuple(gauges))
