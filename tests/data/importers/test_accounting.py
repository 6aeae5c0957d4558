"""An importer reads what its tool meant, lets no answer replace another, and names the rest."""

import json
import math

import pandas as pd
import pytest

from judgekit.schema.rubric import Criterion, Rubric
from tests.support.loading import content, load, noted, refusal, rows, write


@pytest.fixture
def exports(shared):
    return shared / "exports"


def saved(name, document):
    return write(name, json.dumps(document))


def test_promptfoos_forced_pass_and_assertion_set_are_read_as_graded(exports):
    verdicts = load(exports / "promptfoo/promptfoo-repeats-weight0-assert-set.json").verdicts
    assert set(
        rows(verdicts[verdicts["criterion"] != "helpful"], "criterion", "status", "label")
    ) == {
        ("polite", "ok", "fail"),
        ("either", "ok", "pass"),
        ("clear", "invalid", None),
        ("facts", "error", None),
        ("closed", "invalid", None),
        ("tone", "ok", "fail"),
    }


@pytest.mark.parametrize(
    ("assertion", "graded", "outcome"),
    [
        ({"threshold": 0.8}, {"score": 0.7}, ("ok", "fail")),
        ({}, {"score": 0.7}, ("invalid", None)),
        ({}, {"score": 0, "reason": "API error: 500"}, ("error", None)),
        ({"weight": 1}, {"pass": "false"}, ("invalid", None)),
    ],
)
def test_promptfoo_passes_nothing_that_its_grader_did_not(assertion, graded, outcome):
    part = {"assertion": {"type": "llm-rubric", "weight": 0} | assertion, "pass": True} | graded
    result = {"testIdx": 0, "promptIdx": 0, "testCase": {"metadata": {"model": "mine"}}}
    path = saved("run.json", [result | {"gradingResult": {"componentResults": [part]}}])
    dataset = load(path, scale="binary")
    assert rows(dataset.verdicts, "status", "label") == [outcome]
    assert rows(dataset.items, "metadata.model") == [("mine",)]


def test_deepevals_scores_are_kept_with_and_without_a_threshold(exports):
    flagged = load(exports / "deepeval/deepeval-latest-test-run.json").verdicts
    assert rows(flagged, "label", "score")[:2] == [("fail", 0.2), ("pass", 0.9)]
    assert rows(flagged, "status", "score")[-1] == ("error", None)
    bare = load(exports / "deepeval/deepeval-no-threshold.json", threshold=0.5).verdicts
    assert bare["score"][bare["criterion"] == "Correctness [GEval]"].count() == 39  # one failed


def test_deepevals_tool_calls_reach_a_rubric_of_steps(exports):
    dataset = load(exports / "deepeval/deepeval-latest-test-run.json", rubric="agent-task-success")
    steps = dataset.items["trajectory"][0]
    assert 'calls find_order: {"order": 0}' in steps and '{"days": 0}' in steps
    assert 'left out the field "expectedtools" (6)' in noted(dataset)


def test_a_deepeval_conversation_keeps_its_steps_and_twin_metrics_are_two_judges():
    turns = [{"role": "user", "content": "Refund it"}]
    reply = {"role": "assistant", "content": "Done", "retrievalContext": ["No refunds."]}
    turns.append(reply | {"toolsCalled": [{"name": "refund", "output": "refused"}]})
    metrics = [{"name": "A", "success": passed} for passed in (True, False)]
    path = saved("run.json", [{"name": "chat", "turns": turns, "metricsData": metrics}])
    dataset = load(path, rubric="agent-task-success")
    assert "tool refund: refused" in dataset.items["trajectory"][0]
    assert rows(dataset.items, "context", "output") == [("No refunds.", "Done")]
    assert rows(dataset.verdicts, "judge", "label") == [
        ("deepeval", "pass"),
        ("deepeval#2", "fail"),
    ]


def test_scores_that_people_add_to_an_inspect_log_are_labels(exports):
    dataset = load(exports / "inspect/inspect-human-scores.json")
    grades = list(zip("12345", ["pass", "fail"] * 3, strict=False))
    assert rows(dataset.verdicts, "id", "label") == grades
    assert rows(dataset.labels, "id", "label") == grades[:4]
    assert "invalidated (1): 6." in noted(dataset) and "zeroed a sample" in noted(dataset)


