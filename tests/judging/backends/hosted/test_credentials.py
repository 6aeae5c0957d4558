import logging
import sys
from pathlib import Path

import pytest

from judgekit.judging.backends.hosted.credentials import KEY_VARIABLES
from judgekit.schema.errors import InputError
from judgekit.schema.judge import Judge
from tests.support.calling import dispatch, dispatcher_for, judge_at
from tests.support.endpoint import Answer, Endpoint, Error, Raw

KEY = "sk-made/up-0123456789abcdef"


def check(**judge):
    dispatcher_for(Judge(**judge)).backend.check()


@pytest.fixture(scope="module")
def connections():
    """Every address that this process connects to while the module's tests run."""
    addresses, watching = [], True

    def watch(event, arguments):
        if watching and event == "socket.connect":
            addresses.append(arguments[1])

    sys.addaudithook(watch)
    yield addresses
    watching = False


@pytest.mark.parametrize("provider", KEY_VARIABLES)
def test_a_custom_endpoint_gets_no_key_unasked_and_nothing_else_is_contacted(
    provider, monkeypatch, connections
):
    for name in [f"{provider.upper()}_API_KEY", "OLLAMA_API_KEY", "OPENAI_API_KEY"]:
        monkeypatch.setenv(name, KEY)
    for name in KEY_VARIABLES[provider]:
        monkeypatch.setenv(name, KEY)
    connections.clear()
    with Endpoint() as endpoint:
        dispatch(judge_at(endpoint.url, f"{provider}/judge"), ["a"], retries=0)
    assert KEY not in repr(endpoint.requests)
    assert "no-key-was-given" in repr(endpoint.requests)
    assert set(connections) == {endpoint.server_address}


@pytest.mark.parametrize(
    "model", ["openai/judge", "anthropic/judge", "ollama/judge", "azure/judge"]
)
def test_the_named_key_is_sent(model, monkeypatch):
    monkeypatch.setenv("TEAM", f"{KEY}\n")
    with Endpoint() as endpoint:
        dispatch(judge_at(endpoint.url, model, api_key_env="TEAM"), ["a"])
    assert endpoint.requests[0].key == KEY


def test_a_key_that_was_held_back_is_named_when_access_is_refused(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    advice = "No key was sent.*--api-key-env OPENAI_API_KEY"
    with Endpoint(Error(401)) as endpoint, pytest.raises(InputError, match=advice):
        dispatch(judge_at(endpoint.url), ["a"])


def test_an_endpoint_in_the_users_environment_is_the_providers_own(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    for _ in range(2):  # and another such endpoint does not get the first one's replies
        with Endpoint() as endpoint:
            monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
            dispatch(Judge(model="openai/judge"), ["a"])
        assert endpoint.requests[0].key == KEY


@pytest.mark.parametrize("model", ["openai/judge", "anthropic/judge", "ollama/judge"])
def test_an_echoed_key_reaches_no_reply_file_log_or_message(model, monkeypatch, caplog, capfd):
    monkeypatch.setenv("TEAM", KEY)
    for logger in (None, "LiteLLM"):
        caplog.set_level(logging.DEBUG, logger)
    echoes = [
        Answer(f"Your key is {KEY}", model=KEY, fingerprint=KEY),
        Error(500, "x" * 275 + KEY),  # across the point where messages are cut
        Raw(f"<html>{KEY}</html>"),
        Error(402, KEY),
        Error(401, KEY),
    ]
    with Endpoint(echoes) as endpoint:
        judge = judge_at(endpoint.url, model, api_key_env="TEAM")
        result = dispatch(judge, "abcd", concurrency=1, retries=0)
        with pytest.raises(InputError, match="Check the key in TEAM") as refusal:
            dispatch(judge, "e")
    assert result.contents[0] == "Your key is [key]"
    assert refusal.value.__context__ is None
    files = [path.read_bytes().decode("latin-1") for path in Path().glob("cache.sqlite*")]
    for text in [repr(result), str(refusal.value), caplog.text, *capfd.readouterr(), *files]:
        assert KEY[:10] not in text


@pytest.mark.parametrize(
    ("judge", "words"),
    [
        ({"model": "openai/gpt-4o"}, "OPENAI_API_KEY is not set"),
        ({"model": "gpt-4o"}, "OPENAI_API_KEY is not set"),
        ({"model": "ollama/judge", "api_key_env": "TEAM"}, "TEAM is not set"),
        ({"model": "ollama/judge", "api_key_env": "BROKEN"}, "line break"),
        ({"model": "my-judge"}, "openai/my-judge"),
        ({"model": "hosted_vllm/judge"}, "--api-base"),
        ({"model": "vllm/judge"}, "hosted_vllm/"),
        ({"model": "huggingface/http://127.0.0.1/judge"}, "cannot hold an address"),
        ({"model": "openai/judge", "api_base": "127.0.0.1:8000"}, "must be an address"),
        ({"model": "openai/judge", "api_base": "http://127.0.0.1:port"}, "must be an address"),
        ({"model": "bedrock/judge", "api_base": "http://127.0.0.1"}, "own credentials"),
        ({"model": "vertex_ai/judge", "api_base": "http://127.0.0.1"}, "own credentials"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(judge, words, monkeypatch):
    monkeypatch.setenv("BROKEN", "sk-made\nup")
    with pytest.raises(InputError, match=words) as refusal:
        check(**judge)
    assert "sk-made" not in str(refusal.value)


def test_a_misspelt_provider_is_named(monkeypatch):
    monkeypatch.setenv("TEAM", KEY)
    with Endpoint() as endpoint, pytest.raises(InputError, match='Did you mean "openai"'):
        dispatch(judge_at(endpoint.url, "opnai/judge", api_key_env="TEAM"), ["a"])
