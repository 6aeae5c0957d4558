"""Which of several judges agrees better with the raters, item for item."""

from collections.abc import Sequence
from itertools import combinations
from math import comb

import numpy as np

from judgekit.calibration.agreement.metrics import kappa_distances, main_kappa, measure
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.estimates import difference_row
from judgekit.calibration.outcome_codes import places
from judgekit.schema.base import updated
from judgekit.schema.estimate import Difference
from judgekit.stats.bootstrap import Measured
from judgekit.stats.paired import agreement_difference, kappa_difference

_MOST_IN_ALL_PAIRS = 5


def compare_judges(comparisons: Sequence[Comparison], best: str | None = None) -> list[Difference]:
    """Agreement and kappa, for every two judges on the same criterion.

    Of many judges, each is compared only with the criterion's best, and with the one named `best`.
    The chance that noise establishes any difference is 5% at most (Bonferroni). That allows for
    every pair either way, since luck has a hand in which judge is best.
    """
    criteria: dict[str, list[Comparison]] = {}
    for each in comparisons:
        criteria.setdefault(each.criterion.name, []).append(each)
    tests = 2 * sum(comb(len(judges), 2) for judges in criteria.values())
    differences = []
    for criterion, judges in criteria.items():
        is_few = len(judges) <= _MOST_IN_ALL_PAIRS
        leaders = (
            {each.judge for each in judges} if is_few else {best, max(judges, key=_kappa).judge}
        )
        for first, second in combinations(judges, 2):
            if leaders.intersection(names := (first.judge, second.judge)):
                differences += [
                    _explained(difference_row(names, criterion, metric, gap, tests), tests)
                    for metric, gap in paired_differences(first, second).items()
                ]
    return differences


def _kappa(comparison: Comparison) -> float:
    (kappa,) = measure(comparison, [main_kappa(comparison.criterion)]).values()
    return -np.inf if isinstance(kappa, str) else kappa.value


def _explained(gap: Difference, tests: int) -> Difference:
    if not gap.may_be_luck:
        return gap
    return updated(gap, reason=f"could be luck among {tests:,} comparisons")


def paired_differences(first: Comparison, second: Comparison) -> dict[str, Measured | str]:
    """The first's agreement and kappa less the second's, or why there is no difference to give.

    On the counted items that both have, since one of them may have been stopped early.
    """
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
        return dict.fromkeys(metrics, "the judges were compared with different labels")
    if not np.array_equal(np.asarray(design.weights), np.asarray(other_weights)):
        return dict.fromkeys(metrics, "labels drawn by verdict weigh differently for each judge")

    verdicts = first.verdicts.code[rows], second.verdicts.code[other_rows]
    distances = kappa_distances(kappa, first.criterion)
    return {
        "agreement": agreement_difference(reference, *verdicts, design),
        kappa: kappa_difference(reference, *verdicts, distances, design)
        or "one of the judges has no kappa",
    }
