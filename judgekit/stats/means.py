"""Intervals for a proportion and for the mean of a bounded quantity."""

import numpy as np
from scipy.special import betaincinv

from judgekit.stats.leaning import (
    DRAWS,
    SIMPLE,
    Bools,
    Design,
    Floats,
    Measured,
    cell_totals,
    draw_cell_totals,
    generator,
)

_MOST_LEVELS = 256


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
    return bounded_mean(hits.astype(np.float64), 0.0, 1.0, design)


def bounded_mean(
    values: Floats, lowest: float, highest: float, design: Design = SIMPLE
) -> Measured:
    """The mean of at least one value that can only lie between `lowest` and `highest`."""
    levels, cells = np.unique(values, return_inverse=True)
    if len(levels) > _MOST_LEVELS:
        # Near-equal values share a cell, which keeps the draws small for continuous data.
        _, cells = np.unique(cells * _MOST_LEVELS // len(levels), return_inverse=True)
        weighted = values if design.weights is None else values * design.weights
        levels = np.bincount(cells, weighted) / cell_totals(cells, 0, design)
    rng = generator()
    totals = draw_cell_totals(cells, len(levels), design, rng)
    adverse = design.adverse_weight * rng.standard_exponential(DRAWS)
    mass, sums = totals.sum(axis=1) + adverse, totals @ levels
    return Measured.from_draws(
        float(np.average(values, weights=design.weights)),
        len(values),
        (sums + adverse * lowest) / mass,
        (sums + adverse * highest) / mass,
    )
