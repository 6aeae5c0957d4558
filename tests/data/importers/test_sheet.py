"""Sheets and page labels of the first release, which wrote no digest of the text."""

import shutil
from pathlib import Path

import pytest

from judgekit.data.dataset import load_dataset
from judgekit.schema.dataset import Sources
from judgekit.schema.errors import InputError
from tests.support.released import FOLDER


def load(kind, file):
    if not Path(kind).exists():
        shutil.copytree(FOLDER / kind, kind)
    return load_dataset(Sources(f"{kind}/data", human=[f"{kind}/labels/{file}"]))


def test_its_outputs_show_that_a_sheet_is_of_other_texts():
    load("hosted-single", "sheet.csv")
    items = Path("hosted-single/data/items.jsonl")
    items.write_bytes(items.read_bytes().replace(b"GOOD", b"NEW"))
    with pytest.raises(InputError, match="are of other texts"):
        load("hosted-single", "sheet.csv")


def test_one_name_in_two_cases_is_one_rater():
    load("hosted-pairs", "human-rater-one.jsonl")
    page = Path("hosted-pairs/labels/human-rater-one.jsonl")
    page.write_text(page.read_text().replace("rater one", "Rater One", 3))
    assert set(load("hosted-pairs", page.name).labels["rater"]) == {"Rater One"}
