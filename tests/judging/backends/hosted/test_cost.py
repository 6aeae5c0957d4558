"""Long prompts and cache writes are priced as litellm's list prices them."""

import json

import pytest

from judgekit.judging.backends.budget import Budget
from judgekit.judging.backends.hosted import cost
from judgekit.judging.backends.hosted.client import import_litellm
from judgekit.schema.judge import Decoding, Judge, Prices
from tests.support.calling import ask, dispatch, dispatcher_for, judge_at
from tests.support.endpoint import PASS, Answer, Endpoint, Raw

HAIKU = "anthropic/claude-haiku-5-5"  # $0.10 and $0.50; above 100,000 tokens, $0.50 and $2.50
LONG = ask("word" * 120_000, schema=None)


@pytest.mark.parametrize("model", [HAIKU, "openai/gpt-6-sol", "dashscope/qwen-flash"])
@pytest.mark.parametrize("tokens", [1000, 100_000, 100_001, 300_000])
def test_each_tier_costs_what_litellm_says(model, tokens):
    listed = import_litellm().cost_per_token(model, prompt_tokens=tokens, completion_tokens=50)
    prices = cost.listed_prices(model, tokens)
    assert cost.cost_of(prices, tokens, 50) == pytest.approx(sum(listed))


def test_a_long_prompt_is_estimated_at_its_tier():
    likely = (120_000 * 0.5 + 150 * 2.5) / 1e6
    assert dispatcher_for(Judge(model=HAIKU)).backend.estimate(LONG)[1] == pytest.approx(likely)


def test_a_long_prompt_does_not_get_past_the_budget():
    with Endpoint(Answer(PASS, tokens=(120_000, 20))) as endpoint:
        judge = judge_at(endpoint.url, HAIKU, decoding=Decoding(max_tokens=100))
        assert "--max-cost" in dispatch(judge, [LONG], Budget(0.055)).stopped
        assert endpoint.requests == []
        assert dispatch(judge, [LONG], Budget(1)).outcomes[0].cost == pytest.approx(0.06005)


def test_the_worst_case_covers_cache_writes_and_a_higher_rate_for_thinking():
    short = ask("a" * 400, schema=None)  # at most 1,000 tokens, and 1,024 in reply
    written = (1000 * 0.125 + 1024 * 0.5) / 1e6
    assert cost.worst_cost(Judge(model=HAIKU), short) == pytest.approx(written)
    thinker, thought = Judge(model="dashscope/qwen-plus-2025-07-28"), (1000 * 0.4 + 1024 * 4) / 1e6
    assert cost.worst_cost(thinker, short) == pytest.approx(thought)


@pytest.mark.parametrize("prices", [None, Prices(input=2, output=10)])
def test_openais_cache_writes_are_counted(prices):
    usage = {"prompt_tokens": 10_000, "completion_tokens": 100, "total_tokens": 10_100}
    usage["prompt_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 10_000}
    choice = {"message": {"role": "assistant", "content": PASS}, "finish_reason": "stop"}
    body = {"id": "1", "model": "gpt-6-sol", "choices": [choice], "usage": usage}
    with Endpoint(Raw(json.dumps(body))) as endpoint:
        (reply,) = dispatch(
            judge_at(endpoint.url, "openai/gpt-6-sol", prices=prices), "a"
        ).outcomes.values()
    assert (reply.cache_write_tokens, reply.cost) == (10_000, pytest.approx(0.026))
