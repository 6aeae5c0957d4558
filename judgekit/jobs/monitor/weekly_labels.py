"""The raters' labels on drawn items: gathering them, keeping them, and weighting them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from judgekit.calibration.gate.bets import outcome_count
from judgekit.calibration.outcome_codes import outcomes
from judgekit.calibration.references import find_references
from judgekit.data.dataset import load_dataset
from judgekit.data.tables import read_table
from judgekit.jobs.labelled_items import design_folders
from judgekit.jobs.monitor.draws import POOL_TIME, draw_path, read_draws, weekly_folder
from judgekit.jobs.monitor.label_bets import UNUSED, Labelled, up_to_stop
from judgekit.jobs.monitor.rows import is_in
from judgekit.jobs.monitor.series import Series
from judgekit.options import MonitorOptions, several
from judgekit.schema.base import instant
from judgekit.schema.dataset import Dataset, Sources, Table
from judgekit.schema.errors import InputError
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import count
from judgekit.schema.rubric import Criterion, Rubric
from judgekit.schema.tables import INSUFFICIENT, LABEL_COLUMNS, SET_ASIDE
from judgekit.schema.weekly_draw import WeeklyDraw
from judgekit.stats.betting import BLANK
from judgekit.store.files import from_here
from judgekit.store.page_labels import LabelLog, Row, label_file, page_files, read_rows, row_key
from judgekit.store.samples import read_design
from judgekit.store.sheet_keys import KEY_COLUMN

_YEAR, _LONGEST_GAP = timedelta(days=365), timedelta(days=31)
_MOST_SKIPPED, _FEWEST_OF_A_DRAW = 0.2, 5
_COPIED = "copied"
"""Marks a kept label that was not made on the page."""


@dataclass(frozen=True)
class WeeklyLabels:
    """The draws of a series, and their labels."""

    draws: list[WeeklyDraw]
    labels: pd.DataFrame
    findings: tuple[Finding, ...]

    @classmethod
    def gather(cls, series: Series) -> Self:
        """Labels from sheets and platforms are copied to the folder, so a clone has them too."""
        folder, dataset = weekly_folder(series.options.certificates), series.inputs.dataset
        draws, findings = _draws_of(series, folder)
        drawn = {id_ for draw in draws for id_ in draw.ids}
        files = [
            _read_labels(t, series.options, dataset.rubric) for t in several(series.options.human)
        ]
        files = [*_filled_sheets(draws, series, findings), *files]
        others, copied = set[str](), 0
        for each in (one for one in (dataset, *files) if one and len(one.labels)):
            others |= {*each.labels["id"].tolist()} - drawn
            sample = next((draw.id for draw in draws if draw.id in each.samples), None)
            copied += _keep(each.labels, drawn, sample, folder)
        if copied:
            message = (
                f"Copied {count(copied, 'label')} to {from_here(folder)}, which holds no item "
                "text. Commit that folder, and later runs find them there."
            )
            findings.append(Finding.note("labels_kept", message, labels=copied))
        if others:
            message = (
                f"Not tested: the labels of {count(len(others), 'item')} that judgekit did not "
                "draw. People tend to label what looks wrong, which would raise false alarms. "
                "Labels count on the items that `judgekit labels sample` draws after a monitor run."
            )
            findings.append(Finding.warning("labels_not_drawn", message, items=len(others)))
        return cls(draws, _kept(folder), tuple(findings))

    def on(self, criterion: Criterion) -> "LabelSeries":
        names = outcomes(criterion)
        draws = [
            draw
            for draw in self.draws
            if all(each.verdicts.get(criterion.name) in names for each in draw.strata)
        ]
        if not draws:
            return LabelSeries(criterion, [], {})
        ids = pd.Series([*{id_ for draw in draws for id_ in draw.ids}], dtype="str")
        on_scale = self.labels["label"].isin([*criterion.labels, INSUFFICIENT, *SET_ASIDE])
        labels = self.labels[on_scale & self.labels["id"].isin(ids)]
        found = find_references(ids.to_frame("id"), labels, criterion)
        codes = np.where(found.set_aside, outcome_count(criterion) - 1, found.code)
        return LabelSeries(criterion, draws, dict(zip(ids, codes.tolist(), strict=True)))


@dataclass(frozen=True)
class LabelSeries:
    """On one criterion."""

    criterion: Criterion
    draws: list[WeeklyDraw]
    known: dict[str, int]
    """Each drawn item's outcome, or `BLANK`."""

    @cached_property
    def steps(self) -> pd.DataFrame:
        """A row for each step of the bets, in their order."""
        names = outcomes(self.criterion)
        rows = []
        for at, draw in enumerate(self.draws):
            # Each sheet is worked through, or left, on its own.
            sheet = {i: n for n, each in reversed([*enumerate(draw.sheets)]) for i in each.items}
            for number in sorted({sheet.get(id_, 0) for id_ in draw.ids}):
                items = [each for each in draw.items if sheet.get(each.id, 0) == number]
                used = up_to_stop(np.array([self.known[each.id] for each in items]))
                for each, outcome in zip(items, used.tolist(), strict=True):
                    stratum = draw.strata[each.stratum]
                    verdict = names.index(stratum.verdicts[self.criterion.name])
                    weight = stratum.size / stratum.chance
                    rows.append((at, each.id, each.time, each.stratum, verdict, weight, outcome))
        columns = ["draw", "id", "time", "stratum", "verdict", "weight", "outcome"]
        return pd.DataFrame(rows, columns=columns).astype({"time": "datetime64[us, UTC]"})

    @cached_property
    def arrays(self) -> list[Labelled]:
        names, found = outcomes(self.criterion), list[Labelled]()
        for at, (draw, (_, steps)) in enumerate(
            zip(self.draws, self.steps.groupby("draw"), strict=True)
        ):
            gap = draw.until - self.draws[at - 1].until if at else POOL_TIME
            shared = (e for d, e in zip(self.draws, found, strict=False) if d.until >= draw.start)
            found.append(
                Labelled(
                    np.array([names.index(s.verdicts[self.criterion.name]) for s in draw.strata]),
                    np.array([each.size for each in draw.strata], dtype=np.float64),
                    np.array([each.chance for each in draw.strata]),
                    np.array([each.used_up for each in draw.strata]),
                    steps["stratum"].to_numpy(),
                    steps["outcome"].to_numpy(),
                    min(gap, _LONGEST_GAP) / _YEAR,
                    draw.design_effect,
                    sum(int((each.outcome != UNUSED).sum()) for each in shared),
                )
            )
        return found

    @cached_property
    def labelled(self) -> pd.DataFrame:
        """The labels that the bets count, each once."""
        return self.steps[self.steps["outcome"] >= 0].drop_duplicates("id")

    @cached_property
    def sample(self) -> pd.DataFrame:
        """Those that are a fair sample, weighted so that each verdict has its share of the pool."""
        parts = []
        for at, steps in self.steps[self.steps["outcome"] != UNUSED].groupby("draw"):
            rows, draw = steps[steps["outcome"] >= 0], self.arrays[int(str(at))]
            skipped = (steps["outcome"][::-1] != BLANK).cummax().sum() - len(rows)
            if len(rows) < _FEWEST_OF_A_DRAW or skipped > _MOST_SKIPPED * len(steps):
                continue
            rows = rows.drop_duplicates("id")
            share = np.bincount(draw.verdicts, draw.sizes)[rows["verdict"]] / draw.sizes.sum()
            within = rows["weight"] / rows.groupby("verdict")["weight"].transform("sum")
            parts.append(rows.assign(weight=len(rows) * share * within))
        return pd.concat(parts or [self.steps[:0]]).drop_duplicates("id")

    @property
    def passed_over(self) -> int:
        """The drawn items without a label, though later ones of their draw have one."""
        has_label = self.steps["id"].map(self.known) != BLANK
        steps = self.steps.assign(has_label=has_label)[::-1]
        is_followed = steps.groupby("draw")["has_label"].cummax()
        return int(steps["id"][is_followed & (steps["outcome"] == BLANK)].nunique())


