"""What became of every column, and the one line that says how the files were read."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from judgekit.data.advice import UNUSED
from judgekit.data.columns import PROBABILITY, id_parts
from judgekit.data.tidy.naming import OF_A_CALL
from judgekit.data.tidy.source_table import SourceTable, SourceTables
from judgekit.data.traces.chats import REPLY_KEYS
from judgekit.schema.dataset import Dataset
from judgekit.schema.findings import READ, READ_OPENING, Finding
from judgekit.schema.phrases import listed
from judgekit.schema.rubric import Criterion
from judgekit.schema.tables import (
    OUTPUTS,
    PROBABILITY_PREFIX,
    SPECIAL_COLUMNS,
    SYSTEM_COLUMNS,
    TEXT_COLUMNS,
    plain_header,
)
from judgekit.schema.text_digest import TEXT_DIGEST

_DETAILS = {
    "label": {"rater", "criterion", "note", "reasoning", "tags", "time", "shown", TEXT_DIGEST},
    "verdict": {*OF_A_CALL, "criterion", TEXT_DIGEST},
}
_SAMPLE_ROWS, _LONGEST_SLICE_VALUE = 1_000, 60
_MOST_NAMED = 12


@dataclass(frozen=True)
class ColumnRole:
    file: str
    column: str
    role: str


@dataclass(frozen=True)
class Used:
    """The tables that the dataset was made of."""

    labels: Sequence[SourceTable]
    verdicts: Sequence[SourceTable]
    items: Collection[str]
    """The names of the sources that supplied columns of the items."""
    task: str | None
    """The column of the items that became `group`."""


def describe_reading(dataset: Dataset, held: Sequence[SourceTables], used: Used) -> Finding:
    """The line, with the role of each column among its facts."""
    found: dict[tuple[str, str], ColumnRole] = {}
    for each in (role for parts in held for role in _roles(parts, dataset, used)):
        # One file may be given both for its labels and for its verdicts.
        earlier = found.setdefault((each.file, each.column), each)
        if earlier.role in (UNUSED, "slice") and each.role != UNUSED:
            found[each.file, each.column] = each
    roles = list(found.values())
    is_one_file = len({each.file for each in roles}) == 1

    def named(role: str, parts: Sequence[SourceTable] = ()) -> list[str]:
        own = [each for each in roles if each.role == role]
        whole = [part.name for part in parts if all(each.file != part.name for each in own)]
        is_bare = is_one_file and not whole
        if len({each.column for each in own}) == 1 and len(files := {e.file for e in own}) > 2:
            return [f'"{own[0].column}" in {len(files)} files', *(Path(n).name for n in whole)]
        by_file = [f'"{e.column}"' + ("" if is_bare else f" in {Path(e.file).name}") for e in own]
        return list(dict.fromkeys([*by_file, *(Path(name).name for name in whole)]))

    labels, verdicts = named("label", used.labels), named("verdict", used.verdicts)
    criteria, groups = dataset.rubric.criteria, _groups(dataset.items, roles)
    scales = dict.fromkeys(", ".join(filter(None, [_scale(c), c.direction])) for c in criteria)
    has_scale = labels or verdicts or any(each.question for each in criteria)
    clauses = [
        f"labels {listed(labels, 4)}" if labels else "no labels",
        *([f"verdicts {listed(verdicts, 4)}"] if verdicts else []),
        *([f"scale {' / '.join(scales)}"] if has_scale else []),
        f"grouped by {groups}" if groups else "no groups",
    ]
    for role, title in (("slice", "slices"), (UNUSED, "unused")):
        if headers := dict.fromkeys(each.column for each in roles if each.role == role):
            clauses.append(f"{title} {listed(headers, _MOST_NAMED)}")
    return Finding.note(
        READ,
        f"{READ_OPENING}{'; '.join(clauses)}.",
        labels=[{"file": e.file, "column": e.column} for e in roles if e.role == "label"],
        verdicts=[{"file": e.file, "column": e.column} for e in roles if e.role == "verdict"],
        scale={each.name: list(each.labels) for each in criteria},
        direction={each.name: each.better if each.direction else None for each in criteria},
        groups=groups and groups.strip('"'),
        columns=[asdict(each) for each in roles],
    )


def _roles(parts: SourceTables, dataset: Dataset, used: Used) -> Iterator[ColumnRole]:
    table = parts.named
    if table is None:
        return
    roles: dict[str, str] = {}
    for name in table.frame.columns:
        role = _of_a_rating(name, parts, dataset, used) or _of_an_item(name, table, dataset, used)
        if role and roles.get(table.header(name)) != "label":
            roles[table.header(name)] = role
    roles = dict.fromkeys(id_parts(table.header("id")), "id") | roles
    yield from (ColumnRole(table.name, name, roles.get(name, UNUSED)) for name in parts.headers)


def _of_a_rating(name: str, parts: SourceTables, dataset: Dataset, used: Used) -> str | None:
    left_out = {*map(plain_header, dataset.rubric.left_out)}
    for noun, part, chosen in (
        ("label", parts.labels, used.labels),
        ("verdict", parts.verdicts, used.verdicts),
    ):
        field, criterion = parts.fields.get((noun, name), ("", ""))
        if not field or not any(part is each for each in chosen):
            continue
        is_other = len(dataset.rubric.criteria) > 1 or parts.has_several_criteria(noun)
        is_other &= plain_header(criterion) not in ("", *map(plain_header, dataset.rubric.names))
        if is_other or plain_header(criterion) in left_out:
            continue
        if field == "label":
            return noun
        if (
            field == "order"
            and dataset.rubric.mode != "pairwise"
            and part
            and (part.frame[name].iloc[:_SAMPLE_ROWS] != "").any()
        ):
            continue
        has_probabilities = any(n.startswith(PROBABILITY_PREFIX) for n in dataset.verdicts.columns)
        if field in _DETAILS[noun] or (has_probabilities and PROBABILITY.fullmatch(field)):
            return field
    return None


def _of_an_item(name: str, table: SourceTable, dataset: Dataset, used: Used) -> str | None:
    if name == "id":
        return "id"
    if name in (*TEXT_COLUMNS, "messages", *dataset.rubric.reads):
        return "text"
    name = "latency" if name == "latency_ms" else name
    if table.name not in used.items or name not in dataset.items:
        return None
    is_reply = name in REPLY_KEYS and dataset.chat_ends
    if is_reply and dataset.items[name].iloc[:_SAMPLE_ROWS].str.contains("role").any():
        return "text"
    if name == used.task:
        return "group"
    if name in (*SPECIAL_COLUMNS, *SYSTEM_COLUMNS):
        return name
    values = dataset.items[name].iloc[:_SAMPLE_ROWS].dropna()
    is_few = values.nunique() <= len(values) / 2
    return "slice" if is_few and not values.str.len().max() > _LONGEST_SLICE_VALUE else None


def _scale(criterion: Criterion) -> str:
    labels = criterion.labels
    if criterion.kind == "ordinal":
        return f"{labels[0]} to {labels[-1]}"
    return "pass/fail" if criterion.kind == "binary" else listed(sorted(labels), 5, "or")


def _groups(items: pd.DataFrame, roles: Sequence[ColumnRole]) -> str | None:
    """What `find_groups` goes by first."""
    if "group" in items:
        return f'"{next((each.column for each in roles if each.role == "group"), "group")}"'
    return "input" if "input" in items else "text" if {*OUTPUTS} & {*items.columns} else None
