"""The labelled items that every judge of one validation is held against."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from judgekit.calibration.coding import ABSENT
from judgekit.calibration.identity import LabelledSet, labelled_set
from judgekit.calibration.references import References, find_references
from judgekit.schema.dataset import Dataset, Sampling
from judgekit.schema.errors import InputError
from judgekit.stats.leaning import Bools, Floats
from judgekit.workflows.sampled import sampling_of
from judgekit.workflows.validation.request import Choices

Split = Literal["dev", "test"]


@dataclass(frozen=True)
class Study:
    dataset: Dataset
    """With only the items of `split`."""
    split: Split | None
    references: dict[str, References]
    """By criterion."""
    sampling: Sampling
    is_declared: bool
    """Whether the sampling is known, and not just assumed."""
    weights: Floats | None
    top_ups: int
    notes: tuple[str, ...]

    @cached_property
    def labelled(self) -> LabelledSet:
        return labelled_set(self.dataset.items, list(self.references.values()))

    @cached_property
    def to_judge(self) -> Bools:
        """Unlabelled items matter only where they tell how common each verdict is."""
        needs_all = self.sampling == "by-verdict" and self.weights is None
        rows = np.full(len(self.dataset.items), needs_all)
        rows[self.labelled.rows] = True
        return rows

    def items(self, rows: Bools) -> pd.DataFrame:
        return self.dataset.items if rows.all() else self.dataset.items[rows].reset_index(drop=True)


def prepare_study(dataset: Dataset, choices: Choices) -> Study:
    if dataset.labels.empty:
        raise InputError(
            f"{dataset.name} has no human labels. Give them with --human FILE, or get a sheet to "
            "fill with `judgekit labels sample`."
        )
    declared = choices.sampling or dataset.card.sampling
    sampled = sampling_of(dataset, declared)
    notes, weights = [*dataset.notes, *sampled.notes], sampled.weights
    split = _choose_split(dataset, choices.split)
    if split:
        rows = (dataset.items["split"] == split).to_numpy(np.bool_, na_value=False)
        notes.append(f"Used the {rows.sum():,} of {len(rows):,} items in the {split} split.")
        dataset = replace(dataset, items=dataset.items[rows].reset_index(drop=True))
        weights = None if weights is None else weights[rows]

    references = {
        criterion.name: find_references(dataset.items, dataset.labels, criterion)
        for criterion in dataset.rubric.criteria
    }
    for name, found in references.items():
        if (found.code == ABSENT).all():
            where = f"The {split} split of {dataset.name}" if split else dataset.name
            raise InputError(
                f'{where} has no usable human label for "{name}". Label some items on it, or take '
                "it out of the rubric."
            )

    is_declared = declared is not None or weights is not None
    if not is_declared:
        notes.append("The labelled items are assumed to be a random sample (see --sampling).")
    sampling = "by-verdict" if weights is not None else declared or "random"
    return Study(
        dataset, split, references, sampling, is_declared, weights, sampled.top_ups, tuple(notes)
    )


def _choose_split(dataset: Dataset, asked: Split | None) -> Split | None:
    if "split" in dataset.items and dataset.items["split"].notna().any():
        return asked or "test"
    if asked:
        raise InputError(f"{dataset.name} has no split. Make one with `judgekit labels split`.")
    return None
