"""One dataset's labels while it is served: those of the page, and those in its other files."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from judgekit.data.dataset import load_dataset
from judgekit.data.locating import finds_labels, labels_folder, only_table
from judgekit.jobs.labels.rater_view import BlindItems
from judgekit.schema.base import updated
from judgekit.schema.dataset import Dataset, Sources, Table
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.phrases import count
from judgekit.schema.rater_view import rater_key
from judgekit.schema.tables import ADJUDICATOR, DEFAULT_CRITERION, LABEL_COLUMNS, PART_MARK
from judgekit.schema.tags import ACCEPTABLE, split_tags
from judgekit.schema.text_digest import TEXT_DIGEST, other_texts
from judgekit.store.migrations import is_of_earlier_reading
from judgekit.store.page_labels import (
    LabelLog,
    Row,
    RowKey,
    label_file,
    page_files,
    read_rows,
    repair_torn_lines,
    row_key,
)
from judgekit.store.tables import check_target


class LabelBook:
    """Kept in memory, and read again only when somebody else has changed a file."""

    def __init__(
        self, sources: Sources, dataset: Dataset, folder: Path, beside: Sequence[Path] = ()
    ) -> None:
        """`beside` are page files outside the folder that their raters go on with."""
        self.sources = sources
        self.dataset, self.items, self.folder = dataset, BlindItems(dataset), folder
        self._logs = {path.name: LabelLog(path) for path in (*beside, *page_files(folder))}
        self._readings = -1
        self._elsewhere: dict[RowKey, Row] = {}
        self.refresh()
        self._refuse_other_texts()
        own = {key for log in self._logs.values() for key in log.rows if log.rows[key]["label"]}
        rows = {row_key(row): row for row in _rows_of(dataset.labels)}
        self._elsewhere = {key: row for key, row in rows.items() if key not in own}
        self._index()

    def refresh(self) -> bool:
        """Take in what other servers have saved. Returns whether there was any."""
        for path in page_files(self.folder):
            self._logs.setdefault(path.name, LabelLog(path))
        for log in self._logs.values():
            log.refresh()
        readings = sum(log.readings for log in self._logs.values())
        if readings == self._readings:
            return False
        self._readings = readings
        self._index()
        return True

    def log(self, rater: str) -> LabelLog:
        path = label_file(self.folder, rater)
        if path.name not in self._logs:
            log = LabelLog(path)
            log.refresh()  # refuses a file of that name that is the user's own
            self._logs[path.name] = log
        return self._logs[path.name]

    @cached_property
    def _ids(self) -> set[str]:
        return set(self.dataset.items["id"].tolist())

    @property
    def files(self) -> list[Path]:
        return sorted(log.path for log in self._logs.values() if log.rows)

    def to_name(self, later: bool = True) -> list[Table]:
        """What `--human` must name for a run to read every label. Empty where they are found.

        With `later`, a pattern stands for the files that raters are yet to make.
        """
        sources, files = self.sources, self.files
        beside = [path for path in files if path.parent != self.folder]
        is_found = self.folder.resolve() == labels_folder(sources).resolve()
        if (is_found and finds_labels(sources) and not beside) or not (files or later):
            return []
        read = self.dataset.files
        present = [file.path for file in read if file.role == "human" and file.path]
        if not present and self._elsewhere:
            present = [file.path for file in read if file.role == "dataset" and file.path]
        named: list[Table] = [*(sources.human or present)]
        known = {Path(each).resolve() for each in named if isinstance(each, str | Path)}
        named += [path for path in files if path.resolve() not in known]
        return [*named, self.folder / "human-RATER.jsonl"] if later else named

    def page_rows(self) -> Iterator[Row]:
        return (row for log in self._logs.values() for row in log.rows.values())

    def labelled_elsewhere(self) -> set[str]:
        return {id_ for id_, _, _ in self._elsewhere}

    def raters_elsewhere(self, id_: str) -> int:
        """How many people labelled the item in files that the page does not write."""
        return min(
            sum(
                self.is_fixed(id_, who, name)
                for who in self.ratings(id_, name).keys() - {ADJUDICATOR}
            )
            for name in self.dataset.rubric.names
        )

    def is_fixed(self, id_: str, rater: str, criterion: str) -> bool:
        """Whether that label is in a file that the page does not write."""
        return (id_, rater, criterion) in self._elsewhere

    def ratings(self, id_: str, criterion: str) -> Mapping[str, Row]:
        """By the rater's key."""
        return self._ratings.get((id_, criterion), {})

    def labels(self) -> pd.DataFrame:
        """Today's labels, as `Dataset.labels` would have them."""
        names, ids = self.dataset.rubric.names, self._ids
        rows = [
            row
            for (id_, criterion), by in self._ratings.items()
            if id_ in ids and criterion in names
            for row in by.values()
        ]
        columns = {name: [row[name] for row in rows] for name in LABEL_COLUMNS}
        return pd.DataFrame(columns, dtype="str")

    def save(self, rater: str, rows: Sequence[Row]) -> None:
        log = self.log(rater)
        replaced = [log.rows[key] for key in map(row_key, rows) if key in log.rows]
        log.add(rows)
        for row in replaced:
            self._forget(row)
        for row in rows:
            self._enter(row)

    def rename_tag(self, old: str, new: str) -> None:
        for log in list(self._logs.values()):
            rows = [
                row | {"tags": list(dict.fromkeys(new if t == old else t for t in row["tags"]))}
                for row in log.rows.values()
                if old in row.get("tags", ())
            ]
            if rows:
                log.add(rows)
        self._index()

    def compact(self) -> None:
        for log in self._logs.values():
            log.compact()

    def _index(self) -> None:
        self._ratings: dict[tuple[str, str], dict[str, Row]] = defaultdict(dict)
        self.names: dict[str, str] = {}
        """Each rater's first spelling, by key."""
        self.tagged: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        """The ids with each tag, by the rater's key."""
        for row in (*self._elsewhere.values(), *self.page_rows()):
            self._enter(row)
        self.fixed_tags = {tag for row in self._elsewhere.values() for tag in row["tags"]}

    def _enter(self, row: Row) -> None:
        id_, rater, criterion = row_key(row)
        self.names.setdefault(rater_key(author_of(row)), author_of(row))
        if row["label"]:
            self._ratings[id_, criterion][rater] = row
        for tag in row.get("tags", ()):
            self.tagged[tag][rater].add(id_)

    def _forget(self, row: Row) -> None:
        id_, rater, criterion = row_key(row)
        if row["label"]:
            self._ratings[id_, criterion].pop(rater, None)
        for tag in row.get("tags", ()):
            self.tagged[tag][rater].discard(id_)

    def _refuse_other_texts(self) -> None:
        for log in self._logs.values():
            rows = [row for row in log.rows.values() if row["label"]]
            fits = _fit(rows, self.dataset)
            if ids := {row["id"] for row, fit in zip(rows, fits, strict=True) if fit is False}:
                raise InputError(
                    f"{log.path}: the labels of {count(len(ids), 'item')} "
                    f"({name_some(sorted(ids))}) are of other texts than those in "
                    f"{self.dataset.name}. Give this dataset a folder of its own with --out."
                )


