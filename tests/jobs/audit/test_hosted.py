"""Baselines and audits through a provider, where replies are cached and paid for."""

from pathlib import Path

import pytest

import judgekit
from judgekit.jobs.validate.recheck import RECHECKED_ITEMS
from tests.support.direct import DirectEndpoint
from tests.support.endpoint import Answer, Error, verdict
from tests.support.pasting import paste

CERTIFICATE = "certificates/judge.json"
COUNT = 20


def answer(seen, fingerprint="fp1"):
    return Answer(verdict("pass" if "fine" in seen.text else "fail"), fingerprint=fingerprint)


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    kinds = [("fine", "pass"), ("awful", "fail")] * (COUNT // 2)
    rows = [f"i{n},How is it?,{word} {n},{label}" for n, (word, label) in enumerate(kinds)]
    Path("data.csv").write_text("\n".join(["id,input,output,human", *rows]))
    Path("rubric.yaml").write_text("name: ok\ncriteria: [{question: 'Is it good?'}]")
    with DirectEndpoint(answer) as endpoint:
        yield endpoint


@pytest.fixture
def run(cli, endpoint):
    """Runs a command, and also returns how many requests it made."""

    def run(command, *more):
        words = [CERTIFICATE]
        if command == "validate":
            words = ["data.csv", "--judge", "openai/gpt-4o-mini", "--rubric", "rubric.yaml"]
            words += ["--name", "judge", "--baseline-runs", 2, "--max", "unanswered_rate=0.3"]
            words += ["--min", "kappa=0.5"]
        before = len(endpoint.requests)
        calls = ["--api-base", endpoint.url, "--retries", 0, "--no-report", "--json"]
        return cli(command, *words, *calls, *more), len(endpoint.requests) - before

    return run


def fail_once(endpoint, number):
    endpoint.script = lambda seen: Error(500) if seen.number == number else answer(seen)


def test_a_baseline_is_priced_first_and_resumes_after_an_outage(run, endpoint):
    assert run("validate", "--dry-run")[0].json["previews"][0]["baseline_calls"] == 2 * COUNT
    fail_once(endpoint, COUNT + 10)
    outcome, made = run("validate")
    assert (outcome.code, made, Path(CERTIFICATE).exists()) == (4, 2 * COUNT, False)
    assert "2 runs of 20 anchors, 40 calls" in " ".join(outcome.err.split())
    outcome, made = run("validate")
    assert (outcome.code, made) == (0, RECHECKED_ITEMS + COUNT + 1)
    assert run("validate")[1] == RECHECKED_ITEMS


def test_audits_reuse_only_their_own_replies_and_only_new_verdicts_are_drift(run, endpoint, cli):
    run("validate")
    assert run("audit")[1] == COUNT
    fail_once(endpoint, len(endpoint.requests) + 10)
    stopped, made = run("audit")
    assert (stopped.code, made) == (4, COUNT)
    before = len(endpoint.requests)
    assert paste(cli, judgekit.load_run())["audits_used"] == 2
    assert len(endpoint.requests) == before + 1

    endpoint.script = lambda seen: answer(seen, "fp2")
    result = run("audit")[0].json
    assert (result["decision"], result["provider_changed"]) == ("stable", True)
    assert result["served_now"]["system_fingerprints"] == ["fp2"]

    endpoint.script = verdict("pass")
    assert run("audit")[0].code == 1
    Path(CERTIFICATE).unlink()
    outcome, made = run("validate")
    assert (outcome.code, made) == (1, COUNT), "replies from before the drift must not certify"
