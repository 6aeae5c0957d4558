"""The alarms that need labels: `labels`, on the raters' score, and `agreement`, on the gate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Literal

import numpy as np
import pandas as pd

from judgekit.calibration.gate.bets import BET_ON, KAPPAS
from judgekit.calibration.outcome_codes import outcomes
from judgekit.certificates.evidence import withdraw
from judgekit.certificates.renewal import relabel_command
from judgekit.commands import spell
from judgekit.data.tidy.direction import require_direction
from judgekit.jobs.monitor.draws import WEEKLY_LABELS, drawn_under
from judgekit.jobs.monitor.label_bets import SCORE, Limit, gate_limits
from judgekit.jobs.monitor.label_estimates import POOLED_WEEKS, estimate, weekly_periods
from judgekit.jobs.monitor.result import Alarm, AlarmItem, Watch
from judgekit.jobs.monitor.series import Checked, Series
from judgekit.jobs.monitor.weekly_labels import LabelSeries, WeeklyLabels, check_draws_exist
from judgekit.jobs.score.inputs import ScoreInputs
from judgekit.jobs.score.release_gate import plan_gate
from judgekit.options import MonitorOptions, SampleOptions
from judgekit.report.text import measured, number, threshold
from judgekit.schema.base import updated
from judgekit.schema.certificate import Certificate
from judgekit.schema.dataset import Sources
from judgekit.schema.estimate import Estimate
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import count, listed
from judgekit.stats.detector import FALSE_ALARMS, NEVER

HORIZON_WEEKS = 8
_MOST_ITEMS = 10

Kind = Literal["labels", "agreement"]


@dataclass(frozen=True)
class _Breach:
    """A limit, and the draws over which the evidence against it built up."""

    limit: Limit
    labels: LabelSeries
    first: int
    last: int

    @property
    def rows(self) -> pd.DataFrame:
        """The sample from then on."""
        return self.labels.sample[self.labels.sample["draw"] >= self.first]


def check_label_options(options: MonitorOptions, inputs: ScoreInputs) -> None:
    """Refuse a `--min` or labels that cannot be tested, before a call is paid for."""
    check_draws_exist(options, inputs.dataset.rubric)
    names = {each.criterion.name for each in _floors(options, inputs)}
    require_direction(inputs.dataset.rubric, names, "--min", options.scale, inputs.fixed_words)


def check_labels(series: Series) -> Checked:
    """Withdraws the certificate of a judge that no longer meets its gate."""
    weekly, criteria = WeeklyLabels.gather(series), series.inputs.dataset.rubric.criteria
    floors = _floors(series.options, series.inputs)
    parts = [Checked(findings=weekly.findings)]
    for criterion in criteria:
        labels = weekly.on(criterion)
        own = [each for each in floors if each.criterion.name == criterion.name]
        parts += [_check_floors(series, labels, own), _check_gate(series, labels, len(criteria))]
        parts.append(Checked(periods=weekly_periods(labels, series.rows), findings=_gaps(labels)))
    return Checked(
        alarms=tuple(each for part in parts for each in part.alarms),
        watches=tuple(each for part in parts for each in part.watches),
        periods=tuple(each for part in parts for each in part.periods),
        findings=tuple({e.message: e for part in parts for e in part.findings}.values()),
    )


def _floors(options: MonitorOptions, inputs: ScoreInputs) -> list[Limit]:
    rubric = inputs.dataset.rubric
    return [
        Limit(rubric.criterion(name), SCORE, each.side, value, FALSE_ALARMS / each.checks, category)
        for (name, _), each in plan_gate(options.min or {}, rubric, [None], FALSE_ALARMS).items()
        for category, value in each.thresholds.items()
    ]


def _check_floors(series: Series, labels: LabelSeries, floors: Sequence[Limit]) -> Checked:
    name = labels.criterion.name
    if not floors:
        message = "Needs --min, such as --min score=0.8, and a few labels a week."
        return Checked(
            watches=(Watch(kind="labels", criterion=name, state="off", message=message),)
        )
    if (breach := _first_breach(labels, floors)) is None:
        return Checked(watches=(_calm("labels", series, labels, floors[0]),))
    limit, rows = breach.limit, breach.rows
    worth = np.append(limit.worth, [limit.value] * 3)
    sign = 1 if limit.side == "min" else -1
    bad = rows[sign * (worth[rows["outcome"]] - limit.value) < 0]
    missed = bad[sign * (worth[bad["verdict"]] - limit.value) > 0]
    blind = f" The judge missed {len(missed):,} of the {len(bad):,} that raters marked down."
    alarm = _alarm(
        "labels",
        series,
        breach,
        pd.concat([bad.drop(missed.index), missed]),
        blind if len(missed) else "",
        "Read the items that raters marked down, and find what changed in the product.",
    )
    return Checked((alarm,), (_raised(alarm),))


def _check_gate(series: Series, labels: LabelSeries, criteria: int) -> Checked:
    criterion, scorer = labels.criterion, series.inputs.of(labels.criterion.name)
    certificate, path = scorer.certificate, scorer.path
    assert certificate and path
    gate = certificate.gates[criterion.name]
    limits = gate_limits(criterion, gate, FALSE_ALARMS / criteria)
    unwatched = [name for name in (*(gate.min or {}), *(gate.max or {})) if name not in BET_ON]
    unwatched += ["slices"] if gate.slices else []
    message = f"Weekly labels do not test the gate's {listed(unwatched)}. `audit --human` does."
    findings = [Finding.note("gate_partly_watched", message)] if unwatched else []
    if not limits:
        watch = Watch(kind="agreement", criterion=criterion.name, state="off", message=message)
        return Checked(watches=(watch,))
    labels, breach = _standing_breach(labels, limits, certificate)
    if breach is None:
        watch = _calm("agreement", series, labels, limits[0])
        return Checked(watches=(watch,), findings=tuple(findings))
    rows = breach.rows
    is_wrong = (rows["verdict"] != rows["outcome"]) & (rows["outcome"] <= len(criterion.labels))
    recent = _recent_traffic(series)
    items = "recent items, in place of FILE" if recent.dataset == "FILE" else "recent items"
    alarm = _alarm(
        "agreement",
        series,
        breach,
        rows[is_wrong],
        " The certificate is withdrawn.",
        f"Read the disagreements, and fix the judge or its rubric. Then certify it on {items}:",
        relabel_command(certificate, path, scorer.runner, recent),
    )
    reason = f'the judge failed its gate on weekly labels of "{criterion.name}"'
    findings.append(withdraw(path, series.run, reason, changed=False, on_other_items=True))
    return Checked((alarm,), (_raised(alarm),), findings=tuple(findings))


def _standing_breach(
    labels: LabelSeries, limits: Sequence[Limit], certificate: Certificate
) -> tuple[LabelSeries, _Breach | None]:
    """The draws that speak of this certificate, and the alarm on them.

    An alarm on draws under an earlier validation has been answered by the present one, so the test
    starts again after those. This needs no record of the alarm, which CI would not have kept.
    """
    name, now = labels.criterion.name, drawn_under(certificate)
    draws = [d for d in labels.draws if d.certificates[name].fingerprint == now.fingerprint]
    while True:
        labels = labels if draws == labels.draws else replace(labels, draws=draws)
        breach = _first_breach(labels, limits)
        if breach is None or (then := draws[breach.last].certificates[name]) == now:
            return labels, breach
        draws = [each for each in draws[breach.last :] if each.certificates[name] != then]


def _first_breach(labels: LabelSeries, limits: Sequence[Limit]) -> _Breach | None:
    if labels.labelled.empty:
        return None
    draw = labels.steps["draw"].to_numpy()
    found = ((each, each.watch(labels.arrays)) for each in limits)
    breaches = (
        _Breach(limit, labels, int(draw[each.since]), int(draw[each.alarm]))
        for limit, each in found
        if each.alarm != NEVER
    )
    return min(breaches, key=lambda each: each.last, default=None)


def _alarm(
    kind: Kind,
    series: Series,
    breach: _Breach,
    shown: pd.DataFrame,
    remark: str,
    next_step: str,
    next_command: str | None = None,
) -> Alarm:
    limit, draws, sample = breach.limit, breach.labels.draws, breach.labels.sample
    since = draws[breach.first].start.date()
    before, after = (
        estimate(limit, r) for r in (sample[sample["draw"] < breach.first], breach.rows)
    )
    moved = "fell below" if limit.side == "min" else "rose above"
    subject = _subject(limit)
    message = (
        f"{subject[0].upper()}{subject[1:]} {moved} {threshold(limit.value, _is_share(limit))}"
    )
    if after:
        message += f": it is {_spelt(limit, after)}"
    message += f", and was {_spelt(limit, before)}." if before and after else "."
    return Alarm(
        kind=kind,
        criterion=limit.criterion.name,
        since=since,
        raised=draws[breach.last].until.date(),
        message=message + remark,
        before=before,
        after=after,
        items=tuple(_items(series, limit, shown[::-1][:_MOST_ITEMS])),
        next_step=next_step,
        next_command=next_command,
    )


def _items(series: Series, limit: Limit, shown: pd.DataFrame) -> Iterator[AlarmItem]:
    rows, names = series.rows.filter(["id", "link"]), outcomes(limit.criterion)
    rows = rows[rows["id"].isin(shown["id"])].dropna()
    links = dict(zip(rows["id"], rows["link"], strict=True)) if "link" in rows else {}
    for id_, time, verdict, outcome in shown[["id", "time", "verdict", "outcome"]].to_numpy():
        yield AlarmItem(
            id=id_,
            day=time.date(),
            verdict=names[verdict],
            reference=names[outcome],
            link=links.get(id_),
        )


def _raised(alarm: Alarm) -> Watch:
    return Watch(kind=alarm.kind, criterion=alarm.criterion, state="alarm", message=alarm.message)


def _calm(kind: Kind, series: Series, labels: LabelSeries, limit: Limit) -> Watch:
    """What the labels say, and what they could have seen at their recent pace."""
    watch = Watch(kind=kind, criterion=limit.criterion.name, state="off", message="")
    if labels.labelled.empty:
        if labels.draws:
            message = "The drawn items have no labels yet. Give a filled sheet with --human."
            return updated(watch, message=message)
        of_min = " --min is about them, and not about the raw score." if kind == "labels" else ""
        return _without_labels(watch, series, f"Needs a few labels a week.{of_min}")
    days, last_day = labels.labelled["time"].dt.date, _last_day(series)
    # The latest week's labels are usually still to come.
    last_day = max(days.max(), last_day - timedelta(weeks=1))
    start = last_day - timedelta(weeks=POOLED_WEEKS)
    if not (recent := int((days > start).sum())):
        message = f"The last labels are of {days.max()}, and say nothing of today."
        return _without_labels(watch, series, message)
    weeks = np.clip(((last_day - days.min()).days + 1) / 7, 1, POOLED_WEEKS)
    pace = max(round(recent / weeks), 1)
    gap = float(limit.detectable(labels.arrays, pace, HORIZON_WEEKS))
    level = limit.value - gap if limit.side == "min" else limit.value + gap
    lowest, highest = limit.criterion.ends if limit.metric == SCORE else (0, 1)
    is_seen = lowest < level < highest
    found = estimate(limit, labels.sample[labels.sample["time"].dt.date > start])
    subject = _subject(limit)
    state = f"{subject[0].upper()}{subject[1:]} is {_spelt(limit, found)} lately" if found else ""
    state += f", against {threshold(limit.value, _is_share(limit))}. " if found else ""
    shown = number(level, _is_share(limit), against=limit.value)
    reach = (
        f"{'a fall' if limit.side == 'min' else 'a rise'} to {shown} "
        "has about an even chance of an alarm"
        if is_seen
        else "hardly any change would raise an alarm"
    )
    message = f"{state}At {count(pace, 'label')} a week, {reach} within {HORIZON_WEEKS} weeks."
    is_beyond = found is not None and (found.value - limit.value) * (level - limit.value) > 0
    detectable = gap if is_seen else None
    return updated(
        watch, state="calm", message=message, detectable=detectable, looks_worse=is_beyond
    )


def _without_labels(watch: Watch, series: Series, why: str) -> Watch:
    """A draw needs a run with texts on the same machine, and this may be read far from CI's."""
    if series.inputs.dataset.items.empty:
        return updated(watch, message=f"{why} To draw them, give the latest traces as TRAFFIC too.")
    return updated(
        watch,
        message=why,
        next_command=spell(SampleOptions("last", n=WEEKLY_LABELS)),
        first_command=spell(replace(series.options, human=None, write_back=False)),
    )


