"""How much a cheap judge may decide in an expensive one's place, by fixed-sequence testing.

Rules are tested from the strictest on, and the first that fails ends the search. So the chance of
keeping one that loses more than the margin is that of a single test.
"""

from collections.abc import Sequence
from math import floor

import numpy as np

from judgekit.calibration.comparison import Comparison
from judgekit.schema.judge import Escalation
from judgekit.stats.bootstrap import Bools, Floats
from judgekit.stats.paired import agreement_difference

RISK = 0.05
_STEPS = 20


def fit_escalation(
    cheap: Sequence[Comparison],
    expensive: Sequence[Comparison],
    confidence: Floats,
    tie_breaks: Floats,
    margin: float,
) -> Escalation | None:
    """The loosest rule that loses at most `margin` of agreement on every criterion, if any does.

    The arrays have the cheap judge's confidence, below 0 where it has no verdict, and a number
    from 0 to 1 that orders the items of equal confidence.
    """
    usable = np.flatnonzero(np.isfinite(confidence) & (confidence >= 0))
    ranked = usable[np.lexsort([-tie_breaks[usable], -confidence[usable]])]
    kept = None
    for step in range(1, _STEPS + 1) if len(ranked) else ():
        last = ranked[max(len(ranked) * step // _STEPS, 1) - 1]
        rule = Escalation(below=confidence[last], ties=floor(tie_breaks[last] * 1000) / 1000)
        accepted = (confidence > rule.below) | (confidence == rule.below) & (
            tie_breaks >= rule.ties
        )
        if not all(_holds(*pair, accepted, margin) for pair in zip(cheap, expensive, strict=True)):
            break
        kept = rule
    return kept


def _holds(cheap: Comparison, expensive: Comparison, accepted: Bools, margin: float) -> bool:
    rows = expensive.counted
    both = np.where(accepted, cheap.verdicts.code, expensive.verdicts.code)
    reference, alone = expensive.references.code[rows], expensive.verdicts.code[rows]
    gap = agreement_difference(reference, both[rows], alone, expensive.design[rows])
    return gap.bounds(RISK)[0] >= -margin
