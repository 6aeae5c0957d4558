"""What a tree of spans gives, and what happens to a trace that gives no item."""

import json
import re
from itertools import count
from pathlib import Path

import pytest

from judgekit.data.dataset import load_dataset
from judgekit.data.importers import import_traces, mlflow_traces
from judgekit.schema.dataset import Sources
from judgekit.schema.errors import InputError
from judgekit.schema.rubric import Criterion, Rubric

ASKED = {"role": "user", "content": "Refund me"}
CALLS = {"role": "assistant", "tool_calls": [{"id": "c", "name": "refund", "arguments": {"n": 1}}]}
STEPS = Rubric(name="r", show=("input", "output", "trajectory"), criteria=(Criterion(name="ok"),))
ABSENT = object()


def said(text):
    return {"role": "assistant", "content": text}


def span(kind, asked=ABSENT, answered=ABSENT, *children, name="step", error=None, **more):
    values = {"mlflow.spanType": kind, "mlflow.spanInputs": asked, "mlflow.spanOutputs": answered}
    attributes = {k: json.dumps(v) for k, v in (values | more).items() if v is not ABSENT}
    status = {"code": "STATUS_CODE_ERROR", "message": error} if error else {}
    return {"name": name, "attributes": attributes, "status": status}, children


def model(reply, *history, **more):
    return span(
        "LLM", {"messages": [*history] or [ASKED]}, {"choices": [{"message": reply}]}, **more
    )


def trace(id_, root, *assessments, **info):
    """MLflow's form. Spans are numbered from 1 as they start."""
    clock, ids, spans = count(10**18, 10**8), count(1), []

    def add(node, parent):
        own = {"span_id": f"{next(ids):016}", "parent_span_id": parent}
        own["start_time_unix_nano"] = next(clock)
        for child in node[1]:
            add(child, own["span_id"])
        spans.append(node[0] | own | {"end_time_unix_nano": next(clock)})

    add(root, None)
    info |= {"trace_id": id_, "trace_location": {}, "assessments": assessments}
    return {"info": info, "data": {"spans": spans}}


def feedback(who, value, kind="HUMAN", name="ok", **more):
    source = {"source_type": kind, "source_id": who}
    return {"assessment_name": name, "source": source, "feedback": {"value": value}} | more


def load(*traces, rubric=STEPS):
    Path("traces.jsonl").write_text("".join(f"{json.dumps(one)}\n" for one in traces))
    return load_dataset(Sources(dataset="traces.jsonl", rubric=rubric))


SOUND = span("AGENT", {"question": "Refund me"}, "Done", model(said("Done")))


@pytest.mark.parametrize(
    ("root", "why"),
    [
        (span("AGENT", "Refund me", ABSENT, model(said("Done")), error="Timeout"), "failed"),
        (span("AGENT", "Refund me", {"error": "Timeout"}), "failed"),
        (span("AGENT", ABSENT, ABSENT, model(said("Hm")), model(None, error="429")), "failed"),
        (span("AGENT", "Refund me", None, model(said("Done"))), "ended without an answer"),
        (span("AGENT", "Refund me", " "), "ended without an answer"),
        (span("AGENT", "Refund me", {"answer": None}), "ended without an answer"),
        (span("AGENT", "Refund me", {"messages": [ASKED]}), "ended without an answer"),
        (model(CALLS), "ended without an answer"),
        (model(CALLS | {"content": "Let me see"}), "ended without an answer"),
        (model(said("Done") | {"secret_plan": "x"}), 'held a chat in which .*"secret_plan"'),
        (span("AGENT", "__REDACTED__", "__REDACTED__"), "recorded no text"),
    ],
)
def test_a_trace_without_an_answer_is_named_and_not_judged(root, why):
    dataset = load(trace("good", SOUND), trace("bad", root, feedback("ada", False)))
    assert dataset.items["id"].tolist() == ["good"]
    assert re.search(f"sees 1 of its 2 traces. 1 trace {why}.*: bad", dataset.warnings[0].message)
    assert "ratings of traces that are not judged (1): bad" in " ".join(dataset.notes)
    with pytest.raises(InputError, match=f"no trace can be judged. 1 trace {why}"):
        load(trace("bad", root))


def test_a_trace_that_is_still_running_is_not_judged():
    running = trace("running", SOUND)
    running["data"]["spans"].pop()
    dataset = load(trace("good", SOUND), running, trace("open", SOUND, state="IN_PROGRESS"))
    assert dataset.items["id"].tolist() == ["good"]
    assert re.search("root span: running.*not ended: open", dataset.warnings[0].message)


def test_other_requests_are_named_without_a_warning():
    grading = span("EVALUATOR", "Is it right?", "pass", model(said("pass")))
    dataset = load(trace("good", SOUND), trace("health", span(None)), trace("grading", grading))
    assert "no chat model or agent (2): health, grading" in " ".join(dataset.notes)
    assert not dataset.warnings


