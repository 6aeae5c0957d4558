"""What a judge gets wrong, in counts."""

from collections.abc import Iterator

import numpy as np

from judgekit.calibration.agreement.metrics import METRICS
from judgekit.calibration.agreement.raters import ONE_RATER
from judgekit.calibration.diagnostics.flagging import MOST_POINTS
from judgekit.report.text import interval, measured, number
from judgekit.schema.assessment import CriterionResult, TieBreaks
from judgekit.schema.estimate import Estimate
from judgekit.schema.label_words import OPPOSITES
from judgekit.schema.paraphrases import EFFECTS
from judgekit.schema.phrases import count
from judgekit.schema.tables import INSUFFICIENT

_RARE = 0.15
_SAID_ELSEWHERE = ("leniency", "flip_rate", *EFFECTS.values())


def is_long_scale(row: CriterionResult) -> bool:
    """Whether it has so many points that an exact match says little."""
    return row.scale == "ordinal" and len(row.confusion.rows[:-1]) > MOST_POINTS


def in_counts(row: CriterionResult) -> str:
    """A phrase without a capital or a full stop. Items without a verdict count as missed.

    Where some items were likelier to be labelled, or were skipped, counts mislead: it gives rates.
    """
    if _is_weighted(row) or _rare_failures(row) or row.left_blank:
        return _in_rates(row)
    labels = row.confusion.rows[:-1]
    table = np.array(row.confusion.counts)[:-1]
    right, totals = table.diagonal(), table.sum(axis=1)
    matches = f"{right.sum():,} of {count(totals.sum(), 'item')}"
    if row.scale == "binary":
        bad, good = labels.index("fail"), labels.index("pass")
        if word := row.pass_stands_for:
            return (
                f"matches {right[good]:,} of the {totals[good]:,} labelled {word}, and "
                f"{right[bad]:,} of the {totals[bad]:,} labelled {OPPOSITES[word]}"
            )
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


def _is_weighted(row: CriterionResult) -> bool:
    """Whether the rates that were estimated differ from those in the table of counts."""
    table, labels = np.array(row.confusion.counts), row.confusion.rows
    parts = {"agreement": list(range(len(labels)))}
    if row.scale == "binary":
        parts |= {"tpr": [labels.index("pass")], "tnr": [labels.index("fail")]}
    return any(
        abs(rate.value * table[rows].sum() - table[rows, rows].sum()) > 0.005 * table[rows].sum()
        for name, rows in parts.items()
        if (rate := row.metrics.get(name))
    )


def _rare_failures(row: CriterionResult) -> Estimate | None:
    """The raters' failure rate, if it is low."""
    rate = None if row.pass_stands_for else row.metrics.get("failure_rate")
    return rate if rate and 0 < rate.value < _RARE else None


def _in_rates(row: CriterionResult) -> str:
    phrases = {"agreement": "matches the raters on {} of the items (n={:,})"}
    if row.metrics.get("tnr") and not row.pass_stands_for:
        phrases = {
            "tnr": "catches {} of the failures (n={:,})",
            "npv": "{} of its alarms are real (n={:,})",
        }
    elif is_long_scale(row):
        phrases = {"weighted_kappa": "has a weighted kappa of {} (n={:,})"}
    said = [
        phrase.format(interval(rate, METRICS[name].is_share), rate.n)
        for name, phrase in phrases.items()
        if (rate := row.metrics.get(name))
    ]
    return "; ".join(filter(None, [leniency(row) if row.scale == "ordinal" else None, *said]))


def why_kappa_is_low(row: CriterionResult) -> str | None:
    """A phrase for a judge that agrees on most items and still has not cleared its kappa."""
    failures, agreement = _rare_failures(row), row.metrics.get("agreement")
    is_short = any(
        check.metric == "kappa" and check.decision != "pass" and check.estimate
        for check in row.gate
    )
    if not (failures and agreement and is_short and agreement.value >= 1 - _RARE):
        return None
    return (
        f"kappa is lower than the agreement of {measured(agreement, True)} because failures are "
        f"rare, {measured(failures, True)}: passing everything would agree on all the rest, and "
        "kappa gives no credit for that"
    )


def beside_a_person(row: CriterionResult, who: str, person: str) -> str:
    """A sentence on how `who` compares with a second `person`.

    It is never called better: to give the commonest label always agrees more than people do.
    """
    metrics = row.metrics
    if is_long_scale(row):
        if (own := metrics.get("alpha")) and (theirs := metrics.get("human_alpha")):
            return (
                f"Beside a second {person}: {who} has an alpha of {measured(own)} with the "
                f"reference, and the raters {measured(theirs)} with each other."
            )
    elif (own := metrics.get("rater_agreement")) and (theirs := metrics.get("human_agreement")):
        gap = metrics.get("ceiling_gap")
        return (
            f"{'Worse than' if gap and gap.high < 0 else 'Beside'} a second {person}: {who} agrees "
            f"with a rater on {interval(own, True)} of {count(own.n, 'item')}, and two raters "
            f"agree on {interval(theirs, True)}."
        )
    why = row.unavailable.get("human_alpha", ONE_RATER)
    return f"Not compared with a second {person}: {why}."


def leniency(row: CriterionResult) -> str | None:
    """A phrase on how the judge's mean score differs from the raters', if that is shown."""
    found = next((each.estimate for each in row.diagnostics if each.key == "leniency"), None)
    if found is None or found.low <= 0 <= found.high:
        return None
    size, (low, high) = abs(found.value), sorted(map(abs, (found.low, found.high)))
    if row.scale == "binary":
        more = "more" if found.value > 0 else "fewer"
        items, least, most = (number(each, True).removesuffix("%") for each in (size, low, high))
        verb = f"says {row.pass_stands_for} to" if row.pass_stands_for else "passes"
        return f"{verb} {items} {more} items in 100 than the raters [{least}, {most}]"
    side, digits = "above" if found.value > 0 else "below", 1 if low >= 0.5 else 2
    points, least, most = (number(each, digits=digits) for each in (size, low, high))
    return f"scores {points} points {side} the raters [{least}, {most}]"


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
        if found.flagged and found.estimate and found.key not in _SAID_ELSEWHERE:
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
