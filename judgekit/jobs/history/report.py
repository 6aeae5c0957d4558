"""A certificate's history: its table, and what its plots show."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from textwrap import wrap

from judgekit.commands import spell
from judgekit.jobs.history.result import HistoryResult, Movement
from judgekit.options import ScoreOptions
from judgekit.report.blocks import (
    TONES,
    Cell,
    PageBlock,
    Section,
    Step,
    Summary,
    Table,
    estimate_cell,
)
from judgekit.report.render.screen import text_rows
from judgekit.report.series import release_names, series_chart
from judgekit.report.text import measured, one_line
from judgekit.report.wording import explained_step
from judgekit.schema.history import HistoryEntry
from judgekit.schema.period import Point
from judgekit.schema.phrases import count, listed
from judgekit.stats.association import difference_of

_TERMINAL_LINES, _EVENT_WIDTH = 15, 30  # what a screen of 24 by 80 leaves the text and the table
_MOST_OBSERVATIONS = 3
_JOINING = (
    "Raw scores cannot be compared across a change of judge. Corrected ones can: they estimate "
    "what the raters would say."
)
_LIMITS = (
    "That a small change is only noise. Releases are compared as wholes here; a score with "
    "--against pairs their items, and sees more.",
    "That the system changed, where two scores are of different inputs.",
    "Anything of scores that were run elsewhere: runs are read from one JUDGEKIT_HOME.",
)


def summarize_history(history: HistoryResult, for_page: bool = False) -> Summary:
    """The page lists every run, the latest first. The terminal ends on the latest few."""
    entries = history.entries
    scored = [entry for entry in entries if entry.criterion and entry.system is None]
    changes = sum(entry.judge_change is not None for entry in entries)
    counts = [
        count(len({entry.run for entry in scored}), "score"),
        count(sum(entry.event == "audit" for entry in entries), "audit"),
        *([count(changes, "change of judge", "changes of judge")] if changes else []),
    ]
    days = {point.time.date() for point in history.points if point.raw and not point.name}
    tally = f"{listed(counts)} since {entries[0].time:%Y-%m-%d}"
    tally += f"; {count(len(days), 'day')} monitored." if days else "."
    headline, *observations = [*_findings(history), tally]
    if (more := len(observations[_MOST_OBSERVATIONS:-1])) and not for_page:
        observations[_MOST_OBSERVATIONS:] = [
            f"{tally} The report has {count(more, 'more finding')}."
        ]
    steps = [explained_step(history.reason, history.next_command)] if history.reason else []
    if not (steps or scored or history.points):
        text = (
            "No score was made under it from this folder (runs are in JUDGEKIT_HOME). To make one, "
            "where ITEMS is a file of outputs:"
        )
        steps = [Step(text, spell(ScoreOptions("ITEMS", certificate=history.certificate)))]
    lines = (headline, *observations, *(part for s in steps for part in (s.text, s.command or "")))
    room = _TERMINAL_LINES + 1 - sum(text_rows(line, 2) for line in lines)
    runs = [list(run) for _, run in groupby(_shown(entries), lambda e: (e.run, e.event))]
    heights = (len(run) - 1 + len(wrap(_what(run[0]).text, _EVENT_WIDTH)) for run in runs[::-1])
    fitting = sum(lines <= room - 2 * bool(changes) for lines in accumulate(heights))
    kept = runs[::-1] if for_page else runs[-max(fitting, 1) :]
    caption = [_JOINING] if changes else []
    if len(kept) < len(runs):
        caption.append(f"The last {len(kept)} of {len(runs):,} events; the report has all.")
    several = len({entry.criterion for entry in scored}) > 1
    return Summary(
        decision="history",
        subject=history.certificate,
        headline=headline,
        observations=tuple(observations),
        blocks=(_table([entry for run in kept for entry in run], " ".join(caption), several),),
        warnings=history.warnings,
        steps=tuple(steps),
        notes=(f"Written to {history.out}.",) if history.out else (),
        limits=_LIMITS,
    )


def history_charts(history: HistoryResult) -> Iterator[PageBlock]:
    """For each criterion, its releases and its traffic; likewise each system that is followed."""
    lines: dict[object, list[Point]] = defaultdict(list)
    for point in history.points:
        lines[point.kind, point.criterion, point.title, point.system].append(point)
    for own in lines.values():
        last = own[-1]
        if last.system and len(own) == 1:
            continue
        is_watched = last.kind == "traffic" and not last.system
        ours = (each for each in history.alarms if each.criterion in (None, last.criterion))
        starts = [(each.kind, each.since) for each in ours if is_watched]
        yield series_chart(own, history.entries, starts)
        if named := [each for each in own if each.name]:
            title = count(len(named), "release" if last.kind == "release" else "scored file")
            yield Section(title, (_points_table(named),), folded=len(lines) > 1)


def _points_table(points: Sequence[Point]) -> Table:
    share = points[0].measure != "mean score"
    rows = (
        (
            Cell(name),
            Cell(f"{point.time:%Y-%m-%d}"),
            *(estimate_cell(f, share) if f else Cell("") for f in (point.raw, point.corrected)),
            Cell("failed", "bad") if point.failed else Cell(""),
        )
        for name, point in zip(release_names(points), points, strict=True)
    )
    columns = ("name", "date", "raw", "corrected", "decision")
    return Table("", columns, tuple(rows)[::-1]).without_blanks()


def _findings(history: HistoryResult) -> Iterator[str]:
    """The first is the headline."""
    several = len({each.criterion for each in history.points}) > 1
    moved = [_moved(each, history.points, several) for each in history.movements]
    yield from moved[:1]
    for alarm in history.alarms:
        on = f" on {alarm.criterion}" if several and alarm.criterion else ""
        yield f"The monitor's {alarm.kind} alarm{on} stands, since {alarm.since}."
    overall = {each.runs: each for each in history.points if each.kind == "release"}
    releases = list(overall.values())
    names = zip(release_names(releases), releases, strict=True)
    if failed := [name for name, each in names if each.failed]:
        yield f"Set apart, as candidates that failed their gate: {listed(failed[::-1], 3)}."
    yield from moved[1:]


def _moved(movement: Movement, points: Sequence[Point], several: bool) -> str:
    after, before, basis = movement.after, movement.before, movement.basis
    share, new = after.measure != "mean score", getattr(after, basis)
    line = (after.kind, after.criterion, None)
    own = [
        each for each in points if each.name and (each.kind, each.criterion, each.system) == line
    ]
    names = dict(zip(own, release_names(own), strict=True))
    what = f"The {basis} {after.title}" + (f" of {after.criterion}" if several else "")
    now = f"{measured(new, share)} in {names.get(after, after.name)}"
    if before is None:
        return f"{what} is {now}."
    old = getattr(before, basis)
    change = difference_of(new, old).estimate()
    way = "up" if change.value > 0 else "down" if change.value < 0 else "level"
    if change.value and change.low <= 0 <= change.high:
        way += ", within noise"
    elif change.value and after.direction == "lower":
        way += ", which is better" if movement.gain > 0 else ", which is worse"
    return (
        f"{what} is {way}: {now}, from {measured(old, share)} in {names.get(before, before.name)}."
    )


def _shown(entries: Sequence[HistoryEntry]) -> list[HistoryEntry]:
    """The entries to list. A run's only system is left out, since its score is the overall one."""
    overall = {(each.run, each.criterion): each.raw for each in entries if each.system is None}
    return [e for e in entries if e.system is None or e.raw != overall.get((e.run, e.criterion))]


