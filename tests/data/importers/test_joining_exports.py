"""Exports as their tools write them in the less plain cases, each of which once joined wrongly."""

import gzip
import json

import pytest

from tests.support.loading import load, refusal, rows, write


def saved(name, document):
    return write(name, json.dumps(document))


def marks(table):
    return dict(rows(table, "id", "label"))


def flat_tasks(**data):
    """JSON-MIN of three tasks that were uploaded in reverse. Only the first one passes."""
    kept = {"annotator": 1, "annotation_id": 1, "lead_time": 1}
    tasks = [
        {key: form.format(4 - task) for key, form in data.items()}
        | {"id": task, "verdict": "pass" if task == 1 else "fail", **kept}
        for task in (1, 2, 3)
    ]
    return saved("min.json", tasks)


@pytest.mark.parametrize("role", ["human", "dataset"])
def test_label_studios_task_numbers_are_not_taken_for_the_users_ids(role):
    tasks = flat_tasks(answer="Text {}")
    verdicts = write("v.csv", "id,output,label\n1,Text 1,fail\n2,Text 2,fail\n3,Text 3,pass\n")
    dataset = load(verdicts=[verdicts], **{role: [tasks] if role == "human" else tasks})
    assert marks(dataset.labels) == marks(dataset.verdicts)


def test_task_numbers_that_nothing_bears_out_are_refused_with_flags_that_work():
    files = {"human": [flat_tasks(answer="Text {}", row="10{}")]}
    files["verdicts"] = [write("v.csv", "id,label\n1,fail\n101,fail\n103,pass\n")]
    assert "(output, row here)" in refusal(**files)
    assert marks(load(columns={"id": "row"}, **files).labels)["103"] == "pass"
    assert marks(load(columns={"id": "id"}, **files).labels)["1"] == "pass"


def test_label_studio_tasks_that_share_an_id_are_told_apart():
    def task(turn, choice):
        result = [{"from_name": "ok", "value": {"choices": [choice]}}]
        return {"id": turn, "data": {"id": "q", "turn": turn}, "annotations": [{"result": result}]}

    path = saved("tasks.json", [task(1, "pass"), task(2, "fail")])
    assert "--column id=id+turn" in refusal(path)
    assert marks(load(path, columns={"id": "id+turn"}).labels) == {"q+1": "pass", "q+2": "fail"}


def test_raters_remarks_in_label_studios_flat_rows_make_no_other_item():
    task = {"id": 1, "item_id": "q", "verdict": "pass", "annotation_id": 1, "lead_time": 1}
    path = saved("min.json", [task | {"annotator": n, "why": f"Remark {n}"} for n in (1, 2)])
    assert rows(load(path).labels, "id", "rater") == [("q", "1"), ("q", "2")]


def score(trace, value, source="EVAL", observation=None):
    subject = {"kind": "trace", "id": trace}
    if observation:
        subject = {"kind": "observation", "id": observation, "traceId": trace}
    own = {"id": f"{source}-{trace}-{observation}", "name": "good", "dataType": "BOOLEAN"}
    return own | {"source": source, "value": value, "subject": subject}


PAGES = [
    {"data": [score("t1", True)], "meta": {"cursor": "abc"}},
    {"data": [score("t1", True), score("t2", False)], "meta": {"limit": 2}},
]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("list.json", json.dumps(PAGES)),
        ("lines.jsonl.gz", gzip.compress("\n".join(map(json.dumps, PAGES)).encode())),
        ("appended.json", "".join(map(json.dumps, PAGES))),
        ("indented.json", "\n".join(json.dumps(page, indent=1) for page in PAGES)),
    ],
    ids=range(4),
)
def test_langfuse_pages_in_one_file_are_read_whole(name, content):
    dataset = load(write(name, content))
    assert (marks(dataset.verdicts), dataset.warnings) == ({"t1": "pass", "t2": "fail"}, ())


@pytest.mark.parametrize("meta", [{"cursor": "abc"}, {"page": 1, "totalItems": 400}])
def test_one_langfuse_page_of_several_is_a_warning(meta):
    assert "other pages" in load(saved("page.json", PAGES[0] | {"meta": meta})).warnings[0].message


def test_langfuse_scores_without_their_subject_say_how_to_get_it():
    page = saved("page.json", {"data": [score("t1", True) | {"subject": None}]})
    assert "fields=subject" in refusal(page)


