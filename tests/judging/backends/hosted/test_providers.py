"""What particular providers answer and refuse, imitated on loopback and read through litellm."""

import json
from contextlib import closing
from dataclasses import replace

import pytest

from judgekit.judging.backends.hosted import retry_scheduler
from judgekit.judging.backends.hosted.errors import http_fault
from judgekit.judging.backends.protocol import Failure
from judgekit.schema.calling import Reply
from judgekit.schema.errors import InputError, ModelNotFoundError
from judgekit.schema.judge import Decoding, Prices
from judgekit.store.cache import ReplyCache
from tests.support.calling import ask, dispatch, dispatcher_for, judge_at, numbered
from tests.support.endpoint import PASS, Answer, Endpoint, Error, Raw

CLAUDE = "anthropic/claude-sonnet-4-6"
LONG_RUBRIC = ({"role": "system", "content": "Be fair. " * 600}, {"role": "user", "content": "a"})


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(retry_scheduler, "_FIRST_BACKOFF", 0.001)


def completion(message=None, usage=None, **choice):
    message = {"role": "assistant", "content": PASS, **(message or {})}
    choice = {"index": 0, "message": message, "finish_reason": "stop", **choice}
    usage = {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1010, **(usage or {})}
    body = {"id": "1", "object": "chat.completion", "created": 1, "model": "m"}
    return Raw(json.dumps(body | {"choices": [choice], "usage": usage}))


def with_extra(endpoint, model, **extra):
    return judge_at(endpoint.url, model, decoding=Decoding(extra=extra))


def stored(judge, reply):
    with closing(ReplyCache("cache.sqlite")) as cache:
        cache.scoped("").put(dispatcher_for(judge).backend.key(ask("a")), reply, ["0"])


CALL = {"id": "1", "type": "function", "function": {"name": "json_tool_call", "arguments": PASS}}


@pytest.mark.parametrize(
    ("model", "entry", "end"),
    [
        ("openrouter/openai/judge", completion(native_finish_reason="completed"), "stop"),
        ("openrouter/openai/judge", completion(native_finish_reason="never_seen"), "stop"),
        ("openrouter/openai/judge", completion(native_finish_reason="MAX_TOKENS"), "length"),
        ("openrouter/openai/judge", completion(native_finish_reason="SAFETY"), "content_filter"),
        (
            "groq/judge",
            completion({"content": None, "tool_calls": [CALL]}, finish_reason="tool_calls"),
            "stop",
        ),
        ("openai/judge", completion({"content": [{"type": "text", "text": PASS}]}), "stop"),
    ],
)
def test_a_normal_end_is_trusted_unless_the_providers_own_word_is_a_bad_one(model, entry, end):
    with Endpoint(entry) as endpoint:
        (reply,) = dispatch(judge_at(endpoint.url, model), "a").outcomes.values()
    assert (json.loads(reply.content), reply.finish_reason) == (json.loads(PASS), end)


@pytest.mark.parametrize(
    "message",
    [
        {"content": None, "reasoning": PASS},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": PASS}]}]},
    ],
)
def test_thinking_is_never_the_reply(message):
    with Endpoint(completion(message)) as endpoint:
        (reply,) = dispatch(judge_at(endpoint.url), "a").outcomes.values()
    assert (reply.content, reply.finish_reason) == (None, "thinking_only")


@pytest.mark.parametrize("end", ["completed", "tool_calls"])
def test_a_cached_reply_that_was_misread_is_read_rightly_without_a_call(end):
    with Endpoint() as endpoint:
        stored(judge := judge_at(endpoint.url), Reply(content=PASS, finish_reason=end))
        result = dispatch(judge, "a")
    assert (result.outcomes[0].finish_reason, endpoint.requests) == ("stop", [])


@pytest.mark.parametrize(
    "wrong",
    [
        Reply(content=None, finish_reason="too_long"),
        Reply(content="{", finish_reason="abort"),
        Reply(content="", finish_reason="insufficient_system_resource"),
        Reply(content="unthinking", left_out=("reasoning_effort",)),
    ],
)
def test_a_cached_fault_is_replaced_by_a_reply(wrong):
    with Endpoint() as endpoint:
        stored(judge := with_extra(endpoint, "openai/judge", reasoning_effort="high"), wrong)
        assert [dispatch(judge, "a").contents for _ in range(2)] == [[PASS], [PASS]]
    assert len(endpoint.requests) == 1


