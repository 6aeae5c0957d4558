import math

import pytest

from judgekit.judging.backends.hosted.logprobs import verdict_probabilities
from judgekit.schema.errors import InputError
from judgekit.schema.judge import Decoding
from tests.support.calling import SCHEMA, ask, dispatch, judge_at, numbered
from tests.support.endpoint import PASS, Answer, Endpoint, Error


def test_what_is_asked_for_is_sent_and_nothing_else():
    decoding = Decoding(temperature=0.3, max_tokens=99, seed=7, extra={"top_p": 0.9, "top_k": 5})
    with Endpoint() as endpoint:
        result = dispatch(judge_at(endpoint.url, decoding=decoding), ["a"])
    body = endpoint.requests[0].body
    asked = {"temperature": 0.3, "max_tokens": 99, "seed": 7, "top_p": 0.9, "top_k": 5}
    assert body.pop("response_format")["json_schema"]["schema"] == SCHEMA
    assert body == {"model": "judge", "messages": [{"role": "user", "content": "a"}], **asked}
    assert result.delivery.sent == {**asked, "response_format": "json_schema"}


@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        ("response_format", Error(400, "'response_format' of type 'json_schema' is not supported")),
        ("response_format", Error(500, "failed to compile the grammar")),
        ("temperature", Error(400, "Unsupported value: 'temperature' does not support 0")),
        ("max_tokens", Error(400, "'max_tokens' is not supported. Use 'max_completion_tokens'.")),
    ],
)
def test_a_parameter_that_the_server_refuses_is_left_out_openly(name, refusal):
    with Endpoint(lambda seen: refusal if name in seen.body else PASS) as endpoint:
        live = dispatch(judge_at(endpoint.url), numbered(5), concurrency=1)
        cached = dispatch(judge_at(endpoint.url), numbered(5))
    assert live.contents == [PASS] * 5
    assert len(endpoint.requests) == 6  # it is learnt once
    assert live.delivery.left_out == (name,)
    assert live.delivery.sent.keys() == endpoint.requests[-1].body.keys() - {"model", "messages"}
    assert 1024 in live.delivery.sent.values()
    assert live.notes == [f"openai/judge refuses {name}, so it is left out."]
    assert (cached.delivery, cached.notes) == (live.delivery, live.notes)


def test_a_parameter_that_litellm_refuses_is_left_out_openly():
    model, left_out = "openai/o3-mini", "temperature"
    sent = {"seed": 1, "max_completion_tokens": 1024}
    with Endpoint() as endpoint:
        result = dispatch(judge_at(endpoint.url, model, decoding=Decoding(seed=1)), ["a"])
    (seen,) = endpoint.requests
    assert left_out not in seen.body
    assert sent.items() <= seen.body.items()
    assert result.delivery.left_out == (left_out,)
    assert result.delivery.sent == {**sent, "response_format": "json_schema"}


def test_one_rejected_item_does_not_cost_the_others_their_schema():
    with Endpoint(lambda seen: Error(400) if "bad" in seen.text else PASS) as endpoint:
        result = dispatch(judge_at(endpoint.url), ["bad", "a", "b"], concurrency=1)
    assert result.delivery.left_out == ()
    assert "response_format" in endpoint.requests[-1].body


def test_a_schema_sent_as_a_tool_comes_back_as_text():
    with Endpoint() as endpoint:
        result = dispatch(judge_at(endpoint.url, "anthropic/unlisted"), ["a"])
    assert endpoint.requests[0].body["tools"][0]["input_schema"] == SCHEMA
    assert (result.contents, result.outcomes[0].finish_reason) == ([PASS], "stop")


@pytest.mark.parametrize(
    "name",
    [
        *("api_base", "base_url", "api_key", "extra_headers", "extra_body", "mock_response"),
        *("success_callback", "fallbacks", "model", "messages", "n", "num_retries", "tools"),
        *("temperature", "chat_template_kwargs"),
    ],
)
def test_extra_holds_generation_parameters_only(name):
    with Endpoint() as endpoint, pytest.raises(InputError, match=name):
        dispatch(judge_at(endpoint.url, decoding=Decoding(extra={name: endpoint.url})), ["a"])
    assert endpoint.requests == []


def token(text, **alternatives):
    top = [{"token": t, "logprob": math.log(p), "bytes": None} for t, p in alternatives.items()]
    logprob = math.log(alternatives.get(text, 1))
    return {"token": text, "logprob": logprob, "bytes": None, "top_logprobs": top}


@pytest.mark.parametrize("model", ["openai/judge", "hosted_vllm/judge"])
def test_logprobs_become_the_probabilities_of_the_verdicts(model):
    tokens = [
        token('{"reasoning": "I would not '),
        token("fail", fail=0.9),
        token(' it", "verdict": "'),
        token("pass", **{"pass": 0.5, "Pass": 0.1, "fa": 0.2, "maybe": 0.2}),
        token('"}'),
    ]
    with Endpoint(Answer(PASS, logprobs=tokens)) as endpoint:
        result = dispatch(
            judge_at(endpoint.url, model, decoding=Decoding(logprobs=True)), [ask("a")]
        )
    assert endpoint.requests[0].body["logprobs"] is True
    assert result.outcomes[0].probabilities == pytest.approx({"pass": 0.75, "fail": 0.25})


def test_a_number_or_a_bare_word_has_probabilities_too():
    number = [token('{"verdict":'), token(" 4", **{" 4": 0.6, " 5": 0.4}), token("}")]
    assert verdict_probabilities(number, ["3", "4", "5"]) == pytest.approx(
        {"3": 0, "4": 0.6, "5": 0.4}
    )
    word = [token("A", A=0.7, B=0.3), token(".")]
    assert verdict_probabilities(word, ["A", "B"]) == pytest.approx({"A": 0.7, "B": 0.3})


@pytest.mark.parametrize(
    ("tokens", "verdicts"),
    [
        ([token('{"verdict": '), token("1", **{"1": 0.9}), token("0}")], ["1", "10"]),
        ([token("A", A=0.9), token(" good answer is B")], ["A", "B"]),
        ([token('"verdict": "'), token("A", A=0.9), token('" "verdict": "B"')], ["A", "B"]),
        ([token('{"verdict": "'), token("A"), token('"}')], ["A", "B"]),
    ],
    ids=["shared first token", "prose", "two verdicts", "no alternatives"],
)
def test_probabilities_are_not_guessed(tokens, verdicts):
    assert verdict_probabilities(tokens, verdicts) is None
