"""CSV and its kin, whatever the separator."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from judgekit.data import limits
from judgekit.data.formats.cells import TEXT, Batch, assemble, lasting, name_columns
from judgekit.data.formats.encoding import as_text
from judgekit.data.formats.grid import (
    HEAD_ROWS,
    count_known,
    find_header,
    grid_batches,
    is_fence,
    title_note,
)
from judgekit.schema.errors import InputError

_SEPARATORS = ",\t;|"
_DECLARED = re.compile(r'"?sep=([^\w"\r\n])"?[,;\t]*[\r\n]', re.IGNORECASE)
_SAMPLE_CHARACTERS = 1 << 16
LARGE_BYTES = 1 << 18


def read_delimited(
    file: IO[bytes], encoding: str, name: str, chosen: Collection[str], notes: list[str]
) -> pd.DataFrame:
    """Arrow reads large, regular files, nine times as fast as the `csv` module.

    That reads the rest, since Arrow takes no short row and cannot say where a quote is left open.
    """
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_BYTES))
    with as_text(file, encoding, name) as text:
        sample = text.read(_SAMPLE_CHARACTERS)
    declared = _DECLARED.match(sample)
    separator = declared[1] if declared else max(_SEPARATORS, key=lambda s: _fit(sample, s, chosen))
    head = _head(sample, separator)
    place = find_header(head, chosen)
    # Arrow would take a quote that is never closed for one long cell, and lose the rows in it.
    regular = (
        place is not None
        and not declared
        and not any(map(is_fence, head[:place]))
        and encoding in ("utf-8", "utf-8-sig")
        and f'{separator} "' not in sample.partition("\n")[0]
        and file.seek(0, io.SEEK_END) > LARGE_BYTES
        and sum(map(_count_quotes, _blocks(file))) % 2 == 0
    )
    if regular and place is not None:
        with suppress(pa.ArrowInvalid):
            batches = _arrow_batches(file, separator, name_columns(head[place], name), place + 1)
            frame = assemble(batches, name, "row")
            notes += title_note(head, place, name)
            return frame
    with as_text(file, encoding, name) as text:
        padded = all(cell.startswith(" ") for cell in head[place or 0][1:]) if head else False
        rows = _rows(text, separator, name, padded, bool(declared))
        return assemble(grid_batches(rows, name, chosen, notes), name, "row")


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    while block := file.read(1 << 20):
        yield block


def _count_quotes(data: bytes) -> int:
    """Looking for one is many times faster than counting, and many files have none."""
    return data.count(b'"') if b'"' in data else 0


def _head(sample: str, separator: str) -> list[list[str]]:
    return list(islice(csv.reader(io.StringIO(sample, newline=""), delimiter=separator), HEAD_ROWS))


def _fit(sample: str, separator: str, chosen: Collection[str]) -> tuple[int, int]:
    """How well a separator explains the file: the known headers, then the rows of equal width.

    `csv.Sniffer` would take a comma inside a cell of JSON, such as a chat, for the separator.
    """
    head = _head(sample, separator)
    place = find_header(head, chosen)
    if place is None:
        return 0, 0
    header = head[place]
    if len(header) == 1:
        return int(bool(re.fullmatch(r"[\w ]+", header[0]))) * count_known(header, chosen), 0
    return count_known(header, chosen), sum(len(row) == len(header) for row in head)


def _arrow_batches(file: IO[bytes], separator: str, names: list[str], skip: int) -> Iterator[Batch]:
    file.seek(0)
    # Arrow reads ahead on a thread of its own, so it gets whole rows from here instead of the file.
    rest, number = b"", 1
    options = (
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT)),
    )
    while data := rest + (block := file.read(1 << 22)):
        end = _last_row_end(data) if block else len(data)
        reading = pyarrow.csv.ReadOptions(use_threads=False, block_size=end + 1, column_names=names)
        table = pyarrow.csv.read_csv(pa.BufferReader(data[:end]), reading, *options)
        rows = np.arange(number, number + len(table))
        below = max(skip + 1 - number, 0)
        columns = map(lasting, table.slice(below).columns)
        yield Batch(rows[below:], dict(zip(names, columns, strict=True)))
        rest, number = data[end:], number + len(table)


def _last_row_end(data: bytes) -> int:
    """The offset after the last line break that is outside quotes."""
    end, quotes = len(data), _count_quotes(data)
    while (before := data.rfind(b"\n", 0, end)) >= 0:
        quotes -= data.count(b'"', before, end)
        if quotes % 2 == 0:
            return before + 1
        end = before
    raise pa.ArrowInvalid("no whole row in this block")


def _rows(
    text: IO[str], separator: str, name: str, padded: bool, declared: bool
) -> Iterator[list[str]]:
    number = 0
    try:
        lines = iter(lambda: text.readline(limits.LINE_BYTES), "")
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=True)
        for number, row in enumerate(reader, 1):
            yield [] if declared and number == 1 else row
    except csv.Error as error:
        where = f"{name}, row {number + 1}"
        if "field limit" in str(error):
            limits.check_size(f"{where}, a cell", limits.CELL_BYTES + 1, limits.CELL_BYTES)
        raise InputError(
            f"{where}: a cell opens with a quote that does not close at its end. "
            'Put quotes around the whole cell, and write a quote inside it as "".'
        ) from None
