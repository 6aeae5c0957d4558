"""The raw score is held against its first weeks."""

import json
import shlex
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import judgekit
from benchmarks.evidence import monitoring
from judgekit.jobs.monitor.daily_bet import Baseline, detectable_drop, find_fall
from judgekit.schema.rubric import Rubric
from tests.support.monitoring import FIRST, certify, codes, day, traffic, validate, watch

CALM = [0.9] * 30
WORTH = np.array([0.0, 1.0])


@pytest.fixture
def certified():
    return certify()


def counts(rates, size):
    passes = np.round(np.asarray(rates) * size).astype(int)
    return np.column_stack([size - passes, passes])


def test_it_learns_for_28_days_with_verdicts(certified):
    learning = watch(traffic([0.9] * 20), traffic([0.2] * 7, first=40))
    assert (learning.decision, learning.exit_code, learning.alarms) == ("learning", 0, ())
    assert "27 of the first 28" in learning.watches[0].message and "gaps" in codes(learning)
    assert watch(traffic(CALM[:28], 20)).decision == "learning"
    calm = watch(traffic(CALM))
    assert f"Nothing is known of the days after {day(29)}" in str(calm)
    assert (calm.decision, calm.exit_code, calm.results[0].baseline_end) == ("stable", 0, day(28))
    exact = binomtest(90, 100).proportion_ci()
    assert (calm.periods[0].raw.low, calm.periods[0].raw.high) == pytest.approx(exact)


def test_an_alarm_says_since_when_how_much_where_and_which(certified, cli):
    table = traffic([0.9] * 40).assign(input="private words")
    table["topic"] = np.tile(["billing", "login"], 2000)
    table["link"] = "https://traces.example/" + table["id"]
    broken = (table.index >= 3400) & (table["topic"] == "billing") & (table.index % 100 < 40)
    table.loc[broken, "judge"] = "fail"
    table.to_csv("may.csv", index=False)
    ran = cli("monitor", "may.csv", "--certificate", certified, "--out", "rows.csv", "--json")
    (alarm,) = json.loads(ran.out)["alarms"]
    assert (ran.code, alarm["kind"], alarm["since"]) == (1, "score", str(day(34)))
    assert (alarm["before"]["value"], alarm["after"]["value"]) == pytest.approx((0.9, 0.7))
    assert [(one["value"], one["after"]["value"]) for one in alarm["where"]] == [("billing", 0.5)]
    shown = table.set_index("id").loc[[item["id"] for item in alarm["items"]]]
    assert {*shown["topic"]} == {"billing"} and {*shown["judge"]} == {"fail"}
    assert [item["link"] for item in alarm["items"]] == [*shown["link"]]
    assert "billing" not in judgekit.load_run().markdown()

    assert "alarm" in cli("runs", "list").out and cli("runs", "report").code == 0
    gone = alarm["items"][0]["id"]
    assert cli("runs", "forget", "--item", gone).code == 0
    assert f'"{gone}"' not in cli("runs", "show", "--json").out

    accepted = cli(*shlex.split(alarm["restart_command"])[1:], "--json")
    assert (accepted.code, json.loads(accepted.out)["first_day"]) == (0, str(day(34)))


def test_a_fall_that_is_over_is_skipped_by_the_restart(certified):
    traffic([*CALM, 0.5, 0.5, *[0.9] * 8]).to_csv("may.csv", index=False)
    (alarm,) = watch("may.csv").alarms
    assert (alarm.since, alarm.until, alarm.after.value) == (day(30), day(31), 0.5)
    assert f"--since {day(32)}" in alarm.restart_command


def test_a_start_that_moves_with_the_clock_is_refused(certified):
    with pytest.raises(judgekit.InputError, match="same day in every run"):
        watch(traffic(CALM), since="7d")


def test_where_lower_is_better_a_rise_is_the_alarm():
    certify(("1", "2", "3", "4", "5"), scale="1-5,better=lower")
    assert watch(traffic([*CALM, 1, 1, 1], labels=("4", "1"))).decision == "stable"
    (alarm,) = watch(traffic([*CALM, 0.6, 0.6], labels=("4", "1"))).alarms
    assert (alarm.before.value, alarm.after.value) == pytest.approx((1.3, 2.2))


def test_an_unknown_good_end_is_refused():
    certify(("no", "yes"))
    with pytest.raises(judgekit.InputError, match="which end"):
        watch(traffic(CALM, labels=("no", "yes")))