def _gaps(labels: LabelSeries) -> tuple[Finding, ...]:
    if not labels.draws or not (skipped := labels.passed_over):
        return ()
    message = (
        f"Raters passed over {count(skipped, 'drawn item')}. Each counts as good, which blunts "
        "the alarms, and labels after three in a row do not count. Label them, if need be as "
        "insufficient or ambiguous."
    )
    return (Finding.warning("draws_left_blank", message, items=skipped),)


def _recent_traffic(series: Series) -> Sources:
    files = [each.path for each in series.inputs.dataset.files if each.role != "verdicts"]
    named = series.options.sources
    table = (files[0] if len(files) == 1 else None) or "FILE"
    return Sources(table, verdicts=named.verdicts, columns=named.columns, encoding=named.encoding)


def _last_day(series: Series) -> date:
    day: date = series.rows["timestamp"].iloc[-1].date()
    return day


def _subject(limit: Limit) -> str:
    if limit.metric != SCORE:
        return f"the judge's {limit.metric.replace('_', ' ')}"
    return f'the raters\' share of "{limit.category}"' if limit.category else "the raters' score"


def _is_share(limit: Limit) -> bool:
    return (
        limit.criterion.kind != "ordinal" if limit.metric == SCORE else limit.metric not in KAPPAS
    )


def _spelt(limit: Limit, found: Estimate) -> str:
    return measured(found, _is_share(limit), against=limit.value)
