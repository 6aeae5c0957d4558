"""The labels made on the page: `human-<rater>.jsonl`, one line for each item and criterion.

A change replaces the file in one step, so that no crash tears a line. A line keeps the labels that
it replaced under `replaces`, for an undo.
"""

import json
import os
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from judgekit.schema.errors import InputError
from judgekit.schema.rater_view import rater_key
from judgekit.schema.tables import LABEL_COLUMNS
from judgekit.store.files import locked, write_text, writing_to

Row = dict[str, Any]
_FIELDS = (*LABEL_COLUMNS, "note", "time")


def label_file(folder: Path, rater: str) -> Path:
    kept = (c if unicodedata.category(c)[0] in "LMN" else " " for c in rater_key(rater))
    slug = "-".join("".join(kept).split())
    return folder / f"human-{slug}.jsonl"


def is_page_file(path: Path) -> bool:
    """Whether the page wrote this file, to judge by its name and how it starts."""
    if not (path.match("human-*.jsonl") and path.is_file()):
        return False
    with path.open("rb") as file:
        return _parse(file.readline()) is not None


def page_files(folder: Path) -> list[Path]:
    return sorted(filter(is_page_file, folder.glob("*.jsonl")))


def read_rows(path: Path) -> list[Row]:
    """A page file's labels, oldest first. A last line that was cut short is no label."""
    lines = path.read_bytes().split(b"\n") if path.exists() else []
    rows = []
    for number, line in enumerate(lines, start=1):
        if row := _parse(line):
            rows.append(row)
        elif line.strip() and not (number == len(lines) and _is_torn(line)):
            raise InputError(
                f"{path}, line {number}: not a label as the page writes it. "
                "Fix the line, or choose another rater name or --out."
            )
    return rows


def repair_torn_lines(folder: Path) -> list[Path]:
    """Move each torn last line to a hidden file beside its own, and name those files."""
    kept = []
    for path in sorted(folder.glob("human-*.jsonl")):
        whole, _, last = path.read_bytes().rpartition(b"\n")
        if _is_torn(last) and (not whole or is_page_file(path)):
            kept.append(path.with_name(f".{path.name}.torn"))
            with changing(path), kept[-1].open("ab") as file:
                file.write(last + b"\n")
    return kept


@contextmanager
def changing(path: Path) -> Iterator[list[Row]]:
    """Yields the rows to change in place. They are on disk when the block has ended."""
    with locked(path):
        rows = read_rows(path)
        yield rows
        _write(path, rows)


def _write(path: Path, rows: Sequence[Row]) -> None:
    if rows:
        write_text(path, "".join(json.dumps(row) + "\n" for row in rows))
    else:
        with writing_to(path):
            path.unlink(missing_ok=True)
    # The new name must reach the disk too. Not every system can sync a folder.
    with suppress(OSError):
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _parse(line: bytes) -> Row | None:
    with suppress(ValueError, RecursionError):
        row = json.loads(line)
        if isinstance(row, dict) and all(isinstance(row.get(field), str) for field in _FIELDS):
            return row
    return None


def _is_torn(line: bytes) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return line.startswith(b"{")
    return False
