"""Stored runs: the list, and two side by side."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from judgekit.commands import spell
from judgekit.jobs.runs.result import Forgotten, RunComparison, RunList
from judgekit.jobs.score.report.changes import changes_table
from judgekit.jobs.validate.report.judges import join_results, judges_table
from judgekit.options import ForgetOptions, ShowOptions
from judgekit.report.blocks import Block, Cell, Detail, Summary, Table, decision_cell, top
from judgekit.report.differences import differences_table
from judgekit.report.text import one_line
from judgekit.report.wording import explained_step
from judgekit.schema.phrases import count, listed
from judgekit.schema.results import EXIT_CODES

_MOST_CHANGES, _MOST_ROWS, _MOST_GAPS = 20, 6, 4


def runs_table(runs: RunList) -> Block:
    rows = tuple(
        (
            Cell(entry.run),
            Cell(entry.command or ""),
            decision_cell(entry.decision),
            Cell(one_line(entry.dataset or "", 40)),
            Cell(listed(entry.judges, 2)),
        )
        for entry in runs.runs
    )
    columns = ("run (UTC)", "command", "decision", "dataset", "judges")
    empty = "No runs yet. `judgekit demo` or `judgekit init` makes a start."
    return Table("", columns, rows, " ".join(_list_advice(runs)), ("dataset",)) if rows else empty


def _list_advice(runs: RunList) -> Iterator[str]:
    latest = {entry.decision: entry.run for entry in runs.runs}
    if unmet := [run for decision, run in latest.items() if EXIT_CODES.get(decision)]:
        yield f"For a run's next step: `{spell(ShowOptions(max(unmet)))}`."
    if "unfinished" in latest:
        yield "The command that began an unfinished run resumes it."
    if "unreadable" in latest:
        yield f"To delete an unreadable one: `{spell(ForgetOptions([latest['unreadable']]))}`."


def summarize_comparison(comparison: RunComparison) -> Summary:
    subject = f"A = {comparison.first}, B = {comparison.second}"
    blocks: list[Block | Detail[Block]] = []
    if comparison.against:
        subject = f"old (A) = {comparison.first}, new (B) = {comparison.second}"
        table = changes_table("", comparison.against)
        first = changes_table("", sorted(comparison.against, key=lambda one: not one.established))
        blocks.append(Detail(table, top(first, _MOST_ROWS), if_room=table))
    elif comparison.results:
        blocks += _validations(comparison)
    manifests, step = _changes(comparison), comparison.next_step
    keys = listed((change.key for change in comparison.changes), 3)
    brief = f"What differs in the manifests: {keys}." if keys else manifests
    return Summary(
        decision="compared",
        subject=subject,
        headline=comparison.explanation or "Only the manifests of these runs can be compared.",
        blocks=(*blocks, Detail(manifests, brief, if_room=manifests)),
        warnings=comparison.warnings,
        steps=(explained_step(step, comparison.next_command),) if step else (),
    )


def _validations(comparison: RunComparison) -> Iterator[Block | Detail[Block]]:
    """Two validations' tables. The brief form has each run's best judge, and their difference."""
    judges = [one for one in join_results(comparison.judges, comparison.results) if one.criteria]
    sides = groupby(judges, key=lambda one: one.name.partition(":")[0])
    best = [min(side, key=lambda one: one.weakest.weakness) for _, side in sides]
    title = "The best judge of each run" if len(best) < len(judges) else ""
    short = judges_table(best)
    spare = tuple(name for name in short.optional if name != "weakest on")  # each has its own
    yield Detail(judges_table(judges), replace(short, title=title, optional=spare))
    if not comparison.differences:
        return
    pair = [one.name for one in best]
    gaps = [gap for gap in comparison.differences if [gap.first, gap.second] == pair]
    if len({gap.criterion for gap in gaps}) > 1:
        gaps = [gap for gap in gaps if gap.metric != "agreement"]
    brief = None
    if gaps:
        gaps.sort(key=lambda gap: not gap.established)
        several = len({row.criterion for row in comparison.results}) > 1
        table = differences_table(gaps, several=several).without("pair")
        caption = 'A less B. "Not established": noise could explain it.'
        brief = top(replace(table, caption=caption), _MOST_GAPS)
    yield Detail(differences_table(comparison.differences), brief)


def _changes(comparison: RunComparison) -> Block:
    if not comparison.changes:
        return "The manifests are the same."
    rows = tuple(
        (Cell(change.key), *map(Cell, _where_they_part(change.first, change.second)))
        for change in comparison.changes[:_MOST_CHANGES]
    )
    more = len(comparison.changes) - len(rows)
    caption = f"And {more:,} more; --json has them all." if more else ""
    return Table("What differs in the manifests", ("key", "A", "B"), rows, caption)


def _where_they_part(*values: object) -> list[str]:
    """Long values, such as prompts, are shown from just before their first difference."""
    texts = [value if isinstance(value, str) else json.dumps(value) for value in values]
    shared = next((i for i, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), None)
    start = max((min(map(len, texts)) if shared is None else shared) - 10, 0)
    if max(map(len, texts)) <= 40 or not start:
        return [one_line(text, 40) for text in texts]
    return [one_line(f"...{text[start:]}", 40) for text in texts]


def summarize_forgotten(forgotten: Forgotten, of_items: bool) -> Summary:
    runs = count(len(forgotten.runs), "run")
    if not of_items:
        return Summary("forgotten", runs, f"Deleted {runs}. The ledger still counts the attempts.")
    headline = (
        f"Removed {count(forgotten.rows, 'row')} from {runs}, and "
        f"{count(forgotten.replies, 'cached reply', 'cached replies')}. Your datasets are "
        "untouched, and so are certificates and sampling designs, which hold ids, and text only "
        "in a rubric's worked examples. Figures stay, but a slice with no other item loses its "
        "name."
    )
    return Summary(
        "forgotten",
        f"items in {runs}",
        headline,
        warnings=forgotten.warnings,
        notes=forgotten.notes,
    )
