"""What `labels split` and `labels sample` say."""

from judgekit.jobs.labels.result import SampleResult, SplitResult
from judgekit.report.blocks import Cell, Step, Summary, Table, count_cells, short_table
from judgekit.report.wording import explained_step
from judgekit.schema.phrases import count, listed


def summarize_split(result: SplitResult) -> Summary:
    sides = {"dev": result.dev, "test": result.test}
    rows = tuple((Cell(n), *count_cells(s.items, s.groups, s.labelled)) for n, s in sides.items())
    return Summary(
        decision="split",
        subject=result.dataset,
        headline=f"Wrote {result.file}, with seed {result.seed}.",
        blocks=(Table("", ("side", "items", "groups", "labelled"), rows),),
        warnings=result.warnings,
        notes=result.notes,
        steps=(
            explained_step("Tune the judge on dev.", result.dev_command),
            Step("Then certify it once, on test.", result.test_command),
        ),
    )


def summarize_sample(result: SampleResult) -> Summary:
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
                "Fill the sheet from the top, or label the same items on a page.",
                result.serve_command,
            ),
            explained_step(
                "Then run this, which weights the new labels by itself.", result.next_command
            )
            if result.next_command
            else Step("Then repeat your run with the sheet among its labels. It weights them."),
        ),
    )
