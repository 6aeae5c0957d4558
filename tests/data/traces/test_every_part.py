"""No key or part of a message is lost: it is shown, or is bookkeeping, or is refused by name."""

import copy
import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import judgekit
from judgekit.data.tidy.item_texts import item_texts
from judgekit.data.traces import chats
from judgekit.schema.errors import InputError
from tests.data.traces.test_chats import ANSWER, ASK, CALL, CITY, STEPS, USE, rubric, says, texts
from tests.data.traces.test_chats import FORMS as FIRST_FORMS
from tests.support.changing import JUDGE, serve
from tests.support.project import write_sums

SKY = {"sky": "clear"}
TEXT = {"type": "text", "text": ANSWER}
NAMED = {"toolCallId": "c1", "toolName": "weather"}
INVOKED = NAMED | {"state": "result", "step": 0, "args": CITY, "result": SKY}
UI_PARTS = [{"type": "step-start"}, {"type": "tool-invocation", "toolInvocation": INVOKED}, TEXT]
UI_CALL = {"type": "tool-weather", "toolCallId": "c1", "input": CITY}
INSPECT_CALL = {"id": "c1", "function": "weather", "arguments": CITY, "type": "function"}
ASKED = says("user", ASK)


def with_parts(role, *parts, **more):
    return {"role": role, "parts": list(parts), **more}


FORMS = FIRST_FORMS | {
    "bedrock": {
        "messages": [
            says("user", [{"text": ASK}, {"cachePoint": {"type": "default"}}]),
            says("assistant", [{"toolUse": {"toolUseId": "c1", "name": "weather", "input": CITY}}]),
            says(
                "user",
                [{"toolResult": {"toolUseId": "c1", "content": [{"text": json.dumps(SKY)}]}}],
            ),
        ],
        "output": {"message": says("assistant", [{"text": ANSWER}])},
        "stopReason": "end_turn",
    },
    "inspect": [
        says("user", ASK, id="m1", source="input"),
        says("assistant", "", tool_calls=[INSPECT_CALL], model="m", source="generate"),
        says("tool", json.dumps(SKY), tool_call_id="c1", function="weather", error=None),
        says("assistant", [{"type": "reasoning", "reasoning": "SECRET"}, TEXT]),
    ],
    "vercel model": [
        ASKED,
        says("assistant", [NAMED | {"type": "tool-call", "input": CITY}]),
        says("tool", [NAMED | {"type": "tool-result", "output": {"type": "json", "value": SKY}}]),
        says("assistant", [TEXT | {"providerOptions": {"openai": {"itemId": "m1"}}}]),
    ],
    "vercel ui": [
        with_parts("user", {"type": "text", "text": ASK}, id="m1"),
        with_parts("assistant", UI_CALL | {"state": "output-available", "output": SKY}, TEXT),
    ],
    "vercel 4": [ASKED, says("assistant", ANSWER, toolInvocations=[INVOKED], createdAt="2026")],
    "vercel 4 parts": [ASKED, says("assistant", ANSWER, parts=UI_PARTS, toolInvocations=[INVOKED])],
    "mastra": [ASKED, says("assistant", {"format": 2, "parts": UI_PARTS, "content": ANSWER})],
    "opentelemetry": [
        with_parts("user", {"type": "text", "content": ASK}),
        with_parts(
            "assistant", {"type": "tool_call", "id": "c1", "name": "weather", "arguments": CITY}
        ),
        with_parts("tool", {"type": "tool_call_response", "id": "c1", "response": SKY}),
        with_parts("assistant", {"type": "text", "content": ANSWER}, finish_reason="stop"),
    ],
}
CHECKED = rubric("output", checks=[{"when": "calls_any", "tools": ["weather"], "label": "fail"}])


def called(**fields):
    return json.loads(item_texts(fields, CHECKED)[0]["tools_called"])


@pytest.mark.parametrize("form", sorted(FORMS.keys() - FIRST_FORMS.keys()))
def test_other_frameworks_give_the_same_answer_steps_and_calls(form):
    read = texts("output", "trajectory", messages=FORMS[form])
    assert (read["output"], read["trajectory"].split("\n\n")) == (ANSWER, STEPS)
    assert called(messages=FORMS[form]) == ["weather"]


