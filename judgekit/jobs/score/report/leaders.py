"""Which of several systems is best: by the raters' measure where there are labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from judgekit.jobs.score.report.systems import best_first, named_systems, score_axis
from judgekit.jobs.score.result import Score, ScoreResult
from judgekit.report.blocks import Cell, Table, estimate_cell
from judgekit.report.text import measured
from judgekit.schema.phrases import listed


@dataclass(frozen=True)
class Leader:
    system: str
    score: Score
    corrected: bool
    among: int
    rivals: tuple[str, ...]
    """Those over which its lead is not established."""
    by_judge: str
    """The system that the judge alone puts first."""


def find_leaders(result: ScoreResult) -> list[Leader]:
    """One for each criterion with a good end, on which several systems have a score."""
    directed = (row for row in result.results if not row.shares and row.direction != "unknown")
    criteria = dict.fromkeys(row.criterion for row in directed)
    return list(filter(None, (_leader(result, criterion) for criterion in criteria)))


def _leader(result: ScoreResult, criterion: str) -> Leader | None:
    named = {name: row for name, row in named_systems(result) if row.criterion == criterion}
    raw = {name: row.sign * row.raw.value for name, row in named.items() if row.raw}
    labelled = [name for name, row in best_first([*named.items()]) if row.corrected]
    ranking = next((one for one in result.rankings if one.criterion == criterion), None)
    standings = ranking.standings if ranking else ()
    by_judge = [one.system for one in standings] or sorted(raw, key=lambda name: -raw[name])
    corrected = len(labelled) > 1
    order = labelled if corrected else by_judge
    if len(order) < 2:
        return None
    first, *others = order
    if standings and not corrected:
        beaten = {one.system for one in standings if one.best_rank > 1}
        beaten = set(others) if standings[0].worst_rank == 1 else beaten - set(others[:1])
    else:
        beaten = set(_beaten(result, named[first], "corrected" if corrected else "raw"))
    favourite = next((name for name in by_judge if name in order), first)
    is_tied = not standings and raw.get(favourite) == raw.get(first)
    rivals = tuple(name for name in others if name not in beaten)
    return Leader(
        first, named[first], corrected, len(order), rivals, first if is_tied else favourite
    )


def _beaten(result: ScoreResult, score: Score, metric: str) -> Iterator[str]:
    for gap in result.differences:
        is_own = (gap.criterion, gap.metric) == (score.criterion, metric)
        if is_own and gap.established and gap.estimate:
            pair = gap.first, gap.second
            winner, loser = pair if score.sign * gap.estimate.value > 0 else pair[::-1]
            if winner == score.system:
                yield loser


def leaders_headline(leaders: Sequence[Leader], systems: int, is_partial: bool = False) -> str:
    """`is_partial` where some criterion has no best, since its good end is unknown."""
    corrected = all(one.corrected for one in leaders)
    basis = "By the raters' measure" if corrected else "By raw scores"
    if len(leaders) == 1:
        (one,) = leaders
        among = f"{one.among:,} systems" + (
            " with labels" if corrected and one.among < systems else ""
        )
        lead = f"over {listed(one.rivals, 2)} is not" if one.rivals else "is"
        figure = one.score.corrected if corrected else None
        at = f", at {measured(figure, score_axis(one.score).share)}" if figure else ""
        on = f" on {one.score.criterion}" if is_partial else ""
        return f"{basis}, {one.system} is best of {among}{on}{at}. Its lead {lead} established."
    if not corrected and any(one.corrected for one in leaders):
        basis = "By the raters' measure where there are labels"
    names = list(dict.fromkeys(one.system for one in leaders))
    sure = [one.score.criterion for one in leaders if not one.rivals]
    best = "no system" if len(names) > 1 else names[0]
    where = "each" if len(sure) == len(leaders) else listed(sure)
    lead = f"The lead is established on {where}" if sure else "No lead is established"
    every = "every criterion" + (" whose good end is known" if is_partial else "")
    return f"{basis}, {best} is best on {every}. {lead}."


def overturned(leaders: Sequence[Leader]) -> Iterator[str]:
    """A sentence on where the labels put another system first than the judge does."""
    turned = [one for one in leaders if one.by_judge != one.system]
    if not turned:
        return
    several = len(leaders) > 1
    favourites = (
        f"{one.by_judge} first" + (f" on {one.score.criterion}" if several else "")
        for one in turned
    )
    is_sure = any(one.by_judge not in one.rivals for one in turned)
    verb = "overturn" if is_sure else "lean against"
    yield f"The labels {verb} the judge, which puts {listed(favourites)}."


def leaders_table(leaders: Sequence[Leader]) -> Table:
    rows = []
    for one in leaders:
        figure = one.score.corrected if one.corrected else one.score.raw
        lead = Cell("not established", "faint") if one.rivals else Cell("established")
        cell = estimate_cell(figure, score_axis(one.score).share)
        rows.append((Cell(one.score.criterion), Cell(one.system), cell, lead))
    bases = dict.fromkeys("corrected" if one.corrected else "raw" for one in leaders)
    return Table("", ("criterion", "best", " or ".join(bases), "its lead"), tuple(rows))
