"""The results of the `labels` commands, on the terminal."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from rich.console import Console

from judgekit.report.blocks import Block, Cell, Step, Summary, Table, decision_cell, estimate_cell
from judgekit.report.console import plain, print_list, print_wrapped
from judgekit.report.terminal import print_summary
from judgekit.report.text import (
    command,
    count,
    listed,
    measured,
    number,
    one_line,
    threshold,
    without_verdicts,
)
from judgekit.schema.labels import (
    CheckResult,
    CriterionHealth,
    LabelsResult,
    SampleResult,
    SplitResult,
)

_MOST_ROWS = 8
_MOST_CRITERIA_IN_DETAIL = 2
_RARE = 20


def print_labels(result: LabelsResult, console: Console) -> None:
    if isinstance(result, CheckResult):
        print_summary(_checked(result), console)
    elif isinstance(result, SampleResult):
        print_summary(_sampled(result), console)
    elif isinstance(result, SplitResult):
        print_summary(_split(result), console)


def print_serving(
    address: str, folder: Path, items: int, notes: Sequence[str], console: Console
) -> None:
    print_list(notes, console, style="dim")
    where = folder / "human-<rater>.jsonl"
    print_wrapped(plain(f"Serving {count(items, 'item')}. Labels go to {where}", console), console)
    console.print(plain(f"  {address}", console, "cyan"), soft_wrap=True)
    print_wrapped(plain("Each label is saved at once. Stop with Ctrl+C.", console), console)


def _counts(*numbers: int) -> tuple[Cell, ...]:
    return tuple(Cell(f"{each:,}") for each in numbers)


def _some(
    title: str, columns: tuple[str, ...], rows: Sequence[tuple[Cell, ...]], of: int = 0
) -> Table:
    more = max(of, len(rows)) - _MOST_ROWS
    caption = f"And {more:,} more; see --json." if more > 0 else ""
    return Table(title, columns, tuple(rows[:_MOST_ROWS]), caption)


def _split(result: SplitResult) -> Summary:
    sides = {"dev": result.dev, "test": result.test}
    rows = tuple((Cell(n), *_counts(s.items, s.groups, s.labelled)) for n, s in sides.items())
    return Summary(
        decision="split",
        subject=result.dataset,
        headline=f"Wrote {result.file}, with seed {result.seed}.",
        blocks=(Table("", ("side", "items", "groups", "labelled"), rows),),
        warnings=result.warnings,
        notes=result.notes,
        steps=(
            Step("Tune the judge on dev:", command("validate", result.folder, "--split", "dev")),
            Step("Then certify it once, on test:", command("validate", result.folder)),
        ),
    )


def _sampled(result: SampleResult) -> Summary:
    columns = ("system", "verdict", "items", "labelled before", "drawn")
    rows = [
        (Cell(s.system or ""), Cell(s.verdict or ""), *_counts(s.items, s.labelled, s.drawn))
        for s in result.strata
    ]
    used = [name for name in columns[:2] if any(getattr(s, name) for s in result.strata)]
    table = _some("", columns, rows).without(*(set(columns[:2]) - set(used)))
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
                    *without_verdicts(result.arguments),
                    "--sample",
                    result.sample,
                ),
            ),
            _after_labelling(result),
        ),
    )


def _after_labelling(result: SampleResult) -> Step:
    if result.options is not None:
        text = "Then validate or score; both weight the new labels by themselves:"
        return Step(text, command("validate", *result.arguments, *result.options))
    words = pairwise(result.arguments)
    files = [word for pair in words if pair[0] == "--human" for word in pair]
    added = "" if result.found_unasked else f", with {shlex.join(files)}"
    text = f"Then repeat the command of run {result.follows}{added}. It weights the new labels."
    return Step(text)


def _checked(result: CheckResult) -> Summary:
    rows = result.results
    blocks: list[Block] = [_overview(rows)]
    # With many criteria, the one on which the raters agree least speaks for them.
    detailed = rows if len(rows) <= _MOST_CRITERIA_IN_DETAIL else [min(rows, key=_alpha)]
    for row in detailed:
        blocks += _details(row, f", {row.criterion}" if len(rows) > 1 else "")
    notes = list(result.notes)
    if len(detailed) < len(rows):
        notes.append(f"Details are for {detailed[0].criterion}; --json has every criterion's.")
    who = "model-labelled" if result.labelled_by == "model" else "labelled"
    return Summary(
        decision="checked",
        subject=f"{result.dataset}, {max(row.n for row in rows):,} of {result.items:,} items {who}",
        headline=_headline(rows),
        blocks=tuple(blocks),
        warnings=(*_problems(rows), *_duplicates(result), *result.warnings),
        notes=tuple(notes),
        steps=tuple(_steps(result)),
    )


def _alpha(row: CriterionHealth) -> float:
    alpha = row.metrics["human_alpha"]
    return alpha.value if alpha else 1.0


def _headline(rows: Sequence[CriterionHealth]) -> str:
    if noisy := [row.criterion for row in rows if row.raters_too_noisy]:
        where = f" on {listed(noisy)}" if len(noisy) < len(rows) else ""
        return (
            f"The raters agree too little to certify anything{where}. Sharpen the rubric where "
            "they differ, and label again."
        )
    worst = min(rows, key=_alpha)
    if alpha := worst.metrics["human_alpha"]:
        where = f" on {worst.criterion}, where it is lowest," if len(rows) > 1 else ""
        doubt = " That may be too little to certify anything." if worst.raters_in_doubt else ""
        return f"The raters' agreement beyond chance{where} is alpha {measured(alpha)}.{doubt}"
    return f"How far raters agree on these items is unknown: {worst.unavailable['human_alpha']}."


def _overview(rows: Sequence[CriterionHealth]) -> Table:
    return Table(
        "",
        ("criterion", "items", "set aside", "raters' alpha", "two raters agree", "disputed"),
        tuple(
            (
                Cell(row.criterion, "bad" if row.raters_too_noisy else "plain"),
                *_counts(row.n, row.set_aside),
                estimate_cell(row.metrics["human_alpha"]),
                estimate_cell(row.metrics["human_agreement"], share=True),
                *_counts(row.disputed),
            )
            for row in rows
        ),
        optional=("set aside", "items"),
    )


def _details(row: CriterionHealth, which: str) -> Iterator[Table]:
    balance = [
        (Cell(b.label), *_counts(b.items), estimate_cell(b.share, True)) for b in row.balance
    ]
    raters = [
        (
            Cell(f"{r.rater} (outlying)", "bad") if r.outlying else Cell(r.rater),
            *_counts(r.ratings),
            estimate_cell(r.agreement, True, "shares no item"),
            estimate_cell(r.gap, True, "takes three raters", signed=True),
        )
        for r in sorted(row.raters, key=lambda r: (not r.outlying, r.gap.value if r.gap else 0))
        if row.metrics["human_agreement"]
    ]
    contested = [
        (
            Cell(item.id),
            Cell(", ".join(f"{rater}: {label}" for rater, label in item.ratings)),
            Cell("by lot", "unsure") if item.even else Cell("by vote"),
        )
        for item in row.contested
    ]
    thin = [(Cell(f"{s.column}={s.value}"), *_counts(s.items, s.labelled)) for s in row.thin_slices]
    tables = (
        _some(f"Class balance{which}", ("label", "items", "share"), balance),
        _some(
            f"Raters{which}",
            ("rater", "ratings", "agrees with others", "less theirs with each other"),
            raters,
        ),
        _some(f"To adjudicate{which}", ("item", "labels", "settled"), contested, row.disputed),
        _some(f"Slices too thin to judge by{which}", ("slice", "items", "labelled"), thin),
        _outlook(row, which),
    )
    return (table for table in tables if table.rows)


def _outlook(row: CriterionHealth, which: str) -> Table:
    metric, needs = next(((o.metric, o.threshold) for o in row.outlook), ("", None))
    return Table(
        f"What these labels can show{which}",
        (
            "a judge that agrees on",
            f"would measure {metric.replace('_', ' ')}",
            "" if needs is None else f"against {threshold(needs)}",
        ),
        tuple(
            (
                Cell(number(o.accuracy, share=True, digits=1)),
                estimate_cell(o.estimate, against=needs),
                decision_cell(o.decision or ""),
            )
            for o in row.outlook
        ),
        "Imagined judges, with their errors spread evenly over the labels.",
    )


def _problems(rows: Sequence[CriterionHealth]) -> Iterator[str]:
    for row in rows:
        on = f" on {row.criterion}" if len(rows) > 1 else ""
        if not row.n:
            yield f"No item has a usable label{on}."
        if outlying := [one_line(rater.rater) for rater in row.raters if rater.outlying]:
            yield f"Out of line with the other raters{on}: {listed(outlying)}."
        if row.outlook and row.outlook[-1].decision == "inconclusive":
            yield f"With so few labels{on}, not even a flawless judge would pass."
        rare = [b for b in row.balance if b.items < _RARE and b.label != "insufficient"]
        if rare and (row.scale != "ordinal" or not row.outlook) and len(rows) <= _MOST_ROWS:
            labels = listed(f"{b.label} ({b.items})" for b in rare)
            yield f"Too few items{on} to show how a judge treats {labels}."


def _duplicates(result: CheckResult) -> Iterator[str]:
    kinds = {
        "of items that look the same to a judge": result.duplicates,
        "of duplicates with different labels": [d for d in result.duplicates if d.conflicting],
        "of duplicates in both dev and test": [d for d in result.duplicates if d.across_split],
    }
    for kind, sets in kinds.items():
        if sets:
            named = listed((" = ".join(map(one_line, each.ids[:3])) for each in sets), 4)
            yield f"{count(len(sets), 'set')} {kind}: {named}."


def _steps(result: CheckResult) -> Iterator[Step]:
    serve = command("labels", "serve", *result.arguments)
    disputed = any(row.disputed for row in result.results)
    if not result.has_texts:
        if disputed:
            yield Step('To settle a disputed item, give it a label from the rater "adjudicated".')
    elif disputed:
        yield Step("Settle the disputed items in the Adjudicate view:", serve)
    elif not any(row.metrics["human_agreement"] for row in result.results):
        yield Step(
            "Have a second rater label 50 of the items, to learn how far people agree:", serve
        )
