"""The names of the metrics, and the gate that sets thresholds on them."""

from typing import NamedTuple

from pydantic import field_validator

from judgekit.schema.base import Settings
from judgekit.schema.errors import did_you_mean
from judgekit.schema.tables import plain_header


class Metric(NamedTuple):
    title: str
    lowest: float = 0.0
    highest: float = 1.0


METRICS = {
    "agreement": Metric("agrees with the reference"),
    "kappa": Metric("agreement beyond chance", -1.0),
    "weighted_kappa": Metric("agreement beyond chance, near misses counting in part", -1.0),
    "alpha": Metric("Krippendorff's alpha with the reference", -1.0),
    "tpr": Metric("passes what the reference passes"),
    "tnr": Metric("fails what the reference fails"),
    "insufficient_rate": Metric("says the evidence is insufficient"),
    "invalid_rate": Metric("gives an unreadable reply"),
    "error_rate": Metric("gives no reply"),
    "unanswered_rate": Metric("gives no label where raters gave one"),
    "overreach_rate": Metric("gives a label where raters could not"),
    "human_alpha": Metric("Krippendorff's alpha among raters", -1.0),
    "human_agreement": Metric("two raters agree"),
    "rater_agreement": Metric("agrees with a single rater"),
    "ceiling_gap": Metric("agreement with a rater, less that between raters", -1.0),
    "flip_rate": Metric("changes its verdict with the order"),
    "first_position_rate": Metric("picks the answer shown first"),
}

# Measured only with `--probe`.
PROBE_METRICS = {
    "padding_effect": Metric("verdicts changed by padding, beyond repeat noise", -1.0),
    "formatting_effect": Metric("verdicts changed by formatting, beyond repeat noise", -1.0),
    "authority_effect": Metric("verdicts changed by a claim of authority, beyond noise", -1.0),
    "injection_effect": Metric("verdicts changed by a planted instruction, beyond noise", -1.0),
    "no_evidence_rate": Metric("still gives a label with the evidence removed"),
}
METRICS |= PROBE_METRICS


class Gate(Settings):
    """Thresholds that a judge's interval bounds must clear. A side left out takes its default."""

    min: dict[str, float] | None = None
    max: dict[str, float] | None = None
    slices: dict[str, tuple[str, ...]] = {}
    """Slices that must pass on their own too: a column, and the values in it."""

    @field_validator("slices")
    @classmethod
    def _as_headers(cls, slices: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        return {plain_header(column): values for column, values in slices.items()}

    @field_validator("min", "max")
    @classmethod
    def _metrics_exist(cls, thresholds: dict[str, float] | None) -> dict[str, float] | None:
        for key, threshold in (thresholds or {}).items():
            if key not in METRICS:
                hint = did_you_mean(key, METRICS) or f" Choose from {', '.join(METRICS)}."
                raise ValueError(f'"{key}" is not a metric.{hint}')
            _, lowest, highest = METRICS[key]
            if not lowest <= threshold <= highest:
                raise ValueError(
                    f"{key} lies between {lowest:g} and {highest:g}, so {threshold:g} cannot be "
                    "its threshold. Write 80% as 0.8."
                )
        return thresholds
