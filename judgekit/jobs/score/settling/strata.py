"""A pool as the betting test sees it: strata of like verdicts, and what each label would pay."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from judgekit.calibration.labels.draws import Key
from judgekit.calibration.outcome_codes import ABSENT, places
from judgekit.calibration.references import find_references
from judgekit.jobs.score.settling.pools import OutputPool, Target, outputs_of
from judgekit.schema.rubric import Criterion
from judgekit.stats.bootstrap import Bools, Floats, Ints

FIRST: Key = ("unanswered",)
"""The stratum that is labelled whole, before any draw."""
_MOST_FIRST = 100
_MOST_STRATA = 12
_NO_VERDICT = "no verdict"
_LEVELS = 5
_UNSCORED = 0.01


@dataclass(frozen=True)
class Scale:
    """What the labels of one draw can come to, for one target.

    An outcome is a value, and whether raters could score every output. One that they could not is
    worth the bottom of the scale.
    """

    pool: OutputPool
    target: Target
    criterion: Criterion
    bounds: dict[object, tuple[float, float]] = field(default_factory=dict)
    """Those of past looks, which the page would otherwise work out anew after every label."""

    @cached_property
    def worth(self) -> Floats:
        """Of each label, and last of one that is none of the scale."""
        labels, category = self.criterion.labels, self.target.category
        worth = np.array(self.criterion.merits or [label == category for label in labels], float)
        return np.append(worth, worth.min())

    @cached_property
    def _table(self) -> tuple[Floats, Ints]:
        """The distinct outcomes, and which of them each label, or pair of labels, comes to."""
        value, scored = self.worth, np.arange(len(self.worth)) < len(self.worth) - 1
        if self.pool.is_paired:
            value, scored = value - value[:, None], scored & scored[:, None]
        every = np.stack([value.ravel().round(9), scored.ravel()], axis=1)
        distinct, index = np.unique(every, axis=0, return_inverse=True)
        return distinct.astype(np.float64), index.reshape(value.shape)

    @property
    def values(self) -> Floats:
        return self._table[0][:, 0]

    @property
    def scored(self) -> Bools:
        scored: Bools = self._table[0][:, 1] > 0
        return scored

    @cached_property
    def verdicts(self) -> Floats:
        """By release and unit, what the judge's verdict is worth. NaN where it gave none."""
        codes = np.array([each.verdicts[self.criterion.name] for each in self.pool.releases])
        return np.where(codes < len(self.worth) - 1, self.worth.take(codes, mode="clip"), np.nan)

    @cached_property
    def by_judge(self) -> Floats:
        """Each unit's value on the judge's word."""
        verdicts = self.verdicts
        value: Floats = verdicts[1] - verdicts[0] if self.pool.is_paired else verdicts[0]
        return value

    @cached_property
    def _outputs(self) -> tuple[list[str], Ints]:
        """The distinct outputs' ids, and by release and unit the place among them."""
        ids = np.array([outputs_of(unit) for unit in self.pool.units], dtype=object).T
        codes, distinct = pd.factorize(ids.ravel())
        return distinct.tolist(), codes.reshape(ids.shape)

    def codes(self, labels: pd.DataFrame) -> Ints:
        """By release and unit, the output's label: one that was drawn, or else its item's own."""
        (ids, at), size = self._outputs, len(self.criterion.labels)
        labelled = pd.DataFrame({"id": pd.Series(labels["id"].unique(), dtype="str")})
        found = find_references(labelled, labels, self.criterion)
        drawn = np.append(np.where(found.set_aside, size, found.code), ABSENT)
        drawn = drawn[places(pd.Series(ids, dtype="str"), labelled["id"])][at]
        own = [each.labels[self.criterion.name] for each in self.pool.releases]
        return np.where(drawn == ABSENT, own, drawn)

    def outcomes(self, codes: Ints) -> Ints:
        """Each unit's outcome. `ABSENT` until all of its outputs have a label."""
        return np.where((codes == ABSENT).any(axis=0), ABSENT, self._table[1][tuple(codes)])

    def guess(self, by_judge: Floats) -> Floats:
        """Each outcome's chance among units with these values from the judge."""
        values, scored = self.values, self.scored
        said = np.abs(by_judge[:, None] - values[scored]).argmin(axis=1)
        rows = self._guesses[np.where(np.isnan(by_judge), -1, said)]
        guess = np.full(len(values), _UNSCORED / (~scored).sum())
        guess[scored] = (1 - _UNSCORED) * (rows.mean(axis=0) if len(rows) else self._guesses[-1])
        return guess

    @cached_property
    def _guesses(self) -> Floats:
        """Over the values that raters can give: for each that the judge can, and for none."""
        values = self.values[self.scored]
        same, gaps = np.eye(len(values)), np.abs(values - values[:, None])
        near = 1 / np.where(same, np.inf, gaps) ** 2
        near /= near.sum(axis=1, keepdims=True)
        guesses = 0.8 * same + 0.2 * near
        if self.pool.is_paired:  # a verdict that moved is wrong more often than one that stayed
            zero = np.abs(values).argmin()
            moved = 0.55 * same + 0.35 * same[zero] + 0.1 * near[zero]
            guesses = np.where(values[:, None] == 0, guesses, moved)
        return np.vstack([guesses, same.mean(axis=0)])

    def kinds(self) -> list[str]:
        """Each unit's verdicts, as coarsely as labels can fill them."""
        verdicts, points = self.verdicts, np.unique(self.worth)
        if self.pool.is_paired and len(points) > 2:
            names = np.array(["fell", "stayed", "rose"])[
                np.sign(np.nan_to_num(self.by_judge)).astype(int) + 1
            ]
        else:
            level = np.searchsorted(points, np.nan_to_num(verdicts))
            level = level * min(_LEVELS, len(points)) // len(points)
            names = np.array([" to ".join(map(str, each)) for each in level.T])
        kinds: list[str] = np.where(np.isnan(self.by_judge), _NO_VERDICT, names).tolist()
        return kinds


def stratify(pool: OutputPool, scales: Sequence[Scale]) -> dict[Key, list[str]]:
    """The units by their verdicts on every target. The rarest kinds share a stratum."""
    keys: list[Key] = list(zip(*(each.kinds() for each in scales), strict=True))
    common = dict(Counter(keys).most_common(_MOST_STRATA))
    strata: dict[Key, list[str]] = {}
    for unit, key in sorted(zip(pool.units, keys, strict=True)):
        is_first = (
            pool.is_paired and _NO_VERDICT in key and len(strata.get(FIRST, ())) < _MOST_FIRST
        )
        strata.setdefault(FIRST if is_first else key if key in common else ("other",), []).append(
            unit
        )
    return strata
