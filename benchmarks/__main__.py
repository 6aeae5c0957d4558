"""`python -m benchmarks [NAME...]` measures speed. With no name, it rewrites the docs' table."""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks.measurement import run_benchmark
from benchmarks.tables import markdown_row, publish

BENCHMARKS = ("calls", "serving", "intervals", "recorded", "monitoring", "memory", "stopping")
COLUMNS = ("Work", "judgekit", "Baseline", "Target", "Result")


def main(names: list[str]) -> None:
    rows = []
    for name in names or BENCHMARKS:
        # A process for each, so that none inherits another's imports or memory.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            for row in pool.submit(run_benchmark, name).result():
                result = row.achieved if row.met else f"**{row.achieved}: missed**"
                rows.append(markdown_row([row.work, row.ours, row.baseline, row.target, result]))
                print(rows[-1], flush=True)
    if not names:
        publish("benchmarks.md", COLUMNS, rows)


if __name__ == "__main__":
    main(sys.argv[1:])
