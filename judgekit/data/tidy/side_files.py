"""What the `labels` commands add to a dataset's folder: hard cases, a split and images."""

import re
from pathlib import Path

import pandas as pd

from judgekit.data.tables import read_table
from judgekit.data.tidy.item_texts import TextReader
from judgekit.data.tidy.items import check_unique, clean_ids, tidy_items
from judgekit.data.tidy.source_table import SourceTable, some
from judgekit.schema.errors import InputError
from judgekit.schema.media import Media
from judgekit.schema.phrases import count

HARD_FILE = "hard_cases.jsonl"
SPLIT_FILE = "split.csv"
_IMAGES = "attachments"


def image_path(image: Media, folder: Path) -> Path:
    """Where a folder keeps an image for which its items' texts have only the marker."""
    name = image.marker.strip("[]").replace(":", "-")
    return folder / _IMAGES / f"{name}.{image.mime_type.removeprefix('image/')}"


def kept_images(folder: Path | None) -> dict[str, Media]:
    """The images at `image_path`, by their markers."""
    paths = sorted((folder / _IMAGES).glob("image-*")) if folder else []
    found = (
        (path, re.fullmatch(r"image-(\w{32})\.(png|jpeg|gif|webp)", path.name)) for path in paths
    )
    images = (
        Media(f"[image:{name[1]}]", f"image/{name[2]}", path.resolve())
        for path, name in found
        if name
    )
    return {image.marker: image for image in images}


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
