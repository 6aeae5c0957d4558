"""How far each probe moves a judge's verdicts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.estimates import FEWEST_ITEMS, TOO_LITTLE_DATA
from judgekit.calibration.verdicts import combine_calls
from judgekit.judging.probes import FLATTERING, changes_first_output
from judgekit.stats.bootstrap import Bools, Ints, Measured
from judgekit.stats.means import largest, proportion, relative_reduction

NO_EVIDENCE = "no_evidence_rate"


@dataclass(frozen=True)
class Probed:
    """The calls on a sample of the items: unchanged once more, and after each probe."""

    control: pd.DataFrame
    changed: Mapping[str, pd.DataFrame]


def probe_effect(
    comparison: Comparison, probed: Probed, key: str, within: Bools | None = None
) -> Measured | str:
    """The share that a probe moves, of the verdicts that could move and that a repeat leaves.

    A share of all items would hide a judge that always obeys, where few items fail. A count of
    changes in any direction would hide a shift in a noisy judge.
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
    if key == NO_EVIDENCE:
        return proportion(changed.code[rows] < len(comparison.criterion.labels), design[rows])
    codes = np.stack([comparison.verdicts.code, control.code, changed.code])
    shifts = []
    for (first, again, after), top in _directions(comparison, codes, key in FLATTERING):
        movable = rows & (first < top)
        unmoved = (again <= first)[movable], (after <= first)[movable]
        if unmoved[0].any():
            shifts.append(relative_reduction(*unmoved, design[movable]))
    return largest(shifts) if shifts else "no verdict could rise"


def _directions(comparison: Comparison, codes: Ints, only_up: bool) -> Iterator[tuple[Ints, int]]:
    """For each way in which verdicts can move: how far along it each is, and where it ends."""
    labels, kind = comparison.criterion.labels, comparison.criterion.kind
    if kind == "categorical":
        # No label is known to be the better one. The last code stands for no label.
        for code in range(len(labels) + (not only_up)):
            yield (codes.clip(max=len(labels)) == code).astype(np.int64), 1
        return
    rank, top = codes, len(labels) - 1
    if kind == "pairwise":
        favoured = np.where(changes_first_output(comparison.items), *map(labels.index, "ab"))
        rank = np.select([codes == favoured, codes == labels.index("tie")], [2, 1])
    answered = codes < len(labels)
    yield np.where(answered, rank, 0), top
    if not only_up:
        yield np.where(answered, top - rank, top), top
