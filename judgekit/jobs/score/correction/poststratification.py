"""The mean of values that are known for a sample only, given a stratum that is known for all.

This is post-stratification, with a leaning interval. With a judge's verdicts as strata it is a
form of stratified prediction-powered inference (Fisch et al., 2024).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Self

import numpy as np

from judgekit.stats.bootstrap import DRAWS, SIMPLE, Bools, Design, Floats, Ints, Measured, generator

_UNITS = 1000


@dataclass(frozen=True)
class Sample:
    """Items, of which at least one has a value. The design's weights count only where labelled."""

    strata: Ints
    labelled: Bools
    values: Floats
    """NaN where there is none. The mean leaves out the kind of item that is labelled yet NaN."""
    lowest: float
    highest: float
    design: Design = SIMPLE
    extra: Bools | None = None
    """Items that are here for their label alone, and say nothing of their stratum's size."""

    @classmethod
    def complete(cls, values: Floats, lowest: float, highest: float, design: Design) -> Self:
        """Every item was looked at, so that the mean is the plain one."""
        size = len(values)
        return cls(np.zeros(size, np.int64), np.ones(size, bool), values, lowest, highest, design)

    @property
    def valued(self) -> Bools:
        return np.isfinite(self.values)

    @property
    def has_mean(self) -> bool:
        return bool(self.valued.any() and (self.extra is None or not self.extra.all()))

    def __getitem__(self, rows: Bools) -> "Sample":
        parts = self.strata[rows], self.labelled[rows], self.values[rows]
        extra = None if self.extra is None else self.extra[rows]
        return Sample(*parts, self.lowest, self.highest, self.design[rows], extra)


@dataclass(frozen=True)
class Draws:
    """A mean, and its draws leaning down and up. Draws over the same units can be subtracted."""

    value: float
    n: int
    lower: Floats
    upper: Floats
    limits: tuple[float, float] = (0.0, 1.0)

    @property
    def measured(self) -> Measured:
        return Measured.from_draws(self.value, self.n, self.lower, self.upper, self.limits)

    def minus(self, other: "Draws") -> Measured:
        lower, upper = self.lower - other.upper, self.upper - other.lower
        return Measured.from_draws(self.value - other.value, min(self.n, other.n), lower, upper)


def post_stratify(sample: Sample) -> Measured:
    """The mean over all items. Labels must have been drawn at random within each stratum."""
    groups, units = sample.design.groups, None
    if groups is not None and sample.design.group_sizes is not None:
        units = fold_groups(groups, sample.labelled)
    return draw_mean(sample, units).measured


def mean_difference(first: Sample, second: Sample) -> Measured:
    """The first mean less the second. A group that both have gets one weight for both."""
    assert first.design.groups is not None and second.design.groups is not None
    groups = np.concatenate([first.design.groups, second.design.groups])
    units = fold_groups(groups, np.concatenate([first.labelled, second.labelled]))
    size = len(first.values)
    return draw_mean(first, units[:size]).minus(draw_mean(second, units[size:]))


