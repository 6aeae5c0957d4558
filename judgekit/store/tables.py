"""Writing a table in the format that its suffix names. Text never becomes a formula."""

from collections.abc import Callable, Iterator
from functools import partial
from json.encoder import encode_basestring_ascii
from pathlib import Path

import pandas as pd

from judgekit.schema.errors import InputError
from judgekit.store.files import check_writable, replacing

_CHUNK_ROWS = 5_000
_CODED = {"id", "judge", "criterion", "order", "repeat", "status", "label", "format"}
_WORKBOOK_ROWS = 1_048_575
_WORKBOOK_CELL = 32_767
_FORMULA = r"\s*[=+\-@]|[\t\r]"
_NUMBER = r"[-+]?\d+([.,]\d+)?"


def check_target(path: str | Path) -> None:
    """Refuse a path that `write_table` could not write, before the work that fills it is done."""
    path = Path(path)
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path}: not a format that is written. Use {', '.join(_WRITERS)}.")
    check_writable(path)


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write the table whole or not at all."""
    path = Path(path)
    check_target(path)
    with replacing(path) as draft:
        try:
            _WRITERS[path.suffix.lower()](frame, draft)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


def defused(column: pd.Series) -> pd.Series:
    """An apostrophe before whatever a spreadsheet would run."""
    if column.dtype.kind != "O":
        return column
    text = column.astype("str")
    if not text.str.match("[^0-9A-Za-z]").any():  # Arrow runs this pattern, and Python the others
        return text
    return text.mask(text.str.match(_FORMULA) & ~text.str.fullmatch(_NUMBER), "'" + text)


def _write_delimited(frame: pd.DataFrame, path: Path, separator: str) -> None:
    headers = defused(pd.Series(frame.columns, dtype="str")).tolist()
    # Excel needs the mark to see UTF-8. With CRLF as the line end, a lone CR in a cell is quoted.
    with path.open("w", encoding="utf-8-sig" if _beyond_ascii(frame) else "utf-8", newline="") as f:
        for start in range(0, max(len(frame), 1), _CHUNK_ROWS):
            chunk = frame.iloc[start : start + _CHUNK_ROWS]
            safe = pd.DataFrame({name: defused(column) for name, column in chunk.items()})
            header = False if start else headers
            safe.to_csv(f, sep=separator, index=False, header=header, lineterminator="\r\n")


def _beyond_ascii(frame: pd.DataFrame) -> bool:
    texts = (
        column.dropna().astype("str") for _, column in frame.items() if column.dtype.kind == "O"
    )
    return not all(text.str.isascii().all() for text in texts)


def json_lines(frame: pd.DataFrame) -> Iterator[str]:
    """A table as JSON Lines with 15 decimals, in pieces, so that it is never held twice."""
    if "id" in frame:  # as a categorical, each piece would go through all the ids again
        frame = frame.assign(id=frame["id"].astype("str"))
    if len(frame) > _CHUNK_ROWS and frame.columns[0] == "id" and set(frame) <= _CODED:
        yield from _coded_lines(frame["id"], frame.drop(columns="id"))
        return
    for start in range(0, len(frame), _CHUNK_ROWS):
        yield _json(frame.iloc[start : start + _CHUNK_ROWS], lines=True)


def _coded_lines(ids: pd.Series, rest: pd.DataFrame) -> Iterator[str]:
    """Recorded verdicts differ in little but their ids, so each distinct rest is encoded once."""
    kinds = rest.groupby(list(rest), dropna=False, observed=True, sort=False).ngroup()
    ends = [line[1:] for line in _json(rest[~kinds.duplicated()], lines=True).split("\n")]
    for start in range(0, len(ids), _CHUNK_ROWS):
        rows = zip(
            *(each.iloc[start : start + _CHUNK_ROWS].tolist() for each in (ids, kinds)), strict=True
        )
        yield "".join(f'{{"id":{encode_basestring_ascii(id_)},{ends[kind]}\n' for id_, kind in rows)


def _write_json_lines(frame: pd.DataFrame, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(json_lines(frame))


def _write_json(frame: pd.DataFrame, path: Path) -> None:
    path.write_text(_json(frame, lines=False) + "\n", encoding="utf-8")


def _json(frame: pd.DataFrame, lines: bool) -> str:
    return frame.to_json(orient="records", lines=lines, double_precision=15, date_format="iso")


def _write_parquet(frame: pd.DataFrame, path: Path) -> None:
    frame.to_parquet(path, index=False)


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if len(frame) > _WORKBOOK_ROWS:
        raise InputError(f"a workbook holds {_WORKBOOK_ROWS:,} rows at most. Write .csv instead.")
    book = Workbook()
    sheet = book.worksheets[0]
    rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False)
    for number, row in enumerate([tuple(frame.columns), *rows], 1):
        for place, value in enumerate(row, 1):
            if not isinstance(value, str):
                sheet.cell(number, place, value)
            elif len(value) <= _WORKBOOK_CELL:
                sheet.cell(
                    number, place, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value)
                ).data_type = "s"
            else:
                raise InputError(
                    f"row {number} has a text beyond the {_WORKBOOK_CELL:,} characters that a "
                    "workbook's cell holds. Write .csv or .jsonl instead."
                )
    book.save(path)


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
    ".jsonl": _write_json_lines,
    ".json": _write_json,
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
}
