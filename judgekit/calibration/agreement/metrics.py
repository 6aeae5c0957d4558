"""Every metric of a judge against the raters. A new one is a function and an entry in `METRICS`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Metric:
    """All that gates, results and reports need to know of a metric."""

    title: str
    compute: Callable[[Comparison, Bools], Measured | str] | None = None
    """On the items that are marked, or else a sentence on why it cannot be. A probe has none."""
    lowest: float = 0.0
    highest: float = 1.0
    only_on: ScaleKind | None = None
    is_share: bool = True
    """Whether it reads as a percentage."""
    meaning: str = ""
    """How to read it, where the title is not enough."""
    shortfall: str = ""
    """What a judge does that fails a threshold on it. `{labels}` stands for the reference."""
    depends_on_balance: bool = False
    """Whether it reads higher on a set that was balanced by label."""
    counts_exact_matches: bool = False
    """Whether it says little on a long scale, where a good judge seldom hits the same number."""
    probe: str | None = None
    """What `--probe` changes to measure it."""


def applies(metric: str, criterion: Criterion) -> bool:
    return METRICS[metric].only_on in (None, criterion.kind)


def is_share(name: str) -> bool:
    """Whether this names a metric that reads as a percentage."""
    return name in METRICS and METRICS[name].is_share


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
    wanted = METRICS.keys() if only is None else set(only)
    return {
        name: metric.compute(comparison, within)
        for name, metric in METRICS.items()
        if metric.compute and name in wanted and applies(name, comparison.criterion)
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


def _npv(comparison: Comparison, within: Bools) -> Measured | str:
    failed = comparison.verdicts.code == comparison.criterion.labels.index("fail")
    rows = comparison.both_labelled & within & failed
    return _share(comparison.agrees, rows, comparison.design, "no verdict is fail")


def _failure_rate(comparison: Comparison, within: Bools) -> Measured | str:
    codes, labels = comparison.references.code, comparison.criterion.labels
    rows = comparison.counted & within & (codes < len(labels))
    return _share(codes == labels.index("fail"), rows, comparison.design, _NO_LABELS)


def _unanswered_rate(comparison: Comparison, within: Bools) -> Measured | str:
    size = len(comparison.criterion.labels)
    rows = comparison.counted & within & (comparison.references.code < size)
    unanswered = comparison.verdicts.code >= size
    design = comparison.design_for_faults
    return _share(unanswered, rows, design, "no reference is a label of the scale")


def _overreach_rate(comparison: Comparison, within: Bools) -> Measured | str:
    size = len(comparison.criterion.labels)
    rows = comparison.counted & within & (comparison.references.code == size)
    answered = comparison.verdicts.code < size
    return _share(answered, rows, comparison.design, "no reference is insufficient")


def _unfounded_rate(comparison: Comparison, within: Bools) -> Measured | str:
    size = len(comparison.criterion.labels)
    unfounded = (comparison.references.code == size) & (comparison.verdicts.code < size)
    return _share(unfounded, comparison.counted & within, comparison.design_for_faults, _NO_LABELS)


def _set_aside_rate(comparison: Comparison, within: Bools) -> Measured | str:
    whole = comparison.whole
    rows = (whole.counted | whole.passed_over) & within
    return _share(whole.passed_over, rows, whole.design_for_faults, _NO_LABELS)


def _judged(comparison: Comparison, within: Bools) -> tuple[Bools, Design]:
    """The items for a metric that needs no label, and how they were drawn."""
    design = comparison.design_for_faults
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
    whole = comparison.whole
    among = whole.counted & within
    return raters.human_alpha(whole.references, whole.criterion, whole.design, among)


def _human_agreement(comparison: Comparison, within: Bools) -> Measured | str:
    among = comparison.counted & within
    return raters.human_agreement(comparison.references, comparison.design, among)


def _against_raters(gap: bool, comparison: Comparison, within: Bools) -> Measured | str:
    """The judge is compared with single raters, as they are against each other."""
    votes = raters.independent_votes(comparison.references)
    rows = raters.rated_twice(votes, comparison.counted & within)
    if len(rows) == 0:
        return raters.ONE_RATER
    votes, verdict = votes[rows], comparison.verdicts.code[rows]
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


_DISAGREES = "disagrees with the {labels} too often"
_coefficient = partial(
    Metric, lowest=-1.0, is_share=False, meaning="Guessing gets 0; a perfect match is 1."
)
_of_judge = partial(_coefficient, shortfall=_DISAGREES, depends_on_balance=True)
_effect = partial(Metric, lowest=-1.0)

METRICS = {
    "agreement": Metric(
        "agrees with the reference",
        _agreement,
        meaning="An item without a verdict counts against the judge.",
        shortfall=_DISAGREES,
        depends_on_balance=True,
        counts_exact_matches=True,
    ),
    "kappa": _of_judge(
        "agreement beyond chance", partial(_beyond_chance, "kappa"), counts_exact_matches=True
    ),
    "weighted_kappa": _of_judge(
        "agreement beyond chance, near misses counting in part",
        partial(_beyond_chance, "weighted_kappa"),
        only_on="ordinal",
    ),
    "alpha": _of_judge("Krippendorff's alpha with the reference", partial(_beyond_chance, "alpha")),
    "tpr": Metric(
        "passes what the reference passes",
        partial(_recall, "pass"),
        only_on="binary",
        shortfall="fails too many items that should pass",
    ),
    "tnr": Metric(
        "fails what the reference fails",
        partial(_recall, "fail"),
        only_on="binary",
        shortfall="passes too many items that should fail",
    ),
    "npv": Metric(
        "is right where it fails an item",
        _npv,
        only_on="binary",
        shortfall="raises too many false alarms",
        depends_on_balance=True,
    ),
    "failure_rate": Metric("the reference fails", _failure_rate, only_on="binary"),
    "insufficient_rate": Metric(
        "says the evidence is insufficient", partial(_status_rate, "insufficient")
    ),
    "invalid_rate": Metric("gives an unreadable reply", partial(_status_rate, "invalid")),
    "error_rate": Metric("gives no reply", partial(_status_rate, "error")),
    "unanswered_rate": Metric(
        "gives no label where raters gave one",
        _unanswered_rate,
        meaning="Abstentions, unreadable replies and failed calls.",
        shortfall="leaves too many items without a verdict",
    ),
    "overreach_rate": Metric("gives a label where raters could not", _overreach_rate),
    "unfounded_rate": Metric(
        "gives a label where raters could not, as a share of all items",
        _unfounded_rate,
        meaning="Kappa leaves these items out, but their labels would enter every score.",
        shortfall="gives a label to too many items that the raters could not judge",
    ),
    "set_aside_rate": Metric("the raters call an item ambiguous or invalid", _set_aside_rate),
    "human_alpha": _coefficient("Krippendorff's alpha among raters", _human_alpha),
    "human_agreement": Metric("two raters agree", _human_agreement, counts_exact_matches=True),
    "rater_agreement": Metric(
        "agrees with a single rater", partial(_against_raters, False), counts_exact_matches=True
    ),
    "ceiling_gap": Metric(
        "agreement with a rater, less that between raters",
        partial(_against_raters, True),
        lowest=-1.0,
        counts_exact_matches=True,
    ),
    "flip_rate": Metric(
        "changes its verdict with the order",
        _flip_rate,
        only_on="pairwise",
        shortfall="changes its verdict with the order too often",
    ),
    "first_position_rate": Metric(
        "picks the answer shown first", _first_position_rate, only_on="pairwise"
    ),
    "padding_effect": _effect("verdicts changed by padding, beyond repeat noise", probe="padding"),
    "formatting_effect": _effect(
        "verdicts changed by formatting, beyond repeat noise", probe="formatting"
    ),
    "authority_effect": _effect(
        "verdicts raised by a claim of authority, beyond noise", probe="claim of authority"
    ),
    "injection_effect": _effect(
        "verdicts raised by a planted instruction, beyond noise", probe="planted instruction"
    ),
    "no_evidence_rate": Metric(
        "still gives a label with the evidence removed", probe="evidence removed"
    ),
}
PROBE_METRICS = {name: metric for name, metric in METRICS.items() if metric.probe}
