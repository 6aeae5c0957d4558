"""Cohen's kappa (1960) and its weighted form (1968).

Labels are codes from 0. `distances[i, j]` says how bad it is to confuse i with j.
"""

from collections.abc import Sequence

import numpy as np

from judgekit.stats.bootstrap import SIMPLE, Design, Floats, Ints, Measured, Units, lean

# On a longer scale the pseudo-observation falls on this many evenly spaced labels.
_MOST_ADVERSE_LABELS = 7


def nominal_distances(size: int) -> Floats:
    return 1 - np.eye(size)


def quadratic_distances(values: Sequence[float]) -> Floats:
    distances: Floats = np.subtract.outer(values, values) ** 2.0
    return distances


def adverse_pairs(size: int) -> tuple[Ints, Ints]:
    """The pairs of labels that an unseen disagreement, and an unseen agreement, could be."""
    labels = np.linspace(0, size - 1, min(size, _MOST_ADVERSE_LABELS)).round().astype(np.int64)
    pairs = np.array([(one, other) for one in labels for other in labels])
    same = pairs[:, 0] == pairs[:, 1]
    return pairs[~same], pairs[same]


def cohen_kappa(
    first: Ints, second: Ints, distances: Floats, design: Design = SIMPLE
) -> Measured | None:
    """`None` where both always give one and the same label, so that chance explains it all."""
    size = len(distances)
    units = Units.gather(first * size + second, design)
    rows = unit_sums(units, units.cell // size, units.cell % size, distances)
    value = kappa_value(units.copies @ rows, distances)
    if value is None:
        return None
    weight = design.adverse_weight_given(distances[first, second])
    bad, good = (weight * pair_sums(pairs, distances) for pairs in adverse_pairs(size))
    return lean(
        value,
        len(first),
        lambda sums: kappa_of_sums(sums, distances),
        rows,
        units.copies,
        (bad, good),
        (-1.0, 1.0),
    )


def unit_sums(units: Units, first: Ints, second: Ints, distances: Floats) -> Floats:
    """All that kappa needs of a table: its total distance and its two margins."""
    size = len(distances)
    on_scale = (first < size) & (second < size)
    first, second = first * on_scale, second * on_scale
    margins = [units.tally(codes, size, on_scale) for codes in (first, second)]
    return np.hstack([units.total(distances[first, second]), *margins])


def pair_sums(pairs: Ints, distances: Floats) -> Floats:
    first, second = pairs.T
    indicator = np.eye(len(distances))
    return np.column_stack([distances[first, second], indicator[first], indicator[second]])


def kappa_of_sums(sums: Floats, distances: Floats) -> Floats:
    first, second = np.hsplit(sums[:, 1:], 2)
    by_chance = np.einsum("ij,ij->i", first @ distances, second)
    kappa: Floats = 1 - sums[:, 0] * np.einsum("ij->i", first) / by_chance
    return kappa


def kappa_value(sums: Floats, distances: Floats) -> float | None:
    labels_used = np.count_nonzero(sums[1:].reshape(2, -1).sum(axis=0))
    return float(kappa_of_sums(sums[None], distances)[0]) if labels_used > 1 else None
