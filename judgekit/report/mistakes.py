"""What a judge gets wrong, in counts."""

from collections.abc import Iterator

import numpy as np

from judgekit.calibration.diagnostics.flagging import MOST_POINTS
from judgekit.report.text import interval, measured
from judgekit.schema.assessment import CriterionResult, TieBreaks
from judgekit.schema.phrases import count
from judgekit.schema.tables import INSUFFICIENT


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
    """A phrase on how the judge's mean score differs from the raters', if that is shown."""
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


def tie_breaks_note(found: TieBreaks | None) -> str | None:
    if not found:
        return None
    said = (
        f"A further rater was called in on {count(found.items, 'item')}, mostly where two differed."
    )
    first = found.first_two and f" The first two agree on {measured(found.first_two, True)}."
    return said + (first or "")
