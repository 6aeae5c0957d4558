"""The real command, in real processes that are killed, interrupted, starved of disk or doubled."""

import json
import os
import signal
import threading
from pathlib import Path

import pytest

from judgekit.jobs.validate.recheck import RECHECKED_ITEMS
from tests.support.endpoint import HANG, Endpoint, verdict
from tests.support.forking import Command

ROOT = Path(__file__).parents[3]
ITEMS, CONCURRENCY = 36, 4
pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


def opinion(seen):
    """Right on two items in three, so that nothing is certified and no baseline is recorded."""
    return verdict("pass" if "[good]" in seen.text else "fail", "Because. " * 200)


@pytest.fixture
def endpoint():
    rows = ["id,input,reference,output,human"]
    for n in range(ITEMS):
        human = "pass" if (n % 2 == 0) != (n % 3 == 0) else "fail"
        rows.append(f"{n},Question {n},Reference,Answer {'[poor]' if n % 2 else '[good]'},{human}")
    Path("items.csv").write_text("\n".join(rows))
    with Endpoint(opinion) as server:
        yield server


@pytest.fixture
def command(endpoint):
    judge = [
        "--judge",
        "openai/judge",
        "--api-base",
        endpoint.url,
        "--rubric",
        "answer-correctness",
    ]
    options = ["--concurrency", str(CONCURRENCY), "--json", "--no-report"]
    return ["validate", "items.csv", *judge, *options]


@pytest.fixture
def start(command):
    """Starts the command in a process of its own."""
    started = []

    def run(largest_file=None):
        started.append(Command(command, largest_file))
        return started[-1]

    yield run
    for one in started:
        one.process.kill()
        one.process.join()


def assert_whole(output):
    (result,) = json.loads(output)["results"]
    assert result["counts"] == {"ok": ITEMS, "insufficient": 0, "invalid": 0, "error": 0}
    assert result["metrics"]["agreement"]["value"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(("ending", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_run_that_was_ended_repeats_only_the_calls_in_flight(
    ending, code, endpoint, command, start, cli
):
    stuck = threading.Event()

    def answer_twenty(seen):
        if seen.number == 20 + CONCURRENCY - 1:
            stuck.set()
        return opinion(seen) if seen.number < 20 else HANG

    endpoint.script = answer_twenty
    running = start()
    assert stuck.wait(180)
    os.kill(running.process.pid, ending)
    exit_code, out, err = running.wait()
    assert (exit_code, out) == (code, "")
    assert "Traceback" not in err

    endpoint.script = opinion
    assert_whole(cli(*command).out)
    assert len(endpoint.requests) == ITEMS + CONCURRENCY + RECHECKED_ITEMS


def test_a_full_disk_exits_4_and_the_same_command_resumes(endpoint, command, start, cli):
    # The system refuses to let any file grow past this size, which the cache's log soon reaches.
    exit_code, _, err = start(largest_file=300_000).wait()
    assert exit_code == 4
    assert "disk is full" in err
    assert "Traceback" not in err
    assert CONCURRENCY < len(endpoint.requests) < ITEMS

    assert_whole(cli(*command).out)
    assert len(endpoint.requests) <= ITEMS + CONCURRENCY + RECHECKED_ITEMS


def test_two_processes_share_a_home_and_a_third_finds_their_replies(endpoint, command, start, cli):
    first_is_calling, both_are_calling = threading.Event(), threading.Event()

    def hold_the_first_for_the_second(seen):
        first_is_calling.set()
        if seen.number >= CONCURRENCY:
            both_are_calling.set()
        both_are_calling.wait(100)
        return opinion(seen)

    endpoint.script = hold_the_first_for_the_second
    first = start()
    assert first_is_calling.wait(180)
    second = cli(*command)
    _, out, _ = first.wait()
    assert_whole(out)
    assert_whole(second.out)
    assert json.loads(out)["run"] != second.json["run"]

    made = len(endpoint.requests)
    assert_whole(cli(*command).out)
    assert len(endpoint.requests) == made + RECHECKED_ITEMS
