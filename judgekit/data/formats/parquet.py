"""Parquet files."""

from collections.abc import Iterator
from typing import IO, Any

import pandas as pd

from judgekit.data import limits
from judgekit.data.formats.cells import Batch, assemble, lasting, typed_batch

_BATCH_BYTES, _BATCH_ROWS = 1 << 22, 20_000


def read_parquet(file: IO[bytes], name: str) -> pd.DataFrame:
    import pyarrow.parquet

    parquet = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    return assemble(_batches(parquet, name), name, "row")


def _batches(parquet: Any, name: str) -> Iterator[Batch]:
    groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
    unpacked = sum(group.total_byte_size for group in groups)
    limits.check_size(f"{name}, unpacked", unpacked, limits.FILE_BYTES)
    names = [field for field in parquet.schema_arrow.names if not field.startswith("__index_level")]
    ranges = _named_ranges(parquet.schema_arrow)
    yield typed_batch(pd.DataFrame(columns=names), 1, name)
    size = 1 + min(_BATCH_BYTES * parquet.metadata.num_rows // max(unpacked, 1), _BATCH_ROWS)
    done = 0
    for batch in parquet.iter_batches(size, columns=names, use_threads=False):
        frame = batch.to_pandas(ignore_metadata=True, integer_object_nulls=True)
        for header, values in ranges.items():
            frame[header] = values[done : done + len(frame)]
        typed = typed_batch(frame, done + 1, name)
        yield Batch(typed.rows, {header: lasting(one) for header, one in typed.columns.items()})
        done += len(frame)


def _named_ranges(schema: Any) -> dict[str, range]:
    """pandas saves an index of evenly spaced ids as a remark, and not as a column."""
    return {
        index["name"]: range(index["start"], index["stop"], index["step"])
        for index in (schema.pandas_metadata or {}).get("index_columns", [])
        if isinstance(index, dict) and index["name"] not in (None, *schema.names)
    }
