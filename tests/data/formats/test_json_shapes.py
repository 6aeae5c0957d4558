import json

import pytest

from tests.support.loading import load, refusal, rows, write

IDS = [f"r{number}" for number in range(6)]
HUMAN, JUDGE = [1, 0, 1, 0, 1, 0], [1, 1, 1, 0, 1, 0]
RECORDS = [{"id": i, "human": h, "judge": j} for i, h, j in zip(IDS, HUMAN, JUDGE, strict=True)]
COLUMNS = {"id": IDS, "y_true": HUMAN, "y_pred": JUDGE}
ABOUT = {"model": "gpt-4o", "accuracy": 0.83, "classes": [0, 1], "config": {"seed": 1, "n": 6}}
SHAPES = {
    "columns beside a description": ABOUT | COLUMNS,
    "columns further down": {"name": "run", "results": {"test": COLUMNS}},
    "rows further down": ABOUT | {"results": {"count": 6, "rows": RECORDS}},
    "rows beside other lists": {"metrics": [{"name": "f1", "value": 1}], "rows": RECORDS},
    "rows beside a path": {"output": "out.json", "rows": RECORDS},
    "ids beside a description": ABOUT | {"results": {row["id"]: row for row in RECORDS}},
    "only objects": {"config": {"seed": 1}, "results": {row["id"]: row for row in RECORDS}},
    "a mapping for each side": {
        "gold": dict(zip(IDS, HUMAN, strict=True)),
        "llm": dict(zip(IDS, JUDGE, strict=True)),
    },
}
FILES = {name: json.dumps(shape) for name, shape in SHAPES.items()} | {
    "objects one after another": "".join(json.dumps(row, indent=1) for row in RECORDS),
    "lists one after another": f"{json.dumps(RECORDS[:2])}\n{json.dumps(RECORDS[2:])}",
}


@pytest.mark.parametrize("name", FILES)
def test_the_table_is_found_and_keys_are_not_items(name):
    dataset = load(write("run.json", FILES[name]))
    for table, marks in ((dataset.labels, HUMAN), (dataset.verdicts, JUDGE)):
        expected = [(id_, ["fail", "pass"][mark]) for id_, mark in zip(IDS, marks, strict=True)]
        assert rows(table, "id", "label") == expected


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        (
            ABOUT | COLUMNS | {"y_pred": JUDGE[1:]},
            "differ in length: id (6), y_true (6), y_pred (5)",
        ),
        ({"dev": RECORDS, "test": RECORDS}, "several tables: dev (6), test (6)"),
        ({"dev": COLUMNS, "test": COLUMNS}, "several tables: dev (6), test (6)"),
        ({"name": "run", "scores": JUDGE, "config": {"n": 6}}, "its keys name, scores (6), config"),
    ],
)
def test_a_guess_is_refused_with_the_keys_found(shape, message):
    assert message in refusal(write("run.json", json.dumps(shape)))


def test_a_named_column_picks_one_of_several_tables():
    path = write("run.json", json.dumps({"old": RECORDS[:2], "new": [RECORDS[0] | {"mine": 0}]}))
    assert rows(load(path, columns={"judge": "mine"}).verdicts, "label") == [("fail",)]


def test_one_item_with_lists_and_a_mapping_of_labels_stay_what_they_are():
    item = {"input": "Why?", "output": "So.", "context": ["a", "b"], "tags": ["x", "y"]}
    assert rows(load(write("a.json", json.dumps(item))).items, "output") == [("So.",)]
    labels = write("b.json", '{"r1": "pass", "r2": null}')
    assert rows(load(human=[labels]).labels, "id", "label") == [("r1", "pass")]
