"""JSON and JSON Lines."""

import io
import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import IO, Any

import pandas as pd

from judgekit.data import limits
from judgekit.data.columns import is_known
from judgekit.data.formats.cells import Batch, assemble, batched, name_columns, text_array
from judgekit.schema.errors import InputError

Numbered = Iterable[tuple[int, Any]]


def parse_json(text: str | bytes, name: str, line: int | None = None) -> Any:
    try:
        return json.loads(text, strict=False)
    except RecursionError:
        raise limits.too_deep(f"{name}, line {line or 1}") from None
    except ValueError as error:
        cause = getattr(error, "msg", "a value is out of range").removesuffix(" at")
        raise InputError(
            f"{name}, line {line or getattr(error, 'lineno', 1)}: not valid JSON ({cause}, "
            f"column {getattr(error, 'colno', 1)}). Mend it there, or export the file again."
        ) from None


def is_json_lines(text: IO[str], name: str, expected: bool) -> bool:
    """Whether there is a whole object on the first line, and more after it."""
    lines = (line for _, line in _lines(text, name))
    first, second = next(lines, ""), next(lines, "")
    if not first.lstrip().startswith("{"):
        return False
    try:
        parse_json(first, name)
    except InputError:
        return expected and second.startswith("{")
    return bool(second)


def json_lines(text: IO[str], name: str) -> Iterator[tuple[int, Any]]:
    for number, line in _lines(text, name):
        yield number, parse_json(line, name, number)


def json_document(file: IO[bytes], encoding: str, name: str) -> Any:
    limits.check_size(name, file.seek(0, io.SEEK_END), limits.DOCUMENT_BYTES)
    file.seek(0)
    text = file.read().decode(encoding)
    return parse_json(text, name) if text.strip() else []


def _lines(text: IO[str], name: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(iter(lambda: text.readline(limits.LINE_BYTES + 1), ""), 1):
        if len(line) > limits.LINE_BYTES:
            limits.check_size(f"{name}, line {number}", len(line), limits.LINE_BYTES)
        if not line.isspace():
            yield number, line.lstrip("\ufeff")  # files joined end to end keep their marks


def records_of(document: Any, name: str) -> list[Any]:
    """The rows of a JSON document: a list, a list in a wrapper, columns, or a mapping from ids."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        raise InputError(f"{name}: this JSON holds no table. Write a list of objects, one a row.")
    values = list(document.values())
    if isinstance(document.get("columns"), list) and _all(document.get("data"), list):
        headers = map(str, document["columns"])
        return _from_rows(list(headers), document["data"], name)
    known = [value for key, value in document.items() if is_known(key)]
    if known and _all(values, list) and len(values) > 1:
        if len(set(map(len, values))) > 1:
            raise InputError(f"{name}: its columns differ in length. Give each a value a row.")
        return _from_rows(list(document), list(zip(*values, strict=True)), name)
    if known and _all(values, dict):
        rows = dict.fromkeys(chain.from_iterable(values))
        return [{key: column.get(row) for key, column in document.items()} for row in rows]
    tables = [value for value in values if _all(value, dict)]
    if len(tables) == 1 and not any(value is tables[0] for value in known):
        return list(tables[0])
    if known:
        return [document]
    return [
        {"id": id_, **(value if isinstance(value, dict) else {"label": value})}
        for id_, value in document.items()
    ]


def _all(values: Any, kind: type) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(v, kind) for v in values)


def _from_rows(headers: list[str], rows: list[Any], name: str) -> list[dict[str, Any]]:
    for number, row in enumerate(rows, 1):
        if len(row) != len(headers):
            raise InputError(
                f"{name}, record {number}: {len(row)} values under {len(headers)} headers. "
                "Give each column a value."
            )
    return [dict(zip(headers, row, strict=True)) for row in rows]


def table_of(records: Numbered, name: str, unit: str = "record") -> pd.DataFrame:
    """A raw table of numbered objects. The keys of `metadata` become columns of their own."""
    return assemble((_batch(batch, name, unit) for batch in batched(records)), name, unit)


def _batch(numbered: list[tuple[int, Any]], name: str, unit: str) -> Batch:
    records = []
    for number, record in numbered:
        if not isinstance(record, dict):
            raise InputError(
                f"{name}, {unit} {number}: not an object. "
                'Write each row as {"id": ..., "label": ...}.'
            )
        if isinstance(record.get("metadata"), dict):
            lifted = {f"metadata.{key}": value for key, value in record["metadata"].items()}
            record = lifted | {key: value for key, value in record.items() if key != "metadata"}
        records.append(dict(zip(_headers(tuple(record), name), record.values(), strict=True)))
    headers = dict.fromkeys(chain.from_iterable(records))
    limits.check_width(name, len(headers))
    columns = {
        header: text_array([record.get(header) for record in records], f'{name}, "{header}"')
        for header in headers
    }
    return Batch([number for number, _ in numbered], columns)


@lru_cache(maxsize=256)
def _headers(keys: tuple[str, ...], name: str) -> list[str]:
    return name_columns(keys, name)
