"""How a round of labels was drawn."""

from datetime import datetime
from typing import Self

from pydantic import model_validator

from judgekit.schema.base import Model, Stored, digest, now, updated
from judgekit.schema.rubric import Rubric


class Stratum(Model):
    """Items that had the same chance of being drawn. `None` where that did not divide them."""

    system: str | None = None
    verdict: str | None = None
    items: tuple[str, ...]
    """All their ids, those that were labelled already included."""
    drawn: tuple[str, ...]
    verdicts: tuple[str, ...] = ()
    """In a betting test, all that its items share, such as a verdict for each criterion."""


class DrawRound(Model):
    """Draws of a betting test that were made together, before any of their labels was seen."""

    chances: tuple[float, ...]
    """Of each stratum of the design. One that is emptied leaves its chance to the others."""
    items: tuple[str, ...]
    """In the order drawn, which is the order in which their labels enter the test."""


class TestPart(Model):
    """The part of a betting test that one design holds."""

    goal: str
    """What is being decided, such as `certify`."""
    criteria: tuple[str, ...] = ()
    follows: str | None = None
    """The design that holds the draws before these."""
    pool: str = ""
    """A digest of the pool that the test began on."""
    random_part: bool = False
    """The pool is a random part of the dataset, so that more of it is more of the same."""
    taken: tuple[str, ...] = ()
    """Items of the pool that could not be drawn, being labelled or on another sheet."""
    outside: int = 0
    """How many items had labels that the test did not draw."""
    rounds: tuple[DrawRound, ...] = ()
    ran_out: bool = False
    """A stratum that the test needs is empty. Anything else that was drawn is not in the test."""

    @property
    def items(self) -> list[str]:
        return [id_ for each in self.rounds for id_ in each.items]


class RaterSheet(Model):
    """One named rater's share of a round."""

    rater: str
    sheet: str
    items: tuple[str, ...]


class SampleDesign(Stored):
    """One round of `labels sample`: what it takes to weight its labels."""

    id: str
    created: datetime
    dataset: str
    sheet: str
    """The sheet's file name. Empty where the items were drawn for the page."""
    judge: str | None = None
    seed: int
    split: str | None = None
    """The side that was asked for, if any."""
    labelled_before: int
    strata: tuple[Stratum, ...]
    hard_cases: tuple[str, ...] = ()
    """On the sheet too, but in no stratum."""
    unanswered: tuple[str, ...] = ()
    """Likewise: items on which a score had no verdict. Their labels fill those gaps."""
    rubric: Rubric | None = None
    """The sheet's, for serving the same items where the dataset names none."""
    again: tuple[str, ...] = ()
    """Items of earlier rounds that are on the sheet too: never labelled, or for a second rater."""
    raters: tuple[RaterSheet, ...] = ()
    test: TestPart | None = None
    look: int | None = None
    """Which look at the gate these labels are for. All the draws of a test are one."""

    @model_validator(mode="after")
    def _draws_fit_strata(self) -> Self:
        if self.test and not (
            {*self.drawn}.issuperset(self.test.items)
            and all(len(each.chances) == len(self.strata) for each in self.test.rounds)
        ):
            raise ValueError("the draws of its test do not fit its strata")
        return self

    @classmethod
    def unbegun(cls, dataset: str = "", seed: int = 0, **known: object) -> Self:
        """A design that has drawn nothing yet, and so has no id."""
        blank = cls(
            id="", created=now(), dataset=dataset, sheet="", seed=seed, labelled_before=0, strata=()
        )
        return updated(blank, **known)

    @property
    def drawn(self) -> list[str]:
        return [id_ for stratum in self.strata for id_ in stratum.drawn]

    @property
    def on_sheet(self) -> list[str]:
        """In the order in which to label them."""
        return [*self.again, *self.in_order, *self.hard_cases, *self.unanswered]

    @property
    def in_order(self) -> list[str]:
        """The drawn items as they are to be labelled: the test's in its order, then at random."""
        first = self.test.items if self.test else []
        return first + sorted({*self.drawn} - {*first}, key=lambda id_: digest([self.id, id_]))
