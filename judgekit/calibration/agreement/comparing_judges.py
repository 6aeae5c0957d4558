"""Which of several judges agrees better with the raters, item for item."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from judgekit.calibration.agreement.metrics import kappa_distances, main_kappa
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.estimates import difference_row
from judgekit.calibration.outcome_codes import places
from judgekit.schema.estimate import Difference
from judgekit.stats.bootstrap import Measured
from judgekit.stats.kappa import kappa_difference
from judgekit.stats.means import bounded_mean


def compare_judges(comparisons: Sequence[Comparison]) -> list[Difference]:
    """Agreement and kappa, for every two judges on the same criterion.

    The chance that noise establishes any of these differences is 5% at most (Bonferroni).
    """
    pairs = [
        (first, second)
        for first, second in combinations(comparisons, 2)
        if first.criterion.name == second.criterion.name
    ]
    differences = []
    for first, second in pairs:
        paired = _paired(first, second)
        names, criterion = (first.judge, second.judge), first.criterion.name
        differences += [
            difference_row(names, criterion, metric, gap, len(pairs) * len(paired))
            for metric, gap in paired.items()
        ]
    return differences


def _paired(first: Comparison, second: Comparison) -> dict[str, Measured | str]:
    """On the counted items that both have, since one of them may have been stopped early."""
    kappa = main_kappa(first.criterion)
    metrics = ("agreement", kappa)
    if first.criterion.labels != second.criterion.labels:
        return dict.fromkeys(metrics, "the judges use different scales")
    ids, other_ids = first.items["id"], second.items["id"]
    place = np.arange(len(ids)) if ids.equals(other_ids) else places(ids, other_ids)
    rows = np.flatnonzero(first.counted & np.isin(place, np.flatnonzero(second.counted)))
    if len(rows) == 0:
        return dict.fromkeys(metrics, "the judges have no labelled item in common")
    other_rows = place[rows]
    design, other_weights = first.design[rows], second.design[other_rows].weights
    reference = first.references.code[rows]
    if not np.array_equal(reference, second.references.code[other_rows]):
        return dict.fromkeys(metrics, "the judges were held against different labels")
    if not np.array_equal(np.asarray(design.weights), np.asarray(other_weights)):
        return dict.fromkeys(metrics, "labels drawn by verdict weigh differently for each judge")

    gain = first.agrees[rows] * 1.0 - second.agrees[other_rows]
    verdicts = first.verdicts.code[rows], second.verdicts.code[other_rows]
    distances = kappa_distances(kappa, first.criterion)
    return {
        "agreement": bounded_mean(gain, -1.0, 1.0, design),
        kappa: kappa_difference(reference, *verdicts, distances, design)
        or "one of the judges has no kappa",
    }
