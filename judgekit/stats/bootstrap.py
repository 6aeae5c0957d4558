"""The leaning interval, from which all the others are built.

Give the observations random Gamma weights (Rubin's Bayesian bootstrap), then add one adverse
pseudo-observation: a bad one for the lower bound, a good one for the upper. A plain bootstrap
cannot draw an error that it never saw; this can, so that no interval has zero width.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from math import ceil, inf, log
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from judgekit.schema.estimate import Estimate

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

DRAWS = 4000
TAIL = 0.025
LEAST_GROUP_CORRELATION = 0.3
# The correlation that is feared counts as much as this many groups in which it could be seen.
_PRIOR_GROUPS = 3
# A quantile is read from draws only where this many of them lie beyond it.
DRAWS_IN_TAIL = 20
# Merging units at random keeps an interval valid, and this many are plenty to measure their spread.
_MOST_UNITS = 500
_NUMBERS_AT_ONCE = 1_000_000


def generator(stream: int = 0) -> np.random.Generator:
    """A fixed seed: the same data always gives the same interval."""
    return np.random.default_rng(stream)


@dataclass(frozen=True)
class Measured:
    """A statistic that can give its one-sided bounds at any level, as a gate needs."""

    value: float
    n: int
    quantiles: Callable[[float], tuple[float, float]]

    @classmethod
    def from_draws(
        cls,
        value: float,
        n: int,
        lower: Floats,
        upper: Floats,
        limits: tuple[float, float] = (-inf, inf),
    ) -> Self:
        lower, upper = np.sort(lower), np.sort(-upper)
        return cls(
            value,
            n,
            lambda tail: (
                max(_low_quantile(lower, tail), limits[0]),
                min(-_low_quantile(upper, tail), limits[1]),
            ),
        )

    def bounds(self, tail: float = TAIL) -> tuple[float, float]:
        """The lower and the upper bound, each wrong with probability `tail` at most."""
        low, high = self.quantiles(tail)
        return float(min(low, self.value)), float(max(high, self.value))

    def estimate(self) -> Estimate:
        low, high = self.bounds()
        return Estimate(value=float(self.value), low=low, high=high, n=int(self.n))


def _low_quantile(ordered: Floats, tail: float) -> float:
    """Past the reach of the draws, the tail goes on as an exponential one, which errs wide."""
    place = tail * len(ordered)
    if place >= DRAWS_IN_TAIL:
        return float(ordered[int(place) - 1])
    outermost = ordered[: 5 * DRAWS_IN_TAIL]
    decay = outermost[-1] - outermost.mean()
    return float(ordered[DRAWS_IN_TAIL - 1] - decay * log(DRAWS_IN_TAIL / place))


@dataclass(frozen=True)
class Design:
    """How observations were drawn: which share a group, and how many items each stands for."""

    groups: Ints | None = None
    weights: Floats | None = None
    heaviest: float | None = None
    """What an observation could have weighed, where that is more than any of these does."""
    copies: Ints | None = None
    """Equal for observations of one and the same thing, which share a group."""
    feared_correlation: float = 1.0
    """Within a group, for as long as the observations do not show it."""

    def __getitem__(self, rows: NDArray[Any]) -> "Design":
        return Design(
            None if self.groups is None else self.groups[rows],
            None if self.weights is None else self.weights[rows],
            self.heaviest,
            None if self.copies is None else self.copies[rows],
            self.feared_correlation,
        )

    def numbers(self, size: int) -> Ints:
        """Each observation's group, which is its own where there are none."""
        return np.arange(size) if self.groups is None else self.groups

    @property
    def unweighted(self) -> "Design":
        return replace(self, weights=None, heaviest=None)

    @cached_property
    def group_sizes(self) -> Ints | None:
        """The size of each group, or `None` where no two observations share one."""
        return _sizes(self.groups)

    @property
    def is_simple(self) -> bool:
        """Whether the observations are independent and weigh the same."""
        alike = self.weights is None or (self.weights == self._unseen_weight).all()
        return bool(alike and self.group_sizes is None)

    @property
    def adverse_weight(self) -> float:
        """What one unseen observation could weigh, given the groups and the sampling weights."""
        return self.unseen_group_weight(LEAST_GROUP_CORRELATION)

    def adverse_weight_given(self, values: NDArray[Any]) -> float:
        """The same, but more where these values of the observations bunch in groups."""
        return self.unseen_group_weight(self.correlation(values))

    def correlation(self, values: NDArray[Any]) -> float:
        """Of the values within a group. Only groups with an unusual value can show it."""
        if self.groups is None or self.group_sizes is None:
            return LEAST_GROUP_CORRELATION
        kinds = distinct(values)[0]
        showing = len(np.unique(self.groups[kinds != np.bincount(kinds).argmax()]))
        size, copies = _usual_size(self.groups), _usual_size(self.copies)
        seen = 1.0
        if showing and len(self.group_sizes) > 1 and size > copies:
            residuals = values - values.mean()
            # A group pulls the mean towards itself by its share, which hides some of its distance.
            others = 1 - np.bincount(self.groups) / len(values)
            between = (np.bincount(self.groups, residuals) ** 2 / others).sum()
            seen = np.clip((between / (residuals @ residuals) - copies) / (size - copies), 0, 1)
        total = _PRIOR_GROUPS * self.feared_correlation + showing * seen
        return max(LEAST_GROUP_CORRELATION, float(total / (_PRIOR_GROUPS + showing)))

    def unseen_group_weight(self, correlation: float) -> float:
        """An unseen observation's weight at this correlation within a group. Copies have 1."""
        group, copies = _usual_size(self.groups), _usual_size(self.copies)
        return self._unseen_weight * (copies + correlation * (group - copies))

    @property
    def _unseen_weight(self) -> float:
        return 1.0 if self.weights is None else float(self.weights.max(initial=self.heaviest or 0))


