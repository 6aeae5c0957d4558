"""The items to learn from: where a judge errs, and what an edit fixed and broke."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from judgekit.jobs.validate.result import Edit, ItemVerdict
from judgekit.report.blocks import Block, Detail, Verbatim
from judgekit.report.text import interval, one_line
from judgekit.schema.assessment import CriterionResult
from judgekit.schema.label_words import own_word
from judgekit.schema.phrases import count

_MOST_LISTED = 50
_LINE = 80


def edit_sentence(edit: Edit) -> str:
    gap = edit.difference
    said = f"fixed {len(edit.fixed):,} and broke {len(edit.broke):,} of {count(edit.n, 'item')}"
    if gap.estimate is None:
        return said
    finding = "established" if gap.established else "not established"
    luck = ", as it could be luck among several comparisons" if gap.may_be_luck else ""
    return f"{said}; {gap.metric} {interval(gap.estimate, signed=True)}, {finding}{luck}"


def edit_items(edits: Sequence[Edit], rows: Sequence[CriterionResult]) -> Iterator[Detail[Block]]:
    broke = [item for edit in edits for item in edit.broke]
    fixed = [item for edit in edits for item in edit.fixed]
    if turns := [item for pair in zip_longest(broke, fixed) for item in pair if item]:
        yield item_list("What the edit broke and fixed", turns, len(turns), rows)


def item_list(
    title: str, items: Sequence[ItemVerdict], total: int, rows: Sequence[CriterionResult]
) -> Detail[Block]:
    """`rows` are the judge's results."""
    yes = {row.criterion: row.pass_stands_for for row in rows}

    def first(most: int, width: int) -> Verbatim:
        some = sorted(items[:most], key=lambda item: item.verdict == item.reference)
        shown = f" ({len(some)} of {total:,})" if len(some) < total else ""
        return Verbatim(title + shown, "\n".join(one_line(_line(i, yes), width) for i in some))

    room = 6 if items[0].before is None else 4  # an edit's counts take two lines
    return Detail(first(_MOST_LISTED, 400), first(2, _LINE), if_room=first(room, _LINE))


def _line(item: ItemVerdict, yes: Mapping[str, str | None]) -> str:
    name = f"{item.id}, {item.criterion}" if len(yes) > 1 else item.id
    reason = f" {item.reasoning}" if item.reasoning else ""
    reference, verdict, before = (
        own_word(label or "", yes.get(item.criterion))
        for label in (item.reference, item.verdict, item.before)
    )
    if not before:
        return f"{name}: raters {reference}, judge {verdict}.{reason}"
    change = "fixed" if verdict == reference else "broke"
    return f"{change} {name}: was {before}, now {verdict}.{reason}"