@pytest.mark.parametrize(
    ("root", "question", "answer"),
    [
        (span("AGENT", {"q": "Hi", "session_id": "s", "k": None}, {"answer": "Yes"}), "Hi", "Yes"),
        (
            span("AGENT", {"q": "Hi", "n": 9}, {"mood": "ok"}),
            '{"q": "Hi", "n": 9}',
            '{"mood": "ok"}',
        ),
        (span("AGENT", "Hi", "Edited", model(said("Draft"))), "Hi", "Edited"),
        (span("CHAIN", "Hi", {"answer": "Yes", "docs": [1]}, model(said("Yes"))), "Hi", "Yes"),
        (
            span("AGENT", {"messages": [ASKED]}, {"messages": [ASKED, said("No")]}),
            "Refund me",
            "No",
        ),
        (span(None, ABSENT, ABSENT, SOUND), "Refund me", "Done"),
        (
            span(None, ABSENT, ABSENT, model(None, error="429"), model(said("No"))),
            "Refund me",
            "No",
        ),
        (
            span(
                None, ABSENT, ABSENT, model(said("No")), span("GUARDRAIL", 1, 2, model(said("ok")))
            ),
            "Refund me",
            "No",
        ),
        (
            model(
                said("No"), {"role": "system", "content": "Be brief"}, ASKED, said("Why?"), ASKED
            ),
            "user: Refund me\n\nassistant: Why?\n\nuser: Refund me",
            "No",
        ),
    ],
)
def test_the_question_and_the_answer(root, question, answer):
    assert load(trace("t", root)).items[["input", "output"]].to_numpy().tolist() == [
        [question, answer]
    ]


def test_the_trajectory_has_each_tool_call_once_whoever_made_it():
    result = {"role": "tool", "tool_call_id": "c", "content": "paid"}
    mails = {"role": "assistant", "tool_calls": [{"name": "mail", "arguments": {}}]}
    root = span(
        "AGENT",
        "Refund me",
        "Done",
        span("TOOL", {"user": 3}, ABSENT, name="log_in", error="Locked"),
        model(CALLS),
        span("TOOL", {"n": 1}, "paid", name="refund"),
        span("TOOL", {"n": 2}, "paid again", name="refund"),
        model(said("Done"), ASKED, CALLS, result),
        model(mails),
        model(said("A title")),
    )
    assert load(trace("t", root)).items["trajectory"][0].split("\n\n") == [
        "user: Refund me",
        'assistant calls log_in: {"user": 3}',
        "tool log_in (error): Locked",
        'assistant calls refund: {"n": 1}',
        "tool refund: paid",
        'assistant calls refund: {"n": 2}',
        "tool refund: paid again",
        "assistant: Done",
        "assistant calls mail: {}",
        "assistant: Done",
    ]


def test_roots_alone_do_not_show_that_no_tool_was_called():
    assert "trajectory" in load(trace("t", span("AGENT", "Hi", "Hello"))).unread


def test_time_cost_and_tags():
    calls = [model(said("Done"), **{"mlflow.llm.cost": {"total_cost": c}}) for c in (0.25, 0.5)]
    tags = {"topic": "tea", "context": "staging", "mlflow.traceName": "x"}
    items = load(
        trace("a", span("AGENT", "Hi", "Done", *calls), tags=tags),
        trace("b", span("AGENT", "Hi", "Done", calls[0], model(said("Done")))),
    ).items
    first = items.iloc[0]
    assert [*first[["timestamp", "latency", "cost"]]] == ["2001-09-09T01:46:40.000Z", 0.5, 0.75]
    assert [*first[["topic", "metadata.context"]]] == ["tea", "staging"]
    assert items["cost"].isna()[1]


def test_whose_ratings_are_labels():
    dataset = load(
        trace(
            "t",
            span("AGENT", "Hi", "Done", span("TOOL", 1, 2), model(said("Done"))),
            feedback("judgekit:ab12", "pass"),
            feedback("default", True, "CODE"),
            feedback("ada", True, assessment_id="1", valid=False),
            feedback("bo", False, overrides="1"),
            feedback("bo", "It paid twice.", name="comment"),
            feedback("cy", True, span_id=f"{2:016}"),
            feedback("di", True, span_id=f"{3:016}"),
        )
    )
    assert dataset.labels[["rater", "label"]].to_numpy().tolist() == [
        ["bo", "fail"],
        ["di", "pass"],
    ]
    assert dataset.labels["note"][0] == "It paid twice."
    assert dataset.verdicts["judge"].tolist() == ["judgekit:ab12", "default"]
    for left_out in ("a correction replaced (1)", "a step before the answer (1)", "from CODE"):
        assert left_out in " ".join(dataset.notes)


def test_items_link_to_their_traces():
    export = import_traces(mlflow_traces, [trace("t", SOUND)], "x", "http://localhost/{}".format)
    assert export.items[0]["link"] == "http://localhost/t"
