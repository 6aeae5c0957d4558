"""The rows that `score` writes: one for each item and criterion. They hold no item text."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.outcome_codes import ABSENT
from judgekit.calibration.scope import in_unseen_slice, is_far
from judgekit.calibration.slices import LENGTH
from judgekit.calibration.verdicts import telling_calls
from judgekit.jobs.score.expenses import EXPENSES
from judgekit.jobs.score.inputs import ScoreInputs, Scorer
from judgekit.jobs.score.releases.comparison import SLICE_PREFIX
from judgekit.jobs.score.releases.pass_words import READ_AS_PASS, spell_pass_words
from judgekit.jobs.score.result import ScoreResult
from judgekit.jobs.score.setup import ScoreSetup
from judgekit.options import ScoreOptions
from judgekit.schema.base import updated
from judgekit.schema.errors import InputError
from judgekit.schema.findings import Finding
from judgekit.schema.tables import INSUFFICIENT, SET_ASIDE, STATUSES, SYSTEM_COLUMNS
from judgekit.schema.text_digest import TEXT_DIGEST
from judgekit.stats.bootstrap import Bools, Ints
from judgekit.store.files import would_overwrite
from judgekit.store.own_output import Row, check_replaceable, is_filled, is_own_table
from judgekit.store.tables import check_target, write_table

_TOLD = ["reasoning", "reason", "order"]
_IF_KNOWN = ["decided_by", "served_model"]
_IN_EVERY_ROW = ("id", "criterion", "status", "calibrated")
_IN_BASELINE = {
    *(*_IN_EVERY_ROW, *SYSTEM_COLUMNS, "label", "hard_case", "out_of_scope", "cluster", "copy"),
    *(TEXT_DIGEST, "fingerprint", "judge_since", "served_model", READ_AS_PASS),
    *("sampled", "raters_label", "label_weight"),
}
_COLUMNS = {
    *(*_IN_BASELINE, *_IF_KNOWN, "reasoning", "reason", "flipped", "reasoning_order"),
    *("unmeasured", "needs_review", "label_before"),
    *(f"output_{name}" for name in EXPENSES),
}


def check_outputs(options: ScoreOptions, inputs: ScoreInputs) -> None:
    """Refuse a path that cannot be written, or that holds an input or anything but our rows."""
    dataset = inputs.dataset
    read = [*(file.path for file in dataset.files), dataset.rubric_path]
    read += [path for each in inputs.scorers for path in (each.path, each.runner.file)]
    read += [Path(options.against)] if isinstance(options.against, str | Path) else []
    named = {"--out": options.out, "--save-baseline": options.save_baseline}
    paths = {flag: Path(path) for flag, path in named.items() if path is not None}
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise InputError(f"--out and --save-baseline both name {options.out}. Give each its own.")
    for flag, path in paths.items():
        check_target(path)
        if would_overwrite(path, read):
            raise InputError(
                f"{flag} {path} would overwrite an input of this run. Choose a new name."
            )
        if not options.force:
            check_replaceable(path, "score", partial(is_own_table, is_own_row=_is_own_row), flag)
            if dataset.labels.empty and _has_labels(path):
                raise InputError(
                    f"{flag}: {path} holds raters' labels, and this run has none to put in their "
                    "place. Choose another name, or add --force to replace it."
                )


def _has_labels(path: Path) -> bool:
    if not (path.exists() and path.stat().st_size):
        return False
    return not is_own_table(path, lambda row: not is_filled(row.get("raters_label")))


def _is_own_row(row: Row) -> bool:
    return (
        all(name in _COLUMNS or name.startswith(SLICE_PREFIX) for name in row)
        and all(is_filled(row.get(name)) for name in _IN_EVERY_ROW)
        and any(is_filled(row.get(name)) for name in ("needs_review", "fingerprint"))
        # A label where the judge gave none is a person's.
        and is_filled(row.get("label")) == (row["status"] == "ok")
        and not (row["status"] == "ok" and is_filled(row.get("reason")))
    )


def write_outputs(result: ScoreResult, rows: pd.DataFrame, options: ScoreOptions) -> ScoreResult:
    """Write the rows for `--out`, and for `--save-baseline` the columns that a later gate needs.

    A release that was stopped is no baseline: the next one would pass against it.
    """
    if options.out is not None:
        _write(rows, Path(options.out))
        result = updated(result, out=str(options.out))
    if options.save_baseline is None:
        return result
    if result.exit_code:
        message = (
            f"No baseline was saved to {options.save_baseline}: that takes a run that exits 0."
        )
        return result.with_findings(Finding.warning("baseline_not_saved", message))
    kept = {*_IN_BASELINE, *(SLICE_PREFIX + name for name in options.slices)}
    _write(rows[[name for name in rows if name in kept]], Path(options.save_baseline))
    return updated(result, baseline=str(options.save_baseline))


def _write(rows: pd.DataFrame, path: Path) -> None:
    if path.suffix.lower() == ".parquet" and rows["label"].dtype == object:
        rows = rows.astype({"label": "str"})  # Parquet has no column for words and numbers both
    write_table(rows, path)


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
    rows = pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)
    return rows if rows["out_of_scope"].any() else rows.drop(columns="out_of_scope")


def _rows(comparison: Comparison, setup: ScoreSetup, inputs: ScoreInputs) -> pd.DataFrame:
    items, criterion, verdicts = comparison.items, comparison.criterion, comparison.verdicts
    size, scorer = len(criterion.labels), inputs.of(criterion.name)
    known = [name for name in _IF_KNOWN if name in verdicts.calls]
    call = telling_calls(verdicts, [*_TOLD, *known]).reindex(items.index)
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
        "calibrated": scorer.calibrated,
        "unmeasured": setup.outside[criterion.name],
        "out_of_scope": is_out_of_scope(comparison, setup, scorer),
        "needs_review": awaits_review(comparison),
        **({"hard_case": comparison.hard_case} if "hard_case" in items else {}),
        "cluster": setup.labelled.groups,
        "copy": setup.labelled.grouping.copies,
        **{name: call[name].astype("str") for name in known if call[name].notna().any()},
        **_for_next_release(comparison, setup, scorer),
    }
    return pd.DataFrame({name: cells for name, cells in columns.items() if cells is not None})


def is_out_of_scope(comparison: Comparison, setup: ScoreSetup, scorer: Scorer) -> Bools:
    """The unmeasured items whose verdicts a release gate does not count."""
    far: Bools = is_far(setup.outside[comparison.criterion.name])
    return (
        far | in_unseen_slice(scorer.holding, comparison.items, setup.by) if scorer.holding else far
    )


def _for_next_release(
    comparison: Comparison, setup: ScoreSetup, scorer: Scorer
) -> dict[str, object]:
    """What `--against` needs of the rows once the outputs are gone."""
    items, references, runner = comparison.items, comparison.references, scorer.runner
    columns: dict[str, object] = {
        TEXT_DIGEST: setup.digests,
        "fingerprint": pd.Categorical.from_codes(
            np.zeros(len(items), np.int8), pd.Index([runner.instrument.fingerprint])
        ),
        "judge_since": runner.replies_since and judge_since(runner.replies_since),
        READ_AS_PASS: spell_pass_words(comparison.criterion) or None,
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
