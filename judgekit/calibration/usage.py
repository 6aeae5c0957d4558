"""What a judge's verdicts took: calls, tokens, money and time."""

import numpy as np
import pandas as pd

from judgekit.calibration.coding import places
from judgekit.schema.calling import Latency, Usage
from judgekit.schema.estimate import Estimate
from judgekit.schema.tables import STATUSES
from judgekit.stats.leaning import Bools, Floats, Ints
from judgekit.stats.means import pooled_proportion


def summarize_usage(calls: pd.DataFrame) -> Usage:
    """From one judge's rows. A sum is known only if every reply that took tokens has its part."""
    status = places(calls["status"], STATUSES)
    item = pd.factorize(calls["id"])[0].astype(np.int64)
    by_check = _is(calls, "source", "check")
    replied = ~by_check & (status != STATUSES.index("error"))
    cached = _is(calls, "cached", True)
    tokens_in, tokens_out, cost, latency = (
        _numbers(calls, name) for name in ("input_tokens", "output_tokens", "cost", "latency")
    )
    priced = not np.isnan(cost).all() and not (np.isnan(cost) & (tokens_in > 0)).any()
    total = float(np.nansum(cost)) if priced else None
    usable = _usable_verdicts(calls, item, status) if priced else 0
    # A call that served several criteria has its figures on one of their rows.
    timed = ~np.isnan(latency)
    return Usage(
        calls=int((~by_check).sum()),
        cached=int((cached & ~by_check).sum()),
        settled_by_checks=int(by_check.sum()),
        input_tokens=_total(tokens_in),
        output_tokens=_total(tokens_out),
        cost=total,
        paid=float(np.nansum(cost[~cached])) if priced else None,
        cost_per_verdict=total / usable if total is not None and usable else None,
        latency=_latency(latency[timed & replied]),
        valid_reply_rate=_valid_reply_rate(item[replied], status[replied]),
    )


def _is(calls: pd.DataFrame, column: str, value: object) -> Bools:
    if column not in calls:
        return np.zeros(len(calls), dtype=np.bool_)
    return calls[column].isin([value]).to_numpy()


def _numbers(calls: pd.DataFrame, column: str) -> Floats:
    if column not in calls:
        return np.full(len(calls), np.nan)
    return calls[column].astype("Float64").to_numpy(np.float64, na_value=np.nan)


def _total(tokens: Floats) -> int | None:
    return None if np.isnan(tokens).all() else int(np.nansum(tokens))


def _usable_verdicts(calls: pd.DataFrame, item: Ints, status: Ints) -> int:
    """Items and criteria on which, in each order shown, most calls gave a label."""
    keys = [item, calls["criterion"].array, calls["order"].array]
    labelled = pd.Series(status == 0).groupby(keys, observed=True).mean() > 0.5
    return int(labelled.groupby(level=[0, 1], observed=True).all().sum())


def _latency(seconds: Floats) -> Latency | None:
    if len(seconds) == 0:
        return None
    p50, p95, p99 = np.percentile(seconds, [50, 95, 99])
    return Latency(p50=p50, p95=p95, p99=p99, n=len(seconds))


def _valid_reply_rate(item: Ints, status: Ints) -> Estimate | None:
    """Of the replies that came, those that could be read. An item's replies move together."""
    if len(item) == 0:
        return None
    replies = np.bincount(item)
    valid = np.bincount(item[status != STATUSES.index("invalid")], minlength=len(replies))
    return pooled_proportion(valid[replies > 0], replies[replies > 0]).estimate()