def test_langfuse_observations_of_one_trace_stay_apart():
    judged = [score("t1", True, "EVAL", "o1"), score("t1", False, "EVAL", "o2"), score("t2", True)]
    rated = [score("t1", True, "ANNOTATION", "o1"), score("t2", False, "ANNOTATION", "o3")]
    verdicts = [saved("judged.json", judged)]
    sheet = write("h.csv", "trace_id,observation_id,label\nt1,o1,pass\nt2,,fail\n")
    for dataset in (
        load(saved("all.json", judged + rated)),
        load(verdicts=verdicts, human=[saved("rated.json", rated)]),
        load(verdicts=verdicts, human=[sheet]),
    ):
        assert marks(dataset.verdicts) == {"t1/o1": "pass", "t1/o2": "fail", "t2": "pass"}
        assert marks(dataset.labels) == {"t1/o1": "pass", "t2": "fail"}
        assert dataset.items["group"].tolist() == ["t1", "t1", "t2"]
    write("h.csv", "trace_id,label\nt1,pass\nt2,fail\n")
    assert "fits several items" in refusal(verdicts=verdicts, human=[sheet])


def result(index, test, *parts, **more):
    graded = [{"assertion": {"type": kind}, "pass": passed} for kind, passed in parts]
    return more | {
        "testIdx": index,
        "promptIdx": 0,
        "testCase": {"vars": {"q": test}},
        "vars": {"q": test},
        "response": {"output": f"Answer {test}"},
        "gradingResult": {"componentResults": graded},
    }


@pytest.mark.parametrize("grouped", [True, False])
def test_promptfoos_repeats_keep_their_tests_number(grouped):
    results = [
        result(index, index // 2, ("llm-rubric", index < 2))
        | ({"repeatGroupId": f"g{index // 2}"} if grouped else {})
        for index in (3, 0, 2, 1)
    ]
    run = {"results": {"results": results}} | ({} if grouped else {"runtimeOptions": {"repeat": 2}})
    dataset = load(saved("results.json", run))
    assert marks(dataset.verdicts) == {"1": "pass", "1#2": "pass", "2": "fail", "2#2": "fail"}
    assert dataset.items["group"].tolist() == ["1", "1", "2", "2"]


@pytest.mark.parametrize("kind", ["agent-rubric", "search-rubric", "trajectory:goal-success"])
def test_promptfoos_viewer_gives_labels_and_its_agent_graders_verdicts(kind):
    parts = [(kind, True), ("contains", False), ("human", False)]
    dataset = load(saved("results.json", {"results": [result(0, 0, *parts)]}))
    assert rows(dataset.verdicts, "criterion", "label") == [(kind, "pass")]
    assert rows(dataset.labels, "criterion", "label") == [(kind, "fail")]


def test_a_viewers_rating_is_held_against_all_of_several_graders():
    parts = [("llm-rubric", True), ("factuality", False), ("human", True)]
    dataset = load(saved("results.json", {"results": [result(0, 0, *parts)]}))
    assert rows(dataset.verdicts, "criterion", "label") == [("overall", "fail")]
    assert rows(dataset.labels, "criterion", "label") == [("overall", "pass")]


def test_deepevals_metrics_are_verdicts_by_their_own_flags_and_failures_are_errors():
    toxic = {"name": "Toxicity", "score": 0.1, "threshold": 0.5, "success": True}
    broken = {"name": "Faithful", "success": False, "error": "Rate limit"}
    asked = [metric | {"evaluationModel": "m"} for metric in (toxic, broken | {"error": None})]
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    run = {
        "testCases": [{"name": "a", "actualOutput": "x", "metricsData": [toxic, broken]}],
        "conversationalTestCases": [{"name": "b", "turns": turns, "metricsData": asked}],
    }
    dataset = load(saved("run.json", run))
    assert rows(dataset.verdicts, "id", "judge", "criterion", "status", "label") == [
        ("a", "m", "Toxicity", "ok", "pass"),
        ("a", "m", "Faithful", "error", None),
        ("b", "m", "Toxicity", "ok", "pass"),
        ("b", "m", "Faithful", "ok", "fail"),
    ]
    assert rows(dataset.items, "input", "output")[1] == ("Hi", "Hello")


def test_deepeval_cases_that_share_a_name_are_found_by_their_texts():
    cases = [
        {"name": "test_shop", "actual_output": text, "metrics_data": [{"name": "A", "success": ok}]}
        for text, ok in (("x", True), ("y", False))
    ]
    verdicts = [saved("run.json", {"test_results": cases})]
    sheet = write("h.csv", "name,output,label\ntest_shop,y,fail\n")
    assert marks(load(verdicts=verdicts, human=[sheet]).labels) == {"test_shop#2": "fail"}
    write("h.csv", "id,label\ntest_shop,fail\n")
    assert "fits several items" in refusal(verdicts=verdicts, human=[sheet])
