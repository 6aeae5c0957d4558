"""Judges that answer a pass/fail question with a number."""

import numpy as np
import pandas as pd

from judgekit.judging.tabulation import CallColumns
from judgekit.schema.errors import InputError
from judgekit.schema.pass_mark import PassMark, is_ceiling, passes


def apply_threshold(calls: pd.DataFrame, threshold: PassMark | None) -> pd.DataFrame:
    if threshold is None or "score" not in calls:
        return calls
    scored = calls["score"].notna()
    labels = pd.array(_labels(calls["score"].to_numpy(float), threshold), dtype="str")
    cleared = {
        name: calls[name].mask(scored) for name in ("reason", "lenient_label") if name in calls
    }
    return calls.assign(
        status=calls["status"].astype("str").mask(scored, "ok"),
        label=calls["label"].astype("str").mask(scored, pd.Series(labels, calls.index)),
        **cleared,
    )


def threshold_columns(calls: CallColumns, threshold: PassMark | None) -> CallColumns:
    """The same for plain arrays."""
    if threshold is None or "score" not in calls:
        return calls
    scored = ~np.isnan(calls["score"])
    return calls | {
        "status": np.where(scored, "ok", calls["status"]),
        "label": np.where(scored, _labels(calls["score"], threshold), calls["label"]),
    }


def _labels(scores: np.ndarray, threshold: PassMark) -> np.ndarray:
    passed = passes(scores, threshold).astype(int)
    labels: np.ndarray = np.array(["fail", "pass"], dtype=object)[passed]
    return labels


def upright_scores(calls: pd.DataFrame, threshold: PassMark | None) -> pd.DataFrame:
    """The calls with their scores turned where low ones pass, since cuts and weights only rise."""
    if "score" not in calls or not is_ceiling(threshold):
        return calls
    return calls.assign(score=1 - calls["score"])


def scores_as_labels(calls: pd.DataFrame) -> pd.DataFrame:
    """The calls with each score in the label column, as a verdict file has them."""
    if "score" not in calls:
        return calls
    scored = calls["score"].notna()
    given = {"label": calls["score"].astype("str"), "status": "ok", "reason": None}
    own = {
        name: calls[name].astype("str").mask(scored, given[name]) for name in given if name in calls
    }
    return calls.drop(columns="score").assign(**own)


def awaiting_threshold(calls: pd.DataFrame, share: float = 0.05) -> list[str]:
    """The criteria on which more than this share of answers are numbers that nothing reads.

    It is small, since a judge that gives scores from 0 to 1 may mostly give just those two.
    """
    if "score" not in calls:
        return []
    unread = calls["score"].notna() & (calls["status"] == "invalid")
    answered = unread | (calls["status"] == "ok")
    shares = unread[answered].groupby(calls["criterion"][answered], observed=True).mean()
    return shares.index[shares > share].tolist()


def check_on_scale(
    calls: pd.DataFrame, judge: str, could_fit: bool = True, share: float = 0.5
) -> None:
    """Refuse a judge with more than this share of such numbers. Fewer count as invalid."""
    for criterion in awaiting_threshold(calls, share):
        scores = calls["score"][(calls["criterion"] == criterion) & (calls["status"] == "invalid")]
        fit = ", or let `judgekit improve` fit it to your labels."
        raise InputError(
            f"{judge} gives numbers such as {scores.max():g} on "
            f'"{criterion}", whose labels are pass and fail. Give the least score that is a pass '
            "with --threshold X (if low is good, '<=X')"
            + (fit if could_fit else ": on dev, its scores or the labels are all alike.")
        )
