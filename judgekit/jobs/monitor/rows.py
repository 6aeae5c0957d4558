"""The rows of a series: one for each item and criterion. They hold no item text or reasoning.

    id, timestamp      the item, and when it was made, in UTC
    criterion
    status, label      as in the table of calls
    text_digest        of the texts that the judge read, where the item has any
    fingerprint        whose verdict it is; and, where there is something to say, `judge_since`,
                       `served_model` and `read_as_pass`
    link, slice:NAME   where the item has them

In memory `timestamp` is a time, `id`, `link` and the digest are text, and the rest categorical.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from judgekit.calibration.outcome_codes import call_codes, places, status_code, take
from judgekit.calibration.verdicts import combine_calls
from judgekit.jobs.score.inputs import ScoreInputs, Scorer
from judgekit.jobs.score.releases.comparison import SLICE_PREFIX
from judgekit.jobs.score.releases.pass_words import READ_AS_PASS, spell_pass_words
from judgekit.jobs.score.rows import judge_since
from judgekit.schema.errors import InputError
from judgekit.schema.rubric import Criterion
from judgekit.schema.tables import STATUSES
from judgekit.schema.text_digest import TEXT_DIGEST
from judgekit.stats.bootstrap import Bools, Ints

COLUMNS = ("id", "timestamp", "criterion", "status", "label", "fingerprint")
_JUDGE = ("criterion", "fingerprint", "judge_since", "served_model", READ_AS_PASS)
TEXTS = ("id", "link", TEXT_DIGEST)
NOT_CODED = ("timestamp", *TEXTS)
EPOCH = date(1970, 1, 1)
_BLOCK = 20_000
_DAY = 86_400 * 10**6
_SAME_TRACE = np.timedelta64(1, "h")


def are_rows(names: Collection[object]) -> bool:
    """Whether a table with these columns is one that `--out` wrote."""
    return {*COLUMNS} <= {*names}


def foreign_columns(names: Iterable[str]) -> list[str]:
    known = (*COLUMNS, *_JUDGE, *TEXTS)
    return [name for name in names if not (name in known or name.startswith(SLICE_PREFIX))]


@cache
def no_rows() -> pd.DataFrame:
    kinds = dict.fromkeys(COLUMNS, "category") | {"id": "str", "timestamp": "datetime64[us, UTC]"}
    return pd.DataFrame(columns=COLUMNS, dtype="str").astype(kinds)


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
        tables.append(table.astype({n: "category" for n in table if n not in NOT_CODED}))
    return joined(tables)


def joined(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One after another, with the columns of all."""
    tables = [table for table in tables if len(table)] or [no_rows()]
    if len(tables) == 1:
        return tables[0]
    kinds = {}
    for name in {name for table in tables for name in table.columns} - {*NOT_CODED}:
        values = {
            value for table in tables if name in table for value in table[name].cat.categories
        }
        kinds[name] = pd.CategoricalDtype(pd.Index(sorted(values), dtype="str"))
    alike = (
        table.assign(**{name: None for name in kinds if name not in table}).astype(kinds)
        for table in tables
    )
    return pd.concat(alike, ignore_index=True)


def is_in(ids: pd.Series, others: pd.Series) -> Bools:
    """`ids.isin(others)`, which makes no Python object of each."""
    if others.empty:
        return np.zeros(len(ids), dtype=bool)
    left, right = (pa.array(each.astype("str"), pa.large_string()) for each in (ids, others))
    return np.asarray(pc.is_in(left, right), dtype=bool)


def are_own(rows: pd.DataFrame, inputs: ScoreInputs) -> Bools:
    """The rows whose verdicts are those of the judges as they are certified now."""
    is_own = np.zeros(len(rows), dtype=bool)
    for criterion in inputs.dataset.rubric.criteria:
        is_own |= _are_of(rows, criterion, inputs.of(criterion.name))
    return is_own


def _are_of(rows: pd.DataFrame, criterion: Criterion, scorer: Scorer) -> Bools:
    drifted, fits = scorer.runner.replies_since, np.ones(len(rows), dtype=bool)
    tests: dict[str, Callable[[str], bool]] = {
        "criterion": criterion.name.__eq__,
        "fingerprint": scorer.runner.instrument.fingerprint.__eq__,
        "judge_since": lambda since: not drifted or since >= judge_since(drifted),
        "served_model": lambda model: not (model and scorer.uncovered_models([model])),
        READ_AS_PASS: spell_pass_words(criterion).__eq__,
    }
    for name, test in tests.items():
        if name in rows:  # a blank has the code -1
            cells = rows[name].cat
            fits &= np.array([*map(test, cells.categories), test("")])[cells.codes]
        else:
            fits &= test("")
    return fits


def once_each(rows: pd.DataFrame, keys: Sequence[str] = ("criterion",)) -> pd.DataFrame:
    """In order of time, the row with the best status for each id and these columns."""
    if rows.empty:
        return rows
    rows = in_order(rows)
    times, ids, kept = utc(rows["timestamp"]), pa.array(rows["id"]), np.ones(len(rows), dtype=bool)

    # Copies are close in time, and one table of millions of ids would be slow and large.
    def spare_from(start: int) -> Ints:
        end = times.searchsorted(times[start : start + _BLOCK][-1] + 2 * _SAME_TRACE, "right")
        if len(pc.unique(ids[start:end])) == end - start:
            return np.zeros(0, np.int64)
        block = rows.iloc[start:end]
        order = np.argsort(places(block["status"], STATUSES), kind="stable")
        return start + order[block.filter(["id", *keys]).iloc[order].duplicated().to_numpy()]

    with ThreadPoolExecutor(2) as pool:
        for spare in pool.map(spare_from, range(0, len(rows), _BLOCK)):
            kept[spare] = False
    return take(rows, kept)


def in_order(rows: pd.DataFrame) -> pd.DataFrame:
    if rows["timestamp"].is_monotonic_increasing:
        return rows
    return rows.sort_values("timestamp", kind="stable", ignore_index=True)


def once_for_each_judge(rows: pd.DataFrame) -> pd.DataFrame:
    return once_each(rows, _JUDGE)


def check_one_time(items: pd.DataFrame) -> None:
    """An id that each day's file uses anew would pass for a trace that was counted already."""
    times = utc(items["timestamp"])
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


def utc(times: pd.Series) -> np.ndarray:
    return times.to_numpy("datetime64[us]")


def days_of(rows: pd.DataFrame) -> Ints:
    """Each row's day in UTC, counted from `EPOCH`."""
    return utc(rows["timestamp"]).view(np.int64) // _DAY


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


def is_since(rows: pd.DataFrame, since: date | None) -> Bools:
    times = rows["timestamp"]
    wanted = times.notna() if since is None else times >= pd.Timestamp(since, tz="UTC")
    return wanted.to_numpy(bool)