def check_draws_exist(options: MonitorOptions, rubric: Rubric) -> None:
    """Without its draw a label cannot be tested, and a calm result would hide what it says."""
    folder = weekly_folder(options.certificates)
    named = {
        row["sample"]: from_here(path)
        for path in page_files(folder)
        for row in read_rows(path)
        if row["label"] and "sample" in row
    }
    for table in several(options.human):
        if sheet := _read_labels(table, options, rubric):
            name = "--human" if isinstance(table, pd.DataFrame) else str(table)
            named |= {each: name for each in sheet.samples if not _is_of_a_dataset(each, sheet)}
    for sample, name in named.items():
        if not (path := draw_path(folder, sample)).is_file():
            raise InputError(
                f"{name} has labels of draw {sample}, and {from_here(path)} is missing, so they "
                "cannot be tested. Commit or copy that file from where the items were drawn. If it "
                "is lost, remove those labels."
            )


def _is_of_a_dataset(sample: str, sheet: Dataset) -> bool:
    """Whether it was drawn for another job. The design of a weekly draw names no sheet."""
    with suppress(InputError):
        return bool(read_design(sample, design_folders(sheet)).sheet)
    return False


def _read_labels(table: Table, options: MonitorOptions, rubric: Rubric) -> Dataset | None:
    """Each file is read alone, as its traffic may be gone. `None` for a sheet that is blank."""
    sources = Sources(human=[table], rubric=rubric, encoding=options.encoding)
    if columns := options.sources.columns:
        with suppress(InputError):  # they may be about the traffic
            return load_dataset(replace(sources, columns=columns))
    try:
        return load_dataset(sources)
    except InputError:
        with suppress(InputError):
            cells = table if isinstance(table, pd.DataFrame) else read_table(Path(table))
            answers = cells.filter(regex="^label").fillna("").to_numpy()
            if KEY_COLUMN in cells and (answers == "").all():
                return None
        raise