SIMPLE = Design()


def _sizes(numbers: Ints | None) -> Ints | None:
    if numbers is None:
        return None
    sizes = np.bincount(numbers, minlength=1)
    return sizes[sizes > 0] if sizes.max() > 1 else None


def _usual_size(numbers: Ints | None) -> float:
    """The size of the group that an observation is in, on average."""
    sizes = _sizes(numbers)
    return 1.0 if sizes is None else float(sizes @ sizes / sizes.sum())


def distinct(keys: NDArray[Any]) -> tuple[Ints, Ints]:
    """Number the distinct keys in rising order: each key's number, and a place for each number."""
    if keys.dtype.kind == "i" and keys.min() >= 0 and keys.max() < 8 * len(keys):
        numbers = (np.cumsum(np.bincount(keys) > 0) - 1)[keys]
    else:
        ordered = np.sort(keys)
        numbers = np.searchsorted(ordered[np.append(True, ordered[1:] != ordered[:-1])], keys)
    examples = np.empty(numbers.max() + 1, dtype=np.int64)
    examples[numbers] = np.arange(len(keys))
    return numbers, examples


@dataclass(frozen=True)
class Units:
    """Observations gathered into the few units that the bootstrap weighs, whatever their order.

    The first three arrays have an entry for each cell that a unit holds, sorted by unit.
    """

    unit: Ints
    cell: Ints
    weight: Floats
    copies: Ints
    """How many units just like it each stands for."""

    @classmethod
    def gather(cls, cells: Ints, design: Design) -> Self:
        """Observations in one cell are alike. Those in one group stay together."""
        size = int(cells.max()) + 1
        if design.groups is not None and design.group_sizes is not None:
            members = distinct(design.groups)[0]
        else:
            weights = design.weights
            kinds, at = distinct(cells if weights is None else distinct(weights)[0] * size + cells)
            if len(at) <= _MOST_UNITS:
                weight = np.ones(len(at)) if weights is None else weights[at]
                return cls(np.arange(len(at)), cells[at], weight, np.bincount(kinds))
            members = np.argsort(np.argsort(kinds))
        units = (generator().permutation(int(members.max()) + 1) % _MOST_UNITS)[members]
        entries, at = distinct(units * size + cells)
        weight = np.bincount(entries, design.weights).astype(np.float64)
        return cls(units[at], cells[at], weight, np.ones(units.max() + 1, dtype=np.int64))

    def tally(self, codes: Ints, size: int, values: Floats | Bools | float = 1.0) -> Floats:
        """A row for each unit: the weighted sum of its entries' `values` under each code."""
        sums = np.bincount(self.unit * size + codes, self.weight * values, len(self.copies) * size)
        return sums.reshape(-1, size).astype(np.float64)

    def total(self, values: Floats | Bools | float) -> Floats:
        """A single column of such sums."""
        return self.tally(np.zeros_like(self.unit), 1, values)


