"""How many calls `--stop-early` takes to reject weak judges, replaying llmbar's verdicts."""

import json
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.measurement import Measurement
from benchmarks.processes import JUDGEKIT, run_python

WEAKEST, SEEDS, TARGET = 8, 5, 0.25


def measure() -> list[Measurement]:
    """The worst of five seeds."""
    full = _validate()
    kappa = {row["judge"]: row["metrics"]["kappa"]["value"] for row in full["results"]}
    weakest = sorted(kappa, key=kappa.__getitem__)[:WEAKEST]
    named = [f"--judge=recorded/{judge}" for judge in weakest]
    runs = [_validate(*named, "--stop-early", f"--seed={seed}") for seed in range(SEEDS)]
    rejected = all(judge["decision"] == "fail" for run in runs for judge in run["judges"])
    early, whole = max(_calls(run, weakest) for run in runs), _calls(full, weakest)
    return [
        Measurement(
            work="Calls to reject llmbar's eight weakest judges with `--stop-early`",
            ours=f"{early:,} calls",
            baseline=f"a full run: {whole:,} calls",
            target="at most a quarter",
            achieved=f"{early / whole:.2f}",
            met=rejected and early <= TARGET * whole,
        )
    ]


def _validate(*options: str) -> Any:
    with TemporaryDirectory() as folder:
        arguments = [JUDGEKIT, "validate", "llmbar", "--json", "--no-report", *options]
        return json.loads(run_python(arguments, folder).output)


def _calls(result: Any, judges: list[str]) -> int:
    return sum(judge["usage"]["calls"] for judge in result["judges"] if judge["judge"] in judges)
