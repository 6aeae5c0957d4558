"""Figures from the weekly labels, pooled over time."""

from datetime import timedelta

import numpy as np
import pandas as pd

from judgekit.calibration.agreement.metrics import kappa_distances
from judgekit.calibration.gate.bets import KAPPAS, SHARES
from judgekit.jobs.monitor.label_bets import SCORE, Limit
from judgekit.jobs.monitor.weekly_labels import LabelSeries
from judgekit.schema.estimate import Estimate
from judgekit.schema.period import Period
from judgekit.stats.bootstrap import Design
from judgekit.stats.kappa import cohen_kappa
from judgekit.stats.means import bounded_mean, proportion

POOLED_WEEKS = 4
_FEWEST_LABELS = 10


def estimate(limit: Limit, sample: pd.DataFrame) -> Estimate | None:
    """Of what the limit is about, from rows of `LabelSeries.sample`. `None` from too few."""
    criterion, size = limit.criterion, len(limit.criterion.labels)
    verdict, outcome = (sample[name].to_numpy(np.int64) for name in ("verdict", "outcome"))
    if limit.metric in SHARES:
        hits, among = SHARES[limit.metric](verdict, outcome, criterion.labels)
        among &= verdict < size + 2  # a failed call is no verdict
    else:
        among = (outcome < size) & ((verdict < size) | (limit.metric == SCORE))
    if among.sum() < _FEWEST_LABELS:
        return None
    design = Design(weights=sample["weight"].to_numpy(np.float64)[among])
    if limit.metric == SCORE:
        return bounded_mean(limit.worth[outcome[among]], *criterion.ends, design).estimate()
    if limit.metric not in KAPPAS:
        return proportion(hits[among], design).estimate()
    distances = kappa_distances(limit.metric, criterion)
    kappa = cohen_kappa(verdict[among], outcome[among], distances, design)
    return kappa.estimate() if kappa else None


def weekly_periods(labels: LabelSeries, rows: pd.DataFrame) -> tuple[Period, ...]:
    """The weeks that have labels. One week has too few, so its score pools those before it."""
    if labels.labelled.empty:
        return ()
    criterion, sample, times = labels.criterion, labels.sample, labels.labelled["time"]
    score, periods = Limit(criterion, SCORE, "min", 0, 0), []
    mondays = times.dt.floor("D") - pd.to_timedelta(times.dt.day_of_week, unit="D")
    for _, labelled in mondays.groupby(mondays):
        start = labelled.iloc[0]
        end = start + timedelta(weeks=1)
        pooled = sample["time"].between(end - timedelta(weeks=POOLED_WEEKS), end, inclusive="left")
        first, last = rows["timestamp"].searchsorted([start, end])
        periods.append(
            Period(
                criterion=criterion.name,
                start=start.date(),
                days=7,
                n=int((rows["criterion"].iloc[first:last] == criterion.name).sum()),
                corrected=estimate(score, sample[pooled]) if criterion.values else None,
                labels=len(labelled),
            )
        )
    return tuple(periods)