def test_criteria_share_the_false_alarms():
    both = [validate(criterion=name, name=f"{name}.json") for name in ("tone", "facts")]
    tone = traffic(CALM).assign(criterion="tone")
    alone = watch(tone, certificate=both[0], out="rows.csv")
    facts = traffic([*CALM[:28], 0.4, 0.4]).assign(criterion="facts")
    shared = watch("rows.csv", pd.concat([tone, facts]), certificate=both)
    assert [alarm.criterion for alarm in shared.alarms] == ["facts"]
    assert shared.watches[0].detectable > alone.watches[0].detectable

    both = [both[0], validate(criterion="facts", name="new.json", judge="recorded/new")]
    watch("rows.csv", facts[:100], certificate="facts.json", out="rows.csv")
    assert "other_judge" in codes(watch("rows.csv", certificate=both))


@pytest.mark.parametrize("status", ["insufficient", "error"])
def test_unanswered_items_are_no_score_and_hide_no_fall(certified, status):
    table = traffic([*CALM, *[0.7] * 5])
    late_failure = (table.index >= 3000) & (table["judge"] == "fail")
    hidden = watch(table.assign(judge=table["judge"].mask(late_failure, status)))
    assert (hidden.periods[-1].raw.value, hidden.periods[-1].raw.n) == (1.0, 70)
    assert hidden.alarms[0].since == day(30) and "could hide" in hidden.alarms[0].message
    steady = traffic([0.9] * 35)
    steady.loc[steady.index % 5 == 0, "judge"] = status
    assert watch(steady).decision == "stable"


def test_today_is_shown_and_not_tested(certified):
    first = (datetime.now(UTC).date() - FIRST).days - 30
    result = watch(traffic([*CALM, 0.1], first=first))
    assert (result.decision, result.periods[-1].raw.value) == ("stable", 0.1)
    assert "open_day" in codes(result) and "traffic_stopped" not in codes(result)


def test_a_perfect_baseline_forgives_one_failure():
    none = np.zeros(31, int)
    assert find_fall(counts([1] * 30 + [0.99], 100), none, WORTH, 0.05) is None
    assert find_fall(counts([1] * 30 + [0.9], 100), none, WORTH, 0.05).since == 30


def test_a_collapse_shows_within_days_on_few_items():
    rates = [0.8, 0.9, 1, 0.9, 0.85, 1, 0.95] * 4 + [0.4] * 3
    assert find_fall(counts(rates, 20), np.zeros(31, int), WORTH, 0.025).since == 28


def test_the_drop_that_a_calm_result_names_is_found_half_the_time():
    first, rng = counts([0.9] * 28, 200), np.random.default_rng(0)
    drop = detectable_drop(Baseline.of(first, WORTH), np.full(7, 200), 0.05)
    weeks = rng.binomial(200, 0.9 - drop, (300, 7)) / 200
    falls = [
        find_fall(np.vstack([first, counts(week, 200)]), np.zeros(35, int), WORTH, 0.05)
        for week in weeks
    ]
    assert 0.45 < np.mean([fall is not None for fall in falls]) < 0.7


def test_the_study_finds_a_drop_in_days_and_on_the_day_that_monitor_does():
    rng, drop_on = np.random.default_rng(0), 58
    assert np.median(monitoring._alarm_days(monitoring.World("", 500), 40, rng, 0.05)) < drop_on + 5
    assert monitoring._alarm_days(monitoring.World("", 10), 1, rng, 0.4, whole=True) < drop_on + 20


def test_days_that_vary_are_taken_to_come_in_spells():
    zigzag = Baseline.of(counts([0.87, 0.93] * 14, 500), WORTH)
    excess = 500 * 0.03**2 * 28 / 27 / (0.9 * 0.1) - 1
    assert zigzag.dispersion == pytest.approx(1 + excess * 1.45 / 0.55, rel=0.01)
    assert Baseline.of(counts([0.89, 0.91] * 14, 500), WORTH).dispersion == 1


@pytest.mark.parametrize(
    ("silent", "decision"), [(0, "stable"), (4, "stable"), (5, "incomplete"), (90, "incomplete")]
)
def test_traffic_that_stops_under_watch_is_no_pass(certified, monkeypatch, silent, decision):
    today = datetime.now(UTC)
    table = traffic(CALM, 10, first=(today.date() - FIRST).days - 30)
    monkeypatch.setattr("judgekit.jobs.monitor.run.now", lambda: today + timedelta(silent))
    result = watch(table)
    assert (result.decision, "traffic_stopped" in codes(result)) == (decision, silent > 1)
    if decision == "incomplete":
        assert result.exit_code == 4 and "Not known to be stable" in str(result)
        looking_back = watch(table, until=str(today.date()))
        assert looking_back.exit_code == 4 and "drop --until" in looking_back.blockers[0].message


