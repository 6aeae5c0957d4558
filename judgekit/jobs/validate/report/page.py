"""The sections of a validation's page, below its summary."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from judgekit.calibration.agreement.metrics import is_share
from judgekit.jobs.validate.report.judges import (
    JudgeRow,
    behind_the_best,
    criteria_of,
    differences_from,
    featured,
    judge_rows,
)
from judgekit.jobs.validate.result import AltTest, ValidationResult
from judgekit.report.blocks import (
    Axis,
    Cell,
    PageBlock,
    Section,
    Table,
    decision_cell,
    estimate_cell,
)
from judgekit.report.criterion import criterion_blocks, slice_status, slices_title
from judgekit.report.differences import differences_table
from judgekit.report.gates import bounds_caption, lead_cell
from judgekit.report.run_page import usage_section
from judgekit.schema.assessment import Slice
from judgekit.schema.phrases import count, listed
from judgekit.schema.runs import Manifest

_MOST_COLUMNS = 6


def validation_sections(result: ValidationResult, manifest: Manifest) -> Iterator[Section]:
    judges = judge_rows(result)
    if not judges:
        return
    best = featured(result, judges)
    if result.decision != "incomplete":
        if len(judges) > 1:
            yield Section("The judges compared", tuple(_comparison(result, judges, best)))
        title = f"{best.name} in detail" if len(judges) > 1 else "The judge in detail"
        yield Section(title, tuple(_details(result, best, manifest, len(best.criteria) > 1)))
        others = tuple(
            Section(
                one.name,
                tuple(_details(result, one, manifest, with_gate=True)),
                decision_cell(one.judge.decision),
                folded=True,
            )
            for one in judges
            if one is not best
        )
        if others:
            yield Section("The other judges", others)
    usages = {one.name: one.judge.usage for one in judges}
    if result.paraphrases and result.paraphraser_usage:
        usages[f"{result.paraphrases[0].paraphraser}, paraphraser"] = result.paraphraser_usage
    yield usage_section(usages)


def _details(
    result: ValidationResult, judge: JudgeRow, manifest: Manifest, with_gate: bool
) -> Iterator[PageBlock]:
    asked = criteria_of(judge, manifest)
    if with_gate and judge.judge.certificate:
        yield f"Its certificate is {judge.judge.certificate}"
    for row in judge.criteria:
        blocks = tuple(criterion_blocks(row, result.labelled_by, with_gate))
        if (criterion := asked.get(row.criterion)) and criterion.question:
            blocks = (f"Question: {criterion.question}", *blocks)
        if len(judge.criteria) == 1:
            yield from blocks
        else:
            folded = row is not judge.weakest
            yield Section(row.criterion, blocks, decision_cell(row.decision), folded)
    if judge.judge.alt_test:
        yield _alt_test(judge.judge.alt_test)


def _alt_test(test: AltTest) -> Table:
    rows = {
        "Outcome": Cell("passed" if test.passed else "not passed"),
        "Raters that it could replace (winning rate)": Cell(
            f"{test.winning_rate:.0%} of {test.raters}"
        ),
        "At least as good as a rater (advantage probability)": estimate_cell(
            test.advantage_probability
        ),
    }
    return Table(
        "The alt-test",
        ("what", "measured"),
        tuple((Cell(question), answer) for question, answer in rows.items()),
        f"Calderon et al. (2025), with all criteria pooled and an allowance of {test.epsilon:g} "
        "for the judge. For comparison with papers: it decides nothing here, and noisy raters make "
        "it easy to pass.",
    )


def _comparison(
    result: ValidationResult, judges: Sequence[JudgeRow], best: JudgeRow
) -> Iterator[PageBlock]:
    if len(best.criteria) > 1:
        yield from _by_criterion(judges)
    else:
        for column in dict.fromkeys(part.column for part in best.criteria[0].slices):
            yield _by_slice(judges, column)
    if len(best.criteria) > 1:
        yield from behind_the_best(result, judges)
    elif own := differences_from(best.name, result.differences):
        names = [one.name for one in judges]
        own.sort(key=lambda gap: names.index(gap.second))
        for metric in dict.fromkeys(gap.metric for gap in reversed(own)):
            yield differences_table([gap for gap in own if gap.metric == metric])


def _by_criterion(judges: Sequence[JudgeRow]) -> Iterator[Table]:
    criteria = {row.criterion: row.lead_metric for one in judges for row in one.criteria}
    names = list(criteria)
    for start in range(0, len(names), _MOST_COLUMNS):
        shown, rows = names[start : start + _MOST_COLUMNS], []
        for one in judges:
            cells = {}
            for row in one.criteria:
                cell = lead_cell(row, Axis(share=is_share(row.lead_metric)))
                cells[row.criterion] = replace(cell, gauge=None, badge=decision_cell(row.decision))
            rows.append((Cell(one.name), *(cells.get(name, Cell("")) for name in shown)))
        metrics = listed(dict.fromkeys(criteria[name] for name in shown))
        yield Table(
            f"Each criterion, by {metrics}",
            ("judge", *shown),
            tuple(rows),
            bounds_caption(row.lead_check for one in judges for row in one.criteria),
        )


def _by_slice(judges: Sequence[JudgeRow], column: str) -> Table:
    """Judges against the values of one column; of many values, the most often flagged."""
    found = [
        {part.value: part for part in one.criteria[0].slices if part.column == column}
        for one in judges
    ]
    values = list(dict.fromkeys(value for parts in found for value in parts))
    flags = Counter(part.value for parts in found for part in parts.values() if part.flagged)
    kept = set(sorted(values, key=lambda value: -flags[value])[:_MOST_COLUMNS])
    shown = [value for value in values if value in kept]
    rows = tuple(
        (Cell(one.name), *(_slice_cell(parts.get(value)) for value in shown))
        for one, parts in zip(judges, found, strict=True)
    )
    caption = "Flagged: lower than that judge's agreement elsewhere, by more than noise explains."
    caption = caption if flags else ""
    if len(shown) < len(values):
        caption += (
            f" {len(shown)} of {count(len(values), 'value')}; each judge's details have more."
        )
    return Table(slices_title(column), ("judge", *shown), rows, caption.strip())


def _slice_cell(part: Slice | None) -> Cell:
    if part is None:
        return Cell("")
    return replace(estimate_cell(part.agreement, share=True), badge=slice_status(part))
