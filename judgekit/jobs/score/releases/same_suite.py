"""Whether the old rows can stand for the last release of these outputs, told before any call."""

import pandas as pd

from judgekit.calibration.outcome_codes import ABSENT
from judgekit.calibration.questions import (
    field_digests,
    has_outputs,
    pair_runs,
    pairs_by_id,
    same_outputs,
)
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import count

# A run that nobody named must have this share of the new items.
_SAME_SUITE = 0.8


def why_not_last(old: pd.DataFrame, new: pd.DataFrame, unpaired: bool) -> str | None:
    """Why the latest score may not be the last release. It completes "The last score ..."."""
    if pairs_by_id(old, new):
        return "cannot be told from a score of other items, since only their ids are known"
    runs = pair_runs(old, new)
    met = runs.new != ABSENT
    if not unpaired and len(set(runs.new[met])) < _SAME_SUITE * len(new):
        return "was of another suite: it lacks many of these inputs"
    if met.any() and same_outputs(old.iloc[runs.old[met]], new.iloc[runs.new[met]]).all():
        return "was of these very outputs, so they would be compared with themselves"
    if not (has_outputs(old) and has_outputs(new)):
        return "cannot be told from a score of these very outputs, whose texts are not known"
    return None


def check_opponent(old: pd.DataFrame, new: pd.DataFrame, is_named: bool) -> list[Finding]:
    """A win rate moves with the opponent. Only its name vouches for outputs that are new."""
    runs = pair_runs(old, new)
    met = runs.new != ABSENT
    before, after = (field_digests(rows, "output_b").to_numpy() for rows in (old, new))
    faced = set(zip(runs.questions, before[runs.old], strict=True))
    other = {
        new["id"].iloc[row]
        for question, row in zip(runs.questions[met], runs.new[met], strict=True)
        if (question, after[row]) not in faced
    }
    if not other or pd.isna(before).all() or pd.isna(after).all():
        return []
    which = f"{count(len(other), 'pair')} ({name_some(sorted(other), 3)})"
    if not is_named:
        raise InputError(
            f"--against: output_b is another text than it was in {which}, so a change in the win "
            "rate could be the opponent's. Pair both releases with the same outputs. If one system "
            "made both, name it in a column model_b of each file."
        )
    message = f"The opponent has the same name, but other outputs in {which}."
    return [Finding.warning("opponent_outputs_changed", message, items=len(other))]
