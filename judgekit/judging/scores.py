"""Judges that answer a pass/fail question with a number."""

import numpy as np
import pandas as pd

from judgekit.judging.tabulation import CallColumns
from judgekit.schema.errors import InputError


def apply_threshold(calls: pd.DataFrame, threshold: float | None) -> pd.DataFrame:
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


def threshold_columns(calls: CallColumns, threshold: float | None) -> CallColumns:
    """The same for plain arrays."""
    if threshold is None or "score" not in calls:
        return calls
    scored = ~np.isnan(calls["score"])
    return calls | {
        "status": np.where(scored, "ok", calls["status"]),
        "label": np.where(scored, _labels(calls["score"], threshold), calls["label"]),
    }


def _labels(scores: np.ndarray, threshold: float) -> np.ndarray:
    """A score at or above the threshold is a pass, and any other a fail."""
    labels: np.ndarray = np.array(["fail", "pass"], dtype=object)[(scores >= threshold).astype(int)]
    return labels


def scores_as_labels(calls: pd.DataFrame) -> pd.DataFrame:
    """As a verdict file has them."""
    if "score" not in calls:
        return calls
    scored = calls["score"].notna()
    given = {"label": calls["score"].astype("str"), "status": "ok", "reason": None}
    own = {
        name: calls[name].astype("str").mask(scored, given[name]) for name in given if name in calls
    }
    return calls.drop(columns="score").assign(**own)


def awaiting_threshold(calls: pd.DataFrame) -> list[str]:
    """The criteria on which a judge mostly gives numbers that nothing turns into pass or fail."""
    if "score" not in calls:
        return []
    unread = calls["score"].notna() & (calls["status"] == "invalid")
    answered = unread | (calls["status"] == "ok")
    shares = unread[answered].groupby(calls["criterion"][answered], observed=True).mean()
    return shares.index[shares > 0.5].tolist()


def check_on_scale(calls: pd.DataFrame, judge: str, could_fit: bool = True) -> None:
    for criterion in awaiting_threshold(calls):
        scores = calls["score"][(calls["criterion"] == criterion) & (calls["status"] == "invalid")]
        fit = ", or let `judgekit improve` fit it to your labels."
        raise InputError(
            f"{judge} gives numbers such as {scores.max():g} on "
            f'"{criterion}", whose labels are pass and fail. Give the least score that is a pass '
            "with --threshold X"
            + (fit if could_fit else ": on dev, its scores or the labels are all alike.")
        )
