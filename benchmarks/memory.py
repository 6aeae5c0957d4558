"""Peak memory of `judgekit score` on many long items, every one judged over HTTP."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.calls import MODEL, RUBRIC, made_up_items
from benchmarks.measurement import Measurement
from benchmarks.processes import JUDGEKIT, run_python
from benchmarks.server import serving

ITEM_BYTES, TARGET_MB = 4096, 1000
_CHUNK = 5000


def measure(items: int = 100_000) -> list[Measurement]:
    """Takes as long as litellm needs for that many calls: 10 to 20 minutes."""
    with TemporaryDirectory() as folder, serving() as url:
        path = Path(folder, "items.jsonl")
        with path.open("w") as file:  # in parts, as a child's peak starts from its parent's
            for first in range(0, items, _CHUNK):
                part = made_up_items(min(_CHUNK, items - first), ITEM_BYTES, first)
                file.write(part.to_json(orient="records", lines=True))
        size = path.stat().st_size / 1e6
        options = ["--uncalibrated", "--judge", MODEL, "--rubric", RUBRIC, "--api-base", url]
        options += ["--concurrency", "64", "--out", "scores.csv", "--json"]
        finished = run_python([JUDGEKIT, "score", str(path), *options], folder)
    output, peak = finished.output, finished.peak_mb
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
