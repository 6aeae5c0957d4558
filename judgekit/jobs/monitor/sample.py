"""`--sample`: the items of each day that are judged and counted."""

import numpy as np
import pandas as pd

from judgekit.jobs.monitor.rows import days_of
from judgekit.stats.bootstrap import Bools


def in_sample(rows: pd.DataFrame, size: int | None, seed: int) -> Bools:
    """The rows of each day's `size` items with the lowest lots.

    A lot comes from the id alone. So a late trace has the same chance as the rest, and the sample
    is the same in whatever order and however many files the day arrives.
    """
    drawn = np.ones(len(rows), dtype=bool)
    if size is None:
        return drawn
    salt = np.random.default_rng(seed).integers(2**63, dtype=np.uint64)
    for places in map(np.asarray, rows.groupby(days_of(rows)).indices.values()):
        if len(places) > size:
            ids = rows["id"].iloc[places[0] : places[-1] + 1].iloc[places - places[0]]
            hashes = pd.util.hash_array(ids.to_numpy(object), categorize=False)
            lots = pd.util.hash_array(hashes ^ salt)
            drawn[places] = lots <= np.unique(lots)[:size][-1]
    return drawn
