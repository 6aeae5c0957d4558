"""JSON that holds a run or raters in place of rows, names that come twice, and fences."""

import json

import pandas as pd
import pytest

from tests.support.loading import load, refusal, rows, write

CHAT = [{"role": "user", "content": "Go"}, {"role": "assistant", "content": "Done"}]
STEPS = [{"action": "ls", "observation": "a"}]
RATINGS = {
    f"w{rater}": {f"r{item}": ["pass", "fail"][item % 2] for item in range(rater, rater + 6)}
    for rater in (0, 3, 6)
}
RATED = sorted((id_, who, label) for who, given in RATINGS.items() for id_, label in given.items())


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        (json.dumps({"steps": STEPS, "history": CHAT}), {"messages": "history"}),
        (json.dumps({"info": {"exit": "ok"}, "messages": CHAT}), {}),
        (json.dumps({"result": {"log": CHAT}}), {}),
        (json.dumps(CHAT), {}),
        ("\n".join(map(json.dumps, CHAT)), {}),
    ],
)
def test_a_file_of_one_run_is_one_item(content, columns):
    items = load(write("run.json", content), columns=columns).items
    assert rows(items, "input", "output") == [("Go", "Done")]


def test_runs_by_id_and_messages_that_are_items_stay_apart():
    assert list(load(write("a.json", json.dumps({"a": CHAT, "b": CHAT}))).items["id"]) == ["a", "b"]
    items = load(write("b.json", json.dumps(CHAT)), columns={"output": "content"}).items
    assert list(items["output"]) == ["Go", "Done"]
    many = [message | {"conversation_id": id_} for id_ in "ab" for message in CHAT]
    assert len(load(write("c.json", json.dumps(many))).items) == 4


@pytest.mark.parametrize(
    "document",
    [
        RATINGS,
        {"study": "one", "ratings": RATINGS},
        {w: {i: {"label": x, "note": "so"} for i, x in v.items()} for w, v in RATINGS.items()},
        {id_: {w: x for i, w, x in RATED if i == id_} for id_, _, _ in RATED},
    ],
    ids=["bare", "under a key", "with notes", "by id"],
)
def test_a_mapping_of_raters_is_one_table(document):
    labels = load(human=[write("ratings.json", json.dumps(document))]).labels
    assert sorted(rows(labels, "id", "rater", "label")) == RATED


def test_judges_are_not_taken_for_raters():
    path = write("a.json", json.dumps({"gold": RATINGS["w0"], "llm": RATINGS["w3"]}))
    assert rows(load(path).labels, "id", "label") == list(RATINGS["w0"].items())
    assert "w0, w3, w6" in refusal(verdicts=[write("b.json", json.dumps(RATINGS))])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"id": 1, "label": 1, "label": 0}\n{"id": 2}', 'line 1: the key "label" comes twice'),
        ('{"r1": "pass", "r2": "pass", "r1": "fail"}', 'the key "r1" comes twice'),
        ('{"columns": ["id", "label", "label"], "data": [[1, 1, 0]]}', 'named "label"'),
        ('[{"id": 1, "metadata.a": 1, "metadata": {"a": 2}}]', 'named "metadata.a"'),
    ],
)
def test_a_name_that_comes_twice_is_refused(content, message):
    assert message in refusal(write("a.json", content))


def test_so_is_one_in_a_dataframe():
    assert '"metadata.a"' in refusal(pd.DataFrame({"metadata.a": [1], "metadata": [{"a": 2}]}))


@pytest.mark.parametrize(
    "form", ["```csv\n{}```\n", "```\n{}```", "Here it is:\n```csv\n{}```\nAnything else?\n"]
)
@pytest.mark.parametrize("header", ["output", "said"])
def test_a_fence_around_one_column_is_no_item(form, header):
    path = write("a.csv", form.format(f"{header}\na\nb\n"))
    assert list(load(path, columns={"output": header}).items["output"]) == ["a", "b"]
