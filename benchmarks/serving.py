"""The CPU of a loaded judge's call, beside a bare litellm call with the same request.

Calls are made one after another, so that they share no cost.
"""

import asyncio
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import count
from multiprocessing import get_context
from statistics import median
from tempfile import TemporaryDirectory

import pandas as pd

import judgekit
from benchmarks.calls import MODEL, RUBRIC, bare_litellm, made_up_items
from benchmarks.measurement import Measurement
from benchmarks.server import serving
from judgekit.data.settings import load_rubric
from judgekit.judging.backends.hosted.client import import_litellm

MOST_OF_BARE = 1.3


def measure(calls: int = 30, rounds: int = 11) -> list[Measurement]:
    """The clients take turns, after a round that warms them up."""
    firsts = count(1000, calls)  # no item is ever found in the cache
    # The bare calls have a process of their own, since litellm is tied to one event loop.
    with (
        serving() as url,
        TemporaryDirectory() as home,
        ProcessPoolExecutor(1, get_context("spawn")) as other,
    ):
        os.environ["JUDGEKIT_HOME"] = home
        with judgekit.load_judge(_certify(url, home)) as judge:
            turns = [
                (
                    other.submit(_cpu_ms, partial(_bare, url), calls, next(firsts)).result(),
                    _cpu_ms(partial(_called, judge), calls, next(firsts)),
                    _cpu_ms(partial(_awaited, judge), calls, next(firsts)),
                )
                for _ in range(rounds + 1)
            ]
    bare, *ours = zip(*turns[1:], strict=True)
    rows = []
    for how, times in zip(("called", "awaited"), ours, strict=True):
        ratios = [one / other for one, other in zip(times, bare, strict=True)]
        rows.append(
            Measurement(
                work=f"One output through `load_judge`, {how}",
                ours=f"{median(times):.1f} ms of CPU",
                baseline=f"a bare litellm call: {median(bare):.1f} ms",
                target=f"at most {MOST_OF_BARE} times",
                achieved=f"{median(ratios):.2f} times ({min(ratios):.2f} to {max(ratios):.2f})",
                met=median(ratios) <= MOST_OF_BARE,
            )
        )
    return rows


def _certify(url: str, home: str) -> str:
    """The endpoint passes everything, and a check fails the outputs that name no river."""
    items = made_up_items(60, 1000).assign(human="pass")
    items.loc[::3, ["output", "human"]] = "No idea.", "fail"
    rubric = load_rubric(RUBRIC).model_dump(exclude_unset=True)
    rubric["criteria"][0]["checks"] = [{"unless": "matches", "pattern": "River", "label": "fail"}]
    validation = judgekit.validate(
        items,
        judge=MODEL,
        rubric=judgekit.Rubric(**rubric),
        api_base=url,
        name=f"{home}/",
        baseline_runs=2,
        report=False,
    )
    assert validation.certificate, validation
    return validation.certificate


def _cpu_ms(client: Callable[[pd.DataFrame], Callable[[], None]], calls: int, first: int) -> float:
    """For each call, over all of the process's threads."""
    work = client(made_up_items(calls, 1000, first))
    start = time.process_time()
    work()
    return (time.process_time() - start) / calls * 1000


def _bare(url: str, items: pd.DataFrame) -> Callable[[], None]:
    import_litellm()
    return bare_litellm(items, url, concurrency=1)


def _called(judge: judgekit.CertifiedJudge, items: pd.DataFrame) -> Callable[[], None]:
    rows = [{str(name): cell for name, cell in row.items()} for row in items.to_dict("records")]

    def work() -> None:
        for row in rows:
            judge(row).assert_passed()

    return work


def _awaited(judge: judgekit.CertifiedJudge, items: pd.DataFrame) -> Callable[[], None]:
    rows = [{str(name): cell for name, cell in row.items()} for row in items.to_dict("records")]

    async def work() -> None:
        for row in rows:
            (await judge.acall(row)).assert_passed()

    return lambda: asyncio.run(work())
