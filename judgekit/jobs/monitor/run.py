"""`monitor`: judge the traffic that is new, join it to the earlier rows, and test the series."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import pandas as pd

from judgekit.calibration.item_cards import cut_text
from judgekit.calibration.outcome_codes import take
from judgekit.commands import spell
from judgekit.data.tidy.direction import require_direction
from judgekit.data.window import window_of
from judgekit.jobs.judges import open_session
from judgekit.jobs.monitor.coverage import about_days, about_other_judges
from judgekit.jobs.monitor.draws import POOL_TIME
from judgekit.jobs.monitor.inputs import Traffic, check_out, check_since, read_since, read_traffic
from judgekit.jobs.monitor.label_alarms import check_label_options, check_labels
from judgekit.jobs.monitor.new_items import NewItems, find_new_items
from judgekit.jobs.monitor.onto_traces import write_onto_traces
from judgekit.jobs.monitor.result import Alarm, MonitorResult
from judgekit.jobs.monitor.row_files import as_text, write_rows
from judgekit.jobs.monitor.rows import (
    are_own,
    in_order,
    is_in,
    is_since,
    joined,
    new_rows,
    once_each,
    once_for_each_judge,
)
from judgekit.jobs.monitor.sample import in_sample
from judgekit.jobs.monitor.score_alarm import check_scores, has_score
from judgekit.jobs.monitor.series import Series
from judgekit.jobs.monitor.traffic import check_traffic
from judgekit.jobs.run_writer import RunWriter
from judgekit.jobs.score.calls import ScorerCalls, judge_works, preview_works, usage_of
from judgekit.jobs.score.failed_traces import answered
from judgekit.jobs.score.findings import about
from judgekit.jobs.score.inputs import ScoreInputs
from judgekit.jobs.score.run import described, why_unseen
from judgekit.jobs.write_back import check_write_back
from judgekit.options import MonitorOptions, several
from judgekit.schema.assessment import ItemCard
from judgekit.schema.base import now, updated
from judgekit.schema.calling import Delivery
from judgekit.schema.dataset import names_traces
from judgekit.schema.findings import Finding
from judgekit.schema.tables import TEXT_COLUMNS
from judgekit.store.files import would_overwrite


def monitor(options: MonitorOptions) -> MonitorResult:
    since, traffic = read_since(options), read_traffic(options)
    inputs, dataset = traffic.inputs, traffic.inputs.dataset
    result = MonitorResult(
        run=None,
        decision="learning",
        dataset=dataset.name,
        judges=tuple(map(described, inputs.scorers)),
        since=since,
        by=options.slices,
    )
    if invalid := [each for each in result.judges if each.reason]:
        reason = " ".join(str(each.reason) for each in invalid)
        remedy = next(filter(None, (each.next_command for each in invalid)), None)
        result = updated(result, decision="refused", reason=reason, next_command=remedy)
        return result if options.dry_run else _finish(_start(options, traffic), result, inputs)
    scored = [each.name for each in dataset.rubric.criteria if has_score(each)]
    require_direction(dataset.rubric, scored, "An alarm", options.scale, inputs.fixed_words)
    check_label_options(options, inputs)
    check_since(since, traffic)
    check_out(options, traffic)
    check_write_back(options.write_back and not dataset.items.empty, dataset)
    is_own = are_own(traffic.rows, inputs)
    own, others = take(traffic.rows, is_own), take(traffic.rows, ~is_own)
    new = find_new_items(options, traffic, own, since)
    result = result.with_findings(*dataset.findings, *traffic.findings, *new.findings)

    with open_session(options, dataset, options.dry_run) as session:
        for ((scorer, items),) in new.works:
            scorer.runner.check(answered(items), session.on(scorer.dataset))
        if options.dry_run:
            previews = tuple(preview_works(new.works, session))
            return updated(result, decision="dry-run", previews=previews, judged=new.size)
        writer, damaged = _start(options, traffic), list[Finding]()
        judged = judge_works(new.works, session, damaged)
    if uncovered := next((each for each in judged if each.unseen), None):
        why = why_unseen(uncovered, options)
        judges = [
            updated(judge, **why) if scorer is uncovered.scorer else judge
            for judge, scorer in zip(result.judges, inputs.scorers, strict=True)
        ]
        del why["unseen_models"]
        result = updated(result, decision="refused", judges=tuple(judges), **why)
        return _finish(writer, result, inputs)  # no verdict is kept, though the cache has them

    fresh = _fresh_rows(new, judged)
    own = once_each(joined([new.earlier, fresh]))
    kept = own
    if options.write_back and not dataset.items.empty:
        account, kept = write_onto_traces(own, inputs, judged)
        result = result.with_findings(account)
    for each in judged:
        result = result.with_findings(*about(each.scorer, inputs, each.findings()))
    with ThreadPoolExecutor(1) as disk:  # a year's rows take as long to write as to test
        saved = disk.submit(_save, others, kept, options.out, traffic)
        series = _series(options, inputs, own, since, writer.run.id)
        writer.run.write_rows("scores", [as_text(_to_draw_from(series.rows, traffic))])
        result = result.with_findings(*damaged, *about_other_judges(others, series))
        result = _conclude(result, series, fresh, judged)
    result = updated(result, judged=new.size, out=saved.result())
    writer.run.write_cards(list(_cards(result.alarms, inputs, judged)), "failing")
    return _finish(writer, result, inputs, judged)


def _save(
    others: pd.DataFrame, own: pd.DataFrame, out: str | Path | None, traffic: Traffic
) -> str | None:
    if out is None:
        return None
    files = [file.path for file in traffic.row_files]
    held = traffic.rows if len(files) == 1 and would_overwrite(Path(out), files) else None
    write_rows(in_order(joined([once_for_each_judge(others), own])), Path(out), held)
    return str(out)


def _series(
    options: MonitorOptions, inputs: ScoreInputs, own: pd.DataFrame, since: date | None, run: str
) -> Series:
    rows, until = take(own, is_since(own, since)), window_of(options.sources).until
    rows = take(rows, (rows["timestamp"] < until).to_numpy()) if until else rows
    rows = take(rows, in_sample(rows, options.sample, options.seed))
    return Series(options, inputs, rows, since, min(until or now(), now()).date(), run)


def _to_draw_from(rows: pd.DataFrame, traffic: Traffic) -> pd.DataFrame:
    """The rows whose texts `labels sample` can read again: a platform has the whole last week's."""
    at_hand = is_in(rows["id"], traffic.inputs.dataset.items["id"])
    if any(names_traces(file.path) for file in traffic.inputs.dataset.files):
        times = rows["timestamp"]
        at_hand |= (times > times[times <= now()].max() - POOL_TIME).to_numpy()
    return take(rows, at_hand)


