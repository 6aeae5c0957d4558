"""Each fault, through litellm, against a loopback imitation of a provider."""

import time
from email.utils import formatdate
from itertools import pairwise

import pytest

from judgekit.judging.backends.hosted import retry_scheduler
from judgekit.judging.backends.protocol import Failure
from judgekit.schema.errors import InputError
from tests.support.calling import dispatch, judge_at, numbered
from tests.support.endpoint import (
    DROP,
    EMPTY_CHOICES,
    HANG,
    HTML,
    PASS,
    TRICKLE,
    Answer,
    Endpoint,
    Error,
    Raw,
    dead_url,
)

PROTOCOLS = ["openai/judge", "hosted_vllm/judge", "anthropic/claude-sonnet-4-5", "ollama/judge"]
every_protocol = pytest.mark.parametrize("model", PROTOCOLS)


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(retry_scheduler, "_FIRST_BACKOFF", 0.01)


@every_protocol
@pytest.mark.parametrize(
    "fault",
    [Error(429), Error(500), Error(503), Error(529), DROP, HTML, EMPTY_CHOICES, Raw('{"choi')],
    ids=["429", "500", "503", "529", "dropped", "html", "no choices", "torn"],
)
def test_a_passing_fault_is_retried(model, fault):
    with Endpoint([fault, fault, PASS]) as endpoint:
        result = dispatch(judge_at(endpoint.url, model), ["a"])
    assert (result.contents, result.stopped) == ([PASS], None)
    assert len(endpoint.requests) == 3
    assert endpoint.other_paths == []


@every_protocol
@pytest.mark.parametrize("fault", [Error(500), DROP], ids=["500", "dropped"])
def test_no_retries_hide_beneath_ours_and_a_failure_is_never_cached(model, fault):
    with Endpoint(fault) as endpoint:
        failed = dispatch(judge_at(endpoint.url, model), ["a"], retries=2)
        assert isinstance(failed.outcomes[0], Failure)
        assert len(endpoint.requests) == 3
        endpoint.script = PASS
        assert dispatch(judge_at(endpoint.url, model), ["a"]).contents == [PASS]


@pytest.mark.parametrize("model", PROTOCOLS[::2])
@pytest.mark.parametrize("fault", [HANG, TRICKLE], ids=["hang", "trickle"])
def test_the_timeout_is_a_deadline(model, fault):
    with Endpoint([PASS, fault]) as endpoint:
        dispatch(judge_at(endpoint.url, model), ["warm"])
        result = dispatch(judge_at(endpoint.url, model), ["a"], timeout=0.4, retries=1)
    assert result.outcomes[0] == Failure("no reply within 0.4 s (--timeout)")
    assert "Retrying" in result.notes[0]


def test_an_endpoint_that_only_hangs_is_named_early_and_given_up_soon(monkeypatch):
    monkeypatch.setattr(retry_scheduler, "_PATIENCE_SECONDS", 0.0)
    with Endpoint(HANG) as endpoint:
        result = dispatch(judge_at(endpoint.url), numbered(500), concurrency=8, timeout=0.4)
    assert sum("has answered no call" in note for note in result.notes) == 1
    assert "16 calls in a row (no reply within 0.4 s" in result.stopped
    assert len(endpoint.requests) <= 8 * 4  # with all of their retries there would be 80


@pytest.mark.parametrize("model", PROTOCOLS[::2])
@pytest.mark.parametrize("form", ["seconds", "date"])
def test_retry_after_is_obeyed_in_either_form(model, form):
    def script(seen):
        after = "0.6" if form == "seconds" else formatdate(time.time() + 1.6, usegmt=True)
        return PASS if seen.number else Error(429, headers={"Retry-After": after})

    with Endpoint(script) as endpoint:
        assert dispatch(judge_at(endpoint.url, model), ["a"]).contents == [PASS]
    first, second = endpoint.requests
    assert second.time - first.time >= 0.6


def test_concurrency_falls_under_a_rate_limit_and_recovers():
    def script(seen):
        if seen.number < 60 and seen.in_flight > 2:
            return Error(429)
        time.sleep(0.1)
        return PASS

    with Endpoint(script) as endpoint:
        result = dispatch(judge_at(endpoint.url), numbered(110), concurrency=8)
    assert result.contents == [PASS] * 110
    in_flight = [seen.in_flight for seen in endpoint.requests]
    assert max(in_flight[25:60]) <= 4 < max(in_flight[60:]) <= 8


def test_rpm_counts_retries_too():
    with Endpoint(lambda seen: Error(503) if seen.number % 2 else PASS) as endpoint:
        dispatch(judge_at(endpoint.url), ["warm"])
        start = time.monotonic()
        dispatch(judge_at(endpoint.url), numbered(4), rpm=600)
    assert len(endpoint.requests) == 9
    assert all(seen.time - start >= 0.1 * n for n, seen in enumerate(endpoint.requests[1:]))


def test_backoff_doubles_with_jitter_up_to_a_ceiling():
    waits = [[retry_scheduler.backoff(failures) for _ in range(20)] for failures in (1, 2, 3)]
    assert all(max(shorter) < min(longer) for shorter, longer in pairwise(waits))
    assert len(set(waits[0])) == 20
    assert retry_scheduler.backoff(5000) < 40


