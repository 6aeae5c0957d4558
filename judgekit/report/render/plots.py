"""The page's charts, as SVG images. The only text of a user's in them is a release's name."""

import io
import warnings
from base64 import b64encode
from bisect import bisect_right
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from itertools import cycle
from math import ceil, floor
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from judgekit.report.blocks import TONES, Chart, ScoreTrend, Tone, Trend
from judgekit.report.series import release_names
from judgekit.report.text import threshold
from judgekit.schema.assessment import Reliability
from judgekit.schema.estimate import Estimate
from judgekit.schema.history import HistoryEntry, HistoryPoint
from judgekit.schema.period import Point

_COLOURS: dict[Tone, str] = {
    "good": "#17774a",
    "bad": "#c0362c",
    "unsure": "#a86400",
    "plain": "#2b5fad",
    "faint": "#8b93a1",
}
_INK, _LABELS, _RULE = "#1c2330", "#5a6372", "#d9dde4"
_SCORES: tuple[tuple[str, float, Tone], ...] = (
    ("raw", -0.06, "faint"),
    ("corrected", 0.06, "plain"),
)
_MOST_BARS = 40  # more intervals than this are drawn as a band
_DAY = 86_400
_DASHES = ("-", "--", ":", "-.")
_SETTINGS: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "judgekit",
    "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    "font.size": 9.5,
    "text.color": _LABELS,
    "axes.labelcolor": _LABELS,
    "axes.edgecolor": _RULE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": _LABELS,
    "ytick.color": _LABELS,
    "legend.frameon": False,
}


def _image(figure: Figure) -> str:
    svg = io.StringIO()
    blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    FigureCanvasSVG(figure).print_svg(svg, metadata=blank)  # type: ignore[no-untyped-call]
    markup = " ".join(svg.getvalue()[svg.getvalue().index("<svg") :].split())
    return f"data:image/svg+xml;base64,{b64encode(markup.encode()).decode()}"


def _percent(share: float, _: float) -> str:
    return threshold(round(share, 6), share=True)


def _chart(height: float, width: float = 4.4) -> tuple[Figure, Axes]:
    figure = Figure((width, height), frameon=False)
    axes = figure.add_axes((0.66 / width, 0.55 / height, 1 - 0.88 / width, 1 - 0.67 / height))
    axes.yaxis.set_major_formatter(_percent)
    axes.grid(axis="y", color=_RULE, lw=0.5)
    return figure, axes


def _points(
    axes: Axes, places: Sequence[float], estimates: Sequence[Estimate], **style: Any
) -> None:
    lows, highs = [one.low for one in estimates], [one.high for one in estimates]
    axes.vlines(places, lows, highs, colors=style["color"], lw=1.2)
    axes.plot(places, [one.value for one in estimates], ls="", ms=5.5, clip_on=False, **style)


def draw_chart(chart: Chart, narrow: bool = False) -> str:
    """A series is drawn again for a phone, where the wide image's text would be too small."""
    # A notebook's own settings must neither reach the page nor change.
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    with matplotlib.rc_context(defaults | _SETTINGS):
        if isinstance(chart.shows, ScoreTrend):
            return _draw_scores(chart.shows, narrow)
        if isinstance(chart.shows, Trend):
            return _draw_history(chart.shows.history, chart.shows.field)
        return _draw_reliability(chart.shows)


def _draw_reliability(reliability: Reliability) -> str:
    figure, axes = _chart(3.3)
    axes.plot([0, 1], [0, 1], color=_INK, lw=0.8, ls="--")
    for label, bins, colour, marker in (
        ("as stated", reliability.bins, _COLOURS["plain"], "o"),
        ("recalibrated", reliability.recalibrated_bins, _COLOURS["unsure"], "s"),
    ):
        if bins:
            places, shares = [one.confidence for one in bins], [one.agreement for one in bins]
            _points(axes, places, shares, color=colour, marker=marker, label=label)
    axes.set(xlim=(0, 1.02), ylim=(0, 1), xlabel="Confidence", ylabel="Agrees with the reference")
    axes.xaxis.set_major_formatter(_percent)
    axes.legend(loc="upper left")
    return _image(figure)


def _dates(times: Sequence[datetime]) -> list[str]:
    """Runs of one day are told apart by the time."""
    one_day = len(times) > 1 and times[0].date() == times[-1].date()
    return [f"{time:%H:%M} UTC" if one_day else f"{time:%d %b}" for time in times]


