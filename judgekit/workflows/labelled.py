"""How a dataset's labels were drawn, where `labels sample` drew some of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from judgekit.calibration.coding import ABSENT
from judgekit.calibration.labels.fingerprint import LabelFingerprint, fingerprint_labels
from judgekit.calibration.labels.sampling import among, count_top_ups, weigh_labels
from judgekit.calibration.references import References, find_references
from judgekit.schema.dataset import Dataset, Sampling
from judgekit.schema.errors import InputError
from judgekit.schema.labels import SampleDesign
from judgekit.stats.bootstrap import Bools, Floats
from judgekit.store.page_labels import is_page_file, read_rows
from judgekit.store.samples import designs_in, read_design
from judgekit.workflows.validate.request import ValidateOptions


@dataclass(frozen=True)
class Sampled:
    weights: Floats | None = None
    """For each row of `dataset.items`, how many items its label stands for; `None` if alike."""
    top_ups: int = 0
    """Rounds that added to earlier labels. The look is at least one more than this."""
    notes: tuple[str, ...] = ()


def sampling_of(dataset: Dataset, declared: Sampling | None = None) -> Sampled:
    """Weigh the labels by the designs of their samples. Other labels are taken to be random."""
    designs = designs_of(dataset)
    if not designs:
        return Sampled()
    labelled = among(dataset.items, dataset.labels["id"])
    used = _with_labels(designs, dataset, labelled)
    notes = [
        f"{sheet} was not read. Once filled, give it and the earlier labels each with --human."
        for design in designs
        if design not in used
        and design.id not in dataset.samples
        and (sheet := sheet_of(design, dataset))
    ]
    designs = used
    if not designs:
        return Sampled(notes=tuple(notes))
    notes += [
        f"Sample {d.id}: {(labelled & among(dataset.items, d.drawn)).sum():,} of its "
        f"{len(d.drawn):,} items are labelled."
        for d in designs
    ]
    earlier = max(design.labelled_before for design in designs)
    if (labelled & ~among(dataset.items, designs[-1].drawn)).sum() < earlier:
        notes.append(
            f"{earlier:,} items had labels before the latest sample, and not all are here. "
            "--human replaces a dataset's labels: repeat it for each file."
        )
    weights, unreached = weigh_labels(dataset.items, labelled, designs)
    if weights is not None and declared == "by-label":
        raise InputError(
            f"{dataset.name} is declared by-label, but its labels come from `labels sample`, "
            "which records its own design. Leave the declaration out."
        )
    if weights is not None:
        notes.append("Labels are weighted by their chance of being drawn.")
    if unreached:
        notes.append(
            f"No label stands for the {unreached:,} items that no sample could draw. "
            "Run `judgekit labels sample` again to cover them."
        )
    return Sampled(weights, count_top_ups(designs), tuple(notes))


def design_folders(dataset: Dataset) -> list[Path]:
    """Where a design may lie: with the dataset, or beside any file of it."""
    beside = [Path(file.path).parent for file in dataset.files if file.path]
    return list(dict.fromkeys([*([dataset.folder] if dataset.folder else []), *beside]))


def designs_of(dataset: Dataset) -> list[SampleDesign]:
    """The designs that the labels name, and those of this dataset that lie with it.

    The second kind keeps the weights right when a sheet's labels were copied to another file.
    """
    folders = design_folders(dataset)
    inside = designs_in([dataset.folder] if dataset.folder else [])
    beside = designs_in(folder for folder in folders if folder != dataset.folder)
    found = {d.id: d for d in (*inside, *beside) if d in inside or d.dataset == dataset.name}
    for sample in sorted({*dataset.samples, *_served_samples(dataset)} - set(found)):
        found[sample] = read_design(sample, folders)
    return sorted(found.values(), key=lambda design: (design.created, design.id))


def sheet_of(design: SampleDesign, dataset: Dataset) -> Path | None:
    """The design's sheet, if it still lies where it was written."""
    places = (folder / design.sheet for folder in design_folders(dataset))
    return next(filter(Path.exists, places), None)


def _with_labels(
    designs: list[SampleDesign], dataset: Dataset, labelled: Bools
) -> list[SampleDesign]:
    """Those that gave a label. An item that two drew is the later one's, or its sheet's."""
    unclaimed, used = labelled.copy(), set()
    for design in sorted(designs, key=lambda d: (d.id in dataset.samples, d.created), reverse=True):
        drawn = among(dataset.items, design.drawn)
        if (unclaimed & drawn).any():
            used.add(design.id)
        unclaimed &= ~drawn
    return [design for design in designs if design.id in used]


def _served_samples(dataset: Dataset) -> set[str]:
    """The samples whose items were labelled on the page."""
    paths = [Path(file.path) for file in dataset.files if file.role == "human" and file.path]
    rows = (row for path in filter(is_page_file, paths) for row in read_rows(path))
    return {row["sample"] for row in rows if "sample" in row}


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
    def labelled(self) -> LabelFingerprint:
        return fingerprint_labels(self.dataset.items, list(self.references.values()))

    @cached_property
    def to_judge(self) -> Bools:
        """Unlabelled items matter only where they tell how common each verdict is."""
        needs_all = self.sampling == "by-verdict" and self.weights is None
        rows = np.full(len(self.dataset.items), needs_all)
        rows[self.labelled.rows] = True
        return rows

    def items(self, rows: Bools) -> pd.DataFrame:
        return self.dataset.items if rows.all() else self.dataset.items[rows].reset_index(drop=True)


def prepare_study(dataset: Dataset, choices: ValidateOptions) -> Study:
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
