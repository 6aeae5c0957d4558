"""Scores over time, by the items' own time."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Literal, Self

from judgekit.schema.base import Model
from judgekit.schema.estimate import Estimate
from judgekit.schema.measure import Directed


class Period(Model):
    """One criterion's figures for the items that were made in these days."""

    criterion: str
    start: date
    """In UTC. A week starts on Monday."""
    days: int = 1
    n: int
    """The items of the period, with or without a verdict."""
    raw: Estimate | None = None
    """The judge's own score. Its `n` counts the verdicts."""
    corrected: Estimate | None = None
    """The raters' score: what they would say of the period's items, from their labels on some."""
    labels: int = 0
    """The items of the period that raters labelled."""


class Point(Directed):
    """One place in a criterion's series: a release, a file of traffic, or a period."""

    kind: Literal["release", "traffic"]
    name: str | None = None
    """Of the release or the file. `None` for a period."""
    time: datetime
    """The middle of the items' timestamps; without any, when they were first scored."""
    criterion: str
    category: str | None = None
    system: str | None = None
    raw: Estimate | None = None
    corrected: Estimate | None = None
    raw_series: int | None = None
    corrected_series: int | None = None
    """Figures can be compared only within a series. `None` stands alone."""
    failed: bool = False
    """A candidate that failed its gate, and so is in no series."""
    runs: tuple[str, ...] = ()

    @classmethod
    def of(cls, period: Period, score: Directed, **more: object) -> Self:
        middle = datetime.combine(period.start, time(), UTC) + timedelta(period.days / 2)
        known = {name: getattr(score, name) for name in Directed.model_fields}
        known |= {name: getattr(period, name) for name in ("criterion", "raw", "corrected")}
        return cls.model_validate(known | {"kind": "traffic", "time": middle} | more)

    @property
    def title(self) -> str:
        """What is measured, such as `pass rate`."""
        return f"share of {self.category}" if self.category else self.measure_title
