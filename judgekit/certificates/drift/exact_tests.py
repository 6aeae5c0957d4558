"""Exact tests that some runs are exchangeable with all the others, within each unit.

A unit's observations are marked or not. If nothing changed, any of its runs is as likely as any
other to hold the marks, so the marks that fall in a window of runs are hypergeometric, whatever
the unit's own rate. Units are independent, so a sum over them is a convolution.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import gammaln

from judgekit.stats.bootstrap import Bools, Floats, Ints

Statistic = Literal["more", "fewer", "surprise"]

SMALLEST_P = 1e-12
# By Hoeffding's inequality, under 1e-16 of a sum lies further out than this many root-sum-square
# ranges, so the convolution may wrap around there.
_REACH = 4.4


@dataclass(frozen=True)
class Windows:
    """The marks in each window, with units that have the same distribution sharing a kind."""

    chances: Floats
    """For each kind, the probability of each number of marks."""
    kinds: Ints
    """By window and unit."""
    marks: Ints
    """By window and unit."""


def count_marks(marked: Bools, present: Bools, windows: Bools) -> Windows | None:
    """`None` where no unit varies. `marked` and `present` are runs by units, `windows` by runs."""
    marked = marked & present
    total, marks = present.sum(axis=0), marked.sum(axis=0)
    varies = (marks > 0) & (marks < total)
    if not varies.any():
        return None
    drawn, hits = (
        (windows.astype(np.float32) @ cells[:, varies]).astype(np.int64)
        for cells in (present, marked)
    )
    base = len(marked) + 1
    keys, kinds = np.unique(
        (total[varies] * base + marks[varies]) * base + drawn, return_inverse=True
    )
    chances = _hypergeometric(*np.unravel_index(keys[:, None], (base, base, base)))
    return Windows(chances, kinds.reshape(drawn.shape), hits)


def p_values(windows: Windows, statistic: Statistic, level: float = 1.0) -> list[float | None]:
    """For each window, the chance of a statistic this large; `None` where it cannot vary.

    `more` and `fewer` count marks. `surprise` adds up how unlikely each unit's count is, and so
    also sees changes that cancel out. A p-value that is plainly above `level` is given as 1.
    """
    chances, kinds = windows.chances, windows.kinds
    scores = _scores(chances, statistic)
    means = (chances * scores).sum(axis=1)
    variances = (chances * (scores - means[:, None]) ** 2).sum(axis=1)
    observed = scores[kinds, windows.marks].sum(axis=1)
    excess = observed - means[kinds].sum(axis=1)
    spread = np.sqrt(variances[kinds].sum(axis=1))
    # Even with the thinnest tail, that of rare misses, z deviations have a chance of exp(-z^2).
    unremarkable = np.sqrt(-np.log(level)) * spread

    def p_value(window: int) -> float | None:
        if spread[window] == 0:
            return None
        if level < 1 and excess[window] < unremarkable[window]:
            return 1.0
        units = np.bincount(kinds[window], minlength=len(chances))
        return _upper_tail(
            chances[units > 0], scores[units > 0], units[units > 0], observed[window]
        )

    return [p_value(window) for window in range(len(kinds))]


def overlap_p_value(marked: Bools, drawn: Bools) -> float:
    """Fisher's test, one-sided: the chance of so many marks among units drawn at random."""
    chances = _hypergeometric(*(np.array([n]) for n in (len(marked), marked.sum(), drawn.sum())))
    return float(chances[(marked & drawn).sum() :].sum())


def _hypergeometric(total: Ints, marks: Ints, drawn: Ints) -> Floats:
    # A negative index lands in the infinite half, so that an impossible choice has no ways.
    most = int(total.max()) + 1
    log_factorial = np.concatenate([gammaln(np.arange(most) + 1), np.full(most, np.inf)])

    def log_choose(n: Ints, k: Ints) -> Floats:
        ways: Floats = log_factorial[n] - log_factorial[k] - log_factorial[n - k]
        return ways

    hits = np.arange(drawn.max() + 1)
    return np.exp(
        log_choose(marks, hits) + log_choose(total - marks, drawn - hits) - log_choose(total, drawn)
    )


def _scores(chances: Floats, statistic: Statistic) -> Ints:
    """What each number of marks adds to the statistic: whole numbers, from 0 for each kind."""
    possible = chances > 0
    hits = np.arange(chances.shape[1])
    if statistic == "surprise":
        scores = np.rint(-2 * np.log(np.where(possible, chances / chances.max(axis=1)[:, None], 1)))
    else:
        scores = np.where(possible, hits if statistic == "more" else -hits, np.inf)
    lowest = scores.min(axis=1, keepdims=True)
    return np.where(possible, scores - lowest, 0).astype(np.int64)


def _upper_tail(chances: Floats, scores: Ints, units: Ints, observed: int) -> float:
    """P(sum >= observed), where each kind is added as often as it has units."""
    ranges = scores.max(axis=1)
    mean = units @ (chances * scores).sum(axis=1)
    reach = _REACH * np.sqrt(units @ ranges**2)
    lowest, highest = max(0, int(mean - reach)), min(int(units @ ranges), int(mean + reach) + 1)
    if observed > highest:
        return SMALLEST_P
    size = 1 << (highest - lowest).bit_length()
    single = np.zeros((len(units), size))
    np.add.at(single, (np.arange(len(units))[:, None], scores % size), chances)
    summed = np.fft.irfft(np.prod(np.fft.rfft(single) ** units[:, None], axis=0), size)
    return float(np.clip(summed[np.arange(observed, highest + 1) % size].sum(), SMALLEST_P, 1))
