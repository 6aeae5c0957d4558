"""What all models have in common."""

import hashlib
import json
from datetime import UTC, datetime, timedelta
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict

FORMAT = 1
_CLOCK_ERROR = timedelta(days=1)

Time = Annotated[
    datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))
]
"""A stored time. One that has lost its zone is in UTC, as it was written."""


class Model(BaseModel):
    """Frozen and finite. Unknown keys are skipped, so a later release may add some."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class Settings(Model):
    """What people write by hand, where an unknown key is most likely a typo."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, hide_input_in_errors=True)


class Stored(Model):
    """The top of a file that later releases must open."""

    format: int = FORMAT


ModelT = TypeVar("ModelT", bound=Model)


def updated(model: ModelT, **fields: object) -> ModelT:
    """A copy with these fields changed."""
    return model.model_copy(update=fields)


def digest(value: object) -> str:
    """SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def now() -> datetime:
    return instant().replace(microsecond=0)


def instant() -> datetime:
    """Unrounded, for a time that parts the replies before it from those after."""
    return datetime.now(UTC)


def is_ahead(time: datetime) -> bool:
    """Whether it lies further in the future than two machines' clocks may differ."""
    return time > now() + _CLOCK_ERROR
