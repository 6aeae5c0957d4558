"""`labels serve`: setting up the labelling session."""

from dataclasses import replace
from pathlib import Path

from judgekit.commands import quoted
from judgekit.data.dataset import load_dataset
from judgekit.jobs.labelled_items import design_folders, designs_of
from judgekit.jobs.labels.pool import read_with, working_folder
from judgekit.jobs.labels.rater_view import BlindItems
from judgekit.jobs.labels.session import LabellingSession
from judgekit.options import ServeOptions
from judgekit.schema.base import digest
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError
from judgekit.store.page_labels import Row, page_files, read_rows, repair_torn_lines
from judgekit.store.samples import design_path, read_design, write_design
from judgekit.store.tables import check_target

# Each key press goes through the whole queue, and must feel instant.
_MOST_SERVED = 5000


def open_labelling(options: ServeOptions) -> tuple[LabellingSession, list[str]]:
    """The labelling session, and what the user should know of it."""
    sources, sample, seed = options.sources, options.sample, options.seed
    folder = options.out or working_folder(sources)
    check_target(folder / "human.jsonl")
    notes = [
        f"A torn last line was no label, and was moved to {path}."
        for path in repair_torn_lines(folder)
    ]
    sources = replace(sources, mark_parts=True)
    dataset = load_dataset(sources)
    design = read_design(sample, [folder, *design_folders(dataset)]) if sample else None
    if design and design.rubric and dataset.rubric_inferred:
        dataset = load_dataset(replace(sources, rubric=design.rubric, scale=None))
    blind_items = BlindItems(dataset)
    notes += [*map(str, dataset.findings), *blind_items.notes]
    elsewhere = _labels_elsewhere(dataset, folder)

    ids, labelled = dataset.items["id"].tolist(), {row["id"] for row in elsewhere}
    if design:
        ids = sorted({*design.drawn, *design.hard_cases} & set(ids))
        if not ids:
            raise InputError(f"Sample {sample} is of {design.dataset}. Serve that dataset.")
        if not design_path(folder, design.id).exists():
            write_design(design, folder)
    elif waiting := [d.id for d in designs_of(dataset) if not labelled >= set(d.drawn)]:
        notes.append(f"To label only the items of a sample, add --sample {waiting[-1]}")
    if options.overlap:
        ids = _labelled_by_anyone(ids, labelled, folder, dataset.name)
    if (later := read_with(sources, dataset, folder / "human-RATER.jsonl")) != sources:
        files = quoted(word for file in later.human for word in ("--human", str(file)))
        notes.append(f"Afterwards, give validate or score each file of labels: {files}")

    # In random order, so that the labels are a random sample wherever a rater stops.
    queue = sorted(ids, key=lambda id_: (id_ in labelled, digest([seed, id_])))
    if len(queue) > _MOST_SERVED:
        disputed = _disputed(dataset)
        queue[_MOST_SERVED:] = [id_ for id_ in queue[_MOST_SERVED:] if id_ in disputed]
        served = set(queue)
        elsewhere = [row for row in elsewhere if row["id"] in served]
        notes.append(
            f"Of {len(ids):,} items, a random {_MOST_SERVED:,} and any disputed are served."
        )
    return LabellingSession(
        dataset.rubric, queue, blind_items, elsewhere, folder, seed, sample
    ), notes


def _labelled_by_anyone(ids: list[str], elsewhere: set[str], folder: Path, name: str) -> list[str]:
    labelled = elsewhere | {row["id"] for path in page_files(folder) for row in read_rows(path)}
    if shared := [id_ for id_ in ids if id_ in labelled]:
        return shared
    raise InputError(f"--overlap: none of these items of {name} has a label yet. Leave it out.")


def _disputed(dataset: Dataset) -> set[str]:
    kinds = dataset.labels.drop_duplicates(["id", "criterion", "label"])
    return set(kinds["id"][kinds.duplicated(["id", "criterion"])])


def _labels_elsewhere(dataset: Dataset, folder: Path) -> list[Row]:
    """The dataset's labels, less those in the page's own files, which the session reads itself."""
    key = ["id", "rater", "criterion"]
    own = {tuple(row[name] for name in key) for p in page_files(folder) for row in read_rows(p)}
    labels = dataset.labels[[*key, "label"]].astype(object)
    rows = labels.itertuples(index=False, name=None)
    return [dict(zip(labels.columns, row, strict=True)) for row in rows if row[:3] not in own]
