"""What speaks against one criterion's result, beyond its checks."""

from collections.abc import Sequence

import numpy as np

from judgekit.calibration.agreement.metrics import METRICS, is_share, measure
from judgekit.calibration.agreement.raters import LEAST_RATER_ALPHA, too_noisy
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.estimates import FEWEST_ITEMS
from judgekit.calibration.gate.thresholds import for_sampling
from judgekit.calibration.outcome_codes import outcomes
from judgekit.calibration.slices import FEW_GROUPS
from judgekit.schema.assessment import GateCheck
from judgekit.schema.findings import Finding, decide
from judgekit.schema.gate import Gate
from judgekit.stats.association import difference_of
from judgekit.stats.bootstrap import Measured
from judgekit.stats.means import proportion

IN_DOUBT = "raters_in_doubt"
_LEAST_TO_LOOK_BALANCED = 20
_BALANCE_TOLERANCE = 0.01
_MANY_CONTESTED = 0.1
_MANY_SET_ASIDE = 0.1
_FEW_LEFT_OUT = 0.01
_UNLIKE_THE_REST = 0.05


def gate_findings(
    comparison: Comparison, gate: Gate, checks: Sequence[GateCheck]
) -> tuple[Finding, ...]:
    """What the labels alone can tell is taken from all of them, also after an early stop."""
    found = (
        _noisy_raters(comparison),
        _few_groups(comparison.whole),
        _many_contested(comparison.whole),
        _many_set_aside(comparison.whole, gate, checks),
        _unsampled_verdicts(comparison),
        _looks_balanced(comparison, gate),
        _weak_gate(gate, checks),
    )
    return tuple(filter(None, found))


def _weak_gate(gate: Gate, checks: Sequence[GateCheck]) -> Finding | None:
    if not (gate.min or gate.max):
        return Finding.blocker("empty_gate", "The gate sets no threshold, so nothing can pass it.")
    floors = (each for each in checks if each.side == "min" and each.decision == "pass")
    if any(each.threshold <= 0 and not is_share(each.metric) for each in floors):
        message = "The gate is set so low that a judge which guesses could pass it."
        return Finding.warning("low_gate", message)
    return None


def _looks_balanced(comparison: Comparison, gate: Gate) -> Finding | None:
    """Labels that are half and half may be so by luck, so that alone does not block."""
    whole = comparison.whole
    if whole.is_declared or whole.criterion.kind != "binary" or whole.weights is not None:
        return None
    fails, passes = np.bincount(whole.references.code[whole.counted], minlength=2)[:2]
    total = fails + passes
    # A random sample of an even population is seldom closer to even than this.
    tolerance = max(1, min(2 * _BALANCE_TOLERANCE * total, np.sqrt(total) / 4))
    if total < _LEAST_TO_LOOK_BALANCED or abs(passes - fails) > tolerance:
        return None
    figure = f"{passes:,} pass, {fails:,} fail"
    doubt = _doubt_if_balanced(comparison, gate)
    return (Finding.blocker if doubt else Finding.warning)(
        "labels_look_balanced",
        f'The labels of "{whole.criterion.name}" look balanced ({figure}){doubt}. If picked that '
        "way, kappa reads too high: give --sampling by-label, or else random.",
        figure=figure,
    )


def _doubt_if_balanced(comparison: Comparison, gate: Gate) -> str:
    """A clause on what else in the run makes the balance matter. Empty if nothing does."""
    least = gate.min or {}
    if not any(METRICS[name].depends_on_balance for name in least):
        return ""
    passed = comparison.verdicts.code == comparison.criterion.labels.index("pass")
    sides = comparison.counted, comparison.whole.judged_unlabelled
    if all(rows.any() for rows in sides):
        rates = (proportion(passed[rows], comparison.design[rows]).estimate() for rows in sides)
        low, high = difference_of(*rates).bounds()
        if max(low, -high) > _UNLIKE_THE_REST:
            return ", and the verdicts on the unlabelled items are not"
    by_label = for_sampling(least, comparison.criterion, "by-label")
    for name, rate in measure(comparison, by_label.keys() - least.keys()).items():
        if isinstance(rate, Measured) and rate.value < by_label[name]:
            return f", and {name} is below the {by_label[name]:g} that such a set needs"
    return ""


