"""The one reader of tables. It goes by a file's content, and by its suffix only in doubt."""

import gzip
import hashlib
import io
import json
import re
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from io import BufferedIOBase
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pandas as pd

from judgekit.data import limits
from judgekit.data.formats.archives import damage_reported, open_archive
from judgekit.data.formats.cells import assemble, typed_batch
from judgekit.data.formats.delimited import read_delimited
from judgekit.data.formats.encoding import as_text, encoding_of
from judgekit.data.formats.json_records import is_json_lines, json_document, json_lines, table_of
from judgekit.data.formats.json_shapes import records_of
from judgekit.data.formats.parquet import read_parquet
from judgekit.data.formats.workbook import read_workbook
from judgekit.data.importers import import_archive, import_document, is_export
from judgekit.data.importers.export import Export
from judgekit.data.platforms import read_traces
from judgekit.data.platforms.protocol import Window
from judgekit.data.traces.runs import is_one_run, runs_in, starts_a_run
from judgekit.schema.choices import STANDARD_INPUT
from judgekit.schema.dataset import Table, names_traces
from judgekit.schema.errors import InputError, did_you_mean
from judgekit.schema.findings import Finding
from judgekit.schema.tables import TABLE_NAME

_DELIMITED = (".csv", ".tsv")
_JSON_LINES = (".jsonl", ".ndjson")
TABLE_SUFFIXES = (*_DELIMITED, *_JSON_LINES, ".json", ".xlsx", ".xlsm", ".parquet", ".eval")
_FOOTER = re.compile(r"\s*(```|(grand )?totals?|sum|average):?\s*", re.IGNORECASE)
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_GZIP = b"\x1f\x8b"


@dataclass(kw_only=True)
class Reading:
    """What the user said of the files, and what there is to tell the user."""

    chosen: Collection[str] = ()
    """The headers that `--column` names."""
    may_be_rater: Callable[[str], bool] = bool
    """Whether a key of a JSON mapping may name a rater, in the file that is being read."""
    encoding: str | None = None
    window: Window = field(default_factory=Window)
    """Which traces to ask a platform for."""
    notes: list[str] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class Source:
    """What was read from one place: a raw table (see `cells`), or another tool's export."""

    name: str
    path: Path | None
    sha256: str
    content: pd.DataFrame | Export


def unpacked_path(path: Path) -> Path:
    """`items.jsonl` for `items.jsonl.gz`."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def read_table(table: Table, encoding: str | None = None) -> pd.DataFrame:
    """A table as text under plain headers. A blank cell is "", and the index numbers the rows."""
    source = read_source(table, Reading(encoding=encoding))
    if isinstance(source.content, Export):
        raise InputError(f"{source.name}: an export of {source.content.tool}, not a plain table.")
    return source.content


def read_source(table: Table, reading: Reading) -> Source:
    """Read a file, standard input, a DataFrame or a platform's traces."""
    if isinstance(table, pd.DataFrame):
        return _read_frame(table)
    source = _read_traces(table, reading) if names_traces(table) else _read_file(table, reading)
    if isinstance(source.content, Export):
        reading.warnings += [
            Finding.warning("incomplete_export", f"{source.name}: {warning}")
            for warning in source.content.warnings
        ]
    return source


def _read_traces(name: str, reading: Reading) -> Source:
    export, digest = read_traces(name, reading.window), hashlib.sha256()
    for row in (*export.items, *export.labels, *export.verdicts):
        # The same traces are the same data at any address.
        digest.update(json.dumps(row | {"link": None}, default=str).encode())
    return Source(name, None, digest.hexdigest(), export)


def _read_file(table: str | Path, reading: Reading) -> Source:
    path = None if table == STANDARD_INPUT else Path(table)
    name = str(path or "standard input")
    try:
        with _opened(path, name) as file:
            limits.check_size(name, file.seek(0, io.SEEK_END), limits.FILE_BYTES)
            suffix = unpacked_path(path).suffix.lower() if path else ""
            with _unpacked(file, name) as plain:
                content = _read(plain, name, suffix, reading)
            file.seek(0)
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    except FileNotFoundError:
        others = Path(name).parent.glob("*.*")
        hint = did_you_mean(Path(name).name, (other.name for other in others))
        raise InputError(f"{name}: no such file.{hint or ' Check the path.'}") from None
    except OSError as error:
        raise InputError(f"{name}: cannot be read ({error.strerror}). Name a table.") from None
    if isinstance(content, pd.DataFrame):
        content = _without_survey_headers(content, name, reading.notes)
        content = _recognised(_without_footer(content, name, reading.notes), name)
    return Source(name, path, sha256, content)


def _without_survey_headers(table: pd.DataFrame, name: str, notes: list[str]) -> pd.DataFrame:
    """Below its header Qualtrics writes a row of the questions, and one of their import ids."""
    if len(table) < 2 or not str(table.iloc[1, 0]).startswith('{"ImportId"'):
        return table
    notes.append(f"{name}: the two rows below the header are Qualtrics' own, and were skipped.")
    return table.iloc[2:]


