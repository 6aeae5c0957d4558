"""`--out` replaces our own output, and anything else only with `--force`."""

from pathlib import Path

import pandas as pd
import pytest
from openpyxl import load_workbook

import judgekit
from judgekit import InputError
from judgekit.data.tables import read_table
from judgekit.store.tables import write_table
from tests.support.project import sums, write_sums
from tests.support.scoring import certify, judged, score, table

LABELLED = table(*judged((60, "pass", "pass"), (60, "fail", "fail")))
NEW = table(*judged((8, "pass", None), (2, "insufficient", None), topic="sums", cost=1.0))


def is_refused(path, write):
    before = Path(path).read_bytes()
    with pytest.raises(InputError, match="--force"):
        write(out=path)
    return Path(path).read_bytes() == before


def scoring(**options):
    return score(NEW, **options)


def test_the_certificates_own_labels_are_replaced_only_by_force():
    LABELLED.to_csv("labels.csv", index=False)
    certificate = certify("labels.csv")
    assert is_refused("labels.csv", lambda out: scoring(certificate=certificate, out=out))
    assert is_refused("labels.csv", lambda out: judgekit.history(certificate, out=out))
    scoring(certificate=certificate, out="labels.csv", force=True)
    assert len(pd.read_csv("labels.csv")) == 10


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "jsonl", "xlsx", "parquet"])
def test_our_rows_are_replaced_until_a_column_is_added(suffix):
    path = f"scores.{suffix}"
    Path(path).touch()
    score(LABELLED, out=path)
    rows = score(LABELLED, out=path).scores()
    assert is_refused(path, scoring)  # which would drop the raters' labels
    score(LABELLED.drop(columns="human"), out=path, force=True)
    scoring(out=path, against=NEW, by="topic")
    scoring(out=path)
    assert len(read_table(path)) == 10
    write_table(rows.assign(human="pass"), path)
    assert is_refused(path, scoring)
    Path(path).write_text("Notes to myself")
    assert is_refused(path, scoring)


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text + "ask Ann about these\n",
        lambda text: text.replace("insufficient,,", "insufficient,pass,"),
        lambda text: text.rstrip() + ",wrong\n",
    ],
)
def test_a_row_a_label_or_a_cell_that_was_added_is_kept(edit):
    path = Path(scoring(out="scores.csv").out)
    path.write_text(edit(path.read_text()))
    assert is_refused(path, scoring)


def test_a_second_tab_is_kept():
    book = load_workbook(scoring(out="scores.xlsx").out)
    book.create_sheet("labels").append(["id", "human"])
    book.save("scores.xlsx")
    assert is_refused("scores.xlsx", scoring)


@pytest.mark.parametrize("path", ["history.csv", "history.html"])
def test_a_history_replaces_only_an_unchanged_history(path):
    certificate = certify(LABELLED)

    def history(**options):
        return judgekit.history(certificate, report=False, **options)

    history(out=path)
    history(out=path)
    ours = Path(path).read_text()
    Path(path).write_text(ours + "The dip was the outage.\n")
    assert is_refused(path, history)
    history(out=path, force=True)
    assert Path(path).read_text() == ours


def test_a_sheet_replaces_a_file_only_by_force_and_never_the_datasets(cli):
    folder = write_sums()
    (folder / "human.csv").write_text("id,label\ns0,pass\n")
    Path("sheet.csv").write_text("mine")
    sample = ["labels", "sample", folder, "--n", 5, "--out"]
    assert (cli(*sample, "sheet.csv").code, Path("sheet.csv").read_text()) == (2, "mine")
    assert cli(*sample, folder / "human.csv", "--force").code == 2
    assert cli(*sample, "sheet.csv", "--force").code == 0
    assert len(pd.read_csv("sheet.csv")) == 5


@pytest.mark.parametrize("column", ["raters_label", "reason"])
def test_what_a_person_typed_under_one_of_our_own_headers_is_kept(column):
    outputs = sums(6).drop(columns="human").assign(judge="pass")
    options = {"uncalibrated": True, "out": "rows.csv", "report": False}
    judgekit.score(outputs, **options)
    pd.read_csv("rows.csv").assign(**{column: "fail"}).to_csv("rows.csv", index=False)
    with pytest.raises(judgekit.InputError, match="--force"):
        judgekit.score(outputs, **options)
