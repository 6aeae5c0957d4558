"""Raw tables: every cell is text, a blank one is "", and the index is the file's row number.

Readers deliver them in batches, so that a large file's text is never held twice.
"""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from judgekit.data import limits
from judgekit.schema.errors import InputError
from judgekit.schema.tables import plain_header

T = TypeVar("T")
TEXT = pa.large_string()
BATCH_ROWS = 2_000
_SPAN_ID = "context.span_id"  # Phoenix's table has it as its index, and again as a column
_STR = pd.StringDtype("pyarrow", na_value=np.nan)
# Arrow's default pool is quick for scratch work, but holds a fifth more than is kept in it.
_LASTING = pa.system_memory_pool()


@dataclass(frozen=True)
class Batch:
    """Some rows of a table: their numbers in the file, and an Arrow array for each header."""

    rows: Sequence[int] | np.ndarray
    columns: dict[str, Any]


def batched(values: Iterable[T]) -> Iterator[list[T]]:
    iterator = iter(values)
    while batch := list(islice(iterator, BATCH_ROWS)):
        yield batch


def cell_text(value: object, where: str = "A cell") -> str:
    """Any value as the text that a CSV file would hold: 7.0 is `7`, a list is JSON."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, str):
        return value
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return "" if math.isnan(value) else repr(value).removesuffix(".0")
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    try:
        if isinstance(value, list | tuple | dict):
            return json.dumps(_plain(value, where, 1), ensure_ascii=False, default=str)
        return str(value)
    except RecursionError:  # in a container of some other type
        raise limits.too_deep(where) from None


def _plain(value: object, where: str, depth: int) -> object:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if not isinstance(value, list | tuple | dict):
        return value
    if depth > limits.NESTING:
        raise limits.too_deep(where)
    if isinstance(value, dict):
        return {str(key): _plain(inner, where, depth + 1) for key, inner in value.items()}
    return [_plain(inner, where, depth + 1) for inner in value]


def text_array(values: Iterable[object], where: str = "A cell") -> Any:
    texts: Sequence[Any] = tuple(values)
    if set(map(type, texts)) != {str}:
        texts = [cell_text(value, where) for value in texts]
    try:
        # Grown in the lasting pool, it would leave gaps there a third of its size.
        return lasting(pa.array(texts, TEXT))
    except UnicodeEncodeError:
        return pa.array(list(map(whole_characters, texts)), TEXT)


def whole_characters(text: str) -> str:
    """The text with any half of a surrogate pair replaced, as a cut-off reply may end in one."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def lasting(column: Any) -> Any:
    """A copy of what Arrow built or read, which takes no more room than its text."""
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    return pa.concat_arrays(chunks or [text_array([])], memory_pool=_LASTING)


def arrow(column: pd.Series) -> Any:
    """A text column's own chunks, not copied."""
    array = pa.array(column.array, TEXT)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def text_column(chunks: Iterable[Any]) -> Any:
    """Arrow arrays as one pandas array, not copied."""
    texts = pa.chunked_array(list(chunks), TEXT)
    return pd.arrays.ArrowStringArray(texts, dtype=_STR)  # type: ignore[call-arg]


def typed_batch(frame: pd.DataFrame, first_row: int, name: str) -> Batch:
    """A frame of any types, from Parquet or from the caller."""
    columns: dict[str, Any] = {}
    headers = name_columns(frame.columns, name)
    for header, (_, column) in zip(headers, frame.items(), strict=True):
        if isinstance(column.dtype, pd.StringDtype) and column.dtype.storage == "pyarrow":
            array = pa.array(column, TEXT)
            columns[header] = array.fill_null("") if array.null_count else array
        elif column.dtype.kind in "iu":
            columns[header] = pa.array(column).cast(TEXT).fill_null("")
        elif header == "metadata" and all(isinstance(one, dict) for one in column.dropna()):
            objects = [one if isinstance(one, dict) else {} for one in column]
            lifted = pd.DataFrame(objects, dtype=object).add_prefix("metadata.")
            name_columns([*headers, *lifted.columns], name)  # refuses a name that both have
            columns = typed_batch(lifted, first_row, name).columns | columns
        else:
            columns[header] = text_array(column.tolist(), f'{name}, column "{header}"')
    return Batch(np.arange(first_row, first_row + len(frame)), columns)


def name_columns(headers: Iterable[object], name: str) -> list[str]:
    """Plain headers. A column with none is named for its place."""
    names = [plain_header(cell_text(header)) for header in headers]
    limits.check_width(name, len(names))
    names = [header or f"unnamed:_{place}" for place, header in enumerate(names)]
    if names.count(_SPAN_ID) == 2:
        names[names.index(_SPAN_ID)] = "span_id"
    if len(set(names)) < len(names):
        twice = next(header for header in names if names.count(header) > 1)
        raise named_twice(twice, name)
    return names


def named_twice(header: str, where: str) -> InputError:
    return InputError(f'{where}: two columns are named "{header}". Rename or remove one.')


def assemble(batches: Iterable[Batch], name: str, unit: str) -> pd.DataFrame:
    """One raw table, without its empty rows and its empty unnamed columns."""
    rows: list[np.ndarray] = []
    chunks: dict[str, list[Any]] = {}
    used: set[str] = set()
    for batch in batches:
        numbers = np.asarray(batch.rows, dtype=np.int64)
        filled = np.zeros(len(numbers), dtype=np.bool_)
        for header, array in batch.columns.items():
            sizes = np.asarray(pc.binary_length(array))
            if sizes.any():
                where = f'{name}, {unit} {numbers[sizes.argmax()]}, column "{header}"'
                limits.check_size(where, sizes.max(), limits.CELL_BYTES)
                used.add(header)
                filled |= sizes > 0
            if header not in chunks:
                chunks[header] = [repeated("", sum(map(len, rows)))]
        limits.check_width(name, len(chunks))
        filled &= ~_only_spaces(batch)
        rows.append(numbers[filled])
        for header, column in chunks.items():
            array = batch.columns[header] if header in batch.columns else repeated("", len(filled))
            array = array if filled.all() else array.filter(filled)
            column += array.chunks if isinstance(array, pa.ChunkedArray) else [array]
    return pd.DataFrame(
        {
            header: text_column(column)
            for header, column in chunks.items()
            if header in used or not header.startswith("unnamed:")
        },
        index=pd.Index(np.concatenate(rows or [np.zeros(0, np.int64)]), name=unit),
        copy=False,
    )


def repeated(text: str, count: int) -> Any:
    return pa.repeat(pa.scalar(text, TEXT), count)


def _only_spaces(batch: Batch) -> np.ndarray:
    blank = np.ones(len(batch.rows), dtype=np.bool_)
    for array in batch.columns.values():
        if not blank.any():
            break
        blank &= np.asarray(pc.utf8_is_space(array)) | (np.asarray(pc.binary_length(array)) == 0)
    return blank