def _draw_history(history: Sequence[HistoryPoint], field: str) -> str:
    """One figure of each audit, in order. Drift has its own shape as well as its own colour."""
    figure, axes = _chart(2.4)
    shapes = {"baseline": "s", "stable": "o", "inconclusive": "D", "drift": "X"}
    for decision, marker in shapes.items():
        found = {
            place: estimate
            for place, point in enumerate(history)
            if point.decision == decision and (estimate := getattr(point, field))
        }
        if found:
            colour = _COLOURS[TONES.get(decision, "faint")]
            _points(
                axes, list(found), list(found.values()), color=colour, marker=marker, label=decision
            )
    labelled = range(0, len(history), -(-len(history) // 5))
    axes.set_xticks(labelled, _dates([history[place].time for place in labelled]))
    axes.set_xlim(-0.5, len(history) - 0.5)
    if field == "changed":
        axes.set_ylim(bottom=0)
    figure.legend(loc="lower center", ncols=4, borderpad=0, borderaxespad=0.1, handletextpad=0)
    return _image(figure)


def _draw_scores(trend: ScoreTrend, narrow: bool) -> str:
    figure = Figure((3.9, 3.4) if narrow else (8.4, 3.3), frameon=False, layout="constrained")
    axes, points = figure.add_subplot(), trend.points
    axes.grid(axis="y", color=_RULE, lw=0.5)
    axes.yaxis.set_major_formatter(_percent if trend.share else ScalarFormatter())
    by_time = points[0].kind == "traffic"
    place = (_time_axis if by_time else _release_axis)(axes, points, narrow)
    places = [place(each.time) if by_time else float(at) for at, each in enumerate(points)]
    for name, shift, tone in _SCORES:
        style = {"color": _COLOURS[tone], "marker": "o" if name == "corrected" else "s"}
        for line in score_lines(points, name):
            at, figures = [places[n] + (0 if by_time else shift) for n in line], [*line.values()]
            values, colour = [each.value for each in figures], style["color"]
            if len(line) > (_MOST_BARS // 2 if narrow else _MOST_BARS):
                ends = ([each.low for each in figures], [each.high for each in figures])
                axes.fill_between(at, *ends, color=colour, alpha=0.2, lw=0)
                axes.plot(at, values, color=colour, lw=1.3, label=name)
            else:
                axes.plot(at, values, color=colour, lw=1)
                _points(axes, at, figures, label=name, **style)
    failed = {places[n]: one for n, p in enumerate(points) if p.failed and (one := p.raw)}
    if failed:
        style = {"color": _COLOURS["bad"], "marker": "x", "label": "failed (raw)"}
        _points(axes, list(failed), list(failed.values()), **style)
    if trend.baseline is not None:
        axes.axhline(trend.baseline, color=_INK, lw=0.8, ls=":", label="first weeks")
    for (kind, day), dashes in zip(trend.alarms, cycle(_DASHES)):
        since = place(datetime(day.year, day.month, day.day, tzinfo=UTC))
        axes.axvline(since, color=_COLOURS["bad"], lw=1.2, ls=dashes, label=f"{kind} alarm")
    _mark_events(axes, trend.events, place)
    handles, labels = axes.get_legend_handles_labels()
    keys = dict(zip(labels, handles, strict=True))
    spacing = {"ncols": 3 if narrow else 6, "columnspacing": 1, "handletextpad": 0.4}
    figure.legend(keys.values(), keys, loc="outside lower center", handlelength=1.3, **spacing)
    with warnings.catch_warnings():  # the browser's fonts draw the names, and have more glyphs
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        return _image(figure)


def _time_axis(axes: Axes, points: Sequence[Point], narrow: bool) -> Callable[[datetime], float]:
    """Returns where a time lies: in days since 1970."""

    def place(time: datetime) -> float:
        return time.timestamp() / _DAY

    first, last = place(points[0].time), place(points[-1].time)
    margin = max(0.03 * (last - first), 0.6)
    axes.set_xlim(first - margin, last + margin)
    days = range(ceil(first - margin), floor(last + margin) + 1)
    step = ceil(len(days) / (5 if narrow else 9))
    days = days[(len(days) - 1) % step // 2 :: step]
    form = "%b %Y" if last - first > 300 else "%d %b"
    axes.set_xticks(days, [f"{datetime.fromtimestamp(day * _DAY, UTC):{form}}" for day in days])
    return place


def _release_axis(axes: Axes, points: Sequence[Point], narrow: bool) -> Callable[[datetime], float]:
    """Returns where a time lies: between the releases before and after it."""
    names = release_names(points)
    labelled = range(len(points) - 1, -1, -ceil(len(points) / (8 if narrow else 20)))
    labels = [names[at] for at in labelled]
    labels = [each if len(each) <= 20 else f"{each[:8]}\u2026{each[-11:]}" for each in labels]
    fits = (len(labels) + 1) * (max(map(len, labels)) + 1) <= (45 if narrow else 110)
    slant: dict[str, Any] = (
        {} if fits else {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    )
    axes.set_xticks(labelled, labels, parse_math=False, **slant)
    axes.set_xlim(-0.7, len(points) - 0.3)
    times = [each.time for each in points]
    return lambda time: bisect_right(times, time) - 0.5


def score_lines(points: Sequence[Point], name: str) -> list[dict[int, Estimate]]:
    """The `raw` or the `corrected` figures by their place, a line for each series."""
    lines: dict[object, dict[int, Estimate]] = {}
    for place, point in enumerate(points):
        if not point.failed and (estimate := getattr(point, name)):
            lines.setdefault(getattr(point, f"{name}_series") or (place,), {})[place] = estimate
    return list(lines.values())


def _mark_events(
    axes: Axes, events: Sequence[HistoryEntry], place: Callable[[datetime], float]
) -> None:
    left, right = axes.get_xlim()
    for entry in events:
        if not left <= (at := place(entry.time)) <= right:
            continue
        if entry.judge_change:
            axes.axvline(at, color=_INK, lw=0.8, ls="--", label="new judge")
        elif entry.event in ("audit", "withdrawal"):
            axes.plot(
                at,
                0,
                ls="",
                marker={"stable": "^", "inconclusive": "D"}.get(entry.decision, "X"),
                color=_COLOURS[TONES[entry.decision]],
                label=f"{entry.event}: {entry.decision}",
                transform=axes.get_xaxis_transform(),
                clip_on=False,
                zorder=3,
            )
