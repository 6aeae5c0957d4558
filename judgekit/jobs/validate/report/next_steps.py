"""What to do after a validation: one command that runs as printed, and then the details."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from judgekit.calibration.gate.forecast import BEFORE_GIVING_UP
from judgekit.calibration.slices import FEW_GROUPS
from judgekit.commands import FRESH_VERDICTS, IN_MEMORY, restore, spell
from judgekit.jobs.validate.report.judges import JudgeRow
from judgekit.jobs.validate.result import JudgeResult, ValidationResult
from judgekit.jobs.validate.reversal import LOOKS_REVERSED
from judgekit.jobs.validate.stored import options_for
from judgekit.options import (
    AuditOptions,
    CheckOptions,
    DatasetOptions,
    GateOptions,
    ImproveOptions,
    SampleOptions,
    ScoreOptions,
    ServeOptions,
    TableOptions,
    ValidateOptions,
    several,
    shared,
)
from judgekit.report.blocks import Detail, Step
from judgekit.report.gates import why_undecidable
from judgekit.report.text import sentence
from judgekit.report.wording import CLEAR_BLOCKERS, explained_step, unfinished
from judgekit.schema.assessment import CriterionResult
from judgekit.schema.phrases import count
from judgekit.schema.runs import Manifest

_SHEET = 100
_MOST_UNUSABLE = 0.1  # beyond which they, and not the judgement, are the likely cause
_SMALLEST_SHEET = 10


def next_steps(
    result: ValidationResult, best: JudgeRow, manifest: Manifest | None
) -> Iterator[Step | Detail[Step]]:
    judge, rows = best.judge, best.criteria
    options = _options(result, best, manifest)
    if result.decision == "incomplete":
        yield from unfinished(result, "").steps
    elif judge.certificate:
        yield from _certified(judge, judge.certificate, options)
    elif turned := [f for f in result.findings if (f.code, f.judge) == (LOOKS_REVERSED, best.name)]:
        fix: dict[str, Any] = turned[0].facts
        text = "Turn its verdicts round as the warning says, and validate again. Tuning cannot."
        yield Step(text, spell(replace(options, **fix)) if fix else None)
    elif any(row.raters_too_noisy for row in rows):
        check = CheckOptions(**shared(options, DatasetOptions))
        yield Step(
            "Fix the labels first: see where the raters differ, and sharpen the rubric there.",
            spell(replace(check, verdicts=None, threshold=None)),
        )
    elif result.blockers and result.decision == "inconclusive":
        yield Step(CLEAR_BLOCKERS)
    elif result.decision != "pass" and judge.recorded and any(map(_lacks_many, rows)):
        text = "Add the absent verdicts, or validate on the items that have one."
        yield Step(text, spell(replace(options, judged_only=True)))
    elif result.decision != "pass" and not judge.recorded and any(map(_is_often_unusable, rows)):
        yield Step("Fix the unusable replies first, as the warning says, and validate again.")
    elif result.split == "dev" and isinstance(options, ValidateOptions):
        yield _after_dev(result, options)
    elif result.decision != "pass":
        improve = None
        if isinstance(options, ValidateOptions):
            out = f"{result.dataset}-improved"
            improve = spell(ImproveOptions(**shared(options, GateOptions), out=out))
        if result.decision == "inconclusive":
            yield _more_labels(result, best, options, improve)
        elif result.command == "validate":
            yield Step("Tune it on some of the labels, and test it on the rest.", improve)
            yield Detail(Step("Read the report's disagreements: some may be errors in the labels."))


def _options(result: ValidationResult, best: JudgeRow, manifest: Manifest | None) -> GateOptions:
    """The run's options, for this judge alone."""
    if manifest is None:
        return restore(ValidateOptions, {"dataset": IN_MEMORY})
    if manifest.command == "improve":
        return restore(ImproveOptions, manifest.options)
    return options_for(result, manifest, best.name)


def _after_dev(result: ValidationResult, options: ValidateOptions) -> Step:
    if result.decision == "pass":
        return Step("When the judge is final, test it, once.", spell(replace(options, split=None)))
    text = "Edit the rubric or the judge, then see what that fixed and broke."
    return Step(text, spell(replace(options, against="last")))


def _lacks_many(row: CriterionResult) -> bool:
    """Whether it misses a cap on unanswered items, and most of those are absent."""
    caps = (check for check in row.gate if check.metric in ("unanswered_rate", "invalid_rate"))
    # A few absent ones are not what leaves a cap open: too few labels are.
    missed = any(c.decision != "pass" and 2 * row.absent > c.threshold * row.n for c in caps)
    return missed and 2 * row.absent > row.n - row.counts.ok


