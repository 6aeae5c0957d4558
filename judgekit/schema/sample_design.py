"""How a round of labels was drawn."""

from datetime import datetime

from judgekit.schema.base import Model, Stored
from judgekit.schema.rubric import Rubric


class Stratum(Model):
    """Items that had the same chance of being drawn. `None` where that did not divide them."""

    system: str | None = None
    verdict: str | None = None
    items: tuple[str, ...]
    """All their ids, those that were labelled already included."""
    drawn: tuple[str, ...]


class SampleDesign(Stored):
    """One round of `labels sample`: what it takes to weight its labels."""

    id: str
    created: datetime
    dataset: str
    sheet: str
    """The sheet's file name."""
    judge: str | None = None
    seed: int
    split: str | None = None
    """The side that was asked for, if any."""
    labelled_before: int
    strata: tuple[Stratum, ...]
    hard_cases: tuple[str, ...] = ()
    """On the sheet too, but in no stratum."""
    rubric: Rubric | None = None
    """The sheet's, for serving the same items where the dataset names none."""

    @property
    def drawn(self) -> list[str]:
        return [id_ for stratum in self.strata for id_ in stratum.drawn]
