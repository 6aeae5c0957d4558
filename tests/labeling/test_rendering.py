"""Rendering styles a text and loses none of it."""

import json
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from judgekit.labeling.markup import describe_text
from judgekit.labeling.rendering import render_data, render_prose
from judgekit.schema.rater_view import Text
from judgekit.schema.tables import PART_MARK

PIECES = (
    *("*", "**", "_", "__", "`", "```", "~~", "~~~", "#", "# ", "- ", "+ ", "> ", "1. ", "07) "),
    *("\n", "\n", "\n\n", "\r\n", "\r", " ", "    ", "\t", "\x00", "\x0c", "\u2028", "\xa0", "\\"),
    *("|", " | ", "\n|-|-|\n", "\n--- | :-:\n", "a | b\n", "---", "===", "[a]: b", "[a](b)", "<b>"),
    *("&lt;", "x", "COUNT(*)", "def f():", "x = 1", "{", "}", '"', "(", ")"),
)
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join)
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text() | TEXTS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
    max_leaves=8,
)


def pattern(node):
    """What a source must be, to be shown as this. Only a grid stands for characters it lacks."""
    if isinstance(node, str):
        return re.escape("".join(node.split()))
    inner = [pattern(child) for child in node["children"]]
    if node["tag"] == "tr":
        return r"\|?" + r"\|".join(inner) + r"\|?"
    if node["tag"] == "table":
        return inner[0] + "[-|:]+" + "".join(inner[1:])
    return "".join(inner)


def shown(node):
    return node if isinstance(node, str) else "".join(map(shown, node["children"]))


def found(nodes, *tags):
    for node in (node for node in nodes if not isinstance(node, str)):
        yield from [node] if node["tag"] in tags else found(node["children"], *tags)


def assert_whole(text):
    nodes = render_prose(text)
    assert re.fullmatch("".join(map(pattern, nodes)), "".join(text.split()))
    if not any(found(nodes, "table")) and not text.lstrip().startswith(("{", "[")):
        lines = [line for node in found(nodes, "p", "pre") for line in shown(node).split("\n")]
        written = re.split(r"\r\n?|\n", text)
        assert list(filter(str.strip, lines)) == list(filter(str.strip, written))


@given(TEXTS)
@example("SELECT COUNT(*), SUM(*) FROM t")
@example("| a | b |\n|-|-|\n| 1 | 2 | 3 |")
@example("a | b\n--- | :-:\n`x \\| y` | 2\n| 3 | |\nafter")
@example("> a | b\n> -|-\n> 1 | 2")
@settings(max_examples=200, deadline=None, database=None)
def test_every_character_and_every_indentation_is_shown(text):
    assert_whole(text)


@given(st.lists(VALUES, max_size=3), st.sampled_from([None, 2]), st.booleans())
@settings(max_examples=60, deadline=None, database=None)
def test_json_is_only_spaced_anew(value, indent, escaped):
    text = json.dumps(value, indent=indent, ensure_ascii=escaped)
    (tree,) = render_data(text)
    assert tree["style"] == "json"
    assert json.dumps(json.loads(shown(tree).replace("\n", ""))) == json.dumps(value)
    assert_whole(text)


def test_json_keeps_what_parsing_would_lose_and_any_depth():
    text = '{"price": 1.10, "price": 12345678901234567890, "at": [1e3, {}], "é": "\\u00e9  b"}'
    (tree,) = render_data(text)
    assert [shown(line) for line in found([tree], "summary", "p")] == [
        "{",
        '"price": 1.10,',
        '"price": 12345678901234567890,',
        '"at": [1e3, {}],',
        '"é": "\\u00e9  b"',
        "}",
    ]
    deep = "[" * 400 + "]" * 400
    assert shown(*render_data(deep)) == deep


def test_real_outputs_lose_nothing(shared):
    lines = (shared / "data/pandalm/items.jsonl").read_text("utf-8").splitlines()
    items = {item["id"]: item for item in map(json.loads, lines)}
    for text in {item["output_b"] for item in items.values()}:
        assert_whole(str(text))
    assert shown(*render_prose(items["pl-182"]["output_b"])) == items["pl-182"]["output_b"]


@pytest.mark.parametrize(
    ("text", "styled"),
    [
        ("A **bold** and *slanted* `word`.", ["bold", "slanted", "`word`"]),
        ("Try COUNT(*), SUM(*), 2*3*4, __init__, a_b_c, *.py or *.js, f(*args, **kwargs)", []),
        ("| a | b |\n|---|---|\n| 1 | **2** |\nSo.", ["ab1**2**"]),
        ("# sum\ndef f(x):\n    return x\n\nDone.", ["# sum\ndef f(x):\n    return x"]),
        ("# Plan\n- one\n    - two\n    - three", []),
    ],
)
def test_what_is_styled(text, styled):
    nodes = found(render_prose(text), "strong", "em", "code", "table", "pre")
    assert [shown(node) for node in nodes] == styled


@pytest.mark.parametrize(
    ("step", "title", "failed"),
    [
        ("tool get (error): no", "tool get (error)", True),
        ('tool get for {"id": 2} (error): no', 'tool get for {"id": 2} (error)', True),
        ("tool: (for c2) (error) no", "tool", True),
        ('tool get: {"error": "not found"}', "tool get", True),
        ("tool run: KeyError: 'a'", "tool run", True),
        ('tool get: {"error": null, "rows": 2}', "tool get", False),
        ("tool grep: 0 errors", "tool grep", False),
        ('assistant calls log: {"error": "x"}', "assistant calls log", False),
        ("user: KeyError: why?", "user", False),
    ],
)
def test_a_step_failed_if_its_result_says_so(step, title, failed):
    (part,) = describe_text(Text("trajectory", "", PART_MARK + step), {})["parts"]
    assert (part["number"], part["title"], part["failed"]) == (1, title, failed)
