"""How two things go together: differences, rank correlation, and parts that lie below the rest."""

import numpy as np
from scipy.special import ndtri

from judgekit.schema.estimate import Estimate
from judgekit.stats.bootstrap import (
    DRAWS,
    TAIL,
    Bools,
    Design,
    Floats,
    Ints,
    Measured,
    cell_totals,
    draw_cell_totals,
    generator,
)


def stratified_difference(
    outcome: Ints, values: Floats, exposed: Bools, strata: Ints, design: Design
) -> Measured | None:
    """The mean of `values[outcome]` where exposed, less where not, within strata.

    Strata are weighted as by Mantel and Haenszel, which makes this the coefficient of `exposed` in
    a regression with a term for each stratum. `None` where no stratum has both kinds.
    """
    shape = (int(strata.max()) + 1, 2, len(values))
    cells = np.ravel_multi_index((strata, exposed.astype(np.int64), outcome), shape)
    table = cell_totals(cells, int(np.prod(shape)), design).reshape(shape)
    mixed = (table.sum(axis=2) > 0).all(axis=1)
    if not mixed.any():
        return None

    def difference(counts: Floats, sums: Floats) -> Floats:
        means = sums / counts
        weights = counts.prod(axis=-1) / counts.sum(axis=-1)
        return np.average(means[..., 1] - means[..., 0], weights=weights, axis=-1)

    rng = generator()
    drawn = draw_cell_totals(cells, table.size, design, rng).reshape(-1, *shape)[:, mixed]
    table = table[mixed]
    shares = table.sum(axis=2) / table.sum(axis=(0, 2))
    adverse = design.adverse_weight * rng.standard_gamma(shares, (DRAWS, *shares.shape))
    counts, sums = drawn.sum(axis=-1) + adverse, drawn @ values
    extremes = np.array([values.min(), values.max()])
    return Measured.from_draws(
        float(difference(table.sum(axis=2), table @ values)),
        int(mixed[strata].sum()),
        difference(counts, sums + adverse * extremes[::-1]),
        difference(counts, sums + adverse * extremes),
    )


def difference_of(first: Estimate, second: Estimate) -> Measured:
    """One independent estimate less another, from their intervals alone (Zou and Donner, 2008)."""
    value = first.value - second.value
    down = np.hypot(first.value - first.low, second.high - second.value)
    up = np.hypot(first.high - first.value, second.value - second.low)

    def quantiles(tail: float) -> tuple[float, float]:
        stretch = ndtri(tail) / ndtri(TAIL)
        return value - stretch * down, value + stretch * up

    return Measured(value, min(first.n, second.n), quantiles)


def rank_correlation(first: Ints, second: Ints, size: int, design: Design) -> Measured | None:
    """Spearman's, with ties, on a scale of `size` points. `None` where one side is constant."""
    if len(np.unique(first)) < 2 or len(np.unique(second)) < 2:
        return None
    cells = first * size + second
    rng = generator()
    drawn = draw_cell_totals(cells, size * size, design, rng).reshape(-1, size, size)

    def leaning(towards: Floats) -> Floats:
        adverse = rng.standard_gamma(towards / towards.sum(), drawn.shape)
        return _spearman(drawn + design.adverse_weight * adverse)

    value = _spearman(cell_totals(cells, size * size, design).reshape(size, size))
    return Measured.from_draws(
        float(value), len(cells), leaning(1 - np.eye(size)), leaning(np.eye(size))
    )


def _spearman(tables: Floats) -> Floats:
    shares = tables / tables.sum(axis=(-2, -1), keepdims=True)
    margins = shares.sum(axis=-1), shares.sum(axis=-2)
    ranks = [margin.cumsum(axis=-1) - margin / 2 - 0.5 for margin in margins]
    spreads = [(margin * rank**2).sum(axis=-1) for margin, rank in zip(margins, ranks, strict=True)]
    covariance = np.einsum("...i,...ij,...j->...", ranks[0], shares, ranks[1])
    correlation: Floats = covariance / np.sqrt(spreads[0] * spreads[1])
    return correlation.clip(-1, 1)


def below_the_rest(hits: Bools, parts: Ints, design: Design, draws: int) -> Floats:
    """For each part, numbered from 0, the one-sided p-value that its rate of hits is the lower.

    The part gets an unseen hit and the rest an unseen miss. Without groups and weights this
    tends to Fisher's exact test (Altham 1969). With groups, each weighs as much as a whole one:
    the worst of many parts, each of a few groups, is otherwise blamed too often.
    """
    count = int(parts.max()) + 1
    rng = generator()
    totals = draw_cell_totals(hits * count + parts, 2 * count, design, rng, draws)
    missed, hit = np.hsplit(totals, 2)
    inside = [design[np.flatnonzero(parts == part)].unseen_group_weight(1) for part in range(count)]
    unseen_hit = rng.standard_exponential((draws, 1)) * np.array(inside)
    unseen_miss = rng.standard_exponential((draws, 1)) * design.unseen_group_weight(1)
    rest_hit = hit.sum(axis=1, keepdims=True) - hit
    rest_missed = missed.sum(axis=1, keepdims=True) - missed
    not_lower = (hit + unseen_hit) * (rest_missed + unseen_miss) >= missed * rest_hit
    p_values: Floats = (not_lower.sum(axis=0) + 1) / (draws + 1)
    return p_values
