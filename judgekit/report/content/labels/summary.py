"""What `labels split` and `labels sample` say."""

from itertools import pairwise

from judgekit.report.content.blocks import (
    Cell,
    Step,
    Summary,
    Table,
    count_cells,
    short_table,
)
from judgekit.report.content.labels.health import summarize_check
from judgekit.schema.commands import ANY_JUDGE, command, quoted, without_options
from judgekit.schema.labels import (
    CheckResult,
    SampleResult,
    SplitResult,
)
from judgekit.schema.phrases import count, listed

_WHICH_JUDGE = f" ({ANY_JUDGE} is a model, such as openai/gpt-5.4-mini)"


def summarize_labels(result: CheckResult | SampleResult | SplitResult) -> Summary:
    if isinstance(result, CheckResult):
        return summarize_check(result)
    if isinstance(result, SampleResult):
        return _summarize_sample(result)
    return _summarize_split(result)


def _summarize_split(result: SplitResult) -> Summary:
    sides = {"dev": result.dev, "test": result.test}
    rows = tuple((Cell(n), *count_cells(s.items, s.groups, s.labelled)) for n, s in sides.items())
    is_known = result.judge_options or result.has_verdicts
    judge, which = (None, "") if is_known else (ANY_JUDGE, _WHICH_JUDGE)
    words = (result.folder, *result.judge_options)
    return Summary(
        decision="split",
        subject=result.dataset,
        headline=f"Wrote {result.file}, with seed {result.seed}.",
        blocks=(Table("", ("side", "items", "groups", "labelled"), rows),),
        warnings=result.warnings,
        notes=result.notes,
        steps=(
            Step(
                f"Tune the judge on dev{which}:",
                command("validate", *words, split="dev", judge=judge),
            ),
            Step("Then certify it once, on test:", command("validate", *words, judge=judge)),
        ),
    )


def _summarize_sample(result: SampleResult) -> Summary:
    columns = ("system", "verdict", "items", "labelled before", "drawn")
    rows = [
        (Cell(s.system or ""), Cell(s.verdict or ""), *count_cells(s.items, s.labelled, s.drawn))
        for s in result.strata
    ]
    used = [name for name in columns[:2] if any(getattr(s, name) for s in result.strata)]
    table = short_table("", columns, rows).without(*(set(columns[:2]) - set(used)))
    how = f"by {listed(used)}" if used else "at random"
    how += f" (verdicts of {result.judge})" if result.judge else ""
    parts = [f"{count(result.n, 'item')} drawn {how}"] if result.n else []
    parts += [count(result.hard_cases, "hard case")] if result.hard_cases else []
    return Summary(
        decision="sampled",
        subject=f"{result.dataset}, sample {result.sample}",
        headline=f"Wrote {result.sheet}: {listed(parts)}.",
        blocks=(table,) if used else (),
        warnings=result.warnings,
        notes=(
            *result.notes,
            f"Keep {result.design}: it weights the labels. Raters must not see it.",
        ),
        steps=(
            Step(
                "Fill the sheet from the top, or label the same items on a page:",
                command(
                    "labels",
                    "serve",
                    *without_options(result.arguments, "--verdicts"),
                    "--sample",
                    result.sample,
                ),
            ),
            _after_labelling(result),
        ),
    )


def _after_labelling(result: SampleResult) -> Step:
    if result.options is not None:
        is_known = result.follows or result.has_verdicts
        judge, which = (None, "") if is_known else (ANY_JUDGE, _WHICH_JUDGE)
        text = f"Then validate or score; both weight the new labels by themselves{which}:"
        return Step(text, command("validate", *result.arguments, *result.options, judge=judge))
    if result.next_command:
        return Step("Then run this, which weights the new labels by itself:", result.next_command)
    words = pairwise(result.arguments)
    files = [word for pair in words if pair[0] == "--human" for word in pair]
    added = "" if result.found_unasked else f", with {quoted(files)}"
    text = f"Then repeat run {result.follows} as you made it{added}. It weights the new labels."
    return Step(text)
