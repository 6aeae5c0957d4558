"""The rows in a file. A year of them is millions, so CSV and Parquet go straight through Arrow."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from judgekit.calibration.outcome_codes import ABSENT, places
from judgekit.data.formats.cells import TEXT
from judgekit.data.tables import Reading, read_source
from judgekit.data.timestamps import read_times
from judgekit.jobs.monitor.rows import COLUMNS, NOT_CODED, TEXTS, foreign_columns, utc
from judgekit.schema.dataset import SourceFile, Table
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.tables import STATUSES
from judgekit.store.files import replacing, writing_to
from judgekit.store.tables import defused, write_table

_DEFUSED = r"^'(\s*[=+\-@])"
_TYPES = {"timestamp": pa.timestamp("us", "UTC"), **dict.fromkeys(TEXTS, TEXT)}
_CODED = pa.dictionary(pa.int32(), pa.string())
_BLOCK_BYTES, _BLOCK_ROWS = 1 << 22, 30_000
_WRITERS = 2


def read_rows(table: Table, names: Sequence[str]) -> tuple[pd.DataFrame, SourceFile]:
    """`names` are its columns. The general reader takes what Arrow cannot, and places any fault."""
    if foreign := foreign_columns(names):
        raise InputError(
            f"{'A table' if isinstance(table, pd.DataFrame) else table}: monitor's rows have no "
            f"column {name_some(foreign)}. Give them back as they were written, and any labels "
            "with --human."
        )
    path = None if isinstance(table, pd.DataFrame) else Path(table)
    if path and path.suffix.lower() in (".csv", ".parquet"):
        with suppress(pa.ArrowException, InputError), ThreadPoolExecutor(1) as pool:
            sha256 = pool.submit(_sha256, path)
            rows = _typed(_arrow_table(path, names).to_pandas(), str(path))
            pa.default_memory_pool().release_unused()
            return rows, SourceFile(role="verdicts", path=str(path), sha256=sha256.result())
    source = read_source(table, Reading())
    assert isinstance(source.content, pd.DataFrame)
    file = SourceFile(role="verdicts", path=path and str(path), sha256=source.sha256)
    return _typed(source.content, source.name), file


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _arrow_table(path: Path, names: Sequence[str]) -> Any:
    schema = pa.schema((name, _TYPES.get(name, _CODED)) for name in names)
    if path.suffix.lower() == ".parquet":
        from pyarrow.parquet import ParquetFile

        with ParquetFile(path, read_dictionary=[*{*names} - {*_TYPES}]) as file:
            return file.read().cast(schema)
    table = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(block_size=_BLOCK_BYTES),
        convert_options=pyarrow.csv.ConvertOptions(
            column_types=schema, null_values=[""], strings_can_be_null=True
        ),
    )
    if table.column_names != [*names]:
        raise pa.ArrowInvalid("another separator")
    # A quote left open in the last column would swallow the rows below it without an error.
    for chunk in table.columns[-1].chunks:
        cells = chunk.dictionary if chunk.type == _CODED else chunk.cast(TEXT)
        if len(cells) and b"\n" in cells.buffers()[-1].to_pybytes():
            raise pa.ArrowInvalid("a cell has several lines")
    return table


def _typed(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """The table's cells are let go one column at a time."""
    rows = pd.DataFrame(index=table.index)
    for column in list(table.columns):
        cells = read_times(table, name) if column == "timestamp" else table[column]
        del table[column]
        if column in NOT_CODED:
            rows[column] = _as_written(cells) if column in TEXTS else cells
            continue
        coded = cells.astype("category").cat
        merged, values = pd.factorize(_as_written(pd.Series([*coded.categories, ""], dtype="str")))
        codes = merged.astype(np.int32)[coded.codes]
        rows[column] = pd.Categorical.from_codes(codes, values, validate=False)
    faults = {column: rows[column].isna() for column in COLUMNS if column != "label"}
    faults["status"] = places(rows["status"], STATUSES) == ABSENT
    faults["label"] = rows["label"].isna() == (rows["status"] == "ok")
    for column, wrong in faults.items():
        if wrong.any():
            raise InputError(
                f"{name}, {rows.index.name} {rows.index[int(wrong.argmax())]}: its {column} is not "
                "as monitor wrote it. Restore the file, or delete that row."
            )
    return rows.reset_index(drop=True)


def _as_written(cells: pd.Series) -> pd.Series:
    """Without the apostrophe that keeps a spreadsheet from running a cell."""
    if cells.str.startswith("'").any():
        cells = cells.str.replace(_DEFUSED, r"\1", regex=True)
    return cells.mask(cells == "") if (cells == "").any() else cells


