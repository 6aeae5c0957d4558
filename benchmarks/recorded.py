"""Whole `validate` commands on recorded verdicts: at scale, and how soon a small one is done."""

import compileall
import json
import shutil
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.measurement import Measurement
from benchmarks.processes import JUDGEKIT, Finished, run_python

RATERS, SLICES = 3, 20
_CHUNK = 100_000
_READ_AND_JOIN = """
import pandas as pd
items, human, judges = (pd.read_csv(f"data/{name}.csv") for name in ("items", "human", "judges"))
human.merge(judges, on="id").merge(items, on="id")
"""


def measure() -> list[Measurement]:
    return [*_at_scale(), *_start_up()]


def write_dataset(folder: Path, count: int) -> None:
    """A judge that passes, so that the certificate and its baseline are part of the work."""
    rng = np.random.default_rng(0)
    folder.mkdir()
    for first in range(0, count, _CHUNK):
        size = min(_CHUNK, count - first)
        ids, truth = [f"item-{i}" for i in range(first, first + size)], rng.random(size) < 0.7
        labels = np.where(truth ^ (rng.random((RATERS + 1, size)) < 0.05), "pass", "fail")
        tables = {
            "items": {
                "id": ids,
                "topic": np.char.add("t", rng.integers(SLICES, size=size).astype(str)),
            },
            "human": {
                "id": ids * RATERS,
                "rater": np.repeat([f"r{i}" for i in range(RATERS)], size),
                "label": labels[1:].ravel(),
            },
            "judges": {"id": ids, "label": labels[0]},
        }
        for name, columns in tables.items():
            pd.DataFrame(columns).to_csv(
                folder / f"{name}.csv", mode="a", header=not first, index=False
            )


def _validate(folder: str, *options: str) -> Finished:
    for left_over in ("home", "certificates"):
        shutil.rmtree(Path(folder, left_over), ignore_errors=True)
    finished = run_python([JUDGEKIT, "validate", "data", "--by", "topic", *options], folder)
    printed = finished.output.decode()
    assert json.loads(printed)["decision"] == "pass" if "--json" in options else "PASS" in printed
    return finished


def _at_scale() -> list[Measurement]:
    """The median of three runs, report included."""
    seconds, peaks = {}, {}
    for count in (100_000, 1_000_000):
        with TemporaryDirectory() as folder:
            write_dataset(Path(folder, "data"), count)
            runs = [_validate(folder, "--json") for _ in range(3)]
            pandas = median(run_python(["-c", _READ_AND_JOIN], folder).seconds for _ in range(3))
        seconds[count], peaks[count] = median(r.seconds for r in runs), max(r.peak_mb for r in runs)
    work = f"Whole `validate`, 1,000,000 recorded verdicts, {RATERS} raters, {SLICES} slices"
    large, peak = seconds[1_000_000], peaks[1_000_000]
    return [
        _ratio(work, large, "pandas reads and joins the files", pandas, 5),
        _ratio("The same", large, "100,000 verdicts", seconds[100_000], 12),
        Measurement(
            "The same, memory",
            f"{peak:,.0f} MB at the peak",
            f"100,000 verdicts: {peaks[100_000]:,.0f} MB",
            "under 2,000 MB",
            f"{peak:,.0f} MB",
            peak < 2000,
        ),
    ]


def _start_up() -> list[Measurement]:
    """The median of nine rounds, each with its own baseline."""
    compileall.compile_dir(Path(JUDGEKIT).with_name("judgekit"), quiet=1)  # as an install does
    with TemporaryDirectory() as folder:
        write_dataset(Path(folder, "data"), 1000)
        rounds = [
            (
                run_python(["-c", "import pandas"], folder).seconds,
                run_python([JUDGEKIT, "--help"], folder).seconds,
                _validate(folder, "--no-report").seconds,
                _validate(folder).seconds,
            )
            for _ in range(9)
        ]
    pandas, helping, bare, whole = np.median(rounds, axis=0)
    work = "`validate` on 1,000 recorded verdicts"
    return [
        _ratio("`judgekit --help`", helping, "`import pandas`", pandas, 1),
        _ratio(f"{work}, `--no-report`", bare, "`import pandas`", pandas, 3),
        _ratio(f"{work}, with the report", whole, "`import pandas`", pandas, 7),
    ]


def _ratio(work: str, ours: float, against: str, theirs: float, most: int) -> Measurement:
    return Measurement(
        work=work,
        ours=f"{ours:.2f} s",
        baseline=f"{against}: {theirs:.2f} s",
        target=f"at most {most} times",
        achieved=f"{ours / theirs:.1f} times",
        met=ours <= most * theirs,
    )
