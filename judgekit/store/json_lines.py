"""A table as JSON Lines, a column at a time.

`DataFrame.to_json` encodes every cell, which was a third of validating a million verdicts. Most
columns hold few distinct values, and most ids need no escaping.
"""

import json
import math

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_NEEDS_ESCAPING = r'[^ -~]|["\\]'


def json_lines(rows: pd.DataFrame) -> bytes:
    """ASCII, with `null` for what is missing."""
    pieces: list[object] = []
    for name, column in rows.items():
        pieces += [f"{',' if pieces else '{'}{json.dumps(name)}:", _literals(column)]
    lines = pc.binary_join_element_wise(*pieces, "}\n", "")
    (whole,) = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")
    return bytes(whole.as_buffer())


def _literals(column: pd.Series) -> pa.Array:
    if column.dtype == object:  # pandas would take 1 for True, and end a text at a NUL
        return pa.array(map(_literal, column.where(column.notna(), None)), pa.string())
    codes, distinct = pd.factorize(column)
    if isinstance(distinct, pd.CategoricalIndex):
        distinct = distinct.categories.take(distinct.codes)
    if distinct.dtype == "str" and not distinct.str.contains(_NEEDS_ESCAPING).any():
        texts = pa.chunked_array(pa.array(distinct)).cast(pa.string()).combine_chunks()
        literals = pc.binary_join_element_wise('"', texts, '"', "")
    else:
        literals = pa.array(map(_literal, distinct.tolist()), pa.string())
    return literals.take(pa.array(codes, mask=codes < 0)).fill_null("null")


def _literal(value: object) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return "null"
    return json.dumps(value, default=lambda number: number.item())
