import json

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from judgekit.store.json_lines import json_lines

KINDS = {
    "str": st.text(),
    "category": st.text(),
    "Int64": st.integers(-(2**62), 2**62),
    "float64": st.floats(allow_nan=False, allow_infinity=False),
    "boolean": st.booleans(),
    "object": st.integers(0, 2) | st.booleans() | st.text("a\0\n"),
}
ROWS = st.fixed_dictionaries({kind: st.none() | values for kind, values in KINDS.items()})


@given(st.lists(ROWS, min_size=1, max_size=6))
def test_every_value_reads_back_as_it_was(rows):
    table = pd.DataFrame(
        {kind: pd.Series([row[kind] for row in rows], dtype=kind) for kind in KINDS}
    )
    assert list(map(json.loads, json_lines(table).splitlines())) == rows
