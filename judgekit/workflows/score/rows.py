"""The rows that `score` writes: one for each item and criterion. They hold no item text."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.verdicts import most_telling_first
from judgekit.schema.errors import InputError
from judgekit.schema.tables import STATUSES, SYSTEM_COLUMNS
from judgekit.stats.bootstrap import Bools, Ints
from judgekit.store.tables import check_target, write_table
from judgekit.workflows.score.inputs import ScoreInputs, ScoreSetup

_TOLD = ["reasoning", "reason", "order"]


def check_out(out: Path, inputs: ScoreInputs) -> None:
    """Refuse a path that cannot be written, or that holds one of the run's inputs."""
    check_target(out)
    dataset = inputs.dataset
    files = [file.path for file in dataset.files]
    others = [dataset.rubric_path, inputs.path, inputs.grader.file]
    for source in map(Path, filter(None, [*files, *others])):
        if out.exists() and source.exists() and out.samefile(source):
            raise InputError(
                f"--out {out} would overwrite an input of this run. Choose a new name."
            )


def write_out(rows: pd.DataFrame, out: Path) -> None:
    if out.suffix.lower() == ".parquet" and rows["label"].dtype == object:
        rows = rows.astype({"label": "str"})  # Parquet has no column for words and numbers both
    write_table(rows, out)


def awaits_review(comparison: Comparison) -> Bools:
    """High-risk items that no rater has given a label of the scale."""
    if "risk" not in comparison.items:
        return np.zeros(len(comparison.items), dtype=bool)
    risky = comparison.items["risk"].astype("str").str.strip().str.casefold() == "high"
    rated = np.isin(comparison.references.code, range(len(comparison.criterion.labels)))
    return np.logical_and(risky.to_numpy(bool), ~rated)


def score_rows(
    comparisons: Sequence[Comparison], setup: ScoreSetup, calibrated: bool
) -> pd.DataFrame:
    """In the order of the items, with an item's criteria together."""
    tables = [_rows(comparison, setup, calibrated) for comparison in comparisons]
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)


def _rows(comparison: Comparison, setup: ScoreSetup, calibrated: bool) -> pd.DataFrame:
    items, criterion, verdicts = comparison.items, comparison.criterion, comparison.verdicts
    size = len(criterion.labels)
    call = _telling_calls(comparison).reindex(index=items.index, columns=_TOLD)
    status = _named(verdicts.code, (*["ok"] * size, *STATUSES[1:]))
    label = _named(verdicts.code, criterion.labels)
    pair = {"flipped": verdicts.flipped, "reasoning_order": call["order"].astype("str")}
    columns = {
        "id": items["id"],
        "criterion": criterion.name,
        "status": status,
        "label": label.astype("Int64") if criterion.kind == "ordinal" else label,
        "reasoning": call["reasoning"].astype("str"),
        "reason": call["reason"]
        .astype("str")
        .mask(verdicts.missing, "missing")
        .where(status != "ok"),
        **{name: items[name] for name in SYSTEM_COLUMNS if name in items},
        **(pair if criterion.kind == "pairwise" else {}),
        "calibrated": calibrated,
        "unmeasured": setup.unmeasured,
        "needs_review": awaits_review(comparison),
        **({"hard_case": comparison.hard_case} if "hard_case" in items else {}),
        **({} if setup.labelled.groups is None else {"cluster": setup.labelled.groups}),
    }
    return pd.DataFrame(columns)


def _named(codes: Ints, names: Sequence[str]) -> pd.Series:
    """NA for a code beyond the names."""
    return pd.Series(names, dtype="str").reindex(codes).reset_index(drop=True)


def _telling_calls(comparison: Comparison) -> pd.DataFrame:
    """For each item, the call whose reasoning is shown."""
    calls = comparison.verdicts.calls
    dissents = calls["code"].to_numpy() != comparison.verdicts.code[calls["item"].to_numpy()]
    swapped = (calls["order"] == "ba").to_numpy()
    order = most_telling_first(dissents, swapped, calls["repeat"].to_numpy())
    telling = calls.filter(["item", *_TOLD]).iloc[order]
    return telling.drop_duplicates("item").set_index("item")
