"""`python -m benchmarks.evidence [NAME...]`. Rewrites each study's table in the docs."""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks.evidence import published
from benchmarks.evidence.finding import Finding, run_study
from benchmarks.tables import DOCS, markdown_row, publish

STUDIES = (
    "drift",  # the longest, so it starts first
    "agreement",
    "differences",
    "gate",
    "correction",
    "releases",
    "suites",
    "certifying",
    "settling",
    "monitoring_labels",
    "monitoring",
    "sampling",
    "diagnostics",
    "ranking",
)
COLUMNS = ("Subject", "Method", "Worst rate", "Target", "Mean width", "Cells x draws", "Worst cell")

# How the rows begin that lead evidence.md.
MAIN_ROWS = (
    "kappa, binary |",
    "gate on kappa, judge at the threshold |",
    "Corrected pass rate, good judge | judgekit |",
    "Corrected pass rate, good judge | ppi-python |",
    "Release worse by the allowed drop, paired |",
    "Fixed suite, equal release |",
    "Fixed suite, 5 points worse, gaps labelled |",
    "Only a shown drop blocks",
    "Betting test on kappa, judge at the threshold |",
    "Betting test on kappa of 0.7 |",
    "Drift: an unchanged judge",
    "Drift: 10% of anchors change at 7% noise",
    "Monitor: the raw score of an unchanged product",
    "Monitor: a drop of 5 points, 500 verdicts a day |",
    "A fair judge",
)


def _row(finding: Finding) -> str:
    worst, width = finding.worst, finding.mean_width
    is_share = worst.rate == 1 and not finding.measure.startswith("median")
    target = "" if finding.target is None else f"{finding.target:g}"
    return markdown_row(
        [
            finding.subject,
            finding.method,
            f"{finding.measure} {worst.rate:.{3 if worst.rate < 1 or is_share else 0}f}",
            target if finding.holds else f"**{target}: missed**",
            "" if width is None else f"{width:.3f}",
            f"{len(finding.cells)} x {worst.repetitions:,}",
            worst.setting,
        ]
    )


def publish_main_rows() -> None:
    rows = (DOCS / "simulations.md").read_text(encoding="utf-8").splitlines()
    publish("evidence.md", COLUMNS, [row for row in rows if row[2:].startswith(MAIN_ROWS)])


def main(names: list[str]) -> int:
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # one study a core
    findings: list[Finding] = []
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for name, found in zip(
            names or STUDIES, pool.map(run_study, names or STUDIES), strict=True
        ):
            print("\n".join(map(_row, found)), flush=True)
            publish("simulations.md", COLUMNS, map(_row, found), under=f"## {name}\n\n")
            findings += found
    publish_main_rows()
    if not names:
        publish("evidence.md", published.COLUMNS, map(markdown_row, published.reproduce()))
    return 0 if all(finding.holds for finding in findings) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
