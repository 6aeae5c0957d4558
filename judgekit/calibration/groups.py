"""Which items are one piece of evidence: copies of an item, and outputs for one input."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from judgekit.calibration.item_key import Keys, TextHashes, text_columns
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import count, listed
from judgekit.stats.bootstrap import Bools, Design, Floats, Ints

# An input on more than this share of the items may be an instruction, so its context counts too.
RARE_INPUT = 0.1
# On more than this share, with its context, it is one.
COMMON_INPUT = 1 / 3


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
    def findings(self) -> tuple[Finding, ...]:
        """How the items were grouped, if any were."""
        sizes = self.design().group_sizes
        if sizes is None or not self.by:
            return ()
        groups = count(len(sizes), "group")
        message = f"The {sizes.sum():,} items count as {groups}, by {listed(self.by)}."
        return (Finding.note("grouped", message, groups=len(sizes)),)


def find_groups(
    items: pd.DataFrame, shown: Sequence[str] = (), labels: pd.DataFrame | None = None
) -> Grouping:
    """Items are grouped by their `group`, or without one by their input. Copies always are.

    `shown` has the fields that the rubric shows. The order of the rows does not matter.
    Equal outputs with no input are no copies where their `labels` conflict.
    """
    given = pd.factorize(items.get("group", pd.Series(index=items.index)), sort=True)[0]
    texts = TextHashes(items)
    copies = _copies(texts, shown)
    if copies is not None and labels is not None:
        copies = _without_conflicts(copies, items, shown, labels)
    inputs = _shared_inputs(texts, shown, given < 0, copies)
    links = {'the column "group"': given, "shared input": inputs, "identical text": copies}
    groups, by = None, []
    for name, link in links.items():
        if link is not None and (link >= 0).any():
            before = len(items) if groups is None else groups.max() + 1
            groups = _joined(_numbered(link, items["id"]) if groups is None else groups, link)
            by += [name] if groups.max() + 1 < before or link is copies else []
    return Grouping(groups, None if copies is None else _numbered(copies, items["id"]), tuple(by))


def stored_groups(rows: pd.DataFrame) -> Grouping:
    """The grouping that a run stored in the columns `cluster` and `copy` of its rows."""
    groups, copies = (
        _numbered(rows[name].fillna(-1).to_numpy(np.int64), rows["id"]) if name in rows else None
        for name in ("cluster", "copy")
    )
    return Grouping(groups, copies)


def _copies(texts: TextHashes, shown: Sequence[str]) -> Ints | None:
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


def _without_conflicts(
    copies: Ints, items: pd.DataFrame, shown: Sequence[str], labels: pd.DataFrame
) -> Ints | None:
    """Raters who told equal outputs apart saw something that the table lacks, such as an input."""
    is_bare = (copies >= 0) & items[text_columns(items, shown)[0]].isna().all(axis=1).to_numpy()
    if not is_bare.any():
        return copies
    sets = pd.Series(copies[is_bare], items["id"][is_bare].to_numpy())
    rated = labels[["id", "criterion", "label"]].astype("str")
    rated = rated.assign(copy=rated["id"].map(sets)).dropna(subset="copy")
    # Two items conflict where no rater gave them the same label.
    of_set = rated.groupby(["copy", "criterion"])["id"].nunique()
    of_label = rated.groupby(["copy", "criterion", "label"])["id"].nunique()
    conflicts = of_label.groupby(["copy", "criterion"]).max() < of_set
    parted = np.isin(copies, conflicts[conflicts].index.get_level_values("copy"))
    # Where that is the rule, the outputs whose labels happen to agree are no copies either.
    if 2 * parted.sum() > is_bare.sum():
        parted = is_bare
    copies = np.where(parted, -1, copies)
    return copies if (copies >= 0).any() else None


def _shared_inputs(
    texts: TextHashes, shown: Sequence[str], ungrouped: Bools, copies: Ints | None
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
    for columns, most in ((question, RARE_INPUT), (material, COMMON_INPUT)):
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
    """The link's numbers, and a number of its own for each row that has none."""
    numbers, alone = link.astype(np.int64), link < 0
    numbers[alone] = link.max(initial=-1) + 1 + pd.factorize(ids[alone], sort=True)[0]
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
