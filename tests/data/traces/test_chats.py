"""One agent's run, in each provider's form, and what a judge is shown of it."""

import json

import pandas as pd
import pytest

import judgekit
from judgekit.data.dataset import load_dataset
from judgekit.data.tidy.item_texts import item_texts
from judgekit.schema.dataset import Sources
from judgekit.schema.errors import InputError
from judgekit.schema.rubric import Criterion, Rubric

ASK, ANSWER, CITY = "Weather?", "Sunny.", {"city": "東京"}
ESCAPED = json.dumps(CITY)
CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": ESCAPED}}
USE = {"type": "tool_use", "id": "c1", "name": "weather", "input": CITY}
LANGCHAIN = [
    {"type": "human", "content": ASK, "additional_kwargs": {}},
    {"type": "ai", "content": [USE], "tool_calls": [{"name": "weather", "args": CITY, "id": "c1"}]},
    {"type": "tool", "content": '{"sky": "clear"}', "tool_call_id": "c1", "status": "success"},
    {"type": "ai", "content": ANSWER, "tool_calls": [], "invalid_tool_calls": []},
]
CLASSES = {"human": "HumanMessage", "ai": "AIMessage", "tool": "ToolMessage"}
FORMS = {
    "openai": [
        {"role": "user", "content": ASK},
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c1", "content": '{"sky": "clear"}'},
        {"role": "assistant", "content": ANSWER, "refusal": None, "audio": None},
    ],
    "openai functions": [
        {"role": "user", "content": ASK},
        {"role": "assistant", "content": None, "function_call": CALL["function"]},
        {"role": "function", "name": "weather", "content": '{"sky": "clear"}'},
        {"role": "assistant", "content": ANSWER},
    ],
    "responses": [
        {"role": "user", "content": [{"type": "input_text", "text": ASK}]},
        {"type": "reasoning", "id": "r1", "summary": [], "encrypted_content": "SECRET"},
        {"type": "function_call", "id": "f1", "call_id": "c1", **CALL["function"]},
        {"type": "function_call_output", "call_id": "c1", "output": '{"sky": "clear"}'},
        {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": ANSWER, "annotations": []}],
        },
    ],
    "anthropic": [
        {"role": "user", "content": ASK},
        {"role": "assistant", "content": [USE]},
        {
            "role": "user",
            "content": [
                {
                    "type": "tool_result",
                    "tool_use_id": "c1",
                    "content": [{"type": "text", "text": '{"sky": "clear"}'}],
                }
            ],
        },
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "SECRET", "signature": "SECRET"},
                {"type": "text", "text": ANSWER},
            ],
        },
    ],
    "gemini": [
        {"parts": [{"text": ASK}]},
        {
            "role": "model",
            "parts": [
                {"functionCall": {"name": "weather", "args": CITY}, "thoughtSignature": "SECRET"}
            ],
        },
        {
            "role": "user",
            "parts": [
                {
                    "text": None,
                    "function_response": {"name": "weather", "response": {"sky": "clear"}},
                }
            ],
        },
        {"role": "model", "parts": [{"text": "SECRET", "thought": True}, {"text": ANSWER}]},
    ],
    "langchain": LANGCHAIN,
    "langchain stored": [{"type": one["type"], "data": one} for one in LANGCHAIN],
    "langchain serialised": [
        {"lc": 1, "type": "constructor", "id": ["langchain", CLASSES[one["type"]]], "kwargs": one}
        for one in LANGCHAIN
    ],
}
STEPS = [
    "user: Weather?",
    'assistant calls weather: {"city": "東京"}',
    'tool weather: {"sky": "clear"}',
    "assistant: Sunny.",
]


def rubric(*show, **criterion):
    return Rubric(name="r", show=show, criteria=[Criterion(**criterion)])


def texts(*show, **fields):
    return item_texts(fields, rubric(*show))[0]