def _fresh_rows(new: NewItems, judged: Sequence[ScorerCalls]) -> pd.DataFrame:
    pairs = zip(new.facts, judged, strict=True)
    return joined([new_rows(facts, each.parts[0].calls, each.scorer) for facts, each in pairs])


def _conclude(
    result: MonitorResult, series: Series, fresh: pd.DataFrame, judged: Sequence[ScorerCalls]
) -> MonitorResult:
    unfinished = [each for each in judged if each.incomplete]
    asked_again = [name for each in unfinished for name in each.scorer.criteria]
    failed = fresh[(fresh["status"] == "error") & fresh["criterion"].isin(asked_again)]
    of_scores, scores = check_scores(series, failed)
    baseline_end = min(filter(None, (each.baseline_end for each in scores)), default=None)
    checks = [of_scores, check_labels(series), check_traffic(series, baseline_end)]
    alarms = tuple(_with_restart(one, series) for each in checks for one in each.alarms)
    watches = tuple(watch for each in checks for watch in each.watches)
    # The other alarms add to the raw score's, and stand in for it only where there is none.
    leading = [one for one in watches if one.kind == "score" and one.state != "off"]
    states = {one.state for one in leading or watches}
    decision = "stable" if states & {"calm"} and "learning" not in states else "learning"
    reason = " ".join(dict.fromkeys(str(each.incomplete) for each in unfinished)) or None
    times, findings = series.rows["timestamp"], (f for each in checks for f in each.findings)
    result = result.with_findings(*about_days(series, now().date()), *findings)
    return updated(
        result,
        decision="alarm" if alarms else "incomplete" if reason or result.blockers else decision,
        reason=reason,
        alarms=alarms,
        watches=watches,
        results=tuple(scores),
        periods=tuple(period for each in checks for period in each.periods),
        first_day=times.iloc[0].date() if len(times) else None,
        last_day=times.iloc[-1].date() if len(times) else None,
        n=int(max(series.rows["criterion"].value_counts(), default=0)),
        usage=usage_of(judged) if judged else None,
    )


