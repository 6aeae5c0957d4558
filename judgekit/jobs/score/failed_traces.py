"""Traces that failed or have no answer. No judge sees them, and they count as unanswered."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import pandas as pd

from judgekit.jobs.score.inputs import Scorer
from judgekit.judging.judges.protocol import Judged
from judgekit.judging.session import Session
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import name_some
from judgekit.schema.findings import Finding
from judgekit.schema.tables import CALL_COLUMNS, TRACE_FAULT

_MOST = 0.1


def answered(items: pd.DataFrame) -> pd.DataFrame:
    if TRACE_FAULT not in items:
        return items
    return items[items[TRACE_FAULT].isna()].reset_index(drop=True)


def grade_answered(scorer: Scorer, items: pd.DataFrame, session: Session) -> Judged:
    """The others are `invalid`, and not `error`, since asking again would not help."""
    runner, shown = scorer.runner, answered(items)
    if len(shown) == len(items):
        return runner.grade(items, session)
    failed = product(items["id"][items[TRACE_FAULT].notna()], scorer.criteria)
    rows = pd.DataFrame(
        [(id_, runner.title, name, "", 0, "invalid", None) for id_, name in failed],
        columns=CALL_COLUMNS,
    )
    rows = rows.astype({"label": "str"}).assign(reason="no_answer")
    judged = runner.grade(shown, session) if len(shown) else Judged(rows.iloc[:0])
    calls = pd.concat([judged.calls, rows], ignore_index=True)
    calls = calls.astype(dict.fromkeys({*CALL_COLUMNS} - {"repeat"}, "str"))
    return replace(judged, calls=calls, asked=judged.calls)


def many_failed(dataset: Dataset) -> Iterator[Finding]:
    """A correction takes an unanswered item to be like the judge's own failures. These are not."""
    items = dataset.items
    if TRACE_FAULT not in items:
        return
    ids = items["id"][items[TRACE_FAULT].notna() & ~items["id"].isin(dataset.labels["id"])]
    if len(ids) > _MOST * len(items):
        yield Finding.blocker(
            "failed_traces",
            f"{len(ids):,} of {len(items):,} traces failed or have no answer, which is above "
            f"{_MOST:.0%}: {name_some(ids, 3)}. Fix what made them fail, or label them in a file "
            "for --human.",
            items=len(ids),
        )
