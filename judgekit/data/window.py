"""`--since` and `--until`: keeping only the items of some time."""

from dataclasses import replace
from datetime import datetime, timedelta

import pandas as pd

from judgekit.data.platforms.protocol import Window
from judgekit.data.timestamps import parse_times, read_times
from judgekit.schema.dataset import Dataset, Sources, items_file, names_traces
from judgekit.schema.errors import InputError, NoItemsError

_TICK = timedelta(milliseconds=1)


def window_of(sources: Sources) -> Window:
    # Only a trace's own id can be asked for.
    can_skip = names_traces(sources.dataset) and "id" not in sources.columns
    skipped = sources.skipped if can_skip else None
    return Window(_time("--since", sources.since), _time("--until", sources.until), skipped)


def _time(flag: str, text: str | None) -> datetime | None:
    if text is None:
        return None
    time: pd.Timestamp = parse_times(pd.Series([text])).iloc[0]
    if pd.isna(time):
        raise InputError(
            f'{flag}: "{text}" cannot be read as one time. Write the year first, as in '
            "2026-03-04 or 2026-03-04T09:30:00+01:00."
        )
    return time.to_pydatetime()


def read_until(dataset: Dataset) -> str | None:
    """For items from a platform: the `--until` that leaves out the traces that are yet to come."""
    if not (dataset.files and names_traces(items_file(dataset.files).path)):
        return None
    times = parse_times(dataset.items.reindex(columns=["timestamp"])["timestamp"])
    if times.empty or times.isna().any():
        return None
    until: datetime = times.max().to_pydatetime() + _TICK
    return until.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def keep_within(dataset: Dataset, window: Window, notes: list[str]) -> Dataset:
    """Without the items of other times, and their labels and verdicts."""
    if not window.flags:
        return dataset
    times = read_times(dataset.items, dataset.name)
    if times.isna().all():
        if any(names_traces(file.path) for file in dataset.files):
            return dataset  # it was about the labels or verdicts from there
        raise InputError(
            f'{window.flags}: the items of {dataset.name} have no "timestamp". Add that column, '
            "or name it with --column timestamp=HEADER."
        )
    kept = times >= window.since if window.since else times.notna()
    if window.until:
        kept &= times < window.until
    if kept.all():
        return dataset
    if not kept.any():
        raise NoItemsError(
            f"{dataset.name} has no items {window}. They run from {times.min():%Y-%m-%d} to "
            f"{times.max():%Y-%m-%d}. Check {window.flags}."
        )
    undated = f", of which {times.isna().sum():,} had no timestamp" if times.hasnans else ""
    notes.append(f"Only the items {window} were read. Left out: {(~kept).sum():,}{undated}.")
    items = dataset.items[kept].reset_index(drop=True)
    labels, verdicts = (_of(table, items["id"]) for table in (dataset.labels, dataset.verdicts))
    return replace(dataset, items=items, labels=labels, verdicts=verdicts)


def _of(table: pd.DataFrame, ids: pd.Series) -> pd.DataFrame:
    """The rows of these items. As in any dataset, an id's code is its item's place."""
    table = table[table["id"].isin(ids)].reset_index(drop=True)
    return table.assign(id=pd.Categorical(table["id"].astype("str"), pd.Index(ids, name=None)))
