"""A criterion's series as a chart, for the pages of `history` and `monitor` alike."""

from collections import Counter
from collections.abc import Sequence
from datetime import date

from judgekit.report.blocks import Chart, ScoreTrend
from judgekit.report.text import one_line
from judgekit.schema.history import HistoryEntry
from judgekit.schema.period import Point


def series_chart(
    points: Sequence[Point],
    events: Sequence[HistoryEntry] = (),
    alarms: Sequence[tuple[str, date]] = (),
    baseline: float | None = None,
) -> Chart:
    """`points` are of one kind, criterion and system, in order."""
    last = points[-1]
    title = f"{last.criterion}: {last.title}" + (f" of {last.system}" if last.system else "")
    is_traffic = last.kind == "traffic"
    caption = ["By the items' own time, in UTC" if is_traffic else "Each release once, in order"]
    caption[0] += ", with 95% intervals."
    if any(each.corrected for each in points):
        caption.append("Raw is the judge's own score; corrected is what the raters would say.")
    if len({each.raw_series for each in points if each.raw and not each.failed}) > 1:
        caption.append("Raw scores are joined only under one certified judge.")
    if last.direction == "lower":
        caption.append("Lower is better.")
    trend = ScoreTrend(points, last.measure != "mean score", events, alarms, baseline)
    return Chart(
        f"{title}, {'in traffic' if is_traffic else 'by release'}", trend, " ".join(caption)
    )


def release_names(points: Sequence[Point]) -> list[str]:
    """A name that several share, such as that of a file that is written anew, gets a number."""
    names = [one_line(each.name, 60) for each in points]
    total, seen, told = Counter(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        told.append(f"{name} #{seen[name]}" if total[name] > 1 else name)
    return told
