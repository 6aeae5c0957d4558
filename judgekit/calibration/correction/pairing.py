"""Which item of a new release answers the same question as which of the old one."""

import numpy as np
import pandas as pd

from judgekit.calibration.groups import RARE_INPUT
from judgekit.calibration.outcome_codes import ABSENT
from judgekit.schema.text_digest import TEXT_DIGEST
from judgekit.stats.bootstrap import Ints


def question_keys(rows: pd.DataFrame) -> pd.DataFrame:
    """Each row's `id`, and the digests of its `input` and `context` where those tell rows apart."""
    # A spreadsheet drops the zeros of 007, and may keep the apostrophe that shields a formula.
    keys = {"id": rows["id"].astype("str").str.replace(r"^'|^0+(?=\d+$)", "", regex=True)}
    for field in ("input", "context") if TEXT_DIGEST in rows else ():
        digests = rows[TEXT_DIGEST].astype("str").str.extract(rf"(?:^| ){field}:(\w+)")[0]
        if digests.notna().any() and (len(rows) == 1 or digests.nunique(dropna=False) > 1):
            keys[field] = digests.fillna(keys["id"])
    return pd.DataFrame(keys).reset_index(drop=True)


def pair_items(old: pd.DataFrame, new: pd.DataFrame) -> Ints:
    """For each old row, the place of its partner among the new, or `ABSENT`.

    Rows pair by input, and by id only where they have none. Among rows with one input, those with
    the same context and id come first. No row has two partners.
    """
    sides = [question_keys(rows).sort_values("id", kind="stable") for rows in (old, new)]
    texts = [field for field in ("input", "context") if all(field in side for side in sides)]
    if len(texts) == 2:
        _tell_instructions_apart(sides)
    rounds = [(*texts, "id"), texts, (*texts[:1], "id"), texts[:1]]
    partner = np.full(len(old), ABSENT)
    for fields in map(list, dict.fromkeys(tuple(each) for each in rounds if each)):
        before, after = (
            side[fields].assign(turn=side.groupby(fields).cumcount(), row=side.index)
            for side in sides
        )
        met = before.merge(after, on=[*fields, "turn"])
        partner[met["row_x"]] = met["row_y"]
        sides = [sides[0].drop(met["row_x"]), sides[1].drop(met["row_y"])]
    return partner


def _tell_instructions_apart(sides: list[pd.DataFrame]) -> None:
    """An input that many rows share is an instruction, and their context is the question."""
    counts = (side["input"].value_counts() for side in sides)
    common = pd.concat([each[each > max(1, RARE_INPUT * each.sum())] for each in counts]).index
    for side in sides:
        side["input"] += side["context"].where(side["input"].isin(common), "")


def join_groups(old: Ints, new: Ints, partner: Ints) -> tuple[Ints, Ints]:
    """Both sides' groups under one numbering, in which partners share a group."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    old = np.unique(old, return_inverse=True)[1]
    new = np.unique(new, return_inverse=True)[1] + len(old)
    met, size = partner != ABSENT, len(old) + len(new)
    links = coo_array((np.ones(met.sum()), (old[met], new[partner[met]])), shape=(size, size))
    joined = connected_components(links, directed=False)[1].astype(np.int64)
    return joined[old], joined[new]
