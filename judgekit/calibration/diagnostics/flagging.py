"""A diagnostic before it is known how many others share its error rate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from judgekit.calibration.estimates import estimate_of
from judgekit.schema.rubric import Criterion
from judgekit.schema.validation import Diagnostic
from judgekit.stats.bootstrap import Floats, Ints, Measured

FEWEST_ITEMS = 10
TOO_LITTLE_DATA = f"too little data: needs {FEWEST_ITEMS} items of each kind compared"
# The chance that a fair judge is flagged by any diagnostic, in either direction. Flagged slices
# are another chance of a false alarm, and the two together stay under 5%.
_FALSE_FLAGS = 0.02
MOST_POINTS = 11


@dataclass(frozen=True)
class Finding:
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


def flag(findings: Sequence[Finding], criteria: int) -> tuple[Diagnostic, ...]:
    """Flag what lies off neutral, with Bonferroni's correction over findings and criteria."""
    tested = sum(f.neutral is not None and isinstance(f.measured, Measured) for f in findings)
    tail = _FALSE_FLAGS / 2 / max(tested * criteria, 1)
    return tuple(
        Diagnostic(
            key=finding.key,
            title=finding.title,
            meaning=finding.meaning,
            estimate=estimate_of(finding.measured),
            reason=finding.measured if isinstance(finding.measured, str) else None,
            neutral=finding.neutral,
            flagged=_is_off_neutral(finding, tail),
        )
        for finding in findings
    )


def _is_off_neutral(finding: Finding, tail: float) -> bool:
    if finding.neutral is None or isinstance(finding.measured, str):
        return False
    statistics = [finding.measured, *filter(None, [finding.corroboration])]
    lows, highs = zip(*(statistic.bounds(tail) for statistic in statistics), strict=True)
    above, below = finding.neutral + finding.tolerance, finding.neutral - finding.tolerance
    return bool(min(lows) > above or max(highs) < below)


def short_scale(criterion: Criterion) -> tuple[Ints, Floats]:
    """For each label a point on a scale of at most 11, and what each such point is worth.

    Tables of draws grow with the square of a scale, so one of 0 to 100 is read in tenths.
    """
    values = np.array(criterion.values)
    points = np.arange(len(values)) * min(len(values), MOST_POINTS) // len(values)
    return points, np.bincount(points, values) / np.bincount(points)
