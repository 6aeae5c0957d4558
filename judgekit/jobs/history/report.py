"""A certificate's history: its table, and what its plots show."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from textwrap import wrap

from judgekit.commands import spell
from judgekit.jobs.history.result import HistoryResult
from judgekit.options import ScoreOptions
from judgekit.report.blocks import (
    TONES,
    Cell,
    Chart,
    ScoreTrend,
    Step,
    Summary,
    Table,
    estimate_cell,
)
from judgekit.report.text import measured, one_line
from judgekit.schema.history import HistoryEntry
from judgekit.schema.phrases import count, listed

_TERMINAL_LINES, _EVENT_WIDTH = 15, 30  # what a screen of 24 by 80 leaves them
_JOINING = (
    "Raw scores cannot be compared across a change of judge. Corrected ones can: they estimate "
    "what the raters would say."
)
_LIMITS = (
    "That two scores differ. Each interval is about one run; a score with --against tests a "
    "difference.",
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
    runs = [list(run) for _, run in groupby(_shown(entries), lambda e: (e.run, e.event))]
    heights = (len(run) - 1 + len(wrap(_what(run[0]).text, _EVENT_WIDTH)) for run in runs[::-1])
    fitting = sum(lines <= _TERMINAL_LINES - 2 * bool(changes) for lines in accumulate(heights))
    kept = runs[::-1] if for_page else runs[-max(fitting, 1) :]
    caption = [_JOINING] if changes else []
    if len(kept) < len(runs):
        caption.append(f"The last {len(kept)} of {len(runs):,} events; the report has all.")
    first = Step(
        "No score was made under it from this folder (runs are in JUDGEKIT_HOME). To make one, "
        "where ITEMS is a file of outputs:",
        spell(ScoreOptions("ITEMS", certificate=history.certificate)),
    )
    return Summary(
        decision="history",
        subject=history.certificate,
        headline=f"{listed(counts)} since {entries[0].time:%Y-%m-%d}.{_latest(scored)}",
        blocks=(_table([entry for run in kept for entry in run], " ".join(caption)),),
        warnings=history.warnings,
        steps=() if scored else (first,),
        notes=(f"Written to {history.out}.",) if history.out else (),
        limits=_LIMITS,
    )


def history_charts(history: HistoryResult) -> Iterator[Chart]:
    """One for each criterion's overall score, and for each system that is followed over runs."""
    scores: dict[tuple[str, str | None], list[HistoryEntry]] = defaultdict(list)
    apart = {(_title(entry), entry.system) for entry in _shown(history.entries)}
    for entry in history.entries:
        if entry.criterion:
            scores[_title(entry), entry.system].append(entry)
    for (title, system), own in scores.items():
        if system is None or (len(own) > 1 and (title, system) in apart):
            ours = set(own)
            events = [entry for entry in history.entries if entry.event != "score" or entry in ours]
            yield Chart(
                f"{title} of {system}" if system else title,
                ScoreTrend(events, share=own[0].measure != "mean score"),
                "Runs in order, with their 95% intervals. Lines join only what can be compared. "
                + _JOINING,
            )


def _latest(scored: Sequence[HistoryEntry]) -> str:
    last = [entry for entry in scored if entry.run == scored[-1].run]
    if len(last) != 1 or not (estimate := last[0].corrected or last[0].raw):
        return ""
    basis = "corrected" if last[0].corrected else "raw"
    figure = measured(estimate, last[0].measure != "mean score")
    return f" The latest {basis} {_measure(last[0])} is {figure}."


def _title(entry: HistoryEntry) -> str:
    return f"{entry.criterion}: {_measure(entry)}"


def _measure(entry: HistoryEntry) -> str:
    return f"share of {entry.category}" if entry.category else entry.measure or ""


def _shown(entries: Sequence[HistoryEntry]) -> list[HistoryEntry]:
    """The entries to list. A run's only system is left out, since its score is the overall one."""
    overall = {(each.run, each.criterion): each.raw for each in entries if each.system is None}
    return [e for e in entries if e.system is None or e.raw != overall.get((e.run, e.criterion))]


def _table(shown: Sequence[HistoryEntry], caption: str) -> Table:
    rows = []
    several = len({entry.criterion for entry in shown if entry.criterion}) > 1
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
    if entry.event != "score":
        return Cell(f"{entry.event}: {entry.decision}", tone)
    said = [] if entry.decision == "scored" else [entry.decision]
    said += ["uncalibrated"] if entry.raw and not entry.raw_series else []
    outcome = f": {', '.join(said)}" if said else ""
    return Cell(f"score of {one_line(entry.dataset, 30)}{outcome}", tone)
