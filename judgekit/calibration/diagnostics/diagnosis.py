"""All the diagnostics of one judge on one criterion."""

from collections.abc import Iterator
from dataclasses import dataclass

from judgekit.calibration.agreement.metrics import PROBE_METRICS
from judgekit.calibration.agreement.probe_effects import NO_EVIDENCE, Probed, probe_effect
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.diagnostics.behaviour import describe_behaviour
from judgekit.calibration.diagnostics.biases import find_biases
from judgekit.calibration.diagnostics.flagging import Measurement, flag
from judgekit.calibration.diagnostics.paraphrasing import Rewording
from judgekit.calibration.diagnostics.reliability import measure_reliability
from judgekit.schema.assessment import Diagnostic, Reliability
from judgekit.schema.paraphrases import KINDS

# Some items can rightly be judged from common knowledge.
_TOLERATED_WITHOUT_EVIDENCE = 0.1


def probe_measurements(comparison: Comparison, probed: Probed) -> Iterator[Measurement]:
    for key, metric in PROBE_METRICS.items():
        yield Measurement(
            key,
            f"Probe: {metric.probe}",
            f"As a share: {metric.title}. Zero is ideal.",
            probe_effect(comparison, probed, key),
            neutral=0.0,
            tolerance=_TOLERATED_WITHOUT_EVIDENCE if key == NO_EVIDENCE else 0.0,
        )
    for kind in KINDS if probed.has_paraphraser else ():
        yield Rewording.of(comparison, probed, kind).measurement


@dataclass(frozen=True)
class Diagnosis:
    diagnostics: tuple[Diagnostic, ...]
    reliability: Reliability | None


def diagnose(
    comparison: Comparison, model: str, criteria: int = 1, probed: Probed | None = None
) -> Diagnosis:
    """`model` is the judge's; `criteria` is how many share the chance of a false flag."""
    probes = list(probe_measurements(comparison, probed)) if probed else []
    measurements = [*find_biases(comparison, model), *describe_behaviour(comparison), *probes]
    return Diagnosis(flag(measurements, criteria), measure_reliability(comparison))