def _without_footer(table: pd.DataFrame, name: str, notes: list[str]) -> pd.DataFrame:
    """A spreadsheet's row of totals is no item, nor is the end of a Markdown fence."""
    if table.empty or table.index.name != "row" or not _FOOTER.fullmatch(str(table.iloc[-1, 0])):
        return table
    cells = table.iloc[-1].tolist()[1:]
    is_fence = "```" in str(table.iloc[-1, 0]) and not any(cells)
    if not is_fence and ("" not in cells or any(map(str.isalpha, "".join(cells)))):
        return table  # an item whose id happens to be "sum"
    notes.append(f'{name}: its last row, "{table.iloc[-1, 0]!s}", is no item and was skipped.')
    return table.iloc[:-1]


def _recognised(content: pd.DataFrame, name: str) -> pd.DataFrame | Export:
    """Some tools also export to CSV or Parquet."""
    if content.empty or not is_export([dict.fromkeys(content)]):
        return content
    return import_document(content.to_dict("records"), name)


@contextmanager
def _opened(path: Path | None, name: str) -> Iterator[IO[bytes]]:
    """The file, or a copy of what a pipe brings, since it is read more than once."""
    if path and path.is_file():
        with path.open("rb") as file:
            yield file
        return
    if path is None and sys.stdin.isatty():
        raise InputError("Nothing is piped to standard input. Name a file, or pipe one in.")
    with tempfile.TemporaryFile() as copy:
        with path.open("rb") if path else nullcontext(sys.stdin.buffer) as stream:
            _copy(stream, copy, name)
        yield copy


@contextmanager
def _unpacked(file: IO[bytes], name: str) -> Iterator[IO[bytes]]:
    file.seek(0)
    if file.read(2) != _GZIP:
        yield file
        return
    file.seek(0)
    with tempfile.TemporaryFile() as copy:
        with damage_reported(name, "gzip"), gzip.GzipFile(fileobj=file, mode="rb") as stream:
            _copy(stream, copy, f"{name}, unpacked")
        yield copy


def _copy(stream: IO[bytes] | BufferedIOBase, copy: IO[bytes], name: str) -> None:
    while block := stream.read(1 << 20):
        copy.write(block)
        limits.check_size(name, copy.tell(), limits.FILE_BYTES)


def _read(file: IO[bytes], name: str, suffix: str, reading: Reading) -> pd.DataFrame | Export:
    chosen, notes = reading.chosen, reading.notes
    file.seek(0)
    mark = file.read(4)
    if mark == b"PAR1":
        with damage_reported(name, "Parquet"):
            return read_parquet(file, name)
    if mark == b"PK\x03\x04":
        with damage_reported(name, "a workbook or a log"):
            archive = open_archive(file, name)
            if "xl/workbook.xml" in archive.namelist():
                return read_workbook(file, name, chosen, notes)
            return import_archive(archive, name)
    if mark == _OLD_WORKBOOK:
        raise InputError(f"{name}: an old or encrypted workbook. Save it as plain xlsx or CSV.")

    encoding = encoding_of(file)  # JSON is always in a UTF
    with as_text(file, encoding, name, errors="replace") as text:
        start = text.read(4096).lstrip()
    if start.startswith(("{", "[")) and suffix not in _DELIMITED:
        return _read_json(file, encoding, name, suffix in _JSON_LINES, reading)
    if start and suffix in (".json", *_JSON_LINES):
        raise InputError(f"{name}, line 1: not JSON. Give the file the suffix of its format.")
    return read_delimited(file, encoding_of(file, reading.encoding), name, chosen, notes)


def _read_json(
    file: IO[bytes], encoding: str, name: str, lines: bool, reading: Reading
) -> pd.DataFrame | Export:
    with as_text(file, encoding, name) as text:
        by_line = is_json_lines(text, name, lines)
    if not by_line:
        document = json_document(file, encoding, name)
        if is_export(document):
            return import_document(document, name)
        records = runs_in(document, reading.chosen)
        if records is None and lines and isinstance(document, dict):
            records = [document]
        elif records is None:
            records = records_of(
                document, name, reading.chosen, reading.notes, reading.may_be_rater
            )
        if is_export(records):
            return import_document(records, name)
        return _items_of(list(enumerate(records, 1)), name, "record", reading)
    with as_text(file, encoding, name) as text:
        numbered = json_lines(text, name)
        first = next(numbered)
        if is_export([first[1]]):
            return import_document([first[1], *(record for _, record in numbered)], name)
        if starts_a_run(first[1], reading.chosen):
            return _items_of([first, *numbered], name, "line", reading)
        return table_of(chain([first], numbered), name, "line")


def _items_of(
    numbered: list[tuple[int, Any]], name: str, unit: str, reading: Reading
) -> pd.DataFrame:
    """A row for each record, unless they are the messages of one run."""
    records = [record for _, record in numbered]
    if is_one_run(records, reading.chosen):
        reading.notes.append(f"{name}: its {len(records):,} {unit}s were read as one run.")
        numbered = [(1, {"messages": records})]
    return table_of(numbered, name, unit)


def _read_frame(frame: pd.DataFrame) -> Source:
    name = frame.attrs.get(TABLE_NAME, "the DataFrame")
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    table = assemble([typed_batch(frame, 0, name)], name, "row")
    digest = hashlib.sha256()
    for start in range(0, len(table), 10_000):
        digest.update(table.iloc[start : start + 10_000].to_json(orient="records").encode())
    return Source(name, None, digest.hexdigest(), _recognised(table, name))
