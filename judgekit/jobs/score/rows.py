"""The rows that `score` writes: one for each item and criterion. They hold no item text."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.outcome_codes import ABSENT
from judgekit.calibration.slices import LENGTH
from judgekit.calibration.verdicts import most_telling_first
from judgekit.jobs.score.expenses import EXPENSES
from judgekit.jobs.score.inputs import ScoreInputs
from judgekit.jobs.score.releases.comparison import SLICE_PREFIX
from judgekit.jobs.score.setup import ScoreSetup
from judgekit.schema.errors import InputError
from judgekit.schema.tables import INSUFFICIENT, SET_ASIDE, STATUSES, SYSTEM_COLUMNS
from judgekit.schema.text_digest import TEXT_DIGEST
from judgekit.stats.bootstrap import Bools, Ints
from judgekit.store.files import would_overwrite
from judgekit.store.own_output import Row, check_replaceable, is_filled, is_own_table
from judgekit.store.tables import check_target, write_table

_TOLD = ["reasoning", "reason", "order"]
_IF_KNOWN = ["decided_by", "served_model"]
_IN_EVERY_ROW = ("id", "criterion", "status", "calibrated", "needs_review")
_COLUMNS = {
    *(*_IN_EVERY_ROW, *SYSTEM_COLUMNS, *_IF_KNOWN, "label", "reasoning", "reason", "flipped"),
    *("reasoning_order", "unmeasured", "hard_case", "cluster", "copy", TEXT_DIGEST, "fingerprint"),
    *("judge_since", "sampled", "raters_label", "label_weight", "label_before"),
    *(f"output_{name}" for name in EXPENSES),
}


def check_out(out: Path, inputs: ScoreInputs, against: object, force: bool) -> None:
    """Refuse a path that cannot be written, or that holds an input or anything but our rows."""
    check_target(out)
    dataset = inputs.dataset
    files = [file.path for file in dataset.files]
    others = [dataset.rubric_path, inputs.path, inputs.runner.file]
    others += [Path(against)] if isinstance(against, str | Path) else []
    if would_overwrite(out, [*files, *others]):
        raise InputError(f"--out {out} would overwrite an input of this run. Choose a new name.")
    if not force:
        is_own = partial(_is_own_row, writes_labels=not dataset.labels.empty)
        check_replaceable(out, "score", partial(is_own_table, is_own_row=is_own))


def _is_own_row(row: Row, writes_labels: bool) -> bool:
    return (
        all(name in _COLUMNS or name.startswith(SLICE_PREFIX) for name in row)
        and all(is_filled(row.get(name)) for name in _IN_EVERY_ROW)
        # A label where the judge gave none is a person's.
        and is_filled(row.get("label")) == (row["status"] == "ok")
        and not (row["status"] == "ok" and is_filled(row.get("reason")))
        and (writes_labels or not is_filled(row.get("raters_label")))
    )


def write_out(rows: pd.DataFrame, out: Path) -> None:
    if out.suffix.lower() == ".parquet" and rows["label"].dtype == object:
        rows = rows.astype({"label": "str"})  # Parquet has no column for words and numbers both
    write_table(rows, out)


def is_risky(items: pd.DataFrame) -> Bools:
    if "risk" not in items:
        return np.zeros(len(items), dtype=bool)
    return (items["risk"].astype("str").str.strip().str.casefold() == "high").to_numpy(bool)


def judge_since(time: datetime) -> str:
    """Text that sorts by time, and that a spreadsheet does not take for a date."""
    return f"after {time.astimezone(UTC):%Y%m%dT%H%M%SZ}"


def awaits_review(comparison: Comparison) -> Bools:
    """High-risk items that no rater has given a label of the scale."""
    rated = np.isin(comparison.references.code, range(len(comparison.criterion.labels)))
    return np.logical_and(is_risky(comparison.items), ~rated)


def score_rows(
    comparisons: Sequence[Comparison], setup: ScoreSetup, inputs: ScoreInputs
) -> pd.DataFrame:
    """A score's rows, in the order of the items, with an item's criteria together."""
    tables = [_rows(comparison, setup, inputs) for comparison in comparisons]
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)


def _rows(comparison: Comparison, setup: ScoreSetup, inputs: ScoreInputs) -> pd.DataFrame:
    items, criterion, verdicts = comparison.items, comparison.criterion, comparison.verdicts
    size = len(criterion.labels)
    known = [name for name in _IF_KNOWN if name in verdicts.calls]
    call = _telling_calls(comparison).reindex(index=items.index, columns=[*_TOLD, *known])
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
        "calibrated": inputs.calibrated,
        "unmeasured": setup.unmeasured,
        "needs_review": awaits_review(comparison),
        **({"hard_case": comparison.hard_case} if "hard_case" in items else {}),
        "cluster": setup.labelled.groups,
        "copy": setup.labelled.grouping.copies,
        **{name: call[name].astype("str") for name in known if call[name].notna().any()},
        **_for_next_release(comparison, setup, inputs),
    }
    return pd.DataFrame({name: cells for name, cells in columns.items() if cells is not None})


def _for_next_release(
    comparison: Comparison, setup: ScoreSetup, inputs: ScoreInputs
) -> dict[str, object]:
    """What `--against` needs of the rows once the outputs are gone."""
    items, references, runner = comparison.items, comparison.references, inputs.runner
    columns: dict[str, object] = {
        TEXT_DIGEST: setup.digests,
        "fingerprint": pd.Categorical.from_codes(
            np.zeros(len(items), np.int8), pd.Index([runner.instrument.fingerprint])
        ),
        "judge_since": runner.replies_since and judge_since(runner.replies_since),
        "sampled": None if setup.extra is None else ~setup.extra,
    }
    # Labels that were picked by their class are no sample of the items.
    if comparison.sampling != "by-label" and (references.code != ABSENT).any():
        label = _named(references.code, (*comparison.criterion.labels, INSUFFICIENT))
        columns["raters_label"] = label.mask(references.set_aside, SET_ASIDE[0])
        if (weights := comparison.design.weights) is not None:
            columns["label_weight"] = np.where(references.code != ABSENT, weights, np.nan)
    if comparison.criterion.kind != "pairwise":
        columns |= {f"output_{name}": items[name] for name in EXPENSES if name in items}
    # The length of the texts moves with the outputs, so it names no lasting slice.
    slices = setup.slices.drop(columns=LENGTH, errors="ignore")
    return columns | {f"{SLICE_PREFIX}{name}": column for name, column in slices.items()}


def _named(codes: Ints, names: Sequence[str]) -> pd.Series:
    """NA for a code beyond the names."""
    return pd.Series(names, dtype="str").reindex(codes).reset_index(drop=True)


def _telling_calls(comparison: Comparison) -> pd.DataFrame:
    """For each item, the call whose reasoning is shown."""
    calls = comparison.verdicts.calls
    dissents = calls["code"].to_numpy() != comparison.verdicts.code[calls["item"].to_numpy()]
    swapped = (calls["order"] == "ba").to_numpy()
    order = most_telling_first(dissents, swapped, calls["repeat"].to_numpy())
    telling = calls.filter(["item", *_TOLD, *_IF_KNOWN]).iloc[order]
    return telling.drop_duplicates("item").set_index("item")
