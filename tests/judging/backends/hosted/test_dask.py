"""Judging through a real Dask scheduler and worker processes, all on loopback."""

import logging
import os
import signal
import threading
import time

import pytest

from judgekit.judging.backends.budget import Budget
from judgekit.judging.backends.hosted import dask as cluster_module
from judgekit.schema.errors import InputError
from judgekit.schema.judge import Decoding, Prices
from tests.support.calling import dispatch, judge_at, numbered
from tests.support.endpoint import PASS, Answer, Endpoint, Error, dead_url
from tests.support.forking import start_server

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")
pytestmark = pytest.mark.integration
KEY = "sk-known-only-to-the-workers"


@pytest.fixture(scope="module")
def cluster():
    start_server()
    with dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}):
        started = distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
            env={"WORKERS_ONLY": KEY},
        )
    with started:
        yield started


@pytest.fixture
def on_cluster(cluster):
    return lambda *arguments, **options: dispatch(
        *arguments, scheduler=cluster.scheduler_address, **options
    )


def test_a_cluster_gives_the_same_replies_and_fills_the_same_cache(on_cluster):
    def script(seen):
        time.sleep(0.2)
        return Error(503) if seen.number == 3 else seen.text

    texts = [*numbered(30), "item 0"]
    with Endpoint(script) as endpoint:
        spread = on_cluster(judge_at(endpoint.url), texts, concurrency=8)
        alone = dispatch(judge_at(endpoint.url), texts)
    assert spread.contents == alone.contents == texts
    assert spread.delivery == alone.delivery
    assert len(endpoint.requests) == 31
    assert 2 < max(seen.in_flight for seen in endpoint.requests) <= 8  # on two threads in all


def test_the_rate_limit_and_the_budget_span_all_workers(on_cluster):
    priced = {"prices": Prices(input=0, output=1000), "decoding": Decoding(max_tokens=100)}
    with Endpoint(Answer(PASS, tokens=(1, 100))) as endpoint:
        result = on_cluster(judge_at(endpoint.url, **priced), numbered(99), Budget(0.85), rpm=240)
    assert "--max-cost" in result.stopped
    assert len(endpoint.requests) == 8
    # Seven gaps of 0.25 s. With a limit for each worker there would be three.
    assert endpoint.requests[-1].time - endpoint.requests[0].time > 1.2


def test_workers_use_their_own_key_and_do_not_send_it_back(on_cluster):
    with Endpoint(lambda seen: seen.key) as endpoint:
        assert on_cluster(judge_at(endpoint.url, api_key_env="WORKERS_ONLY"), "a").contents == [
            "[key]"
        ]
        with pytest.raises(InputError, match=r"On a Dask worker: .*NOWHERE is not set"):
            on_cluster(judge_at(endpoint.url, api_key_env="NOWHERE"), "b")
    assert [seen.key for seen in endpoint.requests] == [KEY]


def test_a_killed_worker_loses_nothing(cluster, on_cluster):
    victim, killed = cluster.workers[0].pid, threading.Event()

    def script(seen):
        if seen.number == 13:  # with 10 to 12 held, so that both workers have calls in flight
            os.kill(victim, signal.SIGKILL)
            killed.set()
        if seen.number >= 10:
            killed.wait(30)
        return seen.text

    with Endpoint(script) as endpoint:
        result = on_cluster(judge_at(endpoint.url), numbered(40), concurrency=4)
    assert (result.contents, result.stopped) == (numbered(40), None)
    assert 40 < len(endpoint.requests) <= 44


def test_local_workers_listen_on_loopback_only_and_end_with_the_run():
    me = psutil.Process()
    before, started, listening = set(me.children()), set(), set()

    def script(seen):
        started.update(child for child in set(me.children()) - before if child.net_connections())
        for process in (me, *started):
            listening.update(c.laddr.ip for c in process.net_connections() if c.status == "LISTEN")
        return PASS

    with Endpoint(script) as endpoint:
        assert dispatch(judge_at(endpoint.url), "a", workers=1).contents == [PASS]
    assert listening == {"127.0.0.1"}
    assert started
    assert not any(process.is_running() for process in started)


def test_an_absent_scheduler_or_extra_is_bad_input(monkeypatch):
    judge = judge_at(dead_url())
    monkeypatch.setattr(cluster_module, "_CONNECT_SECONDS", 0.2)
    with pytest.raises(InputError, match="Cannot reach the Dask scheduler"):
        dispatch(judge, "a", scheduler=dead_url().replace("http", "tcp"))
    with pytest.raises(InputError, match="not both"):
        dispatch(judge, "a", workers=2, scheduler=dead_url())
    monkeypatch.setattr(cluster_module, "find_spec", lambda name: None)
    with pytest.raises(InputError, match='--workers needs the "dask" extra'):
        dispatch(judge, "a", workers=2)
