"""The alarm on inputs that are unlike both the certified ones and the first weeks'."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import judgekit
from judgekit.jobs.monitor.traffic import find_new_inputs
from tests.support.monitoring import day, traffic, watch
from tests.support.prebuilt import prebuilt

TOPICS = {
    "billing": "invoice refund card charged twice receipt payment plan price discount tax overdue",
    "shipping": "parcel courier late address tracking delivered missing box customs depot van",
    "health": "fever dose symptom allergy tablet doctor pain rash cough vaccine dizzy swollen",
}
SIZE, CHANGE, DAYS = 20, 32, 42


def inputs(topics, seed=0):
    rng = np.random.default_rng(seed)
    return [" ".join(rng.choice(TOPICS[topic].split(), 6)) for topic in topics]


def table(*topics, seed):
    return pd.DataFrame({"input": inputs(np.repeat(topics, 100 // len(topics)), seed)})


@pytest.fixture
def certified():
    certify_billing()


@prebuilt
def certify_billing():
    labels = ["pass", "fail"] * 60
    items = pd.DataFrame({"id": range(120), "input": inputs(["billing"] * 120), "output": "Done."})
    items.assign(human=labels, judge=labels).to_csv("labelled.csv", index=False)
    found = judgekit.validate("labelled.csv", name="./judge.json", report=False)
    assert found.decision == "pass", str(found)


def month(later):
    """From day `CHANGE` on, the app's half of the items is on the topic `later`."""
    items = traffic([0.9] * DAYS, SIZE)
    channel = np.resize(["web", "app"], len(items))
    topics = np.where((items.index >= CHANGE * SIZE) & (channel == "app"), later, "billing")
    links = "https://traces.example/" + items["id"]
    return items.assign(input=inputs(topics, 1), output="Done.", channel=channel, link=links)


def state(result):
    return next((each.state, each.message) for each in result.watches if each.kind == "traffic")


def test_a_new_topic_is_dated_placed_and_shown_but_never_quoted_in_markdown(certified):
    items = month("health")
    result = watch(items, report=True)
    (alarm,) = result.alarms
    assert (result.exit_code, alarm.kind, alarm.since) == (1, "traffic", day(CHANGE))
    assert alarm.after.low < 0.5 < alarm.after.high
    assert [(each.column, each.value) for each in alarm.where] == [("channel", "app")]
    shown = items.set_index("id").loc[[each.id for each in alarm.items], "input"]
    assert len(shown) == 10 and set(" ".join(shown).split()) <= set(TOPICS["health"].split())

    page = result.report_path.read_text()
    assert alarm.items[0].link in next(Path().rglob("failing*")).read_text()
    assert shown.iloc[0] in page and f'href="{alarm.items[0].link}"' in page
    for text in (result.markdown(), str(result)):
        words = " ".join(text.split())
        assert f"Since {day(CHANGE)}" in words
        assert alarm.items[0].id in words and f'since="{day(CHANGE)}"' in words
        assert not any(word in words for word in ("fever", "allergy", "vaccine"))
    assert "channel=app" in str(result) and len(str(result).splitlines()) <= 24

    history = judgekit.history("judge.json", report=False)
    assert len(history.points) == DAYS and "traffic alarm stands" in str(history)


def test_calm_traffic_says_its_reach_and_missing_texts_are_named(certified):
    items = month("billing")
    calm = watch(items, out="rows.csv")
    assert (calm.decision, state(calm)[0]) == ("stable", "calm")
    assert "40% of the traffic" in " ".join(str(calm).split())

    assert state(watch("rows.csv", items[-5 * SIZE :]))[0] == "calm"  # the certified ones suffice

    Path("labelled.csv").unlink()
    untested = watch(items)
    assert "judge.json was validated on, and their file is not at hand" in state(untested)[1]
    assert "No alarm, but new inputs were not tested." in str(untested)
    points = judgekit.history("judge.json", report=False).points
    assert [each.time.date() for each in points] == [day(number) for number in range(DAYS)]


def test_a_run_without_the_first_weeks_texts_does_not_clear_the_alarm(certified):
    items = month("health")
    assert watch(items, out="rows.csv").decision == "alarm"
    last_week = items[-7 * SIZE :]
    assert watch("rows.csv", items[: 28 * SIZE], last_week).decision == "alarm"

    blind = watch("rows.csv", last_week)
    assert (blind.exit_code, [each.code for each in blind.blockers]) == (4, ["unlike_certified"])
    assert [each.kind for each in judgekit.history("judge.json", report=False).alarms] == [
        "traffic"
    ]
    watch("rows.csv", last_week, since=str(day(CHANGE)))
    assert not judgekit.history("judge.json", report=False).alarms


def test_an_item_from_the_future_makes_no_headline(certified):
    stray = traffic([0.0], 1).assign(id="stray", timestamp="2098-02-04")
    result = watch(pd.concat([traffic([0.9] * DAYS, SIZE), stray]))
    for told in (result, judgekit.history("judge.json", report=False)):
        words = " ".join(str(told).split())
        assert f"n={7 * SIZE} in the week to {day(DAYS - 1)}" in words


@pytest.mark.parametrize(
    ("latest", "is_new"),
    [
        (["shipping"], False),
        (["billing"], False),
        (["billing", "shipping"], False),
        (["shipping", "health"], True),
    ],
)
def test_an_input_that_is_like_either_is_not_new(latest, is_new):
    known = [table("billing", seed=1), table("shipping", seed=2)]
    assert find_new_inputs(known, table(*latest, seed=3), known[0][:0]).is_real == is_new


def test_dates_and_order_numbers_are_no_new_topic():
    old, new = (
        table("billing", seed=seed).map(lambda text, on=on: f"{on} order {on[:4]}77: {text}")
        for seed, on in enumerate(["2025-01-03", "2026-11-28"])
    )
    assert not find_new_inputs([old, old], new, old[:0]).is_real
