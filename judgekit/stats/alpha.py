"""Krippendorff's alpha (Krippendorff 2011), for any number of raters and missing ratings."""

from collections.abc import Sequence
from typing import Literal

import krippendorff
import numpy as np

from judgekit.stats.bootstrap import (
    SIMPLE,
    Design,
    Floats,
    Ints,
    Measured,
    Units,
    distinct,
    generator,
    lean,
)
from judgekit.stats.kappa import adverse_pairs, nominal_distances, quadratic_distances

Level = Literal["nominal", "ordinal", "interval", "ratio"]

# The library holds items x labels x labels numbers at once and takes no weights. Past this many,
# or with weights, the same figure comes from the sums that the interval is drawn from.
_LIBRARY_LIMIT = 250_000


def raters_alpha(
    votes: Ints, values: Sequence[float], level: Level, design: Design = SIMPLE
) -> Measured | None:
    """Alpha among raters, from each item's count of ratings by label, two or more an item.

    `None` where only one label was ever used, so that chance explains all agreement.
    """
    # Random multipliers give each distinct row its own key, however long the scale.
    cells, at = distinct(votes @ generator().integers(2**62, size=len(values)))
    return _alpha(cells, votes[at], values, level, design)


def paired_alpha(
    first: Ints, second: Ints, values: Sequence[float], level: Level, design: Design = SIMPLE
) -> Measured | None:
    """The same for two raters, from their codes."""
    cells, at = distinct(np.minimum(first, second) * len(values) + np.maximum(first, second))
    indicator = np.eye(len(values), dtype=np.int64)
    return _alpha(cells, indicator[first[at]] + indicator[second[at]], values, level, design)


def _alpha(
    cells: Ints, patterns: Ints, values: Sequence[float], level: Level, design: Design
) -> Measured | None:
    """`patterns[cells]` are the items' value counts."""
    if np.count_nonzero(patterns.sum(axis=0)) < 2:
        return None
    size = len(values)
    ratings = int(np.bincount(cells) @ patterns.sum(axis=1))
    indicator = np.eye(size)
    bad, good = adverse_pairs(size)
    unseen = [indicator[pairs].sum(axis=1) for pairs in (bad[bad[:, 0] < bad[:, 1]], good)]
    possible = np.vstack([patterns, unseen[0]])
    low, high = np.nonzero(np.triu(possible.T @ possible, 1))

    def coincidences(counts: Floats, weights: Floats) -> Floats:
        """The margins of these items' coincidence matrix, then its cells of disagreement."""
        matrix = counts.T * (weights / (counts.sum(axis=1) - 1)) @ counts
        return np.concatenate([weights @ counts, 2 * matrix[low, high]])

    def statistic(sums: Floats) -> Floats:
        return 1 - _disagreement(sums[:, :size], sums[:, size:], (low, high), values, level)

    units = Units.gather(cells, design)
    members = np.split(np.arange(len(units.unit)), np.flatnonzero(np.diff(units.unit)) + 1)
    rows = np.array(
        [coincidences(patterns[units.cell[at]].astype(float), units.weight[at]) for at in members]
    )
    if design.weights is None and len(cells) * size**2 <= _LIBRARY_LIMIT:
        value = krippendorff.alpha(
            value_counts=patterns[cells], value_domain=values, level_of_measurement=level
        )
    else:
        value = 1 - (1 - statistic((units.copies @ rows)[None])[0]) * (ratings - 1) / ratings
    # The pseudo-observation is a pair that weighs as much as an item with the usual ratings.
    disputed = np.count_nonzero(patterns, axis=1)[cells] > 1
    weight = np.array([design.adverse_weight_given(disputed * 1.0) * ratings / len(cells) / 2])
    worse, better = (
        np.array([coincidences(pair[None], weight) for pair in kinds]) for kinds in unseen
    )
    return lean(
        float(value), len(cells), statistic, rows, units.copies, (worse, better), (-1.0, 1.0)
    )


def _disagreement(
    margins: Floats, mass: Floats, pairs: tuple[Ints, Ints], values: Sequence[float], level: Level
) -> Floats:
    """Observed over expected disagreement, for each row of sums."""
    total = np.einsum("ij->i", margins)
    if level == "ordinal":
        # Ordinal distances are those between mid-ranks, which move with the margins of each draw.
        ranks = margins.cumsum(axis=1) - (margins + total[:, None]) / 2
        observed = np.einsum("ij,ij->i", mass, (ranks[:, pairs[0]] - ranks[:, pairs[1]]) ** 2)
        expected = 2 * np.einsum("ij,ij->i", margins, ranks**2)
    else:
        distances = _distances(values, level)
        observed = mass @ distances[pairs]
        expected = np.einsum("ij,ij->i", margins @ distances, margins) / total
    ratio: Floats = observed / expected
    return ratio


def _distances(values: Sequence[float], level: Level) -> Floats:
    if level == "nominal":
        return nominal_distances(len(values))
    scale = np.add.outer(values, values) ** 2 if level == "ratio" else 1.0
    return quadratic_distances(values) / np.where(scale == 0, 1.0, scale)
