"""Labels and scores that 9831fb8 made of chats open, though their texts now read differently."""

import shutil
from pathlib import Path

import pytest

import judgekit
from judgekit.data.dataset import load_dataset
from judgekit.schema.dataset import Sources
from judgekit.schema.errors import InputError
from tests.support.labelling import Visitor

FIXTURE = Path(__file__).parents[1] / "fixtures/format-1-9831fb8-chats"
ITEMS = Path("chats/items.jsonl")


@pytest.fixture(autouse=True)
def project(workplace, monkeypatch):
    shutil.copytree(FIXTURE, ".", dirs_exist_ok=True)
    monkeypatch.setenv("JUDGEKIT_HOME", "home")


def by_id(findings):
    return [each.facts["items"] for each in findings if each.code == "chats_read_anew"]


@pytest.mark.parametrize(
    ("items", "file", "labels", "anew"),
    [
        ("chats", "sheet.csv", 9, 7),
        ("chats", "chats/human-ada.jsonl", 9, 7),
        ("cells.jsonl", "cells-sheet.csv", 2, 2),
    ],
)
def test_every_label_is_read(items, file, labels, anew):
    dataset = load_dataset(Sources(items, human=[file], rubric="chats/rubric.yaml"))
    assert (len(dataset.labels), by_id(dataset.findings)) == (labels, [anew])


def test_the_page_goes_on_and_a_copy_keeps_the_labels(cli):
    assert Visitor("chats").card["done"] == 9
    assert cli("labels", "split", "chats", "--out", "copy").code == 0
    assert len(load_dataset(Sources("copy")).labels) == 9


@pytest.mark.parametrize("old", ["rows.csv", "last"])
def test_every_item_of_an_old_release_is_paired(old):
    options = {"judge": "python:chat_judge:grade", "uncalibrated": True, "report": False}
    result = judgekit.score("chats", against=old, **options)
    # The first warning is of the labels in the folder, and the second of the old rows.
    assert (result.against[0].difference.n, by_id(result.findings)) == (9, [7, 6])


def test_an_edit_still_shows_in_a_plain_chat_and_under_a_new_label():
    before = ITEMS.read_text()
    ITEMS.write_text(before.replace("Answer 1.", "Another.", 1))
    with pytest.raises(InputError, match=r"1 item.* of other texts: plain"):
        load_dataset(Sources("chats"))
    ITEMS.write_text(before)
    Path("chats/human-ada.jsonl").unlink()
    bo = Visitor("chats", "Bo")
    while bo.card["at"] is not None:
        bo.label("pass")
    ITEMS.write_text(before.replace("</think>Answer 1.", "</think>Another."))
    with pytest.raises(InputError, match=r"1 item.* of other texts: think"):
        load_dataset(Sources("chats"))