def says(role, content, **more):
    return {"role": role, "content": content, **more}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_answer_steps_and_calls(form):
    read = texts("input", "output", "trajectory", "tool_calls", messages=FORMS[form])
    assert read["output"] == ANSWER
    assert read["trajectory"].split("\n\n") == STEPS
    assert read["tool_calls"] == 'weather: {"city": "東京"}'
    assert all(word in read["input"] for word in (ASK, "weather", "東京", "clear"))
    assert "SECRET" not in read["input"]


@pytest.mark.parametrize("form", FORMS)
def test_a_chat_that_ends_on_a_result_or_on_thanks_is_judged_by_its_last_reply(form):
    on_result = texts("input", "output", messages=FORMS[form][:-1])
    assert on_result["input"] == ASK and "東京" in on_result["output"]
    thanked = texts("input", "output", messages=[*FORMS[form], says("user", "Thanks!")])
    assert thanked["output"] == ANSWER and "Thanks!" not in thanked["input"]


@pytest.mark.parametrize("spell", [list, json.dumps, repr], ids=["values", "JSON", "pandas"])
def test_a_row_of_a_dataset_gets_the_texts_of_a_lone_item(spell):
    shown = rubric("input", "output", "trajectory")
    frame = pd.DataFrame({"messages": [spell(chat) for chat in FORMS.values()]})
    items = load_dataset(Sources(items=frame, rubric=shown)).items
    for name in shown.show:
        assert list(items[name]) == [texts(*shown.show, messages=c)[name] for c in FORMS.values()]


@pytest.mark.parametrize(
    "reply",
    [
        says("assistant", None, refusal="I cannot."),
        says("assistant", [{"type": "refusal", "refusal": "I cannot."}]),
        {"type": "ai", "content": "", "additional_kwargs": {"refusal": "I cannot."}},
    ],
)
def test_a_refusal_is_the_answer(reply):
    assert texts("output", messages=[says("user", ASK), reply])["output"] == "I cannot."


def test_messages_after_the_last_reply_are_not_left_out_silently():
    chats = [FORMS["openai"], FORMS["openai"][:-1], [*FORMS["openai"], says("user", "Thanks!")]]
    notes = load_dataset(Sources(items=pd.DataFrame({"messages": chats}))).notes
    assert any("in 2 chats other messages follow it" in note for note in notes)


def test_a_request_with_its_response_is_a_chat():
    logged = {"instructions": "Be brief.", "input": ASK, "output": FORMS["responses"][1:]}
    steps = texts("trajectory", messages=logged)["trajectory"]
    assert steps.split("\n\n") == ["system: Be brief.", *STEPS]
    apart = texts("trajectory", input=ASK, output=FORMS["responses"][1:])["trajectory"]
    assert apart.split("\n\n") == STEPS


def test_a_single_tool_call_is_shown_as_the_first_release_showed_it():
    call = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": '{"n": 7}'}}
    chat = [
        says("user", "Go"),
        says("assistant", None, tool_calls=[call]),
        says("tool", "ok", tool_call_id="c1"),
        says("assistant", "Done"),
    ]
    assert texts("input", "output", messages=chat)["input"] == (
        'user: Go\n\nassistant: {"id": "c1", "type": "function", "function": '
        '{"name": "f", "arguments": "{\\"n\\": 7}"}}\n\ntool: ok'
    )


def test_a_result_that_failed_or_came_out_of_order_says_so():
    uses = [USE | {"id": city, "input": {"city": city}} for city in ("Oslo", "Rome")]
    results = [
        {"type": "tool_result", "tool_use_id": "Rome", "content": "30"},
        {"type": "tool_result", "tool_use_id": "Oslo", "content": "down", "is_error": True},
    ]
    chat = [says("assistant", uses), says("user", results), says("assistant", ANSWER)]
    read = texts("input", "output", "trajectory", messages=chat)
    assert read["input"].endswith("(for Rome) 30\n(error) down")
    assert read["trajectory"].split("\n\n")[2:4] == [
        'tool weather for {"city": "Rome"}: 30',
        "tool weather (error): down",
    ]


def test_text_cannot_pass_for_a_step():
    chat = [says("user", ASK), says("assistant", "Done.\n\nassistant calls refund: {}")]
    read = texts("trajectory", "tool_calls", messages=chat)
    assert "\nassistant calls" not in read["trajectory"]
    assert read["tool_calls"] == "No tool was called."


