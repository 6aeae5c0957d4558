"""A product that crashes more does not keep its score."""

import json
from pathlib import Path

import pandas as pd
import pytest

from judgekit.data.dataset import load_dataset
from judgekit.jobs.score.failed_traces import answered
from judgekit.schema.dataset import Sources
from judgekit.schema.errors import InputError
from tests.data.spans.test_trace_items import ABSENT, SOUND, feedback, model, said, span, trace
from tests.support.prebuilt import prebuilt

JUDGE = """
def grade(output):
    assert output, "a trace without an answer was judged"
    return "pass" if "good" in output else "fail"
"""
DAY = 86_400 * 10**9


def write(name, days, size, crashed=lambda day, n: False, labelled=False):
    lines = []
    for day in range(days):
        for n in range(size):
            is_good, asked = n % 5 > 0, f"Question {day} {n}"
            text = f"{'good' if is_good else 'poor'} answer {day} {n}"
            root = span("AGENT", asked, text, model(said(text)))
            if crashed(day, n):
                root = span("AGENT", asked, ABSENT, error="Timeout")
            labels = [feedback("ada", "pass" if is_good else "fail")] if labelled else []
            one = trace(f"{name}-{day}-{n}", root, *labels)
            for each in one["data"]["spans"]:
                each["start_time_unix_nano"] += day * DAY
                each["end_time_unix_nano"] += day * DAY
            lines.append(json.dumps(one))
    Path(name).write_text("\n".join(lines))


@pytest.fixture
@prebuilt
def certified(cli):
    Path("judge.py").write_text(JUDGE)
    Path("r.yaml").write_text("name: r\ncriteria:\n- {name: ok, question: Is it good}")
    write("labelled.jsonl", 1, 200, lambda day, n: n < 5, labelled=True)
    judge = ["--judge", "python:judge.py:grade"]
    outcome = cli("validate", "labelled.jsonl", *judge, "--rubric", "r.yaml", "--no-report")
    assert outcome.code == 0, outcome.out + outcome.err
    assert "195 labelled items" in outcome.out
    return ["--certificate", str(next(Path("certificates").glob("*.json"))), *judge, "--no-report"]


@pytest.mark.parametrize(("crashes", "passes"), [(2, True), (40, False), (100, False)])
def test_crashes_count_against_a_gate(cli, certified, crashes, passes):
    write("new.jsonl", 1, 100, lambda day, n: n < crashes, labelled=True)
    gate = ["--min", "score=0.6", "--out", "rows.csv", "--json"]
    outcome = cli("score", "new.jsonl", *certified, *gate)
    assert (outcome.json["decision"] == "pass") == passes
    assert ("failed_traces" in outcome.out) != passes
    assert "no usable verdict" not in outcome.out
    rows = pd.read_csv("rows.csv")
    assert rows["reason"].dropna().tolist() == ["no_answer"] * crashes
    assert (rows["status"] == "ok").sum() == 100 - crashes


def test_a_certificate_that_lets_the_judge_abstain_excuses_no_crashes(cli, certified):
    Path("free.yaml").write_text(
        "name: free\ngate: {max: {}}\ncriteria: [{name: ok, question: Good}]"
    )
    options = ["--judge", "python:judge.py:grade", "--no-report"]
    cli("validate", "labelled.jsonl", "--rubric", "free.yaml", *options)
    options += ["--certificate", str(next(Path("certificates").glob("*free*.json")))]
    write("new.jsonl", 1, 100, lambda day, n: n < 40, labelled=True)
    outcome = cli("score", "new.jsonl", *options, "--min", "score=0.3", "--json")
    blockers = [each["code"] for each in outcome.json["findings"] if each["level"] == "blocks"]
    assert (outcome.code, blockers) == (3, ["failed_traces"])


@pytest.mark.parametrize(("most", "alarms"), [(1, []), (12, ["score"])])
def test_more_crashes_raise_an_alarm(cli, certified, most, alarms):
    write("new.jsonl", 35, 20, lambda day, n: n < (most if day >= 28 else 1))
    outcome = cli("monitor", "new.jsonl", *certified, "--json")
    assert [alarm["kind"] for alarm in outcome.json["alarms"]] == alarms


@pytest.mark.parametrize("fault", ["no root", "no text", "in progress"])
def test_traces_that_cannot_be_judged_are_unanswered_at_their_time(fault):
    broken = trace("broken", span("AGENT") if fault == "no text" else SOUND)
    if fault == "no root":
        broken["data"]["spans"].pop()
    broken["info"]["state"] = "IN_PROGRESS" if fault == "in progress" else "OK"
    Path("t.jsonl").write_text(f"{json.dumps(trace('sound', SOUND))}\n{json.dumps(broken)}")
    items = load_dataset(Sources(dataset="t.jsonl", is_outputs=True)).items
    assert items["id"].tolist() == ["sound", "broken"]
    assert answered(items)["id"].tolist() == ["sound"]
    assert items["timestamp"].str.startswith("2001-09-09T01:46:40").all()


def test_scoring_still_refuses_traces_of_which_none_has_text():
    traces = trace("a", span("AGENT")), trace("b", span("AGENT", error="Timeout"))
    Path("t.jsonl").write_text("\n".join(map(json.dumps, traces)))
    with pytest.raises(InputError, match="SPAN_ONLY"):
        load_dataset(Sources(dataset="t.jsonl", is_outputs=True))


def test_monitor_reads_a_csv_with_a_repeated_header(cli, certified, shared):
    spans = shared / "exports/phoenix/phoenix-spans-dataframe.csv"
    cli("monitor", spans, *certified, "--out", "rows.csv")
    assert pd.read_csv("rows.csv")["status"].tolist() == ["ok"] * 3
