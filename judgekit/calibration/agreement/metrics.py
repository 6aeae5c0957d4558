"""Every metric of a judge against the raters. A new one is named in the schema and listed here."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from judgekit.calibration.agreement import raters
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.outcome_codes import ABSENT, places, status_code
from judgekit.calibration.verdicts import ORDERS
from judgekit.schema.rubric import Criterion, ScaleKind
from judgekit.schema.tables import Status
from judgekit.stats.alpha import paired_alpha
from judgekit.stats.bootstrap import Bools, Design, Floats, Measured
from judgekit.stats.kappa import cohen_kappa, nominal_distances, quadratic_distances
from judgekit.stats.means import bounded_mean, pooled_proportion, proportion

_NO_LABELS = "no item has a usable label from the raters"
_ONLY_ON: dict[str, ScaleKind] = {
    "weighted_kappa": "ordinal",
    "tpr": "binary",
    "tnr": "binary",
    "flip_rate": "pairwise",
    "first_position_rate": "pairwise",
}


def applies(metric: str, criterion: Criterion) -> bool:
    return _ONLY_ON.get(metric, criterion.kind) == criterion.kind


def main_kappa(criterion: Criterion) -> str:
    """The kappa that a gate or a comparison of judges means."""
    return "weighted_kappa" if criterion.kind == "ordinal" else "kappa"


def kappa_distances(metric: str, criterion: Criterion) -> Floats:
    if metric == "weighted_kappa" and criterion.values:
        return quadratic_distances(criterion.values)
    return nominal_distances(len(criterion.labels))


def measure(
    comparison: Comparison, only: Iterable[str] | None = None, within: Bools | None = None
) -> dict[str, Measured | str]:
    """The metrics that apply to the scale; a text says why one cannot be computed.

    `only` names the metrics wanted, and `within` marks the items of one slice.
    """
    within = np.ones(len(comparison.items), dtype=np.bool_) if within is None else within
    wanted = _MEASURES.keys() if only is None else set(only)
    return {
        metric: compute(comparison, within)
        for metric, compute in _MEASURES.items()
        if metric in wanted and applies(metric, comparison.criterion)
    }


def _share(hits: Bools, rows: Bools, design: Design, otherwise: str) -> Measured | str:
    return proportion(hits[rows], design[rows]) if rows.any() else otherwise


def _agreement(comparison: Comparison, within: Bools) -> Measured | str:
    return _share(comparison.agrees, comparison.counted & within, comparison.design, _NO_LABELS)


def _beyond_chance(metric: str, comparison: Comparison, within: Bools) -> Measured | str:
    rows, criterion = comparison.both_labelled & within, comparison.criterion
    if not rows.any():
        return "no item has a label from both the judge and the raters"
    codes = comparison.references.code[rows], comparison.verdicts.code[rows]
    if metric == "alpha":
        measured = paired_alpha(*codes, *raters.alpha_scale(criterion), comparison.design[rows])
    else:
        measured = cohen_kappa(*codes, kappa_distances(metric, criterion), comparison.design[rows])
    return measured or "judge and raters gave one and the same label throughout"


def _recall(label: str, comparison: Comparison, within: Bools) -> Measured | str:
    given = comparison.references.code == comparison.criterion.labels.index(label)
    rows = comparison.counted & within & given
    return _share(comparison.agrees, rows, comparison.design, f"no reference is {label}")


def _unanswered_rate(comparison: Comparison, within: Bools) -> Measured | str:
    size = len(comparison.criterion.labels)
    rows = comparison.counted & within & (comparison.references.code < size)
    unanswered = comparison.verdicts.code >= size
    return _share(unanswered, rows, comparison.design, "no reference is a label of the scale")


def _overreach_rate(comparison: Comparison, within: Bools) -> Measured | str:
    size = len(comparison.criterion.labels)
    rows = comparison.counted & within & (comparison.references.code == size)
    answered = comparison.verdicts.code < size
    return _share(answered, rows, comparison.design, "no reference is insufficient")


def _judged(comparison: Comparison, within: Bools) -> tuple[Bools, Design]:
    """The items for a metric that needs no label, and how they were drawn."""
    design = comparison.design
    census = comparison.judged_unlabelled.any() and (comparison.judged | comparison.hard_case).all()
    if design.weights is not None and not census:
        return comparison.counted & within, design
    return comparison.judged & within, design.unweighted


def _status_rate(status: Status, comparison: Comparison, within: Bools) -> Measured | str:
    code = status_code(status, comparison.criterion)
    return _share(
        comparison.verdicts.code == code, *_judged(comparison, within), "no item was judged"
    )


def _human_alpha(comparison: Comparison, within: Bools) -> Measured | str:
    among = comparison.counted & within
    return raters.human_alpha(comparison.references, comparison.criterion, comparison.design, among)


def _human_agreement(comparison: Comparison, within: Bools) -> Measured | str:
    among = comparison.counted & within
    return raters.human_agreement(comparison.references, comparison.design, among)


def _against_raters(gap: bool, comparison: Comparison, within: Bools) -> Measured | str:
    """The judge is held against single raters, as they are against each other."""
    rows = raters.rated_twice(comparison.references.votes, comparison.counted & within)
    if len(rows) == 0:
        return raters.ONE_RATER
    votes, verdict = comparison.references.votes[rows], comparison.verdicts.code[rows]
    last = votes.shape[1] - 1
    matching = votes[np.arange(len(rows)), verdict.clip(max=last)] * (verdict <= last)
    shares = matching / np.einsum("ij->i", votes)
    if gap:
        return bounded_mean(shares - raters.pair_agreement(votes), -1, 1, comparison.design[rows])
    return bounded_mean(shares, 0, 1, comparison.design[rows])


def _flip_rate(comparison: Comparison, within: Bools) -> Measured | str:
    rows, design = _judged(comparison, within)
    for code in comparison.verdicts.by_order:
        rows = rows & (code != ABSENT) & (code < len(comparison.criterion.labels))
    return _share(comparison.verdicts.flipped, rows, design, "no item has a label in both orders")


def _first_position_rate(comparison: Comparison, within: Bools) -> Measured | str:
    calls, labels = comparison.verdicts.calls, comparison.criterion.labels
    item, code = calls["item"].to_numpy(), calls["code"].to_numpy()
    order = places(calls["order"], ORDERS)
    if (order == ABSENT).all():
        return "the order shown was not recorded"
    sides = np.array([labels.index(shown[0]) for shown in ORDERS])
    picked = (order != ABSENT) & np.isin(code, sides)
    picks, firsts = (
        np.bincount(item[chosen], minlength=len(within))
        for chosen in (picked, picked & (code == sides[order]))
    )
    rows, design = _judged(comparison, within & (picks > 0))
    if not rows.any():
        return "no call picked a side"
    return pooled_proportion(firsts[rows], picks[rows], design[rows])


_MEASURES: dict[str, Callable[[Comparison, Bools], Measured | str]] = {
    "agreement": _agreement,
    "kappa": partial(_beyond_chance, "kappa"),
    "weighted_kappa": partial(_beyond_chance, "weighted_kappa"),
    "alpha": partial(_beyond_chance, "alpha"),
    "tpr": partial(_recall, "pass"),
    "tnr": partial(_recall, "fail"),
    "insufficient_rate": partial(_status_rate, "insufficient"),
    "invalid_rate": partial(_status_rate, "invalid"),
    "error_rate": partial(_status_rate, "error"),
    "unanswered_rate": _unanswered_rate,
    "overreach_rate": _overreach_rate,
    "human_alpha": _human_alpha,
    "human_agreement": _human_agreement,
    "rater_agreement": partial(_against_raters, False),
    "ceiling_gap": partial(_against_raters, True),
    "flip_rate": _flip_rate,
    "first_position_rate": _first_position_rate,
}
