"""The percentile bootstrap of the agreement metrics: the peer that judgekit is compared with."""

import numpy as np

from judgekit.calibration.comparison import Comparison
from judgekit.stats.bootstrap import Floats

RESAMPLES = 1000
_OF_RATINGS = ("human_alpha", "ceiling_gap")


def percentile_interval(
    metric: str, rng: np.random.Generator, first: Comparison, second: Comparison | None = None
) -> tuple[float, float] | None:
    """Of a judge's metric, or of its difference between two. Groups are resampled whole."""
    judges = [first] if second is None else [first, second]
    rows = np.hstack([_rows(metric, judge) for judge in judges])
    if first.weights is not None:
        rows *= first.weights[:, None]
    if first.design.groups is not None:
        rows = np.eye(first.design.groups.max() + 1)[first.design.groups].T @ rows
    _, at, counts = np.unique(rows @ rng.random(rows.shape[1]), True, return_counts=True)
    sums = rng.multinomial(len(rows), counts / len(rows), RESAMPLES) @ rows[at]
    with np.errstate(all="ignore"):
        sides = [_statistic(metric, part, first) for part in np.hsplit(sums, len(judges))]
    values = sides[0] if second is None else sides[0] - sides[1]
    if not np.isfinite(values).any():
        return None
    low, high = np.quantile(values[np.isfinite(values)], [0.025, 0.975])
    return float(low), float(high)


def _rows(metric: str, judge: Comparison) -> Floats:
    """What each item adds to the sums that the metric is computed from."""
    size = len(judge.criterion.labels)
    if metric not in _OF_RATINGS:
        cells = judge.references.code * (size + 1) + judge.verdicts.code
        return np.eye(size * (size + 1)).take(cells, axis=0)
    votes = judge.references.votes[:, :size]
    count = votes.sum(axis=1).clip(min=2)
    paired = votes.sum(axis=1) >= 2
    pairs = votes[:, :, None] * (votes[:, None, :] - np.eye(size)) / (count - 1)[:, None, None]
    if metric == "human_alpha":
        coincidences: Floats = pairs.reshape(len(votes), -1)
        return coincidences
    matching = votes[np.arange(len(votes)), judge.verdicts.code]
    return np.column_stack([(matching - np.einsum("ijj->i", pairs)) / count * paired, paired])


def _statistic(metric: str, sums: Floats, judge: Comparison) -> Floats:
    size = len(judge.criterion.labels)
    if metric == "ceiling_gap":
        return sums[:, 0] / sums[:, 1]
    tables = sums.reshape(len(sums), size, -1)
    if metric in ("tpr", "tnr"):
        label = int(metric == "tpr")
        return np.asarray(tables[:, label, label] / tables[:, label].sum(axis=1))
    if metric == "agreement":
        return np.asarray(np.einsum("ijj->i", tables[:, :, :size]) / sums.sum(axis=1))
    tables = tables[:, :, :size]
    if metric.endswith("alpha"):
        tables = tables + tables.transpose(0, 2, 1)
    rows, columns = tables.sum(axis=2), tables.sum(axis=1)
    place = rows.cumsum(axis=1) - rows / 2 if metric.endswith("alpha") else np.arange(size)[None]
    distance = (place[:, :, None] - place[:, None, :]) ** 2
    if metric == "kappa":
        distance = distance > 0
    expected = (rows[:, :, None] * columns[:, None, :] * distance).sum(axis=(1, 2))
    value: Floats = 1 - (tables * distance).sum(axis=(1, 2)) * rows.sum(axis=1) / expected
    return value