def _is_often_unusable(row: CriterionResult) -> bool:
    counts = row.counts
    return counts.invalid > _MOST_UNUSABLE * (counts.ok + counts.insufficient + counts.invalid)


def _certified(
    judge: JudgeResult, certificate: str, options: GateOptions
) -> Iterator[Step | Detail[Step]]:
    items = [table for table in (options.dataset, options.items) if table is not None]
    scoring = None
    # `score` takes one source of items, and those that a judge was tuned on would flatter it.
    if len(items) < 2 and isinstance(options, ValidateOptions):
        tables = shared(options, TableOptions)
        score = ScoreOptions(*items, certificate=certificate, trust=judge.needs_trust, **tables)
        scoring = spell(replace(score, threshold=None))  # the certificate has it
    audit = AuditOptions(certificate, trust=judge.needs_trust)
    text = "Commit the certificate. Check on a schedule that the judge has not changed."
    if judge.recorded:
        audit = replace(audit, verdicts=FRESH_VERDICTS)
        text = "With fresh verdicts on these items, check that the judge has not changed."
    auditing = explained_step(text, spell(audit))
    if scoring:
        yield Step("Commit the certificate. Score these outputs under it, or any others.", scoring)
    elif judge.recorded:
        yield Step(f"Commit {certificate}, and give it to `judgekit score` as --certificate.")
    yield Detail(auditing) if scoring or judge.recorded else auditing


def _more_labels(
    result: ValidationResult,
    best: JudgeRow,
    options: GateOptions,
    improve: str | None,
) -> Step:
    judge, rows = best.judge, [row for row in best.criteria if row.decision == "inconclusive"]
    other = "try a stronger judge" if result.command != "validate" else "tune the judge"
    needed = [row.labels_needed for row in rows]
    if blank := sorted({id_ for need in needed if need for id_ in need.blank}):
        text = (
            f"Label the {count(len(blank), 'drawn item')} left blank, such as {blank[0]}: the test "
            "must assume the worst of each. Finish their sheets, or get them on a new one."
        )
        return Step(text, spell(_sample(options, judge, len(blank))))
    has_few_groups = bool(result.groups and result.groups < FEW_GROUPS)
    size, text = _forecast(rows, result.groups if has_few_groups else None)
    # A forecast is rough, so the items that are left may do unless it is far beyond them.
    is_far = any(need and (need.even_chance or 0) > 2 * result.unlabelled for need in needed)
    bets = (check for row in rows for check in row.gate if check.method == "betting")
    is_begun = any(check.decision == "inconclusive" for check in bets)
    is_tested = is_begun or any(need and need.route == "test" for need in needed)
    is_early = is_tested and result.unlabelled and rows[0].n < BEFORE_GIVING_UP
    if is_early and not (size and 2 * size <= result.unlabelled):
        size, is_far = _SHEET, False
        text = "It is too early to say how many labels it takes. Add more, in rounds of any size."
    if not text:
        return Step(f"It is too close to call, even with more labels. {sentence(other)}", improve)
    if has_few_groups and not result.unlabelled_groups:
        return Step(f"{text} The dataset has no others, so add items that differ from these.")
    if result.unlabelled and result.unlabelled_groups == 0 and not is_tested:
        return Step(f"{text} They must be from new groups: add items, or {other}.", improve)
    if not result.unlabelled:
        return Step(f"{text} Every item has one, so add items, or {other}.", improve)
    if is_far and not has_few_groups:
        return Step(f"{why_undecidable(rows, result.unlabelled)} Add items, or {other}.", improve)
    if size and result.unlabelled < size:
        size = result.unlabelled
        text += f" The dataset has {count(size, 'unlabelled item')} left."
    if is_tested and not (is_begun or judge.recorded):
        text += " This judges more items, saying the cost first, and picks those that tell most."
        return Step(text, spell(ServeOptions(**shared(options, GateOptions))))
    return Step(text, spell(_sample(options, judge, size)))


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


def _sample(options: GateOptions, judge: JudgeResult, size: int | None) -> SampleOptions:
    # The items are drawn by the verdicts of a recorded judge, so it has to be this one.
    named = options.judges[0] if isinstance(options, ValidateOptions) and options.judges else None
    is_in_the_table = judge.recorded and str(named).endswith(f"/{judge.judge}")
    criteria = several(options.criterion)
    sample = SampleOptions(
        **shared(options, DatasetOptions),
        judge=str(named) if is_in_the_table else None,
        criterion=criteria[0] if len(criteria) == 1 else None,
    )
    return replace(sample, n=size or sample.n)
