"""`--since`: keeping only the items from some time on."""

from dataclasses import replace
from datetime import datetime, timedelta

import pandas as pd

from judgekit.data.platforms.protocol import Window
from judgekit.data.timestamps import parse_times, read_times
from judgekit.schema.dataset import Dataset, Sources, names_traces
from judgekit.schema.errors import InputError, NoItemsError

# A platform's time for a trace may differ a little from that of its first span.
_SLACK = timedelta(seconds=1)


def window_of(sources: Sources) -> Window:
    if sources.since is None:
        return Window(until=sources.until)
    since = parse_times(pd.Series([sources.since])).iloc[0]
    if pd.isna(since):
        raise InputError(
            f'--since: "{sources.since}" cannot be read as one time. Write the year first, as in '
            "2026-03-04 or 2026-03-04T09:30:00+01:00."
        )
    return Window(since.to_pydatetime(warn=False), sources.until)


def window_around(items: pd.DataFrame) -> Window:
    """The times between which these items' traces began. Open where any has none."""
    times = parse_times(items["timestamp"]) if "timestamp" in items else pd.Series([pd.NaT])
    if times.empty or times.isna().any():
        return Window()
    return Window(times.min().to_pydatetime() - _SLACK, times.max().to_pydatetime() + _SLACK)


def read_until(dataset: Dataset) -> datetime | None:
    """If it came from a platform: the time that leaves out the traces which arrive from now on."""
    is_live = any(names_traces(file.path) for file in dataset.files)
    return window_around(dataset.items).until if is_live else None


def keep_since(dataset: Dataset, window: Window, notes: list[str]) -> Dataset:
    """Without the earlier items, and their labels and verdicts."""
    if window.since is None:
        return dataset
    times, when = read_times(dataset.items, dataset.name), f"{window.since:%Y-%m-%d %H:%M} UTC"
    if times.isna().all():
        if any(names_traces(file.path) for file in dataset.files):
            return dataset  # it was about the labels or verdicts from there
        raise InputError(
            f'--since: the items of {dataset.name} have no "timestamp". Add that column, or name '
            "it with --column timestamp=HEADER."
        )
    kept = times >= window.since
    if not kept.any():
        raise NoItemsError(
            f"{dataset.name} has no items since {when}: the last is of {times.max():%Y-%m-%d}. "
            "Give an earlier --since."
        )
    for left_out, which in ((times < window.since, f"before {when}"), (times.isna(), "of no time")):
        if left_out.any():
            notes.append(f"--since left out the items {which} ({left_out.sum():,}).")
    if kept.all():
        return dataset
    items = dataset.items[kept].reset_index(drop=True)
    labels, verdicts = (_of(table, items["id"]) for table in (dataset.labels, dataset.verdicts))
    return replace(dataset, items=items, labels=labels, verdicts=verdicts)


def _of(table: pd.DataFrame, ids: pd.Series) -> pd.DataFrame:
    """The rows of these items. As in any dataset, an id's code is its item's place."""
    table = table[table["id"].isin(ids)].reset_index(drop=True)
    return table.assign(id=pd.Categorical(table["id"].astype("str"), pd.Index(ids, name=None)))
