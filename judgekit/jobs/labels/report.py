"""What `labels check`, `labels split` and `labels sample` say."""

from collections.abc import Iterator, Sequence

from judgekit.calibration.agreement.raters import LEAST_RATER_ALPHA
from judgekit.jobs.labelled_items import NOISY_ELSEWHERE
from judgekit.jobs.labels.result import CheckResult, CriterionHealth, SampleResult, SplitResult
from judgekit.report.blocks import (
    Block,
    Cell,
    Detail,
    Ranked,
    Step,
    Summary,
    Table,
    count_cells,
    decision_cell,
    estimate_cell,
    short_table,
    top,
)
from judgekit.report.gates import slice_words
from judgekit.report.mistakes import tie_breaks_note
from judgekit.report.text import measured, number, threshold
from judgekit.report.wording import explained_step, labelled_word
from judgekit.schema.findings import READ_OPENING
from judgekit.schema.label_words import own_word
from judgekit.schema.phrases import count, listed

_MOST_CRITERIA_IN_DETAIL = 2
_MOST_ROWS, _MOST_DISPUTED = 6, 3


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
    fill, purpose = "Fill the sheet from the top", "weights the labels"
    then = "Then run this, which weights the new labels by itself."
    if result.method == "betting":
        how, purpose = "by the betting test", "records the test's draws"
        fill, then = f"{fill}, skipping no row", "Then run this. A look after each sheet is free."
    elif result.method == "monitor":
        purpose = "holds no item text, and in git it lets any clone test these labels"
        fill, then = f"{fill}, skipping no row", "Then monitor again, which keeps the labels."
    elif result.unanswered:
        purpose, then = "says what the labels are for", "Then run this."
    how += f" (verdicts of {result.judge})" if result.judge else ""
    parts = [f"{count(result.n, 'item')} drawn {how}"] if result.n else []
    parts += [count(result.hard_cases, "hard case")] if result.hard_cases else []
    parts += [count(result.unanswered, "unanswered item")] if result.unanswered else []
    sheets = [f"{each.sheet} ({count(each.items, 'row')})" for each in result.sheets]
    return Summary(
        decision="sampled",
        subject=f"{result.dataset}, sample {result.sample}",
        headline=f"Wrote {listed(sheets, 4) if sheets[1:] else result.sheet}: {listed(parts)}.",
        blocks=(table,) if used else (),
        warnings=result.warnings,
        notes=(*result.notes, f"Keep {result.design}: it {purpose}. Raters must not see it."),
        steps=(
            Step(f"{fill}, or label the same items on a page.", result.serve_command),
            explained_step(then, result.next_command)
            if result.next_command
            else Step("Then repeat your run with the sheet among its labels. It weights them."),
        ),
    )


def summarize_check(result: CheckResult) -> Summary:
    rows = result.results
    overview = _overview(rows)
    worst_first = top(_overview(sorted(rows, key=_alpha)), _MOST_ROWS)
    blocks: list[Block | Detail[Block]] = [Detail(overview, worst_first, if_room=overview)]
    if result.tags:
        tags = _tags(result)
        blocks.insert(0, Detail(tags, top(tags, _MOST_ROWS), if_room=tags))
    # With many criteria, the one on which the raters agree least speaks for them.
    detailed = rows if len(rows) <= _MOST_CRITERIA_IN_DETAIL else [min(rows, key=_alpha)]
    for row in detailed:
        blocks += _details(row, f", {row.criterion}" if len(rows) > 1 else "")
    notes = list(result.notes)
    if len(detailed) < len(rows):
        notes.append(f"Details are for {detailed[0].criterion}; --json has every criterion's.")
    who = labelled_word(result.labelled_by)
    return Summary(
        decision="checked",
        subject=f"{result.dataset}, {max(row.n for row in rows):,} of {result.items:,} items {who}",
        headline=_headline(result),
        blocks=tuple(blocks),
        observations=tuple(filter(None, (tie_breaks_note(row.tie_breaks) for row in detailed))),
        warnings=result.warnings,
        notes=tuple(n if n.startswith(READ_OPENING) else Detail(n, if_room=n) for n in notes),
        steps=result.steps,
    )


def _alpha(row: CriterionHealth) -> float:
    alpha = row.metrics["human_alpha"]
    return alpha.value if alpha else 1.0


