"""A rate seen through a test that errs, corrected by its error rates (Rogan and Gladen, 1978)."""

import numpy as np

from judgekit.schema.estimate import Estimate
from judgekit.stats.bootstrap import DRAWS, Floats, Measured, generator
from judgekit.stats.means import clopper_pearson


def rogan_gladen(observed: Estimate, tpr: Estimate, fpr: Estimate) -> Measured:
    """The true rate, given how often the test is positive: in all, and on each true class.

    `tpr` must exceed `fpr`. Both bounds reach the same end where the three cannot all be true.
    """
    rng = generator()

    def draw(rate: Estimate, more_hits: float, more_misses: float) -> Floats:
        size = _effective_size(rate)
        hits = rng.standard_gamma(size * rate.value + more_hits, DRAWS)
        misses = rng.standard_gamma(size * (1 - rate.value) + more_misses, DRAWS)
        shares: Floats = hits / (hits + misses)
        return shares

    seen = draw(observed, 0.5, 0.5)

    def solve(true: Floats, false: Floats, uninformative: float) -> Floats:
        rates = np.full(DRAWS, uninformative)
        np.divide(seen - false, true - false, out=rates, where=true > false)
        return rates.clip(0, 1)

    return Measured.from_draws(
        min(max((observed.value - fpr.value) / (tpr.value - fpr.value), 0.0), 1.0),
        tpr.n + fpr.n,
        solve(draw(tpr, 0.5, 0), draw(fpr, 0.5, 0), 0.0),
        solve(draw(tpr, 0, 0.5), draw(fpr, 0, 0.5), 1.0),
        (0.0, 1.0),
    )


def _effective_size(rate: Estimate) -> float:
    """As many independent observations as would give this interval, which groups may widen."""
    low, high = clopper_pearson(round(rate.value * rate.n), rate.n).bounds()
    return rate.n * min(1.0, (high - low) / (rate.high - rate.low)) ** 2
