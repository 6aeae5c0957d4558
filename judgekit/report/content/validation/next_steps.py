"""What to do after a validation: one command that runs as printed, and then the details."""

from collections.abc import Iterator, Sequence

from judgekit.calibration.slices import FEW_GROUPS
from judgekit.report.content.blocks import Detail, Step
from judgekit.report.content.text import sentence
from judgekit.report.content.validation.judges import JudgeRow
from judgekit.report.content.wording import mending_step, unfinished
from judgekit.schema.commands import FRESH_VERDICTS, command, without_options
from judgekit.schema.phrases import count
from judgekit.schema.validation import CriterionResult, JudgeResult, ValidationResult

_MOST_UNUSABLE = 0.1  # beyond which they, and not the judgement, are the likely cause


def next_steps(result: ValidationResult, best: JudgeRow) -> Iterator[Step | Detail[Step]]:
    judge, rows = best.judge, best.criteria
    data = judge.arguments or result.arguments
    if result.decision == "incomplete":
        yield from unfinished(result, "").steps
    elif judge.certificate:
        # A score of the items that it was tuned on would flatter it.
        to_score = data if result.command == "validate" else ()
        yield from _certified(judge, judge.certificate, to_score)
    elif any(row.raters_too_noisy for row in rows):
        yield Step(
            "Mend the labels first: see where the raters differ, and sharpen the rubric there.",
            _on(data, "labels", "check", *without_options(data, "--verdicts", "--threshold")),
        )
    elif result.decision != "pass" and judge.recorded and any(map(_lacks_many, rows)):
        split = ("--split", "dev") if result.split == "dev" else ()
        yield Step(
            "Add the absent verdicts, or validate on the items that have one.",
            _again("validate", judge, data, *split, "--judged-only"),
        )
    elif result.decision != "pass" and not judge.recorded and any(map(_is_often_unusable, rows)):
        yield Step("Mend the unusable replies first, as the warning says, and validate again.")
    elif result.split == "dev" and result.decision == "pass":
        yield Step("When the judge is final, test it, once.", _again("validate", judge, data))
    elif result.split == "dev":
        again = _again("validate", judge, data, "--split", "dev", "--against", "last")
        yield Step("Edit the rubric or the judge, then see what that fixed and broke.", again)
    elif result.decision != "pass":
        improve = _again("improve", judge, data, "--out", f"{result.dataset}-improved")
        if result.decision == "inconclusive":
            yield _more_labels(result, best, data, improve)
        else:
            yield Step("Tune it on some of the labels, and test it on the rest.", improve)
            yield Detail(Step("Read the report's disagreements: some may be errors in the labels."))


def _lacks_many(row: CriterionResult) -> bool:
    """Whether it misses a cap on unanswered items, and most of those are absent."""
    caps = (check for check in row.gate if check.metric in ("unanswered_rate", "invalid_rate"))
    # A few absent ones are not what leaves a cap open: too few labels are.
    missed = any(c.decision != "pass" and 2 * row.absent > c.threshold * row.n for c in caps)
    return missed and 2 * row.absent > row.n - row.counts.ok


def _is_often_unusable(row: CriterionResult) -> bool:
    counts = row.counts
    return counts.invalid > _MOST_UNUSABLE * (counts.ok + counts.insufficient + counts.invalid)


def _on(data: Sequence[str], *words: object) -> str | None:
    """No command can name tables that are in memory."""
    return command(*words) if data else None


def _again(job: str, judge: JudgeResult, data: Sequence[str], *more: str) -> str | None:
    return None if judge.options is None else _on(data, job, *data, *judge.options, *more)


def _certified(
    judge: JudgeResult, certificate: str, data: Sequence[str]
) -> Iterator[Step | Detail[Step]]:
    trust = ("--trust",) if judge.needs_trust else ()
    # `score` takes one source of items, and the certificate has the rest.
    words = without_options(data, "--rubric", "--scale", "--threshold")
    words = words[1:] if words[:1] == ["--items"] else words
    scoring = "--items" not in words and _on(
        words, "score", *words, "--certificate", certificate, *trust
    )
    auditing = Step(
        "Commit the certificate. Check on a schedule that the judge has not changed.",
        command("audit", certificate, *trust),
    )
    if judge.recorded:
        auditing = mending_step(
            "With fresh verdicts on these items, check that the judge has not changed.",
            command("audit", certificate, "--verdicts", FRESH_VERDICTS, *trust),
        )
    if scoring:
        yield Step("Commit the certificate. Score these outputs under it, or any others.", scoring)
    elif judge.recorded:
        yield Step(f"Commit {certificate}, and give it to `judgekit score` as --certificate.")
    yield Detail(auditing) if scoring or judge.recorded else auditing


def _more_labels(
    result: ValidationResult,
    best: JudgeRow,
    data: Sequence[str],
    improve: str | None,
) -> Step:
    judge, rows = best
    is_tuned = result.command != "validate"
    other = "try a stronger judge" if is_tuned else "tune the judge"
    unmeasured = (check for row in rows for check in row.gate if check.estimate is None)
    needed = [row.labels_needed for row in rows if row.decision == "inconclusive"]
    likely = [need.likely for need in needed if need and need.likely]
    even = [need.even_chance for need in needed if need and need.even_chance]
    if check := next(unmeasured, None):
        size = None
        text = f"{check.metric} could not be measured: {check.reason}. Label items of every kind."
    elif result.groups and result.groups < FEW_GROUPS:
        size = max(likely or even, default=None)
        text = (
            f"More labels within these {result.groups} groups would tell little: it takes items "
            "from more groups."
        )
    elif not needed or len(even) < len(needed):
        return Step(f"It is too close to call, even with more labels. {sentence(other)}", improve)
    elif len(likely) == len(needed):
        size = max(likely)
        text = f"About {size:,} more labels would likely decide it ({max(even):,} for even odds)."
    else:
        size = max(even)
        text = f"About {size:,} more labels give an even chance of deciding it."
    if result.groups and result.groups < FEW_GROUPS and not result.unlabelled_groups:
        return Step(f"{text} The dataset has no others, so add items that differ from these.")
    if result.unlabelled and result.unlabelled_groups == 0:
        return Step(f"{text} They must be from new groups: add items, or {other}.", improve)
    if not result.unlabelled:
        return Step(f"{text} Every item has one, so add items, or {other}.", improve)
    if size and result.unlabelled < size:
        size = result.unlabelled
        text += f" The dataset has {count(size, 'unlabelled item')} left."
    # The items are drawn by the verdicts of a recorded judge, so it has to be this one.
    named = (judge.options or ())[:2]
    is_in_the_table = judge.recorded and named and named[1].endswith(f"/{judge.judge}")
    strata = named if is_in_the_table else ()
    return Step(
        text, _on(data, "labels", "sample", *data, *strata, *(("--n", size) if size else ()))
    )
