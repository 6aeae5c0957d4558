"""The rows of a series: one for each item and criterion. They hold no item text or reasoning.

    id, timestamp      the item, and when it was made, in UTC
    criterion
    status, label      as in the table of calls
    digest             of the texts that the judge read, where the item has any
    fingerprint        whose verdict it is; and, where there is something to say, `judge_since`,
                       `served_model` and `read_as_pass`
    link, slice:NAME   where the item has them

In memory `timestamp` is a time, `id`, `link` and `digest` are text, and the rest are categorical.
"""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from judgekit.calibration.outcome_codes import call_codes, places, status_code
from judgekit.calibration.verdicts import combine_calls
from judgekit.data.timestamps import read_times
from judgekit.jobs.score.inputs import ScoreInputs, Scorer
from judgekit.jobs.score.releases.comparison import SLICE_PREFIX
from judgekit.jobs.score.releases.pass_words import READ_AS_PASS, spell_pass_words
from judgekit.jobs.score.rows import judge_since
from judgekit.schema.errors import InputError
from judgekit.schema.rubric import Criterion
from judgekit.schema.tables import STATUSES
from judgekit.stats.bootstrap import Bools, Ints
from judgekit.store.files import replacing
from judgekit.store.tables import write_table

COLUMNS = ("id", "timestamp", "criterion", "status", "label", "fingerprint")
_JUDGE = ("criterion", "fingerprint", "judge_since", "served_model", READ_AS_PASS)
_TEXTS = ("id", "link", "digest")
_NOT_CODED = ("timestamp", *_TEXTS)
_DEFUSED = r"^'(\s*[=+\-@])"
_NOT_PLAIN = r'^[ =+\-@]|[",]|[^ -~]'
_BLOCK = 50_000
_SAME_TRACE = np.timedelta64(1, "h")


def are_rows(names: Collection[object]) -> bool:
    """Whether a table with these columns is one that `--out` wrote."""
    return {*COLUMNS} <= {*names}


def foreign_columns(rows: pd.DataFrame) -> list[str]:
    known = (*COLUMNS, *_JUDGE, *_TEXTS)
    return [name for name in rows.columns if not (name in known or name.startswith(SLICE_PREFIX))]


def no_rows() -> pd.DataFrame:
    return typed_rows(pd.DataFrame(columns=COLUMNS, dtype="str"), "")


