"""All the diagnostics of one judge on one criterion."""

from dataclasses import dataclass

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.diagnostics.behaviour import describe_behaviour
from judgekit.calibration.diagnostics.biases import find_biases
from judgekit.calibration.diagnostics.flagging import flag
from judgekit.calibration.diagnostics.probes import Probed, probe_measurements
from judgekit.calibration.diagnostics.reliability import measure_reliability
from judgekit.schema.assessment import Diagnostic, Reliability
from judgekit.stats.bootstrap import Measured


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
