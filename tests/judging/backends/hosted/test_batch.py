"""`--batch`, against an imitation of both batch APIs. It has met no real one."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import judgekit
from judgekit.judging.backends.budget import Budget
from judgekit.judging.backends.hosted import batch, batch_apis, batch_queue
from judgekit.judging.backends.protocol import Failure
from judgekit.schema.errors import InputError
from judgekit.schema.judge import Decoding, Prices
from judgekit.schema.media import marker_of
from tests.support.batches import EXPIRED, BatchEndpoint
from tests.support.calling import ask, dispatch, judge_at, numbered
from tests.support.endpoint import DROP, PASS, Answer, Endpoint, Error, Raw, verdict
from tests.support.project import over_http, right, sums, write_sums

OPENAI, ANTHROPIC = "openai/gpt-5.4-mini", "anthropic/claude-sonnet-5"
both = pytest.mark.parametrize("model", [OPENAI, ANTHROPIC])
# A live call costs $0.02, and at worst $0.10.
PRICED = {"prices": Prices(input=0, output=1000), "decoding": Decoding(max_tokens=100)}
CALLS = ("--baseline-runs", 3, "--max", "unanswered_rate=0.3", "--min", "kappa=0.3", "--no-report")


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(batch, "_FIRST_POLL_SECONDS", 0.01)
    monkeypatch.setattr(batch, "_LISTED_AFTER_SECONDS", 0.0)
    monkeypatch.setattr(batch_queue, "_FIRST_WAIT_SECONDS", 0.01)


def echo(seen):
    return verdict("pass", f"{seen.text} \u2028")


def batched(endpoint, model=OPENAI, count=4, budget=None, judge=None, **options):
    judge = judge_at(endpoint.url, model, **judge or {})
    return dispatch(judge, numbered(count), budget, batch=True, **options)


def said(result):
    return [json.loads(content)["reasoning"].strip() for content in result.contents]


def interrupted(endpoint, monkeypatch, command):
    """Runs a command until it waits for a batch."""

    def interrupt(*_):
        raise KeyboardInterrupt

    endpoint.is_ready = lambda batch: False
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(batch.BatchBackend, "_tell_progress", interrupt)
        command()
    endpoint.is_ready = lambda batch: True


@both
def test_a_batch_asks_what_live_calls_ask_at_half_the_price_and_shares_their_cache(model):
    with BatchEndpoint(echo) as endpoint:
        result = batched(endpoint, model)
        again = dispatch(judge_at(endpoint.url, model), numbered(4))
    assert said(result) == numbered(4)
    assert (len(endpoint.live), endpoint.sizes, len(again.cached)) == (1, [3], 4)
    live, row = endpoint.requests[0].body, endpoint.requests[-1].body
    if model == ANTHROPIC:
        live["output_config"] = {"format": live.pop("output_format")}
        assert "temperature" not in row  # which the live call showed to be refused
    assert json.dumps(row, sort_keys=True) == json.dumps(live, sort_keys=True).replace("m 0", "m 1")
    full = {OPENAI: 100 * 0.75 + 20 * 4.5, ANTHROPIC: 100 * 2 + 20 * 10}[model] / 1e6
    for run in (result, again):
        costs = [run.outcomes[n].cost for n in range(4)]
        assert costs == pytest.approx([full, full / 2, full / 2, full / 2])


@both
def test_only_the_key_of_a_live_call_goes_with_a_batch(model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-this-endpoint")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-for-this-endpoint")
    monkeypatch.setenv("HOUSE", "the-named-key")
    with BatchEndpoint([PASS, Error(400, "Bad: the-named-key")]) as endpoint:
        result = batched(endpoint, model, 2, judge={"api_key_env": "HOUSE"})
    heard = [json.dumps(headers) for _, _, headers in endpoint.visits]
    assert all("the-named-key" in each and "not-for" not in each for each in heard)
    assert result.outcomes[1] == Failure("HTTP 400: Bad: [key]")


@both
def test_a_row_carries_its_image(model):
    marker = marker_of("image", b"dot")
    asks = [ask(f"{n} {marker}", images={marker: "data:image/png;base64,ZG90"}) for n in "ab"]
    with BatchEndpoint() as endpoint:
        assert dispatch(judge_at(endpoint.url, model), asks, batch=True).contents == [PASS] * 2
    live, row = (seen.body["messages"][0]["content"][-1] for seen in endpoint.requests)
    assert row == live and "ZG90" in json.dumps(row) and endpoint.sizes == [1]


@both
def test_failed_and_expired_rows_are_sent_again_and_never_cached(model):
    once = {"item 1": EXPIRED, "item 2": Error(500)}
    always = {"item 3": Error(500), "item 4": Error(400, "prompt is too long")}

    def script(seen):
        return once.pop(seen.text, None) or always.get(seen.text) or PASS

    with BatchEndpoint(script) as endpoint:
        result = batched(endpoint, model, 6, retries=1)
        assert endpoint.sizes == [5, 3]
        assert result.contents == [PASS, PASS, PASS, None, None, PASS]
        assert isinstance(result.outcomes[3], Failure)
        assert result.outcomes[4].finish_reason == "too_long"
        always.clear()
        assert batched(endpoint, model, 6).cached == {0, 1, 2, 5}


@both
def test_an_interrupted_command_picks_up_its_batch(model, monkeypatch):
    with BatchEndpoint(echo) as endpoint:
        interrupted(endpoint, monkeypatch, lambda: batched(endpoint, model))
        result = batched(endpoint, model)
    assert said(result) == numbered(4)
    assert (len(endpoint.requests), endpoint.sizes) == (4, [3])
    assert any("Picking up 3 calls" in note for note in result.notes)


@both
def test_a_batch_whose_creation_was_not_confirmed_is_found_and_not_created_again(model):
    with BatchEndpoint(echo) as endpoint:
        batched(endpoint, model, judge={"decoding": Decoding(max_tokens=9)})  # of the same size
        endpoint.on_create = lambda new: setattr(new, "created", new.created + 60) or DROP
        result = batched(endpoint, model)
    assert (said(result), endpoint.sizes) == (numbered(4), [3, 3])


@both
@pytest.mark.parametrize("fault", [DROP, Raw("{}", 429)], ids=["dropped", "429"])
def test_a_batch_that_was_never_created_is_sent_again(model, fault):
    def lose(new):
        endpoint.on_create = lambda new: None
        del endpoint.batches[new.id]
        return fault

    with BatchEndpoint(echo) as endpoint:
        endpoint.on_create = lose
        assert (said(batched(endpoint, model)), endpoint.sizes) == (numbered(4), [3])


def test_the_budget_holds_at_batch_prices():
    budget = Budget(0.195)
    with BatchEndpoint() as endpoint:
        result = batched(endpoint, OPENAI, 99, budget, PRICED)
    # After the live call, each batch takes as many rows as fit at $0.05, and they cost $0.01.
    assert endpoint.sizes == [3, 2, 2, 2, 1, 1, 1, 1]
    assert budget.spent == pytest.approx(0.15)
    assert "--max-cost" in result.stopped
    assert any("wait for a later batch" in note for note in result.notes)


def test_a_batch_that_is_picked_up_counts_against_the_budget(monkeypatch):
    with BatchEndpoint() as endpoint:
        interrupted(endpoint, monkeypatch, lambda: batched(endpoint, OPENAI, 4, None, PRICED))
        result = batched(endpoint, OPENAI, 9, Budget(0.07), PRICED)
    assert (len(result.outcomes), len(endpoint.requests)) == (4, 4)
    assert "--max-cost" in result.stopped


def test_calls_are_split_to_fit_a_batch_and_the_accounts_queue(monkeypatch):
    monkeypatch.setattr(batch_apis.OpenAIBatches, "most_rows", 4)

    def limit(new):
        new.failure = "token_limit_exceeded" if len(new.rows) > 2 else None

    with BatchEndpoint(echo) as endpoint:
        endpoint.on_create = limit
        assert said(batched(endpoint, count=7)) == numbered(7)
    assert (endpoint.sizes, len(endpoint.requests)) == ([4, 2, 2, 2], 7)


def test_a_batch_that_fails_as_a_whole_stops_the_run_with_the_providers_words():
    with BatchEndpoint() as endpoint:
        endpoint.on_create = lambda new: setattr(new, "failure", "mismatched_model")
        result = batched(endpoint)
    assert (result.stopped, endpoint.sizes) == ("The batch batch_0 failed: mismatched_model", [3])


def test_no_batch_is_sent_while_live_replies_are_cut_off():
    with BatchEndpoint([Answer("", "length"), Answer("", "length"), PASS]) as endpoint:
        batched(endpoint, count=5)
    assert (len(endpoint.live), endpoint.sizes) == (3, [2])


def test_a_server_without_the_api_is_named():
    with Endpoint() as endpoint, pytest.raises(InputError, match="has no batch API"):
        endpoint.serve = lambda method, path, headers, content: (
            endpoint.play(path, headers, json.loads(content)) if "chat" in path else Raw("", 404)
        )
        batched(endpoint)


@pytest.mark.parametrize("judge", ["ollama/judge", "python:tests.support.project:right"])
def test_a_provider_without_batches_is_refused_before_any_call(cli, judge):
    with BatchEndpoint() as endpoint:
        run = cli("validate", write_sums(), "--judge", judge, "--api-base", endpoint.url, "--batch")
    assert (run.code, endpoint.requests, endpoint.visits) == (2, [], [])
    assert "OpenAI's and Anthropic's" in run.err


def test_a_validation_waits_once_for_its_probes_and_once_for_its_baseline(cli):
    waits = []

    def is_ready(_):
        waits.append(len(endpoint.batches))
        return True

    with BatchEndpoint(over_http(right)) as endpoint:
        endpoint.is_ready = is_ready
        words = ["validate", write_sums(count=12), "--judge", OPENAI, "--api-base", endpoint.url]
        words += [*CALLS, "--json"]
        costs = [cli(*words, "--dry-run", *more).json["previews"][0] for more in ([], ["--batch"])]
        result = cli(*words, "--batch", "--probe").json
        made = len(endpoint.requests)
        live = cli(*words).json
    assert costs[1]["likely_cost"] == pytest.approx(costs[0]["likely_cost"] / 2)
    assert (result["decision"], result["calls_made"]) == ("pass", made)
    assert sorted(set(waits)) == [1, 1 + 6, 1 + 6 + 3]
    assert (len(endpoint.live), len(endpoint.requests)) == (1 + 12, made + 12)  # the recheck
    assert live["judges"][0]["fingerprint"] == result["judges"][0]["fingerprint"]


def test_an_audit_picks_up_its_batch_after_two_days(cli, monkeypatch):
    with BatchEndpoint(over_http(right)) as endpoint:
        reach = ("--judge", OPENAI, "--api-base", endpoint.url, "--name", "judge")
        assert cli("validate", write_sums(count=12), *reach, *CALLS).code == 0
        before = len(endpoint.requests)

        def audit():
            return judgekit.audit("certificates/judge.json", batch=True, report=False)

        interrupted(endpoint, monkeypatch, audit)
        with closing(sqlite3.connect(".judgekit/cache.sqlite")) as cache, cache:
            cache.execute("UPDATE unfinished SET started = started - 2 * 86400")
        assert (audit().decision, endpoint.sizes) == ("stable", [11])
        assert len(endpoint.requests) == before + 12
        assert (audit().decision, endpoint.sizes) == ("stable", [11, 11])


@pytest.mark.slow
@both
def test_a_command_that_is_killed_while_it_creates_a_batch_pays_for_nothing_twice(model):
    def kill(_):
        process.kill()
        process.wait()

    with BatchEndpoint() as endpoint:
        program = Path(judgekit.__file__).parents[1] / "cli.py"
        command = [sys.executable, program, "score", write_sums(count=9) / "items.csv", "--batch"]
        command += ["--uncalibrated", "--rubric", "sums/rubric.yaml", "--judge", model]
        command += ["--api-base", endpoint.url, "--no-report", "--json"]
        endpoint.on_create = kill
        process = subprocess.Popen(command)
        assert process.wait(300) != 0
        again = subprocess.run(command, capture_output=True, check=True, timeout=300)
    assert json.loads(again.stdout)["decision"] == "scored"
    assert (len(endpoint.requests), endpoint.sizes) == (9, [8])


def test_a_panels_members_wait_together(cli):
    waits = []
    Path("panel.yaml").write_text(f"{{model: panel/majority, members: [{OPENAI}, {ANTHROPIC}]}}")
    with BatchEndpoint() as endpoint:
        endpoint.is_ready = lambda _: waits.append(len(endpoint.batches)) or True
        words = ["score", write_sums(count=4) / "items.csv", "--rubric", "sums/rubric.yaml"]
        words += ["--uncalibrated", "--judge", "panel.yaml", "--api-base", endpoint.url]
        usage = cli(*words, "--batch", "--no-report", "--json").json["usage"]
    assert (waits, endpoint.sizes, usage["calls"], usage["cached"]) == ([2, 2], [3, 3], 8, 0)


def test_no_batch_goes_to_a_model_that_the_certificate_does_not_cover(cli):
    with BatchEndpoint(over_http(right)) as endpoint:
        reach = ("--judge", OPENAI, "--api-base", endpoint.url, "--name", "judge")
        assert cli("validate", write_sums(count=12), *reach, *CALLS).code == 0
        endpoint.script = Answer(PASS, model="another")
        sums(9, first=50).drop(columns="human").to_csv("new.csv", index=False)
        run = cli("score", "new.csv", "--certificate", "certificates/judge.json", "--batch")
    assert (run.code, endpoint.sizes) == (1, [])
