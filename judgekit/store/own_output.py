"""Telling judgekit's own output, which `--out` may replace, from a file with somebody's work."""

import csv
import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from judgekit.schema.base import digest
from judgekit.schema.errors import InputError

Row = Mapping[str, Any]
_CHECKSUM = re.compile(r"(?m)^(?:#|<!--) judgekit checksum (\w+)(?: -->)?$\n?")
_UNREADABLE = (OSError, ValueError, LookupError, SyntaxError, RecursionError, csv.Error, BadZipFile)


def check_replaceable(
    path: Path, command: str, is_own: Callable[[Path], bool], flag: str = "--out"
) -> None:
    """Refuse a file unless it is empty, or its content shows that the command wrote all of it."""
    try:
        if not path.exists() or not path.stat().st_size or is_own(path):
            return
    except _UNREADABLE:
        pass
    raise InputError(
        f"{flag}: {path} exists, and holds something that `judgekit {command}` did not write. "
        "Choose another name, or add --force to replace it."
    )


def with_checksum(text: str, comment: str = "# {}") -> str:
    """The text with a last line by which a later edit shows. `comment` is its language's form."""
    text = _CHECKSUM.sub("", text).rstrip("\n") + "\n"
    return text + comment.format(f"judgekit checksum {digest(text)[:12]}") + "\n"


def is_edited(text: str) -> bool:
    """Whether the text has a checksum, and no longer fits it."""
    found = _CHECKSUM.search(text)
    return found is not None and found[1] != digest(_CHECKSUM.sub("", text))[:12]


def is_filled(cell: object) -> bool:
    return cell is not None and cell != ""


def is_own_table(path: Path, is_own_row: Callable[[Row], bool]) -> bool:
    """Whether the file is one table of such rows and no more.

    The reader of datasets would not do: it passes over titles, totals and other sheets.
    """
    is_own = False
    for row in _READERS[path.suffix.lower()](path):
        is_named = isinstance(row, dict) and None not in row
        if not (is_own := is_named and is_own_row(row)):
            break
    return is_own


def first_row(path: Path) -> Row | None:
    """A glance at a table: empty where it has no row, and `None` where it is no plain table."""
    try:
        if not path.is_file():
            return None
        row = next(_READERS[path.suffix.lower()](path), None)
        # The readers also yield nothing for what is no table of theirs.
        lines = path.suffix.lower() in (".csv", ".tsv", ".jsonl", ".parquet")
        is_empty = row is None and (lines or path.read_bytes().strip() == b"[]")
    except _UNREADABLE:
        return None
    return row if isinstance(row, dict) else {} if is_empty else None


def _delimited(path: Path, separator: str) -> Iterator[Any]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file, delimiter=separator)
        names = rows.fieldnames or ()
        if len(set(names)) < len(names):
            raise csv.Error("a header is repeated")
        yield from rows


def _json_lines(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        yield from map(json.loads, filter(bytes.strip, file))


def _json(path: Path) -> Iterator[Any]:
    if isinstance(rows := json.loads(path.read_bytes()), list):
        yield from rows


def _parquet(path: Path) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        for batch in file.iter_batches(5_000):
            yield from batch.to_pylist()


def _workbook(path: Path) -> Iterator[Any]:
    from openpyxl import load_workbook

    book = load_workbook(path)
    if len(book.sheetnames) > 1:
        return
    rows = list(book.worksheets[0].iter_rows())
    if not rows or any(cell.comment for row in rows for cell in row):
        return
    names = [None if cell.value is None else str(cell.value) for cell in rows[0]]
    if len(set(names)) == len(names):
        yield from (dict(zip(names, (c.value for c in row), strict=True)) for row in rows[1:])


_READERS: dict[str, Callable[[Path], Iterator[Any]]] = {
    ".csv": partial(_delimited, separator=","),
    ".tsv": partial(_delimited, separator="\t"),
    ".jsonl": _json_lines,
    ".json": _json,
    ".xlsx": _workbook,
    ".parquet": _parquet,
}