def test_an_export_that_was_stuck_from_the_start_passes_only_at_first(certified, monkeypatch):
    monkeypatch.setattr("judgekit.jobs.monitor.run.now", lambda: datetime.now(UTC) + timedelta(6))
    assert watch(traffic(CALM, 10)).exit_code == 4


def test_an_export_that_is_always_empty_does_not_learn_for_good(certified, monkeypatch):
    Path("none.csv").write_text("id,timestamp,judge\n")
    watch(traffic([0.9], 1), out="rows.csv")
    anew = {"since": str(datetime.now(UTC).date())}
    assert watch("none.csv", "rows.csv", **anew).exit_code == 0
    monkeypatch.setattr("judgekit.jobs.monitor.run.now", lambda: datetime.now(UTC) + timedelta(9))
    assert watch("none.csv", "rows.csv", **anew).exit_code == 4


def test_a_week_that_looks_worse_is_not_called_calm(certified):
    result = watch(traffic([0.9] * 35 + [0.7] * 5, 10))
    assert result.decision == "stable" and "No alarm yet" in str(result)
    assert "Raw score, looks worse" in str(result)


def test_outputs_that_go_blank_in_the_first_weeks_are_no_pass(certified):
    table = traffic([0.9] * 20 + [1] * 10, 10).assign(input="Hello?", output="Hello.")
    result = watch(table.assign(output=table["output"].mask(table.index >= 200, "")))
    assert (result.exit_code, [each.code for each in result.blockers]) == (4, ["unanswered"])


@pytest.mark.parametrize(
    ("column", "cell", "share", "blocks"),
    [
        ("judge", "insufficient", 1, True),
        ("judge", "insufficient", 0.95, False),
        ("output", "", 0.95, True),
    ],
)
def test_a_certificate_without_a_cap_excuses_abstentions_short_of_all(column, cell, share, blocks):
    criterion = {"name": "overall", "question": "Good?"}
    validate(rubric=Rubric(name="uncapped", criteria=[criterion], gate={"max": {}}))
    table = traffic([1] * 10, 10).assign(input="Hello?", output="Hello.")
    result = watch(
        table.assign(**{column: table[column].mask(table.index % 20 < share * 20, cell)})
    )
    assert [each.code for each in result.blockers] == ["unanswered"] * blocks
    assert result.exit_code == (4 if blocks else 0)


def test_older_items_do_not_replace_the_first_weeks(certified):
    fallen = traffic([*CALM, *[0.4] * 5], first=40)
    before = watch(fallen, out="rows.csv").alarms
    backfilled = watch("rows.csv", traffic([0.0], first=39))
    assert backfilled.alarms[0].before == before[0].before
    assert "before_first_weeks" in codes(backfilled)
    assert watch("rows.csv", traffic([0.0], first=39), since=str(day(39))).first_day == day(39)
    with_strays = watch(traffic([1.0] * 30, size=1), fallen)
    assert with_strays.alarms[0].before == before[0].before


def test_a_new_judge_does_not_take_a_fallen_product_for_normal(certified):
    table = traffic([*CALM, *[0.4] * 30], 10)
    assert watch(table, out="rows.csv").decision == "alarm"
    new = {"certificate": validate(name="new.json", judge="recorded/new"), "out": "rows.csv"}
    result = watch("rows.csv", table[300:], **new)
    assert result.exit_code == 4 and f"--since {day(30)}" in result.blockers[0].message
    assert watch("rows.csv", since=str(day(30)), **new).decision == "stable"
    assert watch("rows.csv", table, since=str(day(0)), **new).decision == "alarm"


def test_first_weeks_that_fall_or_leap_are_not_stable(certified):
    (alarm,) = watch(traffic([0.9] * 14 + [0.3] * 26, 30)).alarms
    assert (alarm.since, alarm.before.value, alarm.after.value) == (day(14), 0.9, 0.3)
    leap = traffic([0.3] * 14 + [0.9] * 30, 30)
    result = watch(leap)
    assert result.decision == "learning" and f"--since {day(14)}" in result.watches[0].message
    assert watch(leap, since=str(day(14))).decision == "stable"


def test_a_start_in_the_future_is_refused(certified):
    with pytest.raises(judgekit.InputError, match="in the future"):
        watch(traffic([0.9]), since="2099-01-01")
