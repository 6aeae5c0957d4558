"""Whether the labelled items of a scored run can be the random sample that they are taken for."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import bdtr

from judgekit.calibration.outcome_codes import outcomes
from judgekit.calibration.slices import NO_VALUE
from judgekit.jobs.score.correction.scored_items import ScoredItems
from judgekit.report.text import percent
from judgekit.schema.findings import Finding
from judgekit.schema.tables import SPECIAL_COLUMNS, SYSTEM_COLUMNS
from judgekit.stats.bootstrap import Floats, Ints, generator

# Random samples are doubted this often, for each thing that is looked at.
_FALSE_DOUBT = 0.001
_LEAST_SKEW = 0.05
_LEAST_SKEW_OF_A_WORD = 0.15
_MOST_VALUES, _LONGEST_VALUE = 100, 80
_MOST_READ, _LONGEST_READ = 2000, 500
# One run of a prompt is as good a sample as another.
_NUMBERS_RUNS = ("run", "run_id", "repeat", "epoch", "trial", "attempt", "sample", "seed")
_UNMARKED = {NO_VALUE, "false", "no", "0"}
_INSTEAD = "Label a random sample in their place, from `judgekit labels sample`."


@dataclass(frozen=True)
class _Shares:
    """Each item's share of the labels, and of the items that those stand for."""

    of_labels: Floats
    of_items: Floats
    size: float
    """How many independent labels they are worth."""
    alpha: float

    @classmethod
    def of(cls, scored: ScoredItems, weights: Floats, looks: int) -> Self | None:
        """Items without a verdict are left out: people are asked to label them all."""
        labels, items = weights * scored.answered, scored.sampled * scored.answered
        if not (labels.any() and items.any()):
            return None
        labels = labels / labels.sum()
        # Labels in one group may all be of a kind, so that the group counts once.
        size = 1 / (np.bincount(scored.groups, labels) ** 2).sum()
        if scored.extra is not None:
            size = 1 / (1 / size + 1 / len(np.unique(scored.groups[scored.sampled])))
        return cls(labels, items / items.sum(), size, _FALSE_DOUBT / looks)

    def skews(self, seen: Floats, expected: Floats, size: float) -> Floats:
        """How far each kind's share of the labels is off. Zero where chance explains it."""
        total, expected = max(round(size), 1), expected.clip(0, 1)
        hits = np.round(seen * total)
        tail = np.minimum(bdtr(hits, total, expected), bdtr(total - hits, total, 1 - expected))
        return np.where(tail < self.alpha / (2 * len(seen)), np.abs(seen - expected), 0.0)

    def lopsided(self, kinds: Ints, names: list[str]) -> str | None:
        seen, expected = (
            np.bincount(kinds, each).astype(np.float64) for each in (self.of_labels, self.of_items)
        )
        skews = self.skews(seen, expected, self.size)
        if max(skews[seen > expected].sum(), skews[seen < expected].sum()) < _LEAST_SKEW:
            return None
        kind = np.argmax(skews + 1e-9 * (seen < expected))
        return _not_random(seen[kind], names[kind], expected[kind])


def doubt_sampling(scored: ScoredItems, items: pd.DataFrame, looks: int = 1) -> Finding | None:
    """A warning where the labelled items plainly are not the sample that was declared.

    `items` has a row for each. So many `looks` share the chance of a false doubt.
    """
    if scored.sampling == "by-label" or not scored.has_sample or scored.labelled.all():
        return None
    given = 1.0 if scored.design.weights is None else scored.design.weights
    plain = _Shares.of(scored, np.where(scored.labelled, given, 0.0), looks)
    names = [f"the verdict {name}" for name in outcomes(scored.criterion)]
    if scored.sampling == "random" and plain and (skew := plain.lopsided(scored.verdict, names)):
        return Finding.warning(
            "labels_not_random",
            f"{skew} If they were picked by verdict or by human label, say so with --sampling; "
            "otherwise the corrected score cannot be trusted.",
        )
    if (shares := _Shares.of(scored, scored.label_weights, looks)) is None:
        return None
    for name, column in _columns(items, scored):
        if skew := _by_column(shares, column, f"the {name}"):
            return Finding.warning("labels_not_random", f"{skew} {_INSTEAD}", column=name)
    if "input" in items and (skew := _by_wording(shares, items["input"])):
        return Finding.warning("labels_not_random", f"{skew} {_INSTEAD}", column="input")
    return None


def doubt_overall(scored: ScoredItems, systems: pd.Series) -> Finding | None:
    """A warning where some system has more than its share of the labels."""
    if scored.sampling == "by-label" or not scored.has_sample:
        return None
    shares = _Shares.of(scored, scored.label_weights, 1)
    if shares and (
        skew := _by_column(shares, systems.astype("str").fillna(NO_VALUE), "the system")
    ):
        message = f"{skew} Rely on each system's own score, or label a random sample of them all."
        return Finding.warning("labels_favour_a_system", message)
    return None


def _columns(items: pd.DataFrame, scored: ScoredItems) -> Iterator[tuple[str, pd.Series]]:
    """The columns that sort the items into kinds, as a topic or a language does."""
    others = ["id", "input", *SPECIAL_COLUMNS, *SYSTEM_COLUMNS, *_NUMBERS_RUNS]
    for name in items.columns.difference(others, sort=False):
        column = items[name].astype("str").fillna(NO_VALUE)
        values = column.unique()
        if not 1 < len(values) <= _MOST_VALUES or max(map(len, values)) > _LONGEST_VALUE:
            continue
        # One that is blank wherever there is no label, such as a note, came of the labelling.
        if not {value.casefold() for value in column[~scored.labelled].unique()} <= _UNMARKED:
            yield name, column


def _by_column(shares: _Shares, column: pd.Series, noun: str) -> str | None:
    codes, values = pd.factorize(column)
    return shares.lopsided(codes.astype(np.int64), [f"{noun} {value}" for value in values])


def _by_wording(shares: _Shares, inputs: pd.Series) -> str | None:
    """Topics that no column names still show in the words. The word is item text, and not told."""
    sides = shares.of_labels, shares.of_items
    read = [generator().permutation(np.flatnonzero(side))[:_MOST_READ] for side in sides]
    found = []
    for side, rows in zip(sides, read, strict=True):
        texts = inputs.iloc[rows].fillna("").str[:_LONGEST_READ].str.lower()
        words = pd.Series([{*each} for each in texts.str.findall(r"[^\W\d_]{2,}")]).explode()
        weights = side[rows] / side[rows].sum()
        found.append(pd.Series(weights[words.index]).groupby(words.to_numpy()).sum())
    table = pd.concat(found, axis=1).fillna(0).to_numpy(float)
    seen, expected = table[table.max(axis=1, initial=0) >= _LEAST_SKEW_OF_A_WORD].T
    if not len(seen):
        return None
    unread = sum(len(rows) < np.count_nonzero(side) for side, rows in zip(sides, read, strict=True))
    skews = shares.skews(seen, expected, 1 / (1 / shares.size + unread / _MOST_READ))
    if skews[word := skews.argmax()] < _LEAST_SKEW_OF_A_WORD:
        return None
    return _not_random(seen[word], "a certain word in their input", expected[word])


def _not_random(seen: float, trait: str, expected: float) -> str:
    return (
        f"The labelled items are not a random sample: {percent(seen)} of them have {trait}, where "
        f"{percent(expected)} would be expected."
    )
