"""The step that clears each finding which blocks a validation's pass."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import Any

from judgekit.calibration.agreement.metrics import METRICS
from judgekit.calibration.gate.findings import IN_DOUBT
from judgekit.calibration.gate.thresholds import DEFAULT_MIN
from judgekit.commands import spell
from judgekit.jobs.labelled_items import NOISY_ELSEWHERE, check_elsewhere
from judgekit.jobs.validate.report.judges import JudgeRow
from judgekit.jobs.validate.report.more_labels import draw_step
from judgekit.jobs.validate.result import ValidationResult
from judgekit.options import (
    CheckOptions,
    DatasetOptions,
    GateOptions,
    SampleOptions,
    SplitOptions,
    shared,
)
from judgekit.report.blocks import Step
from judgekit.report.wording import CLEAR_BLOCKERS
from judgekit.schema.assessment import CriterionResult


def with_poor_raters(result: ValidationResult, best: JudgeRow) -> list[str]:
    """The criteria on which the raters agree too little for any judge to pass."""
    is_general = any(each.code == NOISY_ELSEWHERE for each in result.blockers)
    return [
        row.criterion
        for row in best.criteria
        if is_general or row.raters_too_noisy or any(f.code == IN_DOUBT for f in row.blockers)
    ]


def raters_step(result: ValidationResult, options: GateOptions, lead: str) -> Step:
    check = replace(CheckOptions(**shared(options, DatasetOptions)), verdicts=None, threshold=None)
    for blocker in result.blockers:
        check = check_elsewhere(blocker, check) if blocker.code == NOISY_ELSEWHERE else check
    return Step(f"{lead}. See where the raters differ:", spell(check))


def clearing_steps(
    result: ValidationResult, best: JudgeRow, options: GateOptions, whole: GateOptions
) -> Iterator[Step]:
    """For the first blocker. `options` are those of the best judge, and `whole` of the run."""
    blocker = result.blockers[0]
    facts: dict[str, Any] = blocker.facts
    match blocker.code:
        case "labels_look_balanced":
            yield from _declare_sampling(best.criteria, whole)
        case "sampling_forgotten":
            yield Step("Say again how they were picked.", spell(replace(whole, **facts)))
        case "empty_gate":
            yield Step("Set a threshold.", spell(replace(whole, min=DEFAULT_MIN)))
        case "many_set_aside":
            caps = {**(whole.max or {}), "set_aside_rate": _set_aside_cap(best.criteria)}
            text = "Give those items a label. Or, if production has such a share too, accept it:"
            yield Step(text, spell(replace(whole, max=caps)))
        case "items_unreached" | "unlabelled_verdict":
            size = min(facts["items"], SampleOptions.n)
            yield draw_step("Label some of those items.", result, best.judge, options, size)
        case "test_near_dev":
            data = shared(options, DatasetOptions)
            split = SplitOptions(**data, force=True, out=Path(f"{result.dataset}-split"))
            yield Step("Split a copy of the dataset again, by group.", spell(split))
        case "judged_only_skewed":
            text = "Add the absent verdicts, and validate on all the labels."
            yield Step(text, spell(replace(whole, judged_only=False)))
        case _:
            yield Step(CLEAR_BLOCKERS, spell(whole))


def _declare_sampling(rows: Sequence[CriterionResult], options: GateOptions) -> Iterator[Step]:
    yield Step("If the items are a random sample:", spell(replace(options, sampling="random")))
    # Only the default kappa of a pass/fail question has rates that can take its place.
    if all(
        row.scale == "binary" and DEFAULT_MIN.get(check.metric) == check.threshold
        for row in rows
        for check in row.gate
        if check.side == "min" and METRICS[check.metric].depends_on_balance
    ):
        yield Step("If they were picked by label:", spell(replace(options, sampling="by-label")))
    else:
        yield Step("If they were picked by label, this gate takes a random sample instead.")


def _set_aside_cap(rows: Sequence[CriterionResult]) -> float:
    """A round share that these labels are shown to be under."""
    rates = (row.metrics.get("set_aside_rate") for row in rows)
    return min(ceil(20 * max(rate.high for rate in rates if rate) + 0.5) / 20, 1.0)
