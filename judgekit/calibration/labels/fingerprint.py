"""Knowing a set of labelled items again, also after it has grown or moved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from judgekit.calibration.item_key import item_keys
from judgekit.calibration.outcome_codes import ABSENT, hash_ids
from judgekit.calibration.references import References
from judgekit.schema.base import digest
from judgekit.stats.bootstrap import Ints
from judgekit.store.migrations import earlier_sketch_texts

_SKETCH_SIZE = 32
# Sets are the same where enough of the ids recur, and nearly all of those with the same content.
_RECURRING_IDS = 0.25
_SAME_CONTENT = 0.8


@dataclass(frozen=True)
class LabelFingerprint:
    items: pd.DataFrame
    references: Sequence[References]
    rows: Ints
    """The labelled rows, in the order of `hashes`."""
    hashes: Ints
    """The hashes of their ids, sorted."""

    @property
    def digest(self) -> str:
        """Changes when an item is added, but not when a label is corrected."""
        return digest([len(self.hashes), int(np.bitwise_xor.reduce(self.hashes))])[:16]

    @cached_property
    def sketch(self) -> dict[int, int]:
        first = slice(_SKETCH_SIZE)
        return dict(zip(self.hashes[first].tolist(), self._content(self.rows[first]), strict=True))

    @property
    def label_sketches(self) -> list[dict[int, int]]:
        """For each criterion, its labels on a few items."""
        sketches = []
        for references in self.references:
            codes = references.code[self.rows]
            first = np.flatnonzero(codes != ABSENT)[:_SKETCH_SIZE]
            sketches.append(
                dict(zip(self.hashes[first].tolist(), codes[first].tolist(), strict=True))
            )
        return sketches

    @cached_property
    def has_text(self) -> bool:
        return bool(item_keys(self.items.iloc[self.rows[:_SKETCH_SIZE]]).any())

    def includes(self, sketch: Mapping[int, int]) -> bool:
        """Whether an earlier set, known by its sketch, was largely these same items."""
        rows, contents = self._recurring(sketch)
        if not len(rows):
            return False
        same = np.array(self._content(rows)) == contents
        if earlier := earlier_sketch_texts(self.items.iloc[rows]):
            same |= np.array(earlier) == contents
        return bool(same.mean() >= _SAME_CONTENT)

    def has_labels(self, sketch: Mapping[int, int]) -> bool:
        """Whether one of the criteria, under whatever name, largely has these labels."""
        rows, codes = self._recurring(sketch)
        return len(rows) > 0 and any(
            (each.code[rows] == codes).mean() >= _SAME_CONTENT for each in self.references
        )

    def _recurring(self, sketch: Mapping[int, int]) -> tuple[Ints, Ints]:
        """The rows with the sketch's ids and its entries for them; none, if too few recur."""
        ids, entries = (np.array(list(each), np.int64) for each in (sketch, sketch.values()))
        if not len(self.hashes):
            return self.rows, self.rows
        places = np.searchsorted(self.hashes, ids).clip(max=len(self.hashes) - 1)
        recurs = self.hashes[places] == ids
        recurs &= recurs.sum() >= _RECURRING_IDS * len(ids)
        return self.rows[places[recurs]], entries[recurs]

    def _content(self, rows: Ints) -> list[int]:
        """Ids such as 1, 2, 3 recur in unrelated sets; texts, or else labels, tell those apart."""
        if (keys := item_keys(self.items.iloc[rows])).any():
            return [key >> 32 for key in keys.tolist()]
        parts = [references.code[rows].tolist() for references in self.references]
        return [int(digest(list(map(str, row)))[:8], 16) for row in zip(*parts, strict=True)]


def fingerprint_labels(items: pd.DataFrame, references: Sequence[References]) -> LabelFingerprint:
    rows = np.flatnonzero(np.any([each.code != ABSENT for each in references], axis=0))
    hashes = hash_ids(items["id"].iloc[rows])
    order = np.argsort(hashes)
    return LabelFingerprint(items, references, rows[order], hashes[order])
