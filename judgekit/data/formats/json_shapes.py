"""Finding the table in a JSON document, which may hold a description, settings and totals too."""

import re
from collections.abc import Callable, Collection
from itertools import chain
from typing import Any

from judgekit.data.columns import is_known, usual_name
from judgekit.data.formats.cells import name_columns
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.label_words import is_label_word
from judgekit.schema.tables import OUTPUTS, plain_header

Records = list[Any]
_JUDGED = (*OUTPUTS, "messages", "label", "human")
_RATERS = re.compile("(?i)rater|annotator|reviewer|labell?er|worker")
_DEEPEST = 4


def records_of(
    document: Any,
    name: str,
    chosen: Collection[str],
    notes: list[str],
    may_be_rater: Callable[[str], bool],
) -> Records:
    """The rows of a list, of columns or of a mapping from ids, bare or under some key."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        raise InputError(f"{name}: this JSON holds no table. Write a list of objects, one a row.")
    if not document or _is_one_record(document):
        return [document] if document else []
    level = {"": document}
    for _ in range(_DEEPEST):
        rated = {
            path: rows
            for path, value in level.items()
            if (rows := _from_raters(value, path, chosen, may_be_rater))
        }
        tables = {
            path: rows
            for path, value in level.items()
            if (rows := rated.get(path) or _rows(value, path, name, notes))
        }
        if tables:
            best = _best(tables, name, chosen, notes)
            if any(best is rows for rows in rated.values()):
                raters = dict.fromkeys(row["rater"] for row in best)
                notes.append(f"{name}: read {name_some(raters)} as raters.")
            return best
        level = {
            f"{path}.{key}".lstrip("."): inner
            for path, value in level.items()
            if isinstance(value, dict)
            for key, inner in value.items()
        }
    if any(map(is_known, document)) and not any(isinstance(v, list) for v in document.values()):
        return [document]
    raise InputError(
        f"{name}: no table is under its keys {_described(document)}. Write a list of objects, one "
        "a row, or lists of equal length, one a column."
    )


def _is_one_record(document: dict[str, Any]) -> bool:
    """Whether a document is one item: it has something to judge, and holds no table."""
    own = {usual_name(plain_header(key)): value for key, value in document.items()}
    if all(isinstance(value, list | dict) for value in own.values()) and len(own) > 1:
        return False
    others = [value for key, value in own.items() if key not in (*_JUDGED, "input", "context")]
    if any(_all(value, dict) and sum(map(is_known, value[0])) > 1 for value in others):
        return False
    is_chat = _all(own.get("messages"), dict)
    return is_chat or any(not isinstance(own.get(key, []), list | dict) for key in _JUDGED)


def _rows(value: Any, path: str, name: str, notes: list[str]) -> Records | None:
    if not isinstance(value, dict):
        return value if _all(value, dict) else None
    if isinstance(value.get("columns"), list) and _all(value.get("data"), list):
        return _from_rows([str(header) for header in value["columns"]], value["data"], name)
    if _all([*value.values()], dict):
        return _from_objects(value)
    if any(isinstance(inner, list | dict) for inner in value.values()):
        return _from_lists(value, name, notes)
    labels = sum(is_label_word(str(inner)) for inner in value.values())
    # Settings and totals look the same, but have known keys or, further down, few labels.
    if any(map(is_known, value)) or (path and (len(value) < 5 or labels <= len(value) / 2)):
        return None
    return [{"id": id_, "label": label} for id_, label in value.items()]


def _from_lists(document: dict[str, Any], name: str, notes: list[str]) -> Records | None:
    """The longest lists are columns. A short one, as of the classes' names, is a description."""
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    longest = max(map(len, lists.values()), default=0)
    long = {key: value for key, value in lists.items() if 2 * len(value) > longest}
    plain = [key for key, value in long.items() if is_known(key) or not _all(value, dict)]
    if len(long) < 2 or not plain or (len(plain) < len(long) and not any(map(is_known, plain))):
        return None
    if any(len(inner) > longest for inner in document.values() if isinstance(inner, dict)):
        return None
    long |= {
        key: value for key, value in lists.items() if is_known(key) and len(lists) == len(document)
    }
    if any(len(value) < longest for value in long.values()):
        raise InputError(
            f"{name}: its columns differ in length: {_described(long)}. Give each a value a row."
        )
    if others := [key for key in document if key not in long]:
        notes.append(f"{name}: read {name_some(long, 8)} as columns, and not {name_some(others)}.")
    return _from_rows(list(long), list(zip(*long.values(), strict=True)), name)


