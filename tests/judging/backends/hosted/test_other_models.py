"""What a host program has set in litellm lets no other model answer for the judge."""

import pytest

import judgekit
from judgekit.judging.backends.hosted.client import import_litellm
from judgekit.schema.errors import InputError
from tests.support.endpoint import PASS, Endpoint, Error
from tests.support.scoring import RUBRIC


def ask(endpoint):
    options = {"api_base": endpoint.url, "rubric": RUBRIC, "uncalibrated": True, "retries": 0}
    return judgekit.score([{"input": "q", "output": "a"}], judge="openai/judge", **options)


def test_a_failed_call_does_not_fall_back(monkeypatch):
    monkeypatch.setattr(import_litellm(), "model_fallbacks", ["openai/other"])
    script = {"judge": Error(500), "other": PASS}
    with Endpoint(lambda seen: script[seen.body["model"]]) as endpoint:
        assert ask(endpoint).decision == "incomplete"
    assert {each.body["model"] for each in endpoint.requests} == {"judge"}


def test_an_alias_of_the_judge_is_refused(monkeypatch):
    monkeypatch.setattr(import_litellm(), "model_alias_map", {"openai/judge": "openai/other"})
    with Endpoint(PASS) as endpoint, pytest.raises(InputError, match="calls to openai/other"):
        ask(endpoint)
    assert not endpoint.requests
