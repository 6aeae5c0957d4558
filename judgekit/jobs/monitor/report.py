"""A monitor's result in words: the decision, each alarm, and what a calm result could have seen."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from judgekit.jobs.monitor.result import Alarm, MonitorResult, Watch, WatchedScore
from judgekit.report.blocks import (
    Block,
    Card,
    Cell,
    Detail,
    PageBlock,
    Section,
    Step,
    Summary,
    Table,
    estimate_cell,
)
from judgekit.report.gates import slice_words
from judgekit.report.run_page import usage_section
from judgekit.report.series import series_chart
from judgekit.report.text import measured, one_line
from judgekit.report.text_changes import excerpt
from judgekit.report.wording import (
    CLEAR_BLOCKERS,
    cost_note,
    explained_step,
    unfinished,
    warning_lines,
)
from judgekit.schema.assessment import ItemCard
from judgekit.schema.base import now, updated
from judgekit.schema.estimate import Estimate
from judgekit.schema.period import Period, Point
from judgekit.schema.phrases import count, listed

_NAMES = {
    "score": "Raw score",
    "labels": "Raters' score",
    "agreement": "Agreement with raters",
    "traffic": "New inputs",
}
# A judge that no longer agrees puts its own scores in doubt, and new inputs are only a hint.
_GRAVEST_FIRST = ("agreement", "labels", "score", "traffic")
_ITEMS_IN_A_LINE, _ITEMS_IN_A_TABLE, _UNFOLDED = 3, 5, 3
_LIMITS = (
    "Why anything changed. An alarm says since when and where; its items are for you to read.",
    "That nothing changed, where there is no alarm. Each check says what it could have seen.",
    "That the outputs are good, without labels: the raw score misses what the judge cannot see.",
    "That the judge is unchanged. An audit tests that.",
)


def summarize_monitor(result: MonitorResult, for_page: bool = False) -> Summary:
    """It quotes no item. The page has the alarms' slices and items in sections of their own."""
    subject = f"{listed(dict.fromkeys(each.judge for each in result.judges))} on {result.dataset}"
    if not result.is_concluded:
        stopped = unfinished(result, subject)
        if result.next_command:
            step = explained_step("To make it hold again:", result.next_command)
            return replace(stopped, steps=(step,))
        return stopped
    alarms = _in_order(result)
    blocks: list[Block | Detail[Block]] = []
    for alarm in alarms:
        blocks += _alarm_blocks(alarm, result, alarm is alarms[0], for_page)
    if len(result.results) > 1:
        table = _scores_table(result)
        blocks.append(Detail(table, if_room=table) if alarms else table)
    reach = list(_reach(result))
    return Summary(
        decision=result.decision,
        subject=subject,
        headline=_with_alarms(alarms, result) if alarms else _without_alarm(result),
        blocks=tuple(blocks),
        observations=tuple(Detail(line, if_room=line) if alarms else line for line in reach),
        warnings=(*filter(None, [result.reason]), *warning_lines(result)),
        steps=tuple(_steps(alarms, result)),
        notes=tuple(_notes(result)),
        limits=_LIMITS,
    )


def monitor_sections(
    result: MonitorResult, items: Sequence[ItemCard], text: bool
) -> Iterator[Section]:
    """`items` has the texts of the alarms' items, as far as the run had them."""
    if charts := tuple(_charts(result)):
        yield Section("Over time", charts)
    texts = {(each.id, each.criterion): each for each in items if text}
    texts |= {(each.id, ""): each for each in items if text}
    for alarm in _in_order(result):
        blocks: list[PageBlock] = [_told(alarm, result)]
        blocks += [_where_table(alarm, result)] if alarm.where else []
        found = [texts.get((item.id, alarm.criterion or "")) for item in alarm.items]
        blocks += _item_blocks(alarm, found)
        title = _name(alarm.kind, [alarm.criterion], result)
        yield Section(title, tuple(blocks), Cell("alarm", "bad"))
    if result.usage:
        yield usage_section({listed(each.judge for each in result.judges): result.usage})


def _in_order(result: MonitorResult) -> list[Alarm]:
    return sorted(result.alarms, key=lambda alarm: _GRAVEST_FIRST.index(alarm.kind))


def _has_several(result: MonitorResult) -> bool:
    return sum(len(each.criteria) for each in result.judges) > 1


def _name(kind: str, criteria: Sequence[str | None], result: MonitorResult) -> str:
    named = listed(filter(None, criteria)) if _has_several(result) else ""
    return f"{_NAMES[kind]} ({named})" if named else _NAMES[kind]


def _told(alarm: Alarm, result: MonitorResult) -> str:
    """Since when, what and how much."""
    when = f"From {alarm.since} to {alarm.until}" if alarm.until else f"Since {alarm.since}"
    on = f", on {alarm.criterion}" if alarm.criterion and _has_several(result) else ""
    over = " It has recovered since." if alarm.until else ""
    return f"{when}{on}: {alarm.message[:1].lower()}{alarm.message[1:]}{over}"


