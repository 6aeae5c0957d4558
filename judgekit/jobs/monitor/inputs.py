"""What `monitor` is given: traffic to judge, and the rows of earlier runs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import pandas as pd

from judgekit.calibration.outcome_codes import take
from judgekit.data.dataset import load_dataset
from judgekit.data.tables import read_table
from judgekit.data.timestamps import read_times
from judgekit.data.window import window_of
from judgekit.jobs.monitor.draws import latest_week, read_draws, weekly_folder
from judgekit.jobs.monitor.needed_traces import skip_known
from judgekit.jobs.monitor.row_files import read_rows
from judgekit.jobs.monitor.rows import (
    are_own,
    are_rows,
    check_one_time,
    foreign_columns,
    is_in,
    joined,
)
from judgekit.jobs.score.inputs import ScoreInputs, read_inputs
from judgekit.options import (
    MonitorOptions,
    RubricOptions,
    RunOptions,
    ScoreOptions,
    several,
    shared,
)
from judgekit.schema.base import digest, now
from judgekit.schema.dataset import Dataset, Skipped, SourceFile, Sources, Table, names_traces
from judgekit.schema.errors import InputError, NoItemsError, name_some
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import count
from judgekit.schema.rubric import Rubric
from judgekit.schema.tables import CALL_COLUMNS, LABEL_COLUMNS, PART_MARK, TEXT_COLUMNS, TRACE_FAULT
from judgekit.store.files import would_overwrite
from judgekit.store.own_output import first_row
from judgekit.store.tables import check_target

_MOST_UNDATED = 0.1


@dataclass(frozen=True)
class Traffic:
    inputs: ScoreInputs
    """Its dataset has the items of all the files, each once."""
    times: pd.Series
    """When each of those was made; NaT where it does not say."""
    rows: pd.DataFrame
    """All that were given back, whoever's they are."""
    row_files: tuple[SourceFile, ...]
    findings: tuple[Finding, ...]


@dataclass
class _Given:
    tables: list[Table] = field(default_factory=list)
    rows: list[pd.DataFrame] = field(default_factory=list)
    row_files: list[SourceFile] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def read_since(options: MonitorOptions) -> date | None:
    try:
        return None if options.since is None else date.fromisoformat(options.since)
    except ValueError:
        raise InputError(
            f'--since: "{options.since}" is no day. Give one such as 2026-03-04. A series must '
            "start on the same day in every run, or it would never leave its first weeks."
        ) from None


def check_since(since: date | None, traffic: Traffic) -> None:
    """An alarm's own command may name the day after the last item."""
    times = (now(), traffic.times.max(), traffic.rows["timestamp"].max())
    if since and since > max(each.date() for each in times if pd.notna(each)) + timedelta(1):
        raise InputError(
            f"--since: {since} is in the future, so nothing would be watched. Give the day on "
            "which the series should start anew."
        )


def read_traffic(options: MonitorOptions) -> Traffic:
    if not options.certificates:
        raise InputError("Monitoring needs a certificate, which `judgekit validate` writes.")
    given = _sort_out(options)
    if not (given.tables or given.rows):
        raise InputError("There is no traffic. Name a file of items that have a timestamp.")
    # Labels may be of items that only the rows remember, so they are read apart.
    common = shared(options, RubricOptions) | shared(options, RunOptions)
    common["human"] = None
    common |= {"certificate": options.certificate, "judge": options.judge, "until": options.until}
    scoring, rows = ScoreOptions(**common), joined(given.rows)
    skipped = _skipped(options, scoring, rows) if any(map(names_traces, given.tables)) else None
    inputs = read_inputs(
        scoring, lambda named: _load(given.tables, replace(named, skipped=skipped))
    )
    items = inputs.dataset.items
    if skipped:
        message = (
            f"Of the traces before {skipped.end:%Y-%m-%d %H:%M} UTC, only {len(skipped.but):,} "
            "were asked for: the rows stand for the rest. To count any that were logged days late, "
            "give their export as TRAFFIC too."
        )
        given.findings.append(Finding.note("traces_skipped", message, asked=len(skipped.but)))
    times = read_times(items, inputs.dataset.name)
    dated = pd.DataFrame({"id": items["id"], "timestamp": times}).dropna()
    check_one_time(pd.concat([take(rows[[*dated]], is_in(rows["id"], dated["id"])), dated]))
    if len(given.rows) > 1:
        check_one_time(rows)
    if undated := len(items) - len(dated):
        named = name_some(items["id"][times.isna()])
        if undated > _MOST_UNDATED * len(items):
            raise InputError(
                f"{inputs.dataset.name}: {undated:,} of {len(items):,} items have no timestamp "
                f"({named}), so the rest cannot stand for the traffic. Give each its time."
            )
        message = f"Left out for want of a timestamp: {count(undated, 'item')} ({named})."
        given.findings.append(Finding.warning("no_timestamp", message, items=undated))
    return Traffic(inputs, times, rows, tuple(given.row_files), tuple(given.findings))


