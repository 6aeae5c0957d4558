"""A dev/test split that keeps groups together."""

import numpy as np
import pandas as pd

from judgekit.calibration.coding import group_codes
from judgekit.schema.labels import Side
from judgekit.stats.leaning import Bools, Ints


def draw_split(items: pd.DataFrame, labelled: Bools, dev: float, seed: int) -> pd.Series:
    """`dev` or `test` for each item, whatever the order of rows. Any `split` it has stays.

    An item joins the side that its group is on already. The other groups are dealt out, those
    with labels apart from those without, so that both sides get their share of the labels.
    """
    items = items.sort_values("id")
    group, labelled = _groups(items), labelled[items.index]
    given = items.get("split", pd.Series(index=items.index, dtype="str"))
    given = given.fillna(given.groupby(group).transform("first"))

    sizes = np.bincount(group, given.isna()).astype(np.int64)
    has_labels = np.bincount(group, labelled) > 0
    in_dev = np.zeros(len(sizes), dtype=np.bool_)
    # The second word keeps this draw apart from others that were given the same seed.
    rng = np.random.default_rng([seed, 1])
    for kind in (has_labels, ~has_labels):
        dealt = rng.permutation(np.flatnonzero(kind & (sizes > 0)))
        in_dev[dealt[: _cut(sizes[dealt], dev)]] = True
    drawn = pd.Series(np.where(in_dev[group], "dev", "test"), items.index, dtype="str")
    return given.fillna(drawn).sort_index()


def count_side(items: pd.DataFrame, rows: Bools, labelled: Bools) -> Side:
    groups = len(np.unique(_groups(items)[rows]))
    return Side(items=int(rows.sum()), groups=groups, labelled=int((rows & labelled).sum()))


def _groups(items: pd.DataFrame) -> Ints:
    codes = group_codes(items)
    return np.arange(len(items)) if codes is None else codes


def _cut(sizes: Ints, share: float) -> int:
    """How many of the first groups come nearest to the share. Of several, each side gets one."""
    if len(sizes) < 2:
        return 0
    return 1 + int(np.abs(sizes.cumsum()[:-1] - share * sizes.sum()).argmin())