def prepare_folder(sources: Sources, out: Path | None, notes: list[str]) -> Path:
    """Where the labels go, checked before anybody gives one."""
    folder = out or labels_folder(sources)
    check_target(folder / "human.jsonl")
    notes += [
        f"A torn last line was no label, and was moved to {path}."
        for path in repair_torn_lines(folder)
    ]
    return folder


def open_book(sources: Sources, out: Path | None, notes: list[str]) -> LabelBook:
    folder = prepare_folder(sources, out, notes)
    dataset = load_dataset(replace(sources, mark_parts=True))
    beside = [] if out else _files_beside(sources, dataset, notes)
    if dataset.rubric_inferred and dataset.labels.empty and dataset.verdicts.empty:
        rows = (row for path in (*beside, *page_files(folder)) for row in read_rows(path))
        dataset = _with_first_question(dataset, next((row["criterion"] for row in rows), None))
    return LabelBook(sources, dataset, folder, beside)


def _with_first_question(dataset: Dataset, asked_before: str | None) -> Dataset:
    """Before there is a rubric or a label, raters are asked whether the output is acceptable."""
    first, *others = dataset.rubric.criteria
    if others or first.kind != "binary" or first.name != DEFAULT_CRITERION:
        return dataset
    criteria = (updated(first, name=asked_before or ACCEPTABLE),)
    return replace(dataset, rubric=updated(dataset.rubric, criteria=criteria))


def author_of(row: Row) -> str:
    """Who gave the label. A ruling is signed `adjudicated`."""
    return str(row.get("by", row["rater"]))


def _files_beside(sources: Sources, dataset: Dataset, notes: list[str]) -> list[Path]:
    """The page files that lie beside the dataset's table, and hold its labels only.

    From a file that several tables shared, this one's labels are copied to its own folder.
    """
    folder, table = labels_folder(sources), only_table(sources)
    place = table.parent if table else Path()
    if folder == place or (dataset.folder and not dataset.built_in):
        return []
    own = []
    for path in page_files(place):
        if (folder / path.name).exists():
            continue
        rows = read_rows(path)
        fitting = [row for row, fit in zip(rows, _fit(rows, dataset), strict=True) if fit]
        if len(fitting) == len(rows):
            own.append(path)
        elif fitting := [row for row in fitting if TEXT_DIGEST in row]:
            LabelLog(folder / path.name).add(fitting)
            notes.append(
                f"{path} holds labels of other items too. Copied the "
                f"{count(len(fitting), 'label')} of {dataset.name} to {folder / path.name}."
            )
    return own


def _fit(rows: Sequence[Row], dataset: Dataset) -> list[bool | None]:
    """Whether each row is about its item's present text; `None` where the dataset lacks the id."""
    items = dataset.items[dataset.items["id"].isin({row["id"] for row in rows})]
    texts = {
        item["id"]: {
            str(name): text.replace(PART_MARK, "")
            for name, text in item.items()
            if isinstance(text, str)
        }
        for item in items.to_dict("records")
    }

    def fits(id_: str, digest: str) -> bool:
        is_unknown = id_ in dataset.read_anew and is_of_earlier_reading(digest)
        return is_unknown or not other_texts(digest, texts[id_])

    return [fits(r["id"], r.get(TEXT_DIGEST, "")) if r["id"] in texts else None for r in rows]


def _rows_of(labels: pd.DataFrame) -> Iterator[Row]:
    names = [*LABEL_COLUMNS, "note", "tags"]
    table = labels.astype(object).reindex(columns=names).astype(object).fillna("")
    for *cells, tags in table.itertuples(index=False, name=None):
        yield dict(zip(names, (*cells, split_tags(tags) if tags else ()), strict=True))
