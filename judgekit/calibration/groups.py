"""Which items are one piece of evidence: copies of an item, and outputs for one input."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from judgekit.schema.phrases import count, listed
from judgekit.schema.tables import TEXT_COLUMNS, fields_in_order
from judgekit.stats.bootstrap import Bools, Design, Floats, Ints

Keys = NDArray[np.uint64]

# An input on more than this share of the items may be an instruction, so its context counts too.
RARE_INPUT = 0.1
# On more than this share, with its context, it is one.
_COMMON_INPUT = 1 / 3
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Grouping:
    """Each array has a number for each item, or is `None` where every item stands alone."""

    groups: Ints | None = None
    copies: Ints | None = None
    """Equal for items with the same texts, which are always in one group."""
    by: tuple[str, ...] = ()
    """What joined the items, in words."""

    def __getitem__(self, rows: NDArray[Any]) -> "Grouping":
        design = self.design()[rows]
        return Grouping(design.groups, design.copies, self.by)

    def design(self, weights: Floats | None = None) -> Design:
        return Design(self.groups, weights, copies=self.copies)

    def numbers(self, items: int) -> Ints:
        return self.design().numbers(items)

    @property
    def notes(self) -> tuple[str, ...]:
        """How the items were grouped, if any were."""
        sizes = self.design().group_sizes
        if sizes is None or not self.by:
            return ()
        groups = count(len(sizes), "group")
        return (f"The {sizes.sum():,} items count as {groups}, by {listed(self.by)}.",)


def find_groups(items: pd.DataFrame, shown: Sequence[str] = ()) -> Grouping:
    """Items are grouped by their `group`, or without one by their input. Copies always are.

    `shown` has the fields that the rubric shows. The order of the rows does not matter.
    """
    given = pd.factorize(items.get("group", pd.Series(index=items.index)), sort=True)[0]
    texts = _Texts(items)
    copies = _copies(texts, shown)
    inputs = _shared_inputs(texts, shown, given < 0, copies)
    links = {'the column "group"': given, "shared input": inputs, "identical text": copies}
    groups, by = None, []
    for name, link in links.items():
        if link is not None and (link >= 0).any():
            before = len(items) if groups is None else groups.max() + 1
            groups = _joined(_numbered(link, items["id"]) if groups is None else groups, link)
            by += [name] * bool(groups.max() + 1 < before or link is copies)
    return Grouping(groups, None if copies is None else _numbered(copies, items["id"]), tuple(by))


def stored_groups(rows: pd.DataFrame) -> Grouping:
    """From a run's rows, which have no text, but the numbers that it gave: `cluster` and `copy`."""
    groups, copies = (
        _numbered(rows[name].fillna(-1).to_numpy(np.int64), rows["id"]) if name in rows else None
        for name in ("cluster", "copy")
    )
    return Grouping(groups, copies)


def text_keys(items: pd.DataFrame, columns: Sequence[str]) -> Keys:
    """A hash of each item's texts, whatever their spacing, case and order; 0 where it has none."""
    return _Texts(items).keys(columns, np.arange(len(items)))


def text_columns(items: pd.DataFrame, shown: Sequence[str]) -> tuple[list[str], list[str]]:
    """Those that say what was asked, and those that hold the answer."""
    names = [name for name in dict.fromkeys([*TEXT_COLUMNS, *shown]) if name in items]
    asked_for = {name: name for name in shown}
    if asked_for and not any(name.startswith("output") for name in shown):
        answers = [name for name in names if name in shown]  # such as a rubric for prompts
    else:
        sides = fields_in_order(asked_for, "ba")
        answers = [n for n in names if n.startswith("output") or sides.get(n, n) != n]
    return [name for name in names if name not in answers], answers


