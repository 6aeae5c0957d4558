"""A new release beside the old one: old, new and the change, with a drop as a minus."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from judgekit.jobs.score.releases.result import Change, OldRelease, WorseItem
from judgekit.jobs.score.report.systems import expenses_table
from judgekit.jobs.score.result import ScoreResult
from judgekit.report.blocks import (
    TONES,
    Axis,
    Block,
    Cell,
    Detail,
    Gauge,
    Table,
    decision_cell,
    estimate_cell,
    top,
)
from judgekit.report.text import (
    capitalised,
    digits_to_part,
    interval,
    measured,
    number,
    one_line,
    sentence,
    threshold,
)
from judgekit.schema.history import Measure
from judgekit.schema.phrases import count, listed

_BASES = {"raw": "raw", "corrected": "corrected by labels"}
_FEWEST_ROWS, _MOST_ROWS = 3, 6
_ITEMS_ON_SCREEN, _ITEMS_IN_SUMMARY = 3, 10


def _is_share(change: Change) -> bool:
    return change.measure != "mean score"


def deciding_changes(result: ScoreResult) -> list[Change]:
    """The changes that decide: failed ones first, then open ones, each by the furthest fall."""
    order = {"fail": 0, "inconclusive": 1, "pass": 2, None: 3}
    return sorted(
        (one for one in result.against if one.decides),
        key=lambda one: (order[one.decision], one.hard_cases, one.gain),
    )


def drop_size(size: float, measure: Measure, allowed: float | None = None) -> str:
    """A measured drop, in the unit that `--max-drop` is said in."""
    return number(size, measure != "mean score", against=allowed).replace("%", " points")


def _where(change: Change, among: Sequence[Change]) -> str:
    """What tells it from the others."""
    several = len({one.name for one in among}) > 1
    part = "hard cases" if change.hard_cases else change.slice
    return ", ".join(filter(None, [change.system, change.name if several else None, part]))


def changes_headline(result: ScoreResult) -> str:
    """The change that matters most, and what the gate makes of it."""
    change, *others = deciding_changes(result)
    where, share = _where(change, result.against), _is_share(change)
    name = f"the {change.measure_title}" + (f" ({where})" if where else "")
    if change.difference is None:
        return sentence(f"{name} cannot be compared: {change.reason}")
    course = "changed, by the raters' labels"
    if change.before and change.after:
        size = change.difference.value
        ends = change.before.value, change.after.value
        digits = digits_to_part(*ends, share) if size else 2
        old, new = (number(each, share, digits) for each in ends)
        is_shown = change.established or change.decision == "fail"
        moved = f"{('fell' if size < 0 else 'rose') if is_shown else 'went'} from {old} to {new}"
        course = moved if size else f"stayed at {new}"
    gap = interval(change.difference, share, _limit(change), signed=True)
    text = capitalised(f"{name} {course}: {gap} n={change.difference.n:,}.")
    if change.decision is None:
        return f"{text} {'That is more than noise' if change.established else 'It could be noise'}."
    worst = max(-change.sign * end for end in (change.difference.low, change.difference.high))
    finding = _finding(change, worst, result.excused)
    alike = sum(one.decision == change.decision for one in others)
    more = f" Likewise for {count(alike, 'other score')}." if alike else ""
    return f"{text} {finding}.{more}"


def _limit(change: Change) -> float | None:
    """The worst difference that the gate allows."""
    return None if change.max_drop is None else -change.sign * change.max_drop


def _finding(change: Change, worst: float, is_excused: bool) -> str:
    allowed = threshold(change.max_drop or 0, _is_share(change)).replace("%", " points")
    noun = "rise" if change.direction == "lower" else "drop"
    drop = f"{noun} of more than {allowed}" if change.max_drop else noun
    if change.decision == "pass":
        return f"A {drop} is ruled out"
    if change.decision == "fail":
        if not change.max_drop:
            return f"That is more than noise, and no {noun} is allowed"
        return f"That is a {noun} of more than the {allowed} allowed"
    if is_excused:
        possible = drop_size(worst, change.measure, change.max_drop)
        return f"No {drop} is shown, but one of up to {possible} is not ruled out"
    return f"A {drop} is neither shown nor ruled out"


def change_blocks(result: ScoreResult, old: OldRelease) -> Iterator[Block | Detail[Block]]:
    deciding = deciding_changes(result)
    if len(deciding) > 1:
        table = changes_table("", deciding)
        yield Detail(table, top(table, _FEWEST_ROWS), if_room=top(table, _MOST_ROWS))
        if beside := [one for one in result.against if not one.decides]:
            yield Detail(changes_table("Before correcting", beside))
    elif deciding[0].difference:
        yield _upright_table(result.against)
    if worse := [one for one in old.worse_items if not one.hard_case]:
        failed = {one.criterion for one in deciding if one.decision == "fail"}
        worse.sort(key=lambda one: one.criterion not in failed)
        table = _worse_table(result, worse[:_ITEMS_IN_SUMMARY], 300)
        brief = _worse_table(result, worse[:_ITEMS_ON_SCREEN], 44)
        yield Detail(table, if_room=replace(brief, caption=""))
    if hard := [one for one in old.worse_items if one.hard_case]:
        yield Detail(_worse_table(result, hard[:_ITEMS_IN_SUMMARY], 300))
    if old.slices:
        yield Detail(changes_table("Slices that got worse", old.slices))
    if old.systems or any(one.cost or one.latency for one in result.systems):
        sides = {"old": old.systems, "new": result.systems}
        named = [
            (f"{side}: {one.system}" if len(systems) > 1 else side, one)
            for side, systems in sides.items()
            for one in systems
        ]
        yield Detail(expenses_table(named), if_room=expenses_table(named, brief=True))


def _change_cell(change: Change) -> Cell:
    share, limit = _is_share(change), _limit(change)
    cell = estimate_cell(change.difference, share, "none", limit, signed=True)
    if change.difference is None:
        return cell
    axis = Axis.around([change.difference], 0.0, share)
    status = decision_cell(change.decision or "")
    gauge = Gauge("change", change.difference, cell, axis, limit or 0.0, status=status)
    gauge = gauge if limit is None else replace(gauge, side="min" if change.sign > 0 else "max")
    return replace(cell, gauge=gauge, tone=TONES.get(change.decision or "", "plain"))


def _upright_table(changes: Sequence[Change]) -> Table:
    """One score, with a column for each basis."""
    share = _is_share(changes[0])
    rows = (
        (Cell("old"), *(estimate_cell(one.before, share) for one in changes)),
        (Cell("new"), *(estimate_cell(one.after, share) for one in changes)),
        (Cell("change"), *map(_change_cell, changes)),
    )
    return Table("", (changes[0].measure_title, *(_BASES[one.basis] for one in changes)), rows)


def changes_table(title: str, changes: Sequence[Change]) -> Table:
    mixed = len({one.basis for one in changes}) > 1
    in_points, rows = all(map(_is_share, changes)), []
    for one in changes:
        name = ", ".join(filter(None, [_where(one, changes), one.basis if mixed else None]))
        share = _is_share(one)
        figures = estimate_cell(one.before, share, "none"), estimate_cell(one.after, share, "none")
        change = _change_cell(one)
        if in_points:  # said once, in the heading, so that the row fits a line
            change = replace(change, text=change.text.replace(" points", ""))
        noise = Cell("established") if one.established else Cell("could be noise", "faint")
        noise = noise if one.difference else Cell("not compared", "faint")
        rows.append(
            (
                Cell(name or one.measure_title),
                *(replace(cell, n=None) for cell in (*figures, change)),
                decision_cell(one.decision) if one.decision and one.decides else noise,
            )
        )
    sizes = [each.n for one in changes for each in (one.before, one.after) if each] or [0]
    span = " to ".join(dict.fromkeys(f"{size:,}" for size in (min(sizes), max(sizes))))
    basis = "" if mixed else f"{capitalised(_BASES[changes[0].basis])}; "
    columns = ("", "old", "new", "change in points" if in_points else "change", "finding")
    return Table(title, columns, tuple(rows), f"{basis}n={span}.", optional=("finding", "old"))


def _worse_table(result: ScoreResult, items: Sequence[WorseItem], longest: int) -> Table:
    several = len({one.criterion for one in result.against}) > 1
    rows = tuple(
        (
            Cell(one_line(item.id, max(longest // 3, 14))),
            Cell(item.criterion if several else ""),
            Cell(item.before),
            Cell(item.after),
            Cell(one_line(item.reasoning or "", longest)),
        )
        for item in items
    )
    return Table(
        _moves(result, items[0].hard_case),
        ("item", "criterion", "old", "new", "the judge's reason"),
        rows,
        "The rows have every item, with its old verdict as label_before.",
        optional=("criterion",),
    ).without_blanks()


def _moves(result: ScoreResult, of_hard_cases: bool) -> str:
    raw = [
        one
        for one in result.against
        if one.basis == "raw" and one.category is None and one.hard_cases == of_hard_cases
    ]
    worse, better = sum(one.worse for one in raw), sum(one.better for one in raw)
    among = " on hard cases" if of_hard_cases else ""
    text = f"{count(worse, 'verdict')}{among} got worse, and {better:,} better"
    lost = sum(one.unanswered_after for one in raw)
    return f"{text}; {lost:,} unanswered" if lost else text


def change_observations(result: ScoreResult, old: OldRelease) -> Iterator[str | Detail[str]]:
    deciding = deciding_changes(result)
    compared = [one for one in deciding if one.difference]
    if any(one.basis == "raw" for one in compared):
        yield _raw_scores(result, old, compared[0])
    if hard := [one.id for one in old.worse_items if one.hard_case]:
        ids = (one_line(id_, 20) for id_ in dict.fromkeys(hard))
        yield f"{_moves(result, of_hard_cases=True)}: {listed(ids, _ITEMS_ON_SCREEN)}."
    if old.slices:
        worst = old.slices[0]
        assert worst.difference
        gap = measured(worst.difference, _is_share(worst), signed=True)
        others = (
            f", and in {count(len(old.slices) - 1, 'more slice')}" if len(old.slices) > 1 else ""
        )
        yield f"It {worst.worsened} where {_where(worst, result.against)}: {gap}{others}."
    gaps = max(compared, key=lambda one: one.unanswered_before + one.unanswered_after, default=None)
    if gaps and gaps.unanswered_before + gaps.unanswered_after:
        effect = {
            "higher": "The lower bound allows for them",
            "lower": "The upper bound allows for them",
            "unknown": "They are left out",
        }
        yield (
            f"Without a verdict: {gaps.unanswered_before:,} old and {gaps.unanswered_after:,} new "
            f"items. {effect[gaps.direction]}."
        )
    if filled := max((one.filled for one in compared if one.basis == "raw"), default=0):
        text = f"Labels stand in for the verdict on {count(filled, 'unanswered item')}."
        yield Detail(text, if_room=text)
    if apart := [one for one in deciding[1:] if not one.difference]:
        names = (f"{_where(one, deciding)} ({one.reason})" for one in apart)
        yield f"Not compared: {listed(names)}."
    if added := max((one.added for one in compared), default=0):
        text = f"Left out of the comparison: {count(added, 'new item')} that the old release lacks."
        yield Detail(text, if_room=text)


def _raw_scores(result: ScoreResult, old: OldRelease, first: Change) -> str:
    if first.decision not in ("inconclusive", "fail") or first.hard_cases or not first.paired:
        return "These are raw scores; labels on both sides would correct them."
    if old.run or old.has_outputs:
        return f"These are raw scores. People can settle it: judgekit labels serve {result.run}"
    return (
        "These scores are the judge's alone. Raters can check them, if --against names the old "
        "outputs in place of their baseline."
    )
