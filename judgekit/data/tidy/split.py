"""`split.csv`: a dataset's dev/test split, kept beside the items so that their file stays as is."""

from pathlib import Path

import pandas as pd

from judgekit.data.tables import read_table
from judgekit.data.tidy.items import check_unique, clean_ids
from judgekit.data.tidy.source_table import SourceTable, some
from judgekit.schema.errors import InputError
from judgekit.schema.phrases import count

SPLIT_FILE = "split.csv"


def with_split(items: pd.DataFrame, folder: Path | None, notes: list[str]) -> pd.DataFrame:
    """The items with the `split` that the folder's file gives them, over any of their own."""
    if folder is None or not (path := folder / SPLIT_FILE).is_file():
        return items
    table = read_table(path)
    if not {"id", "split"} <= set(table.columns):
        raise InputError(f'{path}: needs the columns "id" and "split". Add them, or delete it.')
    part, sides = SourceTable(str(path), table), table["split"].str.strip().str.lower()
    clean_ids(part)
    check_unique(part)
    if (wrong := ~sides.isin(["dev", "test"])).any():
        raise part.fault(wrong, f'the split is "{part.first(wrong, "split")}". Write dev or test.')
    if (lost := ~table["id"].isin(items["id"])).any():
        notes.append(
            f"{path}: left out {count(lost.sum(), 'row')} whose id is no item's: "
            f"{some(table['id'][lost])}."
        )
    split = items["id"].map(sides.set_axis(table["id"])).astype("str")
    return items.assign(split=split.fillna(items["split"]) if "split" in items else split)