def test_a_preview_erases_no_reply_that_an_older_certificate_may_still_use():
    judge = judge_at("http://127.0.0.1:9/v1", decoding=Decoding(seed=1))
    stored(judge, paid := Reply(content=PASS, left_out=("seed",)))
    dispatcher = dispatcher_for(judge)
    with closing(ReplyCache("cache.sqlite")) as cache:
        assert not dispatcher.cached("0", ask("a"), cache.scoped(""), None)
        assert cache.scoped("").get(dispatcher.backend.key(ask("a")), "0") == paid


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        ("openai/judge", Error(500, "Context size has been exceeded.")),
        ("deepseek/judge", Answer("", "insufficient_system_resource")),
        ("hosted_vllm/judge", Answer(PASS, "abort")),
        ("mistral/judge", Answer(PASS, "error")),
        ("groq/judge", Error(413, "Request too large for model on tokens per minute (TPM)")),
        ("groq/judge", Error(400, "JSON does not match the schema.", "json_validate_failed")),
        (CLAUDE, Answer(PASS, "schema_enforcement_failed")),
        ("openrouter/judge", Raw('{"error": {"code": 502, "message": "Provider failed"}}')),
    ],
)
def test_a_passing_fault_is_retried_as_it_was_sent_and_never_cached(model, fault):
    with Endpoint([fault, fault, PASS]) as endpoint:
        judge = judge_at(endpoint.url, model)
        assert isinstance(dispatch(judge, "a", retries=1).outcomes[0], Failure)
        assert dispatch(judge, "a").contents == [PASS]
    assert [seen.body for seen in endpoint.requests] == [endpoint.requests[0].body] * 3


@pytest.mark.parametrize(
    "words",
    [
        "max_tokens is too large: 1024. This model supports at most 512 completion tokens.",
        "'max_tokens' or 'max_completion_tokens' is too large: 1024. This model's maximum context "
        "length is 1024 tokens and your request has 9 input tokens.",
    ],
)
def test_a_refusal_of_max_tokens_is_bad_input(words):
    with Endpoint(Error(400, words)) as endpoint, pytest.raises(InputError, match="'s max_tokens"):
        dispatch(judge_at(endpoint.url), numbered(99), concurrency=1)
    assert len(endpoint.requests) == 1


def test_an_overlong_item_is_not_taken_for_a_fault_of_max_tokens():
    with Endpoint(Error(400, "input length and `max_tokens` exceed context limit")) as endpoint:
        result = dispatch(judge_at(endpoint.url, CLAUDE), ["word " * 2000])
    assert result.outcomes[0].finish_reason == "too_long"


@pytest.mark.parametrize(
    ("model", "extra", "kept"),
    [
        ("openai/gpt-5.4-mini", {"reasoning_effort": "high"}, "reasoning_effort"),
        (CLAUDE, {"thinking": {"type": "enabled", "budget_tokens": 1024}}, "thinking"),
    ],
)
def test_our_temperature_gives_way_to_the_users_thinking(model, extra, kept):
    refusal = Error(400, "`temperature` may only be set to 1 when thinking is enabled.")
    with Endpoint(lambda seen: refusal if "temperature" in seen.body else PASS) as endpoint:
        decoding = Decoding(max_tokens=4000, extra=extra)
        result = dispatch(judge_at(endpoint.url, model, decoding=decoding), "a")
    assert result.delivery.left_out == ("temperature",)
    assert endpoint.requests[-1].body[kept] == extra[kept]


@pytest.mark.parametrize(
    ("model", "decoding", "name"),
    [
        (CLAUDE, Decoding(seed=1), "seed"),
        ("openai/judge", Decoding(temperature=0.7), "temperature"),
        ("openai/judge", Decoding(extra={"reasoning_effort": "high"}), "reasoning_effort"),
    ],
)
def test_what_the_user_wrote_is_never_dropped(model, decoding, name):
    with Endpoint(
        lambda seen: Error(400, f"No {name}.") if name in seen.body else PASS
    ) as endpoint:
        with pytest.raises(InputError, match=f"refuses the judge's {name}"):
            dispatch(judge_at(endpoint.url, model, decoding=decoding), "a")
        assert all(name in seen.body for seen in endpoint.requests)


@pytest.mark.parametrize(
    ("extra", "think"),
    [
        ({"chat_template_kwargs": {"enable_thinking": False}}, False),
        ({"thinking": False}, False),
        ({"thinking": {"type": "enabled"}}, True),
    ],
)
def test_ollamas_thinking_is_switched_by_its_own_name(extra, think):
    with Endpoint() as endpoint:
        result = dispatch(with_extra(endpoint, "ollama/judge", **extra), "a")
    body = endpoint.requests[0].body
    assert (body["think"], body["options"].keys()) == (think, {"temperature", "num_predict"})
    assert result.delivery.sent["think"] is think and not result.delivery.sent.keys() & extra


