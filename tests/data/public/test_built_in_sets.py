import shutil
import threading
from collections import Counter
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from tests.support.loading import load, refusal, rows


@pytest.mark.parametrize("name", ["llmbar", "nq301", "pandalm"])
def test_a_public_set_converts_to_its_tidy_copy(name, shared):
    converted = load(name)
    expected = load(shared / "data" / name, rubric=converted.rubric)
    assert converted.built_in and converted.card.licence and converted.card.credit
    for table in ("items", "labels", "verdicts"):
        assert rows(getattr(converted, table)) == rows(getattr(expected, table))


def test_a_mirror_may_be_a_url_and_is_needed_only_once(shared, workplace, monkeypatch):
    monkeypatch.setenv("JUDGEKIT_DATA_CACHE", str(workplace / "cache"))
    handler = partial(SimpleHTTPRequestHandler, directory=shared / "upstream")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("JUDGEKIT_DATA_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        try:
            first = load("pandalm")
        finally:
            server.shutdown()
    assert Counter(first.verdicts["status"]) == {"ok": 1973, "invalid": 25}
    assert load("pandalm").files == first.files


def test_a_missing_or_changed_file_is_refused(shared, workplace, monkeypatch):
    monkeypatch.setenv("JUDGEKIT_DATA_CACHE", str(workplace / "cache"))
    monkeypatch.setenv("JUDGEKIT_DATA_MIRROR", str(workplace / "mirror"))
    assert "could not be fetched" in refusal("nq301")
    shutil.copytree(
        shared / "upstream/ehsk", workplace / "mirror/ehsk", copy_function=shutil.copyfile
    )
    next(workplace.glob("mirror/**/NQ301_human.tsv")).write_text("changed")
    assert "NQ301_human.tsv does not have the SHA-256" in refusal("nq301")


def test_the_starter_set_is_model_labelled_and_has_every_outcome():
    starter = load("starter")
    assert starter.card.labelled_by == "model"
    assert set(starter.labels["rater"]) == {"model"}
    assert starter.items["input"].nunique() == len(starter.items) == 150
    assert Counter(starter.labels["label"]) == {"pass": 88, "fail": 53, "insufficient": 9}


def test_probabilities_of_a_real_set_agree_with_its_labels(shared):
    verdicts = load(shared / "data/llm-rubric").verdicts
    likeliest = verdicts[["p:1", "p:2", "p:3", "p:4"]].idxmax(axis=1).str[2:]
    assert likeliest.tolist() == verdicts["label"].tolist()
