"""What an importer returns, and the steps that importers share."""

import ast
import math
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from judgekit.data.formats.cells import cell_text
from judgekit.data.formats.json_records import parse_json
from judgekit.schema.errors import InputError
from judgekit.schema.tables import plain_header

Row = dict[str, Any]

NOT_SCORED: Row = {"status": "error", "reason": "not_scored", "label": None}
UNREADABLE: Row = {"status": "invalid", "reason": "unreadable", "label": None}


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
    unanswered: list[Row] = field(default_factory=list)
    """Traces that give no answer to judge. They are items only where outputs are scored."""
    names_criteria: bool = False
    """Its criteria have a platform's names, so another name is another question."""
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """For each kind of thing that was not read, the id of its item each time. Each gets a note."""

    def leave_out(self, what: str, id_: object) -> None:
        self.left_out.setdefault(what, []).append(cell_text(id_))

    def add_item(self, own: Row, metadata: Row | None = None, variables: Row | None = None) -> None:
        """Add the user's values to the tool's `own`. One whose name is taken gets a prefix."""
        slices = {}
        for key, value in (metadata or {}).items():
            if isinstance(value, str | int | float) and not key.startswith("_"):
                slices[key] = value
            elif value and not key.startswith("_"):
                self.leave_out(f'the metadata "{key}", which is no single value', own["id"])
        item, taken = dict(own), {*map(plain_header, own)}
        for prefix, values in (("vars", variables or {}), ("metadata", slices)):
            for key, value in values.items():
                name = f"{prefix}.{key}" if plain_header(key) in taken else key
                item[name] = value
                taken.add(plain_header(name))
        self.items.append(item)

    def number_repeats(self) -> None:
        """A judge's further verdicts on one item and criterion are repeats, and replace nothing."""
        seen: Counter[tuple[str, ...]] = Counter()
        for verdict in self.verdicts:
            key = tuple(cell_text(verdict.get(n)) for n in ("id", "item", "criterion", "judge"))
            verdict["repeat"] = seen[key]
            seen[key] += 1
        if again := len(self.verdicts) - len(seen):
            self.notes.append(f"a judge's further verdicts on an item are repeats ({again:,}).")


def first_record(document: Any) -> Row:
    """The first object of a list, by which to recognise it. Empty for anything else."""
    first = document[0] if isinstance(document, list) and document else None
    return first if isinstance(first, dict) else {}


def plain_keys(record: Row) -> Row:
    """An API writes `traceId` where an export writes `trace_id`."""
    return {key.lower().replace("_", ""): value for key, value in record.items()}


def nested(cell: Any, header: str) -> Any:
    """A list or an object, which a table holds as JSON or as Python prints it. Blank is `None`."""
    if not isinstance(cell, str):
        return cell
    if not cell.strip():
        return None
    with suppress(InputError):
        return parse_json(cell, header)
    with suppress(ValueError, SyntaxError):
        # NumPy prints no commas, and Python would read ['a' 'b'] as ['ab'].
        if repr(value := ast.literal_eval(cell)) == cell:
            return value
    raise InputError(f'a cell of "{header}" is not JSON: {cell[:40]}. Save the export as JSON.')


def is_single(value: Any) -> bool:
    """Whether this is one word, number or flag, and so could be a label."""
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, str | int)


def is_number(value: Any) -> bool:
    return is_single(value) and not isinstance(value, str | bool)


def pass_or_fail(passed: bool) -> str:
    """The words say which end is good, as true and false do not."""
    return "pass" if passed else "fail"
