import json

import pandas as pd
import pytest

from judgekit.schema.rubric import Criterion, Rubric
from tests.support.loading import content, load, noted, refusal, rows, write


@pytest.fixture
def exports(shared):
    return shared / "exports"


def edited(path, change):
    document = json.loads(path.read_text())
    change(document)
    return write("edited.json", json.dumps(document))


@pytest.mark.parametrize("name", ["capitals.eval", "capitals.json", "capitals_human_edit.json"])
def test_an_inspect_log_gives_the_judges_own_verdicts(name, exports):
    dataset = load(verdicts=[write("renamed", (exports / "inspect" / name).read_bytes())])
    outcomes = {"q1": ("ok", "pass"), "q2": ("ok", "fail"), "q3": ("invalid", None)}
    assert rows(dataset.verdicts, "id", "repeat", "status", "label") == [
        (id_, epoch, *outcome) for epoch in (0, 1) for id_, outcome in outcomes.items()
    ]
    assert {"input", "reference", "output", "slice"} <= set(dataset.items)
    edits = [("q2", "ann", "pass")] if "edit" in name else []
    assert rows(dataset.labels, "id", "rater", "label") == edits


def test_an_inspect_sample_that_was_never_scored_is_an_error(exports):
    path = edited(exports / "inspect/capitals.json", lambda log: log["samples"][0].pop("scores"))
    assert rows(load(path).verdicts, "id", "status", "label")[0] == ("q1", "error", None)


@pytest.mark.parametrize(
    "keys",
    [
        {"id": ["q1/openai:cand-a", "q1/openai:cand-b"]},
        {"id": ["q1", "q1"], "model": ["openai:cand-a", "openai:cand-b"]},
        {"id": ["q1", "q1"], "Provider": ["openai:chat:cand-a", "cand-b"]},
        {"testIdx": [0, 0], "model": ["cand-a", "cand-b"]},
    ],
)
def test_promptfoo_results_meet_a_workbook_of_labels(keys, exports):
    pd.DataFrame({**keys, "label": ["Yes", "No"]}).to_excel("labels.xlsx", index=False)
    dataset = load(verdicts=[exports / "promptfoo/results.json"], human=["labels.xlsx"])
    assert rows(dataset.verdicts, "id", "criterion", "status", "label") == [
        ("q1/openai:cand-a", "correctness", "ok", "pass"),
        ("q1/openai:cand-b", "correctness", "ok", "fail"),
        ("q3/openai:cand-a", "correctness", "invalid", None),
        ("q3/openai:cand-b", "correctness", "invalid", None),
    ]
    shown = ("id", "criterion", "label")
    assert rows(dataset.labels, *shown) == rows(dataset.verdicts, *shown)[:2]
    assert dataset.items["group"].tolist() == ["q1", "q1", "q3", "q3"]


@pytest.fixture
def results():
    """promptfoo's results for two tests without ids, on the providers that are named."""

    def make(*providers):
        graded = {"componentResults": [{"assertion": {"type": "llm-rubric"}, "pass": True}]}
        results = [
            {
                "id": f"run-{test}{place}",
                "testIdx": test,
                "promptIdx": place,
                "testCase": {},
                "provider": {"id": provider},
                "vars": {"question": f"Sum {test}?"},
                "response": {"output": f"{provider} says\n{test}"},
                "gradingResult": graded,
            }
            for test in (0, 1)
            for place, provider in enumerate(providers)
        ]
        return [write("results.json", json.dumps({"results": results}))]

    return make


@pytest.mark.parametrize(
    "sheet",
    [
        "id,label\nrun-10,pass\nrun-11,fail\n",
        "id,x,y\n2,pass,fail\n",
        "question,answer,human\nSum 1?,x says 1,pass\nSum 1?,y says 1,fail\n",
    ],
)
def test_labels_find_an_exports_items_without_its_ids(sheet, results):
    dataset = load(verdicts=results("x", "y"), human=[write("labels.csv", sheet)])
    assert rows(dataset.labels, "id", "label") == [("2/x", "pass"), ("2/y", "fail")]