def _table(shown: Sequence[HistoryEntry], caption: str, several: bool) -> Table:
    rows = []
    for above, entry in zip([None, *shown], shown, strict=False):
        goes_on = above is not None and (above.run, above.event) == (entry.run, entry.event)
        what = Cell(f"system {entry.system}" if entry.system else "") if goes_on else _what(entry)
        figures = [Cell(""), Cell("")]
        if entry.criterion:
            share = entry.measure != "mean score"
            figures = [estimate_cell(each, share, "none") for each in (entry.raw, entry.corrected)]
        criterion = Cell(entry.criterion or "" if several else "")
        rows.append((Cell("" if goes_on else entry.run), what, criterion, *figures))
    columns = ("run (UTC)", "event", "criterion", "raw", "corrected")
    corrected = {entry.corrected is not None for entry in shown if entry.criterion}
    optional = () if len(corrected) != 1 else ("raw",) if all(corrected) else ("corrected",)
    return Table("", columns, tuple(rows), caption, optional).without_blanks()


def _what(entry: HistoryEntry) -> Cell:
    tone = TONES.get(entry.decision, "plain")
    if entry.event == "certificate":
        if entry.judge_change:
            return Cell(f"new judge: {entry.judge} ({entry.judge_change})", "unsure")
        return Cell(f"certified {entry.judge}")
    if (entry.event, entry.decision) == ("monitor", "alarm"):
        return Cell(f"monitor: alarm ({entry.reason})", tone)
    if entry.event != "score":
        return Cell(f"{entry.event}: {entry.decision}", tone)
    said = [] if entry.decision == "scored" else [entry.decision]
    said += ["uncalibrated"] if entry.raw and not entry.raw_series else []
    outcome = f": {', '.join(said)}" if said else ""
    return Cell(f"score of {one_line(entry.dataset, 30)}{outcome}", tone)