def cell_totals(cells: Ints, size: int, design: Design = SIMPLE) -> Floats:
    """The weighted number of observations in each of `size` cells."""
    return np.bincount(cells, design.weights, size).astype(np.float64)


def draw_cell_totals(
    cells: Ints, size: int, design: Design, rng: np.random.Generator, draws: int = DRAWS
) -> Floats:
    """Bootstrap draws of `cell_totals`, one a row. Whole groups move together."""
    if len(cells) == 0:
        return np.zeros((draws, size))
    units = Units.gather(cells, design)
    rows, shapes = _merge_equal(units.tally(units.cell, size), units.copies)
    return _draw_weights(shapes, rng, draws) @ rows


def _merge_equal(rows: Floats, copies: Ints) -> tuple[Floats, Floats]:
    """Equal rows share one Gamma draw, which is quicker and makes their order irrelevant."""
    scale = np.abs(rows).max(axis=0)
    probe = np.sin(np.arange(1.0, len(scale) + 1) ** 2) / np.where(scale > 0, scale, 1)
    numbers, at = distinct((rows @ probe).round(10))
    return rows[at], np.bincount(numbers, copies).astype(np.float64)


def _draw_weights(shapes: Floats, rng: np.random.Generator, draws: int) -> Floats:
    weights = np.empty((len(shapes), draws))
    for shape, row in zip(shapes, weights, strict=True):
        rng.standard_gamma(shape, out=row)
    return weights.T


@lru_cache(maxsize=32)
def _adverse_shares(kinds: int, batch: int, shape: float) -> Floats:
    """One pseudo-observation, spread at random over the kinds that it could be of."""
    return np.random.default_rng([batch, kinds]).standard_gamma(shape / kinds, (DRAWS, kinds))


def lean(
    value: float,
    n: int,
    statistic: Callable[[Floats], Floats],
    rows: Floats,
    copies: Ints,
    adverse: tuple[Floats, Floats],
    limits: tuple[float, float],
    most_batches: int = 10,
    shape: float = 1.0,
) -> Measured:
    """The leaning interval of any statistic of sums.

    `rows` has the sums of each unit; `adverse` those of each kind of bad, and of good,
    pseudo-observation, and `shape` how much of one is added. Draws are made when a bound is asked
    for, and more for a far one.
    """
    rows, shapes = _merge_equal(rows, copies)
    step = max(1, _NUMBERS_AT_ONCE // rows.shape[1])

    @cache
    def draw(batch: int) -> Floats:
        weights = _draw_weights(shapes, generator(batch), DRAWS)
        sides = np.empty((2, DRAWS))
        for part in (slice(start, start + step) for start in range(0, DRAWS, step)):
            sums = weights[part] @ rows
            for side, kinds in zip(sides, adverse, strict=True):
                side[part] = statistic(
                    sums + _adverse_shares(len(kinds), batch, shape)[part] @ kinds
                )
        return sides

    @cache
    def drawn(batches: int) -> Measured:
        lower, upper = np.hstack([draw(batch) for batch in range(batches)])
        return Measured.from_draws(value, n, lower, upper, limits)

    def quantiles(tail: float) -> tuple[float, float]:
        return drawn(min(ceil(DRAWS_IN_TAIL / tail / DRAWS), most_batches)).quantiles(tail)

    return Measured(value, n, quantiles)
