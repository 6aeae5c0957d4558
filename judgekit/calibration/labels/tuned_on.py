"""Knowing again the items that a judge was tuned on: by their text, or without one by their id."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from judgekit.calibration.item_key import MAIN_TEXTS, Keys, text_columns, text_keys
from judgekit.calibration.outcome_codes import hash_ids
from judgekit.schema.errors import InputError
from judgekit.stats.bootstrap import Bools

_KEPT_BITS = np.uint64(2**48 - 1)


def item_digests(items: pd.DataFrame, shown: Sequence[str]) -> str:
    """Short words, from which no text can be read back. Two lists join with a space."""
    keys = np.unique(np.concatenate(_keys(items, shown)))
    return " ".join(f"{key:012x}" for key in keys.tolist())


def among_digests(items: pd.DataFrame, shown: Sequence[str], digests: str) -> Bools:
    """An item that has gained or lost a field is the same, if input and output can tell it."""
    if not digests.strip():
        return np.zeros(len(items), np.bool_)
    if stray := re.search(r"(?<!\S)(?![0-9a-f]{12}(?!\S))\S+", digests):
        raise InputError(f'fitted_on: "{stray[0][:40]}" is no digest of an item. Restore the file.')
    known = np.array([int(word, 16) for word in digests.split()], np.uint64)
    core, whole = _keys(items, shown)
    is_telling = pd.Series(whole).groupby(core).transform("nunique").to_numpy() == 1
    found: Bools = np.isin(whole, known) | (is_telling & np.isin(core, known))
    return found


def has_text(items: pd.DataFrame, shown: Sequence[str]) -> Bools:
    asked, answers = text_columns(items, shown)
    return items[[*asked, *answers]].notna().any(axis=1).to_numpy(np.bool_)


def _keys(items: pd.DataFrame, shown: Sequence[str]) -> tuple[Keys, Keys]:
    """Two hashes for each item: of its input and output, and of all its texts."""
    asked, answers = text_columns(items, shown)
    core = text_keys(items, MAIN_TEXTS)
    whole = core + text_keys(items, [name for name in (*asked, *answers) if name not in MAIN_TEXTS])
    whole = np.where(whole == 0, hash_ids(items["id"]).astype(np.uint64), whole)
    return np.where(core == 0, whole, core) & _KEPT_BITS, whole & _KEPT_BITS
