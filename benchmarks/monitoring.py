"""Whole `monitor` commands on the rows of a year."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.measurement import Measurement
from benchmarks.processes import JUDGEKIT, Finished, run_python
from benchmarks.recorded import SLICES, write_dataset

DAYS, A_DAY = 365, 10_000
_TOPICS = pd.Index([f"t{number}" for number in range(SLICES)])


def _day(number: int) -> pd.DataFrame:
    rng = np.random.default_rng(number)
    seconds = number * 86_400 + np.sort(rng.integers(86_400, size=A_DAY))
    times = pa.array(np.datetime64("2025") + seconds.astype("m8[s]")).cast(pa.string())
    return pd.DataFrame(
        {
            "id": rng.bytes(16 * A_DAY).hex(" ", 16).split(),  # as long as a trace's id
            "timestamp": pd.array(times, dtype="str"),
            "label": np.where(rng.random(A_DAY) < (0.9 if number < 350 else 0.85), "pass", "fail"),
            "topic": pd.Categorical.from_codes(rng.integers(SLICES, size=A_DAY), _TOPICS),
        }
    )


def _monitor(folder: str, *arguments: str) -> Finished:
    command = [JUDGEKIT, "monitor", *arguments, "--certificate", "judge.json", "--json"]
    return run_python(command, folder)


def _write_year(folder: str) -> None:
    """`monitor` writes the first day's rows, and the others are made like them."""
    write_dataset(Path(folder, "data"), 1000)
    run_python([JUDGEKIT, "validate", "data", "--name", "./judge.json", "--no-report"], folder)
    for name, number in (("first.csv", 0), ("new.csv", DAYS)):
        _day(number).rename(columns={"label": "judge"}).to_csv(Path(folder, name), index=False)
    _monitor(folder, "first.csv", "--out", "rows.csv", "--no-report")
    rows = pd.read_csv(path := Path(folder, "rows.csv"))
    plain = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    with path.open("ab") as file:
        for number in range(1, DAYS):
            day = _day(number).rename(columns={"topic": "slice:topic"})
            day["timestamp"] += "Z"
            pyarrow.csv.write_csv(pa.Table.from_pandas(rows.assign(**day)), file, plain)


def measure() -> list[Measurement]:
    """The score falls in the last two weeks, so that an alarm is part of the work."""
    with TemporaryDirectory() as folder:
        _write_year(folder)
        pandas = run_python(["-c", "import pandas; pandas.read_csv('rows.csv')"], folder)
        runs = {
            f"Whole `monitor`, the rows of {DAYS} days of {A_DAY:,}": _monitor(folder, "rows.csv"),
            "The same with a new day, and the rows written back": _monitor(
                folder, "rows.csv", "new.csv", "--out", "rows.csv"
            ),
        }
    assert all(json.loads(run.output)["decision"] == "alarm" for run in runs.values())
    return [
        Measurement(
            work,
            f"{run.seconds:.1f} s ({run.cpu_seconds:.1f} s of CPU), {run.peak_mb:,.0f} MB",
            f"pandas reads the rows: {pandas.seconds:.1f} s ({pandas.cpu_seconds:.1f} s of CPU)",
            "at most 5 times, under 2,000 MB",
            f"{run.seconds / pandas.seconds:.1f} times "
            f"({run.cpu_seconds / pandas.cpu_seconds:.1f} in CPU)",
            run.seconds <= 5 * pandas.seconds and run.peak_mb < 2000,
        )
        for work, run in runs.items()
    ]
