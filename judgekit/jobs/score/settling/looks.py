"""The usual interval on a test's draws, at a few looks that are set before their labels.

For items like these, an interval at one size needs fewer labels than a test that may stop at any.
So the first look has the error rate that it would have without the test, and the test and the
later looks share as much again.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from judgekit.jobs.score.correction.poststratification import Sample, post_stratify
from judgekit.jobs.score.settling.pools import OutputPool
from judgekit.stats.bootstrap import Bools, Design, Floats, Ints, Measured

TEST_SHARE = 0.25
_LEAST_SHEET, _FIRST_LOOK = 50, 100


def plan_looks(rounds: Sequence[int], drawable: int) -> Iterator[tuple[int, float]]:
    """After how many draws each look is, and its share of the error rate.

    They fall at the ends of rounds, so that a sheet counts whole, and when the draws have doubled.
    The last has every draw.
    """
    ends = list(accumulate(rounds))
    due, share = _LEAST_SHEET if ends and ends[0] >= _LEAST_SHEET else _FIRST_LOOK, 1.0
    while (size := next((end for end in ends if end >= due), due)) < drawable:
        yield size, share
        due, share = 2 * size, min(share, 1 - TEST_SHARE) / 2
    yield drawable, share


def usual_interval(
    pool: OutputPool, strata: Ints, labelled: Bools, values: Floats, ends: tuple[float, float]
) -> tuple[Measured, Measured] | None:
    """With the missing items at their worst, and at their best. NaN is no label of the scale."""
    if not np.isfinite(values[labelled]).any():
        return None
    # The pairs that are never drawn are taken to be grouped like the others.
    others = np.arange(pool.identical + pool.missing)
    size = round(len(pool.groups) / len(set(pool.groups)))
    design = Design(
        np.append(pool.groups, max(pool.groups) + 1 + others // size),
        copies=np.append(pool.copies, max(pool.copies) + 1 + others) if pool.copies else None,
    )
    strata = np.append(strata, strata.max() + 1 + (others >= pool.identical))
    values = np.append(np.where(labelled, values, np.nan), np.zeros(pool.identical))
    labelled = np.append(labelled, np.ones(len(others), dtype=np.bool_))
    if labelled.all():  # strata would only widen it
        strata = np.zeros_like(strata)

    def mean(if_missing: float) -> Measured:
        every = np.append(values, np.full(pool.missing, if_missing))
        return post_stratify(Sample(strata, labelled, every, *ends, design))

    worst = mean(ends[0])
    return worst, mean(ends[1]) if pool.missing else worst
