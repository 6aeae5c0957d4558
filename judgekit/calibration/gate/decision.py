"""Holding a judge's bounds against the gate."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Literal

import numpy as np

from judgekit.calibration.agreement.metrics import PROBE_METRICS, measure
from judgekit.calibration.agreement.probe_effects import Probed, probe_effect
from judgekit.calibration.agreement.raters import LEAST_RATER_ALPHA, too_noisy
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.gate.replay import Limit, Replay, is_bet_on
from judgekit.calibration.gate.sequential import Method
from judgekit.calibration.gate.thresholds import MOST_UNFOUNDED
from judgekit.calibration.outcome_codes import status_code
from judgekit.calibration.slices import slice_columns
from judgekit.schema.assessment import GateCheck
from judgekit.schema.base import updated
from judgekit.schema.findings import GateDecision
from judgekit.schema.gate import Gate
from judgekit.stats.bootstrap import TAIL, Bools, Measured
from judgekit.stats.means import clopper_pearson

NOISY_RATERS = (
    "the raters agree too little with each other to certify anything. Sharpen the rubric, "
    "go through their disagreements with `judgekit labels check`, and label again"
)
_NOT_PROBED = "it was not measured: add --probe"
_OTHER_SCALE = "it is not measured on this scale"


@dataclass(frozen=True)
class Threshold:
    """One threshold, and what was measured for it."""

    metric: str
    side: Literal["min", "max"]
    value: float
    measured: Measured | str
    slice: str | None = None

    @property
    def limit(self) -> Limit:
        return Limit(self.metric, self.side, self.value)


@dataclass(frozen=True)
class _Part:
    """Items that must meet the whole gate: all of them, or a slice that it names."""

    name: str | None
    rows: Bools
    empty: str | None = None
    """Why nothing can be measured here."""


def gate_checks(
    comparison: Comparison,
    gate: Gate,
    alpha: float,
    probed: Probed | None = None,
    criteria: int = 1,
    known: Mapping[str, Measured | str] = {},
    method: Method | None = None,
) -> tuple[GateCheck, ...]:
    """Every check of a resolved gate. `known` has what is measured already, on all the items.

    A pass needs every check, so each may spend `alpha`. A fail needs one, so they share it.
    """
    thresholds = list_thresholds(comparison, gate, known, probed)
    fail_alpha = shared_fail_alpha(alpha, max(len(thresholds), 1) * criteria)
    checks = [_check(threshold, alpha, fail_alpha) for threshold in thresholds]
    if method and (replay := method.replays.get(comparison.criterion.name)):
        levels = method.test_alpha(alpha), method.test_alpha(fail_alpha)
        for place, threshold in enumerate(thresholds):
            tested = _bet_check(checks[place], threshold, replay, *levels)
            if not (method.is_handed_over and tested.decision == "inconclusive"):
                checks[place] = tested
    caps = {c.slice: c for c in checks if (c.metric, c.side) == ("unanswered_rate", "max")}
    for part in _parts(comparison, gate):
        if (cap := caps.get(part.name)) and cap.decision != "fail":
            checks += _skipped_labels(comparison, part, cap, fail_alpha)
        raters = _measure_part(comparison, part, ["human_alpha"], known)["human_alpha"]
        if too_noisy(raters):
            floor = Threshold("human_alpha", "min", LEAST_RATER_ALPHA, raters, part.name)
            # That the raters fall short is no finding against the judge.
            check = _check(floor, alpha, alpha)
            checks.append(updated(check, decision="inconclusive", reason=NOISY_RATERS))
    return tuple(checks)


def decide_threshold(
    measured: Measured,
    side: Literal["min", "max"],
    threshold: float,
    alpha: float = TAIL,
    fail_alpha: float = TAIL,
) -> GateDecision:
    """`alpha` is the chance of a false pass, and `fail_alpha` that of a false fail."""
    low, high = measured.bounds(alpha)
    clears = low >= threshold if side == "min" else high <= threshold
    if clears:
        return "pass"
    low, high = measured.bounds(fail_alpha)
    falls_short = high < threshold if side == "min" else low > threshold
    return "fail" if falls_short else "inconclusive"


def list_thresholds(
    comparison: Comparison,
    gate: Gate,
    known: Mapping[str, Measured | str] = {},
    probed: Probed | None = None,
) -> list[Threshold]:
    """Each threshold on all the items, and again on each slice that the gate names."""
    thresholds = []
    for part in _parts(comparison, gate):
        least, most = gate.min or {}, _caps(comparison, gate, part)
        found = _measure_part(comparison, part, [*least, *most], known, probed)
        thresholds += [Threshold(key, "min", least[key], found[key], part.name) for key in least]
        thresholds += [Threshold(key, "max", most[key], found[key], part.name) for key in most]
    return thresholds


def list_limits(comparison: Comparison, gate: Gate) -> list[Limit]:
    """Each threshold on all the items, without measuring anything."""
    most = _caps(comparison, gate, next(_parts(comparison, gate)))
    floors = [Limit(metric, "min", value) for metric, value in (gate.min or {}).items()]
    return floors + [Limit(metric, "max", value) for metric, value in most.items()]


def _parts(comparison: Comparison, gate: Gate) -> Iterator[_Part]:
    yield _Part(None, np.ones(len(comparison.items), dtype=np.bool_))
    for column, values in gate.slices.items():
        cells = slice_columns(comparison.items, [column])[column]
        for value in values:
            rows = (cells == value).to_numpy()
            has_labels = (rows & comparison.counted).any()
            empty = None if has_labels else f'no labelled item has {column} "{value}"'
            yield _Part(f"{column}={value}", rows, empty)


def _caps(comparison: Comparison, gate: Gate, part: _Part) -> dict[str, float]:
    """Kappa leaves out the items that raters could not judge, so those bring a cap of their own.

    It is off with the other default cap, and gives way to the gate's own on such verdicts.
    """
    caps, whole = gate.max or {}, comparison.whole
    insufficient = whole.references.code == status_code("insufficient", whole.criterion)
    is_default = "unanswered_rate" in caps and not {"unfounded_rate", "overreach_rate"} & {*caps}
    if is_default and (insufficient & whole.counted & part.rows).any():
        return caps | {"unfounded_rate": MOST_UNFOUNDED}
    return caps


def _measure_part(
    comparison: Comparison,
    part: _Part,
    names: Sequence[str],
    known: Mapping[str, Measured | str],
    probed: Probed | None = None,
) -> dict[str, Measured | str]:
    if part.empty:
        return dict.fromkeys(names, part.empty)
    found = {} if part.name else dict(known)
    missing = [name for name in names if name not in found]
    for name in PROBE_METRICS.keys() & missing:
        found[name] = probe_effect(comparison, probed, name, part.rows) if probed else _NOT_PROBED
    return dict.fromkeys(names, _OTHER_SCALE) | found | measure(comparison, missing, part.rows)


def _skipped_labels(
    comparison: Comparison, part: _Part, cap: GateCheck, fail_alpha: float
) -> Iterator[GateCheck]:
    """Kappa is over answered items, so a judge could pass by skipping those of one label.

    A label is checked only once it is shown to be over the cap: a rare one never could be shown
    to be under it. That level is fixed, or each further look would make it easier to get by.
    While items are yet to be judged, it is also checked if they could show it to be over.
    """
    labels, whole = comparison.criterion.labels, comparison.whole
    skipped = comparison.counted & (comparison.verdicts.code >= len(labels))
    in_doubt = part.rows & (skipped | (whole.counted & ~comparison.counted))
    reference, tail = whole.references.code, TAIL / len(labels)
    for code in np.unique(reference[in_doubt & (reference < len(labels))]):
        rows = part.rows & whole.counted & (reference == code)
        rate = measure(comparison, ["unanswered_rate"], rows)["unanswered_rate"]
        name = ", ".join(filter(None, [part.name, f"reference={labels[code]}"]))
        threshold = Threshold("unanswered_rate", "max", cap.threshold, rate, name)
        if isinstance(rate, Measured) and rate.bounds(tail)[0] > cap.threshold:
            yield _check(threshold, TAIL, fail_alpha / len(labels))
        elif unjudged := int((rows & ~comparison.counted).sum()):
            total = int(rows.sum())
            highest = rate.bounds(cap.alpha)[1] if isinstance(rate, Measured) else 1.0
            most = min(ceil(highest * total), int((rows & skipped).sum()) + unjudged)
            if clopper_pearson(most, total).bounds(tail)[0] > cap.threshold:
                yield _check(threshold, cap.alpha, fail_alpha / len(labels))


def shared_fail_alpha(alpha: float, checks: int) -> float:
    """Twice `alpha` in all, so that the default gate fails just where its intervals show it to."""
    return alpha * min(1, 2 / checks)


def _check(threshold: Threshold, alpha: float, fail_alpha: float) -> GateCheck:
    decision: GateDecision = "inconclusive"
    measured, bounds, estimate, reason = threshold.measured, None, None, None
    if isinstance(measured, str):
        reason = measured
    else:
        near = int(threshold.side == "max")
        bounds = measured.bounds(alpha)[near], measured.bounds(fail_alpha)[1 - near]
        estimate = measured.estimate()
        decision = decide_threshold(measured, threshold.side, threshold.value, alpha, fail_alpha)
        if decision == "inconclusive" and not estimate.low <= threshold.value <= estimate.high:
            reason = (
                "the 95% interval lies to one side of the threshold, but not far enough for the "
                "number of judges, looks and thresholds tried"
            )
    return GateCheck(
        metric=threshold.metric,
        side=threshold.side,
        threshold=threshold.value,
        bound=bounds[0] if bounds else None,
        other_bound=bounds[1] if bounds else None,
        alpha=alpha,
        decision=decision,
        estimate=estimate,
        slice=threshold.slice,
        reason=reason,
    )


def _bet_check(
    usual: GateCheck, threshold: Threshold, replay: Replay, alpha: float, fail_alpha: float
) -> GateCheck:
    """The check as the test decides it, if it is one that the test bets on."""
    if not (is_bet_on(threshold.metric, threshold.slice) and usual.estimate):
        return usual
    asked = threshold.limit, usual.estimate.value, alpha, fail_alpha
    bound, other_bound = replay.bounds(*asked)[:: 1 if threshold.side == "min" else -1]
    return updated(
        usual,
        decision=replay.decide(*asked),
        bound=bound,
        other_bound=other_bound,
        alpha=alpha,
        reason=None,
        method="betting",
    )
