"""When two items are the same text: whatever their spacing, line ends, case and Unicode form.

Groups, copies, the ledger, dev items and comparisons of runs all ask here. Only an audit's anchors
are held to their exact text, since the judge must see the very same prompt.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from judgekit.schema.tables import TEXT_COLUMNS, fields_in_order
from judgekit.stats.bootstrap import Bools, Ints

Keys = NDArray[np.uint64]

ITEM_KEY = "item_key"
"""The column, in a run's rows."""
MAIN_TEXTS = ("input", "output", "output_a", "output_b")
_BYTES_AT_ONCE = 2**20


def item_keys(items: pd.DataFrame, shown: Sequence[str] = ()) -> Keys:
    """A hash of each item's input and outputs, or else of its other texts; 0 where it has none.

    So an item stays the same when its dataset gains a column, such as `reference`.
    """
    keys = text_keys(items, MAIN_TEXTS)
    if not keys.all():
        asked, answers = text_columns(items, shown)
        keys = np.where(keys == 0, text_keys(items, [*asked, *answers]), keys)
    return keys


def key_columns(items: pd.DataFrame, shown: Sequence[str] = ()) -> dict[str, pd.Series]:
    """What a run's rows keep of the texts: the item key, and one for each text that it leaves out.

    The item key is the same with a pair's sides swapped, so `output_a` has its own too.
    """
    others = (name for names in text_columns(items, shown) for name in names)
    columns = {ITEM_KEY: item_keys(items, shown)} | {
        f"{ITEM_KEY}:{name}": text_keys(items, [name])
        for name in others
        if name == "output_a" or name not in MAIN_TEXTS
    }
    return {
        name: pd.Series(
            [f"{key:016x}" if key else None for key in keys.tolist()], items.index, "str"
        )
        for name, keys in columns.items()
        if keys.any()
    }


def text_keys(items: pd.DataFrame, columns: Sequence[str]) -> Keys:
    """A hash of each item's texts, whatever their spacing, case and order; 0 where it has none."""
    return TextHashes(items).keys(columns, np.arange(len(items)))


def text_columns(items: pd.DataFrame, shown: Sequence[str]) -> tuple[list[str], list[str]]:
    """The text columns that say what was asked, and those that hold the answer."""
    names = [name for name in dict.fromkeys([*TEXT_COLUMNS, *shown]) if name in items]
    asked_for = {name: name for name in shown}
    if asked_for and not any(name.startswith("output") for name in shown):
        answers = [name for name in names if name in shown]  # such as a rubric for prompts
    else:
        sides = fields_in_order(asked_for, "ba")
        answers = [n for n in names if n.startswith("output") or sides.get(n, n) != n]
    return [name for name in names if name not in answers], answers


class TextHashes:
    """Hashes each text once at most, and a few at a time, so that they are never held twice."""

    def __init__(self, items: pd.DataFrame) -> None:
        self.items = items
        self._known: dict[str, tuple[Keys, Bools]] = {}

    def keys(self, columns: Sequence[str], rows: Ints) -> Keys:
        keys = np.zeros(len(rows), np.uint64)
        for column in (column for column in columns if column in self.items):
            name = column[:-2] if column.endswith(("_a", "_b")) else column
            salt = pd.util.hash_array(np.array([name], object), categorize=False)[0] | np.uint64(1)
            keys += self._hashes(column, rows) * salt
        return keys

    def _hashes(self, column: str, rows: Ints) -> Keys:
        texts = self.items[column]
        blank = np.zeros(len(texts), np.uint64), np.zeros(len(texts), np.bool_)
        hashes, done = self._known.setdefault(column, blank)
        wanted = np.zeros(len(texts), np.bool_)
        wanted[rows] = ~done[rows]
        step = _BYTES_AT_ONCE * len(texts) // (texts.nbytes + 1) + 1
        for start in np.unique(np.flatnonzero(wanted) // step) * step:
            part = slice(start, start + step)
            hashes[part][wanted[part]] = _hashed(texts.iloc[part][wanted[part]])
        done |= wanted
        return hashes[rows]


def _hashed(texts: pd.Series) -> Keys:
    numbers, distinct = pd.factorize(texts.astype("str").fillna(""))
    # Not cast to plain strings: pyarrow's kernels read garbage from a slice that was cast.
    part = pa.array(distinct, pa.large_string())
    if not pc.all(pc.string_is_ascii(part)).as_py():
        part = pc.utf8_lower(pc.utf8_normalize(part, "NFKD"))
    words = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(pc.ascii_lower(part)))
    plain = np.asarray(pc.binary_join(words, pa.scalar(" ", pa.large_string())), object)
    return np.where(plain == "", 0, pd.util.hash_array(plain, categorize=False))[numbers]