def typed_rows(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """The rows from cells of text, which are let go one column at a time."""
    rows = pd.DataFrame({"timestamp": read_times(table, name)})
    del table["timestamp"]
    for column in list(table.columns):
        cells = table.pop(column)
        if column in _NOT_CODED:
            rows[column] = _as_written(cells)
        else:
            codes, values = pd.factorize(cells)
            merged, values = pd.factorize(_as_written(pd.Series(values, dtype="str")))
            rows[column] = pd.Categorical.from_codes(merged[codes], values)
    faults = {column: rows[column].isna() for column in COLUMNS if column != "label"}
    faults["status"] = ~rows["status"].isin(STATUSES)
    faults["label"] = rows["label"].isna() == (rows["status"] == "ok")
    for column, wrong in faults.items():
        if wrong.any():
            raise InputError(
                f"{name}, {rows.index.name} {wrong.idxmax()}: its {column} is not as monitor wrote "
                "it. Restore the file, or delete that row."
            )
    return rows.reset_index(drop=True)


def _as_written(cells: pd.Series) -> pd.Series:
    """Without the apostrophe that keeps a spreadsheet from running a cell."""
    if cells.str.startswith("'").any():
        cells = cells.str.replace(_DEFUSED, r"\1", regex=True)
    return cells.mask(cells == "") if (cells == "").any() else cells


def new_rows(items: pd.DataFrame, calls: pd.DataFrame, scorer: Scorer) -> pd.DataFrame:
    """`items` has the columns that the rows take from them."""
    runner, tables = scorer.runner, []
    for criterion in scorer.dataset.rubric.criteria:
        verdicts, size = combine_calls(items, calls, criterion), len(criterion.labels)
        # A recorded verdict that is missing may come later, as the reply to a failed call may.
        codes = np.where(verdicts.missing, status_code("error", criterion), verdicts.code)
        statuses = np.maximum(codes - size + 1, 0)
        served = verdicts.calls.reindex(columns=["item", "served_model"]).dropna()
        columns = {
            "criterion": criterion.name,
            "status": pd.Categorical.from_codes(statuses, pd.Index(STATUSES)),
            "label": pd.Categorical.from_codes(
                np.where(codes < size, codes, -1), pd.Index(criterion.labels)
            ),
            "fingerprint": runner.instrument.fingerprint,
            "judge_since": runner.replies_since and judge_since(runner.replies_since),
            "served_model": served.groupby("item")["served_model"].first() if len(served) else None,
            READ_AS_PASS: spell_pass_words(criterion) or None,
        }
        known = {name: cells for name, cells in columns.items() if cells is not None}
        table = items.assign(**known)
        tables.append(table.astype({n: "category" for n in table if n not in _NOT_CODED}))
    return joined(tables)


def joined(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One after another, with the columns of all."""
    tables = [table for table in tables if len(table)] or [no_rows()]
    if len(tables) == 1:
        return tables[0]
    kinds = {}
    for name in {name for table in tables for name in table.columns} - {*_NOT_CODED}:
        values = {
            value for table in tables if name in table for value in table[name].cat.categories
        }
        kinds[name] = pd.CategoricalDtype(pd.Index(sorted(values), dtype="str"))
    alike = (
        table.assign(**{name: None for name in kinds if name not in table}).astype(kinds)
        for table in tables
    )
    return pd.concat(alike, ignore_index=True)


def among(ids: pd.Series, others: pd.Series) -> Bools:
    """`ids.isin(others)`, which makes no Python object of each."""
    left, right = (pa.array(each.astype("str"), pa.large_string()) for each in (ids, others))
    return np.asarray(pc.is_in(left, right), dtype=bool)


def take(rows: pd.DataFrame, wanted: Bools) -> pd.DataFrame:
    return rows if wanted.all() else rows[wanted].reset_index(drop=True)


def are_own(rows: pd.DataFrame, inputs: ScoreInputs) -> Bools:
    """The rows whose verdicts are those of the judges as they are certified now."""
    names = [name for name in _JUDGE if name in rows]
    groups = rows.groupby(names, observed=True, dropna=False, sort=False).ngroup()
    kinds = rows.loc[~groups.duplicated(), names].astype("str").fillna("")
    is_own = [_is_own(dict(kind), inputs) for _, kind in kinds.iterrows()]
    return np.array(is_own, dtype=bool)[groups.to_numpy()]


def _is_own(kind: dict[str, str], inputs: ScoreInputs) -> bool:
    if kind["criterion"] not in inputs.dataset.rubric.names:
        return False
    scorer = inputs.of(kind["criterion"])
    drifted, served = scorer.runner.replies_since, kind.get("served_model")
    words = spell_pass_words(scorer.dataset.rubric.criterion(kind["criterion"]))
    return (
        kind["fingerprint"] == scorer.runner.instrument.fingerprint
        and not (drifted and kind.get("judge_since", "") < judge_since(drifted))
        and not (served and scorer.uncovered_models([served]))
        and kind.get(READ_AS_PASS, "") == words
    )


def once_each(rows: pd.DataFrame, keys: Sequence[str] = ("criterion",)) -> pd.DataFrame:
    """In order of time, the row with the best status for each id and these columns."""
    rows = in_order(rows)
    times, spare = _utc(rows["timestamp"]), np.zeros(len(rows), dtype=bool)
    known = rows.filter(["id", *keys])
    statuses = places(rows["status"], STATUSES)
    # Copies are close in time, and one table of millions of ids would be slow and large.
    for start in range(0, len(rows), _BLOCK):
        end = times.searchsorted(times[start : start + _BLOCK][-1] + 2 * _SAME_TRACE, "right")
        block = known.iloc[start:end]
        if not block["id"].is_unique:
            order = np.argsort(statuses[start:end], kind="stable")
            spare[start + order] |= block.iloc[order].duplicated().to_numpy()
    return take(rows, ~spare)


def in_order(rows: pd.DataFrame) -> pd.DataFrame:
    if rows["timestamp"].is_monotonic_increasing:
        return rows
    return rows.sort_values("timestamp", kind="stable", ignore_index=True)


def once_for_each_judge(rows: pd.DataFrame) -> pd.DataFrame:
    return once_each(rows, _JUDGE)


def check_one_time(items: pd.DataFrame) -> None:
    """An id that each day's file uses anew would pass for a trace that was counted already."""
    times = _utc(items["timestamp"])
    codes, ids = pd.factorize(items["id"])
    if len(ids) == len(items):
        return
    one = np.empty(len(ids), times.dtype)
    one[codes] = times
    if (apart := abs(times - one[codes]) > _SAME_TRACE).any():
        at = apart.argmax()
        first, second = sorted(np.datetime_as_string([times[at], one[codes[at]]], unit="m"))
        raise InputError(
            f'The id "{ids[codes[at]]}" is that of an item at {first} and of one at {second}. An '
            "id must name one trace for good, so that none counts twice. Give each its own, or "
            "add --column id=id+timestamp."
        )


def _utc(times: pd.Series) -> np.ndarray:
    return np.asarray(times.dt.tz_localize(None))


def days_of(rows: pd.DataFrame) -> Ints:
    """Each row's day in UTC, counted from 1970."""
    return _utc(rows["timestamp"]).astype("datetime64[D]").astype(np.int64)


def codes_of(rows: pd.DataFrame, criterion: Criterion) -> Ints:
    """The outcome of each row on one criterion, as `outcome_codes` numbers them."""

    codes = call_codes(rows, criterion)
    if (wrong := codes < 0).any():
        row = rows.iloc[int(wrong.argmax())]
        raise InputError(
            f'The rows give item "{row["id"]}" the label "{row["label"]}", which '
            f'"{criterion.name}" does not have. Restore the file, or delete that row.'
        )
    return codes


def as_text(rows: pd.DataFrame) -> pd.DataFrame:
    """For a file: in a fixed order of columns, and with the times in ISO 8601."""
    exact = _utc(rows["timestamp"])
    seconds = exact.astype("datetime64[s]")
    times = pa.array(seconds if (seconds == exact).all() else exact).cast(pa.string())
    times = pc.binary_join_element_wise(pc.binary_replace_slice(times, 10, 11, "T"), "Z", "")
    rest = sorted(name for name in rows.columns if name not in COLUMNS and rows[name].notna().any())
    return rows[[*COLUMNS, *rest]].assign(timestamp=pd.array(times, dtype="str"))


def write_rows(rows: pd.DataFrame, path: Path) -> None:
    """Arrow writes CSV many times faster, but cannot quote a cell or keep it from being run."""
    table = as_text(rows)
    coded = [table[name].cat.categories for name in table.columns if name not in _NOT_CODED]
    texts = [pd.Series(each) for each in (table.columns, *coded)]
    texts += [table[name] for name in _TEXTS if name in table]
    if path.suffix.lower() != ".csv" or any(one.str.contains(_NOT_PLAIN).any() for one in texts):
        write_table(table, path)
        return
    with replacing(path) as draft, draft.open("wb") as file:
        file.write(f"{','.join(table.columns)}\n".encode())
        plain = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        for batch in pa.Table.from_pandas(table, preserve_index=False).to_batches():
            if len(batch):  # for an empty one, Arrow writes whatever its buffer holds
                pyarrow.csv.write_csv(batch, file, plain)
