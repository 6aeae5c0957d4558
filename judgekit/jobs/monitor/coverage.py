"""The days and items that a series lacks, or cannot test yet."""

from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np
import pandas as pd

from judgekit.calibration.outcome_codes import take
from judgekit.jobs.monitor.rows import EPOCH, days_of, is_in, is_since
from judgekit.jobs.monitor.series import Series
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import count

_LONG_GAP = 4
"""Days without items. A long weekend has no more."""


def about_days(series: Series, today: date) -> Iterator[Finding]:
    """`today` is the real one. The series' own is earlier under `--until`."""
    numbers = days_of(series.rows)
    days = numbers[np.diff(numbers, prepend=-1) > 0]
    dates, gaps = [EPOCH + timedelta(int(day)) for day in days], np.diff(days) - 1
    if series.today in dates:
        message = f"{series.today} is not over in UTC, so its verdicts are tested tomorrow."
        yield Finding.note("open_day", message)
    past = [day for day in dates if day <= series.today]
    if past != dates:
        message = f"Some items are dated as late as {dates[-1]}, in the future. Check their clock."
        yield Finding.warning("future_items", message)
    # Traffic that rests at weekends has not stopped on a Monday.
    rests = [gap for gap in gaps[: len(past) - 1] if gap] if past else []
    yield from _stopped(series, today, max(past, default=None), np.median(rests or [1]))
    if gaps.max(initial=0) >= _LONG_GAP:
        message = (
            f"{count(int(gaps.sum()), 'day')} of the series have no items, and were not tested. "
            f"The longest gap follows {dates[gaps.argmax()]}."
        )
        yield Finding.note("gaps", message, days=int(gaps.sum()))


def _stopped(
    series: Series, today: date, last: date | None, usual_rest: float
) -> Iterator[Finding]:
    """A broken export, or an `--until` left in a daily job, must not read as calm for good."""
    certificates = filter(None, (each.certificate for each in series.inputs.scorers))
    certified = min(each.baseline.recorded.date() for each in certificates)
    first_silent = last + timedelta(1) if last else series.since or certified
    silence = (today - first_silent).days
    if silence <= usual_rest:
        return
    message = f"The last item is from {last}" if last else "There are no items"
    fix = "To test them, drop --until" if series.today < today else "Check the product's export"
    message += (
        f", so nothing is known of the {count(silence, 'day')} since"
        f"{'' if last else f' {first_silent}'}. {fix}."
    )
    # A new judge is first run on past traffic, so the days before it was certified do not count.
    blocks = min(silence, (today - certified).days) > max(_LONG_GAP, 2 * usual_rest)
    yield (Finding.blocker if blocks else Finding.warning)("traffic_stopped", message, days=silence)


def about_other_judges(others: pd.DataFrame, series: Series) -> Iterator[Finding]:
    """Other judges' rows, unless this one has judged their items too, on the same criterion."""
    if others.empty:
        return
    rows, starts = series.rows, []
    is_judged = is_in(others["id"], rows["id"])
    for name in series.inputs.dataset.rubric.names:
        theirs = (others["criterion"] == name).to_numpy()
        own = take(rows[["id", "timestamp"]], (rows["criterion"] == name).to_numpy())
        is_judged[theirs] = is_in(others["id"][theirs], own["id"])
        starts.append(own["timestamp"].min().date() if len(own) else series.today)
    lost = others[is_since(others, series.since) & ~is_judged]
    if lost.empty:
        return
    size, first, last = lost["id"].nunique(), lost["timestamp"].min(), lost["timestamp"].max()
    message = (
        f"The rows of {count(size, 'item')} from {first.date()} to {last.date()} are from another "
        "judge, rubric or model, or from before a drift, and are not in this series. To count "
        "those items, give their traffic again."
    )
    if first.date() < max(starts):
        # Later first weeks could be those of a product that has broken since.
        message += f" To take later days as the first weeks, add --since {max(starts)}."
        yield Finding.blocker("other_judge", message, items=size)
    else:
        yield Finding.warning("other_judge", message, items=size)
