"""What an importer returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

Row = dict[str, Any]


@dataclass(frozen=True)
class Export:
    """Another tool's file as rows of judgekit's long tables. Labels are read afterwards."""

    tool: str
    items: list[Row] = field(default_factory=list)
    labels: list[Row] = field(default_factory=list)
    verdicts: list[Row] = field(default_factory=list)
    other_names: list[tuple[str, str, Any]] = field(default_factory=list)
    """An item's id, then a header and a value by which a person's sheet may name that item."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    own_numbers: Literal["certain", "doubtful"] | None = None
    """The ids are the tool's own numbers; `doubtful` where they may have replaced the user's."""


def first_record(document: Any) -> Row:
    """The first object of a list, by which to recognise it. Empty for anything else."""
    first = document[0] if isinstance(document, list) and document else None
    return first if isinstance(first, dict) else {}


def plain_keys(record: Row) -> Row:
    """An API writes `traceId` where an export writes `trace_id`."""
    return {key.lower().replace("_", ""): value for key, value in record.items()}


def slices_of(metadata: Row | None) -> Row:
    """The plain values of a tool's metadata, as possible slices."""
    return {
        key: value
        for key, value in (metadata or {}).items()
        if isinstance(value, str | int | float) and not key.startswith("_")
    }