def _tags(result: CheckResult) -> Table:
    rows = (
        (Cell(each.tag), *count_cells(each.items), estimate_cell(each.share, share=True))
        for each in result.tags
    )
    untagged = result.untagged_failures
    caption = f"Without a tag: {count(untagged, 'failure')}." if untagged else ""
    columns = ("tag", "items", "share of all labelled items")
    return Table("What goes wrong", columns, tuple(rows), caption)


def _headline(result: CheckResult) -> str:
    rows = result.results
    noisy = [row.criterion for row in rows if row.raters_too_noisy]
    if noisy or any(each.code == NOISY_ELSEWHERE for each in result.findings):
        where = f" on {listed(noisy)}" if 0 < len(noisy) < len(rows) else ""
        return f"The raters agree too little to certify anything{where}."
    worst = min(rows, key=_alpha)
    if not (alpha := worst.metrics["human_alpha"]):
        return f"How far raters agree is unknown: {worst.unavailable['human_alpha']}."
    where = f" on {worst.criterion}, where it is lowest," if len(rows) > 1 else ""
    figure = measured(alpha, against=LEAST_RATER_ALPHA)
    standing = f"That is enough: it takes {LEAST_RATER_ALPHA} to certify a judge"
    if alpha.value < LEAST_RATER_ALPHA:
        standing = f"It takes {LEAST_RATER_ALPHA} to certify a judge"
    elif worst.raters_in_doubt:
        standing = f"Too few items have two labels to be sure that it is over {LEAST_RATER_ALPHA}"
    return f"The raters' agreement beyond chance{where} is alpha {figure}. {standing}."


def _overview(rows: Sequence[CriterionHealth]) -> Table:
    is_shared = any(row.metrics["human_agreement"] for row in rows)
    return Table(
        "",
        ("criterion", "items", "set aside", "raters' alpha", "two raters agree", "disputed"),
        tuple(
            (
                Cell(row.criterion, "bad" if row.raters_too_noisy else "plain"),
                *count_cells(row.n, row.set_aside),
                estimate_cell(row.metrics["human_alpha"], against=LEAST_RATER_ALPHA),
                estimate_cell(row.metrics["human_agreement"], share=True),
                *count_cells(row.disputed),
            )
            for row in rows
        ),
        optional=("set aside", "items"),
    ).without(*([] if is_shared else ["raters' alpha", "two raters agree", "disputed"]))


def _details(row: CriterionHealth, which: str) -> Iterator[Detail[Block]]:
    yes = row.pass_stands_for
    balance = [
        (Cell(own_word(b.label, yes)), *count_cells(b.items), estimate_cell(b.share, True))
        for b in row.balance
    ]
    raters = [
        (
            Cell(f"{r.rater} (outlying)", "bad") if r.outlying else Cell(r.rater),
            *count_cells(r.ratings),
            estimate_cell(r.agreement, True, "shares no item"),
            estimate_cell(r.gap, True, "takes three raters", signed=True),
        )
        for r in sorted(row.raters, key=lambda r: (not r.outlying, r.gap.value if r.gap else 0))
        if row.metrics["human_agreement"]
    ]
    contested = [
        (
            Cell(item.id),
            Cell(", ".join(f"{rater}: {own_word(label, yes)}" for rater, label in item.ratings)),
            Cell("by lot", "unsure") if item.even else Cell("by vote"),
        )
        for item in row.contested
    ]
    thin = [
        (Cell(slice_words(s.column, s.value)), *count_cells(s.items, s.labelled))
        for s in row.thin_slices
    ]
    if contested:
        title, columns = f"Disputed items{which}", ("item", "labels", "settled")
        brief = Ranked(title, columns, tuple(contested), cut=row.disputed - len(contested))
        whole = short_table(title, columns, contested, row.disputed)
        yield Detail(whole, if_room=brief.head(_MOST_DISPUTED))
    tables = (
        short_table(f"Class balance{which}", ("label", "items", "share"), balance),
        _outlook(row, which),
        short_table(
            f"Raters{which}",
            ("rater", "ratings", "agrees with others", "gap to the other raters"),
            raters,
        ),
        short_table(f"Slices too thin to judge by{which}", ("slice", "items", "labelled"), thin),
    )
    yield from (Detail(table, if_room=table) for table in tables if table.rows)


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
