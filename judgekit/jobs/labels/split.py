"""`labels split`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from judgekit.calibration.groups import Grouping, find_groups
from judgekit.calibration.labels.holdout import draw_split
from judgekit.calibration.labels.sampling import among
from judgekit.commands import ANY_JUDGE, spell
from judgekit.data.dataset import load_dataset
from judgekit.data.tidy.side_files import SPLIT_FILE
from judgekit.jobs.dev_items import ever_dev, on_side, remember_dev
from judgekit.jobs.labelled_items import designs_of
from judgekit.jobs.labels.copying import copy_dataset
from judgekit.jobs.labels.pool import on_data, own_folder
from judgekit.jobs.labels.result import Side, SplitResult
from judgekit.jobs.validate.stored import latest_validation
from judgekit.options import DatasetOptions, SplitOptions, ValidateOptions
from judgekit.schema.dataset import Dataset, Sources
from judgekit.schema.errors import InputError
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import count
from judgekit.stats.bootstrap import Bools
from judgekit.store.files import keep_copy
from judgekit.store.samples import write_design
from judgekit.store.tables import write_table

_FEW_LABELS = 50


def split_dataset(options: SplitOptions) -> SplitResult:
    sources, dev, force, out = options.sources, options.dev, options.force, options.out
    if not 0 < dev < 1:
        raise InputError(f"--dev {dev:g}: a share lies between 0 and 1. Write 30% as 0.3.")
    dataset = load_dataset(sources)
    folder = _target(sources, dataset, out)
    items, notes = dataset.items, []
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
    grouping = find_groups(items, dataset.rubric.show, dataset.labels)
    tuned_on = ever_dev(dataset)
    split = draw_split(items, grouping, labelled, dev, options.seed, tuned_on & (not force))
    in_dev = (split == "dev").to_numpy(np.bool_)
    if in_dev.all() or not in_dev.any():
        raise InputError(f"{dataset.name} has too few groups to fill both sides. Add items.")
    if kept := (tuned_on & in_dev & ~on_side(items, "dev")).sum() * (not force):
        notes.append(f"{count(kept, 'item')} that were dev in an earlier split stay dev.")
    remember_dev(dataset)
    remember_dev(replace(dataset, items=items.assign(split=split)))
    if out:
        copy_dataset(dataset, out)
        for design in designs_of(dataset):
            write_design(design, out)
    elif (folder / SPLIT_FILE).exists():
        notes.append(f"The earlier split is kept as {keep_copy(folder / SPLIT_FILE)}.")
    write_table(items[["id"]].assign(split=split), folder / SPLIT_FILE)
    test = count_side(grouping, ~in_dev, labelled)
    damaged: list[Finding] = []
    validate = _validation(options, dataset, folder, damaged)
    return SplitResult(
        dataset=dataset.name,
        folder=str(folder),
        file=str(folder / SPLIT_FILE),
        seed=options.seed,
        dev=count_side(grouping, in_dev, labelled),
        test=test,
        dev_command=spell(replace(validate, split="dev")),
        test_command=spell(validate),
        findings=(
            *dataset.findings,
            *(Finding.note("split", note) for note in notes),
            *grouping.findings,
            *damaged,
            *_warnings(items, split, test, int((tuned_on & ~in_dev).sum())),
        ),
    )


def _validation(
    options: SplitOptions, dataset: Dataset, folder: Path, damaged: list[Finding]
) -> ValidateOptions:
    """The validation of the newly split dataset, with the judge of its latest validation."""
    earlier = latest_validation(dataset, False, damaged)
    if earlier and spell(earlier.options):
        validate = earlier.options
    else:
        validate = ValidateOptions(judge=ANY_JUDGE if dataset.verdicts.empty else None)
    data = DatasetOptions(folder, threshold=options.threshold) if options.out else options
    return replace(on_data(validate, data), split=None)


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


def _warnings(
    items: pd.DataFrame, split: pd.Series, test: Side, once_dev: int
) -> Iterator[Finding]:
    if once_dev:
        yield Finding.warning(
            "dev_items_in_test",
            f"The split was redrawn, and test now has {count(once_dev, 'item')} that were dev. "
            "`judgekit validate` leaves them out.",
        )
    if 0 < test.labelled < _FEW_LABELS:
        message = f"Test has only {test.labelled} labelled items, which will seldom decide a gate."
        yield Finding.warning("too_few_labels", message, items=test.labelled)
    inputs = find_groups(items.drop(columns="group", errors="ignore")).numbers(len(items))
    if straddling := (split.groupby(inputs).nunique() > 1).sum():
        yield Finding.warning(
            "test_near_dev",
            f"{straddling:,} inputs occur on both sides. To keep items with one input together, "
            "give them one `group`, or none, and split again with --force.",
        )


def count_side(grouping: Grouping, rows: Bools, labelled: Bools) -> Side:
    groups = len(np.unique(grouping.numbers(len(rows))[rows]))
    return Side(items=int(rows.sum()), groups=groups, labelled=int((rows & labelled).sum()))
