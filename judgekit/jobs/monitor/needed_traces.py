"""Which of a platform's traces a run needs, where the rows stand for the rest."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta

import pandas as pd

from judgekit.calibration.outcome_codes import take
from judgekit.jobs.monitor.daily_bet import BASELINE_DAYS
from judgekit.jobs.monitor.rows import days_of, in_order, is_since
from judgekit.schema.base import now
from judgekit.schema.dataset import Skipped
from judgekit.schema.weekly_draw import WeeklyDraw

LATE = timedelta(days=2)
"""How much older than the rows' last item a trace may be when it is logged, and still be found."""
_TEXTS, _MOST_RETRIED = 600, 5_000


def skip_known(
    own: pd.DataFrame,
    criteria: Sequence[str],
    draws: Sequence[WeeklyDraw],
    since: date | None,
    until: datetime | None,
) -> Skipped | None:
    """`None` where some criterion has no rows yet, so that every trace is needed."""
    own = take(own, is_since(own, since) & (own["timestamp"] < (until or now())).to_numpy())
    times = own.groupby("criterion", observed=True)["timestamp"]
    if times.ngroups < len(criteria):
        return None
    # Measured from the rows and not from the clock, so that no outage of any length loses a trace.
    start, end = times.min().max().to_pydatetime(), times.max().min().to_pydatetime() - LATE
    if end <= start:
        return None
    # A drawn item's label may come at any time, and no other label is tested.
    drawn = (id_ for draw in draws if not since or draw.start.date() >= since for id_ in draw.ids)
    failed = own["id"][own["status"] == "error"].drop_duplicates().tail(_MOST_RETRIED)
    texts = _for_traffic_alarm(in_order(own[own["criterion"] == criteria[0]]))
    return Skipped(start if since else None, end, sorted({*drawn, *failed, *texts}))


def _for_traffic_alarm(rows: pd.DataFrame) -> Iterator[str]:
    """The latest items, and some from all over the first weeks and the time after them."""
    ids, first_weeks = rows["id"], int((pd.factorize(days_of(rows))[0] < BASELINE_DAYS).sum())
    yield from ids.tail(_TEXTS)
    for part in (ids[:first_weeks], ids[first_weeks:]):
        yield from part[:: len(part) // _TEXTS + 1]
