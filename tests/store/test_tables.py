import csv
import json

import openpyxl
import pandas as pd
import pytest

from judgekit.data.tables import read_table
from judgekit.schema.errors import InputError
from judgekit.store.tables import json_lines, write_table
from tests.support.loading import load

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1"]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "json", "xlsx", "parquet"])
def test_what_is_written_is_read_back(suffix):
    frame = pd.DataFrame(
        {"id": ["007", "NA"], "label": pd.Categorical(["-1", None]), "text": ['é,\n"x"', "b"]}
    )
    write_table(frame.assign(cost=[0.25, None]), f"out/table.{suffix}")
    assert read_table(f"out/table.{suffix}").to_numpy().tolist() == [
        ["007", "-1", 'é,\n"x"', "0.25"],
        ["NA", "", "b", ""],
    ]


def test_no_text_becomes_a_formula(workplace):
    frame = pd.DataFrame({"=head": FORMULAS})
    write_table(frame, "x.csv")
    with (workplace / "x.csv").open(newline="") as file:
        assert [row[0] for row in csv.reader(file)] == [f"'{t}" for t in ["=head", *FORMULAS]]
    write_table(frame, "x.xlsx")
    cells = openpyxl.load_workbook("x.xlsx").active["A"]
    assert [(c.data_type, c.value) for c in cells] == [("s", t) for t in ["=head", *FORMULAS]]


def test_an_id_that_was_kept_from_being_a_formula_still_matches():
    write_table(pd.DataFrame({"id": ["-x"], "label": ["pass"]}), "x.csv")
    assert load("x.csv").items["id"].tolist() == ["-x"]


@pytest.mark.parametrize(("name", "message"), [("x.xlsx", "32,767"), ("x.doc", "Use .csv")])
def test_a_refusal_leaves_the_old_file_alone(name, message, workplace):
    (workplace / name).write_text("old")
    with pytest.raises(InputError, match=message):
        write_table(pd.DataFrame({"text": ["x" * 40_000]}), name)
    assert [path.read_text() for path in workplace.iterdir()] == ["old"]


def test_many_rows_that_differ_only_in_their_ids_are_written_as_few_would_be():
    count = 12_000
    labels = [("pass", None, 'fa"il\n')[i % 3] for i in range(count)]
    ids = [f'é"/{i}\n' for i in range(count)]
    frame = pd.DataFrame({"id": ids, "label": pd.Categorical(labels), "repeat": [0, 1] * 6_000})
    written = [json.loads(line) for line in "".join(json_lines(frame)).splitlines()]
    assert written == [{"id": ids[i], "label": labels[i], "repeat": i % 2} for i in range(count)]
