"""What a fit learns from, and how fits are compared on it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from judgekit.calibration.agreement.metrics import kappa_distances, main_kappa
from judgekit.schema.judge import Fit
from judgekit.schema.rubric import Criterion
from judgekit.stats.bootstrap import Floats, Ints
from judgekit.stats.ensemble import combine_members


@dataclass(frozen=True)
class DevSet:
    """The items that have a reference on one criterion's scale. Judges run along the last axis."""

    criterion: Criterion
    reference: Ints
    groups: Ints
    weights: Floats
    """How many items each stands for."""
    scores: Floats
    votes: Floats
    verdicts: Ints
    """Each judge's own. A code off the scale is no answer."""

    def __getitem__(self, rows: NDArray[Any]) -> Self:
        arrays = ("reference", "groups", "weights", "scores", "votes", "verdicts")
        return replace(self, **{name: getattr(self, name)[rows] for name in arrays})

    @property
    def judges(self) -> int:
        return int(self.verdicts.shape[1])

    def alone(self, judge: int) -> Fit:
        """The fit under which this judge's own verdicts stand."""
        return Fit(weights=tuple(float(place == judge) for place in range(self.judges)))

    def under(self, fit: Fit) -> Ints:
        """The verdicts that a judge with this fit would give."""
        heard = np.flatnonzero(fit.weights)
        if len(heard) == 1 and not fit.cuts:
            return self.verdicts[:, heard[0]]
        return combine_members(self.scores, self.votes, fit, self.criterion)[0]

    def merit(self, verdicts: Ints) -> float:
        """The gate's kappa times the share answered, so that abstaining gains nothing."""
        return float(self._merits(self._tables(verdicts, np.zeros_like(self.groups)))[0])

    def gain(self, verdicts: Ints, over: Ints) -> tuple[float, float]:
        """The difference in merit, and its standard error by a jackknife over groups."""
        group = np.unique(self.groups, return_inverse=True)[1]
        one, other = (self._tables(each, group) for each in (verdicts, over))
        without = self._merits(one.sum(axis=0) - one) - self._merits(other.sum(axis=0) - other)
        error = np.sqrt((len(without) - 1) * without.var()) if len(without) > 1 else np.inf
        return self.merit(verdicts) - self.merit(over), float(error)

    def _tables(self, verdicts: Ints, group: Ints) -> Floats:
        """Each group's confusion table. The last column counts the unanswered items."""
        size = len(self.criterion.labels)
        shape = (group.max(initial=0) + 1, size, size + 1)
        column = np.where((verdicts < 0) | (verdicts > size), size, verdicts)
        cells = np.ravel_multi_index((group, self.reference, column), shape)
        return np.bincount(cells, self.weights, int(np.prod(shape))).reshape(shape).astype(float)

    def _merits(self, tables: Floats) -> Floats:
        distances = kappa_distances(main_kappa(self.criterion), self.criterion)
        answered = tables[:, :, :-1]
        total = answered.sum(axis=(1, 2))
        by_chance = (answered.sum(axis=2) @ distances * answered.sum(axis=1)).sum(axis=1)
        observed = (answered * distances).sum(axis=(1, 2)) * total
        kappa = 1 - np.divide(observed, by_chance, np.ones(len(tables)), where=by_chance > 1e-9)
        return np.asarray(kappa * total / tables.sum(axis=(1, 2)).clip(min=1e-9))
