"""The alarm `score`: the judge's raw score fell below that of the first weeks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from math import ceil
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from judgekit.calibration.outcome_codes import hash_ids, outcomes, status_code, take, tally
from judgekit.jobs.monitor.daily_bet import (
    BASELINE_DAYS,
    WEEK,
    Baseline,
    Fall,
    baseline_end,
    bounds,
    clearest_step,
    detectable_drop,
    find_fall,
    mean,
)
from judgekit.jobs.monitor.result import Alarm, AlarmItem, AlarmSlice, Watch, WatchedScore
from judgekit.jobs.monitor.rows import EPOCH, codes_of, days_of, is_in
from judgekit.jobs.monitor.series import Checked, Series
from judgekit.jobs.score.inputs import Scorer
from judgekit.jobs.score.releases.comparison import SLICE_PREFIX
from judgekit.report.text import measured
from judgekit.schema.base import updated
from judgekit.schema.estimate import Estimate
from judgekit.schema.findings import Finding
from judgekit.schema.period import Period
from judgekit.schema.phrases import count
from judgekit.schema.rubric import Criterion
from judgekit.stats.bootstrap import Bools, Floats, Ints
from judgekit.stats.detector import FALSE_ALARMS

_MOST_ITEMS, _MOST_SLICES, _FEW = 10, 3, 20
_HANDFUL = 5
_UNEVEN, _BLIND = 10, 0.2
"""First weeks with more than this dispersion are no baseline if they would miss such a drop."""
_PASS_OR_FAIL = np.array([0.0, 1.0])


def has_score(criterion: Criterion) -> bool:
    """Categories and pairs have no good end to fall from."""
    return criterion.direction is not None


@dataclass(frozen=True)
class _Days:
    """One criterion's rows, and their counts on each day that has any."""

    criterion: Criterion
    rows: pd.DataFrame
    codes: Ints
    places: Ints
    """Each row's day, as a place in the next two."""
    dates: list[date]
    counts: Ints
    worth: Floats

    @classmethod
    def of(cls, rows: pd.DataFrame, criterion: Criterion) -> Self:
        rows = take(rows, (rows["criterion"] == criterion.name).to_numpy())
        codes, (places, days) = codes_of(rows, criterion), pd.factorize(days_of(rows))
        counts = tally(places, codes, (len(days), len(outcomes(criterion))))
        lowest, highest = criterion.ends
        worth = (np.array(criterion.merits) - lowest) / (highest - lowest)
        dates = [EPOCH + timedelta(int(day)) for day in days]
        return cls(criterion, rows, codes, places, dates, counts, worth)

    @property
    def verdicts(self) -> Ints:
        return self.counts[:, : len(self.worth)]

    def score(self, verdicts: Ints, dispersion: float = 1.0) -> Estimate | None:
        """Of these counts together, on the scale as people read it."""
        totals = np.atleast_2d(verdicts).sum(axis=0)
        if not totals.any():
            return None
        lowest, highest = self.criterion.ends
        figures = (mean(totals, self.worth), *bounds(totals, self.worth, dispersion))
        value, low, high = (lowest + each * (highest - lowest) for each in figures)
        return self.criterion.natural(Estimate(value=value, low=low, high=high, n=totals.sum()))


def check_scores(series: Series, failed: pd.DataFrame) -> tuple[Checked, list[WatchedScore]]:
    """`failed` has the rows of this run's failed calls, which the same command will ask again."""
    criteria = series.inputs.dataset.rubric.criteria
    alpha = FALSE_ALARMS / max(sum(map(has_score, criteria)), 1)
    alarms, watches, scores, periods, findings = [], [], [], list[Period](), list[Finding]()
    for criterion in criteria:
        if not has_score(criterion):
            message = "Its scale has no good end, so there is no score that could fall."
            watches.append(
                Watch(kind="score", criterion=criterion.name, state="off", message=message)
            )
            continue
        days = _Days.of(series.rows, criterion)
        # Today is half a day, and one whose hours may be unlike the others.
        whole = np.array([day < series.today for day in days.dates], dtype=bool)
        if strays := _leading_strays(days):
            whole[:strays] = False
            message = f"The first weeks start on {days.dates[strays]}: earlier days have few items."
            findings.append(updated(Finding.note("stray_days", message), criterion=criterion.name))
        verdicts, unanswered = days.verdicts * whole[:, None], _unanswered(days, failed) * whole
        start = baseline_end(verdicts)
        baseline = None if start is None else Baseline.of(verdicts[:start], days.worth)
        fall = find_fall(verdicts, unanswered, days.worth, alpha)
        if fall and start:
            end = min(start, fall.since)
            alarms.append(_alarm(days, verdicts, end, fall, series.options.slices))
        scores.append(_summary(days, verdicts, start, baseline.dispersion if baseline else 1.0))
        watch = _watch(days, verdicts, baseline, alpha, fall is not None)
        watches.append(_with_doubt(watch, scores[-1]) if watch.state == "calm" else watch)
        periods += _periods(days)
        findings += _lately_unanswered(days, series.inputs.of(criterion.name))
    return Checked(tuple(alarms), tuple(watches), tuple(periods), tuple(findings)), scores


