"""How a dataset's labels were drawn, where `labels sample` drew some of them."""

from dataclasses import dataclass
from pathlib import Path

from judgekit.calibration.sampling import among, count_top_ups, weigh_labels
from judgekit.schema.dataset import Dataset
from judgekit.schema.labels import SampleDesign
from judgekit.stats.leaning import Floats
from judgekit.store.samples import designs_in, read_design


@dataclass(frozen=True)
class Sampled:
    weights: Floats | None = None
    """For each row of `dataset.items`, how many items its label stands for; `None` if alike."""
    top_ups: int = 0
    """Rounds that added to earlier labels. The look is at least one more than this."""
    notes: tuple[str, ...] = ()


def sampling_of(dataset: Dataset) -> Sampled:
    """Weigh the labels by the designs of their samples. Other labels are taken to be random."""
    designs = designs_of(dataset)
    if not designs:
        return Sampled()
    labelled = among(dataset.items, dataset.labels["id"])
    filled = {d.id: int((labelled & among(dataset.items, d.drawn)).sum()) for d in designs}
    notes = [
        f"Sample {d.id}: {filled[d.id]:,} of its {len(d.drawn):,} items are labelled."
        for d in designs
    ]
    designs = [design for design in designs if filled[design.id]]
    if not designs:
        return Sampled(notes=tuple(notes))
    weights, unreached = weigh_labels(dataset.items, labelled, designs)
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
    found = {d.id: d for d in designs_in(folders) if d.dataset == dataset.name}
    for sample in set(dataset.samples) - set(found):
        found[sample] = read_design(sample, folders)
    return sorted(found.values(), key=lambda design: (design.created, design.id))
