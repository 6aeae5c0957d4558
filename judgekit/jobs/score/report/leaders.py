"""Which of several systems is best, in words. Only an established lead names one."""

from collections.abc import Iterator, Sequence

from judgekit.jobs.score.leaders import Lead
from judgekit.jobs.score.report.systems import score_axis
from judgekit.jobs.score.result import Score, ScoreResult
from judgekit.report.blocks import Cell, Table, estimate_cell
from judgekit.report.text import measured
from judgekit.schema.phrases import listed

_BASES = {"corrected": "By the raters' measure", "raw": "By raw scores"}
_MOST_NAMED = 3


def leads_headline(result: ScoreResult, leads: Sequence[Lead]) -> str:
    is_partial = len(leads) < len(result.overall)
    if len(leads) == 1:
        return _on_one(result, leads[0], f" on {leads[0].criterion}" if is_partial else "")
    bases = {one.basis for one in leads}
    basis = _BASES[bases.pop()] if len(bases) == 1 else f"{_BASES['corrected']} where it is known"
    won: dict[str, list[str]] = {}
    for one in leads:
        if one.winner:
            won.setdefault(one.winner, []).append(one.criterion)
    if not won:
        return f"{basis}, no system is shown to be best on any criterion."
    if len(won) > 1:
        return f"{basis}, no system is best on every criterion."
    ((winner, criteria),) = won.items()
    if len(criteria) < len(leads):
        return f"{basis}, {winner} is best on {listed(criteria)}. No other lead is established."
    every = "every criterion" + (" that has a best" if is_partial else "")
    return f"{basis}, {winner} is best on {every}. The lead is established on each."


def _on_one(result: ScoreResult, lead: Lead, where: str) -> str:
    scores = _scores(result, lead)
    front, basis = scores[lead.contenders[0]], _BASES[lead.basis]
    figure = front.corrected and measured(front.corrected, score_axis(front).share)
    if lead.winner:
        at = f", at {figure}" if figure else ""
        among = f"of {len(scores):,} systems{where}"
        return f"{basis}, {lead.winner} is best {among}{at}. Its lead is established."
    if lead.unlabelled:
        names, verb = listed(lead.unlabelled, _MOST_NAMED), "have" if lead.unlabelled[1:] else "has"
        return (
            f"No system is shown to be best{where}: {names} {verb} no labels. The raters put "
            f"{front.system} at {figure}."
        )
    names = listed(lead.contenders, _MOST_NAMED, "or")
    return f"{basis}, no system is shown to be best{where}: it could be {names}."


def _scores(result: ScoreResult, lead: Lead) -> dict[str | None, Score]:
    return {r.system: r for r in result.results if r.criterion == lead.criterion and r.system}


def overturned(leads: Sequence[Lead]) -> Iterator[str]:
    """A sentence on where the labels show that the judge's favourite is not the best."""
    turned = [one for one in leads if one.by_judge and one.by_judge not in one.contenders]
    favourites = [
        f"{one.by_judge} first" + (f" on {one.criterion}" if len(leads) > 1 else "")
        for one in turned
        if one.basis == "corrected"
    ]
    if favourites:
        yield f"The labels overturn the judge, which puts {listed(favourites)}."


def what_would_settle(lead: Lead, is_named: bool, can_label: bool) -> str:
    """For a lead without a winner. `is_named` where the criterion must be said."""
    where = f" on {lead.criterion}" if is_named else ""
    names = listed(lead.contenders, _MOST_NAMED)
    if lead.never_met:
        others = listed(lead.never_met, _MOST_NAMED, "or")
        return f"No pair sets {lead.contenders[0]} against {others}. Add some, and label them."
    if lead.unlabelled:
        names = listed(lead.unlabelled, _MOST_NAMED)
        return f"To compare them{where}, label a sample that has {names} too."
    if lead.labels_needed:
        return (
            f"About {lead.labels_needed:,} more labels on each of {names} would settle it{where}, "
            "if the gap is as large as it looks."
        )
    if can_label:
        size = len(lead.contenders)
        return f"More labels may rule out some of the {size:,} systems that could be best{where}."
    return f"More labels are unlikely to separate {names}{where}. Add inputs, or call it a tie."


def leads_table(result: ScoreResult, leads: Sequence[Lead]) -> Table:
    rows = []
    for one in leads:
        best, figure = Cell(f"open: {listed(one.contenders, 2, 'or')}", "faint"), Cell("")
        if one.winner:
            score = _scores(result, one)[one.winner]
            best = Cell(one.winner)
            figure = estimate_cell(getattr(score, one.basis), score_axis(score).share)
        rows.append((Cell(one.criterion), best, figure))
    bases = dict.fromkeys(one.basis for one in leads)
    return Table("", ("criterion", "best", " or ".join(bases)), tuple(rows)).without_blanks()
