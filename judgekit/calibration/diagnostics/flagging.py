"""A diagnostic before it is known how many others share its error rate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from judgekit.calibration.estimates import estimate_of
from judgekit.schema.assessment import Diagnostic
from judgekit.schema.rubric import Criterion
from judgekit.stats.bootstrap import Floats, Ints, Measured

# The chance that a fair judge is flagged by any diagnostic, in either direction. Flagged slices
# are another chance of a false alarm, and the two together stay under 5%.
_FALSE_FLAGS = 0.02
MOST_POINTS = 11


@dataclass(frozen=True)
class Measurement:
    key: str
    title: str
    meaning: str
    measured: Measured | str
    """Text is the reason why it could not be measured."""
    neutral: float | None = None
    tolerance: float = 0.0
    """How far from neutral is not worth a flag."""
    corroboration: Measured | None = None
    """A second statistic that must lie on the same side of neutral for a flag."""


def flag(measurements: Sequence[Measurement], criteria: int) -> tuple[Diagnostic, ...]:
    """Flag what lies off neutral, with Bonferroni's correction over measurements and criteria."""
    tested = sum(f.neutral is not None and isinstance(f.measured, Measured) for f in measurements)
    tail = _FALSE_FLAGS / 2 / max(tested * criteria, 1)
    return tuple(
        Diagnostic(
            key=measurement.key,
            title=measurement.title,
            meaning=measurement.meaning,
            estimate=estimate_of(measurement.measured),
            reason=measurement.measured if isinstance(measurement.measured, str) else None,
            neutral=measurement.neutral,
            flagged=_is_off_neutral(measurement, tail),
        )
        for measurement in measurements
    )


def _is_off_neutral(measurement: Measurement, tail: float) -> bool:
    if measurement.neutral is None or isinstance(measurement.measured, str):
        return False
    statistics = [measurement.measured, *filter(None, [measurement.corroboration])]
    lows, highs = zip(*(statistic.bounds(tail) for statistic in statistics), strict=True)
    above, below = (
        measurement.neutral + measurement.tolerance,
        measurement.neutral - measurement.tolerance,
    )
    return bool(min(lows) > above or max(highs) < below)


def short_scale(criterion: Criterion) -> tuple[Ints, Floats]:
    """Each label's point on a scale of at most 11 points, and what each point is worth.

    Tables of draws grow with the square of a scale, so one of 0 to 100 is read in tenths.
    """
    values = np.array(criterion.values)
    points = np.arange(len(values)) * min(len(values), MOST_POINTS) // len(values)
    return points, np.bincount(points, values) / np.bincount(points)
