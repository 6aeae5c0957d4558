"""Stratified draws, and the weights that undo them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from judgekit.stats.bootstrap import Bools, Floats, Ints


@dataclass(frozen=True)
class Round:
    """One draw, with an entry for each item. Stratum 0 holds those that it could not reach."""

    stratum: Ints
    drawn: Bools
    chance: Floats | None = None
    """Of being drawn, where a stratum's share was itself left to chance."""


def allocate(sizes: Ints, taken: Ints, count: int) -> Ints:
    """Share `count` more labels so that each stratum's total follows the root of its size.

    Seats are given as by Adams's method, which serves every empty stratum first.
    """
    room = np.minimum(sizes - taken, count)
    stratum = np.repeat(np.arange(len(sizes)), room)
    held = taken[stratum] + np.arange(len(stratum)) - np.repeat(room.cumsum() - room, room)
    order = np.lexsort((-sizes[stratum], held / np.sqrt(sizes[stratum])))
    return np.bincount(stratum[order[:count]], minlength=len(sizes))


def draw(stratum: Ints, taken: Bools, count: int, rng: np.random.Generator) -> Ints:
    """The places of up to `count` items that are not yet taken, in random order."""
    sizes = np.bincount(stratum)
    quota = allocate(sizes, np.bincount(stratum[taken], minlength=len(sizes)), count)
    free = rng.permutation(np.flatnonzero(~taken))
    free = free[np.argsort(stratum[free], kind="stable")]
    rank = np.arange(len(free)) - np.searchsorted(stratum[free], stratum[free])
    return rng.permutation(free[rank < quota[stratum[free]]])


def label_weights(rounds: Sequence[Round], labelled: Bools) -> tuple[Floats, Bools]:
    """How many items each label stands for, and the items for which none can stand.

    Items that shared a stratum in every round had the same chances, so the labelled ones among
    them are a simple random sample of that cell, however many rounds and blank rows there were.
    While a cell is still without a label, the chances themselves are inverted instead.
    """
    cell = np.zeros(len(labelled), dtype=np.int64)
    chance = np.zeros(len(labelled))
    ever_drawn = np.zeros(len(labelled), dtype=np.bool_)
    for round_ in rounds:
        _, cell = np.unique(cell * (round_.stratum.max() + 1) + round_.stratum, return_inverse=True)
        filled = (labelled & round_.drawn).sum() / max(round_.drawn.sum(), 1)
        fixed = _share(round_.drawn, round_.stratum)
        chance += filled * (fixed if round_.chance is None else round_.chance)
        ever_drawn |= round_.drawn
    reached = np.any([round_.stratum > 0 for round_ in rounds], axis=0)
    chance += _share(labelled & ~ever_drawn, reached.astype(np.int64))

    share = _share(labelled, cell)
    if (share[chance > 0] == 0).any():
        share = np.minimum(chance, 1.0)
    return 1 / np.maximum(share, share[labelled].min()), chance == 0


def _share(marked: Bools, cell: Ints) -> Floats:
    """For each item, the share of its cell that is marked."""
    share: Floats = np.bincount(cell, marked)[cell] / np.bincount(cell)[cell]
    return share
