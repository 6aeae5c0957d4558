"""Excel workbooks."""

import re
import warnings
from collections.abc import Collection, Iterator
from itertools import islice
from typing import IO, Any

import pandas as pd

from judgekit.data import limits
from judgekit.data.formats.cells import assemble, cell_text
from judgekit.data.formats.grid import HEAD_ROWS, count_known, find_header, grid_batches


def read_workbook(
    file: IO[bytes], name: str, chosen: Collection[str], notes: list[str]
) -> pd.DataFrame:
    """The first visible sheet that has known headers, with the values that its formulas gave."""
    import openpyxl

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which are not read
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        sheet = max(visible, key=lambda sheet: min(_known_headers(sheet, name, chosen), 2))
        if len(visible) > 1 and book.sheetnames != ["Items", "Rubric"]:  # as in our own sheets
            notes.append(f'{name}: of its {len(visible)} sheets, "{sheet.title}" was read.')
        rows = _rows(sheet, name)
        return assemble(grid_batches(rows, name, chosen, notes), name, "row")


def _known_headers(sheet: Any, name: str, chosen: Collection[str]) -> int:
    head = list(islice(_rows(sheet, name), HEAD_ROWS))
    place = find_header(head, chosen)
    return -1 if place is None else count_known(head[place], chosen)


def _rows(sheet: Any, name: str) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some writers state a wrong size, which would cut rows off
    width = 0
    for cells in sheet.iter_rows():
        row = [_shown(cell) for cell in cells]
        while row and not row[-1]:
            row.pop()
        width = max(width, len(row))
        limits.check_width(name, width)
        yield row


def _shown(cell: Any) -> str:
    """The cell's text. A number in the format `000` is an id that keeps its zeros."""
    text = cell_text(cell.value)
    if cell.data_type == "n" and text.isdigit() and re.fullmatch("00+", cell.number_format or ""):
        return text.zfill(len(cell.number_format))
    return text.replace("_x000D_", "\r")
