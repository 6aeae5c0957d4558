"""`hard_cases.jsonl`: items that `labels sample --hard` added to a dataset's folder."""

from pathlib import Path

import pandas as pd

from judgekit.data.tables import read_table
from judgekit.data.tidy.item_texts import TextReader
from judgekit.data.tidy.items import check_unique, clean_ids, tidy_items
from judgekit.data.tidy.source_table import SourceTable
from judgekit.schema.errors import InputError

HARD_FILE = "hard_cases.jsonl"


def with_hard_cases(items: pd.DataFrame, folder: Path | None) -> pd.DataFrame:
    """The items, and after them the folder's hard cases."""
    return join_hard_cases(items, kept_hard_cases(folder))


def kept_hard_cases(folder: Path | None) -> pd.DataFrame | None:
    if folder is None or not (path := folder / HARD_FILE).is_file():
        return None
    part = SourceTable(str(path), read_table(path))
    if part.frame.empty:
        return None
    if "id" not in part.frame:
        raise InputError(f'{path}: its rows have no "id". Give each one.')
    clean_ids(part)
    check_unique(part)
    return tidy_items(part, TextReader(None), [])


def join_hard_cases(items: pd.DataFrame, hard: pd.DataFrame | None) -> pd.DataFrame:
    """One that was copied into the items since is there once, and still marked."""
    if hard is None:
        return items
    joined = pd.concat([items, hard[~hard["id"].isin(items["id"])]], ignore_index=True)
    marked = joined["hard_case"].eq(True) if "hard_case" in joined else False
    return joined.assign(hard_case=joined["id"].isin(hard["id"]) | marked)
