import re
from pathlib import Path

import pytest

from judgekit.data.settings import shipped

KNOWING = """
import csv
with open({items!r}) as items, open({labels!r}) as labels:
    pairs = zip(csv.DictReader(items), csv.DictReader(labels))
    KNOWN = {{(item["input"], item["output"]): row["label"] for item, row in pairs}}
def judge(input, output):
    return KNOWN.get((input, output), not output.startswith(("Sorry", "I ", "Thank", "Have")))
"""


def decisions(outcome):
    assert outcome.code == 0
    return re.findall(r"^([A-Z]+)  ", outcome.out, re.MULTILINE)


def test_it_certifies_a_good_judge_and_catches_a_swap_and_a_worse_release(cli, monkeypatch):
    monkeypatch.setattr("judgekit.cli.starting._SWAPPED_IN", "python:tests.support.project:lenient")
    files = {"items": "items.csv", "labels": "human.csv"}
    paths = {key: str(shipped("human_labels") / "answered" / name) for key, name in files.items()}
    Path("knowing.py").write_text(KNOWING.format(**paths))
    outcome = cli("demo", "--judge", "python:knowing:judge")
    assert decisions(outcome) == ["PASS", "PASS", "DRIFT", "FAIL"]
    assert "model-labelled" in outcome.out
    assert "against old.csv" in " ".join(outcome.out.split())
    assert re.search(r"^change +-[\d.]+ points", outcome.out, re.MULTILINE)


def test_it_lowers_no_gate_for_a_bad_judge(cli):
    outcome = cli("demo", "--judge", "python:tests.support.project:lenient")
    assert decisions(outcome) == ["FAIL", "FAIL"]
    assert not list(Path("certificates").glob("*.json"))


@pytest.mark.slow
def test_the_default_judge_falls_short_until_it_is_improved(cli):
    from tests.support.judging import downloaded

    downloaded("google/flan-t5-base")
    assert decisions(cli("demo")) == ["INCONCLUSIVE", "PASS", "DRIFT", "FAIL"]
