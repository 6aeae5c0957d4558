"""Runs as a series: one point for each release, file or day, however often it was scored."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby

from judgekit.jobs.history.result import Movement
from judgekit.jobs.monitor.result import MonitorResult
from judgekit.jobs.score.result import Score, ScoreResult
from judgekit.schema.base import updated
from judgekit.schema.history import HistoryEntry
from judgekit.schema.measure import Directed
from judgekit.schema.period import Point
from judgekit.schema.runs import Manifest

_HALF_DAY = timedelta(hours=12)


@dataclass(frozen=True)
class Scored:
    manifest: Manifest
    result: ScoreResult
    figures: Sequence[tuple[Score, HistoryEntry]]


def score_points(runs: Sequence[Scored]) -> Iterator[Point]:
    """`runs` are from oldest to newest."""
    old = {each.result.old_release.run for each in runs if each.result.old_release}
    for same in _by_outputs([each for each in runs if each.figures]):
        results = [each.result for each in same]
        is_baseline = any(each.baseline or each.run in old for each in results)
        gated = [each.decision for each in results if each.decision != "scored"]
        outputs = results[-1].outputs
        is_release = not outputs.first or is_baseline or any(each.old_release for each in results)
        time = same[0].manifest.started
        if outputs.first and outputs.last:
            time = outputs.first + (outputs.last - outputs.first) / 2
        systems = _systems(results[0])
        shared: dict[str, object] = {
            "kind": "release" if is_release else "traffic",
            "name": systems[0] if is_release and len(systems) == 1 else results[0].dataset,
            "time": time,
            "failed": is_release and gated[-1:] == ["fail"] and not is_baseline,
            "runs": tuple(each.manifest.run for each in same),
        }
        by_row = defaultdict(list)
        for each in same:
            for row, entry in each.figures:
                if row.system is None or len(systems) > 1:
                    by_row[row.criterion, row.system].append((row, entry))
        yield from (_best_of(figures, shared) for figures in by_row.values())


def _by_outputs(runs: Sequence[Scored]) -> list[list[Scored]]:
    """The runs that scored the same outputs: the same texts, or else the same files."""
    groups: list[list[Scored]] = []
    known: dict[Hashable, list[Scored]] = {}
    for run in runs:
        outputs, files = run.result.outputs, run.manifest.files
        names: list[Hashable] = [(outputs, _systems(run.result))] if outputs.digest else []
        # Without texts, only its verdicts tell one release from the next.
        roles = ("dataset", "items", *([] if outputs.digest else ["verdicts"]))
        if digests := tuple(file.sha256 for file in files if file.role in roles):
            names.append(digests)
        group = next((known[name] for name in names if name in known), None)
        if group is None:
            groups.append(group := [])
        group.append(run)
        known |= dict.fromkeys(names, group)
    return groups


def _systems(result: ScoreResult) -> tuple[str, ...]:
    return tuple(sorted({row.system for row in result.results if row.system}))


def _best_of(figures: Sequence[tuple[Score, HistoryEntry]], shared: dict[str, object]) -> Point:
    """The latest figures, but a whole file outranks a sample, and labels outrank error rates."""
    latest_first = figures[::-1]
    row, raw = max(latest_first, key=lambda f: (f[1].raw_series or 0, f[0].n))
    _, corrected = max(latest_first, key=lambda f: (bool(f[0].corrected), bool(f[0].labelled)))
    own = {name: getattr(row, name) for name in (*Directed.model_fields, "category", "system")}
    point = Point.model_validate(
        shared
        | own
        | {"criterion": row.criterion, "raw": raw.raw, "corrected": corrected.corrected}
    )
    if point.failed:
        return point
    return updated(point, raw_series=raw.raw_series, corrected_series=corrected.corrected_series)


def one_series(
    scores: Sequence[Point], periods: Sequence[Point], runs: Sequence[Scored]
) -> tuple[Point, ...]:
    """In order of the items' time. A scored file gives way where `monitor` has all its days."""
    days = {(each.criterion, each.time.date()) for each in periods if each.raw}
    outputs = {each.manifest.run: each.result.outputs for each in runs}

    def is_covered(point: Point) -> bool:
        span = outputs[point.runs[-1]]
        if point.kind != "traffic" or point.system or not (span.first and span.last):
            return False
        return all((point.criterion, end.date()) in days for end in (span.first, span.last))

    kept = (updated(p, raw=None, raw_series=None) if is_covered(p) else p for p in scores)
    points = [*(each for each in kept if each.raw or each.corrected), *periods]
    return tuple(sorted(points, key=lambda each: each.time))


def movements(points: Sequence[Point], monitored: MonitorResult | None) -> tuple[Movement, ...]:
    """Where each criterion stands, in releases and in traffic. What was run last comes first."""
    found: list[tuple[str, Movement]] = []
    watched = {row.criterion: row for row in monitored.results} if monitored else {}

    def line(point: Point) -> tuple[str, str]:
        return point.kind, point.criterion

    overall = sorted((each for each in points if each.system is None), key=line)
    for (kind, criterion), grouped in groupby(overall, line):
        own = list(grouped)
        run = max(each.runs[-1] for each in own)
        row = watched.get(criterion) if kind == "traffic" else None
        named = [each for each in own if each.name and not each.failed]
        days = [each for each in own if not each.name and each.raw]
        if row and row.latest and days and not (named and _is_after(named[-1], days[-1].time)):
            after = updated(days[-1], name=f"the week to {days[-1].time:%Y-%m-%d}", raw=row.latest)
            before = updated(after, name="the first weeks", raw=row.baseline)
            has_ended = row.baseline and row.baseline_end
            found.append(
                (run, Movement(basis="raw", after=after, before=before if has_ended else None))
            )
        elif named:
            found.append((run, _movement(named)))
    found.sort(key=lambda pair: (pair[0], -pair[1].gain), reverse=True)
    return tuple(each for _, each in found)


def _is_after(point: Point, noon: datetime) -> bool:
    return point.time > noon + _HALF_DAY


def _movement(points: Sequence[Point]) -> Movement:
    """The last point against the nearest that it can be compared with, corrected if it can."""
    *earlier, after = points
    for before in reversed(earlier):
        if after.corrected_series and after.corrected_series == before.corrected_series:
            return Movement(basis="corrected", after=after, before=before)
        if after.raw_series and after.raw_series == before.raw_series:
            return Movement(basis="raw", after=after, before=before)
    return Movement(basis="corrected" if after.corrected else "raw", after=after)