@every_protocol
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (Error(401, "Incorrect API key provided"), "Incorrect API key.*--api-key-env"),
        (Error(403, "Forbidden"), "refused access"),
        (Error(403, "Your account has been flagged"), "refused access"),
        (Error(400, "API key not valid. Please pass a valid API key."), "refused access"),
        (Error(404, "model 'judge' not found"), "Check the model's name"),
        (Error(400, "judge is not a valid model ID"), "Check the model's name"),
    ],
)
def test_a_bad_key_or_model_is_bad_input(model, fault, words):
    with Endpoint(fault) as endpoint, pytest.raises(InputError, match=words):
        dispatch(judge_at(endpoint.url, model), numbered(500), concurrency=2)
    assert len(endpoint.requests) <= 2


@pytest.mark.parametrize(
    ("model", "fault", "words"),
    [
        (PROTOCOLS[0], Error(429, "You exceeded your quota", "insufficient_quota"), "no quota"),
        (PROTOCOLS[1], Error(402, "Pay up"), "no quota"),
        (PROTOCOLS[2], Error(400, "Your credit balance is too low"), "no quota"),
        (PROTOCOLS[3], Error(429, headers={"Retry-After": "3600"}), "asks to wait 3,600 s"),
    ],
)
def test_spent_quota_stops_the_run_and_keeps_what_came(model, fault, words):
    with Endpoint([PASS, PASS, fault]) as endpoint:
        result = dispatch(judge_at(endpoint.url, model), numbered(500), concurrency=1)
    assert words in result.stopped
    assert (result.contents, len(endpoint.requests)) == ([PASS, PASS], 3)


def test_a_call_in_flight_at_a_stop_is_not_lost():
    def script(seen):
        if seen.number:
            return Error(402)
        time.sleep(0.5)
        return PASS

    with Endpoint(script) as endpoint:
        result = dispatch(judge_at(endpoint.url), numbered(9), concurrency=2)
    assert result.stopped
    assert result.contents == [PASS]


@every_protocol
def test_a_dead_endpoint_stops_the_run(model):
    url = dead_url()
    result = dispatch(judge_at(url, model), numbered(500), concurrency=2, retries=1)
    assert result.stopped.startswith(f"Cannot reach {model} at {url}")
    assert len(result.outcomes) <= 2


@pytest.mark.parametrize(
    ("fault", "words"),
    [(Error(500), "calls in a row"), (Error(400), "calls in a row"), (Error(429), "--rpm")],
)
def test_an_endpoint_that_only_fails_stops_the_run(fault, words):
    with Endpoint(fault) as endpoint:
        result = dispatch(judge_at(endpoint.url), numbered(500), concurrency=2, retries=1)
    assert words in result.stopped
    assert len(endpoint.requests) < 60


@pytest.mark.parametrize("fault", [Error(500), Error(400), Error(429, "Request too large")])
def test_a_few_items_that_always_fail_do_not_stop_the_rest(fault):
    with Endpoint(lambda seen: fault if "bad" in seen.text else PASS) as endpoint:
        texts = [f"bad {n}" for n in range(5)] + numbered(20)
        result = dispatch(judge_at(endpoint.url), texts, concurrency=1, retries=1)
    assert (result.contents, result.stopped) == ([None] * 5 + [PASS] * 20, None)


@pytest.mark.parametrize(
    ("model", "entry", "finish_reason"),
    [
        (PROTOCOLS[0], Error(400, "Too big", "context_length_exceeded"), "too_long"),
        (PROTOCOLS[0], Error(413, "Too big"), "too_long"),
        (PROTOCOLS[1], Error(400, "the request exceeds the available context size"), "too_long"),
        (PROTOCOLS[2], Error(400, "prompt is too long: 300000 tokens > 200000"), "too_long"),
        (PROTOCOLS[3], Error(400, "the input length exceeds the context length"), "too_long"),
        (PROTOCOLS[0], Error(400, "No", "content_filter"), "content_filter"),
        (PROTOCOLS[0], Error(403, "Your input was flagged by moderation"), "content_filter"),
        (PROTOCOLS[0], Answer(None, "content_filter"), "content_filter"),
        (PROTOCOLS[2], Answer(None, "content_filter"), "content_filter"),
        *[(model, Answer(PASS, "length"), "length") for model in PROTOCOLS],
    ],
)
def test_one_item_that_cannot_be_judged_does_not_stop_the_run(model, entry, finish_reason):
    with Endpoint(lambda seen: entry if "odd" in seen.text else PASS) as endpoint:
        result = dispatch(judge_at(endpoint.url, model), ["odd", "plain"])
    assert [result.outcomes[n].finish_reason for n in (0, 1)] == [finish_reason, "stop"]
    assert len(endpoint.requests) == 2


def test_ollama_is_told_not_to_truncate():
    with Endpoint() as endpoint:
        dispatch(judge_at(endpoint.url, "ollama/judge"), ["a"])
    body = endpoint.requests[0].body
    assert (body["truncate"], body["shift"]) == (False, False)


@pytest.mark.parametrize(
    "words",
    ["rate limit", "insufficient_quota", "context length", "invalid API key", "input flagged"],
)
def test_an_error_that_quotes_the_item_is_not_taken_at_the_items_word(words):
    with Endpoint(lambda seen: Error(400, f"Cannot parse: {seen.text}")) as endpoint:
        result = dispatch(judge_at(endpoint.url), [f'What does\n"{words}" mean?'])
    assert result.stopped is None
    assert result.outcomes[0].reason.startswith("HTTP 400: Cannot parse")
