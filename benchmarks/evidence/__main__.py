"""`python -m benchmarks.evidence [NAME...]`. With no name, it rewrites the docs' tables."""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks.evidence import published
from benchmarks.evidence.finding import Finding, run_study
from benchmarks.tables import markdown_row, publish

STUDIES = (
    "agreement",
    "differences",
    "gate",
    "correction",
    "releases",
    "drift",
    "sampling",
    "diagnostics",
    "ranking",
)
COLUMNS = ("Subject", "Method", "Worst rate", "Target", "Mean width", "Cells x draws", "Worst cell")


def _row(finding: Finding) -> str:
    worst, width = finding.worst, finding.mean_width
    target = "" if finding.target is None else f"{finding.target:g}"
    return markdown_row(
        [
            finding.subject,
            finding.method,
            f"{finding.measure} {worst.rate:.3f}",
            target if finding.holds else f"**{target}: missed**",
            "" if width is None else f"{width:.3f}",
            f"{len(finding.cells)} x {worst.repetitions:,}",
            worst.setting,
        ]
    )


def main(names: list[str]) -> int:
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # one study a core
    findings: list[Finding] = []
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for found in pool.map(run_study, names or STUDIES):
            print("\n".join(map(_row, found)), flush=True)
            findings += found
    if not names:
        publish("evidence.md", COLUMNS, map(_row, findings))
        publish("evidence.md", published.COLUMNS, map(markdown_row, published.reproduce()))
    return 0 if all(finding.holds for finding in findings) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
