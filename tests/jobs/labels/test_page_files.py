"""Where the page's labels, notes and tags are kept, and how they reach a dataset."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from judgekit.calibration.slices import slice_columns
from judgekit.data.dataset import load_dataset
from judgekit.schema.dataset import Sources
from judgekit.schema.errors import InputError
from judgekit.store.files import read_stored
from judgekit.store.page_address import PageAddress
from tests.support.labelling import Visitor, labels_in

FIXTURES = Path(__file__).parents[2] / "fixtures"


def table(name, output="42", **columns):
    items = {"id": list("abcd"), "input": list("abcd"), "output": output}
    pd.DataFrame(items | columns).to_csv(name, index=False)
    return name


def labels(name, column="label", **sources):
    return load_dataset(Sources(name, **sources)).labels[column].dropna().tolist()


def test_two_tables_in_one_folder_keep_their_own_labels():
    Visitor(table("may.csv")).label("pass")
    june = Visitor(table("june.csv", "43"))
    assert june.card["done"] == 0
    june.label("fail")
    assert (labels("may.csv"), labels("june.csv")) == (["pass"], ["fail"])


def test_two_tables_cannot_be_given_one_folder_of_labels():
    Visitor(table("may.csv"), out=Path("labels")).label("pass")
    with pytest.raises(InputError, match=r"other texts.*--out"):
        Visitor(table("june.csv", "43"), out=Path("labels"))


def test_the_pages_labels_add_to_those_in_the_table():
    Visitor(table("may.csv", human=["fail", "", "", ""])).label("pass")
    assert labels("may.csv") == ["fail", "pass"]


def test_a_file_beside_a_table_is_continued_by_that_table_alone():
    Visitor(table("may.csv"), out=Path()).label("pass")
    assert Visitor(table("june.csv", "43")).card["done"] == 0
    may = Visitor("may.csv")
    assert may.label("fail")["done"] == 2 and "--human human-ada.jsonl" in may.notes[-1]
    assert labels("may.csv", human=["human-ada.jsonl"]) == ["pass", "fail"]


def test_each_table_gets_its_labels_back_from_a_file_that_they_shared():
    Visitor(table("may.csv"), out=Path("one")).label("pass")
    june = Visitor(table("june.csv", "43"), out=Path("two"))
    june.do("skip"), june.label("fail")
    mixed = "".join(Path(each, "human-ada.jsonl").read_text() for each in ("one", "two"))
    Path("human-ada.jsonl").write_text(mixed)
    assert [Visitor(name).card["done"] for name in ("may.csv", "june.csv")] == [1, 1]
    assert (labels("may.csv"), labels("june.csv")) == (["pass"], ["fail"])


def test_saving_only_adds_lines_and_a_clean_stop_drops_the_dead_ones():
    ada, file = Visitor(table("may.csv")), Path("may.csv.labels/human-ada.jsonl")
    ada.label("pass", stay=True)
    first = file.read_text()
    ada.label("fail", stay=False), ada.do("note", note="late"), ada.label("pass"), ada.do("undo")
    assert file.read_text().startswith(first)
    dataset = load_dataset(Sources("may.csv"))
    assert list(labels_in(dataset).values()) == ["fail"] and "repeated" not in str(dataset.notes)
    ada.session.book.compact()
    rows = map(json.loads, file.read_text().splitlines())
    assert [(row["label"], row["note"]) for row in rows] == [("fail", ""), ("", "late")]


def test_a_note_on_a_skipped_item_outlives_a_restart():
    ada = Visitor(table("may.csv"))
    skipped = ada.input
    ada.do("skip", note="ask Bo", tags=["unclear"])
    assert ada.input != skipped and labels("may.csv") == []
    ada = Visitor("may.csv")
    assert (ada.input, ada.card["note"], ada.card["item_tags"]) == (skipped, "ask Bo", ["unclear"])
    ada.label("fail")
    assert (labels("may.csv", "note"), labels("may.csv", "criterion")) == (
        ["ask Bo"],
        ["acceptable"],
    )


def test_tags_are_renamed_and_merged_for_the_whole_team():
    ada = Visitor(table("may.csv"))
    assert ada.ask("rubric").json["explain_failures"]
    ada.label("fail", tags=["made up", "rude"])
    bo = ada.joined_by("Bo")
    bo.label("fail", tags=[" Made  up", "invented"])
    assert "Ask the lead" in bo.ask("rename", tag="made up", to="x").json["error"]
    assert "Merge" in ada.ask("rename", tag="made up", to="INVENTED").json["confirm"]
    ada.do("rename", tag="made up", to="invented", confirmed=True)
    tags = ada.do("rename", tag="rude", to="tone")["tags"]
    assert [(tag["name"], tag["count"]) for tag in tags] == [("invented", 1), ("tone", 1)]
    assert labels("may.csv", "tags") == ["invented; tone", "invented"]


@pytest.mark.parametrize("header", ["human", "label"])
def test_a_tables_notes_and_tags_are_the_labels_and_no_slice(header):
    remarks = {"note": ["no", "no", "", ""], "tags": ["a;b ", "a;b ", "", ""]}
    dataset = load_dataset(Sources(table("t.csv", **{header: [0, 0, 1, 1]}, **remarks)))
    assert dataset.labels[["note", "tags"]].dropna().values.tolist() == [["no", "a; b"]] * 2
    assert not {"note", "tags"} & set(slice_columns(dataset.items, ()))


def test_a_file_that_a_release_wrote_is_continued():
    shutil.copytree(FIXTURES / "format-1-judges/hosted-single", "old")
    file = Path("old/labels/human-rater-one.jsonl")
    before = file.read_text()
    rater = Visitor("old/data", "Rater One", out=file.parent)
    assert rater.card["done"] == len({json.loads(line)["id"] for line in before.splitlines()})
    rater.label("pass")
    assert file.read_text().startswith(before) and file.read_text() != before


def test_a_stored_log_and_its_address_open():
    shutil.copytree(FIXTURES / "format-1-page", ".", dirs_exist_ok=True)
    rows = load_dataset(Sources("may.csv")).labels[["label", "note", "tags"]].fillna("")
    assert rows.values.tolist() == [["fail", "made up a date", "invented; dates"]]
    assert Visitor("may.csv").card["note"] == "ask Bo"
    assert read_stored(Path("address.json"), PageAddress, "page address").team == "team"


@pytest.mark.parametrize("first", ["fail", "ambiguous", "insufficient"])
def test_the_first_question_stays_the_same_whatever_its_first_answer(first):
    before = Visitor(table("may.csv"))
    before.label(first)
    after = Visitor("may.csv")
    assert after.ask("rubric").json == before.ask("rubric").json and after.card["done"] == 1
