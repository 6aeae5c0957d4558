"""A loaded judge survives a fork at any moment, and many renewals."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib import import_module
from itertools import count
from multiprocessing import get_context
from pathlib import Path

import pytest

from judgekit import Judge, load_judge
from tests.support.endpoint import Endpoint
from tests.support.prebuilt import prebuilt
from tests.support.project import over_http, right
from tests.support.serving import RIGHT, WRONG, certify_once, edit, explained, numbered

pytestmark = [
    pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs fork and /proc"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning"),
]


@prebuilt
def certified_in_a_file():
    Path("long_running.py").write_text("from tests.support.serving import explained")
    return certify_once("python:long_running:explained")


@pytest.fixture
def certificate(monkeypatch):
    """Of a judge in a file of its own, whose replies are therefore cached."""
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield certified_in_a_file()
    sys.modules.pop("long_running", None)


def holds_in_a_child(check):
    worker = get_context("fork").Process(target=lambda: sys.exit(not check()))
    worker.start()
    worker.join(60)
    worker.kill()
    return worker.exitcode == 0


@contextmanager
def kept_busy(judge):
    ended, numbers = threading.Event(), count()

    def call():
        return all(judge(numbered(next(numbers))) for _ in range(50_000) if not ended.is_set())

    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(call) for _ in range(4)]
        try:
            yield
        finally:
            ended.set()
    assert all(each.result() for each in calls)


def cache_handles():
    files = []
    for handle in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            files.append(str(handle.readlink()))
    return sum(".sqlite" in file for file in files)


def test_a_process_forks_while_threads_are_in_the_judge(certificate):
    with load_judge(certificate, trust=True) as judge, kept_busy(judge):
        for _ in range(5):
            assert holds_in_a_child(lambda: judge(numbered(os.getpid())) and not judge(WRONG))


def test_a_fork_does_not_wait_for_a_reply_and_the_child_opens_its_own_connection():
    asked, answer = threading.Event(), threading.Event()
    with Endpoint(over_http(right)) as endpoint, ThreadPoolExecutor(1) as pool:
        usual, connections = endpoint.script, []

        def script(seen):
            connections.append(threading.current_thread())  # the server has one for each
            if "5000 + 1" in seen.text:
                asked.set()
                answer.wait(120)
            return usual(seen)

        certificate = certify_once(Judge(model="openai/judge", api_base=endpoint.url))
        endpoint.script, judge = script, load_judge(certificate, concurrency=2, retries=0)
        waiting = pool.submit(judge, numbered(5000))
        try:
            assert asked.wait(60) and judge(RIGHT)
            assert holds_in_a_child(lambda: judge(numbered(6000)))
            assert not waiting.done()
        finally:
            answer.set()
        assert waiting.result() and len(set(connections)) == 3


def test_a_fork_waits_for_an_import_that_the_first_call_began(monkeypatch):
    Path("slow_import.py").write_text("import time, slow_gate\nslow_gate.set()\ntime.sleep(0.5)")
    began = threading.Event()
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setitem(sys.modules, "slow_gate", began)

    def judge(item):
        if item == RIGHT:
            import_module("slow_import")
        return right(item)

    loaded = load_judge(certify_once(judge), judge=judge)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(loaded, RIGHT)
        assert began.wait(60) and holds_in_a_child(lambda: loaded(RIGHT))
    assert first.result() and sys.modules.pop("slow_import")


def test_a_judge_that_forks_does_not_wait_for_itself():
    def judge(item):
        if item == RIGHT:
            os.waitpid(os.fork() or os._exit(0), 0)
        return explained(item)

    loaded = load_judge(certify_once(judge), judge=judge)
    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(loaded, [RIGHT] * 3))


def test_renewals_leave_no_file_open(certificate):
    before = cache_handles()
    judge, counts = load_judge(certificate, trust=True), set()
    for renewal in range(6):
        edit(certificate, run="r" * (renewal + 1))
        assert judge(numbered(renewal))
        counts.add(cache_handles())
    judge.close()
    assert len(counts) == 1 and counts.pop() > before == cache_handles()


def test_a_call_that_is_under_way_outlives_a_renewal():
    asked, answer = threading.Event(), threading.Event()

    def judge(item):
        if item == RIGHT:
            asked.set()
            answer.wait(60)
        return right(item)

    certificate = certify_once(judge)
    with load_judge(certificate, judge=judge) as loaded, ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(loaded, RIGHT)
        assert asked.wait(60)
        edit(certificate, run="renewed")
        assert loaded(WRONG).label == "fail"
        answer.set()
        assert waiting.result()


FORK_WHILE_LOCKING = """
import os, threading, time
from judgekit.store.forks import no_fork
from filelock import FileLock

def step():
    with no_fork():
        inside.set()
        time.sleep(0.3)
        FileLock("some.lock").acquire()

inside = threading.Event()
threading.Thread(target=step).start()
inside.wait()
os.fork() or os._exit(0)
"""


def test_a_fork_waits_for_a_step_that_takes_a_file_lock_whichever_was_imported_first():
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[3])}
    command = [sys.executable, "-c", FORK_WHILE_LOCKING]
    assert subprocess.run(command, env=environment, timeout=60).returncode == 0
