"""What a score says: the corrected figure beside the raw one, overall and for each system."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from judgekit.report.blocks import (
    Block,
    Forest,
    Gauge,
    Step,
    Summary,
    Table,
    estimate_cell,
)
from judgekit.report.gates import check_gauge
from judgekit.report.systems import (
    criteria_tables,
    expenses_table,
    gap_tables,
    ranking_table,
    score_axis,
    scores_table,
    shares_table,
    slice_tables,
    systems_table,
)
from judgekit.report.text import command, count, interval, listed, measured, sentence
from judgekit.report.wording import cost_note, labels_of, unanswered, unfinished
from judgekit.schema.scoring import Score, ScoreResult, Standing

_GATE_ENDINGS = {
    "pass": "The outputs pass the release gate",
    "fail": "The outputs fail the release gate",
    "inconclusive": "These labels cannot settle the release gate",
}
_ANYWAY = Step("Or add --uncalibrated, which scores all the same and marks every row.")
_UNCALIBRATED = "No certificate stands behind these verdicts."
_MOST_ROWS = 20
_MOST_PAIRS = 3
_MOST_UNASKED_SLICES = 6
_FIRST_SAMPLE = 100


def summarize_score(result: ScoreResult) -> Summary:
    subject = f"{result.judge} on {result.rubric}"
    overall = [row for row in result.results if row.system is None]
    if result.decision == "refused":
        steps = Step(result.reason or "", result.next_command), _ANYWAY
        return replace(unfinished(result, subject), blocks=(), steps=steps)
    if not overall or result.decision == "incomplete":
        return unfinished(result, subject)
    subject += f", {count(overall[0].n, 'item')}"
    if result.labelled_by:
        labelled = "model-labelled" if result.labelled_by == "model" else "labelled"
        subject += f", {_labelled(overall):,} {labelled}"
    return Summary(
        decision=result.decision,
        subject=subject if result.calibrated else f"{subject}, uncalibrated",
        headline=_headline(result, overall),
        blocks=tuple(
            block.head(_MOST_ROWS) if isinstance(block, Table) else block
            for block in _blocks(result, overall)
        ),
        findings=tuple(_findings(result, overall)),
        warnings=(*([] if result.calibrated else [_UNCALIBRATED]), *result.warnings),
        steps=tuple(_steps(result, overall)),
        notes=(*_notes(result, overall), *result.notes),
        limits=tuple(_limits(result, overall)),
    )


def _labelled(overall: Sequence[Score]) -> int:
    """The items that raters looked at, on the criterion with the fewest."""
    return min(row.labelled + row.human_insufficient + row.set_aside for row in overall)


def _blocks(result: ScoreResult, overall: Sequence[Score]) -> Iterator[Block]:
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
    if gaps := _few_gaps(result):
        yield gaps
    columns = _slice_columns(result)
    yield from (one for one in slice_tables(result, row.criterion) if one.columns[0] in columns)


def _several_criteria(result: ScoreResult, overall: Sequence[Score]) -> Iterator[Block]:
    yield scores_table("", "criterion", [(f"{r.criterion}: {_measure(r)}", r) for r in overall])
    yield from criteria_tables("system", _tabled_systems(result))
    if any(one.cost or one.latency for one in result.systems):
        yield expenses_table(result)
    for column in _slice_columns(result):
        parts = [(part.value, part) for part in result.slices if part.column == column]
        yield from criteria_tables(column, parts)


def _named_systems(result: ScoreResult) -> list[tuple[str, Score]]:
    return [(row.system, row) for row in result.results if row.system is not None]


def _tabled_systems(result: ScoreResult) -> list[tuple[str, Score]]:
    """Beside a ranking, raw scores say nothing new."""
    named, ranked = _named_systems(result), any(one.standings for one in result.rankings)
    return [] if ranked and not any(row.corrected for _, row in named) else named


def _few_gaps(result: ScoreResult) -> Table | None:
    """The differences between systems, where there is one criterion and they are few."""
    first = result.results[0]
    if any(row.criterion != first.criterion for row in result.results):
        return None
    gaps = gap_tables(result, first.criterion, score_axis(first).share)
    best = gaps.get("corrected") or gaps.get("raw")
    return best if best and len(best.rows) <= _MOST_PAIRS else None


def _slice_columns(result: ScoreResult) -> list[str]:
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


def _measure(row: Score) -> str:
    if row.category is not None:
        return f"share of {row.category}"
    return "win rate of output a" if row.scale == "pairwise" else row.measure


def _headline(result: ScoreResult, overall: Sequence[Score]) -> str:
    row, ending = overall[0], _GATE_ENDINGS.get(result.decision)
    share = score_axis(row).share
    if ending and any(one.gate for _, one in _named_systems(result)):
        deciding = (
            f'"{one.system}"' if one.system else "the items together"
            for one in result.results
            if any(check.decision == result.decision for check in one.gate)
        )
        return f"{ending} for {listed(dict.fromkeys(deciding))}."
    if len(overall) > 1:
        corrected = sum(one.corrected is not None for one in overall)
        which = {0: "none is", len(overall): "all are"}.get(corrected, f"{corrected} of them")
        text = f"{len(overall)} criteria were scored, and {which} corrected for the judge's errors"
    elif not ending and result.rankings and result.rankings[0].standings:
        return _leader(result.rankings[0].standings)
    elif row.corrected:
        figure = interval(row.corrected, share)
        text = f"the {_measure(row)} is {figure}, after correcting for the judge's errors"
    elif row.raw:
        text = f"on the judge's word alone, the {_measure(row)} is {interval(row.raw, share)}"
    else:
        text = "the judge gave no item a label, so there is no score"
    return f"{ending}: {text}." if ending else sentence(text)


def _leader(standings: Sequence[Standing]) -> str:
    first = standings[0]
    doubt = ", but its lead is not established" if first.worst_rank > 1 else ""
    return f"On the judge's word, {first.system} ranks first of {len(standings):,} systems{doubt}."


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
    return Forest(sentence(_measure(row)).removesuffix("."), tuple(gauges))


def _has_one_check(row: Score) -> bool:
    """Whether its gate can be drawn on its corrected figure."""
    return bool(row.corrected) and [check.metric for check in row.gate] == ["score"]


def _gate_forest(rows: Sequence[Score], several: bool) -> Forest:
    gauges = []
    for row in rows:
        for check in row.gate:
            category = check.metric.partition(".")[2]
            what = f"share of {category}" if category else _measure(row)
            names = filter(None, [row.criterion if several else None, row.system])
            label = ": ".join([*names, f"Corrected {what}"])
            gauges.append(check_gauge(check, label, score_axis(row)))
    return Forest("", tuple(gauges))


def _findings(result: ScoreResult, overall: Sequence[Score]) -> Iterator[str]:
    if len(overall) == 1:
        row = overall[0]
        if row.reason:
            yield f"Not corrected: {row.reason}"
        if row.gain is not None and _labelled(overall) < row.n:
            gain = f"{row.gain:.0%}" if round(row.gain, 2) > 0 else "no"
            yield f"The corrected interval is {gain} narrower than that from the labels alone."
        if missing := unanswered(row.counts):
            yield f"Items without a verdict: {missing}."
    for check in result.agreement:
        if len(overall) == 1 or check.change == "lower":
            where = f" on {check.criterion}" if len(overall) > 1 else ""
            text = f"Agreement with these labels{where} is {measured(check.now, share=True)}"
            if check.certified:
                change = (
                    "a change is not established"
                    if check.change == "not established"
                    else f"it is {check.change} now"
                )
                text += (
                    f"; it was certified at {measured(check.certified, share=True)}, and {change}"
                )
            yield f"{text}."
    gaps = [gap for gap in result.differences if gap.criterion and gap.estimate]
    for metric in () if _few_gaps(result) else ("corrected", "raw"):
        if compared := [gap for gap in gaps if gap.metric == metric]:
            found = sum(gap.established for gap in compared)
            yield (
                f"Of {count(len(compared), f'{metric} difference')} between systems, {found:,} "
                f"{'is' if found == 1 else 'are'} established; noise could explain any other."
            )
            break
    yield from (f"No ranking: {one.reason}" for one in result.rankings if one.reason)
    if result.unmeasured:
        reasons = "; ".join(
            f"{count(size, 'item')} ({why})" for why, size in result.unmeasured.items()
        )
        yield f"Unmeasured, outside the certificate's scope: {reasons}."


def _steps(result: ScoreResult, overall: Sequence[Score]) -> Iterator[Step]:
    if result.needs_review:
        items = count(result.needs_review, "high-risk item")
        yield Step(f"Have a person review the {items}: a judge alone never clears one.")
    uncorrected = any(row.method != "post-stratified" for row in overall)
    unlabelled = overall[0].n - _labelled(overall)
    if result.run and unlabelled and (uncorrected or result.decision == "inconclusive"):
        aim = "To correct it with labels on these items" if uncorrected else "To narrow it"
        items_again = () if result.from_files else ("--items", "FILE")
        size = min(_FIRST_SAMPLE, unlabelled)
        yield Step(
            f"{aim}, label a sample, then score again with --human:",
            command("labels", "sample", result.run, *items_again, "--n", size),
        )


def _notes(result: ScoreResult, overall: Sequence[Score]) -> Iterator[str]:
    rows = result.out or "the run's scores.jsonl (see --out)"
    under = f"Scored under {result.certificate}. " if result.calibrated else ""
    yield f"{under}Each item's verdict is in {rows}."
    shown = {*_slice_columns(result), "input_length"}
    if others := dict.fromkeys(part.column for part in result.slices if part.column not in shown):
        yield f"Also sliced by {listed(others)}: see the report, or --by."
    if _labelled(overall) < overall[0].n:
        yield from dict.fromkeys(row.assumes for row in overall if row.assumes)
    if result.hard_cases:
        yield f"Judged, but in no estimate: {count(result.hard_cases, 'hard case')}."
    if result.usage and result.usage.settled_by_checks:
        yield f"The rubric's checks settled {result.usage.settled_by_checks:,} without a call."
    yield from cost_note(result.usage)


def _limits(result: ScoreResult, overall: Sequence[Score]) -> Iterator[str]:
    if not result.calibrated:
        yield "That this judge can be trusted. Only a validation shows that."
    yield "That a raw score is right. Its interval allows for sampling, not for the judge's errors."
    if any(row.method == "error-rates" for row in overall):
        yield "That the judge errs here as it did when certified. Only fresh labels show that."
    if "model" in (result.labelled_by, result.certified_by):
        yield "What people would say. The reference is model-labelled."
    if result.differences:
        yield 'That two systems are equal. "Not established" means that these data cannot tell.'
    yield "How the system does on other inputs than those that these items stand for."