FAILURES = [
    [
        says("assistant", "", tool_calls=[INSPECT_CALL]),
        says("tool", "", error={"type": "unknown", "message": "locked"}),
    ],
    [with_parts("assistant", UI_CALL | {"state": "output-error", "errorText": "locked"})],
    [
        says(
            "tool",
            [NAMED | {"type": "tool-result", "output": {"type": "error-text", "value": "locked"}}],
        )
    ],
    [says("tool", [NAMED | {"type": "tool-error", "input": CITY, "error": "locked"}])],
]


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failed_call_shows_its_error(failure):
    chat = [ASKED, *failure, says("assistant", ANSWER)]
    read = texts("input", "output", "trajectory", messages=chat)
    assert "tool weather (error): locked" in read["trajectory"].split("\n\n")
    assert read["input"].endswith("tool: (error) locked")


@pytest.mark.parametrize(
    "fields",
    [
        {"input": ASK, "output": [TEXT, USE]},
        {"input": ASK, "output": says("assistant", None, tool_calls=[CALL])},
        {"input": [ASKED], "output": {"choices": [{"message": says("assistant", [USE])}]}},
        {"messages": [ASKED, says("tool", "clear", name="weather"), says("assistant", ANSWER)]},
        {"messages": [ASKED, says("tool_call", json.dumps(CALL["function"]))]},
        {"messages": [with_parts("model", {"text": "So.", "functionCall": {"name": "weather"}})]},
        {"messages": [says("assistant", [{"type": "tool_call", "tool_call": CALL}])]},
        {"messages": [says("assistant", [USE | {"name": "f"}])], "tool_calls": "f, weather"},
    ],
)
def test_a_call_is_seen_wherever_it_was_logged(fields):
    assert called(**fields).count("weather") == 1


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"messages": [says("assistant", ANSWER, steps=["weather"])]}, 'message 1 has "steps"'),
        ({"messages": [says("assistant", [{"type": "act", "text": "weather"}])]}, 'type "act"'),
        ({"messages": [says("assistant", {"fn": "weather"})]}, "its keys: fn"),
        ({"messages": [says("assistant", [{"type": "api_call", "to": "weather"}])]}, 'no "name"'),
        ({"messages": [says("assistant", "", tool_calls=["weather(1)"])]}, 'no "name"'),
        ({"messages": [says("action", "weather"), says("assistant", "")]}, 'role "action"'),
        ({"messages": [says("tool", "clear"), says("assistant", "")]}, "has no call"),
        ({"messages": [says("assistant", "", metadata={"tool_calls": [CALL]})]}, '"metadata"'),
        ({"messages": {"messages": [says("assistant", "")], "steps": [USE]}}, 'under "steps"'),
        ({"input": [ASKED], "output": {"text": "", "toolCalls": [NAMED]}}, 'under "output"'),
        ({"input": [ASKED], "output": [says("assistant", "", did="weather")]}, '"did"'),
        ({"messages": '[{"role": "assistant", "content": "a", "content": "b"}]'}, "again"),
    ],
)
def test_what_may_hide_a_call_is_refused_by_name(fields, named):
    with pytest.raises(InputError, match=named):
        called(**fields)


def test_code_that_gemini_ran_is_a_call():
    code = {"executableCode": {"language": "PYTHON", "code": "1 / 0"}}
    ran = {"codeExecutionResult": {"outcome": "OUTCOME_FAILED", "output": "division by zero"}}
    steps = texts("trajectory", messages=[with_parts("model", code, ran)])["trajectory"]
    assert steps.endswith("tool code_execution (error): division by zero")


def objects_in(value):
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value:
        yield from objects_in(inner) if isinstance(inner, dict | list) else ()


