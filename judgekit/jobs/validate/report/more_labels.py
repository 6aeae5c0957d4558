"""The step after an inconclusive validation: how many more labels, and where to get them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from judgekit.calibration.gate.forecast import BEFORE_GIVING_UP
from judgekit.calibration.slices import FEW_GROUPS
from judgekit.commands import ANY_JUDGE, spell
from judgekit.jobs.validate.report.judges import JudgeRow
from judgekit.jobs.validate.result import JudgeResult, ValidationResult
from judgekit.options import (
    DatasetOptions,
    GateOptions,
    SampleOptions,
    ServeOptions,
    ValidateOptions,
    several,
    shared,
)
from judgekit.report.blocks import Step
from judgekit.report.gates import why_undecidable
from judgekit.report.text import sentence
from judgekit.report.wording import explained_step
from judgekit.schema.assessment import CriterionResult
from judgekit.schema.phrases import count

_SMALLEST_SHEET = 10
_FEWEST_TO_LEAN = 50


def leans_to_fail(row: CriterionResult) -> bool:
    """Whether it is undecided, but on a fair number of labels reads below a floor."""
    floors = (c for c in row.gate if c.side == "min" and c.metric != "human_alpha")
    return any(c.leans_to_fail and c.estimate and c.estimate.n >= _FEWEST_TO_LEAN for c in floors)


def is_not_worth_labels(result: ValidationResult, best: JudgeRow) -> bool:
    """Whether it leans to a fail, and the items that are left would seldom even show that."""
    if not result.unlabelled or (result.groups or FEW_GROUPS) < FEW_GROUPS:
        return False
    return any(
        leans_to_fail(row)
        and not row.left_blank
        and not any(check.method == "betting" for check in row.gate)  # a test stops by itself
        and (need := row.labels_needed)
        and (need.even_chance is None or need.even_chance > result.unlabelled)
        for row in best.criteria
    )


def another_judge(
    result: ValidationResult, best: JudgeRow, options: GateOptions, other: Step, on_page: bool
) -> Iterator[Step]:
    left = count(result.unlabelled, "item")
    why = f"Labelling the other {left} is unlikely to decide it, let alone to pass it."
    if best.judge.recorded or result.command != "validate":
        yield Step(f"{why} {sentence(other.text)}", other.command)
        return
    anew = ServeOptions(**shared(options, GateOptions)) if on_page else options
    text = f"{why} Try another judge, for which these labels count."
    yield explained_step(text, spell(replace(anew, judge=ANY_JUDGE)))
    yield Step(f"Or {other.text}.", other.command)


def more_labels(
    result: ValidationResult, best: JudgeRow, options: GateOptions, other: Step, on_page: bool
) -> Step:
    """`other` is what to do where labels will not help, as a phrase with its command.

    `on_page` says that the labels so far were given on the labelling page.
    """
    judge, rows = best.judge, [row for row in best.criteria if row.decision == "inconclusive"]
    needed = [row.labels_needed for row in rows]
    if blank := sorted({id_ for need in needed if need for id_ in need.blank}):
        text = (
            f"Label the {count(len(blank), 'drawn item')} left blank, such as {blank[0]}: the test "
            "must assume the worst of each. Finish their sheets, or get them on a new one."
        )
        return draw_step(text, result, judge, options, len(blank))
    has_few_groups = bool(result.groups and result.groups < FEW_GROUPS)
    size, text = _forecast(rows, result.groups if has_few_groups else None)
    # A forecast is rough, so the items that are left may do unless it is far beyond them.
    is_far = any(need and (need.even_chance or 0) > 2 * result.unlabelled for need in needed)
    bets = (check for row in rows for check in row.gate if check.method == "betting")
    is_begun = any(check.decision == "inconclusive" for check in bets)
    is_tested = is_begun or any(need and need.route == "test" for need in needed)
    is_early = is_tested and result.unlabelled and rows[0].n < BEFORE_GIVING_UP
    if is_early and not (size and 2 * size <= result.unlabelled):
        size, is_far = None, False
        text = "It is too early to say how many labels it takes. Add more, in rounds of any size."
    if not text:
        text = f"It is too close to call, even with more labels. {sentence(other.text)}"
        return Step(text, other.command)
    if has_few_groups and not result.unlabelled_groups:
        text += " The dataset has no others: add items that differ from these, and validate again."
        return Step(text, spell(options))
    if not result.unlabelled:
        return Step(f"{text} Every item is labelled, so add items, or {other.text}.", other.command)
    if result.unlabelled_groups == 0 and not is_tested:
        text += f" They must be from new groups: add items, or {other.text}."
        return Step(text, other.command)
    if is_far and not has_few_groups:
        text = f"{why_undecidable(rows, result.unlabelled)} Add items, or {other.text}."
        return Step(text, other.command)
    if size and result.unlabelled < size:
        text += f" The dataset has only {result.unlabelled:,} left, which may not be enough."
    if on_page or (is_tested and result.has_texts and not (is_begun or judge.recorded)):
        judging = "" if judge.recorded else " judges more items, saying the cost first,"
        text += f" This{judging} picks the items that tell most, and stops once it is decided."
        return Step(text, spell(ServeOptions(**shared(options, GateOptions))))
    return draw_step(text, result, judge, options, size)


def draw_step(
    text: str, result: ValidationResult, judge: JudgeResult, options: GateOptions, size: int | None
) -> Step:
    """A draw of `size` items, or of the usual number; and of no more than there are."""
    if not result.has_texts:  # so there is nothing to put on a sheet
        return Step(f"{text} Pick them at random, add their labels, and run this.", spell(options))
    # The items are drawn by the verdicts of a recorded judge, so it has to be this one.
    named = options.judges[0] if isinstance(options, ValidateOptions) and options.judges else None
    is_in_the_table = judge.recorded and str(named).endswith(f"/{judge.judge}")
    criteria = several(options.criterion)
    sample = SampleOptions(
        **shared(options, DatasetOptions),
        judge=str(named) if is_in_the_table else None,
        criterion=criteria[0] if len(criteria) == 1 else None,
    )
    size = size or sample.n
    return Step(text, spell(replace(sample, n=min(size, result.unlabelled or size))))


def _forecast(rows: Sequence[CriterionResult], few_groups: int | None) -> tuple[int | None, str]:
    """How many labels to draw, and why. No text where none would decide it."""
    needed = [row.labels_needed for row in rows]
    likely = [need.likely for need in needed if need and need.likely]
    even = [need.even_chance for need in needed if need and need.even_chance]
    if check := next((c for row in rows for c in row.gate if c.estimate is None), None):
        why = f"{check.metric} could not be measured: {check.reason}."
        return None, f"{why} Label items of every kind."
    if few_groups:
        text = f"More labels within {count(few_groups, 'group')} would tell little: it takes items "
        return max(likely or even, default=None), f"{text}from more groups."
    if not needed or len(even) < len(needed):
        return None, ""
    size = max(even)
    if any(need and need.route == "test" for need in needed):
        size = max(size, _SMALLEST_SHEET)
        return size, f"About {size:,} more labels may decide it, in rounds of any size."
    if len(likely) == len(needed):
        text = f"About {max(likely):,} more labels would likely decide it ({size:,} for even odds)."
        return max(likely), text
    return size, f"About {size:,} more labels give an even chance of deciding it."
