"""Calls a second, beside a bare litellm loop and inspect-ai, and against a slow endpoint.

Each client runs in a fresh process and warms up first, so that no import is timed. judgekit's
time is a whole `score`: reading, blinding, prompts, calls, the cache, parsing and the run's files.
"""

import asyncio
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from multiprocessing import get_context
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from benchmarks.measurement import Measurement
from benchmarks.server import serving
from judgekit.data.settings import load_rubric
from judgekit.jobs.score.run import score
from judgekit.judging.backends.hosted.parameters import Parameters
from judgekit.judging.call_plan import CallPlan
from judgekit.judging.judges.registry import build_instrument
from judgekit.options import ScoreOptions
from judgekit.schema.judge import Judge

MODEL, RUBRIC = "openai/judge", "answer-correctness"
SHARE_OF_BARE, TIMES_INSPECT, SHARE_OF_CEILING = 0.85, 2.5, 0.9
_SENTENCE = "The river rises in the hills, and reaches the sea after some 300 miles. "

Client = Callable[[pd.DataFrame, str, int], Callable[[], None]]
"""Prepares to judge items at an address with some concurrency, and returns the work to time."""


@dataclass(frozen=True)
class Speed:
    rate: float
    cpu_ms: float

    def __str__(self) -> str:
        return f"{self.rate:.0f} calls a second ({self.cpu_ms:.1f} ms of CPU each)"


def measure(calls: int = 1500, rounds: int = 7) -> list[Measurement]:
    """The clients take turns, since a shared machine's speed wanders from minute to minute."""
    with serving() as url:
        clients = (_judgekit, bare_litellm, _inspect)
        turns = [[_in_new_process(c, url, calls, 64) for c in clients] for _ in range(rounds)]
    ours, bare, inspect = zip(*turns, strict=True)
    with serving(latency=0.5) as url:
        slow = _in_new_process(_judgekit, url, 1920, 32)
    ceiling = 32 / 0.5
    instant = f"{calls:,} calls, instant endpoint, concurrency 64"
    return [
        _row_of_rounds(instant, ours, "a bare litellm loop", bare, SHARE_OF_BARE),
        _row_of_rounds(instant, ours, "inspect-ai", inspect, TIMES_INSPECT),
        Measurement(
            work="1,920 calls, endpoint with 500 ms latency, concurrency 32",
            ours=str(slow),
            baseline=f"the ceiling: {ceiling:.0f} calls a second",
            target=f"at least {SHARE_OF_CEILING} times",
            achieved=f"{slow.rate / ceiling:.2f} times",
            met=slow.rate >= SHARE_OF_CEILING * ceiling,
        ),
    ]


def made_up_items(count: int, size: int, first: int = 0) -> pd.DataFrame:
    """Distinct items, each with about `size` bytes of text."""
    ids = pd.Series(range(first, first + count)).astype(str)
    return pd.DataFrame(
        {
            "id": ids,
            "input": "Where does river " + ids + " end?",
            "reference": "In the sea.",
            "output": "River " + ids + ". " + _SENTENCE * (size // len(_SENTENCE)),
        }
    )


def _row_of_rounds(
    work: str, ours: Sequence[Speed], peer: str, theirs: Sequence[Speed], target: float
) -> Measurement:
    ratios = [one.rate / other.rate for one, other in zip(ours, theirs, strict=True)]
    return Measurement(
        work=work,
        ours=str(_median(ours)),
        baseline=f"{peer}: {_median(theirs)}",
        target=f"at least {target} times",
        achieved=f"{median(ratios):.2f} times ({min(ratios):.2f} to {max(ratios):.2f})",
        met=median(ratios) >= target,
    )


def _median(speeds: Sequence[Speed]) -> Speed:
    return Speed(median(s.rate for s in speeds), median(s.cpu_ms for s in speeds))


def _in_new_process(client: Client, url: str, calls: int, concurrency: int) -> Speed:
    with TemporaryDirectory() as home, ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_time, client, url, calls, concurrency, home).result()


def _time(client: Client, url: str, calls: int, concurrency: int, home: str) -> Speed:
    os.environ.update(
        JUDGEKIT_HOME=home,
        INSPECT_LOG_DIR=home,
        XDG_DATA_HOME=home,
        LITELLM_LOCAL_MODEL_COST_MAP="True",
        LITELLM_OFFLINE_MODE="true",
        LITELLM_MODE="PRODUCTION",
    )
    client(made_up_items(concurrency, 1000, first=calls), url, concurrency)()
    work = client(made_up_items(calls, 1000), url, concurrency)
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return Speed(calls / (time.perf_counter() - wall), (time.process_time() - cpu) / calls * 1000)


def _judgekit(items: pd.DataFrame, url: str, concurrency: int) -> Callable[[], None]:
    options = ScoreOptions(
        items, rubric=RUBRIC, judge=MODEL, uncalibrated=True, api_base=url, concurrency=concurrency
    )

    def work() -> None:
        result = score(options)
        assert result.usage is not None and result.usage.cached == 0
        assert result.results[0].counts.ok == len(items)

    return work


def bare_litellm(items: pd.DataFrame, url: str, concurrency: int) -> Callable[[], None]:
    """The very requests that judgekit sends, worded beforehand. Nothing is read or stored."""
    import litellm

    judge = Judge(model=MODEL)
    plan = CallPlan(build_instrument(judge, load_rubric(RUBRIC), "both", 1), items, seed=0)
    requests = iter([call.request for call in plan])

    async def send() -> None:
        for request in requests:
            await litellm.acompletion(
                model=MODEL,
                messages=list(request.messages),
                api_base=url,
                api_key="none",
                max_retries=0,
                **Parameters(judge, "openai").of(request.schema, ()),
            )

    async def send_all() -> None:
        await asyncio.gather(*(send() for _ in range(concurrency)))

    return lambda: _bare_loop().run_until_complete(send_all())


@cache
def _bare_loop() -> asyncio.AbstractEventLoop:
    """One for the warm-up and the timed calls, which keeps the connections, as judgekit does."""
    return asyncio.new_event_loop()


def _inspect(items: pd.DataFrame, url: str, concurrency: int) -> Callable[[], None]:
    """`model_graded_qa` on given outputs: one call a sample, default logging, no display."""
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, get_model
    from inspect_ai.scorer import model_graded_qa
    from inspect_ai.solver import solver

    def given_output() -> Callable[..., Any]:
        async def solve(state: Any, generate: Any) -> Any:
            state.output = ModelOutput.from_content("given", state.metadata["output"])
            return state

        return solve

    samples = [
        Sample(input=row["input"], target=row["reference"], metadata={"output": row["output"]})
        for row in items.to_dict("records")
    ]
    model = get_model(MODEL, base_url=url, api_key="none", responses_api=False, memoize=False)
    task = inspect_ai.Task(samples, solver=solver(given_output)(), scorer=model_graded_qa())

    def work() -> None:
        (log,) = inspect_ai.eval(
            task, model=model, max_connections=concurrency, display="none", ctl_server=False
        )
        assert log.results.completed_samples == len(items)
        assert log.results.scores[0].metrics["accuracy"].value == 1

    return work
