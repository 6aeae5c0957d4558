"""Kappa and alpha with their intervals, beside a bootstrap loop over scikit-learn's kappa."""

from statistics import median
from time import process_time

import numpy as np
from sklearn.metrics import cohen_kappa_score

from benchmarks.measurement import Measurement
from judgekit.stats.alpha import paired_alpha
from judgekit.stats.kappa import cohen_kappa, nominal_distances

ITEMS, LABELS, RESAMPLES, TARGET = 100_000, 5, 2000, 1000
_TIMED_RUNS = 21


def measure() -> list[Measurement]:
    """CPU time. The loop computes kappa alone, and runs in full."""
    rng = np.random.default_rng(0)
    reference = rng.integers(LABELS, size=ITEMS)
    verdict = np.where(rng.random(ITEMS) < 0.7, reference, rng.integers(LABELS, size=ITEMS))

    def ours() -> float:
        start = process_time()
        kappa = cohen_kappa(reference, verdict, nominal_distances(LABELS))
        alpha = paired_alpha(reference, verdict, range(LABELS), "ordinal")
        assert kappa is not None and alpha is not None
        kappa.estimate(), alpha.estimate()
        return process_time() - start

    seconds = median(ours() for _ in range(_TIMED_RUNS))
    start = process_time()
    for _ in range(RESAMPLES):
        rows = rng.integers(ITEMS, size=ITEMS)
        cohen_kappa_score(reference[rows], verdict[rows])
    loop = process_time() - start
    return [
        Measurement(
            work=f"Kappa and ordinal alpha with intervals, {ITEMS:,} items, {LABELS} labels",
            ours=f"{seconds * 1000:.1f} ms",
            baseline=f"{loop:.1f} s for {RESAMPLES:,} resamples of scikit-learn's kappa",
            target=f"{TARGET:,} times faster",
            achieved=f"{loop / seconds:,.0f} times",
            met=loop / seconds >= TARGET,
        )
    ]
