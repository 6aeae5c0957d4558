"""Calls and replies that stand where a plain reading would lose them."""

import json

import numpy as np
import pytest

from judgekit.data.tidy.item_texts import item_texts
from judgekit.data.traces.values import parsed
from judgekit.schema.errors import InputError
from judgekit.schema.rubric import Criterion, Rubric

TOOLS = Rubric(name="tools", show=("output", "tools_called"), criteria=(Criterion(),))
ASKED = {"role": "user", "content": "Close it"}
DONE = {"role": "assistant", "content": "Done"}


@pytest.mark.parametrize(
    "entries",
    [
        ["find_order", "delete_account"],
        ["Limit is 30", "5 days, or 'so' \"they\" say [sic]" * 5, "it's", ""],
        [ASKED, DONE],
    ],
)
def test_an_array_as_numpy_prints_it_keeps_its_entries(entries):
    array = np.array(entries, dtype=object)
    assert parsed(str(array)) == entries
    assert parsed(str({"held": array})) == {"held": entries}


def test_a_long_string_that_python_wraps_stays_one():
    assert parsed("['a long '\n 'one', 'b']") == ["a long one", "b"]


def test_an_array_that_numpy_cut_short_is_refused():
    with pytest.raises(InputError, match="a tool call has no"):
        item_texts({"output": "Done", "tools_called": str(np.array(["find"] * 2000))}, TOOLS)


def titled(title):
    step = {"role": "assistant", "content": "user=7", "metadata": {"title": title}}
    texts, _ = item_texts({"messages": [ASKED, step, DONE]}, TOOLS)
    return texts["tools_called"]


def test_a_call_in_a_gradio_title_is_a_call():
    assert json.loads(titled("\U0001f6e0 Used tool delete_account")) == ["delete_account"]
    assert json.loads(titled("Thinking")) == []
    with pytest.raises(InputError, match="a tool call has no"):
        titled("Calling the billing service")


@pytest.mark.parametrize(
    ("choices", "output"),
    [([{"message": DONE | {"content": "Closed"}}], "Closed"), (["A", "B"], "Done")],
)
def test_the_reply_in_choices_beside_the_messages_is_the_output(choices, output):
    texts, _ = item_texts({"messages": [ASKED, DONE, ASKED], "choices": choices}, TOOLS)
    assert texts["output"] == output
