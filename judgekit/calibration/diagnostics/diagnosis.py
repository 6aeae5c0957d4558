"""All the diagnostics of one judge on one criterion."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from judgekit.calibration.agreement.metrics import PROBE_METRICS
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.diagnostics.behaviour import describe_behaviour
from judgekit.calibration.diagnostics.biases import find_biases
from judgekit.calibration.diagnostics.flagging import (
    FEWEST_ITEMS,
    TOO_LITTLE_DATA,
    Measurement,
    flag,
)
from judgekit.calibration.diagnostics.reliability import measure_reliability
from judgekit.calibration.verdicts import combine_calls
from judgekit.schema.assessment import Diagnostic, Reliability
from judgekit.stats.bootstrap import Measured
from judgekit.stats.means import bounded_mean, proportion

_NO_EVIDENCE = "no_evidence_rate"
# Some items can rightly be judged from common knowledge.
_TOLERATED_WITHOUT_EVIDENCE = 0.1


@dataclass(frozen=True)
class Probed:
    """The calls on a sample of the items: unchanged once more, and after each probe."""

    control: pd.DataFrame
    changed: Mapping[str, pd.DataFrame]


def probe_measurements(comparison: Comparison, probed: Probed) -> Iterator[Measurement]:
    for key, metric in PROBE_METRICS.items():
        yield Measurement(
            key,
            f"Probe: {metric.probe}",
            f"Share of items: {metric.title}. Zero is ideal.",
            _measure(comparison, probed, key),
            neutral=0.0,
            tolerance=_TOLERATED_WITHOUT_EVIDENCE if key == _NO_EVIDENCE else 0.0,
        )


def _measure(comparison: Comparison, probed: Probed, key: str) -> Measured | str:
    if key not in probed.changed:
        return "this probe does not apply to the fields that the rubric shows"
    control, changed = (
        combine_calls(comparison.items, calls, comparison.criterion)
        for calls in (probed.control, probed.changed[key])
    )
    rows = comparison.counted & ~changed.missing
    if rows.sum() < FEWEST_ITEMS:
        return TOO_LITTLE_DATA
    design, first = comparison.design[rows], comparison.verdicts.code[rows]
    if key == _NO_EVIDENCE:
        return proportion(changed.code[rows] < len(comparison.criterion.labels), design)
    excess = (changed.code[rows] != first).astype(np.float64) - (control.code[rows] != first)
    return bounded_mean(excess, -1.0, 1.0, design)


@dataclass(frozen=True)
class Diagnosis:
    diagnostics: tuple[Diagnostic, ...]
    reliability: Reliability | None
    probes: dict[str, Measured | str]
    """The figures that a gate may name."""


def diagnose(
    comparison: Comparison, model: str, criteria: int = 1, probed: Probed | None = None
) -> Diagnosis:
    """`model` is the judge's; `criteria` is how many share the chance of a false flag."""
    probes = list(probe_measurements(comparison, probed)) if probed else []
    measurements = [*find_biases(comparison, model), *describe_behaviour(comparison), *probes]
    return Diagnosis(
        flag(measurements, criteria),
        measure_reliability(comparison),
        {measurement.key: measurement.measured for measurement in probes},
    )