def _with_restart(alarm: Alarm, series: Series) -> Alarm:
    """The bad days of a fall that is over would be a poor baseline, so the series skips them."""
    if alarm.kind == "agreement":  # only a new validation clears it
        return alarm
    # A floor stays where it is, so the labels that fell below it must be left behind.
    last_bad = series.rows["timestamp"].iloc[-1].date() if alarm.kind == "labels" else alarm.until
    day = last_bad + timedelta(1) if last_bad else alarm.since
    options, given = series.options, several(series.options.traffic)
    # A platform gives only the traces from that day on, so the rows must bring the earlier ones.
    if options.out and str(options.out) not in map(str, given):
        given.append(options.out)
    command = spell(replace(options, traffic=given, since=day.isoformat()))
    return updated(alarm, restart_command=command)


def _cards(
    alarms: Sequence[Alarm], inputs: ScoreInputs, judged: Sequence[ScorerCalls]
) -> Iterator[ItemCard]:
    """The alarms' items, with whatever text and reasoning this run had of them."""
    if not (ids := [item.id for alarm in alarms for item in alarm.items]):
        return
    items, rubric = inputs.dataset.items, inputs.dataset.rubric
    names = list(dict.fromkeys([*TEXT_COLUMNS, *rubric.show]))
    texts = items[items["id"].isin(ids)].set_index("id").filter(names).to_dict("index")
    told: dict[tuple[str, str], str] = {}
    for calls in (each.parts[0].calls for each in judged):
        shown = calls[calls["id"].isin(ids)].reindex(columns=["id", "criterion", "reasoning"])
        told |= {(id_, name): why for id_, name, why in shown.dropna().to_numpy()}
    for alarm in alarms:
        name = alarm.criterion or rubric.names[0]
        for item in alarm.items:
            own = texts.get(item.id, {}).items()
            yield ItemCard(
                id=item.id,
                judge=inputs.of(name).runner.title,
                criterion=name,
                reference=item.reference or "",
                verdict=item.verdict or "",
                texts={str(key): cut_text(text) for key, text in own if isinstance(text, str)},
                reasoning=told.get((item.id, name)),
                link=item.link,
            )


def _start(options: MonitorOptions, traffic: Traffic) -> RunWriter:
    dataset = traffic.inputs.dataset
    dataset = replace(dataset, files=(*dataset.files, *traffic.row_files))
    instruments = [each.runner.instrument for each in traffic.inputs.scorers]
    return RunWriter.start(options, dataset, instruments, options.certificates)


def _finish(
    writer: RunWriter,
    result: MonitorResult,
    inputs: ScoreInputs,
    judged: Sequence[ScorerCalls] = (),
) -> MonitorResult:
    result = updated(result, run=writer.run.id)
    parts = {each.scorer.path: each.parts[0] for each in judged}
    deliveries = [parts[s.path].delivery if s.path in parts else Delivery() for s in inputs.scorers]
    writer.keep_members(list(parts.values()))
    writer.finish(result, [part.calls for part in parts.values()], deliveries)
    return result
