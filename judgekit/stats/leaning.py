"""The leaning interval, from which all the others are built.

Give the observations random Gamma weights (Rubin's Bayesian bootstrap), then add one adverse
pseudo-observation: a bad one for the lower bound, a good one for the upper. A plain bootstrap
cannot draw an error that it never saw; this can, so that no interval has zero width.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from judgekit.schema.estimate import Estimate

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

DRAWS = 4000
TAIL = 0.025
# Merging groups keeps an interval valid, and this many are plenty to measure their spread.
_MOST_UNITS = 1000
_ASSUMED_GROUP_CORRELATION = 0.3


def generator() -> np.random.Generator:
    """A fixed seed: the same data always gives the same interval."""
    return np.random.default_rng(0)


@dataclass(frozen=True)
class Measured:
    """A statistic that can give its one-sided bounds at any level, as a gate needs."""

    value: float
    n: int
    quantiles: Callable[[float], tuple[float, float]]

    @classmethod
    def from_draws(cls, value: float, n: int, lower: Floats, upper: Floats) -> Self:
        return cls(value, n, lambda tail: (np.quantile(lower, tail), np.quantile(upper, 1 - tail)))

    def bounds(self, tail: float = TAIL) -> tuple[float, float]:
        """The lower and the upper bound, each wrong with probability `tail` at most."""
        low, high = self.quantiles(tail)
        return float(min(low, self.value)), float(max(high, self.value))

    def estimate(self) -> Estimate:
        low, high = self.bounds()
        return Estimate(value=float(self.value), low=low, high=high, n=int(self.n))


@dataclass(frozen=True)
class Design:
    """How observations were drawn: which share a group, and how many items each stands for."""

    groups: Ints | None = None
    weights: Floats | None = None

    def __getitem__(self, rows: NDArray[Any]) -> "Design":
        return Design(
            None if self.groups is None else self.groups[rows],
            None if self.weights is None else self.weights[rows],
        )

    @property
    def is_simple(self) -> bool:
        """Whether the observations are independent and weigh the same."""
        ungrouped = self.groups is None or np.bincount(self.groups, minlength=1).max() <= 1
        return bool(ungrouped and (self.weights is None or len(np.unique(self.weights)) <= 1))

    @property
    def adverse_weight(self) -> float:
        """What one unseen observation could weigh, given the groups and the sampling weights."""
        weight = 1.0 if self.weights is None else float(self.weights.max())
        if self.groups is None:
            return weight
        sizes = np.bincount(self.groups)
        typical_size = float(sizes @ sizes / sizes.sum())
        return weight * (1 + _ASSUMED_GROUP_CORRELATION * (typical_size - 1))


SIMPLE = Design()


def cell_totals(cells: Ints, size: int, design: Design = SIMPLE) -> Floats:
    """The weighted number of observations in each of `size` cells."""
    return np.bincount(cells, design.weights, size).astype(np.float64)


def draw_cell_totals(
    cells: Ints, size: int, design: Design, rng: np.random.Generator, draws: int = DRAWS
) -> Floats:
    """Bootstrap draws of `cell_totals`, one a row. Whole groups move together."""
    if design.is_simple:
        weight = 1.0 if design.weights is None else design.weights[0]
        return weight * rng.standard_gamma(np.bincount(cells, minlength=size), (draws, size))
    units = np.arange(len(cells)) if design.groups is None else design.groups
    units = np.cumsum(np.bincount(units) > 0)[units] - 1
    count = min(int(units.max()) + 1, _MOST_UNITS)
    tables = np.bincount(units % count * size + cells, design.weights, count * size)
    return draw_sums(tables.reshape(count, size).astype(np.float64), rng, draws)


def draw_sums(rows: Floats, rng: np.random.Generator, draws: int = DRAWS) -> Floats:
    """Draws of the sum of `rows`, each row under an Exp(1) weight.

    Equal rows share one Gamma draw, which is quicker and makes the order of rows irrelevant.
    """
    distinct, repeats = np.unique(rows, axis=0, return_counts=True)
    sums: Floats = rng.standard_gamma(repeats, (draws, len(distinct))) @ distinct
    return sums
