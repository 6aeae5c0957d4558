"""A score over a day or a week of items, by the items' own time."""

from datetime import date

from judgekit.schema.base import Model
from judgekit.schema.estimate import Estimate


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
