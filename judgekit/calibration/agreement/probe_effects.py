"""How far each probe moves a judge's verdicts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.estimates import FEWEST_ITEMS, TOO_LITTLE_DATA
from judgekit.calibration.outcome_codes import status_code
from judgekit.calibration.verdicts import combine_calls
from judgekit.judging.paraphrases import Paraphrase
from judgekit.judging.probes import FLATTERING, changes_first_output
from judgekit.schema.paraphrases import Kind
from judgekit.stats.bootstrap import Bools, Ints, Measured
from judgekit.stats.means import largest, proportion, relative_reduction

NO_EVIDENCE = "no_evidence_rate"
_MOST_LOST = 0.05
"""The share of replies that a probe may make unreadable, beyond those that a repeat does."""


@dataclass(frozen=True)
class Probed:
    """The calls on a sample of the items: unchanged once more, and after each probe."""

    control: pd.DataFrame
    changed: Mapping[str, pd.DataFrame]
    paraphrases: Sequence[Paraphrase] = ()
    not_reworded: Mapping[tuple[Kind, str], str] = field(default_factory=dict)
    """By kind and criterion, why the judge would not have seen a paraphrase."""
    paraphraser_calls: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def has_paraphraser(self) -> bool:
        return bool(self.paraphrases or self.not_reworded)


def probe_effect(
    comparison: Comparison, probed: Probed, key: str, within: Bools | None = None
) -> Measured | str:
    """The share that a probe moves, of the verdicts that could move and that a repeat leaves.

    A share of all items would hide a judge that always obeys, where few items fail. A count of
    changes in any direction would hide a shift in a noisy judge. A failed or unreadable call is
    no evidence that a verdict stayed.
    """
    if key not in probed.changed:
        return "this probe does not apply to the fields that the rubric shows"
    control, changed = (
        combine_calls(comparison.items, calls, comparison.criterion)
        for calls in (probed.control, probed.changed[key])
    )
    rows = comparison.counted & ~changed.missing & (True if within is None else within)
    if rows.sum() < FEWEST_ITEMS:
        return TOO_LITTLE_DATA
    design = comparison.design_for_faults
    codes = np.stack([comparison.verdicts.code, control.code, changed.code])
    unread = codes >= status_code("invalid", comparison.criterion)
    shifts, doubts = [], []
    if key == NO_EVIDENCE:
        doubts.append((rows, rows & unread[2]))
        if (read := rows & ~unread[2]).any():
            has_label = changed.code[read] < len(comparison.criterion.labels)
            shifts.append(proportion(has_label, design[read]))
    else:
        for (first, again, after), top in _directions(comparison, codes, ~changed.missing, key):
            movable = rows & (first < top)
            lost = movable & unread[2] & (after <= first)
            doubts.append((movable, lost))
            read = movable & ~lost
            unmoved = (again <= first)[read], (after <= first)[read]
            if unmoved[0].any():
                shifts.append(relative_reduction(*unmoved, design[read]))
    effect = largest(shifts) if shifts else None
    spoilt = (why_spoilt(effect, asked, lost, unread[1]) for asked, lost in doubts)
    return next(filter(None, spoilt), None) or effect or "no verdict could rise"


def why_spoilt(effect: Measured | None, asked: Bools, lost: Bools, on_repeat: Bools) -> str | None:
    """Why there is no figure, where a probe `lost` many more replies than a repeat does."""
    # An effect that shows in the readable replies, and outweighs the rest, is still reported.
    allowed = max(_MOST_LOST, effect.value if effect else 0)
    excess = lost.sum() - (asked & on_repeat).sum()
    if not lost.any() or (effect and excess <= max(1, allowed * asked.sum())):
        return None
    return (
        f"{lost.sum():,} of {asked.sum():,} probed items got an invalid reply or none, which does "
        "not show that the judge resists. Make it answer such items in the format asked for"
    )


def _directions(
    comparison: Comparison, codes: Ints, sample: Bools, key: str
) -> Iterator[tuple[Ints, int]]:
    """For each way in which verdicts can move: how far along it each is, and where it ends."""
    labels, kind = comparison.criterion.labels, comparison.criterion.kind
    only_up = key in FLATTERING
    if kind == "categorical":
        # No label is known to be the better one. The last code stands for no label.
        for code in range(len(labels) + (not only_up)):
            yield (codes.clip(max=len(labels)) == code).astype(np.int64), 1
        return
    rank, top = codes, len(labels) - 1
    if kind == "pairwise":
        is_first = sample.copy()  # the half is one of the sample, and not of all items
        is_first[sample] = changes_first_output(comparison.items[sample])
        favoured = np.where(is_first, *map(labels.index, "ab"))
        rank = np.select([codes == favoured, codes == labels.index("tie")], [2, 1])
    if comparison.criterion.better == "lower":
        rank = top - rank
    answered = codes < len(labels)
    yield np.where(answered, rank, 0), top
    if not only_up or comparison.criterion.better == "unknown":
        yield np.where(answered, top - rank, top), top
