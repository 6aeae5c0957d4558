"""What to do after `labels check`: fix the labels, add to them, or go on to a judge."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from judgekit.commands import ANY_JUDGE, FRESH_VERDICTS, spell
from judgekit.jobs.labelled_items import NOISY_ELSEWHERE, check_elsewhere
from judgekit.jobs.labels.result import CheckResult, CriterionHealth
from judgekit.options import (
    CheckOptions,
    DatasetOptions,
    InitOptions,
    ServeOptions,
    ValidateOptions,
    shared,
)
from judgekit.report.blocks import Step
from judgekit.report.wording import explained_step
from judgekit.schema.base import updated
from judgekit.schema.dataset import Dataset
from judgekit.schema.phrases import count

_ENOUGH_PAIRS = 50
_MOST_STEPS = 2


def with_steps(result: CheckResult, options: CheckOptions, dataset: Dataset) -> CheckResult:
    steps = list(islice(_steps(result, options, dataset), _MOST_STEPS))
    command = steps[0].command
    if steps[1:] and steps[1].command == command:
        steps[0] = Step(steps[0].text)
    result = updated(result, steps=tuple(steps), next_command=command)
    if not (result.tags and dataset.rubric_inferred and result.has_texts):
        return result
    init = InitOptions(
        Path("my-judge"),
        dataset=options.dataset or options.items,
        human=options.human,
        columns=options.columns,
        encoding=options.encoding,
    )
    first = Step("Turn the common tags into a rubric:", spell(init))
    return updated(
        result, steps=(first, Step(steps[0].text, command)), rubric_command=first.command
    )


def _steps(result: CheckResult, options: CheckOptions, dataset: Dataset) -> Iterator[Step]:
    """In order of need. Without texts there is no page, so the files are edited by hand."""
    rows, data = result.results, shared(options, DatasetOptions)
    again, page = spell(options), ServeOptions(**data) if result.has_texts else None
    for finding in result.findings:
        if finding.code == NOISY_ELSEWHERE:
            yield Step("See where the raters differ:", spell(check_elsewhere(finding, options)))
            return
    if any(row.raters_disagree for row in rows):
        # To settle their disputes would leave their agreement as it is.
        text = "Sharpen the rubric where they differ, and label again. "
        if page:
            yield Step(f"{text}Adjudicate shows where:", spell(page))
        else:
            yield Step(f"{text}To see where:", again and f"{again} --verbose")
        return
    is_short = any(not row.outlook or row.outlook[-1].decision == "inconclusive" for row in rows)
    if is_short:
        left = result.items - min(row.n + row.set_aside for row in rows)
        if left and page:
            yield Step(f"Label more items: {left:,} have no label yet.", spell(page))
        else:
            yield Step(f"{'Label' if left else 'Add'} more items.", again)
    if page and any(row.evenly_split for row in rows):
        yield Step("Settle the disputed items in the Adjudicate view.", spell(page))
    elif any(row.evenly_split for row in rows):
        yield Step('Give each disputed item a label from the rater "adjudicated".', again)
    if request := _second_rater(rows):
        yield Step(request, spell(replace(page, overlap=True)) if page else again)
    if not is_short:
        yield _validation(ValidateOptions(**data), dataset, result.has_texts)


def _validation(options: ValidateOptions, dataset: Dataset, has_texts: bool) -> Step:
    if not dataset.verdicts.empty:
        return Step("Compare the judge with these labels.", spell(options))
    can_ask = has_texts and not dataset.rubric_inferred
    options = (
        replace(options, judge=ANY_JUDGE) if can_ask else replace(options, verdicts=FRESH_VERDICTS)
    )
    return explained_step("Compare a judge with these labels.", spell(options))


def _second_rater(rows: Sequence[CriterionHealth]) -> str | None:
    """Where the raters' agreement is unknown or unsure, and some items have only one label."""
    for row in rows:
        pairs = row.metrics["human_agreement"]
        singles = row.n - (pairs.n if pairs else 0)
        if singles and (row.raters_in_doubt or not pairs):
            items = count(singles, "item" if not pairs else "other item")
            which = f"{_ENOUGH_PAIRS} of the {items}" if singles > _ENOUGH_PAIRS else f"the {items}"
            return f"Have a second rater label {which}, to learn how far people agree."
    return None
