"""Which row of one run is which row of another.

Two judges are compared on the same items; `questions.py` pairs two releases. Ids only decide among
equal texts, or where there are no texts.
"""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
import pandas as pd

from judgekit.calibration.item_key import ITEM_KEY
from judgekit.calibration.outcome_codes import ABSENT
from judgekit.stats.bootstrap import Ints

# Of the disagreement between two unrelated sets of labels, this share at most is left in one set
# that was labelled again.
_MOST_RELABELLED = 0.5


def pair(old: pd.DataFrame, new: pd.DataFrame, rounds: Iterable[Sequence[str]]) -> Ints:
    """For each old row, the place of its partner among the new, or `ABSENT`. None has two.

    Each round pairs the rows that are left and are equal in its columns, in the order of their ids.
    """
    left = [rows["id"].array.argsort(kind="stable") for rows in (old, new)]
    partner = np.full(len(old), ABSENT)

    @cache
    def codes(field: str) -> Ints:
        numbers: Ints = pd.factorize(pd.concat([old[field], new[field]]))[0] + 1
        return numbers

    for fields in dict.fromkeys(tuple(each) for each in rounds if each):
        if not (len(left[0]) and len(left[1])):
            break
        keys = np.split(combine_codes(*map(codes, fields)), [len(old)])
        before, after = (
            key[rows] * (len(old) + len(new)) + _turns(key[rows])
            for key, rows in zip(keys, left, strict=True)
        )
        _, then, now = np.intersect1d(before, after, assume_unique=True, return_indices=True)
        partner[left[0][then]] = left[1][now]
        left = [np.delete(left[0], then), np.delete(left[1], now)]
    return partner


def combine_codes(*columns: Ints) -> Ints:
    """One number for each distinct row of these columns, none of which is below zero."""
    codes = np.zeros(len(columns[0]), dtype=np.int64)
    for column in columns:
        codes = pd.factorize(codes * (column.max(initial=0) + 1) + column)[0]
    return codes


def _turns(keys: Ints) -> Ints:
    """How many equal keys come before each."""
    order, turns = np.argsort(keys, kind="stable"), np.empty(len(keys), dtype=np.int64)
    turns[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return turns


def pair_items(old: pd.DataFrame, new: pd.DataFrame) -> dict[str, str]:
    """For the id of each old item that is among the new, its id there.

    Both are tables of references: `id`, `criterion`, `label`, and the columns of `key_columns`.
    Without texts, the labels must show that equal ids are the same items.
    """
    keys = [name for name in map(str, old) if name.startswith(ITEM_KEY) and name in new]
    if not keys and not _labelled_alike(old, new):
        return {}
    before, after = (rows.drop_duplicates("id")[["id", *keys]].astype("str") for rows in (old, new))
    for side in (before, after) if ITEM_KEY in keys else ():
        side[ITEM_KEY] = side[ITEM_KEY].fillna(side["id"])
    partner = pair(before.fillna(""), after.fillna(""), [(*keys, "id"), keys])
    met = partner != ABSENT
    return dict(zip(before["id"][met], after["id"].iloc[partner[met]], strict=True))


def _labelled_alike(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    columns = ["id", "criterion", "label"]
    both = old[columns].astype("str").merge(new[columns].astype("str"), on=columns[:2])
    shares = (both.value_counts(["criterion", f"label_{side}"]) / len(both) for side in "xy")
    then, now = (each.rename_axis(columns[1:]) for each in shares)
    by_chance = 1 - (then * now / then.groupby("criterion").transform("sum")).sum()
    differing = (both["label_x"] != both["label_y"]).mean()
    return bool(differing == 0 or differing <= _MOST_RELABELLED * by_chance)


def join_groups(old: Ints, new: Ints, links: tuple[Ints, Ints]) -> tuple[Ints, Ints]:
    """Both sides' groups under one numbering, in which linked rows share a group.

    A link has two places among the old rows followed by the new.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    old = np.unique(old, return_inverse=True)[1]
    new = np.unique(new, return_inverse=True)[1] + len(old)
    both = np.concatenate([old, new])
    edges = np.ones(len(links[0])), (both[links[0]], both[links[1]])
    graph = coo_array(edges, shape=(len(both), len(both)))
    joined = connected_components(graph, directed=False)[1].astype(np.int64)
    return joined[old], joined[new]
