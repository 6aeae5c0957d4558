"""The days that a series lacks, or cannot test yet."""

from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np

from judgekit.jobs.monitor.rows import days_of
from judgekit.jobs.monitor.series import Series
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import count

_LONG_GAP = 4
"""Days without items. A long weekend has fewer."""


def about_days(series: Series) -> Iterator[Finding]:
    if series.rows.empty:
        return
    numbers, first = days_of(series.rows), series.rows["timestamp"].iloc[0].date()
    days = np.flatnonzero(np.bincount(numbers - numbers[0]))
    dates: list[date] = [first + timedelta(int(day)) for day in days]
    gaps, silence = np.diff(days) - 1, (series.today - dates[-1]).days - 1
    if series.today in dates:
        message = f"{series.today} is not over in UTC, so its verdicts are tested tomorrow."
        yield Finding.note("open_day", message)
    if dates[-1] > series.today:
        message = f"Some items are dated as late as {dates[-1]}, in the future. Check their clock."
        yield Finding.warning("future_items", message)
    # Traffic that rests at weekends has not stopped on a Monday.
    if silence > (np.median(gaps[gaps > 0]) if gaps.any() else 1):
        message = (
            f"The last item is from {dates[-1]}, so nothing is known of the "
            f"{count(silence, 'day')} since. If the product still runs, check its export."
        )
        yield Finding.warning("traffic_stopped", message, days=silence)
    if gaps.max(initial=0) >= _LONG_GAP:
        message = (
            f"{count(int(gaps.sum()), 'day')} of the series have no items, and were not tested. "
            f"The longest gap follows {dates[gaps.argmax()]}."
        )
        yield Finding.note("gaps", message, days=int(gaps.sum()))
