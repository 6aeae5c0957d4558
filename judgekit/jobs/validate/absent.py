"""Labelled items on which a file of verdicts has no row."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from judgekit.calibration.evaluation import Evaluation
from judgekit.judging.judges.recorded import recorded_calls, recorded_members
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.findings import Finding
from judgekit.schema.judge import Judge
from judgekit.schema.phrases import count
from judgekit.stats.bootstrap import Bools
from judgekit.stats.means import proportion

_CLEAR_GAP = 0.1


def absent_findings(tried: Sequence[Evaluation], dataset: Dataset) -> Iterator[Finding]:
    """A warning of absent verdicts. They count against the judge, which may have failed on them."""
    absent = {each.runner.title: ids for each in tried if len(ids := _absent_ids(each))}
    if not absent:
        return
    (judge, ids), *others = absent.items()
    own = () if dataset.built_in else dataset.files
    files = [Path(file.path).name for file in own if file.role == "verdicts" and file.path]
    more = ", ".join(f"{name} for {len(its):,}" for name, its in others)
    yield Finding.warning(
        "absent_verdicts",
        f"{judge} has no row in {name_some(files) or dataset.name} for "
        f"{count(len(ids), 'labelled item')}: {name_some(ids)}{more and f'; nor {more}'}. Such "
        "items count as unanswered. Add them or, if they were never judged, give --judged-only.",
        items=len(ids),
    )


def _absent_ids(evaluation: Evaluation) -> list[str]:
    if not evaluation.runner.traits.reads_files or evaluation.stopped_early_at:
        return []
    ids = (c.items["id"][c.verdicts.missing & c.counted] for c in evaluation.comparisons)
    return list(pd.concat(ids).drop_duplicates())


def judged_only(dataset: Dataset, judges: Sequence[Judge]) -> Dataset:
    """The dataset without the labels that one of the judges has no recorded verdict for."""
    names = [name for judge in judges for name in recorded_members(judge) or [judge.model]]
    calls = recorded_calls(dataset.verdicts, names) if judges else dataset.verdicts
    if calls.empty:
        raise InputError("--judged-only needs recorded verdicts. Give them, or leave it out.")
    keys = ["id", "criterion"]
    judged = calls.groupby(keys, observed=True)["judge"].nunique()
    by_all = judged.index[judged == judged.groupby("criterion", observed=True).transform("max")]
    kept = pd.MultiIndex.from_frame(dataset.labels[keys]).isin(by_all)
    if kept.all():
        return dataset
    left_out = dataset.labels["id"][~kept].nunique()
    opening = f"Left out {count(left_out, 'labelled item')} with no recorded verdict."
    if label := _overrepresented(dataset.labels, kept):
        warning = Finding.blocker(
            "judged_only_skewed",
            f'{opening} Raters call far more of those "{label}", so the rest is no fair sample. '
            "Judge them too or, if they are of another set, take their labels out of the file.",
            items=left_out,
        )
    else:
        message = f"{opening} If the judge failed on those, or they are harder, this flatters it."
        warning = Finding.warning("judged_only", message, items=left_out)
    labels = dataset.labels[kept].reset_index(drop=True)
    return replace(dataset, labels=labels, warnings=(*dataset.warnings, warning))


def _overrepresented(labels: pd.DataFrame, kept: Bools) -> str | None:
    """A label that is clearly more common among the items left out than among those kept."""
    ratings = labels.assign(kept=kept).dropna(subset="label").drop_duplicates(["id", "criterion"])
    for _, own in ratings.groupby("criterion", observed=True):
        stays = own["kept"].to_numpy()
        for label in own["label"].unique() if 0 < stays.sum() < len(stays) else ():
            is_given = (own["label"] == label).to_numpy()
            outside, inside = (proportion(is_given[rows]).estimate() for rows in (~stays, stays))
            if outside.low > inside.high + _CLEAR_GAP:
                return str(label)
    return None
