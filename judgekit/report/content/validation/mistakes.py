"""What a judge gets wrong, in counts, and the items to learn from."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

import numpy as np

from judgekit.calibration.diagnostics.flagging import MOST_POINTS
from judgekit.report.content.blocks import Block, Detail, Verbatim
from judgekit.report.content.text import interval, measured, one_line
from judgekit.schema.labels import CriterionHealth
from judgekit.schema.phrases import count
from judgekit.schema.tables import INSUFFICIENT
from judgekit.schema.validation import CriterionResult, Edit, ItemVerdict

_MOST_LISTED = 50
_LINE = 80


def is_long_scale(row: CriterionResult) -> bool:
    """Whether it has so many points that an exact match says little."""
    return row.scale == "ordinal" and len(row.confusion.rows[:-1]) > MOST_POINTS


def in_counts(row: CriterionResult) -> str:
    """A phrase without a capital or a full stop. Items without a verdict count as missed."""
    labels = row.confusion.rows[:-1]
    table = np.array(row.confusion.counts)[:-1]
    right, totals = table.diagonal(), table.sum(axis=1)
    matches = f"{right.sum():,} of {count(totals.sum(), 'item')}"
    if row.scale == "binary":
        bad, good = labels.index("fail"), labels.index("pass")
        return (
            f"catches {right[bad]:,} of {count(totals[bad], 'failure')}; "
            f"{count(table[good, bad], 'false alarm')} in {totals[good]:,}"
        )
    if row.scale == "pairwise":
        a, b, tie = map(labels.index, ("a", "b", "tie"))
        ties = f"; gets {right[tie]:,} of {count(totals[tie], 'tie')}" if totals[tie] else ""
        return (
            f"picks the winner in {right[a] + right[b]:,} of {count(totals[a] + totals[b], 'pair')}"
            f" and the loser in {table[a, b] + table[b, a]:,}{ties}"
        )
    if is_long_scale(row):
        points = np.array(labels, dtype=int)
        reach = round(np.ptp(points) / 10)
        near = table[:, : len(labels)][abs(points[:, None] - points) <= reach].sum()
        close = (
            f"is within {count(reach, 'point')} of the raters on {near:,} of "
            f"{count(totals.sum(), 'item')}"
        )
        return "; ".join(filter(None, (leniency(row), close)))
    if row.scale == "ordinal" and (lean := leniency(row)):
        return f"{lean}; matches on {matches}"
    wrong = table[:, : len(labels)] * (1 - np.eye(len(labels), dtype=int))
    meant, said = np.unravel_index(wrong.argmax(), wrong.shape)
    commonest = f"; says {labels[said]} for {labels[meant]} on {wrong.max():,}"
    return f"matches the raters on {matches}{commonest if wrong.any() else ''}"


def leniency(row: CriterionResult) -> str | None:
    """Where the judge's mean score is shown to differ from the raters'."""
    found = next((each.estimate for each in row.diagnostics if each.key == "leniency"), None)
    if found is None or found.low <= 0 <= found.high:
        return None
    size, (low, high) = abs(found.value), sorted(map(abs, (found.low, found.high)))
    if row.scale == "binary":
        more = "more" if found.value > 0 else "fewer"
        ends = f"[{100 * low:.1f}, {100 * high:.1f}]"
        return f"passes {100 * size:.1f} {more} items in 100 than the raters {ends}"
    side, digits = "above" if found.value > 0 else "below", 1 if low >= 0.5 else 2
    return (
        f"scores {size:.{digits}f} points {side} the raters [{low:.{digits}f}, {high:.{digits}f}]"
    )


def without_verdict(row: CriterionResult, where: str = "") -> str:
    """The insufficient-evidence rate, and whatever else left an item without a verdict."""
    said = f"Insufficient evidence{where}: {row.counts.insufficient:,} of {count(row.n, 'item')}"
    if rate := row.metrics.get("insufficient_rate"):
        share = interval(rate, share=True)
        said += f", {share}" if rate.n == row.n else f"; {share} of all {rate.n:,} judged"
    others = {
        "Absent": row.absent,
        "Unreadable": row.counts.invalid - row.absent,
        "No reply": row.counts.error,
    }
    said += "." + "".join(f" {cause}: {size:,}." for cause, size in others.items() if size)
    unsure = row.confusion.counts[row.confusion.rows.index(INSUFFICIENT)]
    if sum(unsure):
        answered = sum(unsure[: len(row.confusion.rows) - 1])
        said += f" It answered {answered:,} of the {sum(unsure):,} that raters could not."
    return said


def habits(row: CriterionResult) -> Iterator[str]:
    """Flips, and the flagged biases but for leniency, which the counts show."""
    if (flips := row.metrics.get("flip_rate")) and flips.value:
        yield f"changes its verdict with the order, which makes a tie: {measured(flips, True)}"
    for found in row.diagnostics:
        if found.flagged and found.estimate and found.key not in ("leniency", "flip_rate"):
            if found.key == "position_bias":
                yield f"picks the answer shown first {measured(found.estimate, True)}; half is fair"
            else:
                yield f"{found.title}: {measured(found.estimate)}. {found.meaning.rstrip('.')}"


def tie_breaks_note(row: CriterionResult | CriterionHealth) -> str | None:
    if not (found := row.tie_breaks):
        return None
    said = (
        f"A further rater was called in on {count(found.items, 'item')}, mostly where two "
        "differed, so the raters' agreement reads high."
    )
    first = found.first_two and f" The first two agree on {measured(found.first_two, True)}."
    return said + (first or "")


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