def _skipped(options: MonitorOptions, scoring: ScoreOptions, rows: pd.DataFrame) -> Skipped | None:
    if rows.empty or "id" in options.sources.columns:
        return None
    inputs = read_inputs(scoring, partial(_load, ()))
    own, draws = take(rows, are_own(rows, inputs)), read_draws(weekly_folder(options.certificates))
    until = window_of(options.sources).until
    return skip_known(own, inputs.dataset.rubric.names, draws, read_since(options), until)


def read_texts(
    options: MonitorOptions, rubric: Rubric, rows: pd.DataFrame, mark_parts: bool
) -> Dataset:
    """These rows' items, for raters. No judge is loaded, so none has to be trusted."""
    sources = replace(options.sources, human=(), rubric=rubric, scale=None, is_outputs=True)
    skipped = Skipped(None, None, latest_week(rows)["id"].astype("str").unique().tolist())
    return _load(
        _sort_out(options).tables, replace(sources, mark_parts=mark_parts, skipped=skipped)
    )


def _sort_out(options: MonitorOptions) -> _Given:
    given = _Given()
    for table in several(options.traffic):
        path = None if isinstance(table, pd.DataFrame) else Path(table)
        if path and options.out and path == Path(options.out) and not path.exists():
            message = f"{path} does not exist yet, so no earlier rows are in the series."
            given.findings.append(Finding.warning("no_earlier_rows", message))
        elif (names := _columns(table)) == ():
            message = f"{path or 'A table'} has no items."
            given.findings.append(Finding.warning("empty_traffic", message))
        elif names and are_rows(names):
            rows, file = read_rows(table, names)
            given.rows.append(rows)
            given.row_files.append(file)
        else:
            given.tables.append(table)
    return given


def _columns(table: Table) -> tuple[str, ...] | None:
    """Those of the first row: none where there is no row, and `None` where it is no plain table."""
    if isinstance(table, pd.DataFrame):
        return tuple(map(str, table.columns)) if len(table) else ()
    row = first_row(Path(table))
    # A spreadsheet may have saved the rows with its own separator, which a glance cannot tell.
    if row and not are_rows(row) and are_rows(re.split(r"\W+", " ".join(map(str, row)))):
        return tuple(read_table(table).columns)
    return None if row is None else tuple(map(str, row))


def _load(tables: Sequence[Table], sources: Sources) -> Dataset:
    """All the files as one dataset."""
    if not tables:
        return _no_items("earlier rows", sources)
    if len(tables) == 1:
        return _one(tables[0], sources)
    parts = [_one(table, replace(sources, verdicts=())) for table in tables]
    items = pd.concat([part.items for part in parts], ignore_index=True)
    check_one_time(items[["id"]].assign(timestamp=read_times(items, "The traffic")).dropna())
    # One export may have caught a trace before its answer.
    lacks = items.filter(["output"]).astype("str").fillna("").eq("").any(axis=1)
    lacks |= items.filter([TRACE_FAULT]).notna().any(axis=1)
    items = items.loc[lacks.sort_values(kind="stable").index].drop_duplicates("id")
    items = items.sort_index().reset_index(drop=True)
    if "hard_case" in items:
        items["hard_case"] = items["hard_case"].eq(True)
    judged = parts
    if sources.verdicts:  # which are of the items of all the files
        judged = [load_dataset(replace(sources, dataset=None, columns={}, since=None, until=None))]
    labels = pd.concat([part.labels for part in parts], ignore_index=True)
    every = [*parts, *judged]
    return replace(
        parts[0],
        name=f"{parts[0].name} and {len(parts) - 1:,} more",
        items=items,
        labels=labels.drop_duplicates(["id", "rater", "criterion"], keep="last", ignore_index=True),
        verdicts=_first_verdicts(judged, items["id"]),
        media={key: media for part in parts for key, media in part.media.items()},
        unread={name: why for part in parts for name, why in part.unread.items()},
        chat_ends={id_: end for part in parts for id_, end in part.chat_ends.items()},
        files=tuple(dict.fromkeys(file for part in every for file in part.files)),
        notes=tuple(dict.fromkeys(note for part in every for note in part.notes)),
        warnings=tuple({one.message: one for part in every for one in part.warnings}.values()),
    )


