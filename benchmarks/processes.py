"""Timing a whole Python process."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

JUDGEKIT = str(Path(__file__).parents[1] / "cli.py")


@dataclass(frozen=True)
class Finished:
    output: bytes
    seconds: float
    peak_mb: float
    cpu_seconds: float


def run_python(arguments: list[str], folder: str | Path) -> Finished:
    """A child's peak memory starts from its parent's, so the caller must hold little."""
    environment = os.environ | {"JUDGEKIT_HOME": str(Path(folder, "home"))}
    command, start = [sys.executable, *arguments], perf_counter()
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, _, usage = os.wait4(process.pid, 0)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Finished(output, perf_counter() - start, peak, usage.ru_utime + usage.ru_stime)