class _Texts:
    """Hashes each text once at most, and a few at a time, so that they are never held twice."""

    def __init__(self, items: pd.DataFrame) -> None:
        self.items = items
        self._known: dict[str, tuple[Keys, Bools]] = {}

    def keys(self, columns: Sequence[str], rows: Ints) -> Keys:
        keys = np.zeros(len(rows), np.uint64)
        for column in (column for column in columns if column in self.items):
            name = column[:-2] if column.endswith(("_a", "_b")) else column
            salt = pd.util.hash_array(np.array([name], object))[0] | np.uint64(1)
            keys += self._hashes(column, rows) * salt
        return keys

    def _hashes(self, column: str, rows: Ints) -> Keys:
        texts = self.items[column]
        blank = np.zeros(len(texts), np.uint64), np.zeros(len(texts), np.bool_)
        hashes, done = self._known.setdefault(column, blank)
        wanted = np.zeros(len(texts), np.bool_)
        wanted[rows] = ~done[rows]
        for start in np.unique(np.flatnonzero(wanted) // _ROWS_AT_ONCE) * _ROWS_AT_ONCE:
            part = slice(start, start + _ROWS_AT_ONCE)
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


def _copies(texts: _Texts, shown: Sequence[str]) -> Ints | None:
    """Text by text, looking only at the rows that could still be copies."""
    items = texts.items
    asked, answers = text_columns(items, shown)
    rows = np.flatnonzero(items[answers].notna().any(axis=1))
    keys = np.zeros(len(items), np.uint64)
    for columns in (asked[:1], answers, asked[1:]):
        keys[rows] += texts.keys(columns, rows)
        if columns:
            rows = rows[pd.Series(keys[rows]).duplicated(keep=False).to_numpy()]
    return _link(keys, rows) if len(rows) else None


def _shared_inputs(
    texts: _Texts, shown: Sequence[str], ungrouped: Bools, copies: Ints | None
) -> Ints | None:
    """An instruction for many items joins none of them. Its share is of the distinct items."""
    items = texts.items
    asked, rows = text_columns(items, shown)[0], np.flatnonzero(ungrouped)
    counts = np.ones(len(items), np.bool_)
    if copies is not None:
        counts = (copies < 0) | ~pd.Series(copies).duplicated().to_numpy()
    keys, joined = np.zeros(len(items), np.uint64), np.zeros(len(items), np.bool_)
    question = [name for name in asked if name == "input"]
    material = [name for name in asked if name not in ("input", "reference")]
    for columns, most in ((question, RARE_INPUT), (material, _COMMON_INPUT)):
        keys[rows] += texts.keys(columns, rows)
        same = pd.factorize(keys[rows])[0]
        size = np.bincount(same, counts[rows])[same]
        settled = (keys[rows] != 0) & (size <= most * counts.sum())
        joined[rows] = settled & (size > 1)
        rows = rows[~settled]
    return _link(keys, np.flatnonzero(joined)) if joined.any() else None


def _link(keys: Keys, rows: Ints) -> Ints:
    """A number for each key of these rows, and -1 for other rows."""
    link = np.full(len(keys), -1)
    link[rows] = np.unique(keys[rows], return_inverse=True)[1]
    return link


def _numbered(link: Ints, ids: pd.Series) -> Ints:
    """With a number of its own for each row that has none."""
    numbers, alone = link.astype(np.int64), link < 0
    numbers[alone] = link.max() + 1 + pd.factorize(ids[alone], sort=True)[0]
    return numbers


def _joined(groups: Ints, link: Ints) -> Ints:
    """Groups that a link reaches across become one."""
    linked = link >= 0
    pairs = pd.DataFrame({"group": groups[linked], "link": link[linked]})
    first = pairs.groupby("link")["group"].transform("min").to_numpy()
    if (first == groups[linked]).all():
        return groups
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edges = np.ones(len(first), np.bool_), (first, groups[linked])
    merged = connected_components(coo_array(edges, (groups.max() + 1,) * 2), directed=False)[1]
    return np.asarray(merged, np.int64)[groups]