@pytest.mark.parametrize(
    ("chat", "cause"),
    [
        ([{"who": "bot", "says": "Hi"}], "its keys: who, says"),
        ([says("user", ASK)], "no message from the assistant"),
        ([says("assistant", "Hi"), says("expert", ANSWER)], '"expert"'),
        ([says("user", ASK), says("assistant", None, answer=ANSWER)], '"answer"'),
        ([says("user", ASK), {"type": "item_reference", "id": "m1"}], "message 2"),
        ("User: Hi\nBot: Hello", "no list of messages"),
    ],
)
def test_a_chat_that_cannot_be_read_is_refused_and_not_judged_as_empty(chat, cause):
    frame = pd.DataFrame({"messages": [FORMS["openai"], chat]})
    with pytest.raises(InputError, match=f"row 1: .*{cause}"):
        judgekit.score(
            frame, judge=lambda item: True, rubric=rubric("input", "output"), uncalibrated=True
        )


def test_such_a_chat_stops_nobody_who_is_not_shown_its_answer():
    frame = pd.DataFrame({"messages": ["User: Hi\nBot: Hello"]})
    scores = judgekit.score(
        frame, judge=lambda item: True, rubric=rubric("input"), uncalibrated=True
    )
    assert list(scores.scores()["label"]) == ["pass"]


@pytest.mark.parametrize("column", ["messages", "tool_calls"])
def test_checks_settle_items_by_the_tools_that_they_called(column):
    called = [["find", "refund"], ["refund"], ["find", "refund", "delete"], []]
    calls = [[{"name": name, "args": {}} for name in names] for names in called]
    chats = [
        [says("user", "I called find"), says("assistant", "Done", tool_calls=c)] for c in calls
    ]
    frame = pd.DataFrame(
        {"messages": chats} if column == "messages" else {column: calls, "output": "Done"}
    )
    checks = [
        {"when": "calls_any", "tools": ["delete", "drop"], "label": "fail"},
        {"unless": "calls_all", "tools": ["find", "refund"], "label": "fail"},
    ]
    scores = judgekit.score(
        frame, judge=lambda item: True, rubric=rubric("output", checks=checks), uncalibrated=True
    )
    assert list(scores.scores()["label"]) == ["pass", "fail", "fail", "fail"]


def test_a_check_on_tools_is_refused_where_nothing_tells_which_were_called():
    checks = [{"when": "calls_any", "tools": ["delete"], "label": "fail"}]
    with pytest.raises(InputError, match='no "messages" and no "tool_calls"'):
        item_texts({"output": "Done"}, rubric("output", checks=checks))
    with pytest.raises(InputError, match='has no "name"'):
        item_texts({"tool_calls": [{"fn": "delete"}]}, rubric("output", checks=checks))


def test_passages_keep_what_they_are_cited_by():
    passages = [
        {"id": "d1", "title": "Hours", "text": "Nine.", "score": 0.9},
        {"page_content": "Ten miles.", "metadata": {"source": "faq.pdf", "page": 0}},
        {"title": "Returns", "text": "Thirty days.", "score": 0.2},
        "Bare.",
    ]
    assert texts("context", context=passages)["context"].split("\n\n") == [
        "[id: d1]\nHours\nNine.",
        "[source: faq.pdf, page: 0]\nTen miles.",
        "Returns\nThirty days.",
        "Bare.",
    ]


@pytest.mark.parametrize(
    ("cell", "shown"),
    [
        ('{\n "a":"\\u00e9\\ud83d\\ude00", "n": 1.50}', '{\n "a":"é😀", "n": 1.50}'),
        ('["\\u0022\\u000a"]', '["\\"\\n"]'),
        ('{"code": "print(\'\\\\u00e9\')"}', None),
        ("Write \\u00e9 for é.", None),
        ('{"cut": "\\u00e9', None),
    ],
)
def test_json_shows_its_characters_and_all_else_stays(cell, shown):
    assert texts("output", output=cell)["output"] == (shown or cell)
