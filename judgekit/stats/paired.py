"""The difference between two judges on the same items, in agreement and in kappa.

What makes a group hard cancels out of a paired difference, so the weight of the leaning interval's
pseudo-observation is learnt from how far the differences themselves bunch in groups.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri, stdtrit

from judgekit.stats.bootstrap import SIMPLE, Bools, Design, Floats, Ints, Measured, Units, lean
from judgekit.stats.kappa import adverse_pairs, kappa_of_sums, kappa_value, pair_sums, unit_sums

# All three were chosen by simulation: see benchmarks/evidence/differences.py.
_ADVERSE_SHAPE = 0.7
_PRIOR_ITEMS = 8
_CAUTION = 3


def agreement_difference(
    reference: Ints, first: Ints, second: Ints, design: Design = SIMPLE
) -> Measured:
    """The share of items on which `first` equals the reference, less that of `second`."""
    gain = (first == reference).astype(np.int64) - (second == reference)
    units = Units.gather(gain + 1, design)
    rows = np.hstack([units.total(units.cell.astype(float) - 1), units.total(1.0)])
    value = float(np.average(gain, weights=design.weights))
    return _lean_pairs(
        value,
        lambda sums: sums[:, 0] / sums[:, 1],
        rows,
        units.copies,
        (np.array([[-1.0, 1.0]]), np.array([[1.0, 1.0]])),
        _adverse_weight(gain - value, gain != 0, design),
        len(reference),
        1.0,
        design,
    )


def kappa_difference(
    reference: Ints, first: Ints, second: Ints, distances: Floats, design: Design = SIMPLE
) -> Measured | None:
    """The kappa of `first` with the reference, less that of `second`; `None` if either has none.

    Each may have codes past the scale, for items that it gave no label and its kappa leaves out.
    """
    size = len(distances)
    shape = (size + 1,) * 3
    cells = np.ravel_multi_index((reference, first, second), shape, mode="clip")
    units = Units.gather(cells, design)
    truth, *verdicts = np.unravel_index(units.cell, shape)
    sides = [unit_sums(units, truth, verdict, distances) for verdict in verdicts]
    totals = [units.copies @ rows for rows in sides]
    one, other = (kappa_value(sums, distances) for sums in totals)
    if one is None or other is None:
        return None

    def difference(sums: Floats) -> Floats:
        left, right = np.hsplit(sums, 2)
        return kappa_of_sums(left, distances) - kappa_of_sums(right, distances)

    # The unseen item is one that one of them gets right and the other wrong.
    pairs = adverse_pairs(size)[0]
    wrong, right = (pair_sums(kinds, distances) for kinds in (pairs, pairs[:, [0, 0]]))
    influences = [
        _influence(sums, distances)[reference.clip(max=size), verdict.clip(max=size)]
        for sums, verdict in zip(totals, (first, second), strict=True)
    ]
    return _lean_pairs(
        one - other,
        difference,
        np.hstack(sides),
        units.copies,
        (np.hstack([wrong, right]), np.hstack([right, wrong])),
        _adverse_weight(influences[0] - influences[1], first != second, design),
        len(reference),
        2.0,
        design,
    )


def _influence(sums: Floats, distances: Floats) -> Floats:
    """How one more item moves kappa, by its reference and verdict. Off the scale, not at all."""
    references, verdicts = np.hsplit(sums[1:], 2)
    observed, items, by_chance = sums[0], references.sum(), references @ distances @ verdicts
    more_by_chance = np.add.outer(distances @ verdicts, references @ distances)
    moved = observed * items * more_by_chance / by_chance - items * distances - observed
    return np.pad(moved / by_chance, (0, 1))


def _adverse_weight(influence: Floats, differs: Bools, design: Design) -> float:
    """Between an item's weight and a group's: the more items differ, the more they decide it."""
    least, most = design.unseen_group_weight(0), design.adverse_weight
    influence = influence if design.weights is None else influence * design.weights
    if design.groups is None or not influence.any():
        return most
    copies = design.unweighted.unseen_group_weight(0)
    bunching = np.square(np.bincount(design.groups, influence)).sum() / (influence @ influence)
    learnt, seen = least * (1 + _CAUTION * max(bunching / copies - 1, 0)), differs.sum() / copies
    return float(min((_PRIOR_ITEMS * most + seen * learnt) / (_PRIOR_ITEMS + seen), most))


def _lean_pairs(
    value: float,
    statistic: Callable[[Floats], Floats],
    rows: Floats,
    copies: Ints,
    adverse: tuple[Floats, Floats],
    weight: float,
    n: int,
    limit: float,
    design: Design,
) -> Measured:
    """A paired difference. With groups its bounds widen as Student's t widens the normal's."""
    adverse, limits = (weight * adverse[0], weight * adverse[1]), (-limit, limit)
    # Many judges make many pairs: too many to draw each one's far tail.
    leaning = lean(value, n, statistic, rows, copies, adverse, limits, 1, _ADVERSE_SHAPE)
    if design.group_sizes is None:
        return leaning
    freedom = max(len(design.group_sizes) - 1, 1)

    def quantiles(tail: float) -> tuple[float, float]:
        stretch = stdtrit(freedom, tail) / ndtri(tail) if tail < 0.5 else 1.0
        low, high = (value + stretch * (bound - value) for bound in leaning.bounds(tail))
        return max(low, -limit), min(high, limit)

    return Measured(value, n, quantiles)
