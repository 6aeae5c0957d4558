"""Intervals for a proportion and for the mean of a bounded quantity."""

from collections.abc import Sequence

import numpy as np
from scipy.special import betaincinv

from judgekit.stats.bootstrap import (
    SIMPLE,
    Bools,
    Design,
    Floats,
    Ints,
    Measured,
    Units,
    distinct,
    lean,
)


def clopper_pearson(hits: int, total: int) -> Measured:
    """Exact at any n, and never zero-width at 0% or 100%."""

    def quantiles(tail: float) -> tuple[float, float]:
        low = betaincinv(hits, total - hits + 1, tail) if hits else 0.0
        high = betaincinv(hits + 1, total - hits, 1 - tail) if hits < total else 1.0
        return low, high

    return Measured(hits / total, total, quantiles)


def proportion(hits: Bools, design: Design = SIMPLE) -> Measured:
    """The share of at least one observation that are hits."""
    if design.is_simple:
        return clopper_pearson(int(hits.sum()), len(hits))
    return _ratio(hits.astype(np.int64), np.array([0.0, 1.0]), np.ones(2), (0.0, 1.0), design)


def bounded_mean(
    values: Floats, lowest: float, highest: float, design: Design = SIMPLE
) -> Measured:
    """The mean of at least one value that can only lie between `lowest` and `highest`."""
    cells, at = distinct(values)
    return _ratio(cells, values[at], np.ones(len(at)), (lowest, highest), design)


def quantile(values: Floats, share: float, design: Design = SIMPLE) -> Measured:
    """Woodruff's interval, from that of the share below it. It ends at the largest value seen."""
    below = np.zeros(len(values), dtype=bool)
    below[np.argsort(values, kind="stable")[: round(share * len(values))]] = True
    rate = proportion(below, design)

    def quantiles(tail: float) -> tuple[float, float]:
        low, high = rate.bounds(tail)
        return np.quantile(values, low, method="lower"), np.quantile(values, high, method="higher")

    return Measured(float(np.quantile(values, share)), len(values), quantiles)


def pooled_proportion(hits: Ints, tries: Ints, design: Design = SIMPLE) -> Measured:
    """The share of all tries that hit, where each observation made one try or more."""
    if tries.max() == 1:
        return proportion(hits > 0, design)
    cells, at = distinct(hits * (tries.max() + 1) + tries)
    return _ratio(cells, hits[at].astype(float), tries[at].astype(float), (0.0, 1.0), design)


def relative_reduction(before: Bools, after: Bools, design: Design = SIMPLE) -> Measured:
    """One less the ratio of hits `after` to hits `before`, of which there is at least one."""
    units = Units.gather(2 * before.astype(np.int64) + after, design)
    rows = np.hstack([units.total(units.cell >= 2), units.total(units.cell % 2 == 1)])
    had, has = units.copies @ rows
    weight = design.adverse_weight_given(before.astype(np.int64) - after)
    return lean(
        float(max(1 - has / had, -1)),
        len(before),
        lambda sums: 1 - sums[:, 1] / sums[:, 0],
        rows,
        units.copies,
        (np.array([[0.0, weight]]), np.array([[weight, 0.0]])),
        (-1.0, 1.0),
    )


def largest(several: Sequence[Measured]) -> Measured:
    """Any of them can raise the lower bound by luck, so they share its error rate."""

    def quantiles(tail: float) -> tuple[float, float]:
        low = max(each.bounds(tail / len(several))[0] for each in several)
        return low, max(each.bounds(tail)[1] for each in several)

    top = max(several, key=lambda each: (each.value, -each.n))
    return Measured(top.value, top.n, quantiles)


def _ratio(
    cells: Ints, amounts: Floats, sizes: Floats, limits: tuple[float, float], design: Design
) -> Measured:
    """The sum of the observations' amounts over that of their sizes. Both are given by cell."""
    units = Units.gather(cells, design)
    rows = np.hstack([units.total(amounts[units.cell]), units.total(sizes[units.cell])])
    amount, size = units.copies @ rows
    weight = design.adverse_weight_given((amounts / sizes)[cells])
    bad, good = weight * sizes.max() * np.array([[[end, 1.0]] for end in limits])
    return lean(
        float(np.clip(amount / size, *limits)),
        len(cells),
        lambda sums: sums[:, 0] / sums[:, 1],
        rows,
        units.copies,
        (bad, good),
        limits,
    )
