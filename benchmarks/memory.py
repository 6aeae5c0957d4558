"""Peak memory of `judgekit score` on many long items, every one judged over HTTP."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.calls import MODEL, RUBRIC, made_up_items
from benchmarks.measurement import Measurement
from benchmarks.server import ROOT, serving

ITEM_BYTES, TARGET_MB = 4096, 1000
_CHUNK = 5000


def measure(items: int = 100_000) -> list[Measurement]:
    """Takes as long as litellm needs for that many calls: about ten minutes."""
    with TemporaryDirectory() as folder, serving() as url:
        path = Path(folder, "items.jsonl")
        with path.open("w") as file:  # in parts, as a child's peak starts from its parent's
            for first in range(0, items, _CHUNK):
                part = made_up_items(min(_CHUNK, items - first), ITEM_BYTES, first)
                file.write(part.to_json(orient="records", lines=True))
        size = path.stat().st_size / 1e6
        options = ["--uncalibrated", "--judge", MODEL, "--rubric", RUBRIC, "--api-base", url]
        options += ["--concurrency", "64", "--out", "scores.csv", "--json"]
        output, peak = _run([str(ROOT / "cli.py"), "score", str(path), *options], folder)
    assert json.loads(output)["results"][0]["counts"]["ok"] == items
    return [
        Measurement(
            work=f"Scoring {items:,} items of 4 KB through litellm, concurrency 64",
            ours=f"{peak:,.0f} MB at the peak",
            baseline=f"the items' file: {size:,.0f} MB",
            target=f"under {TARGET_MB:,} MB",
            achieved=f"{peak:,.0f} MB",
            met=peak < TARGET_MB,
        )
    ]


def _run(arguments: list[str], folder: str) -> tuple[bytes, float]:
    """What a Python process prints, and its largest resident size in MB."""
    environment = os.environ | {"JUDGEKIT_HOME": str(Path(folder, "home"))}
    command = [sys.executable, *arguments]
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, _, usage = os.wait4(process.pid, 0)
    return output, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
