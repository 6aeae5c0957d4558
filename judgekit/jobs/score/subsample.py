"""Judging a random part of a file: which items, and how many would do."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from math import ceil, floor, log10, sqrt

import numpy as np
import pandas as pd

from judgekit.calibration.questions import question_keys
from judgekit.jobs.score.correction.error_rates import ErrorRates
from judgekit.jobs.score.correction.scored_items import Systems
from judgekit.schema.errors import InputError
from judgekit.stats.bootstrap import Bools, Floats, Ints

NEARLY = 1.1
"""A sample does nearly as well where its interval is at most this many times as wide."""
_Z = 1.96


@dataclass(frozen=True)
class Draw:
    drawn: Bools
    extra: Bools
    """Labelled items that were not drawn. They are judged too, and stand for no others."""
    reach: float
    """The last lot that was drawn."""


def draw_lots(rows: pd.DataFrame, groups: Ints | None, seed: int) -> Floats:
    """A number in [0, 1) for each item, the same within a group.

    It comes from the item's prompt, so that two releases draw the same ones in any order of rows.
    """
    groups = np.arange(len(rows)) if groups is None else np.unique(groups, return_inverse=True)[1]
    keys = question_keys(rows)
    texts = [keys[name].mask(keys[name] == "", keys["id"]) for name in ("first", "context")]
    known = [keys[name].nunique() > 1 for name in ("first", "context")]
    for key in (*compress(texts, known), rows["id"]):
        hashes = pd.util.hash_array(key.to_numpy(object), categorize=False)
        least = np.full(groups.max() + 1, np.iinfo(np.uint64).max)
        np.minimum.at(least, groups, hashes)
        if len(np.unique(least)) == len(least):
            break
    # Hashed again, since a large group's least hash is smaller.
    salt = np.random.default_rng(seed).integers(2**63, dtype=np.uint64)
    lots: Floats = pd.util.hash_array(least ^ salt)[groups] / 2.0**64
    return lots


def draw_subsample(
    lots: Floats, size: int, systems: Systems, labelled: Bools, reach: float = 0.0
) -> Draw:
    """The lowest lots, up to `size` items or else to `reach`, and one group of every system."""
    reach = max(reach, float(np.sort(lots)[min(size, len(lots)) - 1]))
    drawn, added = lots <= reach, 0
    for rows in map(systems.rows, range(len(systems.names))):
        if rows.any() and not (rows & drawn).any():
            drawn |= lots == lots[rows].min()
            added += 1
    # The items that were added lean the overall score, by at most a part of its own noise.
    if added > max(1, sqrt(size) / 4):
        raise InputError(
            f"--sample {size}: so few items would miss {added} of the {len(systems.names)} "
            "systems. Take a larger sample, or leave the small systems out of the file."
        )
    spare = np.flatnonzero(labelled & ~drawn)
    room = max(size - int((labelled & drawn).sum()), 0)
    extra = np.zeros(len(lots), dtype=bool)
    extra[spare[np.argsort(lots[spare], kind="stable")[:room]]] = True
    return Draw(drawn, extra, reach)


def noise_of_rates(rates: ErrorRates, pass_rate: float) -> float:
    """The variance that uncertain error rates leave, in units of one verdict's."""
    tpr, fpr = (((rate.high - rate.low) / (2 * _Z)) ** 2 for rate in (rates.tpr, rates.fpr))
    seen = pass_rate * rates.tpr.value + (1 - pass_rate) * rates.fpr.value
    return (pass_rate**2 * tpr + (1 - pass_rate) ** 2 * fpr) / max(seen * (1 - seen), 1e-9)


def noise_of_labels(labels: int, kappa: float) -> float:
    """The same for labels, where verdicts explain about `kappa` squared of their variance."""
    return (1 - kappa**2) / (labels * max(kappa**2, 0.25))


def enough_groups(noises: Sequence[float], groups: int) -> int:
    """The sample that widens no corrected score's interval beyond `NEARLY`, in two digits."""
    noise = min(noises)
    size = 1 / (NEARLY**2 * (noise + 1 / groups) - noise)
    step: int = 10 ** max(floor(log10(size)) - 1, 0)
    return ceil(size / step) * step