def _draws_of(series: Series, folder: Path) -> tuple[list[WeeklyDraw], list[Finding]]:
    """Those of this series' items. Other traffic may be watched under the same certificate."""
    draws = [d for d in read_draws(folder) if not series.since or d.start.date() >= series.since]
    if not draws:
        return [], []
    rows = series.rows
    rows = rows.loc[
        is_in(rows["id"], pd.Series([id_ for d in draws for id_ in d.ids])), ["id", "timestamp"]
    ]
    known = set(zip(rows["id"], rows["timestamp"].dt.floor("s"), strict=True))
    own = [d for d in draws if any((e.id, pd.Timestamp(e.time)) in known for e in d.items)]
    if not (others := len(draws) - len(own)):
        return own, []
    message = (
        f"Left out {count(others, 'draw')} in {from_here(folder)}, whose items are not in this "
        "series. If they are of this traffic, give the rows that --out wrote for it too."
    )
    return own, [Finding.warning("draws_left_out", message, draws=others)]


def _filled_sheets(
    draws: Sequence[WeeklyDraw], series: Series, findings: list[Finding]
) -> Iterator[Dataset]:
    """Those that still lie where they were written. Another draw may have taken their name."""
    names = dict.fromkeys(sheet.file for draw in draws for sheet in draw.sheets)
    for path in filter(Path.is_file, map(Path, names)):
        try:
            sheet = _read_labels(path, series.options, series.inputs.dataset.rubric)
        except InputError as error:  # a sheet in the making must not stop the other alarms
            findings.append(Finding.warning("sheet_unread", f"A sheet was left out. {error}"))
            continue
        if sheet and {*sheet.samples} & {draw.id for draw in draws}:
            yield sheet


def _keep(labels: pd.DataFrame, drawn: set[str], sample: str | None, folder: Path) -> int:
    """Returns how many are new or changed. What a rater said on the page stands."""
    rest = {"note": "", "time": instant().isoformat(), _COPIED: True}
    rest |= {"sample": sample} if sample else {}
    by_rater, copied = defaultdict[str, list[Row]](list), 0
    for cells in zip(*(labels[name].tolist() for name in LABEL_COLUMNS), strict=True):
        if (row := dict(zip(LABEL_COLUMNS, cells, strict=True)))["id"] in drawn:
            by_rater[row["rater"]].append(row | rest)
    for rater, rows in by_rater.items():
        log = LabelLog(label_file(folder, rater))
        log.refresh()
        if new := [row for row in rows if _replaces(row, log.rows.get(row_key(row)))]:
            log.add(new)
            copied += len(new)
    return copied


def _replaces(new: Row, old: Row | None) -> bool:
    if old is None or not old["label"]:
        return True
    is_blind, was_blind = "sample" in new, "sample" in old
    if _COPIED not in old or is_blind < was_blind:
        return False
    return is_blind > was_blind or new["label"] != old["label"]


def _kept(folder: Path) -> pd.DataFrame:
    """A label from elsewhere may exist because it disagrees, so it gives way to a blind one."""
    rows = [row for path in page_files(folder) for row in read_rows(path) if row["label"]]
    blind = {(row["id"], row["criterion"]) for row in rows if "sample" in row}
    rows = [row for row in rows if "sample" in row or (row["id"], row["criterion"]) not in blind]
    return pd.DataFrame({name: [row[name] for row in rows] for name in LABEL_COLUMNS}, dtype="str")
