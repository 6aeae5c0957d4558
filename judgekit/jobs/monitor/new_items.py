"""The items of a run's traffic that each judge has yet to see."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import repeat

import numpy as np
import pandas as pd

from judgekit.calibration.outcome_codes import hard_cases, take
from judgekit.calibration.scope import outside_scope
from judgekit.calibration.slices import LENGTH, NO_VALUE, slice_columns
from judgekit.jobs.monitor.daily_bet import BASELINE_DAYS
from judgekit.jobs.monitor.inputs import Traffic
from judgekit.jobs.monitor.rows import days_of, is_in, is_since
from judgekit.jobs.monitor.sample import in_sample
from judgekit.jobs.score.calls import Work
from judgekit.jobs.score.failed_traces import lack_answers
from judgekit.jobs.score.inputs import Scorer
from judgekit.jobs.score.releases.comparison import SLICE_PREFIX
from judgekit.options import MonitorOptions
from judgekit.schema.errors import name_some
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import count
from judgekit.schema.tables import INSUFFICIENT
from judgekit.schema.text_digest import TEXT_DIGEST, text_digest
from judgekit.stats.bootstrap import Bools


@dataclass(frozen=True)
class NewItems:
    works: list[Work]
    """For each judge that has any."""
    facts: list[pd.DataFrame]
    """For each of those, what the rows keep of its items."""
    earlier: pd.DataFrame
    """The earlier rows that stand: all but those whose items have changed since."""
    size: int
    findings: tuple[Finding, ...]


def find_new_items(
    options: MonitorOptions, traffic: Traffic, own: pd.DataFrame, since: date | None
) -> NewItems:
    """`own` has the earlier rows of these judges."""
    inputs, items = traffic.inputs, traffic.inputs.dataset.items
    facts, start = _facts(options, traffic), since or _settled_start(own)
    wanted = is_since(facts, start) & ~hard_cases(items)
    if options.sample:
        keys = facts.loc[wanted, ["id", "timestamp"]]
        rivals = take(own[[*keys]], np.isin(days_of(own), days_of(keys)))
        drawn = in_sample(pd.concat([keys, rivals]), options.sample, options.seed)
        wanted[wanted] = drawn[: len(keys)]
    items, is_known = take(items, wanted), is_in(own["id"], facts["id"][wanted])
    known = take(own, is_known).set_axis(np.flatnonzero(is_known))
    works: list[Work] = []
    kept, new, outdated = [], np.zeros(len(items), dtype=bool), np.zeros(len(own), dtype=bool)
    for scorer in inputs.scorers:
        its = take(facts, wanted).assign(**_digests(items, scorer))
        rows = known[known["criterion"].isin(scorer.criteria)]
        # An export that caught a trace before its answer never replaces a verdict.
        changed = _have_changed(rows, its[~lack_answers(items, scorer)])
        outdated[rows.index[changed]] = True
        # "Insufficient" is an answer, and a judge that is asked often enough would give another.
        settled = ("ok", INSUFFICIENT) if scorer.runner.traits.live else ("ok",)
        rows = rows[~changed & rows["status"].isin(settled)]
        done = [is_in(items["id"], rows["id"][rows["criterion"] == n]) for n in scorer.criteria]
        if (due := ~np.all(done, axis=0)).any():
            works.append([(scorer, take(items, due))])
            kept.append(take(its, due))
            new |= due
    findings = [*_findings(inputs.dataset.items, works)]
    findings += _too_early(facts, start) if start and not since else ()
    return NewItems(works, kept, take(own, ~outdated), int(new.sum()), tuple(findings))


def _settled_start(own: pd.DataFrame) -> date | None:
    """The first day of rows that hold the first weeks. Older items would replace those weeks."""
    days = pd.unique(days_of(own)[(own["status"] == "ok").to_numpy()])
    return own["timestamp"].min().date() if len(days) >= BASELINE_DAYS else None


def _too_early(facts: pd.DataFrame, start: date) -> Iterator[Finding]:
    early = facts[is_since(facts, None) & ~is_since(facts, start)]
    if len(early):
        message = (
            f"Left out, as older than the first weeks that the rows hold: "
            f"{count(len(early), 'item')} ({name_some(early['id'], 3)}). To start the series with "
            f"them, add --since {early['timestamp'].min().date()}."
        )
        yield Finding.warning("before_first_weeks", message, items=len(early))


def _digests(items: pd.DataFrame, scorer: Scorer) -> dict[str, pd.Series]:
    shown = scorer.dataset.rubric.show
    if items.filter(shown).empty:
        return {}
    cells = zip(
        *(items[n].astype("str").fillna("").tolist() if n in items else repeat("") for n in shown),
        strict=False,
    )
    digests = (
        text_digest(dict(zip(shown, row, strict=True))) if any(row) else None for row in cells
    )
    return {TEXT_DIGEST: pd.Series(digests, dtype="str")}


def _have_changed(rows: pd.DataFrame, facts: pd.DataFrame) -> Bools:
    if TEXT_DIGEST not in rows or TEXT_DIGEST not in facts:
        return np.zeros(len(rows), dtype=bool)
    then, now = rows[TEXT_DIGEST], rows["id"].map(facts.set_index("id")[TEXT_DIGEST]).astype("str")
    return (now.notna() & then.notna() & (now != then)).to_numpy(bool)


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
