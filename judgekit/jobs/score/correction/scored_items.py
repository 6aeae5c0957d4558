"""Scored items as arrays, to be cut into systems and slices."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.outcome_codes import ABSENT
from judgekit.jobs.score.correction.poststratification import Sample
from judgekit.schema.choices import Sampling
from judgekit.schema.rubric import Criterion
from judgekit.stats.bootstrap import Bools, Design, Floats, Ints

_LONGEST_UNBINNED = 5
_LABELS_A_BIN = 15
_BY_CHANCE = 0.01


@dataclass(frozen=True)
class ScoredItems:
    """One criterion. Every array has an entry for each item; see `outcome_codes` for the codes."""

    criterion: Criterion
    verdict: Ints
    reference: Ints
    set_aside: Bools
    unmeasured: Bools
    design: Design
    sampling: Sampling
    extra: Bools | None = None
    """Outside the sample that was drawn, and judged for their labels. No raw score has them."""
    out_of_scope: Bools | None = None
    """So far outside the certificate's scope that a release gate counts them as unanswered."""

    @classmethod
    def of(
        cls,
        comparison: Comparison,
        unmeasured: Bools,
        extra: Bools | None = None,
        out_of_scope: Bools | None = None,
    ) -> Self:
        """The items that enter estimates, which are all but the hard cases."""
        references = comparison.references
        design = replace(comparison.design, heaviest=None)
        arrays = comparison.verdicts.code, references.code, references.set_aside, unmeasured
        scored = cls(
            comparison.criterion, *arrays, design, comparison.sampling, extra, out_of_scope
        )
        return scored[~comparison.hard_case]._with_gaps_weighed()

    def _with_gaps_weighed(self) -> Self:
        """Where people were sent to the gaps, a label there stands for fewer items than others."""
        labelled, rest = self.labelled, ~self.gaps
        if self.design.weights is not None or not (labelled & rest).any():
            return self
        usual, weights = labelled[rest].mean(), np.ones(len(self))
        for gaps in (~self.answered, self.gaps & self.answered):
            filled = int(labelled[gaps].sum())
            if filled and bdtrc(filled - 1, int(gaps.sum()), usual) <= _BY_CHANCE:
                weights[gaps] = usual / labelled[gaps].mean()
        if (weights == 1).all():
            return self
        return replace(self, design=replace(self.design, weights=weights))

    def __len__(self) -> int:
        return len(self.verdict)

    def __getitem__(self, rows: Bools | Ints) -> Self:
        return replace(
            self,
            verdict=self.verdict[rows],
            reference=self.reference[rows],
            set_aside=self.set_aside[rows],
            unmeasured=self.unmeasured[rows],
            design=self.design[rows],
            extra=None if self.extra is None else self.extra[rows],
            out_of_scope=None if self.out_of_scope is None else self.out_of_scope[rows],
        )

    def seen_from_b(self, rows: Bools) -> Self:
        """Pairs, with `a` and `b` exchanged in these rows."""

        def mirror(codes: Ints) -> Ints:
            return np.where(rows & self._on_scale(codes), 2 - codes, codes)

        return replace(self, verdict=mirror(self.verdict), reference=mirror(self.reference))

    @property
    def groups(self) -> Ints:
        return self.design.numbers(len(self))

    def regrouped(self, groups: Ints) -> Self:
        return replace(self, design=replace(self.design, groups=groups))

    @property
    def sampled(self) -> Bools:
        return np.ones(len(self), dtype=bool) if self.extra is None else ~self.extra

    @property
    def answered(self) -> Bools:
        return self._on_scale(self.verdict)

    @property
    def rated(self) -> Bools:
        """Whether the reference is a label of the scale."""
        return self._on_scale(self.reference)

    @property
    def labelled(self) -> Bools:
        """Whether raters looked at the item, whatever they made of it."""
        looked_at: Bools = (self.reference != ABSENT) | self.set_aside
        return looked_at

    @property
    def gaps(self) -> Bools:
        """The items that have no verdict which a gate could count."""
        return ~self.answered if self.out_of_scope is None else ~self.answered | self.out_of_scope

    @property
    def has_sample(self) -> bool:
        """Labels that only fill the judge's gaps say nothing of the items that it answered."""
        return bool((self.rated & (~self.gaps | self.gaps.all())).any())

    @property
    def label_weights(self) -> Floats:
        """How many items each label stands for in a corrected score. Zero without a label."""
        given = 1.0 if self.design.weights is None else self.design.weights
        weights = np.where(self.labelled, given, 0.0)
        if self.sampling == "by-label":
            return weights
        items, labels = (np.bincount(self.strata, each) for each in (self.sampled, weights))
        return weights * (items / np.where(labels > 0, labels, 1))[self.strata]

    def by_judge(self, category: str | None = None) -> Sample:
        """What the verdicts are worth: on the scale, or 1 for this category and 0 for others."""
        worth = self._worth(category)
        values = np.where(self.sampled, self._values(self.verdict, worth), np.nan)
        return Sample.complete(values, worth.min(), worth.max(), self.design.unweighted)

    def by_raters(self, category: str | None = None) -> Sample:
        """What the references are worth, stratified by what the judge said."""
        worth = self._worth(category)
        values = self._values(self.reference, worth)
        ends = worth.min(), worth.max()
        return Sample(self.strata, self.labelled, values, *ends, self.design, self.extra)

    def upright(self, sample: Sample) -> Sample:
        """Its values, mirrored where lower is better, so that a gate looks only for a fall."""
        return replace(sample, values=self.criterion.upright(sample.values))

    @property
    def worst_code(self) -> int:
        return len(self.criterion.labels) - 1 if self.criterion.better == "lower" else 0

    @property
    def strata(self) -> Ints:
        """Each verdict and each status. On a long scale, neighbouring verdicts share a stratum.

        Most of a hundred verdicts would get no label, and each of those spans the whole scale.
        The bins hold about equally many items, and do not depend on which ones are labelled.
        """
        size, drawn = len(self.criterion.labels), self.answered & self.sampled
        if self.criterion.kind != "ordinal" or size <= _LONGEST_UNBINNED or not drawn.any():
            return self.verdict
        counts = np.bincount(self.verdict[drawn], minlength=size)
        bins = min(max(int(self.labelled.sum()) // _LABELS_A_BIN, 1), size)
        middles = (counts.cumsum() - counts / 2) / counts.sum()
        bin_of = np.minimum(middles * bins, bins - 1).astype(np.int64)
        return np.where(self.answered, bin_of.take(self.verdict, mode="clip"), self.verdict)

    def _on_scale(self, codes: Ints) -> Bools:
        return (codes > ABSENT) & (codes < len(self.criterion.labels))

    def _worth(self, category: str | None) -> Floats:
        labels = self.criterion.labels
        return np.array(self.criterion.values or [label == category for label in labels], float)

    def _values(self, codes: Ints, worth: Floats) -> Floats:
        return np.where(self._on_scale(codes), worth.take(codes, mode="clip"), np.nan)


class Systems:
    """The system behind each item, or for pairs, behind each side. `ABSENT` where none is named."""

    def __init__(self, items: pd.DataFrame, pairwise: bool) -> None:
        sides = items.reindex(columns=["model_a", "model_b"] if pairwise else ["model"])
        codes, names = pd.factorize(sides.to_numpy(object).ravel(), sort=True)
        self.names: list[str] = names.tolist()
        self.pairwise = pairwise
        self.sides: Ints = codes.astype(np.int64).reshape(sides.shape).T

    def rows(self, system: int) -> Bools:
        """A system's items. A pair that it plays against itself says nothing about it."""
        rows: Bools = (self.sides == system).sum(axis=0) == 1
        return rows

    def own(self, scored: ScoredItems, system: int, rows: Bools | None = None) -> ScoredItems:
        """The system's items, or these rows of them; in pairs it always stands as `a`."""
        rows = self.rows(system) if rows is None else rows
        if not self.pairwise:
            return scored[rows]
        return scored[rows].seen_from_b(self.sides[1, rows] == system)
