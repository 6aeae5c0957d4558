"""JSON and JSON Lines."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import IO, Any

import pandas as pd

from judgekit.data import limits
from judgekit.data.formats.cells import (
    Batch,
    assemble,
    batched,
    name_columns,
    named_twice,
    text_array,
)
from judgekit.data.formats.encoding import as_text
from judgekit.schema.errors import InputError

Numbered = Iterable[tuple[int, Any]]
_NOT_SPACE = re.compile(r"[^\s\ufeff]")


class _RepeatedKeyError(ValueError):
    """Its argument is the key."""


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Left to itself, `json` keeps the last value of a key that comes twice."""
    entries = dict(pairs)
    if len(entries) < len(pairs):
        for key, value in pairs:
            if entries[key] is not value and entries[key] != value:
                raise _RepeatedKeyError(key)
    return entries


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats)


def parse_json(text: str | bytes, name: str, line: int | None = None) -> Any:
    try:
        return _DECODER.decode(text if isinstance(text, str) else text.decode("utf-8-sig"))
    except _RepeatedKeyError as error:
        where = f"{name}, line {line}" if line else name
        raise InputError(
            f'{where}: the key "{error}" comes twice in one object, with different values. '
            "Rename or remove one."
        ) from None
    except RecursionError:
        raise limits.too_deep(f"{name}, line {line or 1}") from None
    except ValueError as error:
        cause = getattr(error, "msg", "a value is out of range").removesuffix(" at")
        raise InputError(
            f"{name}, line {line or getattr(error, 'lineno', 1)}: not valid JSON ({cause}, "
            f"column {getattr(error, 'colno', 1)}). Fix it there, or export the file again."
        ) from None


def is_json_lines(text: IO[str], name: str, expected: bool) -> bool:
    """Whether there is a whole object on the first line, and more after it."""
    lines = (line for _, line in _lines(text, name))
    first, second = next(lines, ""), next(lines, "")
    if not first.lstrip().startswith("{"):
        return False
    try:
        json.loads(first, strict=False)
    except (ValueError, RecursionError):
        return expected and second.startswith("{")
    return bool(second)


def json_lines(text: IO[str], name: str) -> Iterator[tuple[int, Any]]:
    for number, line in _lines(text, name):
        yield number, parse_json(line, name, number)


def json_document(file: IO[bytes], encoding: str, name: str) -> Any:
    limits.check_size(name, file.seek(0, io.SEEK_END), limits.DOCUMENT_BYTES)
    with as_text(file, encoding, name) as decoded:
        text = decoded.read()
    try:
        return parse_json(text, name) if text.strip() else []
    except InputError:
        if joined := _joined_documents(text):
            return joined
        raise


def _joined_documents(text: str) -> list[Any] | None:
    """What `cat` and `jq` leave: objects or lists one after another, over any number of lines."""
    values, end = [], 0
    while start := _NOT_SPACE.search(text, end):
        try:
            value, end = _DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            return None
        values += value if isinstance(value, list) else [value]
    return values


def _lines(text: IO[str], name: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(iter(lambda: text.readline(limits.LINE_BYTES + 1), ""), 1):
        if len(line) > limits.LINE_BYTES:
            limits.check_size(f"{name}, line {number}", len(line), limits.LINE_BYTES)
        if not line.isspace():
            yield number, line.lstrip("\ufeff")  # files joined end to end keep their marks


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
            own = {key: value for key, value in record.items() if key != "metadata"}
            for key in lifted.keys() & own.keys():
                if lifted[key] != own[key]:
                    raise named_twice(key, f"{name}, {unit} {number}")
            record = lifted | own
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
