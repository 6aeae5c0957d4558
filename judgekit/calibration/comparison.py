"""One judge beside the raters, item by item: what every finding about a judge starts from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from judgekit.calibration.outcome_codes import hard_cases
from judgekit.calibration.references import References
from judgekit.calibration.verdicts import Verdicts
from judgekit.schema.choices import Sampling
from judgekit.schema.errors import InputError
from judgekit.schema.rubric import Criterion
from judgekit.stats.bootstrap import LEAST_GROUP_CORRELATION, Bools, Design, Floats, Ints


@dataclass(frozen=True)
class Comparison:
    """Every array has an entry for each row of `items`, labelled or not."""

    judge: str
    criterion: Criterion
    items: pd.DataFrame
    references: References
    verdicts: Verdicts
    groups: Ints | None = None
    sampling: Sampling = "random"
    weights: Floats | None = None
    """How many items each labelled one stands for, where they were not drawn alike."""
    copies: Ints | None = None
    is_declared: bool = True
    """Whether the sampling is known, and not just assumed."""
    all_references: References | None = None
    """Where only some of the labelled items were judged so far, the references of them all."""

    @cached_property
    def whole(self) -> "Comparison":
        """With every label, for what can be told from the labels alone."""
        if self.all_references is None:
            return self
        return replace(self, references=self.all_references, all_references=None)

    @cached_property
    def hard_case(self) -> Bools:
        return hard_cases(self.items)

    @cached_property
    def counted(self) -> Bools:
        return self.references.counted(self.items)

    @cached_property
    def passed_over(self) -> Bools:
        """Set aside as ambiguous or invalid, though the criterion applies."""
        aside, inapplicable = self.references.set_aside, self.references.inapplicable
        return aside & ~self.hard_case & (True if inapplicable is None else ~inapplicable)

    @cached_property
    def agrees(self) -> Bools:
        same: Bools = self.verdicts.code == self.references.code
        return same

    @cached_property
    def both_labelled(self) -> Bools:
        """Counted items to which both judge and reference gave a label of the scale."""
        size = len(self.criterion.labels)
        return self.counted & (self.references.code < size) & (self.verdicts.code < size)

    @cached_property
    def design(self) -> Design:
        weights = self.weights
        if weights is None and self.sampling == "by-verdict":
            weights = self._weights_by_verdict()
        # Which items pass or fail is an outcome: one from any stratum could have been among them.
        heaviest = None if weights is None else float(weights[self.counted].max(initial=0))
        return Design(self.groups, weights, heaviest, self.copies)

    @cached_property
    def design_for_faults(self) -> Design:
        """For faults that most judges never show: they are taken to bunch as its mistakes do.

        Fearing the worst of each, a flawless judge would need 36 groups to meet a cap of 10%.
        """
        if self.groups is None:
            return self.design
        mild = replace(self.design, feared_correlation=LEAST_GROUP_CORRELATION)
        seen = mild[self.counted].correlation(self.agrees[self.counted] * 1.0)
        return replace(self.design, feared_correlation=seen)

    @cached_property
    def judged(self) -> Bools:
        """Every item that has a verdict or should have one, but for those picked as hard."""
        return self.counted | ~(self.verdicts.missing | self.hard_case)

    @cached_property
    def judged_unlabelled(self) -> Bools:
        return self.judged & ~self.counted & ~self.references.set_aside

    def _weights_by_verdict(self) -> Floats:
        if not self.judged_unlabelled.any():
            raise InputError(
                f"Sampling is by-verdict, but {self.judge} has no verdict on an unlabelled item, "
                "so how common each verdict is cannot be told. Give the items and verdicts of the "
                "whole set that the labels were drawn from, or draw them with "
                "`judgekit labels sample`, which records the weights."
            )
        code = self.verdicts.code
        everyone, drawn = (
            np.bincount(code[self.judged & rows], minlength=code.max() + 1)
            for rows in (True, ~self.judged_unlabelled)
        )
        weights: Floats = (everyone / drawn.clip(min=1))[code]
        return weights
