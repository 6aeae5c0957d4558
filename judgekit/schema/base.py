"""What all models have in common."""

import hashlib
import json
from datetime import UTC, datetime
from typing import TypeVar

from pydantic import BaseModel, ConfigDict

FORMAT = 1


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
    return datetime.now(UTC).replace(microsecond=0)