def _with_alarms(alarms: Sequence[Alarm], result: MonitorResult) -> str:
    return (f"{len(alarms)} alarms. " if len(alarms) > 1 else "") + _told(alarms[0], result)


def _without_alarm(result: MonitorResult) -> str:
    opening = "No alarm." if result.decision == "stable" else "Still gathering the first weeks."
    untested = any(each.kind == "traffic" and each.state != "calm" for each in result.watches)
    if result.decision == "stable" and untested:
        opening = "No alarm, but new inputs were not tested."
    worse = dict.fromkeys(str(each.criterion) for each in result.watches if each.looks_worse)
    if result.decision == "stable" and worse:
        on = f" on {listed(worse)}" if _has_several(result) else ""
        opening = f"No alarm yet: it has looked worse lately{on}, but not for long enough to tell."
    if any(w.kind == "score" and w.state == "learning" and w.detectable for w in result.watches):
        opening = "The first weeks are gathered, and no later day has been tested yet."
    if result.blockers:
        opening = "Not known to be stable."
    if result.decision == "stable" and _has_stopped(result):
        opening = f"Nothing is known of the days after {result.last_day}. {opening}"
    if not result.n:
        return f"{opening} There are no items yet."
    if len(result.results) != 1:
        return opening
    (row,) = result.results
    share, what = _is_share(row), f"The raw {row.measure_title}"
    if result.decision != "learning" and row.baseline_end and row.baseline and row.latest:
        lately, then = (measured(each, share) for each in (row.latest, row.baseline))
        days = (each.start for each in _past(result) if each.raw)
        week = f"the week to {max(days, default=result.last_day)}"
        return f"{opening} {what} is {lately} in {week}, and was {then} in the first weeks."
    if row.baseline:
        return f"{opening} {what} so far is {measured(row.baseline, share)}."
    return opening


def _has_stopped(result: MonitorResult) -> bool:
    return any(each.code == "traffic_stopped" for each in result.findings)


def _past(result: MonitorResult) -> list[Period]:
    """The periods, less any that a wrong clock has put in the future."""
    today = now().date()
    return [each for each in result.periods if each.start <= today]


def _is_share(row: WatchedScore) -> bool:
    return row.measure != "mean score"


def _is_about_a_share(alarm: Alarm, result: MonitorResult) -> bool:
    return all(_is_share(row) for row in result.results if row.criterion == alarm.criterion)


def _alarm_blocks(
    alarm: Alarm, result: MonitorResult, is_headline: bool, for_page: bool
) -> Iterator[Block | Detail[Block]]:
    """The terminal has a paragraph for each alarm. Its tables are details."""
    opening = [] if is_headline else [_told(alarm, result)]
    where = [_where(alarm, result)] if alarm.where else []
    ids = ", ".join(one_line(item.id, 40) for item in alarm.items[:_ITEMS_IN_A_LINE])
    brief = " ".join([*opening, *where, *([f"Items: {ids}."] if ids else [])])
    if for_page:
        yield from filter(None, [" ".join([*opening, *where])])
        return
    tables = [_where_table(alarm, result)] if alarm.where else []
    tables += [_items_table(alarm).head(_ITEMS_IN_A_TABLE)] if alarm.items else []
    parts: list[Block] = [*opening, *tables]
    for place, part in enumerate(parts):
        yield part if part == brief else Detail(part, None if place else brief)


def _where(alarm: Alarm, result: MonitorResult) -> str:
    part, share = alarm.where[0], _is_about_a_share(alarm, result)
    name = slice_words(one_line(part.column, 40), one_line(part.value, 40))
    before = f", from {measured(part.before, share)}" if part.before else ""
    unit = " new" if alarm.kind == "traffic" else ""
    return f"Most of all in {name}: {measured(part.after, share)}{unit}{before}."


def _where_table(alarm: Alarm, result: MonitorResult) -> Table:
    def cell(estimate: Estimate | None) -> Cell:
        return estimate_cell(estimate, _is_about_a_share(alarm, result)) if estimate else Cell("")

    rows = tuple(
        (Cell(slice_words(part.column, part.value)), cell(part.before), cell(part.after))
        for part in alarm.where
    )
    after = "looks new" if alarm.kind == "traffic" else f"since {alarm.since}"
    return Table("", ("where", "first weeks", after), rows).without_blanks()


def _items_table(alarm: Alarm) -> Table:
    facts = ((i.id, str(i.day), i.verdict, i.reference) for i in alarm.items)
    rows = tuple(tuple(Cell(fact or "") for fact in row) for row in facts)
    columns = ("item", "day", "judge", "raters")
    return Table("", columns, rows).without_blanks()