@pytest.mark.parametrize(
    ("model", "extra"),
    [
        ("ollama/judge", {"chat_template_kwargs": {"other": True}}),
        ("ollama/judge", {"repetition_penalty": 1.1}),
        ("openai/judge", {"thinking": False}),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(model, extra):
    with Endpoint() as endpoint, pytest.raises(InputError, match=next(iter(extra))):
        dispatch(with_extra(endpoint, model, **extra), "a")
    assert endpoint.requests == []


def test_only_an_explicit_refusal_or_the_user_drops_the_schema():
    with Endpoint([Error(422, "Unprocessable"), PASS]) as endpoint:
        result = dispatch(judge_at(endpoint.url), numbered(3), concurrency=1)
        dispatch(judge_at(endpoint.url, decoding=Decoding(json_schema=False)), "a")
    assert ["response_format" in seen.body for seen in endpoint.requests] == [True] * 3 + [False]
    assert "json_schema: false" in result.notes[0]


def gemini(quota, delay):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": delay}]
    return json.dumps({"error": {"message": "You exceeded your quota.", "details": details}})


@pytest.mark.parametrize(
    ("status", "body", "headers", "kind", "wait"),
    [
        (429, gemini("GenerateRequestsPerMinutePerProject", "37.5s"), {}, "rate_limit", 37.5),
        (429, gemini("GenerateRequestsPerDayPerProject", "9s"), {}, "quota", 9),
        (429, "{}", {"retry-after-ms": "250", "retry-after": "1"}, "rate_limit", 0.25),
        (529, "Overloaded", {}, "rate_limit", None),
    ],
)
def test_each_providers_way_to_say_wait(status, body, headers, kind, wait):
    fault = http_fault(status, body, headers)
    assert (fault.kind, fault.retry_after) == (kind, wait)


def test_geminis_wait_is_obeyed():
    answer = {"candidates": [{"content": {"parts": [{"text": PASS}]}, "finishReason": "STOP"}]}
    answer["usageMetadata"] = {"promptTokenCount": 1, "totalTokenCount": 2}
    with Endpoint([Raw(gemini("PerMinute", "0.3s"), 429), Raw(json.dumps(answer))]) as endpoint:
        assert dispatch(judge_at(endpoint.url, "gemini/judge"), "a", retries=1).contents == [PASS]
    first, second = endpoint.requests
    assert second.time - first.time >= 0.3


@pytest.mark.parametrize("path", ["", "/", "/openai/deployments/judge"])
def test_azures_api_version_is_the_one_in_the_endpoint(path, monkeypatch):
    monkeypatch.setenv("HOUSE", "the-named-key")
    with Endpoint() as endpoint:
        url = f"{endpoint.url}{path}?api-version=2024-10-21"
        assert dispatch(judge_at(url, "azure/judge", api_key_env="HOUSE"), "a").contents == [PASS]
    wanted = "/openai/deployments/judge/chat/completions?api-version=2024-10-21"
    assert endpoint.requests[0].path == wanted


@pytest.mark.parametrize(
    ("model", "fault", "words"),
    [
        (CLAUDE, Error(400, "You have reached your specified API usage limits."), "usage limits"),
        ("openrouter/judge", Raw('{"error": {"code": 402, "message": "Top up"}}'), "Top up"),
    ],
)
def test_a_spending_limit_stops_the_run_at_once(model, fault, words):
    with Endpoint(fault) as endpoint:
        assert words in dispatch(judge_at(endpoint.url, model), "abc", concurrency=1).stopped
    assert len(endpoint.requests) == 1


@pytest.mark.parametrize(
    ("model", "words", "error"),
    [
        ("gemini/judge", "API key expired. Please renew the API key", InputError),
        ("groq/judge", "The model `judge` has been decommissioned", ModelNotFoundError),
    ],
)
def test_an_expired_key_or_a_retired_model_is_bad_input(model, words, error):
    with Endpoint(Error(400, words)) as endpoint, pytest.raises(error, match=words):
        dispatch(judge_at(endpoint.url, model), "abc", concurrency=1)
    assert len(endpoint.requests) == 1


@pytest.mark.parametrize(("model", "marks"), [(CLAUDE, 1), ("openai/judge", 0)])
def test_claude_is_asked_to_cache_a_long_rubric(model, marks):
    with Endpoint() as endpoint:
        dispatch(judge_at(endpoint.url, model), [replace(ask("a"), messages=LONG_RUBRIC)])
    body = endpoint.requests[0].body
    assert json.dumps(body).count("cache_control") == marks
    assert not marks or body["system"][0]["cache_control"] == {"type": "ephemeral"}


@pytest.mark.parametrize(
    ("model", "prices", "dollars"),
    [
        ("openai/judge", {"cache_read": 1}, 200 * 10 + 800 * 1),
        ("openai/gpt-5.4-mini", {}, 200 * 10 + 800 * 1),  # listed at a tenth
        ("openai/judge", {}, 1000 * 10),
    ],
)
def test_cached_input_has_its_own_price(model, prices, dollars):
    with Endpoint(completion(usage={"prompt_tokens_details": {"cached_tokens": 800}})) as endpoint:
        judge = judge_at(endpoint.url, model, prices=Prices(input=10, output=0, **prices))
        costs = [dispatch(judge, "a").outcomes[0].cost for _ in range(2)]
    assert costs == pytest.approx([dollars / 1e6] * 2)


def test_claudes_cache_is_priced_for_writing_and_for_reading():
    usage = {"input_tokens": 50, "output_tokens": 0}
    usage |= {"cache_read_input_tokens": 2000, "cache_creation_input_tokens": 400}
    body = {"id": "1", "model": "m", "content": [{"type": "text", "text": PASS}], "usage": usage}
    with Endpoint(Raw(json.dumps(body | {"stop_reason": "end_turn"}))) as endpoint:
        result = dispatch(judge_at(endpoint.url, CLAUDE, prices=Prices(input=2, output=0)), "a")
    assert result.outcomes[0].cost == pytest.approx((50 * 2 + 2000 * 0.2 + 400 * 2.5) / 1e6)
