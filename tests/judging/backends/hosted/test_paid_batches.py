"""A batch that is out is never paid for twice, and a full queue is waited for."""

import time
from types import SimpleNamespace

import pytest

import judgekit
from judgekit.judging.backends.hosted import batch
from tests.judging.backends.hosted.test_batch import (
    ANTHROPIC,
    CALLS,
    OPENAI,
    batched,
    both,
    echo,
    interrupted,
    said,
)
from tests.support.batches import EXPIRED, BatchEndpoint
from tests.support.calling import Result, dispatch, judge_at, numbered
from tests.support.endpoint import Endpoint, Raw
from tests.support.project import over_http, right, write_sums

DAY = 24 * 3600


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """The batch back end's, on which waits take no time."""
    clock = SimpleNamespace(ahead=0, waits=[], monotonic=time.monotonic)
    clock.time, clock.sleep = lambda: time.time() + clock.ahead, clock.waits.append
    monkeypatch.setattr(batch, "time", clock)
    return clock


@pytest.fixture
def endpoint():
    with BatchEndpoint(echo) as endpoint:
        yield endpoint


def live(endpoint, model=OPENAI, count=4):
    return dispatch(judge_at(endpoint.url, model), numbered(count))


def hide(endpoint, monkeypatch, ending):
    """Paths with this ending get a 404."""
    serve = endpoint.serve
    monkeypatch.setattr(
        endpoint,
        "serve",
        lambda method, path, *rest: (
            Raw("{}", 404) if path.endswith(ending) else serve(method, path, *rest)
        ),
    )


@both
def test_without_the_flag_an_ended_batch_is_collected(endpoint, model, monkeypatch):
    interrupted(endpoint, monkeypatch, lambda: batched(endpoint, model))
    result = live(endpoint, model, 6)
    assert (said(result), result.stopped) == (numbered(6), None)
    assert (len(endpoint.requests), len(endpoint.live), endpoint.sizes) == (6, 3, [3])


@both
def test_without_the_flag_a_running_batch_stops_the_run(endpoint, model, monkeypatch):
    interrupted(endpoint, monkeypatch, lambda: batched(endpoint, model))
    endpoint.is_ready = lambda _: False
    stopped = live(endpoint, model).stopped
    assert "3 calls are still out in the batch batch_0" in stopped and "Add --batch" in stopped
    endpoint.is_ready = lambda _: True
    assert (said(batched(endpoint, model)), len(endpoint.requests)) == (numbered(4), 4)


def test_without_the_flag_what_a_batch_left_undone_goes_live(endpoint, monkeypatch):
    interrupted(endpoint, monkeypatch, lambda: batched(endpoint))
    endpoint.script = lambda seen: (
        EXPIRED if "batch" in seen.headers and seen.text == "item 2" else echo(seen)
    )
    assert said(live(endpoint)) == numbered(4)
    assert ([seen.text for seen in endpoint.live], endpoint.sizes) == (["item 0", "item 2"], [3])


def test_without_the_flag_a_failed_batch_goes_live(endpoint, monkeypatch):
    interrupted(endpoint, monkeypatch, lambda: batched(endpoint))
    endpoint.batches["batch_0"].failure = "mismatched_model"
    result = live(endpoint)
    assert (said(result), result.stopped, len(endpoint.live)) == (numbered(4), None, 4)


def test_an_audit_without_the_flag_pays_for_nothing_twice(cli, endpoint, monkeypatch):
    def audit(**more):
        return judgekit.audit("certificates/judge.json", report=False, **more)

    endpoint.script = over_http(right)
    reach = ("--judge", OPENAI, "--api-base", endpoint.url, "--name", "judge")
    assert cli("validate", write_sums(count=12), *reach, *CALLS).code == 0
    before = len(endpoint.requests)
    interrupted(endpoint, monkeypatch, lambda: audit(batch=True))
    endpoint.is_ready = lambda _: False
    assert audit().decision == "incomplete"
    endpoint.is_ready = lambda _: True
    assert (audit().decision, len(endpoint.requests) - before) == ("stable", 12)


