"""The days that a series lacks, or cannot test yet."""

from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np

from judgekit.jobs.monitor.rows import EPOCH, days_of
from judgekit.jobs.monitor.series import Series
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import count

_LONG_GAP = 4
"""Days without items. A long weekend has no more."""


def about_days(series: Series) -> Iterator[Finding]:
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
    yield from _stopped(series, max(past, default=None), np.median(rests or [1]))
    if gaps.max(initial=0) >= _LONG_GAP:
        message = (
            f"{count(int(gaps.sum()), 'day')} of the series have no items, and were not tested. "
            f"The longest gap follows {dates[gaps.argmax()]}."
        )
        yield Finding.note("gaps", message, days=int(gaps.sum()))


def _stopped(series: Series, last: date | None, usual_rest: float) -> Iterator[Finding]:
    """A broken export must not read as calm for good. Nor may a holiday, or a look back, block."""
    certificates = filter(None, (each.certificate for each in series.inputs.scorers))
    certified = min(each.baseline.recorded.date() for each in certificates)
    first_silent = last + timedelta(1) if last else series.since or certified
    silence = (series.today - first_silent).days
    if silence <= usual_rest:
        return
    message = f"The last item is from {last}" if last else "There are no items"
    message += (
        f", so nothing is known of the {count(silence, 'day')} since"
        f"{'' if last else f' {first_silent}'}. If the product still runs, check its export."
    )
    # A new judge is first run on past traffic, so the days before it was certified do not count.
    if min(silence, (series.today - certified).days) > max(_LONG_GAP, 2 * usual_rest):
        message += f" To look only at the days before, add --until {first_silent}."
        yield Finding.blocker("traffic_stopped", message, days=silence)
    else:
        yield Finding.warning("traffic_stopped", message, days=silence)