def _item_blocks(alarm: Alarm, found: Sequence[ItemCard | None]) -> Iterator[PageBlock]:
    cards = []
    for item, own in zip(alarm.items, found, strict=True):
        texts = [excerpt(k.replace("_", " "), v) for k, v in (own.texts if own else {}).items()]
        if own and own.reasoning and alarm.criterion:
            texts.append(excerpt("the judge's reasoning", own.reasoning))
        labels = {"judge": item.verdict, "raters": item.reference}
        said = "; ".join([str(item.day), *(f"{who}: {at}" for who, at in labels.items() if at)])
        cards.append(Card(item.id, said, tuple((each,) for each in texts), item.link))
    unfolded = _UNFOLDED if any(card.texts for card in cards) else len(cards)
    yield from cards[:unfolded]
    if rest := cards[unfolded:]:
        yield Section(f"{len(rest)} more", tuple(rest), folded=True)


def _scores_table(result: MonitorResult) -> Table:
    rows = tuple(
        (
            Cell(row.criterion),
            estimate_cell(row.baseline, _is_share(row), "none"),
            estimate_cell(row.latest, _is_share(row), "none") if row.baseline_end else Cell(""),
        )
        for row in result.results
    )
    return Table("", ("raw score", "first weeks", "last week"), rows).without_blanks()


def _reach(result: MonitorResult) -> Iterator[str]:
    """What each check without an alarm could have seen, or still needs; equal words only once."""
    alike: dict[tuple[str, str], list[Watch]] = {}
    for watch in result.watches:
        if watch.state != "alarm":
            state: str = "looks worse" if watch.looks_worse else watch.state
            alike.setdefault((state, watch.message), []).append(watch)
    for (state, message), watches in alike.items():
        criteria = list(dict.fromkeys(each.criterion for each in watches))
        is_all = len(criteria) == sum(len(each.criteria) for each in result.judges)
        kinds = dict.fromkeys(each.kind for each in watches)
        names = [_name(kind, [] if is_all else criteria, result) for kind in kinds]
        name = listed([names[0], *(each[:1].lower() + each[1:] for each in names[1:])])
        yield f"{name}, {'not tested' if state == 'off' else state}: {message}"


def _steps(alarms: Sequence[Alarm], result: MonitorResult) -> Iterator[Step | Detail[Step]]:
    """Each alarm's own step, and then the one restart that accepts them all."""
    several = len({each.kind for each in alarms}) > 1
    yield from dict.fromkeys(
        explained_step(
            f"{_NAMES[each.kind]}: {each.next_step}" if several else each.next_step,
            each.next_command,
        )
        for each in alarms
        if each.next_step
    )
    if alarms:
        latest = max(alarms, key=lambda each: each.until or each.since)
        is_withdrawn = any(each.kind == "agreement" for each in alarms)
        when = "Once the judge is certified again" if is_withdrawn else "If you accept the change"
        day = latest.until + timedelta(1) if latest.until else latest.since
        how = ":" if latest.restart_command else f' with since="{day}".'  # tables given in Python
        # Otherwise the broken days would become the first weeks.
        fixed = "Once you have fixed it, use --since with the day after the fix. "
        opening = "" if latest.until or is_withdrawn else fixed
        yield Step(f"{opening}{when}, start the series anew{how}", latest.restart_command)
    if result.next_command and result.next_command not in (each.next_command for each in alarms):
        yield explained_step("Next:", result.next_command)
    if result.blockers and not alarms:
        yield Step(CLEAR_BLOCKERS)
    elif not alarms and (lacking := next((w for w in result.watches if w.next_command), None)):
        yield Step(
            "To draw this week's labels on a sheet (`labels serve last` uses the page):",
            lacking.next_command,
        )
        if lacking.first_command:
            yield Detail(Step("On another machine, first run:", lacking.first_command))


def _notes(result: MonitorResult) -> Iterator[str | Detail[str]]:
    if result.n:
        span = f"{count(result.n, 'item')} from {result.first_day} to {result.last_day}"
        wrote = f" Rows written to {result.out}." if result.out else ""
        yield f"{span}; {result.judged:,} judged in this run.{wrote}"
    for note in (*result.notes, *cost_note(result.usage)):
        yield Detail(note, if_room=note)


def _charts(result: MonitorResult) -> Iterator[PageBlock]:
    for row in result.results:
        periods = (each for each in _past(result) if each.criterion == row.criterion)
        points = [Point.of(each, row) for each in periods if each.raw or each.corrected]
        points = [updated(each, raw_series=1, corrected_series=1) for each in points]
        alarms = [each for each in result.alarms if each.criterion in (None, row.criterion)]
        starts = [(each.kind, each.since) for each in alarms]
        baseline = row.baseline.value if row.baseline and row.baseline_end else None
        if points:
            yield series_chart(sorted(points, key=lambda each: each.time), (), starts, baseline)