def is_never_shown(entry):
    return "SECRET" in entry.values() or entry in ({}, {"type": "default"}, {"type": "step-start"})


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.data())
def test_whatever_is_added_to_a_message_is_shown_or_refused(data):
    chat = json.loads(json.dumps(FORMS[data.draw(st.sampled_from(sorted(FORMS)))]))
    messages = chat["messages"] if isinstance(chat, dict) else chat
    options = [
        one
        for holder in objects_in(messages)
        for one in objects_in(holder.get("providerOptions", {}))
    ]
    entry = data.draw(
        st.sampled_from(
            [one for one in objects_in(messages) if not is_never_shown(one) and one not in options]
        )
    )
    value = data.draw(
        st.sampled_from(["NEEDLE", ["NEEDLE"], {"a": "NEEDLE"}, [{"type": "b", "c": "NEEDLE"}]])
    )
    lists = [entry[key] for key in ("content", "parts") if isinstance(entry.get(key), list)]
    if lists and data.draw(st.booleans()):
        key = data.draw(st.sampled_from(["novel", "text", "tool_use", "tool_result", "data-x"]))
        lists[0].insert(
            0, data.draw(st.sampled_from([{"type": key, "novel": value}, {"novel": value}]))
        )
    else:
        known = ["text", "content", "value", "output", "result", "input", "args", "parts", "error"]
        if entry.get("type") == "tool-result":  # its arguments only repeat those of the call
            known = [key for key in known if key not in ("input", "args")]
        key = data.draw(st.sampled_from([key for key in ["novel", *known] if key not in entry]))
        entry[key] = copy.deepcopy(value)
    try:
        assert "NEEDLE" in texts("trajectory", messages=chat)["trajectory"]
    except InputError as error:
        # Of two keys for one thing, either may be the one that is named.
        names = [f'"{name}"' for name in (*entry, f"outer_{key}", key, "novel", "b")]
        found = str(error).partition("cannot be read")[2].partition(". ")[0]
        assert any(name in found for name in (*names, "keys: a", "keys: novel", f"keys: {key}"))


@pytest.mark.parametrize(
    "cell",
    [
        {"from": "gpt", "value": 'A\n"b"'},
        repr(says("assistant", [{"type": "text", "text": 'A\n"b"'}])),
        {"type": "ai", "content": 'A\n"b"', "response_metadata": {"model_name": "m"}},
        {"id": "r", "choices": [{"index": 0, "message": says("assistant", 'A\n"b"')}]},
    ],
)
def test_a_cell_that_is_one_message_is_its_text(cell):
    assert texts("output", output=cell)["output"] == 'A\n"b"'


@pytest.mark.parametrize(
    "value", [{"from": "Oslo", "value": 3}, [{"role": "cook", "text": "a", "inn": "b"}]]
)
def test_data_that_only_resembles_a_message_stays_whole(value):
    assert json.loads(texts("output", output=value)["output"]) == value


def test_messages_that_cannot_be_read_are_not_shown_as_json():
    with pytest.raises(InputError, match='"steps"'):
        texts("output", output=[says("assistant", ANSWER, steps=["a"])])
    frame = pd.DataFrame({"output": [ANSWER, [says("assistant", ANSWER, steps=["a"])]]})
    with pytest.raises(InputError, match=r'row 1: no output .* "steps"'):
        judgekit.score(frame, judge=lambda item: True, rubric=rubric("output"), uncalibrated=True)


def test_anchors_whose_errors_were_not_shown_need_a_new_validation(monkeypatch):
    write_sums(count=45)
    model, path = serve(monkeypatch), Path("sums/items.csv")
    items = pd.read_csv(path, dtype=str)
    items["context"] = json.dumps([ASKED, *FAILURES[0]])
    items.to_csv(path, index=False)
    shown = rubric("input", "output", "context", name="correct", question="Is it right?")
    with monkeypatch.context() as earlier:
        earlier.setattr(chats, "with_failure", lambda text, message: text)
        earlier.setattr(chats, "has_failed", lambda message: False)
        judgekit.validate("sums", judge=JUDGE, rubric=shown, name="judge", report=False)
    model.calls = 0
    result = judgekit.audit("certificates/judge.json", trust=True, report=False)
    assert (result.decision, model.calls) == ("inconclusive", 0)
    assert "This is not drift" in result.reason and "validate" in result.reason
