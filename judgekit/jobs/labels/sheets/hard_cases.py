"""Adding hard cases from production to a dataset."""

from pathlib import Path

import pandas as pd

from judgekit.calibration.groups import find_groups
from judgekit.calibration.item_key import text_keys
from judgekit.calibration.outcome_codes import hard_cases
from judgekit.data.columns import choices_among
from judgekit.data.dataset import load_dataset
from judgekit.data.tables import read_table
from judgekit.data.tidy.side_files import HARD_FILE, kept_hard_cases
from judgekit.jobs.labels.pool import own_folder
from judgekit.schema.base import digest
from judgekit.schema.dataset import Dataset, Sources
from judgekit.schema.errors import InputError, name_some
from judgekit.store.tables import write_table


def read_hard_cases(
    file: Path, sources: Sources, dataset: Dataset, notes: list[str]
) -> pd.DataFrame:
    """The file's items that the dataset does not have yet, in the dataset's columns."""
    if own_folder(sources) is None:
        raise InputError(
            f"--hard: {dataset.name} is no folder of yours, so there is no place for its "
            f'{HARD_FILE}. Add the rows to the items, with a column "hard_case" that is true.'
        )
    headers = read_table(file, sources.encoding).columns if sources.columns else ()
    columns = choices_among(sources.columns, headers)
    read = load_dataset(
        Sources(items=file, rubric=dataset.rubric, columns=columns, encoding=sources.encoding)
    )
    items, hard = dataset.items, read.items
    notes += map(str, read.findings)
    shown = [name for name in dataset.rubric.show if name in items]
    if missing := [name for name in shown if name not in (*hard, *dataset.rubric.optional)]:
        raise InputError(f"{file}: no {name_some(missing)}, which the rubric shows. Add it.")
    if read.media.keys() - dataset.media.keys():
        raise InputError(
            f"{file}: it has images or other attachments, and {HARD_FILE} keeps only text. Add "
            'its rows to the items, with a column "hard_case" that is true.'
        )
    if hard["id"].tolist() == [str(number + 1) for number in range(len(hard))]:
        # Row numbers would collide with those of the next such file.
        texts = hard.filter(shown).fillna("").to_numpy().tolist()
        hard = hard.assign(id=[f"hard-{digest(each)[:8]}" for each in texts])
        notes.append(f"{file}: its items got ids of the form hard-1a2b3c4d, from their text.")

    given = [name for name in shown if name in hard]
    here, there = (table[["id"]].assign(key=text_keys(table, given)) for table in (hard, items))
    both = here.merge(there, on="id")
    same = both["id"].isin(items["id"][hard_cases(items)]) & (both["key_x"] == both["key_y"])
    if not same.all():
        raise InputError(
            f"{file}: {dataset.name} already has other items with the ids "
            f"{name_some(both['id'][~same])}. Give the hard cases ids of their own."
        )
    new = hard[~hard["id"].isin(items["id"])].drop_duplicates("id")
    if len(new) < len(hard):
        notes.append(f"{file}: {len(hard) - len(new):,} of its items are in the dataset already.")
    if extra := [name for name in hard if name not in (*items, "hard_case")]:
        notes.append(f"{file}: left out columns that the items lack: {name_some(extra)}.")
    if len(dataset.verdicts):
        notes.append("Put a recorded judge's verdicts on the hard cases in a judges-hard.csv.")
    new = new[[name for name in items if name in new and name != "hard_case"]]
    return new.assign(split=_sides(new, dataset)) if "split" in items else new


def keep_hard_cases(added: pd.DataFrame, sources: Sources) -> None:
    folder = own_folder(sources)
    if folder and len(added):
        write_table(pd.concat([kept_hard_cases(folder), added]), folder / HARD_FILE)


def _sides(new: pd.DataFrame, dataset: Dataset) -> pd.Series:
    """Test, where validate reports them, unless their group is in dev."""
    both = pd.concat([new, dataset.items], ignore_index=True)
    groups = pd.Series(find_groups(both, dataset.rubric.show).numbers(len(both)))
    in_dev = groups[: len(new)].isin(groups[both["split"] == "dev"])
    return in_dev.map({True: "dev", False: "test"}).set_axis(new.index)
