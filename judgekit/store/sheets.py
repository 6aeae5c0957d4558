"""Writing the blind sheet of `labels sample`: a workbook with drop-downs, or plain CSV."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from judgekit.schema.errors import InputError
from judgekit.schema.rater_view import Order, Text, choices_of, guide_of, question_of
from judgekit.schema.rubric import Rubric
from judgekit.store.sheet_keys import KEY_COLUMN, RowKey, bare_header, label_headers
from judgekit.store.tables import check_target, write_table

SHEET_SUFFIXES = (".xlsx", ".csv")
_TEXT_WIDTH, _ANSWER_WIDTH = 52, 15
_LINE_HEIGHT, _HIGHEST_ROW = 15, 400
_OF_A_RATING = ("note", "tags", "rater")
_ADVICE = (
    'Fill the yellow cells of "Items". Work from the top: the rows are in random order, so you can '
    "stop at any row. Do not skip an item because it is hard; call it insufficient or ambiguous. "
    'Under "tags", name what went wrong in a word or two, with ; between several.'
)


@dataclass(frozen=True)
class SheetRow:
    id: str
    order: Order
    texts: Sequence[Text]
    text_digest: str


def check_sheet_path(path: Path, force: bool) -> None:
    if path.suffix.lower() not in SHEET_SUFFIXES:
        raise InputError(f"{path}: a sheet is written as .xlsx or .csv. Change the suffix.")
    if (path.exists() or path.is_symlink()) and not force:
        raise InputError(
            f"{path} exists, and may hold labels. Choose another name with --out, or add --force "
            "to replace it."
        )
    check_target(path)


def sheet_table(
    rows: Sequence[SheetRow], rubric: Rubric, sample: str, rater: str | None, with_ids: bool
) -> pd.DataFrame:
    criteria = tuple(criterion.name for criterion in rubric.criteria)
    answers = dict.fromkeys([*label_headers(criteria), "note", "tags"]) | {"rater": rater}
    taken = {bare_header(header) for header in ("id", KEY_COLUMN, *answers)}
    if len(taken) < len(answers) + 2:
        raise InputError(
            f"Rubric {rubric.name}: two criteria differ only in case or punctuation, so their "
            "columns could not be told apart. Rename one."
        )

    def header(text: Text) -> str:
        return f"Item's {text.field}" if bare_header(text.title) in taken else text.title

    return pd.DataFrame(
        ({"id": row.id} if with_ids else {})
        | {header(text): text.text for text in row.texts}
        | answers
        | {KEY_COLUMN: RowKey(sample, row.id, row.order, criteria, row.text_digest).encode()}
        for row in rows
    )


def write_sheet(table: pd.DataFrame, rubric: Rubric, path: Path) -> None:
    write_table(table, path)
    if path.suffix.lower() == ".xlsx":
        from openpyxl import load_workbook

        book = load_workbook(path)
        _lay_out_items(book.worksheets[0], table, rubric)
        _add_rubric(book, list(table.columns), rubric)
        book.save(path)


def _lay_out_items(sheet: Any, table: pd.DataFrame, rubric: Rubric) -> None:
    from openpyxl.styles import Alignment, Border, Font, PatternFill, Side

    sheet.title, sheet.freeze_panes, sheet.auto_filter.ref = "Items", "A2", sheet.dimensions
    to_fill = label_headers(tuple(criterion.name for criterion in rubric.criteria))
    texts = [name for name in table if name not in ("id", *to_fill, *_OF_A_RATING, KEY_COLUMN)]
    wrapped, rule = Alignment(wrap_text=True, vertical="top"), Side("thin", color="D0D0D0")
    for name, (head, *cells) in zip(table.columns, sheet.iter_cols(), strict=True):
        head.font, head.fill = Font(bold=True, color="FFFFFF"), PatternFill("solid", "2B5FB4")
        column = sheet.column_dimensions[head.column_letter]
        column.width = _TEXT_WIDTH if name in texts else max(_ANSWER_WIDTH, len(name) + 4)
        column.hidden = name == KEY_COLUMN
        for cell in cells if name != KEY_COLUMN else ():
            cell.alignment, cell.border = wrapped, Border(bottom=rule, right=rule)
            if name in to_fill:
                cell.fill = PatternFill("solid", "FFF6D6")
    for number, row in enumerate(table[texts].itertuples(index=False), start=2):
        lines = max(map(_lines, row), default=1)
        sheet.row_dimensions[number].height = min(_LINE_HEIGHT * (lines + 0.5), _HIGHEST_ROW)


def _lines(text: str) -> int:
    return sum(math.ceil((len(line) + 1) / (_TEXT_WIDTH - 4)) for line in text.split("\n"))


def _add_rubric(book: Any, headers: list[str], rubric: Rubric) -> None:
    """A second tab. The drop-downs list its cells, so that a label may hold any character."""
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    items, sheet = book.worksheets[0], book.create_sheet("Rubric")
    sheet.column_dimensions["A"].width, sheet.column_dimensions["B"].width = 24, 2 * _TEXT_WIDTH

    def add(name: str, text: str, bold: bool = False) -> None:
        sheet.append([ILLEGAL_CHARACTERS_RE.sub(" ", each) for each in (name, text)])
        for cell in sheet[sheet.max_row]:
            cell.data_type, cell.font = "s", Font(bold=bold)
            cell.alignment = Alignment(wrap_text=True, vertical="top")

    add(rubric.name, guide_of(rubric), bold=True)
    add("How to", _ADVICE)
    names = tuple(criterion.name for criterion in rubric.criteria)
    for criterion, header in zip(rubric.criteria, label_headers(names), strict=True):
        add("", "")
        add(criterion.name, question_of(criterion), bold=True)
        first = sheet.max_row + 1
        for choice in choices_of(criterion):
            add(choice.word, choice.meaning)
        menu = DataValidation(
            type="list",
            formula1=f"Rubric!$A${first}:$A${sheet.max_row}",
            allow_blank=True,
            showErrorMessage=True,
            showInputMessage=True,
            prompt=ILLEGAL_CHARACTERS_RE.sub(" ", question_of(criterion))[:255],
        )
        letter = get_column_letter(headers.index(header) + 1)
        menu.add(f"{letter}2:{letter}{items.max_row}")
        items.add_data_validation(menu)
