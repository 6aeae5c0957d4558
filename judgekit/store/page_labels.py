"""The labels made on the page: `human-<rater>.jsonl`, a line for each item and criterion.

A change adds a line, which replaces any earlier one of that item and criterion, so saving takes
the same time however long the file is. A line keeps the labels that it replaced under `replaces`,
for an undo. One with a blank label holds a note, or takes a label back.
"""

import json
import os
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from judgekit.schema.errors import InputError
from judgekit.schema.rater_view import rater_key
from judgekit.schema.tables import LABEL_COLUMNS
from judgekit.store.files import locked, write_text, writing_to

Row = dict[str, Any]
RowKey = tuple[str, str, str]
"""The item, the rater's key and the criterion."""
_FIELDS = (*LABEL_COLUMNS, "note", "time")
_CONTENT = ("label", "note", "tags", "replaces")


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


class LabelLog:
    """One rater's file. Other servers may write it too."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows: dict[RowKey, Row] = {}
        self.readings = 0
        """How often the file was found changed by somebody else."""
        self._stamp: tuple[int, ...] = ()
        self._ends_whole = True

    def refresh(self) -> None:
        if (stamp := _stamp(self.path)) != self._stamp:
            content = self.path.read_bytes() if stamp else b""
            self.rows = {row_key(row): row for row in _lines(self.path, content)}
            self._stamp, self._ends_whole = stamp, content[-1:] in (b"", b"\n")
            self.readings += 1

    def add(self, rows: Sequence[Row]) -> None:
        """They are on disk when this returns."""
        with locked(self.path):
            self.refresh()
            added = {row_key(row): row for row in rows}
            if self._stamp and self._ends_whole:
                with writing_to(self.path), self.path.open("ab") as file:
                    file.write(_text(rows).encode())
                    file.flush()
                    os.fsync(file.fileno())
            else:
                _write(self.path, list((self.rows | added).values()))
            self.rows |= added
            self._stamp, self._ends_whole = _stamp(self.path), True

    def compact(self) -> None:
        """Drop the lines that no longer say anything. A file that has none is left as it is."""
        with locked(self.path):
            self.refresh()
            kept = [row for row in self.rows.values() if any(map(row.get, _CONTENT))]
            if self._stamp and (not self._ends_whole or len(kept) < _count_lines(self.path)):
                _write(self.path, kept)

    def anonymize(self, names: Mapping[str, str]) -> bool:
        """Give some items other ids, and keep only their labels. Returns whether there were any."""
        with locked(self.path):
            self.refresh()
            rows = [
                {key: row[key] for key in (*_FIELDS, "sample") if key in row}
                | {"id": names[row["id"]], "note": ""}
                if row["id"] in names
                else row
                for row in self.rows.values()
            ]
            if is_changed := rows != [*self.rows.values()]:
                _write(self.path, rows)
        return is_changed


def row_key(row: Row) -> RowKey:
    return row["id"], rater_key(row["rater"]), row["criterion"]


def read_rows(path: Path) -> list[Row]:
    """The lines of a page file that stand."""
    log = LabelLog(path)
    log.refresh()
    return list(log.rows.values())


def _lines(path: Path, content: bytes) -> Iterator[Row]:
    """A last line that was cut short is no label."""
    lines = content.split(b"\n")
    for number, line in enumerate(lines, start=1):
        if row := _parse(line):
            yield row
        elif line.strip() and not (number == len(lines) and _is_torn(line)):
            raise InputError(
                f"{path}, line {number}: not a label as the page writes it. "
                "Fix the line, or choose another rater name or --out."
            )


def _count_lines(path: Path) -> int:
    return path.read_bytes().count(b"\n")


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        found = path.stat()
    except FileNotFoundError:
        return ()
    return found.st_ino, found.st_size, found.st_mtime_ns


def _text(rows: Sequence[Row]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)


def repair_torn_lines(folder: Path) -> list[Path]:
    """Move each torn last line to a hidden file beside its own, and name those files."""
    kept = []
    for path in sorted(folder.glob("human-*.jsonl")):
        whole, _, last = path.read_bytes().rpartition(b"\n")
        if _is_torn(last) and (not whole or is_page_file(path)):
            kept.append(path.with_name(f".{path.name}.torn"))
            with writing_to(kept[-1]), kept[-1].open("ab") as file:
                file.write(last + b"\n")
            LabelLog(path).compact()
    return kept


def _write(path: Path, rows: Sequence[Row]) -> None:
    if rows:
        write_text(path, _text(rows))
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
            tags = row.get("tags", [])
            if isinstance(tags, list) and all(isinstance(tag, str) for tag in tags):
                return row
    return None


def _is_torn(line: bytes) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return line.startswith(b"{")
    return False
