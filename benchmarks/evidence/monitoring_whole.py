"""Simulated years through the whole of `judgekit.monitor`, to hold the fast studies to it."""

from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from datetime import UTC, date, datetime, timedelta
from functools import cache
from os import environ
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd

import judgekit
from judgekit.jobs.monitor.draws import drawn_under, write_draw
from judgekit.jobs.monitor.label_bets import Labelled
from judgekit.schema.weekly_draw import DrawnItem, PoolStratum, WeeklyDraw
from judgekit.stats.bootstrap import Floats, Ints
from judgekit.store.certificates import read_certificate

_FIRST = datetime(2022, 1, 3, tzinfo=UTC)
_FAIL_OR_PASS = ("fail", "pass")


def checked_years(alarms: Floats | Ints) -> list[int]:
    """The year with the first alarm, and a middling one, which in a calm cell has none."""
    order = np.argsort(alarms, kind="stable")
    return list(dict.fromkeys(order[[0, len(order) // 2]].tolist()))


def score_alarm_day(verdicts: Ints, unanswered: Ints) -> float:
    """From counts by criterion, day and label. A year without the alarm gives infinity."""
    points = verdicts.shape[-1]
    labels = _FAIL_OR_PASS if points == 2 else tuple(str(n + 1) for n in range(points))
    names, tables = [f"c{at}" for at in range(len(verdicts))], []
    for name, counts in zip(names, np.dstack([verdicts, unanswered]), strict=True):
        days, codes = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), points + 1)
        columns = {
            "id": np.arange(len(days)),
            "timestamp": int(_FIRST.timestamp()) + days * 86_400,
            "criterion": name,
            "judge": pd.array([*labels, "insufficient"], dtype="str").take(codes),
        }
        tables.append(pd.DataFrame(columns))
    # The criteria are of the same items.
    assert all(each["timestamp"].equals(tables[0]["timestamp"]) for each in tables)
    with _certified(names, labels):
        result = judgekit.monitor(pd.concat(tables), certificate="judge.json", report=False)
    return min((_day(each.raised) for each in result.alarms), default=np.inf)


def label_alarm_week(kind: str, weeks: Sequence[tuple[Labelled, Ints, Ints]], floor: float) -> int:
    """From each week's draw, its items' places in their strata, and the raters' labels of them.

    Only the drawn items are in the traffic. A year without the alarm gives the number of weeks.
    """
    with _certified(["overall"], _FAIL_OR_PASS):
        under, rows = {"overall": drawn_under(read_certificate(Path("judge.json")))}, []
        for at, (draw, places, labels) in enumerate(weeks):
            # A small week may have no failure, and a stored draw has no empty stratum.
            start, empty = _FIRST + timedelta(weeks=at), int(draw.sizes[0] == 0)
            items = [
                DrawnItem(id=f"{at}-{stratum}-{place}", time=start, stratum=stratum - empty)
                for stratum, place in zip(draw.stratum, places, strict=True)
            ]
            strata = (
                PoolStratum(verdicts={"overall": verdict}, size=size, chance=chance, used_up=used)
                for verdict, size, chance, used in zip(
                    _FAIL_OR_PASS, draw.sizes, draw.chances, draw.used_up.tolist(), strict=True
                )
                if size
            )
            stored = WeeklyDraw(
                id=str(at),
                created=start,
                start=start,
                until=start + timedelta(days=6),
                certificates=under,
                strata=tuple(strata),
                items=tuple(items),
            )
            write_draw(stored, Path("judge.labels"))
            rows += [
                (each.id, start.isoformat(), _FAIL_OR_PASS[verdict], (*_FAIL_OR_PASS, "")[label])
                for each, verdict, label in zip(items, draw.stratum, labels, strict=True)
            ]
        table = pd.DataFrame(rows, columns=["id", "timestamp", "judge", "human"]).drop_duplicates()
        result = judgekit.monitor(
            table.drop(columns="human"),
            human=table[["id", "human"]],
            min={"score": floor},
            certificate="judge.json",
            report=False,
        )
    days = (_day(each.raised) for each in result.alarms if each.kind == kind)
    return min(days, default=7 * len(weeks)) // 7


def _day(raised: date | None) -> int:
    assert raised
    return (raised - _FIRST.date()).days


@contextmanager
def _certified(criteria: Sequence[str], labels: Sequence[str]) -> Iterator[None]:
    certificate = _certificate(tuple(criteria), tuple(labels))
    with _elsewhere():
        Path("judge.json").write_bytes(certificate)
        yield


@cache
def _certificate(criteria: Sequence[str], labels: Sequence[str]) -> bytes:
    """Of a recorded judge that agrees with every label."""
    rows = [(n, name, labels[n % len(labels)]) for name in criteria for n in range(120)]
    table = pd.DataFrame(rows, columns=["id", "criterion", "human"])
    table["judge"] = table["human"]
    scale = None if len(labels) == 2 else f"1-{len(labels)},better=higher"
    with _elsewhere():
        judgekit.validate(table, scale=scale, name="./judge.json", report=False)
        return Path("judge.json").read_bytes()


@contextmanager
def _elsewhere() -> Iterator[None]:
    with TemporaryDirectory() as folder, chdir(folder), patch.dict(environ, JUDGEKIT_HOME="home"):
        yield
