"""What a lone item and a dataset's row both get: a limit on depth, and a logged model's name."""

import json
from collections import deque
from functools import reduce
from typing import Any

import pytest
from pydantic import BaseModel

import judgekit
from judgekit import InputError, load_judge
from tests.support.serving import RIGHT, certify, explained


class Message(BaseModel):
    content: Any


def nested(wrap, depth=5000):
    return reduce(lambda inner, _: wrap(inner), range(depth), "x")


def test_a_deeply_nested_item_is_refused_with_its_place():
    certificate, circle = certify(), []
    circle.append(circle)
    judge = load_judge(certificate, judge=explained)
    lists = nested(lambda inner: [inner])
    values = [lists, nested(lambda inner: {"a": inner}), nested(lambda inner: deque([inner]))]
    spelt_out = json.dumps(nested(lambda inner: [{"a": inner}], 300))
    items = [RIGHT | {"output": value} for value in (*values, circle)]
    for item in [*items, RIGHT | {"context": spelt_out}]:
        refusal = f'"{list(item)[-1]}": nested deeper than the limit of 50 levels'
        with pytest.raises(InputError, match=refusal):
            judge(item)
        with pytest.raises(InputError, match=refusal):
            judgekit.score([item], certificate=certificate, judge=explained, dry_run=True)
    with pytest.raises(InputError, match='"output": nested deeper'):
        judge(RIGHT, output=Message(content=lists))
    assert judge(RIGHT, extra=nested(lambda inner: [inner], 50))


def test_the_model_that_a_request_names_is_masked_in_its_reply():
    seen = []

    def judge(item):
        seen.append(dict(item))
        return explained(item)

    certificate = certify(judge)
    asked = [{"role": "user", "content": "4 + 1"}]
    reply = {"role": "assistant", "content": "Zorbo 9 says it is 5."}
    chats = [
        {"model": "acme/zorbo-9", "messages": asked, "choices": [{"message": reply}]},
        [*asked, reply | {"model": "zorbo-9"}],
    ]
    seen.clear()
    for chat in chats:
        assert load_judge(certificate, judge=judge)(messages=chat)
        judgekit.score([{"messages": chat}], certificate=certificate, judge=judge, report=False)
    assert seen == [{"input": "4 + 1", "output": "[SYSTEM_1] says it is 5."}] * 4
