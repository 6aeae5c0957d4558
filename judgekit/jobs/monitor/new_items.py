"""The items of a run's traffic that each judge has yet to see."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from judgekit.calibration.outcome_codes import hard_cases
from judgekit.calibration.scope import outside_scope
from judgekit.calibration.slices import LENGTH, NO_VALUE, slice_columns
from judgekit.jobs.monitor.inputs import Traffic
from judgekit.jobs.monitor.rows import among, days_of, take
from judgekit.jobs.monitor.sample import in_sample
from judgekit.jobs.score.calls import Work
from judgekit.jobs.score.releases.comparison import SLICE_PREFIX
from judgekit.options import MonitorOptions
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import count
from judgekit.stats.bootstrap import Bools


@dataclass(frozen=True)
class NewItems:
    works: list[Work]
    """For each judge that has any."""
    facts: list[pd.DataFrame]
    """For each of those, what the rows keep of its items."""
    size: int
    findings: tuple[Finding, ...]


def is_since(rows: pd.DataFrame, since: date | None) -> Bools:
    times = rows["timestamp"]
    wanted = times.notna() if since is None else times >= pd.Timestamp(since, tz="UTC")
    return wanted.to_numpy(bool)


def find_new_items(
    options: MonitorOptions, traffic: Traffic, own: pd.DataFrame, since: date | None
) -> NewItems:
    """`own` has the earlier rows of these judges."""
    inputs, items = traffic.inputs, traffic.inputs.dataset.items
    facts = _facts(options, traffic)
    wanted = is_since(facts, since) & ~hard_cases(items)
    if options.sample:
        keys = facts.loc[wanted, ["id", "timestamp"]]
        rivals = own.loc[np.isin(days_of(own), days_of(keys)), [*keys]]
        drawn = in_sample(pd.concat([keys, rivals]), options.sample, options.seed)
        wanted[wanted] = drawn[: len(keys)]
    known = own[among(own["id"], items["id"]) & (own["status"] != "error")]
    works: list[Work] = []
    kept, new = [], np.zeros(len(items), dtype=bool)
    for scorer in inputs.scorers:
        done = [among(items["id"], known["id"][known["criterion"] == n]) for n in scorer.criteria]
        if (due := wanted & ~np.all(done, axis=0)).any():
            works.append([(scorer, take(items, due))])
            kept.append(take(facts, due))
            new |= due
    return NewItems(works, kept, int(new.sum()), tuple(_findings(items, works)))


def _facts(options: MonitorOptions, traffic: Traffic) -> pd.DataFrame:
    items, shown = traffic.inputs.dataset.items, traffic.inputs.dataset.rubric.show
    facts = items.filter(["id", "link"]).astype("str").assign(timestamp=traffic.times)
    if items.empty:
        return facts
    # Bands of length are cut anew in each file, and what the judge reads is the item's text.
    found = {*slice_columns(items, options.slices).columns} - {LENGTH, *shown} | {*options.slices}
    # A column that does not vary today is still a slice of the series.
    names = [n for n in items.columns if n in found or SLICE_PREFIX + n in traffic.rows]
    return facts.assign(
        **{SLICE_PREFIX + n: items[n].astype("str").fillna(NO_VALUE) for n in names}
    )


def _findings(items: pd.DataFrame, works: list[Work]) -> Iterator[Finding]:
    if hard := int(hard_cases(items).sum()):
        yield Finding.note("hard_cases", f"Left out, as no traffic: {count(hard, 'hard case')}.")
    for ((scorer, due),) in works:
        assert scorer.certificate
        why = outside_scope(scorer.certificate.scope, due, scorer.dataset.rubric)
        if outside := int(why.notna().sum()):
            message = (
                f"Of {count(len(due), 'new item')}, {outside:,} are outside the scope of "
                f"{scorer.path}, so the judge is unmeasured on them. They are in the score."
            )
            yield Finding.warning("unmeasured", message, items=outside)
