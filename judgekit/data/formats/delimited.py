"""CSV and its kin, whatever the separator."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import IO

import pandas as pd

from judgekit.data import limits
from judgekit.data.formats.cells import assemble
from judgekit.data.formats.encoding import as_text
from judgekit.data.formats.grid import HEAD_ROWS, count_known, find_header, grid_batches
from judgekit.schema.errors import InputError

_SEPARATORS = ",\t;|"
_DECLARED = re.compile(r'"?sep=([^\w"\r\n])"?[,;\t]*[\r\n]', re.IGNORECASE)
_SAMPLE_CHARACTERS = 1 << 16


def read_delimited(
    file: IO[bytes], encoding: str, name: str, chosen: Collection[str], notes: list[str]
) -> pd.DataFrame:
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_BYTES))
    with as_text(file, encoding, name) as text:
        sample = text.read(_SAMPLE_CHARACTERS)
        text.seek(0)
        declared = _DECLARED.match(sample)
        separator = declared[1] if declared else _separator(sample, chosen)
        head = _head(sample, separator)
        header = head[find_header(head, chosen) or 0] if head else []
        padded = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
        rows = _rows(text, separator, name, padded, bool(declared))
        return assemble(grid_batches(rows, name, chosen, notes), name, "row")


def _separator(sample: str, chosen: Collection[str] = ()) -> str:
    """The one that yields the most known headers, and then the most rows of the header's width.

    `csv.Sniffer` takes a comma inside a cell of JSON, such as a chat, for the separator.
    """

    def fit(separator: str) -> tuple[int, int]:
        head = _head(sample, separator)
        if (place := find_header(head, chosen)) is None:
            return 0, 0
        header, known = head[place], count_known(head[place], chosen)
        if len(header) == 1:
            return known if re.fullmatch(r"[\w ]+", header[0]) else 0, 0
        return known, sum(len(row) == len(header) for row in head)

    return max(_SEPARATORS, key=fit)


def _head(sample: str, separator: str) -> list[list[str]]:
    return list(islice(csv.reader(io.StringIO(sample, newline=""), delimiter=separator), HEAD_ROWS))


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