def _from_raters(
    document: Any, path: str, chosen: Collection[str], may_be_rater: Callable[[str], bool]
) -> Records | None:
    """`{rater: {id: label}}` or its transpose. A label may be an object, as with its note."""
    if not (isinstance(document, dict) and len(document) > 1 and _all([*document.values()], dict)):
        return None
    inner = dict.fromkeys(chain.from_iterable(document.values()))
    if not inner or any(is_known(key, chosen) for key in chain(document, inner)):
        return None
    rows = [(a, b, cell) for a, given in document.items() for b, cell in given.items()]
    if len(inner) < len(document):
        rows = [(b, a, cell) for a, b, cell in rows]
    cells = [cell for _, _, cell in rows if cell is not None]
    if _all(cells, dict):
        names = {usual_name(plain_header(key)) for key in set().union(*cells)}
        is_rated = "label" in names and names.isdisjoint(("id", "rater", "input", *OUTPUTS))
    else:
        # With a value for nearly every id, the keys may as well be criteria, as in any table.
        has_gaps = len(cells) < 0.9 * len(inner) * len(document)
        is_rated = _are_labels(cells) and (has_gaps or bool(_RATERS.search(path)))
    if not is_rated or not all(map(may_be_rater, {rater for rater, _, _ in rows})):
        return None
    return [
        {"id": id_, "rater": rater} | (cell if isinstance(cell, dict) else {"label": cell})
        for rater, id_, cell in rows
    ]


def _are_labels(cells: list[Any]) -> bool:
    if len(cells) < 5 or any(isinstance(cell, list | dict) for cell in cells):
        return False
    return all(isinstance(cell, int | float) for cell in cells) or 2 * len({*cells}) <= len(cells)


def _from_objects(document: dict[str, dict[str, Any]]) -> Records | None:
    """`{id: {column: value}}`, or `{column: {row: value}}` as pandas writes it."""
    inner = list(dict.fromkeys(chain.from_iterable(document.values())))
    cells = [cell for value in document.values() for cell in value.values()]
    shared = max(
        (sum(key in value for value in document.values()) for key in inner[:50]), default=0
    )
    has_known = any(map(is_known, document))
    if 2 * shared <= len(document) and not (_are_labels(cells) and len(cells) > 4 * len(document)):
        return None
    if not has_known and all(isinstance(cell, list | dict) for cell in cells):
        is_chat = any(usual_name(plain_header(key)) == "messages" for key in inner)
        if not is_chat:
            return None
    elif has_known or (len(inner) > len(document) and not any(map(is_known, inner))):
        has_ids = any(usual_name(plain_header(key)) == "id" for key in document)
        is_numbered = has_ids or all(row.isdigit() for row in inner)
        return [
            ({} if is_numbered else {"id": row}) | {k: v.get(row) for k, v in document.items()}
            for row in inner
        ]
    if any(str(value.get("id", id_)) != id_ for id_, value in document.items()):
        return [{"id": id_, "key": id_, **value} for id_, value in document.items()]
    return [{"id": id_, **value} for id_, value in document.items()]


def _best(
    tables: dict[str, Records], name: str, chosen: Collection[str], notes: list[str]
) -> Records:
    """The one with the headers that the user named, else the only one with known headers."""

    def fit(path: str) -> tuple[int, bool]:
        headers = [plain_header(str(key)) for key in tables[path][0]]
        return sum(header in chosen for header in headers), sum(map(is_known, headers)) > 1

    best, *others = [path for path in tables if fit(path) == max(map(fit, tables))]
    if others:
        raise InputError(
            f"{name}: it holds several tables: {_described(tables)}. Save the one that you mean "
            "in a file of its own, or name a column that only it has, with --column NAME=HEADER"
        )
    if len(tables) > 1:
        notes.append(f'{name}: of its tables {_described(tables)}, "{best}" was read.')
    return tables[best]


def _described(values: dict[str, Any]) -> str:
    sized = (f"{k} ({len(v):,})" if isinstance(v, list) else k for k, v in values.items())
    return name_some(sized, 12)


def _all(values: Any, kind: type) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(v, kind) for v in values)


def _from_rows(headers: list[str], rows: list[Any], name: str) -> list[dict[str, Any]]:
    name_columns(headers, name)  # refuses one that comes twice
    for number, row in enumerate(rows, 1):
        if len(row) != len(headers):
            raise InputError(
                f"{name}, record {number}: {len(row)} values under {len(headers)} headers. "
                "Give each column a value."
            )
    return [dict(zip(headers, row, strict=True)) for row in rows]
