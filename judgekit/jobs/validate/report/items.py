"""The items to learn from: where a judge errs, and what an edit fixed and broke."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from judgekit.jobs.validate.result import Edit, ItemVerdict
from judgekit.report.blocks import Block, Detail, Verbatim
from judgekit.report.text import interval, one_line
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


def edit_items(edits: Sequence[Edit], named: bool) -> Iterator[Detail[Block]]:
    broke = [item for edit in edits for item in edit.broke]
    fixed = [item for edit in edits for item in edit.fixed]
    if turns := [item for pair in zip_longest(broke, fixed) for item in pair if item]:
        yield item_list("What the edit broke and fixed", turns, len(turns), named)


def item_list(title: str, items: Sequence[ItemVerdict], total: int, named: bool) -> Detail[Block]:
    """`named` says whether to give each one's criterion."""

    def first(most: int, width: int) -> Verbatim:
        some = sorted(items[:most], key=lambda item: item.verdict == item.reference)
        shown = f" ({len(some)} of {total:,})" if len(some) < total else ""
        return Verbatim(title + shown, "\n".join(one_line(_line(i, named), width) for i in some))

    room = 6 if items[0].before is None else 4  # an edit's counts take two lines
    return Detail(first(_MOST_LISTED, 400), first(2, _LINE), if_room=first(room, _LINE))


def _line(item: ItemVerdict, named: bool) -> str:
    name = f"{item.id}, {item.criterion}" if named else item.id
    reason = f" {item.reasoning}" if item.reasoning else ""
    if item.before is None:
        return f"{name}: raters {item.reference}, judge {item.verdict}.{reason}"
    change = "fixed" if item.verdict == item.reference else "broke"
    return f"{change} {name}: was {item.before}, now {item.verdict}.{reason}"
