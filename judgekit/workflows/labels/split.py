"""`labels split`."""

import shutil
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from judgekit.calibration.groups import find_groups
from judgekit.calibration.labels.holdout import count_side, draw_split
from judgekit.calibration.labels.sampling import among
from judgekit.data.dataset import load_dataset
from judgekit.data.tidy.split import SPLIT_FILE
from judgekit.schema.dataset import Dataset, Sources
from judgekit.schema.errors import InputError
from judgekit.schema.labels import Side, SplitResult
from judgekit.store.files import write_text, writing_to
from judgekit.store.samples import write_design
from judgekit.store.tables import write_table
from judgekit.workflows.labelled_items import designs_of
from judgekit.workflows.labels.folders import own_folder

_FEW_LABELS = 50


def split_dataset(
    sources: Sources, dev: float = 0.3, seed: int = 0, force: bool = False, out: Path | None = None
) -> SplitResult:
    if not 0 < dev < 1:
        raise InputError(f"--dev {dev:g}: a share lies between 0 and 1. Write 30% as 0.3.")
    dataset = load_dataset(sources)
    folder = _target(sources, dataset, out)
    items, notes = dataset.items, list(dataset.notes)
    placed = int(items["split"].notna().sum()) if "split" in items else 0
    if force:
        items = items.drop(columns="split", errors="ignore")
    elif placed == len(items):
        raise InputError(
            f"{dataset.name} has a split already. A new draw would put items that a judge was "
            "tuned on into test. If you mean to, add --force."
        )
    elif placed:
        notes.append(
            f"{placed:,} items keep their side; the {len(items) - placed:,} others got one."
        )

    labelled = among(items, dataset.labels["id"])
    grouping = find_groups(items, dataset.rubric.show)
    split = draw_split(items, grouping, labelled, dev, seed)
    in_dev = (split == "dev").to_numpy(np.bool_)
    if in_dev.all() or not in_dev.any():
        raise InputError(f"{dataset.name} has too few groups to fill both sides. Add items.")
    if out:
        _write_dataset(dataset, out)
    elif (folder / SPLIT_FILE).exists():
        notes.append(f"The earlier split is kept as {_keep_copy(folder / SPLIT_FILE)}.")
    write_table(items[["id"]].assign(split=split), folder / SPLIT_FILE)
    test = count_side(grouping, ~in_dev, labelled)
    return SplitResult(
        dataset=dataset.name,
        folder=str(folder),
        file=str(folder / SPLIT_FILE),
        seed=seed,
        dev=count_side(grouping, in_dev, labelled),
        test=test,
        warnings=(
            *dataset.warnings,
            *_warnings(items, split, test, redrawn=bool(force and placed)),
        ),
        notes=(*notes, *grouping.notes),
    )


def _target(sources: Sources, dataset: Dataset, out: Path | None) -> Path:
    if out is None and (folder := own_folder(sources)) and sources.items is None:
        return folder
    if out is None:
        raise InputError(
            f"{dataset.name} is no folder of yours, so there is no place for its {SPLIT_FILE}. "
            "Add --out FOLDER to write a copy of it that is split."
        )
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists, and nothing is overwritten. Give --out a new folder.")
    return out


def _keep_copy(path: Path) -> Path:
    copies = (path.with_stem(f"{path.stem}-before-{number}") for number in count(1))
    copy = next(each for each in copies if not each.exists())
    with writing_to(copy):
        shutil.copy2(path, copy)
    return copy


def _write_dataset(dataset: Dataset, folder: Path) -> None:
    """As JSON Lines, which holds any text unchanged."""
    import yaml

    items = dataset.items.drop(columns="split", errors="ignore")
    for name, table in (("items", items), ("human", dataset.labels), ("judges", dataset.verdicts)):
        if len(table):
            write_table(table, folder / f"{name}.jsonl")
    card = dataset.card.model_copy(update={"rubric": "rubric.yaml", "download": None})
    for name, settings in (("rubric", dataset.rubric), ("dataset", card)):
        fields = settings.model_dump(mode="json", exclude_defaults=True)
        write_text(folder / f"{name}.yaml", yaml.safe_dump(fields, sort_keys=False))
    for design in designs_of(dataset):
        write_design(design, folder)


def _warnings(items: pd.DataFrame, split: pd.Series, test: Side, redrawn: bool) -> Iterator[str]:
    if redrawn:
        yield "The split was redrawn. A judge tuned on the earlier dev items has seen some of test."
    if 0 < test.labelled < _FEW_LABELS:
        yield f"Test has only {test.labelled} labelled items, which will seldom decide a gate."
    if "input" in items and (shared := (split.groupby(items["input"]).nunique() > 1).sum()):
        yield (
            f"{shared:,} inputs occur on both sides. To keep items with one input together, give "
            "them one `group` and split again with --force."
        )
