"""Whatever a file holds, it is read or refused with an InputError."""

import csv
import io
import json
from contextlib import suppress

import pandas as pd
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from judgekit.data.settings import load_rubric
from judgekit.data.tables import read_table
from judgekit.schema.errors import InputError
from judgekit.schema.tables import INSUFFICIENT, SET_ASIDE
from tests.support.loading import load, write

examples = settings(
    max_examples=100,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
NAMES = (
    "id label human human_1 judge judge_x judge_x_reason rater criterion order repeat status raw "
    "reason input output output_a messages context cost latency_ms hard_case p1 model verdict "
    "score time metadata data x"
)
HEADERS = st.sampled_from(NAMES.split())
WORDS = st.sampled_from(["", " ", "a", "b", "pass", "fail", "1", "2", "3", "0,5", "na", "ok", "[]"])
CELLS = WORDS | WORDS.map(str.upper) | st.text(max_size=4)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | CELLS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(HEADERS, inner, max_size=4),
    max_leaves=10,
)
ROLES = st.sampled_from(["dataset", "items", "human", "verdicts"])


def as_csv(grid):
    out = io.StringIO()
    csv.writer(out).writerows(grid)
    return out.getvalue()


def check(table, role="dataset"):
    """What is read keeps the promises of the tables."""
    try:
        dataset = load(**{role: [table] if role in ("human", "verdicts") else table})
    except InputError:
        return
    scale = {label for criterion in dataset.rubric.criteria for label in criterion.labels}
    assert dataset.items["id"].is_unique
    assert {*dataset.labels["id"], *dataset.verdicts["id"]} <= {*dataset.items["id"]}
    assert {*dataset.labels["label"]} <= {*scale, INSUFFICIENT, *SET_ASIDE}
    assert {*dataset.verdicts["label"].dropna()} <= scale
    assert (dataset.verdicts["label"].notna() == (dataset.verdicts["status"] == "ok")).all()


@examples
@given(
    st.sampled_from([b"", b"PK\x03\x04", b"PAR1", b"\xff\xfe", b"[", b'{"id":', b"id,label\n"]),
    st.binary(max_size=40) | st.text(',;"\n\r\t{}[]:a1 ', max_size=30).map(str.encode),
    st.sampled_from(["csv", "json", "jsonl", "xlsx", "txt"]),
)
def test_any_bytes(start, rest, suffix):
    check(write(f"any.{suffix}", start + rest))


@examples
@given(st.lists(HEADERS, min_size=1, max_size=5, unique=True), st.data(), ROLES)
def test_any_table(headers, data, role):
    row = st.lists(CELLS, min_size=len(headers), max_size=len(headers))
    body = [[n, *cells] for n, cells in enumerate(data.draw(st.lists(row, max_size=3)))]
    check(write("any.csv", as_csv([["case_id", *headers], *body])), role)


@examples
@given(VALUES, ROLES)
def test_any_json(document, role):
    check(write("any.json", json.dumps(document)), role)


@examples
@given(st.lists(st.dictionaries(HEADERS, VALUES, max_size=3), max_size=3))
def test_any_dataframe(records):
    check(pd.DataFrame(records, dtype=object))


@examples
@given(st.lists(st.text(st.characters(codec="utf-8", min_codepoint=1)), min_size=1, max_size=4))
def test_any_text_in_a_cell_comes_back_unchanged(texts):
    table = read_table(write("any.csv", as_csv([["id", "output"], *enumerate(texts)])))
    assert table["output"].tolist() == texts


@examples
@given(st.lists(st.sampled_from([*"\n :-[]{},?&*!|'\t\0", "criteria", "scale", "<<", "a", "1"])))
def test_any_yaml(pieces):
    with suppress(InputError):
        assert load_rubric(write("any.yaml", "".join(pieces))).criteria