def _unanswered(days: _Days, failed: pd.DataFrame) -> Ints:
    is_unanswered = days.codes >= len(days.worth)
    rows, ids = np.flatnonzero(is_unanswered), take(days.rows[["id"]], is_unanswered)["id"]
    pending = is_in(ids, failed["id"])
    pending &= days.codes[rows] == status_code("error", days.criterion)
    return np.bincount(days.places[rows[~pending]], minlength=len(days.dates))


def _leading_strays(days: _Days) -> int:
    """The days before the traffic began: each with a handful of items, where it has many."""
    sizes = days.counts.sum(axis=1)
    if not len(sizes):
        return 0
    usual = sizes @ sizes / sizes.sum()
    return int((sizes >= min(_HANDFUL, usual / 10)).argmax())


def _periods(days: _Days) -> Iterator[Period]:
    for day, counts, verdicts in zip(days.dates, days.counts, days.verdicts, strict=True):
        yield Period(
            criterion=days.criterion.name, start=day, n=counts.sum(), raw=days.score(verdicts)
        )


def _lately_unanswered(days: _Days, scorer: Scorer) -> Iterator[Finding]:
    """Days without verdicts never end the first weeks, so no alarm would come of them."""
    name, total = days.criterion.name, int(days.counts[-WEEK:].sum())
    if not (left := total - int(days.verdicts[-WEEK:].sum())):
        return
    message = f"Of the {total:,} items since {days.dates[-WEEK:][0]}, {left:,} have no verdict."
    kind = Finding.warning if left > total / 10 else Finding.note
    abstained = days.counts[-WEEK:, status_code("insufficient", days.criterion)].sum()
    is_most = (
        left == total
        or left > total * max(0.5, scorer.unanswered_cap(name))
        or left - abstained > total * max(0.5, scorer.blank_cap(name))
    )
    if left >= _HANDFUL and is_most:
        message += " Look for blank outputs or failed calls, and give that traffic again."
        kind = Finding.blocker
    yield updated(kind("unanswered", message, items=left), criterion=name)


def _summary(days: _Days, verdicts: Ints, start: int | None, dispersion: float) -> WatchedScore:
    criterion, answered = days.criterion, verdicts.sum(axis=1) > 0
    return WatchedScore(
        criterion=criterion.name,
        measure="pass rate" if criterion.kind == "binary" else "mean score",
        direction=criterion.better,
        lowest=criterion.ends[0],
        highest=criterion.ends[1],
        baseline=days.score(verdicts[:start], dispersion),
        baseline_days=answered[:start].sum(),
        baseline_end=days.dates[start - 1] + timedelta(1) if start else None,
        latest=days.score(verdicts[answered][-WEEK:], dispersion),
    )


def _watch(
    days: _Days, verdicts: Ints, baseline: Baseline | None, alpha: float, is_alarm: bool
) -> Watch:
    watch = {"kind": "score", "criterion": days.criterion.name}
    answered = np.flatnonzero(verdicts.any(axis=1))
    if baseline is None:
        message = (
            f"{len(answered)} of the first {BASELINE_DAYS} whole days have verdicts. Later days "
            "will be compared with them; until then no fall can be seen."
        )
        return Watch(**watch, state="learning", message=message)
    last = days.dates[answered[-1]]
    sizes = [verdicts[at].sum() for at in answered if (last - days.dates[at]).days < WEEK]
    drop = detectable_drop(baseline, np.array(sizes), alpha)
    week = f"a week of {count(int(sum(sizes)), 'verdict')}, like the last"
    message = f"In {week}, not even a collapse would show. Judge more items."
    if baseline.dispersion > _UNEVEN and (drop is None or drop > _BLIND):
        step = clearest_step(verdicts[: baseline_end(verdicts)], days.worth)
        drop, message = (
            None,
            "The first weeks vary too much for a fall to show. Start the series anew where the "
            f"score has settled, as with --since {days.dates[step.day]}.",
        )
    if drop is not None:
        lowest, highest = days.criterion.ends
        drop *= highest - lowest
        size = f"{ceil(drop * 1000) / 10:g} points" if days.criterion.kind == "binary" else None
        change = "rise" if days.criterion.better == "lower" else "drop"
        message = (
            f"A {change} of {size or f'{ceil(drop * 100) / 100:g}'} has an even chance of an "
            f"alarm in {week}. Smaller ones take longer."
        )
    is_tested = drop is not None and len(answered) > BASELINE_DAYS
    state = "alarm" if is_alarm else "calm" if is_tested else "learning"
    return Watch(**watch, state=state, message=message, detectable=drop)


def _with_doubt(watch: Watch, score: WatchedScore) -> Watch:
    """Where the last week lies wholly on the bad side of the first weeks' score."""
    then, lately = score.baseline, score.latest
    assert then and lately
    if lately.low > then.value if score.direction == "lower" else lately.high < then.value:
        message = "It may be a few bad days. If it goes on, it raises an alarm."
        return updated(watch, looks_worse=True, message=message)
    return watch