def as_text(rows: pd.DataFrame) -> pd.DataFrame:
    """For a file: in a fixed order of columns, and with the times in ISO 8601."""
    table = _in_seconds(rows[_columns(rows)])
    return table.assign(timestamp=pd.array(_iso(pa.array(table["timestamp"])), dtype="str"))


def _columns(rows: pd.DataFrame) -> list[str]:
    rest = (name for name in rows.columns if name not in COLUMNS and rows[name].notna().any())
    return [*COLUMNS, *sorted(rest)]


def _in_seconds(rows: pd.DataFrame) -> pd.DataFrame:
    """Unless some time has a fraction."""
    exact = utc(rows["timestamp"])
    return rows.assign(
        timestamp=exact if (exact.view("i8") % 10**6).any() else exact.astype("M8[s]")
    )


def _iso(times: Any) -> Any:
    spaced = times.cast(pa.string())
    return pc.binary_replace_slice(pc.binary_replace_slice(spaced, 10, 11, "T"), 99, 99, "Z")


def write_rows(rows: pd.DataFrame, path: Path, held: pd.DataFrame | None) -> None:
    """`held` has the rows that this run read from that file. If they stand, it only grows."""
    if path.suffix.lower() != ".csv":
        write_table(as_text(rows), path)
    elif held is not None and _begin_with(rows, held) and _is_as_written(path, _header(rows)):
        _append(b"".join(_lines(rows.iloc[len(held) :], _columns(rows))), path)
    else:
        with replacing(path) as draft, draft.open("wb") as file:
            file.write(_header(rows))
            file.writelines(_lines(rows, _columns(rows)))


def _begin_with(rows: pd.DataFrame, held: pd.DataFrame) -> bool:
    def is_same(name: str) -> bool:
        now, then = rows[name].iloc[: len(held)], held[name]
        if name not in NOT_CODED:
            words = then.cat.categories.union(now.cat.categories)
            now, then = (each.cat.set_categories(words) for each in (now, then))
        return now.equals(then)

    return {*rows} == {*held} and all(map(is_same, held.columns))


def _is_as_written(path: Path, header: bytes) -> bool:
    with path.open("rb") as file:
        opening = file.readline()
        file.seek(-1, os.SEEK_END)
        return opening == header and file.read() == b"\n"


def _append(lines: bytes, path: Path) -> None:
    """All of them or none, even on a full disk."""
    with writing_to(path):
        size = path.stat().st_size
        try:
            with path.open("ab") as file:
                file.write(lines)
                file.flush()
                os.fsync(file.fileno())
        except BaseException:
            os.truncate(path, size)
            raise


def _header(rows: pd.DataFrame) -> bytes:
    header = pd.DataFrame(columns=_columns(rows)).to_csv(index=False, lineterminator="\n")
    words = (rows[name].cat.categories for name in rows.columns if name not in NOT_CODED)
    is_ascii = header.isascii() and all(word.isascii() for each in words for word in each)
    return header.encode("utf-8" if is_ascii else "utf-8-sig")  # Excel needs the mark


def _lines(rows: pd.DataFrame, names: list[str]) -> Iterator[Any]:
    table = pa.table({name: _safe(cells) for name, cells in _in_seconds(rows[names]).items()})
    blocks = [table.slice(at, _BLOCK_ROWS) for at in range(0, len(table), _BLOCK_ROWS)]
    with ThreadPoolExecutor(_WRITERS) as pool:
        for at in range(0, len(blocks), 8 * _WRITERS):  # so that few wait for the disk
            yield from pool.map(_csv_lines, blocks[at : at + 8 * _WRITERS])


def _csv_lines(block: Any) -> Any:
    """Arrow quotes either every cell or none, so only a block that needs quotes gets them."""
    block = block.set_column(1, "timestamp", _iso(block["timestamp"])).combine_chunks()

    def lines(quoting: str) -> Any:
        options = pyarrow.csv.WriteOptions(
            include_header=False, batch_size=4096, quoting_style=quoting
        )
        pyarrow.csv.write_csv(block, text := pa.BufferOutputStream(), options)
        return text.getvalue()

    try:
        return lines("none")
    except pa.ArrowInvalid:
        return lines("needed")


def _safe(cells: pd.Series) -> Any:
    """For Arrow, with no text that a spreadsheet would run."""
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        return pa.array(defused(cells))
    codes, words = cells.cat.codes.to_numpy(), defused(pd.Series(cells.cat.categories, dtype="str"))
    return pa.DictionaryArray.from_arrays(codes, pa.array([*words], pa.string()), mask=codes < 0)