@both
@pytest.mark.parametrize("ending", ["batch_0", ("/content", "/results")], ids=["state", "rows"])
@pytest.mark.parametrize("command", [batched, live])
def test_a_404_does_not_forfeit_a_batch(endpoint, model, ending, command, monkeypatch):
    interrupted(endpoint, monkeypatch, lambda: batched(endpoint, model))
    with monkeypatch.context() as patch:
        hide(endpoint, patch, ending)
        for _ in range(2):
            assert "key may be of another project" in command(endpoint, model).stopped
    assert said(command(endpoint, model)) == numbered(4)
    assert (len(endpoint.requests), endpoint.sizes) == (4, [3])


def test_a_batch_that_is_not_found_for_a_day_is_given_up(endpoint, clock, monkeypatch):
    interrupted(endpoint, monkeypatch, lambda: batched(endpoint))
    hide(endpoint, monkeypatch, "batch_0")
    clock.ahead = 3 * DAY
    assert "HTTP 404" in live(endpoint).stopped
    clock.ahead += DAY + 60
    assert said(live(endpoint)) == numbered(4)


def test_a_404_is_believed_of_a_batch_too_old_to_be_kept(endpoint, clock, monkeypatch):
    interrupted(endpoint, monkeypatch, lambda: batched(endpoint))
    hide(endpoint, monkeypatch, "batch_0")
    clock.ahead = 40 * DAY
    assert said(live(endpoint)) == numbered(4)


def refuse(endpoint, is_full):
    endpoint.on_create = lambda new: setattr(
        new, "failure", "token_limit_exceeded" if is_full(new) else None
    )


def test_a_full_queue_is_waited_for_and_batches_grow_back(endpoint, clock):
    refuse(endpoint, lambda _: len(endpoint.batches) <= 5)
    assert said(batched(endpoint, count=65)) == numbered(65)
    assert clock.waits == [2, 4, 8, 16, 32]
    assert endpoint.sizes == [64, 32, 16, 8, 4, 2, 4, 16, 42]


def test_a_small_queue_takes_all_calls_in_turn(endpoint):
    refuse(endpoint, lambda new: len(new.rows) > 10)
    assert said(batched(endpoint, count=41)) == numbered(41)
    assert [len(each.rows) for each in endpoint.batches.values() if not each.failure] == [10] * 4


def test_a_queue_that_stays_full_stops_the_run_after_an_hour(endpoint, clock):
    refuse(endpoint, lambda _: True)
    assert "stays full" in batched(endpoint).stopped
    assert sum(clock.waits) == (2**10 - 2) + 5 * 600


@pytest.mark.parametrize(("model", "shown"), [(OPENAI, "0 of 3 done"), (ANTHROPIC, "3 calls")])
def test_progress_is_counted_only_where_the_provider_counts_it(endpoint, model, shown, monkeypatch):
    lines = []
    monkeypatch.setattr(Result, "waiting", lambda _, text: lines.append(text))
    endpoint.is_ready = lambda _: bool(lines)
    batched(endpoint, model)
    assert lines == [f"{shown} in the batch, after 0 min"]


def test_results_are_read_where_anthropic_says_but_on_no_other_host(endpoint, monkeypatch):
    describe = endpoint._describe

    def name_results(url):
        monkeypatch.setattr(endpoint, "_describe", lambda b: describe(b) | {"results_url": url})

    name_results(f"{endpoint.url}/v1/messages/batches/batch_0/results?page=all")
    with monkeypatch.context() as patch:
        hide(endpoint, patch, "/results")
        assert said(batched(endpoint, ANTHROPIC)) == numbered(4)
    with Endpoint() as other:
        name_results(f"{other.url}/v1/messages/batches/batch_1/results")
        assert said(batched(endpoint, ANTHROPIC, 8)) == numbered(8)
    assert other.other_paths == []
