"""`litellm.drop_params`, which a host program may have set, drops nothing without a word."""

import pytest

from judgekit.judging.backends.hosted.client import import_litellm
from judgekit.schema.errors import InputError
from judgekit.schema.judge import Decoding
from tests.support.calling import dispatch, judge_at
from tests.support.endpoint import Endpoint

MODELS = [
    *("openai/judge", "openai/o3-mini", "openai/gpt-5.4-mini", "openai/gpt-4o-mini"),
    *("anthropic/claude-sonnet-5", "anthropic/claude-haiku-4-5", "ollama/judge"),
]
EXTRAS = {"frequency_penalty": 0.5, "top_p": 0.9, "top_k": 5, "stop": ["END"]}
DECODINGS = [
    *({}, {"seed": 1}, {"temperature": 0.3}, {"temperature": 1}, {"logprobs": True}),
    *({"extra": {name: value}} for name, value in EXTRAS.items()),
    *({"extra": {"reasoning_effort": level}, "max_tokens": 9000} for level in ("none", "low")),
    {"extra": {"thinking": {"type": "disabled"}}},
]


def outcome(model, decoding):
    """What was sent and what was reported, or the parameter that stopped the run."""
    with Endpoint() as endpoint:
        try:
            result = dispatch(judge_at(endpoint.url, model, decoding=Decoding(**decoding)), ["a"])
        except InputError as error:
            return str(error).split("refuses the judge's ")[1].split()[0]
    return [seen.body for seen in endpoint.requests], result.delivery


def test_a_seed_that_claude_does_not_take_stops_the_run(monkeypatch):
    monkeypatch.setattr(import_litellm(), "drop_params", True)
    assert outcome("anthropic/claude-sonnet-5", {"seed": 1}) == "seed"
    assert import_litellm().drop_params is True


@pytest.mark.parametrize("model", MODELS)
def test_the_setting_changes_no_call(model, monkeypatch):
    usual = {str(decoding): outcome(model, decoding) for decoding in DECODINGS}
    monkeypatch.setattr(import_litellm(), "drop_params", True)
    assert {str(decoding): outcome(model, decoding) for decoding in DECODINGS} == usual
