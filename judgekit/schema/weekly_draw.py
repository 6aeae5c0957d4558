"""Monitored items that were drawn for labelling: all that a replay needs, and no item text."""

from typing import Self

from pydantic import Field, model_validator

from judgekit.schema.base import Model, Stored, Time


class PoolStratum(Model):
    verdicts: dict[str, str]
    """By criterion: the label or status that its items share."""
    size: int = Field(gt=0)
    chance: float = Field(gt=0)
    used_up: bool = False
    """It had too few items, so that some were drawn again."""


class DrawnItem(Model):
    id: str
    time: Time
    stratum: int = Field(ge=0)


class DrawnUnder(Model):
    """The certificate of one criterion at the time."""

    fingerprint: str
    validation: str
    """A digest of the labels that it rested on."""


class DrawnSheet(Model):
    file: str
    items: tuple[str, ...]


class WeeklyDraw(Stored):
    id: str
    created: Time
    start: Time
    until: Time
    """The times of the pool's first item and of its last."""
    certificates: dict[str, DrawnUnder]
    strata: tuple[PoolStratum, ...]
    design_effect: float = 1.0
    items: tuple[DrawnItem, ...] = Field(min_length=1)
    """In the order drawn."""
    sheets: tuple[DrawnSheet, ...] = ()

    @model_validator(mode="after")
    def _fits_strata(self) -> Self:
        if max(each.stratum for each in self.items) >= len(self.strata) or any(
            each.verdicts.keys() != self.certificates.keys() for each in self.strata
        ):
            raise ValueError("its items and criteria do not fit its strata")
        return self

    @property
    def ids(self) -> list[str]:
        return list(dict.fromkeys(each.id for each in self.items))
