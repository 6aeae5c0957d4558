"""Simulated items, raters and judges, for the studies of agreement and of the gate."""

from dataclasses import dataclass, fields, replace
from functools import cache

import numpy as np
import pandas as pd

from judgekit.calibration.agreement.metrics import measure
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.outcome_codes import ABSENT, tally
from judgekit.calibration.references import Ratings, References
from judgekit.calibration.verdicts import Verdicts
from judgekit.schema.rubric import Criterion
from judgekit.stats.bootstrap import Floats, Ints, Measured

_WHOLE_POPULATION = 400_000
_NO_CALLS = pd.DataFrame()


@dataclass(frozen=True)
class Population:
    n: int
    prevalence: float = 0.5
    """The share of items whose true label is the highest. The others share the rest evenly."""
    accuracy: float = 0.8
    labels: int = 2
    abstains: float = 0.0
    """The share of its mistakes on which the judge says insufficient instead."""
    raters: int = 1
    """With several, each is as accurate as the judge, and skips one item in five."""
    groups: int = 0
    correlation: float = 0.0
    """Between the judge's errors on two items of a group."""
    unequal: bool = False
    second_worse_by: float = 0.0
    """The second judge repeats the first, but for a mistake on this share of the items."""
    slip_correlation: float = 0.0
    """Between those mistakes on two items of a group."""
    second_leans: float = 0.0
    """The second judge repeats the first, but gives this share of the items the highest label."""
    label_mix: float = 0.0
    """Between the true labels of two items of a group."""
    by_verdict: bool = False
    """Labels are drawn in proportion to the root of each verdict's frequency, and weighted."""

    def __str__(self) -> str:
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return ", ".join(
            field.name.replace("_", " ") + ("" if value is True else f" {value}")
            for field, value in values
            if value != field.default or field.name in ("prevalence", "accuracy")
        )

    @property
    def criterion(self) -> Criterion:
        return _criterion(self.labels)

    def draw(self, rng: np.random.Generator, judges: int = 1) -> list[Comparison]:
        """One labelled sample, and judges that err independently and equally often on it."""
        size = self.n * (10 if self.by_verdict else 1)
        rest = [(1 - self.prevalence) / (self.labels - 1)] * (self.labels - 1)
        truth = rng.choice(self.labels, size, p=[*rest, self.prevalence])
        group = self._groups(rng)
        if self.label_mix:
            shapes = np.array([*rest, self.prevalence]) * (1 / self.label_mix - 1)
            ends = rng.dirichlet(shapes, self.groups).cumsum(axis=1)[group, :-1]
            truth = (rng.random((size, 1)) > ends).sum(axis=1)
        verdicts = [self._judge(rng, truth, group) for _ in range(judges)]
        if self.second_worse_by:
            slips = rng.random(size) < self._by_group(
                rng, self.second_worse_by, self.slip_correlation, group
            )
            verdicts[1:] = [np.where(slips, self._err(rng, truth, 0), verdicts[0])]
        if self.second_leans:
            leans = rng.random(size) < self.second_leans
            verdicts[1:] = [np.where(leans, self.labels - 1, verdicts[0])]
        rows, weights = self._sample(rng, verdicts[0])
        items = pd.DataFrame(
            {"id": np.arange(len(rows))} | ({"group": group} if self.groups else {})
        )
        references = self._rate(rng, truth[rows])
        return [
            Comparison(
                f"judge {number}",
                self.criterion,
                items,
                references,
                _verdicts(codes[rows]),
                group if self.groups else None,
                weights=weights,
            )
            for number, codes in enumerate(verdicts)
        ]

    def true_value(self, metric: str) -> float:
        """The metric on so many items, drawn alike, that its sampling error does not matter.

        Where the second judge is worse, it is the difference between the two.
        """
        whole = replace(
            self, n=_WHOLE_POPULATION, groups=0, correlation=0, unequal=False, by_verdict=False
        )
        return _true_values(whole)[metric]

    def _groups(self, rng: np.random.Generator) -> Ints:
        if not self.unequal:
            return np.arange(self.n) % max(self.groups, 1)
        shares = rng.dirichlet(np.ones(self.groups))
        return np.append(np.arange(self.groups), rng.choice(self.groups, self.n, p=shares))[
            : self.n
        ]

    def _by_group(
        self, rng: np.random.Generator, rate: float, correlation: float, group: Ints
    ) -> Floats | float:
        """Each item's chance of an event with this mean rate, and this correlation in a group."""
        if not correlation:
            return rate
        shapes = np.array([rate, 1 - rate]) * (1 / correlation - 1)
        return rng.beta(shapes[0], shapes[1], self.groups)[group]

    def _judge(self, rng: np.random.Generator, truth: Ints, group: Ints) -> Ints:
        codes = self._err(rng, truth, self._by_group(rng, self.accuracy, self.correlation, group))
        return np.where(
            (codes != truth) & (rng.random(len(truth)) < self.abstains), self.labels, codes
        )

    def _err(self, rng: np.random.Generator, truth: Ints, accuracy: Floats | float) -> Ints:
        """Four mistakes in five land on a neighbouring label, and the others anywhere."""
        size = len(truth)
        step = rng.choice([-1, 1], size)
        near = np.where(
            (truth + step < 0) | (truth + step >= self.labels), truth - step, truth + step
        )
        far = (truth + rng.integers(1, self.labels, size)) % self.labels
        mistake = np.where(rng.random(size) < 0.8, near, far)
        return np.where(rng.random(size) < accuracy, truth, mistake)

    def _sample(self, rng: np.random.Generator, verdict: Ints) -> tuple[Ints, Floats | None]:
        if not self.by_verdict:
            return np.arange(self.n), None
        sizes = np.bincount(verdict)
        taken = np.ceil(self.n * np.sqrt(sizes) / np.sqrt(sizes).sum()).astype(int).clip(max=sizes)
        rows = np.concatenate(
            [rng.permutation(np.flatnonzero(verdict == code))[:k] for code, k in enumerate(taken)]
        )
        return rows, (sizes / taken.clip(min=1))[verdict[rows]]

    def _rate(self, rng: np.random.Generator, truth: Ints) -> References:
        """The reference is the truth. Several raters bear only on the metrics of single ratings."""
        item, rater = np.divmod(np.arange(len(truth) * self.raters), self.raters)
        code = truth[item]
        if self.raters > 1:
            kept = rng.random(len(item)) >= 0.2
            item, rater, code = item[kept], rater[kept], self._err(rng, code, self.accuracy)[kept]
        never = np.zeros(len(truth), dtype=np.bool_)
        ratings = Ratings(item, rater, code, tuple(map(str, range(self.raters))))
        votes = tally(item, code, (len(truth), self.labels + 1))
        return References(truth, never, never, votes, ratings, never)


def bare_comparison(criterion: Criterion, truth: Ints, verdicts: Ints, groups: Ints) -> Comparison:
    """From codes alone, with one rater."""
    rated = Population(len(truth), labels=len(criterion.labels))._rate(
        np.random.default_rng(), truth
    )
    items = pd.DataFrame({"id": np.arange(len(truth))})
    return Comparison("judge", criterion, items, rated, _verdicts(verdicts), groups)


def _verdicts(code: Ints) -> Verdicts:
    never = np.zeros(len(code), dtype=np.bool_)
    return Verdicts(code, never, never, (code, np.full(len(code), ABSENT)), _NO_CALLS)


@cache
def _criterion(labels: int) -> Criterion:
    return Criterion(scale="binary" if labels == 2 else {i: str(i) for i in range(1, labels + 1)})


@cache
def _true_values(whole: Population) -> dict[str, float]:
    first, *others = (
        {key: found.value for key, found in measure(judge).items() if isinstance(found, Measured)}
        for judge in whole.draw(np.random.default_rng(0))
    )
    return {key: value - sum(other[key] for other in others) for key, value in first.items()}
