"""The CPU of a loaded judge's call, beside a bare litellm call with the same request.

Calls are made one after another, so that they share no cost.
"""

import asyncio
import os
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory

import pandas as pd

import judgekit
from benchmarks.calls import MODEL, RUBRIC, bare_litellm, made_up_items
from benchmarks.measurement import Measurement
from benchmarks.server import serving
from judgekit.data.settings import load_rubric

MOST_OF_BARE = 1.3


def measure(calls: int = 60, rounds: int = 15) -> list[Measurement]:
    """The clients take turns in one process, after a round that warms them up."""
    with serving() as url, TemporaryDirectory() as home:
        os.environ["JUDGEKIT_HOME"] = home
        with judgekit.load_judge(_certify(url, home)) as judge:
            clients = (
                partial(bare_litellm, url=url, concurrency=1),
                partial(_called, judge),
                partial(_awaited, judge),
            )
            firsts = iter(range(1000, 10**6, calls))  # no item is ever found in the cache
            turns = [
                [_cpu(client(made_up_items(calls, 1000, next(firsts)))) for client in clients]
                for _ in range(rounds + 1)
            ]
    bare, *ours = zip(*([cpu / calls * 1000 for cpu in turn] for turn in turns[1:]), strict=True)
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
    items = made_up_items(120, 1000).assign(human="pass")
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


def _cpu(work: Callable[[], None]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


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