def _no_items(name: str, sources: Sources) -> Dataset:
    assert isinstance(sources.rubric, Rubric)
    items, labels, verdicts = (
        pd.DataFrame(columns=names, dtype="str") for names in (["id"], LABEL_COLUMNS, CALL_COLUMNS)
    )
    return Dataset(name, items, labels, verdicts, sources.rubric)


def _first_verdicts(parts: Sequence[Dataset], ids: pd.Series) -> pd.DataFrame:
    """An item's verdicts in a second file are copies, and not further runs of the judge."""
    tables = [part.verdicts.assign(file=place) for place, part in enumerate(parts)]
    calls = pd.concat([one for one in tables if len(one)] or tables[:1], ignore_index=True)
    rank = calls.pop("file") + len(parts) * (calls["status"] == "error")
    best = rank.groupby([calls[key] for key in ("id", "judge", "criterion")]).transform("min")
    return calls[(rank == best) & is_in(calls["id"], ids)].reset_index(drop=True)


def _one(table: Table, sources: Sources) -> Dataset:
    # Only a platform is spared work by `since`. A file that lies wholly before it is no error.
    since = sources.since if names_traces(table) else None
    try:
        dataset = load_dataset(replace(sources, dataset=table, since=since))
    except NoItemsError as error:
        warning = Finding.warning("empty_traffic", str(error))
        return replace(_no_items(str(table), sources), warnings=(warning,))
    name = dataset.name if isinstance(table, pd.DataFrame) else str(table)
    if read_times(dataset.items, name).isna().all():
        raise InputError(
            f'{name}: the items have no "timestamp", so they belong to no day. Add that column, or '
            "name it with --column timestamp=HEADER."
        )
    return _named_by_content(dataset, name) if dataset.numbered else dataset


def _named_by_content(dataset: Dataset, name: str) -> Dataset:
    """A row number means nothing in the next file, so time and text stand in for an id."""
    items = dataset.items
    texts = items.filter(sorted({*TEXT_COLUMNS, *dataset.rubric.show}))
    if texts.columns.empty:
        raise InputError(
            f"{name}: the items have neither ids nor texts, so one that comes again could not be "
            'told from a new one. Add a column "id".'
        )
    cells = pd.concat([items["timestamp"], texts], axis=1).fillna("").itertuples(index=False)
    plain = ([text.replace(PART_MARK, "") for text in row] for row in cells)
    ids = pd.Series([digest(row)[:20] for row in plain], dtype="str")
    copy = ids.groupby(ids).cumcount()
    ids = ids.mask(copy > 0, ids + "-" + copy.astype("str"))
    renamed = dict(zip(items["id"], ids, strict=True))
    labels, verdicts = (
        table.assign(id=table["id"].astype("str").map(renamed).astype("str"))
        for table in (dataset.labels, dataset.verdicts)
    )
    note = "The items have no ids, so each is known by its timestamp and its texts."
    return replace(
        dataset,
        items=items.assign(id=ids),
        labels=labels,
        verdicts=verdicts,
        chat_ends={renamed[id_]: end for id_, end in dataset.chat_ends.items() if id_ in renamed},
        numbered=False,
        notes=(*dataset.notes, note),
    )


def check_out(options: MonitorOptions, traffic: Traffic) -> None:
    """Refuse a path that holds an input, somebody's work, or rows that would be lost."""
    if options.out is None:
        return
    path, inputs = Path(options.out), traffic.inputs
    check_target(path)
    read = [*(file.path for file in inputs.dataset.files), inputs.dataset.rubric_path]
    read += [each for one in inputs.scorers for each in (one.path, one.runner.file)]
    read += [each for each in several(options.human) if isinstance(each, str | Path)]
    if would_overwrite(path, read):
        raise InputError(f"--out {path} would overwrite an input of this run. Choose a new name.")
    is_given_back = would_overwrite(path, [file.path for file in traffic.row_files])
    if options.force or is_given_back or not path.exists() or not path.stat().st_size:
        return
    names = _columns(path)
    if names == ():  # no row, but perhaps a header
        names = tuple(read_table(path).columns)
    if not names or not are_rows(names) or foreign_columns(names):
        raise InputError(
            f"--out: {path} exists, and holds something that `judgekit monitor` did not write. "
            "Choose another name, or add --force to replace it."
        )
    ids = read_rows(path, names)[0]["id"]
    kept = is_in(ids, traffic.rows["id"]) | is_in(ids, inputs.dataset.items["id"])
    if not kept.all():
        raise InputError(
            f"--out: {path} holds rows of {count(ids[~kept].nunique(), 'item')} that this run was "
            f"not given. To continue that series, also name {path} as TRAFFIC. To lose them, add "
            "--force."
        )
