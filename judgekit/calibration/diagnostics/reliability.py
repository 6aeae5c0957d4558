"""Whether a judge that is 80% sure is right four times in five."""

import numpy as np
from scipy.special import logit

from judgekit.calibration.agreement.confidence import verdict_probabilities
from judgekit.calibration.comparison import Comparison
from judgekit.schema.assessment import Reliability, ReliabilityBin
from judgekit.stats.bootstrap import Bools, Design, Floats
from judgekit.stats.means import bounded_mean, proportion

_FEWEST_ITEMS = 30
_FOLDS = 5
_BINS = 5


def measure_reliability(comparison: Comparison) -> Reliability | None:
    """`None` where there are no probabilities, or too few."""
    confidence = verdict_probabilities(comparison)
    rows = comparison.both_labelled & ~np.isnan(confidence)
    if rows.sum() < _FEWEST_ITEMS:
        return None
    confidence, right, design = confidence[rows], comparison.agrees[rows], comparison.design[rows]
    better = _recalibrate(confidence, right, design)
    return Reliability(
        brier=bounded_mean((confidence - right) ** 2, 0.0, 1.0, design).estimate(),
        bins=_bins(confidence, right, design),
        recalibrated_brier=None
        if better is None
        else bounded_mean((better - right) ** 2, 0.0, 1.0, design).estimate(),
        recalibrated_bins=() if better is None else _bins(better, right, design),
    )


def _recalibrate(confidence: Floats, right: Bools, design: Design) -> Floats | None:
    """Platt's scaling; each item is predicted by a fit that never saw its group."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GroupKFold

    groups = design.numbers(len(right))
    if len(np.unique(groups)) < _FOLDS:
        return None
    scores = logit(confidence.clip(0.001, 0.999))[:, None]
    weights = np.ones(len(right)) if design.weights is None else design.weights
    better = np.empty(len(right))
    for seen, unseen in GroupKFold(_FOLDS).split(scores, groups=groups):
        if len(np.unique(right[seen])) < 2:
            return None
        fit = LogisticRegression().fit(scores[seen], right[seen], weights[seen] / weights.mean())
        better[unseen] = fit.predict_proba(scores[unseen])[:, 1]
    return better


def _bins(confidence: Floats, right: Bools, design: Design) -> tuple[ReliabilityBin, ...]:
    edges = np.quantile(confidence, np.linspace(0, 1, _BINS + 1)[1:-1])
    # A value that many share, such as 1 with repeats, gets a bin apart from those below it.
    shared = edges[[(confidence == edge).mean() >= 1 / _BINS for edge in edges]]
    places = np.searchsorted(edges, confidence) + np.searchsorted(shared, confidence, "right")
    return tuple(
        ReliabilityBin(
            confidence=float(np.average(confidence[rows], weights=design[rows].weights)),
            agreement=proportion(right[rows], design[rows]).estimate(),
        )
        for rows in (places == place for place in np.unique(places))
    )
