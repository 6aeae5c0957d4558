"""What a judge's verdicts took: calls, tokens, money and time."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from judgekit.calibration.outcome_codes import places
from judgekit.schema.calling import Latency, Usage
from judgekit.schema.estimate import Estimate
from judgekit.schema.tables import STATUSES
from judgekit.stats.bootstrap import Bools, Floats, Ints
from judgekit.stats.means import pooled_proportion

_FIGURES = ("input_tokens", "output_tokens", "cost", "latency")


def summarize_usage(calls: pd.DataFrame) -> Usage:
    """What one judge's calls took. A sum is unknown if any reply lacks its part of it."""
    status = places(calls["status"], STATUSES)
    item = pd.factorize(calls["id"])[0].astype(np.int64)
    by_check, cached = _is(calls, "source", "check"), _is(calls, "cached", True)
    replied = ~by_check & (status != STATUSES.index("error"))
    figures = {name: _numbers(calls, name) for name in _FIGURES}
    metered = np.any([~np.isnan(values) for values in figures.values()], axis=0)
    made = ~by_check & ~_served_with_another(calls, replied & ~metered)
    tokens_in, tokens_out, cost = (_total(figures[name][metered]) for name in _FIGURES[:3])
    usable = 0 if cost is None else _usable_verdicts(calls, item, status)
    return Usage(
        calls=int(made.sum()),
        cached=int((made & cached).sum()),
        settled_by_checks=int(by_check.sum()),
        input_tokens=None if tokens_in is None else round(tokens_in),
        output_tokens=None if tokens_out is None else round(tokens_out),
        cost=cost,
        paid=None if cost is None else float(figures["cost"][metered & ~cached].sum()),
        cost_per_verdict=cost / usable if cost is not None and usable else None,
        latency=_latency(figures["latency"][replied & ~np.isnan(figures["latency"])]),
        valid_reply_rate=_valid_reply_rate(item[replied], status[replied]),
    )


def bill(tables: Iterable[pd.DataFrame]) -> dict[str, Any]:
    """A result's `calls_made` and `paid`, from the tables of a run's live calls."""
    usages = [summarize_usage(calls) for calls in tables if len(calls)]
    paid = [usage.paid for usage in usages if usage.calls > usage.cached]
    return {
        "calls_made": sum(usage.calls - usage.cached for usage in usages),
        "paid": None if None in paid else float(sum(filter(None, paid))),
    }


def _served_with_another(calls: pd.DataFrame, unmetered: Bools) -> Bools:
    """A call for several criteria has its figures on one row, and its reply on them all."""
    if "raw" not in calls or "latency" not in calls or not unmetered.any():
        return np.zeros(len(calls), dtype=np.bool_)
    return unmetered & calls.duplicated(["id", "order", "repeat", "raw"]).to_numpy()


def _is(calls: pd.DataFrame, column: str, value: object) -> Bools:
    if column not in calls:
        return np.zeros(len(calls), dtype=np.bool_)
    return calls[column].isin([value]).to_numpy()


def _numbers(calls: pd.DataFrame, column: str) -> Floats:
    if column not in calls:
        return np.full(len(calls), np.nan)
    return np.asarray(calls[column].astype("Float64").to_numpy(na_value=np.nan), dtype=np.float64)


def _total(parts: Floats) -> float | None:
    return None if len(parts) == 0 or np.isnan(parts).any() else float(parts.sum())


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
    """The share of replies that could be read. An item's replies count as one group."""
    if len(item) == 0:
        return None
    replies = np.bincount(item)
    valid = np.bincount(item[status != STATUSES.index("invalid")], minlength=len(replies))
    return pooled_proportion(valid[replies > 0], replies[replies > 0]).estimate()