def test_a_label_that_fits_several_systems_is_refused(results):
    message = refusal(verdicts=results("x", "y"), human=[write("l.csv", "id,label\n2,pass\n")])
    assert "l.csv, row 2: it fits several items of results.json (2/x, 2/y)" in message


def test_labels_of_another_runs_outputs_are_named(results):
    sheet = write("l.csv", "question,output,label\nSum 0?,x says 0,pass\nSum 1?,old,fail\n")
    dataset = load(verdicts=results("x"), human=[sheet])
    assert rows(dataset.labels, "id", "label") == [("1", "pass")]
    assert "left out 1 row whose id is not in results.json: row 3" in noted(dataset)
    write("l.csv", "id,output,label\n1,x says 0,pass\n2,old,fail\n")
    assert "1 item are of other texts: 2." in refusal(verdicts=results("x"), human=[sheet])


@pytest.mark.parametrize("providers", ["x", "xy"])
def test_ids_that_count_from_zero_are_not_matched_one_off(providers, results):
    sheet = write("l.csv", "id,model,label\n0,x,pass\n1,x,fail\n")
    assert "row 2: the id is 0" in refusal(verdicts=results(*providers), human=[sheet])


def test_a_trace_id_serves_only_where_there_is_no_other_id():
    assert rows(load(write("a.csv", "Trace ID,human\nt1,pass\n")).labels, "id") == [("t1",)]
    assert rows(load(write("b.csv", "case_id,trace_id,human\nc,t,1\n")).labels, "id") == [("c",)]


def test_a_promptfoo_test_that_was_never_graded_is_an_error(exports):
    path = edited(
        exports / "promptfoo/results.json",
        lambda run: run["results"]["results"][0].update(gradingResult=None, response=None),
    )
    assert rows(load(path).verdicts, "status", "label")[0] == ("error", None)


@pytest.mark.parametrize("name", ["export.json", "export_min.json"])
@pytest.mark.parametrize(
    ("criterion", "labels"),
    [
        (Criterion(name="pref", scale="pairwise"), ["a", "b", "a"]),
        (Criterion(name="verdict"), ["pass", "fail", "pass"]),
        (Criterion(name="quality", scale=[1, 2, 3, 4, 5]), ["5", "2", "4"]),
    ],
)
def test_label_studio_gives_each_raters_labels_without_the_skipped(
    name, criterion, labels, exports
):
    mode = "pairwise" if criterion.kind == "pairwise" else "single"
    rubric = Rubric(name="form", mode=mode, criteria=[criterion])
    dataset = load(human=[exports / "label_studio" / name], rubric=rubric)
    assert sorted(rows(dataset.labels, "id", "rater", "label")) == list(
        zip(["q1", "q1", "q2"], ["1", "2", "1"], labels, strict=True)
    )
    assert set(dataset.items) == {"id", "input", "output_a", "output_b"}
    assert ("skipped by a rater" in noted(dataset)) == (name == "export.json")


@pytest.mark.parametrize("name", ["langfuse_scores_api_v3.json", "langfuse_scores_blob.jsonl"])
def test_langfuse_tells_annotations_from_the_judges_scores(name, exports):
    dataset = load(exports / "langfuse" / name)
    assert rows(dataset.labels, "id", "label") == [("t1", "pass")]
    assert rows(dataset.verdicts, "id", "status", "label") == [("t1", "ok", "pass")]


def test_a_langfuse_table_equals_its_json_and_a_score_without_a_value_is_invalid():
    scores = pd.DataFrame({"traceId": ["a", "b"], "value": [0, None]})
    scores = scores.assign(name="good", source="EVAL", dataType="BOOLEAN")
    dataset = load(write("scores.csv", scores.to_csv(index=False)))
    assert rows(dataset.verdicts, "status", "label") == [("ok", "fail"), ("invalid", None)]
    assert content(load(write("scores.json", scores.to_json(orient="records")))) == content(dataset)


def test_a_damaged_export_is_bad_input():
    path = write("log.json", '{"eval": {"task": "t"}, "samples": [3]}')
    assert "log.json: cannot be read as the export" in refusal(path)