def _alarm(days: _Days, verdicts: Ints, start: int, fall: Fall, by: Sequence[str]) -> Alarm:
    criterion, since = days.criterion, days.dates[fall.since]
    baseline = Baseline.of(verdicts[:start], days.worth)
    whole = verdicts.sum(axis=1) == days.verdicts.sum(axis=1)
    early = (days.places < start) & whole[days.places]
    late = (days.places >= fall.since) & (days.places < fall.end) & whole[days.places]
    before = days.score(verdicts[:start], baseline.dispersion)
    after = days.score(verdicts[fall.since : fall.end], baseline.dispersion)
    unanswered = days.codes >= len(days.worth)
    where: tuple[AlarmSlice, ...] = ()
    if fall.is_hidden:
        then, now = (_share(unanswered[rows]) for rows in (early, late))
        message = (
            f"The share of items without a verdict rose from {then} to {now}, which could hide a "
            "fall in the score."
        )
        step = (
            "Read these items, whose outputs may be blank. If their calls failed or their answers "
            "came late, give their traffic again, and they are judged again."
        )
        shown = late & unanswered
    else:
        assert before and after
        verb = "rose" if criterion.better == "lower" else "fell"
        then, now = (measured(each, criterion.kind == "binary") for each in (before, after))
        message = f"The raw score {verb} from {then} to {now}."
        step = "Read these items, and look for what changed on that day: release, inputs or judge."
        where = _where(days, early & ~unanswered, late & ~unanswered, baseline.dispersion, by)
        shown = late & ~unanswered & (days.worth.take(days.codes, mode="clip") < 1)
        if where:
            worst = days.rows[SLICE_PREFIX + where[0].column] == where[0].value
            shown &= worst.to_numpy()
    return Alarm(
        kind="score",
        criterion=criterion.name,
        since=since,
        raised=days.dates[fall.raised],
        until=days.dates[fall.end - 1] if fall.end < len(verdicts) else None,
        message=message,
        before=before,
        after=after,
        where=where,
        items=tuple(_items(days, shown)),
        next_step=step,
    )


def _share(hits: Bools) -> str:
    totals = np.bincount(hits, minlength=2)
    low, high = bounds(totals, _PASS_OR_FAIL)
    return measured(Estimate(value=hits.mean(), low=low, high=high, n=len(hits)), True)


def _items(days: _Days, shown: Bools) -> Iterator[AlarmItem]:
    """The latest days' worst, by lot among equals."""
    if not shown.any():
        return
    shown = shown & (days.places >= days.places[shown][-_MOST_ITEMS:][0])
    rows, codes, places = take(days.rows, shown), days.codes[shown], days.places[shown]
    order = np.lexsort((hash_ids(rows["id"]), -places, days.worth.take(codes, mode="clip")))
    for at in order[:_MOST_ITEMS]:
        link = rows["link"].iloc[at] if "link" in rows else None
        yield AlarmItem(
            id=rows["id"].iloc[at],
            day=days.dates[places[at]],
            verdict=outcomes(days.criterion)[codes[at]],
            link=link if isinstance(link, str) else None,
        )


def _where(
    days: _Days, early: Bools, late: Bools, dispersion: float, by: Sequence[str]
) -> tuple[AlarmSlice, ...]:
    """The slices that fell by more than the rest did, beyond what noise would explain."""
    tested: list[tuple[float, str, str, Ints, Ints]] = []
    for name in days.rows.columns:
        column = name.removeprefix(SLICE_PREFIX)
        if column == name or (by and column not in by):
            continue
        values = days.rows[name].cat.categories
        numbers = days.rows[name].cat.codes.to_numpy().astype(np.int64) + 1
        shape = (len(values) + 1, len(days.worth))
        before, after = (tally(numbers[rows], days.codes[rows], shape) for rows in (early, late))
        for at, value in enumerate(values, 1):
            if _FEW <= after[at].sum() <= after.sum() - _FEW:
                excess = _excess_fall(before, after, at, days.worth) / np.sqrt(dispersion)
                tested.append((excess, column, value, before[at], after[at]))
    bar = -ndtri(FALSE_ALARMS / max(len(tested), 1))
    found = sorted((one for one in tested if one[0] > bar), key=lambda one: (-one[0], *one[1:3]))
    return tuple(
        AlarmSlice(
            column=column,
            value=value,
            before=days.score(then, dispersion),
            after=days.score(now, dispersion),
        )
        for _, column, value, then, now in found[:_MOST_SLICES]
    )


def _excess_fall(before: Ints, after: Ints, at: int, worth: Floats) -> float:
    """In standard errors. A slice that is new is compared only with the rest."""
    parts = [(-1, after[at]), (1, after.sum(axis=0) - after[at])]
    if _FEW <= before[at].sum() <= before.sum() - _FEW:
        parts += [(1, before[at]), (-1, before.sum(axis=0) - before[at])]
    gap = sum(sign * mean(totals, worth) for sign, totals in parts)
    errors = [np.ptp(bounds(totals, worth)) / (2 * 1.96) for _, totals in parts]
    return float(gap / np.linalg.norm(errors))