def inspect_log(*scores, scorers=(), **more):
    samples = [{"id": n, "input": "Q", "scores": each} | more for n, each in enumerate(scores)]
    return saved("log.json", {"eval": {"task": "t", "scorers": scorers}, "samples": samples})


def test_one_inspect_scorer_on_two_models_is_two_judges():
    scorers = [{"name": "qa", "options": {"model": model}} for model in "ab"]
    dataset = load(inspect_log({"qa": {"value": "C"}, "qa1": {"value": "I"}}, scorers=scorers))
    assert rows(dataset.verdicts, "judge", "criterion", "label") == [
        ("qa", "qa", "pass"),
        ("qa1", "qa", "fail"),
    ]


def test_an_inspect_value_of_another_shape_is_invalid_and_an_edit_gives_its_reason():
    edit = {"value": {"ok": "I"}, "explanation": "Wrong city.", "provenance": {"author": "ann"}}
    mended = {"value": {"ok": "I"}, "history": [{"value": math.nan}, edit]}
    others = [{"value": value} for value in ({"ok": "C"}, {"ok": [1]}, 1, ["C"])]
    dataset = load(inspect_log(*({"qa": score} for score in (*others, mended))))
    assert dataset.verdicts["status"].tolist() == ["ok", *["invalid"] * 4]
    assert rows(dataset.labels, "rater", "label", "note") == [("ann", "fail", "Wrong city.")]


def test_inspects_messages_reach_a_rubric_of_steps():
    call = {"id": "1", "function": "refund", "arguments": {"order": 7}}
    messages = [
        {"role": "user", "content": "attachment://abc"},
        {"role": "assistant", "content": "", "tool_calls": [call]},
    ]
    path = inspect_log({"qa": {"value": "C"}}, messages=messages, attachments={"abc": "Pay me"})
    steps = load(path, rubric="agent-task-success").items["trajectory"][0]
    assert "Pay me" in steps and 'calls refund: {"order": 7}' in steps


def langfuse(*scores):
    own = {"traceId": "t", "name": "good", "source": "ANNOTATION", "dataType": "BOOLEAN"}
    return saved("scores.json", [own | {"id": f"s{n}"} | each for n, each in enumerate(scores)])


def test_langfuse_annotations_without_authors_all_count():
    dataset = load(langfuse({"value": 1}, {"value": 1}, {"value": 0, "comment": "Rude."}))
    assert rows(dataset.labels, "rater", "note") == [
        ("human", None),
        ("human_2", None),
        ("human_3", "Rude."),
    ]
    assert "fields=subject,annotation,details" in dataset.warnings[0].message


def test_langfuse_scores_of_one_name_are_repeats_or_other_judges():
    scores = [{"source": "EVAL", "value": value} for value in (1, 0)]
    assert rows(load(langfuse(*scores)).verdicts, "repeat") == [(0,), (1,)]
    apart = [one | {"metadata": {"job_configuration_id": f"e{one['value']}"}} for one in scores]
    assert rows(load(langfuse(*apart)).verdicts, "judge") == [("langfuse/e1",), ("langfuse/e0",)]


def test_langfuse_scores_that_cannot_be_read_are_invalid_or_refused():
    judged = {"source": "EVAL", "dataType": "CATEGORICAL", "value": 0}
    dataset = load(langfuse(judged | {"stringValue": "pass"}, judged | {"traceId": "u"}))
    assert rows(dataset.verdicts, "status", "label") == [("ok", "pass"), ("invalid", None)]
    assert 'the source "CROWD"' in refusal(langfuse({"source": "CROWD", "value": 1}))


def test_label_studios_flat_export_gives_notes_taxonomies_and_choices_in_any_order(exports):
    dataset = load(exports / "label_studio/label-studio-json-min.json", **only("label"))
    assert set(rows(dataset.labels, "note")) == {("Date is wrong.",)}
    for name, label in (("tax", "Good"), ("faults", "rude, wrong")):
        dataset = load(
            exports / "label_studio/label-studio-json-min.json", **only(name, label, "x")
        )
        assert dataset.labels["label"].str.lower().tolist() == [label.lower()] * 6


