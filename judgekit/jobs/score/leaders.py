"""Which of several systems is shown to be best, and how many labels would show it."""

from collections.abc import Iterator, Mapping, Sequence
from math import ceil, inf
from typing import TYPE_CHECKING

from scipy.special import ndtri

from judgekit.jobs.score.releases.result import Basis
from judgekit.schema.base import Model
from judgekit.schema.estimate import Difference
from judgekit.stats.bootstrap import TAIL

if TYPE_CHECKING:
    from judgekit.jobs.score.result import Score, ScoreResult, Standing


class Lead(Model):
    """The systems that may be best on one criterion."""

    criterion: str
    basis: Basis
    """`corrected` as soon as any system has labels."""
    winner: str | None
    """The system whose gap to every other is established, if there is one."""
    contenders: tuple[str, ...]
    """The one in front, and those that it is not shown to beat."""
    unlabelled: tuple[str, ...] = ()
    """Contenders without labels, where another system has some."""
    never_met: tuple[str, ...] = ()
    """Contenders that were in no pair with the one in front."""
    by_judge: str | None = None
    """The system that the raw verdicts put first. `None` on a tie."""
    labels_needed: int | None = None
    """More on each contender, for an even chance of a winner if the gaps are as they look.
    `None` where they have too few items for that, or no labels to tell by."""


def find_leads(result: "ScoreResult") -> Iterator[Lead]:
    """One for each criterion with a good end, on which several systems have a score."""
    rows = [row for row in result.results if not row.shares and row.direction != "unknown"]
    for criterion in dict.fromkeys(row.criterion for row in rows):
        own = (row for row in rows if row.criterion == criterion and row.n)
        if len(scores := {row.system: row for row in own if row.system is not None}) > 1:
            yield _lead(result, criterion, scores)


def _lead(result: "ScoreResult", criterion: str, scores: Mapping[str, "Score"]) -> Lead:
    basis: Basis = "corrected" if any(row.corrected for row in scores.values()) else "raw"
    standings = next((one.standings for one in result.rankings if one.criterion == criterion), ())
    raw = {one.system: -float(one.rank) for one in standings} or _merits(scores, "raw")
    merits = raw if basis == "raw" else _merits(scores, basis)
    order = sorted(merits, key=lambda name: -merits[name])
    gaps = [gap for gap in result.differences if (gap.criterion, gap.metric) == (criterion, basis)]
    if standings and basis == "raw":
        contenders = _open_ranks(standings)
    else:
        contenders = _unbeaten(order, gaps, scores[order[0]].sign)
    front, *rivals = contenders
    to_front = {name: gap for gap in gaps for name in rivals if {name, front} == _pair(gap)}
    is_head_to_head = gaps and basis == "corrected" and scores[front].scale == "pairwise"
    favourites = [name for name in raw if raw[name] == max(raw.values())]
    return Lead(
        criterion=criterion,
        basis=basis,
        winner=None if rivals else front,
        contenders=tuple(contenders),
        unlabelled=tuple(name for name in rivals if basis != "raw" and not scores[name].corrected),
        never_met=tuple(name for name in rivals if is_head_to_head and name not in to_front),
        by_judge=favourites[0] if len(favourites) == 1 else None,
        labels_needed=_labels_needed([scores[name] for name in contenders], to_front, len(gaps)),
    )


def _merits(scores: Mapping[str, "Score"], basis: Basis) -> dict[str, float]:
    """Higher is better. Rounded, so that the order of a sum breaks no tie."""
    return {
        name: round(row.sign * figure.value, 9) if (figure := getattr(row, basis)) else -inf
        for name, row in scores.items()
    }


def _pair(gap: Difference) -> set[str]:
    return {gap.first, gap.second}


def _open_ranks(standings: Sequence["Standing"]) -> list[str]:
    if standings[0].worst_rank == 1:
        return [standings[0].system]
    return [one.system for place, one in enumerate(standings) if place < 2 or one.best_rank == 1]


def _unbeaten(order: Sequence[str], gaps: Sequence[Difference], sign: int) -> list[str]:
    """The gaps decide, since systems' own scores may be on different inputs or opponents."""
    wins = {
        (gap.first, gap.second) if sign * gap.estimate.value > 0 else (gap.second, gap.first)
        for gap in gaps
        if gap.established and gap.estimate
    }
    compared = {name for gap in gaps if gap.estimate for name in _pair(gap)}
    unbeaten = compared - {loser for _, loser in wins}
    front = next(filter(unbeaten.__contains__, order), order[0])
    return [front, *(name for name in order if name != front and (front, name) not in wins)]


def _labels_needed(
    contenders: Sequence["Score"], gaps: Mapping[str, Difference], comparisons: int
) -> int | None:
    """An interval narrows with the root of its labels. The closest rival takes the most."""
    found = [gap.estimate for gap in gaps.values() if gap.estimate and gap.estimate.value]
    if not (found and len(found) == len(contenders) - 1 and contenders[0].corrected):
        return None
    reach = max((one.high - one.low) / 2 / abs(one.value) for one in found)
    growth = (reach * ndtri(TAIL / comparisons) / ndtri(TAIL)) ** 2
    more = max(ceil((growth - 1) * min(row.labelled for row in contenders)), 1)
    return more if more <= min(row.unlabelled for row in contenders) else None
