import pytest

from judgekit.judging.backends.budget import Budget
from judgekit.schema.errors import InputError
from judgekit.schema.judge import Decoding, Judge, Prices
from tests.support.calling import ask, dispatch, dispatcher_for, judge_at, numbered
from tests.support.endpoint import DROP, PASS, Answer, Endpoint

# The endpoint bills 20 output tokens a call, or $0.02. The worst case is $0.10.
PRICED = {"prices": Prices(input=0, output=1000), "decoding": Decoding(max_tokens=100)}


def test_the_budget_is_used_until_a_worst_case_no_longer_fits():
    with Endpoint() as endpoint:
        result = dispatch(judge_at(endpoint.url, **PRICED), numbered(99), Budget(0.25))
    assert "--max-cost" in result.stopped
    assert len(endpoint.requests) == len(result.outcomes) == 8  # 7 x 0.02 + 0.10 fits; 8 does not


@pytest.mark.parametrize(
    "entry",
    [Answer(PASS, tokens=(100, 100)), Answer(PASS, tokens=None), DROP],
    ids=["worst case", "no usage", "lost reply"],
)
def test_concurrent_calls_that_may_cost_their_worst_do_not_overspend(entry):
    with Endpoint(entry) as endpoint:
        result = dispatch(judge_at(endpoint.url, **PRICED), numbered(99), Budget(0.35))
    assert "--max-cost" in result.stopped
    assert len(endpoint.requests) == 3


def test_a_provider_that_bills_beyond_max_tokens_is_planned_for():
    with Endpoint(Answer(PASS, tokens=(100, 400))) as endpoint:
        dispatch(judge_at(endpoint.url, **PRICED), numbered(9), Budget(1), concurrency=1)
    assert len(endpoint.requests) == 2  # at $0.40 each


def test_judges_share_a_budget_and_cached_replies_are_free():
    budget = Budget(0.15)
    with Endpoint() as endpoint:
        first = judge_at(endpoint.url, **PRICED)
        assert dispatch(first, "abc", budget).stopped is None
        assert dispatch(judge_at(endpoint.url, "openai/other", **PRICED), "a", budget).stopped
        assert dispatch(first, "abc", budget).contents == [PASS] * 3
    assert budget.spent == pytest.approx(0.06)


@pytest.mark.parametrize("model", ["openai/judge", "ollama/llama3"])
def test_unknown_cost_is_unknown_and_cannot_be_capped(model):
    with Endpoint() as endpoint:
        with pytest.raises(InputError, match=r"prices: \{input"):
            dispatch(judge_at(endpoint.url, model), "a", Budget(1))
        assert endpoint.requests == []
        assert dispatch(judge_at(endpoint.url, model), "a").outcomes[0].cost is None


def test_prices_given_later_apply_to_stored_replies():
    with Endpoint() as endpoint:
        dispatch(judge_at(endpoint.url), "a")
        result = dispatch(judge_at(endpoint.url, prices=Prices(input=2, output=10)), "a")
    assert result.cached == {0}
    assert result.outcomes[0].cost == pytest.approx((100 * 2 + 20 * 10) / 1e6)


def test_a_listed_model_has_its_published_price_unless_usage_is_missing():
    with Endpoint([PASS, Answer(PASS, tokens=None)]) as endpoint:
        judge = judge_at(endpoint.url, "openai/gpt-4o-mini")
        result = dispatch(judge, "ab", Budget(1), concurrency=1)
    assert result.outcomes[0].cost == pytest.approx((100 * 0.15 + 20 * 0.60) / 1e6)
    assert (result.outcomes[1].cost, result.outcomes[1].input_tokens) == (None, None)


@pytest.mark.parametrize(
    ("model", "cost"),
    [("gpt-4o-mini", 0.00024), ("openai/gpt-4o-mini", 0.00024), ("ollama/gpt-4o-mini", None)],
)
def test_an_estimate_needs_no_key(model, cost):
    backend = dispatcher_for(Judge(model=model)).backend
    assert backend.estimate(ask("word" * 1000, schema=None)) == (1000, pytest.approx(cost))