def only(name, *scale):
    criterion = Criterion(name=name, scale=scale or "binary")
    return {"rubric": Rubric(name="form", criteria=[criterion])}


def task(number, text, choice, rater=1, *results, **more):
    result = [{"from_name": "ok", "value": {"choices": [choice]}}, *results]
    annotation = {"id": number, "completed_by": rater, "result": result} | more
    return {"id": number, "data": {"answer": text}, "annotations": [annotation]}


def test_label_studios_ground_truth_adjudicates_and_spans_are_named():
    why = {"from_name": "why", "value": {"text": ["Too curt."]}}
    span = {"from_name": "where", "value": {"start": 0, "end": 1, "labels": ["x"]}}
    dataset = load(saved("tasks.json", [task(1, "A", "fail", 1, why, span, ground_truth=True)]))
    assert rows(dataset.labels, "rater", "label", "note") == [("adjudicated", "fail", "Too curt.")]
    assert 'left out answers to "where"' in noted(dataset)


def test_projects_are_joined_by_their_texts_though_numbers_and_users_coincide():
    files = [
        saved(f"{name}.json", [task(n, t, "pass", created_at=name) for n, t in enumerate(texts, 1)])
        for name, texts in (("ann", "AAB"), ("bob", "BCAA"), ("cy", "C"))
    ]
    dataset = load(human=files)
    raters = dataset.labels.groupby("id", observed=True)["rater"].nunique()
    assert [(text, raters[id_]) for id_, text in rows(dataset.items, "id", "output")] == [
        (text, 2) for text in "AABC"
    ]
    assert len(load(human=[files[0], write("again.json", files[0].read_text())]).labels) == 3


NESTED = [
    {
        "id": id_,
        "fields": {"question": "Why?", "answer": f"Because {id_}"},
        "metadata": {"topic": "tea"},
        "suggestions": {"right": {"value": "pass", "score": 0.9, "agent": "bot"}},
        "responses": {
            "right": [{"value": "pass", "user_id": "u1"}, {"value": "fail", "user_id": "u2"}],
            "why": [{"value": "It is vague.", "user_id": "u2"}],
            "order": [{"value": order, "user_id": "u1"}],
        },
    }
    for id_, order in (("a", ["x", "y"]), ("b", ["y", "x"]))
]
FLAT = [
    {"id": record["id"], **record["fields"], **record["metadata"]}
    | {"right.suggestion": "pass", "right.suggestion.agent": "bot"}
    | {"right.responses": ["pass", "fail", "fail"], "right.responses.users": ["u1", "u2", "u3"]}
    | {"right.responses.status": ["submitted", "submitted", "draft"]}
    | {"why.responses": ["It is vague."], "why.responses.users": ["u2"]}
    for record in NESTED
]


def test_argillas_forms_agree_and_name_what_they_leave_out():
    dataset = load(saved("nested.json", NESTED))
    assert rows(dataset.labels, "rater", "label", "note")[:2] == [
        ("u1", "pass", None),
        ("u2", "fail", "It is vague."),
    ]
    assert rows(dataset.verdicts, "judge", "label") == [("bot", "pass")] * 2
    assert 'rankings or spans of "order" (2)' in noted(dataset)
    frame = pd.DataFrame(FLAT)
    by_id = {record["id"]: record for record in FLAT}
    forms = [FLAT, frame.to_dict("list"), by_id]
    files = [saved(f"{n}.json", form) for n, form in enumerate(forms)]
    for flat in (*files, frame, write("flat.csv", frame.to_csv(index=False))):
        assert content(read := load(flat)) == content(dataset)
        assert 'status is "draft" (2)' in noted(read)


def test_argillas_lists_as_numpy_prints_them_are_refused():
    text = pd.DataFrame(FLAT).to_csv(index=False).replace("', '", "' '")
    assert "Save the export as JSON" in refusal(write("flat.csv", text))