def _noisy_raters(comparison: Comparison) -> Finding | None:
    alpha = measure(comparison, ["human_alpha"])["human_alpha"]
    if isinstance(alpha, str) or alpha.value >= LEAST_RATER_ALPHA:
        return None
    figure = f"alpha {alpha.estimate().beside(LEAST_RATER_ALPHA)}"
    said = f"agree too little to certify anything: {figure}, needs {LEAST_RATER_ALPHA}."
    if too_noisy(alpha):
        return Finding.blocker("noisy_raters", f"The raters {said}", figure=figure)
    # On a handful of items, one disagreement takes alpha to zero.
    level = Finding.blocker if alpha.n >= FEWEST_ITEMS else Finding.warning
    whole = comparison.whole
    has_singles = (whole.references.votes[whole.counted].sum(axis=1) == 1).any()
    fix = "Have a second rater label more items" if has_singles else "Sharpen the rubric"
    return level(IN_DOUBT, f"The raters may {said} {fix}.", figure=figure)


def _few_groups(comparison: Comparison) -> Finding | None:
    sizes = comparison.design[comparison.counted].group_sizes
    if sizes is None or len(sizes) >= FEW_GROUPS:
        return None
    return Finding.warning(
        "few_groups",
        f"The labelled items come from fewer than {FEW_GROUPS} groups ({len(sizes)}), so the "
        "intervals are wide. Narrower ones take items from more groups.",
        groups=len(sizes),
    )


def _many_contested(comparison: Comparison) -> Finding | None:
    contested = comparison.references.contested[comparison.counted]
    if contested.sum() <= _MANY_CONTESTED * len(contested):
        return None
    return Finding.warning(
        "contested_labels",
        f"The raters split evenly on {contested.sum():,} of {len(contested):,} items, whose label "
        "was drawn by lot. `judgekit labels check` lists them.",
        figure=f"{contested.sum():,}",
    )


def _many_set_aside(
    comparison: Comparison, gate: Gate, checks: Sequence[GateCheck]
) -> Finding | None:
    """The hard items are those that a judge gets wrong. It is off with the default caps."""
    caps, aside = gate.max or {}, comparison.passed_over
    if not caps or "set_aside_rate" in caps or not aside.any():
        return None
    rows, weights = aside | comparison.counted, comparison.weights
    # A draw favours the items that decide kappa, so their plain share counts too.
    weighted = np.average(aside[rows], weights=None if weights is None else weights[rows])
    if max(aside[rows].mean(), weighted) <= _MANY_SET_ASIDE:
        return None
    return (Finding.blocker if decide(checks) == "pass" else Finding.warning)(
        "many_set_aside",
        f"The raters called {aside.sum():,} of {rows.sum():,} items ambiguous or invalid, and the "
        "judge may be wrong on just those. Sharpen the rubric and give them a label, or accept "
        "such a share with --max set_aside_rate=X.",
        items=int(aside.sum()),
    )


def _unsampled_verdicts(comparison: Comparison) -> Finding | None:
    if comparison.sampling != "by-verdict" or comparison.weights is not None:
        return None
    code = comparison.verdicts.code
    left_out = comparison.judged & ~np.isin(code, code[comparison.counted])
    if not left_out.any():
        return None
    names = " or ".join(outcomes(comparison.criterion)[each] for each in np.unique(code[left_out]))
    matters = left_out.sum() > _FEW_LEFT_OUT * comparison.judged.sum()
    return (Finding.blocker if matters else Finding.warning)(
        "unlabelled_verdict",
        f"No labelled item has the verdict {names}, so agreement leaves out the "
        f"{left_out.sum():,} items that do. Label some of them.",
        items=int(left_out.sum()),
    )
