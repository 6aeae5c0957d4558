"""Items with their references, weights and groups: what every judge is compared with."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.groups import Grouping, find_groups
from judgekit.calibration.labels.draws import DrawLog
from judgekit.calibration.labels.fingerprint import LabelFingerprint, fingerprint_labels
from judgekit.calibration.outcome_codes import ABSENT, take
from judgekit.calibration.references import References, find_references
from judgekit.calibration.verdicts import Verdicts, combine_calls
from judgekit.schema.choices import Sampling, Split
from judgekit.schema.findings import Finding
from judgekit.schema.rubric import Criterion
from judgekit.stats.bootstrap import Bools, Floats, Ints


@dataclass(frozen=True)
class LabelledItems:
    """Every array has an entry for each row of `items`, labelled or not."""

    items: pd.DataFrame
    criteria: tuple[Criterion, ...]
    references: Mapping[str, References]
    """By the criterion's name."""
    grouping: Grouping
    sampling: Sampling = "random"
    weights: Floats | None = None
    """How many items each labelled one stands for, where they were not drawn alike."""
    is_declared: bool = True
    """Whether the sampling is known, and not just assumed."""
    top_ups: int = 0
    """Rounds that added to earlier labels. A score's look is one more than this."""
    look: int = 1
    """The look at a judge's gate that the latest round was drawn for."""
    tests: tuple[DrawLog, ...] = ()
    """The betting tests that drew some of these labels to certify a judge, the latest last."""
    unreached: int = 0
    """Items that came after every sample, where none of them has a label."""
    split: Split | None = None
    """The side of the dataset's split that these items are."""
    left_out: int = 0
    """Items that are not among these, because a judge was tuned on them or on their group."""
    findings: tuple[Finding, ...] = ()
    """The dataset's, and those on how these items were picked."""
    all_references: Mapping[str, References] = field(default_factory=dict)
    """Those from before `labelled_within`."""

    @classmethod
    def of(
        cls,
        items: pd.DataFrame,
        labels: pd.DataFrame,
        criteria: Iterable[Criterion],
        grouping: Grouping | None = None,
        **more: Any,
    ) -> Self:
        criteria = tuple(criteria)
        references = {each.name: find_references(items, labels, each) for each in criteria}
        return cls(items, criteria, references, grouping or find_groups(items), **more)

    @property
    def groups(self) -> Ints | None:
        return self.grouping.groups

    @cached_property
    def fingerprint(self) -> LabelFingerprint:
        return fingerprint_labels(self.items, list(self.references.values()))

    @property
    def rows(self) -> Ints:
        """The rows that have a reference, in an order that does not depend on the file's."""
        return self.fingerprint.rows

    @property
    def allows_test(self) -> bool:
        """Whether a betting test could certify a judge on these items."""
        return self.split != "dev" and self.sampling != "by-label" and not self.weighs_by_verdict

    @property
    def weighs_by_verdict(self) -> bool:
        """Whether the weights are yet to come from how common each verdict is."""
        return self.sampling == "by-verdict" and self.weights is None

    @cached_property
    def to_judge(self) -> Bools:
        """Unlabelled items matter only where they tell how common each verdict is."""
        rows = np.full(len(self.items), self.weighs_by_verdict)
        rows[self.rows] = True
        return rows

    def take(self, rows: Bools) -> pd.DataFrame:
        return take(self.items, rows)

    def labelled_within(self, rows: Bools) -> Self:
        """The same items, of which the others count as unlabelled."""
        references = {
            name: replace(found, code=np.where(rows, found.code, ABSENT))
            for name, found in self.references.items()
        }
        return replace(self, references=references, all_references=self.references)

    def compare(self, judge: str, calls: pd.DataFrame) -> list[Comparison]:
        """One judge's table of calls beside the references, for each criterion."""
        return self.beside(
            judge, {c.name: combine_calls(self.items, calls, c) for c in self.criteria}
        )

    def beside(self, judge: str, verdicts: Mapping[str, Verdicts]) -> list[Comparison]:
        """The same from verdicts, for the criteria that have them."""
        return [
            Comparison(
                judge,
                criterion,
                self.items,
                self.references[criterion.name],
                verdicts[criterion.name],
                self.groups,
                self.sampling,
                self.weights,
                self.grouping.copies,
                self.is_declared,
                self.all_references.get(criterion.name),
            )
            for criterion in self.criteria
            if criterion.name in verdicts
        ]
