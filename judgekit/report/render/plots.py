"""The page's pictures, as SVG images. No text of a user's or a model's is ever drawn.

An interval is an image of its own, and its words stay in the page. There they wrap at any width,
print in any script, and cost no layout time here.
"""

import io
from base64 import b64encode
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from itertools import groupby
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, ScalarFormatter

from judgekit.report.content.blocks import TONES, Axis, Chart, Gauge, ScoreTrend, Tone, Trend
from judgekit.report.content.text import threshold
from judgekit.schema.auditing import HistoryPoint
from judgekit.schema.estimate import Estimate
from judgekit.schema.history import HistoryEntry
from judgekit.schema.validation import Reliability

_COLOURS: dict[Tone, str] = {
    "good": "#17774a",
    "bad": "#c0362c",
    "unsure": "#a86400",
    "plain": "#2b5fad",
    "faint": "#8b93a1",
}
_INK, _LABELS, _RULE, _PASSING = "#1c2330", "#5a6372", "#d9dde4", "#dff2e6"
_SCORES: tuple[tuple[str, float, Tone], ...] = (
    ("raw", -0.06, "faint"),
    ("corrected", 0.06, "plain"),
)
_STRIP_INCHES = 3.2
_MARGIN = 0.06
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


def house_style() -> AbstractContextManager[None]:
    """Draw inside this, so that a notebook's own settings neither reach the page nor change."""
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    return matplotlib.rc_context(defaults | _SETTINGS)


def _image(figure: Figure) -> str:
    svg = io.StringIO()
    blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    FigureCanvasSVG(figure).print_svg(svg, metadata=blank)  # type: ignore[no-untyped-call]
    markup = " ".join(svg.getvalue()[svg.getvalue().index("<svg") :].split())
    return f"data:image/svg+xml;base64,{b64encode(markup.encode()).decode()}"


def _across(axis: Axis, value: float) -> float:
    return _MARGIN + (1 - 2 * _MARGIN) * axis.place(value)


@lru_cache(maxsize=256)
def _ticks(axis: Axis) -> list[float]:
    ticks = MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]).tick_values(axis.low, axis.high)
    return [tick for raw in ticks if axis.low <= (tick := round(float(raw), 9)) <= axis.high]


def draw_gauge(gauge: Gauge) -> str:
    """An interval as a bar with a dot, against its mark and the zone that passes."""
    figure, axis = Figure((_STRIP_INCHES, 0.26), frameon=False), gauge.axis

    def line(values: Sequence[float], heights: Sequence[float], **style: Any) -> None:
        figure.add_artist(Line2D([_across(axis, value) for value in values], heights, **style))

    def bar(estimate: Estimate, height: float, colour: str) -> None:
        line(
            [estimate.low, estimate.high], [height] * 2, color=colour, lw=3.2, solid_capstyle="butt"
        )
        line([estimate.value], [height], marker="o", ms=5.5, mfc="white", mec=colour, mew=1.5)

    if gauge.mark is not None and gauge.side:
        start = _across(axis, gauge.mark)
        end = _across(axis, axis.high if gauge.side == "min" else axis.low)
        figure.add_artist(Rectangle((start, 0.06), end - start, 0.88, color=_PASSING, lw=0))
    line([axis.low, axis.high], [0.5, 0.5], color=_RULE, lw=0.8)
    line(_ticks(axis), [0.5] * len(_ticks(axis)), color=_RULE, ls="", marker="|", ms=5)
    if gauge.mark is not None:
        dashes = "-" if gauge.side else (0, (2, 1.5))
        line([gauge.mark] * 2, [0.06, 0.94], color=_INK, lw=1, ls=dashes, solid_capstyle="butt")
    apart = 0.2 if gauge.beside and gauge.estimate else 0.0
    if gauge.beside:
        bar(gauge.beside, 0.5 + apart, _COLOURS["faint"])
    if gauge.estimate:
        colour = _COLOURS[gauge.status.tone]
        bar(gauge.estimate, 0.5 - apart, colour)
    return _image(figure)


@lru_cache(maxsize=256)
def draw_axis(axis: Axis) -> str:
    """The numbers under a column of gauges."""
    figure = Figure((_STRIP_INCHES, 0.17), frameon=False)
    for tick in _ticks(axis):
        label = threshold(tick, share=True) if axis.share else f"{tick:zg}"
        figure.text(_across(axis, tick), 0.2, label, ha="center", size=8.5)
    return _image(figure)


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


def draw_chart(chart: Chart) -> str:
    if isinstance(chart.shows, ScoreTrend):
        return _draw_scores(chart.shows)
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
    axes.set_xticks(labelled, [f"{history[place].time:%d %b}" for place in labelled])
    axes.set_xlim(-0.5, len(history) - 0.5)
    if field == "changed":
        axes.set_ylim(bottom=0)
    figure.legend(loc="lower center", ncols=4, borderpad=0, borderaxespad=0.1, handletextpad=0)
    return _image(figure)


def _draw_scores(trend: ScoreTrend) -> str:
    figure, axes = _chart(3.2, width=8.4)
    scores = [entry for entry in trend.entries if entry.event == "score"]
    for name, shift, tone in _SCORES:
        style = {"color": _COLOURS[tone], "marker": "o" if name == "corrected" else "s"}
        for line in score_lines(scores, name):
            places = [place + shift for place in line]
            axes.plot(places, [each.value for each in line.values()], color=style["color"], lw=1)
            _points(axes, places, list(line.values()), label=name, **style)
    _mark_events(axes, trend.entries)
    labelled = range(0, len(scores), -(-len(scores) // 9))
    axes.set_xticks(labelled, [f"{scores[place].time:%d %b}" for place in labelled])
    axes.set_xlim(-1, len(scores))
    if not trend.share:
        axes.yaxis.set_major_formatter(ScalarFormatter())
    handles, labels = axes.get_legend_handles_labels()
    keys = dict(zip(labels, handles, strict=True))
    figure.legend(keys.values(), keys, loc="lower center", ncols=7, borderpad=0, borderaxespad=0.1)
    return _image(figure)


def score_lines(scores: Sequence[HistoryEntry], name: str) -> list[dict[int, Estimate]]:
    """The `raw` or the `corrected` figures by their place, a line for each series."""
    lines: dict[object, dict[int, Estimate]] = {}
    for place, entry in enumerate(scores):
        if estimate := getattr(entry, name):
            lines.setdefault(getattr(entry, f"{name}_series") or entry.run, {})[place] = estimate
    return list(lines.values())


def _mark_events(axes: Axes, entries: Sequence[HistoryEntry]) -> None:
    """Each lies between the scores that came before and after it."""
    place = -1
    for is_score, neighbours in groupby(entries, lambda entry: entry.event == "score"):
        events = list(neighbours)
        place += len(events) * is_score
        for step, entry in enumerate([] if is_score else events, start=1):
            at = place + 0.2 + 0.6 * step / (len(events) + 1)
            if entry.judge_change:
                axes.axvline(at, color=_INK, lw=0.8, ls="--", label="new judge")
            elif entry.event != "certificate":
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
