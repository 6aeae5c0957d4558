"""Recalibrating one judge: where to cut its score, so that it uses the scale as the raters do."""

from itertools import pairwise

import numpy as np

from judgekit.jobs.improve.fitting.dev_set import DevSet
from judgekit.schema.base import updated
from judgekit.schema.judge import Fit
from judgekit.stats.bootstrap import Floats
from judgekit.stats.ensemble import DIGITS

LEAST_GAIN = 0.05
"""Matching the raters can harm a judge whose own use of the scale is good, so it must earn this."""
# A judge that hardly varies is not stretched over the whole scale. A longer scale counts as one of
# five points, since a panel's standardised score is no wider for 0 to 100 than for 1 to 5.
_LEAST_SPREAD, _USUAL_STEPS = 0.1, 4


def recalibrate(dev: DevSet, judge: int, needs_cut: bool = False) -> Fit:
    """The judge with cuts where they pay, or where it has no verdicts without; else as it is."""
    own = dev.alone(judge)
    fitted = updated(own, cuts=fit_cuts(dev, dev.scores[:, judge].round(DIGITS)))
    gain = dev.merit(dev.under(fitted)) - dev.merit(dev.under(own))
    return fitted if needs_cut or gain > LEAST_GAIN else own


def fit_cuts(dev: DevSet, score: Floats) -> dict[str, float]:
    """The best cuts. There are none for pairs, categories, or scores or references all alike."""
    known = ~np.isnan(score)
    dev, score = dev[known], score[known]
    if len(np.unique(score)) < 2 or len(np.unique(dev.reference)) < 2:
        return {}
    if dev.criterion.kind == "binary":
        return {"pass": _matching_rate(dev, score)}
    return _equated(dev, score) if dev.criterion.kind == "ordinal" else {}


def moments(values: Floats, weights: Floats) -> tuple[float, float]:
    """The mean and the standard deviation."""
    mean = float(np.average(values, weights=weights))
    return mean, float(np.sqrt(np.average((values - mean) ** 2, weights=weights)))


def short(number: float) -> float:
    """The number, rounded to as many digits as a judge file needs."""
    return float(f"{number:.4g}")


def _matching_rate(dev: DevSet, score: Floats) -> float:
    """The cut at which the judge fails the same share as the raters."""
    values, place = np.unique(score, return_inverse=True)
    failed = np.bincount(place, dev.weights).cumsum()[:-1]
    best = int(np.abs(failed - dev.weights[dev.reference == 0].sum()).argmin())
    below, above = values[best : best + 2]
    middles = (round(float(below + above) / 2, digits) for digits in range(2, DIGITS + 2))
    return next((middle for middle in middles if below < middle < above), float(above))


def _equated(dev: DevSet, score: Floats) -> dict[str, float]:
    """Linear equating: the score takes the raters' mean and spread, and is rounded to a label."""
    points = np.array(dev.criterion.values)
    (mean, spread), (their_mean, their_spread) = (
        moments(values, dev.weights) for values in (score, points[dev.reference])
    )
    least = _LEAST_SPREAD * min(1.0, _USUAL_STEPS / float(np.ptp(points)))
    stretch = max(spread / their_spread, least)
    return {
        label: round(mean + (float(low + high) / 2 - their_mean) * stretch, 3)
        for label, (low, high) in zip(dev.criterion.labels[1:], pairwise(points), strict=True)
    }
