"""What to do after a validation, as commands to paste. Capitals stand for the user's files."""

from collections.abc import Iterator, Sequence

from judgekit.report.content.blocks import Step, shown
from judgekit.report.content.text import without_verdicts
from judgekit.report.content.validation.judges import JudgeRow
from judgekit.report.content.wording import unfinished
from judgekit.schema.commands import FRESH_VERDICTS, command
from judgekit.schema.validation import CriterionResult, ValidationResult


def next_steps(result: ValidationResult, best: JudgeRow) -> Iterator[Step]:
    rows = best.criteria
    if result.decision == "incomplete":
        yield from shown(unfinished(result, "").steps)
    elif certificate := best.judge.certificate:
        trust = ("--trust",) if best.judge.needs_trust else ()
        verdicts = ("--verdicts", FRESH_VERDICTS) if best.judge.recorded else ()
        yield Step(
            "Commit the certificate. Then score your outputs under it:",
            command("score", "OUTPUTS", "--certificate", certificate, *verdicts, *trust),
        )
        again = "With fresh verdicts on these items, check" if verdicts else "Check on a schedule"
        yield Step(
            f"{again} that it has not changed:", command("audit", certificate, *verdicts, *trust)
        )
    elif result.decision == "pass":
        if result.split == "dev":
            yield Step(
                "When the prompt is final, run the same command on the test split, once: "
                "leave out --split dev."
            )
    elif any(row.raters_too_noisy for row in rows):
        yield Step(
            "Mend the labels first: see where the raters differ, and sharpen the rubric there.",
            command("labels", "check", *without_verdicts(_data(result))),
        )
    elif result.decision == "inconclusive":
        yield _more_labels(result, rows)
    else:
        yield Step(
            "Read the report's disagreements: some may be errors in the labels. "
            "Then try a clearer rubric or a stronger model."
        )
        if not result.split:
            out = () if result.is_own_folder else ("--out", f"{result.dataset}-split")
            yield Step(
                "Before you tune the prompt, set a test split aside:",
                command("labels", "split", *_data(result), *out),
            )


def _more_labels(result: ValidationResult, rows: Sequence[CriterionResult]) -> Step:
    unmeasured = (check for row in rows for check in row.gate if check.estimate is None)
    if check := next(unmeasured, None):
        return Step(
            f"{check.metric} could not be measured: {check.reason}. Label items of every kind:",
            command("labels", "sample", *_data(result)),
        )
    needed = [row.labels_needed for row in rows if row.decision == "inconclusive"]
    likely = [need.likely for need in needed if need and need.likely]
    even = [need.even_chance for need in needed if need and need.even_chance]
    if not needed or len(even) < len(needed):
        return Step(
            "More labels are unlikely to decide it: it is too close to call. "
            "Try a clearer rubric or a stronger model."
        )
    if len(likely) == len(needed):
        size = max(likely)
        text = f"About {size:,} more labels would likely decide it ({max(even):,} for even odds)."
    else:
        size = max(even)
        text = f"About {size:,} more labels give an even chance of deciding it."
    if max(even) <= result.unlabelled < size:
        size = result.unlabelled
        text += f" The dataset has {size:,} unlabelled items left:"
    elif result.unlabelled < size:
        left = f"only {result.unlabelled:,}" if result.unlabelled else "no"
        text += f" The dataset has {left} unlabelled items, so add more items first, then draw:"
    return Step(text, command("labels", "sample", *_data(result), "--n", size))


def _data(result: ValidationResult) -> tuple[str, ...]:
    return result.arguments or ("DATASET",)
