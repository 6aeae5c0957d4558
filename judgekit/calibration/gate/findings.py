"""What speaks against one criterion's result, beyond its checks."""

from collections.abc import Sequence

import numpy as np

from judgekit.calibration.agreement.metrics import METRICS, is_share
from judgekit.calibration.agreement.raters import LEAST_RATER_ALPHA, too_noisy
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.outcome_codes import outcomes
from judgekit.calibration.slices import FEW_GROUPS
from judgekit.schema.assessment import GateCheck
from judgekit.schema.findings import Finding
from judgekit.schema.gate import Gate
from judgekit.stats.bootstrap import Measured

_LEAST_TO_LOOK_BALANCED = 20
_BALANCE_TOLERANCE = 0.01
_MANY_CONTESTED = 0.1
# From this many groups on, intervals hold even where groups differ far more than is assumed.
_ENOUGH_GROUPS = 50
_CLEARLY_MORE = 1.25


def gate_findings(
    comparison: Comparison, gate: Gate, checks: Sequence[GateCheck], rater_alpha: Measured | str
) -> tuple[Finding, ...]:
    found = (
        _noisy_raters(rater_alpha),
        _few_groups(comparison),
        _many_contested(comparison),
        _unsampled_verdicts(comparison),
        _gate_depends_on_balance(comparison, gate),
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


def balance_warning(comparison: Comparison) -> Finding | None:
    """A warning if the labels of a set with undeclared sampling look picked to be half and half."""
    codes = comparison.references.code[comparison.counted]
    if comparison.criterion.kind != "binary" or comparison.weights is not None:
        return None
    fails, passes = np.bincount(codes, minlength=2)[:2]
    total = fails + passes
    # A random sample of an even population is seldom closer to even than this.
    tolerance = max(1, min(2 * _BALANCE_TOLERANCE * total, np.sqrt(total) / 4))
    if total < _LEAST_TO_LOOK_BALANCED or abs(passes - fails) > tolerance:
        return None
    return Finding.warning(
        "labels_look_balanced",
        f'The labels of "{comparison.criterion.name}" look balanced ({passes:,} pass, {fails:,} '
        "fail). If picked that way, kappa reads too high: give --sampling by-label, or else "
        "random.",
        figure=f"{passes:,} pass, {fails:,} fail",
    )


def _noisy_raters(alpha: Measured | str) -> Finding | None:
    if isinstance(alpha, str) or alpha.value >= LEAST_RATER_ALPHA:
        return None
    figure = f"alpha {alpha.estimate()}"
    said = f"agree too little to certify anything: {figure}, needs {LEAST_RATER_ALPHA}."
    if too_noisy(alpha):
        return Finding.blocker("noisy_raters", f"The raters {said}", figure=figure)
    message = f"The raters may {said} Label more items twice."
    return Finding.warning("raters_in_doubt", message, figure=figure)


def _few_groups(comparison: Comparison) -> Finding | None:
    design = comparison.design.unweighted[comparison.counted]
    if design.groups is None or design.group_sizes is None:
        return None
    count = len(design.group_sizes)
    if count < FEW_GROUPS:
        return Finding.warning(
            "few_groups",
            f"The labelled items come from fewer than {FEW_GROUPS} groups ({count}), too few to "
            "tell how much groups differ. Label items from more groups.",
            groups=count,
        )
    agrees = comparison.agrees[comparison.counted]
    residuals = agrees - agrees.mean()
    between = np.square(np.bincount(design.groups, residuals)).sum()
    assumed = design.adverse_weight * (residuals @ residuals)
    if count >= _ENOUGH_GROUPS or between <= _CLEARLY_MORE * assumed:
        return None
    return Finding.warning(
        "errors_cluster",
        f"The judge's mistakes bunch in some of the {count} groups, so the intervals may be too "
        f"narrow. Label items from {_ENOUGH_GROUPS} groups or more.",
        groups=count,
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


def _unsampled_verdicts(comparison: Comparison) -> Finding | None:
    if comparison.sampling != "by-verdict" or comparison.weights is not None:
        return None
    code = comparison.verdicts.code
    left_out = comparison.judged & ~np.isin(code, code[comparison.counted])
    if not left_out.any():
        return None
    names = " or ".join(outcomes(comparison.criterion)[each] for each in np.unique(code[left_out]))
    return Finding.warning(
        "unlabelled_verdict",
        f"No labelled item has the verdict {names}, so agreement leaves out the "
        f"{left_out.sum():,} items that do. Label some of them.",
        items=int(left_out.sum()),
    )


def _gate_depends_on_balance(comparison: Comparison, gate: Gate) -> Finding | None:
    gated = sorted(name for name in gate.min or {} if METRICS[name].depends_on_balance)
    if comparison.sampling != "by-label" or not gated:
        return None
    return Finding.warning(
        "gate_depends_on_balance",
        f"The set was balanced by label, so the gated {' and '.join(gated)} can read higher here "
        "than on real traffic.",
    )
