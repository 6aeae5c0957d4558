"""The gate: thresholds on metrics."""

from pydantic import field_validator

from judgekit.schema.base import Settings
from judgekit.schema.tables import plain_header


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