def fold_groups(groups: Ints, labelled: Bools) -> Ints:
    """Each item's unit of resampling: its group, or several groups where there are very many.

    Groups with labels are dealt out first, so that few of them come to share a unit. They are
    shuffled, since dealing out a sorted file gives every unit the same mix, and so no variance.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    if groups.max() >= _UNITS:
        groups = generator().permutation(groups.max() + 1)[groups]
    keys = np.where(np.isin(groups, groups[labelled]), groups, groups + groups.max() + 1)
    return np.unique(keys, return_inverse=True)[1].astype(np.int64) % _UNITS


def draw_mean(sample: Sample, units: Ints | None) -> Draws:
    """Draws of the post-stratified mean. A unit has the same weights in every call."""
    strata = np.unique(sample.strata, return_inverse=True)[1]
    counted = np.ones(len(strata)) if sample.extra is None else ~sample.extra * 1.0
    sizes = np.bincount(strata, counted)
    weights = sample.labelled * 1.0
    if sample.design.weights is not None:
        weights[sample.labelled] = sample.design.weights[sample.labelled]
    # Summed over a stratum: its items, its labels, its labels with a value, and their values.
    terms = np.stack(
        [
            counted,
            weights,
            weights * sample.valued,
            weights * np.nan_to_num(sample.values),
        ]
    )
    adverse, state = _adverse(tuple(np.maximum(1 / len(sizes), sizes / (2 * sizes.sum()))))
    heaviest = np.zeros(len(sizes))
    np.maximum.at(heaviest, strata, weights)
    adverse = adverse * np.where(heaviest > 0, heaviest, 1.0)[:, None]
    adverse *= _unseen_group(sample, strata)

    items, labels, valued, sums = (
        _draw_by_item(terms, strata, state)
        if units is None
        else _draw_by_unit(terms, strata, units)
    )
    reach = items / (labels + adverse)
    mass = (reach * (valued + adverse)).sum(axis=0)
    seen, unseen = (reach * sums).sum(axis=0) / mass, (reach * adverse).sum(axis=0) / mass
    return Draws(
        float(np.clip(_point_estimate(terms, strata), sample.lowest, sample.highest)),
        int(sample.valued.sum()),
        seen + unseen * sample.lowest,
        seen + unseen * sample.highest,
        (sample.lowest, sample.highest),
    )


@lru_cache(maxsize=16)
def _adverse(shapes: tuple[float, ...]) -> tuple[Floats, Mapping[str, Any]]:
    """Each stratum's pseudo-observation, and the generator's state after it. Shapes recur."""
    rng = generator()
    drawn = rng.standard_gamma(np.array(shapes)[:, None], (len(shapes), DRAWS))
    return drawn, rng.bit_generator.state


def _unseen_group(sample: Sample, strata: Ints) -> float:
    """What one weighs, from how the values that are unusual for their stratum bunch in groups."""
    design = sample.design.unweighted[sample.labelled]
    if design.group_sizes is None:
        return design.adverse_weight
    values, strata = np.nan_to_num(sample.values[sample.labelled]), strata[sample.labelled]
    for stratum in np.unique(strata):
        values[strata == stratum] -= np.quantile(values[strata == stratum], 0.5, method="lower")
    return design.adverse_weight_given(values)


def _point_estimate(terms: Floats, strata: Ints) -> float:
    """A stratum without labels takes the mean of all labels."""
    items, labels, valued, sums = (np.bincount(strata, term) for term in terms)
    seen = labels > 0
    reach, rest = items[seen] / labels[seen], items[~seen].sum()
    total = reach @ sums[seen] + rest * sums.sum() / valued.sum()
    return float(total / (reach @ valued[seen] + rest))


def _draw_by_item(terms: Floats, strata: Ints, state: Mapping[str, Any]) -> Floats:
    """Draws by term and stratum. Equal items share one Gamma draw."""
    kinds = strata
    for term in terms:
        levels, level = np.unique(term, return_inverse=True)
        kinds = kinds * len(levels) + level
    _, first, repeats = np.unique(kinds, return_index=True, return_counts=True)
    table = _tabulate(terms[:, first], strata[first], np.arange(len(first)))
    rng, weights = generator(), np.empty((len(first), DRAWS))
    rng.bit_generator.state = state
    for shape, row in zip(repeats, weights, strict=True):
        rng.standard_gamma(shape, out=row)
    return table @ weights


def _draw_by_unit(terms: Floats, strata: Ints, units: Ints) -> Floats:
    table = _tabulate(terms, strata, units)
    count = table.shape[-1]
    return (table.reshape(-1, count) @ _unit_weights()[:count]).reshape(len(terms), -1, DRAWS)


def _tabulate(terms: Floats, strata: Ints, units: Ints) -> Floats:
    """Sums by term, stratum and unit."""
    height, width = strata.max() + 1, units.max() + 1
    sums = [np.bincount(strata * width + units, term, height * width) for term in terms]
    return np.array(sums, dtype=np.float64).reshape(len(terms), height, width)


@cache
def _unit_weights() -> Floats:
    return generator().spawn(1)[0].standard_exponential((_UNITS, DRAWS))
