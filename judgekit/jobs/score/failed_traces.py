"""Items without an answer count as unanswered: traces that failed, and outputs that are blank."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from judgekit.jobs.score.inputs import ScoreInputs, Scorer
from judgekit.judging.judges.protocol import Judged
from judgekit.judging.session import Session
from judgekit.report.text import threshold
from judgekit.schema.base import updated
from judgekit.schema.errors import name_some
from judgekit.schema.findings import Finding
from judgekit.schema.rubric import Rubric
from judgekit.schema.tables import CALL_COLUMNS, TRACE_FAULT
from judgekit.stats.bootstrap import Bools

_NO_ANSWER = "no_answer"


def answered(items: pd.DataFrame) -> pd.DataFrame:
    """The items that a judge is shown."""
    failed = _have_failed(items)
    return items[~failed].reset_index(drop=True) if failed.any() else items


def _have_failed(items: pd.DataFrame) -> Bools:
    if TRACE_FAULT not in items:
        return np.zeros(len(items), dtype=bool)
    return items[TRACE_FAULT].notna().to_numpy()


def lack_answers(items: pd.DataFrame, scorer: Scorer) -> Bools:
    lacks = _have_failed(items)
    rubric, is_recorded = scorer.dataset.rubric, scorer.runner.traits.reads_files
    if "output" not in items or "output" not in {*rubric.show} - {*rubric.optional}:
        return lacks
    # Recorded verdicts may come without their texts, in a whole file or in one of several.
    outputs = items["output"] if is_recorded else items["output"].fillna("")
    return lacks | ((outputs == "") | outputs.str.isspace()).to_numpy(bool)


def grade_answered(scorer: Scorer, items: pd.DataFrame, session: Session) -> Judged:
    """The others are `invalid`, and not `error`, since asking again would not help.

    A judge that looks for faults finds none in a blank output. So its verdict on one stands only
    where it is the worst on the scale, or where one of the rubric's own checks gave it.
    """
    runner, shown = scorer.runner, answered(items)
    if not (lacks := lack_answers(items, scorer)).any():
        return runner.grade(items, session)
    failed = product(items["id"][_have_failed(items)], scorer.criteria)
    rows = pd.DataFrame(
        [(id_, runner.title, name, "", 0, "invalid", None) for id_, name in failed],
        columns=CALL_COLUMNS,
    )
    rows = rows.astype({"label": "str"}).assign(reason=_NO_ANSWER)
    judged = runner.grade(shown, session) if len(shown) else Judged(rows.iloc[:0])
    calls = pd.concat([judged.calls, rows], ignore_index=True)
    calls = calls.astype(dict.fromkeys({*CALL_COLUMNS} - {"repeat"}, "str"))
    void = calls["id"].isin(items["id"][lacks]) & ~_stand(calls, scorer.dataset.rubric)
    calls["reason"] = calls["reason"].astype("str")
    calls.loc[void, ["status", "label", "reason"]] = "invalid", None, _NO_ANSWER
    return replace(judged, calls=calls, asked=judged.calls)


def _stand(calls: pd.DataFrame, rubric: Rubric) -> pd.Series:
    worst = {
        each.name: each.labels[int(np.argmin(each.merits))]
        for each in rubric.criteria
        if each.merits and each.better != "unknown"
    }
    is_worst = calls["label"] == calls["criterion"].map(worst).astype("str")
    return is_worst | calls.reindex(columns=["source"])["source"].isin(["check"])


def many_failed(rows: pd.DataFrame, inputs: ScoreInputs, is_gated: bool) -> Iterator[Finding]:
    """A correction takes an unanswered item to be like the judge's own failures. These are not."""
    names, size = inputs.dataset.rubric.names, len(rows) // len(inputs.dataset.rubric.names)
    if not (lacks := rows["reason"] == _NO_ANSWER).any():
        return
    rows = rows[lacks & ~rows["id"].isin(inputs.dataset.labels["id"])]
    for name in names:
        ids, cap = rows["id"][rows["criterion"] == name], inputs.of(name).blank_cap(name)
        if len(ids) > cap * size:
            message = (
                f"{len(ids):,} of {size:,} outputs are blank or their traces failed, which is "
                f"above the cap of {threshold(cap, True)} on unanswered items: "
                f"{name_some(ids, 3)}. Fix what made them fail, or label them in a file for "
                "--human."
            )
            if len(ids) == size and inputs.of(name).runner.traits.reads_files:
                message += ' If the texts are only withheld, leave out the column "output".'
            kind = Finding.blocker if is_gated else Finding.warning
            finding = kind("failed_traces", message, items=len(ids), cap=cap)
            yield updated(finding, criterion=name if len(names) > 1 else None)
