"""A cache in the host program, or in front of the model, does not answer for the judge."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import judgekit
from judgekit.judging.backends.hosted.client import import_litellm
from tests.support.calling import dispatch, judge_at
from tests.support.endpoint import PASS, Endpoint
from tests.support.project import over_http, right, write_sums

CERTIFICATE = "certificates/judge.json"
COUNT = 30


def correctly(seen):
    """In any protocol."""
    item = seen.text[seen.text.rindex("<input>") :]
    return over_http(right)(replace(seen, body={"messages": [{"content": item}]}))


class Gateway(Endpoint):
    """Repeats its whole reply to a body that it has seen, while `caches(headers, body)`."""

    def __init__(self, caches):
        super().__init__(correctly)
        self.caches, self.replies = caches, {}

    def play(self, path, headers, body):
        key = json.dumps(body)
        if key not in self.replies or not self.caches(headers, body):
            self.replies[key] = super().play(path, headers, body)
        return self.replies[key]


def certify(cli, endpoint, *more, model="openai/judge"):
    words = [write_sums(count=COUNT), "--judge", model, "--api-base", endpoint.url]
    words += ["--name", "judge", "--baseline-runs", 2, "--max", "unanswered_rate=0.2"]
    return cli("validate", *words, "--no-report", *more)


def audit():
    return judgekit.audit(CERTIFICATE, report=False)


def test_litellms_cache_is_neither_read_nor_filled(cli, monkeypatch):
    litellm = import_litellm()
    monkeypatch.setattr(litellm, "cache", cache := litellm.Cache())
    with Endpoint(over_http(right)) as endpoint:
        assert (certify(cli, endpoint).code, len(endpoint.requests)) == (0, 3 * COUNT)
        endpoint.script = PASS
        assert (audit().decision, len(endpoint.requests)) == ("drift", 4 * COUNT)
    assert litellm.cache is cache and cache.cache.cache_dict == {}
    assert not endpoint.requests[0].body.keys() & {"cache", "caching"}


@pytest.mark.parametrize(
    ("model", "caches"),
    [
        ("openai/judge", lambda headers, _: headers.get("cache-control") != "no-cache"),
        ("anthropic/judge", lambda headers, _: headers.get("cache-control") != "no-cache"),
        ("litellm_proxy/judge", lambda _, body: body.get("cache") != {"no-cache": True}),
    ],
)
def test_a_gateway_is_asked_to_pass_calls_on(cli, model, caches):
    with Gateway(caches) as gateway:
        assert certify(cli, gateway, model=model).code == 0
        gateway.script = PASS
        assert (audit().decision, len(gateway.requests)) == ("drift", 4 * COUNT)


def test_the_host_programs_headers_still_go_with_a_call(monkeypatch):
    monkeypatch.setattr(import_litellm(), "headers", {"x-team": "search"})
    with Endpoint() as endpoint:
        dispatch(judge_at(endpoint.url), ["a"])
    assert endpoint.requests[0].headers["x-team"] == "search"
    assert import_litellm().headers == {"x-team": "search"}


@pytest.mark.parametrize(
    ("model", "repeats"), [("openai/judge", 1), ("openai/judge", 3), ("anthropic/judge", 1)]
)
def test_a_replayed_baseline_certifies_nothing(cli, model, repeats):
    with Gateway(lambda *_: True) as gateway:
        run = certify(cli, gateway, "--repeats", repeats, "--concurrency", 1, model=model)
    assert (run.code, Path(CERTIFICATE).exists()) == (4, False)
    assert "Switch off the gateway's response cache" in " ".join((run.out + run.err).split())


def test_a_replayed_audit_is_incomplete_and_leaves_no_reply_behind(cli):
    with Gateway(lambda *_: False) as gateway:
        assert certify(cli, gateway).code == 0
        gateway.script, gateway.caches = PASS, lambda *_: True
        for _ in range(2):
            result = audit()
            assert (result.decision, "from a cache" in result.reason) == ("incomplete", True)
        gateway.caches = lambda *_: False
        assert (audit().decision, len(gateway.requests)) == ("drift", 4 * COUNT)


def test_a_server_that_gives_all_replies_one_id_is_no_cache(cli):
    with Endpoint(over_http(right), record=False) as endpoint:  # so all are its number 0
        assert certify(cli, endpoint).code == 0
        assert audit().decision == "stable"


def test_a_server_that_counts_its_ids_anew_is_no_cache(cli):
    with Endpoint(over_http(right)) as endpoint:
        assert certify(cli, endpoint, "--concurrency", 1).code == 0
        for _ in range(2):
            endpoint.requests.clear()
            assert judgekit.audit(CERTIFICATE, concurrency=1, report=False).decision == "stable"
    assert len(endpoint.requests) == 2 * COUNT  # each looked old, and was asked once more
