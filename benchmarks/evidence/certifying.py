"""The betting test that certifies a judge: its false passes, and the labels that it takes."""

from dataclasses import replace

import numpy as np

from benchmarks.evidence.finding import Cell, Finding
from benchmarks.evidence.pools import Ending, World, run_test, run_usual

_LARGE, _USUAL = World(), World(2000)
_RARE = World(2000, 0.06, set_aside=0.05)
# The judge's misses are as many as its false alarms. They lie in the large stratum, so cost most.
_EVEN = replace(_RARE, misses=15.7)
# Each with the most labels that it is followed for.
_AT_THE_THRESHOLD = (
    (_LARGE, 1200),
    (replace(_LARGE, sheet=1), 300),
    (replace(_USUAL, failures=0.3), 600),
    (World(600, 0.3), 420),
    (_EVEN, 600),
    (replace(_RARE, alarms_set_aside=0.5), 600),
    (replace(_USUAL, mistakes_skipped=0.1), 300),
    (replace(_USUAL, late=0.02, changed=0.05), 450),
    (World(4000, grows=2000), 600),
    (replace(_USUAL, criteria=2), 450),
    (replace(_USUAL, points=5), 240),
    (replace(_USUAL, group=5, correlation=0.3), 600),
    (replace(_USUAL, group=10, correlation=0.8), 450),
    (replace(_USUAL, failures=0.3, group=20, bunching=0.8), 450),
)
_SHARES = ("tpr", "tnr", "agreement", "unanswered_rate")
_MEAN_LABELS = {0.8: 180, 0.7: 510, 0.4: 160}
_COMPARED = (
    World(300, kappa=0.85),
    World(500, kappa=0.8),
    World(600, kappa=0.75),
    World(2000, kappa=0.8, group=5, correlation=0.3),
)
_GOOD = replace(_USUAL, kappa=0.8)
_DESCRIBED = (
    replace(_EVEN, kappa=0.8),
    replace(_GOOD, criteria=3),
    replace(_GOOD, skipped=0.02),
)


def study(repetitions: int = 4000, peers: bool = True) -> list[Finding]:
    """The peer is the usual intervals on 100 labels drawn by verdict, and then doubling."""
    some, few = max(repetitions // 4, 2), max(repetitions // 10, 2)
    subject = "Betting test on kappa"
    lucky = [_passes(w, run_test(w, repetitions, most)) for w, most in _AT_THE_THRESHOLD]
    shares = []
    for metric in _SHARES:
        world = replace(_USUAL, unanswered=0.1 * (metric == "unanswered_rate"))
        ending = run_test(world, repetitions, 300, metric, world.truth(metric))
        shares.append(_passes(f"{metric}, {world}", ending))
    handed = [_passes(w, run_test(w, some, 400, hand_over=True)) for w in (World(300), World(600))]
    findings = [
        Finding(f"{subject}, judge at the threshold", "judgekit", "false passes", lucky, 0.025),
        Finding(
            "Betting test on a share at its threshold", "judgekit", "false passes", shares, 0.025
        ),
        Finding(f"{subject}, then the usual intervals", "judgekit", "false passes", handed, 0.05),
    ]
    for kappa, target in _MEAN_LABELS.items():
        world = World(kappa=kappa, sheet=1)
        cells = [_labels(world, run_test(world, few, 4 * target, hand_over=True))]
        findings.append(Finding(f"{subject} of {kappa}", "judgekit", "mean labels", cells, target))
        if peers:
            cells = [_labels(world, run_usual(world, few))]
            findings.append(Finding(f"{subject} of {kappa}", "doubling", "mean labels", cells))
    rare = replace(_RARE, kappa=0.8)
    cells = [_passes(rare, run_test(rare, some, 720))]
    findings.append(Finding(f"{subject} of 0.8, rare failures", "judgekit", "passes", cells, 0.8))
    for world in _DESCRIBED:
        cells = [_passes(world, run_test(world, few, 720))]
        findings.append(Finding(f"{subject} of 0.8, 720 labels", "judgekit", "passes", cells))
    for world in _COMPARED:
        endings = {"judgekit": run_test(world, few, 900, hand_over=True)}
        endings |= {"doubling": run_usual(world, few)} if peers else {}
        for method, ending in endings.items():
            small = (
                f"Certifying from a pool of {world.pool:,}{' in groups' if world.group > 1 else ''}"
            )
            findings.append(Finding(small, method, "passes", [_passes(world, ending)]))
            findings.append(Finding(small, method, "mean labels", [_labels(world, ending)]))
    return findings


def _passes(setting: object, ending: Ending) -> Cell:
    return Cell(str(setting), float(ending.passed.mean()), len(ending.passed))


def _labels(world: World, ending: Ending) -> Cell:
    labels = ending.labels
    error = float(labels.std() / np.sqrt(len(labels)))
    return Cell(str(world), float(labels.mean()), len(labels), error=error)
