"""Labels inside objects and lists, which `--column human=review.label` reaches."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace

import pandas as pd

from judgekit.data.advice import AmbiguousInputError, Suggestion, column_flag
from judgekit.data.columns import usual_name, wide_side
from judgekit.data.formats.cells import arrow, cell_text
from judgekit.data.tidy.source_table import SourceTable, holds_labels
from judgekit.data.tidy.wide import Side
from judgekit.schema.tables import plain_header

_FIRST_ROWS, _DEEPEST, _MOST_KEYS, _LONGEST_CELL = 200, 4, 40, 10_000


def with_named_keys(frame: pd.DataFrame, headers: Iterable[str]) -> pd.DataFrame:
    """The table with a column for each of these headers that is a path into one of its columns."""
    found, parents = {}, set()
    for header in sorted({*headers} - {*frame.columns}):
        for parent in (name for name in frame.columns if header.startswith(f"{name}.")):
            key = header.removeprefix(f"{parent}.")
            cells = [_leaves(cell).get(key, "") for cell in frame[parent]]
            if any(cells):
                found[header] = pd.Series(cells, frame.index, "str")
                parents.add(parent)
    # The whole object would be taken for labels too.
    in_the_way = {name: f"original_{name}" for name in parents if _is_rating(name)}
    return frame.rename(columns=in_the_way).assign(**found) if found else frame


def with_all_keys(table: SourceTable) -> SourceTable:
    """The first rows, with a column for each key in place of their objects, to advise from."""
    frame = table.frame.iloc[:_FIRST_ROWS]
    objects = [name for name in frame.columns if frame[name].str.startswith("{").any()]
    return replace(
        table,
        frame=pd.concat([frame.drop(columns=objects), *(_keys(table, n) for n in objects)], axis=1),
    )


def refuse_nested_labels(table: SourceTable, name: str, side: Side) -> None:
    """A column of labels may not hold objects, nor a list of several raters' labels."""
    starts = {cell[:1] for cell in arrow(table.frame[name])[:_FIRST_ROWS].unique().to_pylist()}
    if not ((is_list := "[" in starts) or "{" in starts):
        return
    keys = _keys(table, name)
    rated = [key for key in keys.columns if holds_labels(keys[key])]
    if keys.empty or (is_list and not rated):
        return
    named = [key for key in rated if usual_name(key.rpartition(".")[2]) == "label"]
    suggestions = [Suggestion(f'"{key}" holds them', {side: [key]}) for key in named]
    if rated and not named:
        who = "rater" if side == "human" else "judge"
        suggestions = [Suggestion(f"each entry is from one {who}", {side: rated})]
    raise AmbiguousInputError(
        f'{table.name}: "{table.header(name)}" holds {"lists" if is_list else "objects"}, and not '
        "plain labels.",
        suggestions,
        f"Name the key that holds them with {column_flag(side, 'HEADER.KEY')}",
    )


def _is_rating(name: str) -> bool:
    return bool(wide_side(name)) or usual_name(name) == "label"


def _keys(table: SourceTable, name: str) -> pd.DataFrame:
    cells = table.frame[name].iloc[:_FIRST_ROWS]
    rows = [_leaves(cell) if len(cell) < _LONGEST_CELL else {} for cell in cells]
    keys = pd.DataFrame(rows, cells.index, dtype="str").iloc[:, :_MOST_KEYS].fillna("")
    return keys.add_prefix(f"{table.header(name)}.")


def _leaves(cell: str) -> dict[str, str]:
    """`{"a.b": "1"}` for `{"a": {"b": 1}}`. A list's keys are its places, from 0."""
    try:
        return dict(_walk(json.loads(cell), ())) if cell.startswith(("{", "[")) else {}
    except (ValueError, RecursionError):
        return {}


def _walk(value: object, path: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    if not isinstance(value, dict | list):
        yield ".".join(path), cell_text(value)
    elif len(path) < _DEEPEST:
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _walk(inner, (*path, plain_header(str(key))))
