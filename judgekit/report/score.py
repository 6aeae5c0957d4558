"""What a score says: the corrected figure beside the raw one, overall and for each system."""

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
    gap_tables,
    ranking_table,
    score_axis,
    scores_table,
    shares_table,
    slice_tables,
    systems_table,
)
from judgekit.report.text import command, count, interval, measured, sentence
from judgekit.report.wording import cost_note, labels_of, unanswered, unfinished
from judgekit.schema.scoring import Score, ScoreResult, Standing

_GATE_ENDINGS = {
    "pass": "The outputs pass the release gate",
    "fail": "The outputs fail the release gate",
    "inconclusive": "These labels cannot settle the release gate",
}
_UNCALIBRATED = "Uncalibrated: no certificate stands behind these verdicts."
_MOST_ROWS = 20
_MOST_PAIRS = 3
_FIRST_SAMPLE = 100


def summarize_score(result: ScoreResult) -> Summary:
    subject = f"{result.judge} on {result.rubric}"
    overall = [row for row in result.results if row.system is None]
    if not overall or result.decision in ("incomplete", "refused"):
        return unfinished(result, subject)
    first = overall[0]
    subject += f", {count(first.n, 'item')}" + ("" if result.calibrated else ", uncalibrated")
    return Summary(
        decision=result.decision,
        subject=subject,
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


def _blocks(result: ScoreResult, overall: Sequence[Score]) -> Iterator[Block]:
    """Every criterion overall; systems and slices for the first, as the page has the rest."""
    first, several = overall[0], len(overall) > 1
    drawn = first if not several and _has_one_check(first) else None
    if gated := [row for row in result.results if row.gate and row is not drawn]:
        yield _gate_forest(gated, several)
    ranking = next((one for one in result.rankings if one.standings), None)
    if ranking:
        yield ranking_table(ranking, several)
    if several:
        named = [(f"{row.criterion}: {_measure(row)}", row) for row in overall]
        yield scores_table("", "criterion", named)
    else:
        yield shares_table(first) if first.shares else figures_forest(first, result)
    if any(row.system is not None for row in result.results):
        if not ranking or any(one.cost or one.latency for one in result.systems):
            yield systems_table(result, first.criterion)
        gaps = gap_tables(result, first.criterion, score_axis(first).share)
        best = gaps.get("corrected") or gaps.get("raw")
        if best and len(best.rows) <= _MOST_PAIRS:
            yield best
    slices = slice_tables(result, first.criterion)
    yield from (table for table in slices if table.columns[0] != "input_length")  # not asked for


def _measure(row: Score) -> str:
    if row.category is not None:
        return f"share of {row.category}"
    return "win rate of output a" if row.scale == "pairwise" else row.measure


def _headline(result: ScoreResult, overall: Sequence[Score]) -> str:
    row, ending = overall[0], _GATE_ENDINGS.get(result.decision)
    share = score_axis(row).share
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
    yield from dict.fromkeys(f"Not corrected: {row.reason}" for row in overall if row.reason)
    if len(overall) == 1:
        row = overall[0]
        if row.gain is not None:
            change = f"{abs(row.gain):.0%} {'narrower' if row.gain >= 0 else 'wider'}"
            yield f"The corrected interval is {change} than that from the labels alone."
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
    for metric in ("corrected", "raw"):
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
    if result.reason:
        yield Step(result.reason)
    if result.needs_review:
        items = count(result.needs_review, "high-risk item")
        yield Step(f"Have a person review the {items}: a judge alone never clears one.")
    uncorrected = any(row.method != "post-stratified" for row in overall)
    if result.run and (uncorrected or result.decision == "inconclusive"):
        aim = "To correct it with labels on these items" if uncorrected else "To narrow it"
        yield Step(
            f"{aim}, label a sample, then score again with --human:",
            command("labels", "sample", result.run, "--n", min(_FIRST_SAMPLE, overall[0].n)),
        )


def _notes(result: ScoreResult, overall: Sequence[Score]) -> Iterator[str]:
    rows = result.out or "scores.jsonl, in the run's folder (see --out)"
    yield f"Each item's verdict is in {rows}."
    if result.calibrated:
        yield f"Under {result.certificate}, which rests on {labels_of(result.certified_by)}."
    if result.labelled_by:
        labelled = max(row.labelled for row in overall)
        labels = labels_of(result.labelled_by)
        yield f"There are {labels} for {count(labelled, 'item')} ({result.sampling} sampling)."
    yield from dict.fromkeys(row.assumes for row in overall if row.assumes and row.corrected)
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
