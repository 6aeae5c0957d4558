"""Commands on `phoenix:sums`, through the real client and an imitation of the server."""

import json
import re
import shlex
import sys
from pathlib import Path

import pandas as pd
import pytest

from judgekit.data.dataset import load_dataset
from judgekit.jobs.monitor.draws import read_draws
from judgekit.schema.dataset import Sources
from tests.support.endpoint import dead_url
from tests.support.prebuilt import prebuilt
from tests.support.project import RUBRIC
from tests.support.traces import JUDGE, FakePhoenix, phoenix_label, traced_sums

ROWS = list(traced_sums(50))
PASSWORD, KEY = "hunter2hunter2", "px-key-0123456789"
VALIDATE = ["validate", "phoenix:sums", "--rubric", "rubric.yaml", "--judge", JUDGE]
UNDER = ["--certificate", "judge.json", "--trust", "--no-report"]
SCORE = ["score", "phoenix:sums", "--rubric", "rubric.yaml", "--judge", JUDGE, "--uncalibrated"]
SCORE += ["--no-report"]


@pytest.fixture
def phoenix(monkeypatch):
    Path("rubric.yaml").write_text(RUBRIC)
    monkeypatch.setattr("judgekit.data.platforms.phoenix.PhoenixProject.batch", 40)
    fake = FakePhoenix()
    fake.log(len(ROWS))
    with fake.serving() as fake.host:
        monkeypatch.setenv("PHOENIX_ENDPOINT", f"http://{fake.host}")
        yield fake


@pytest.fixture
def certified(phoenix, cli):
    certify(cli)
    return phoenix


@prebuilt
def certify(cli):
    """A certificate holds no address, so it serves at every test's port."""
    Path("rubric.yaml").write_text(RUBRIC)
    assert cli(*VALIDATE, "--name", "./judge.json", "--no-report").code == 0


def account(outcome):
    (found,) = (each for each in outcome.json["findings"] if "written_back" in each["code"])
    return {name: n for name, n in found["facts"].items() if n}


def test_every_page_of_spans_and_labels_is_read(phoenix):
    dataset = load_dataset(Sources("phoenix:sums"))
    assert dataset.items["id"].tolist() == [row["trace"] for row in ROWS]
    assert dataset.labels["label"].tolist() == [row["human"] for row in ROWS]
    assert dataset.items["link"][0] == f"http://{phoenix.host}/projects/P1/traces/{1:032x}"


def test_since_cuts_no_trace_in_two(phoenix):
    between_root_and_step = "2025-03-02T20:00:05Z"  # of trace 44
    dataset = load_dataset(Sources("phoenix:sums", since=between_root_and_step))
    assert dataset.items["id"].tolist() == [row["trace"] for row in ROWS[45:]]
    assert sum(path.endswith("/spans") for path, *_ in phoenix.requests) == 1


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["phoenix:sum"], 'no such project. Did you mean "sums"?'),
        (["phoenix:"], "names no project"),
        (["phoenix:sums", "--since", "2026-01-01"], "no traces since 2026-01-01"),
        (["phoenix:sums", "--since", "03/04/2025"], "Write the year first"),
        ([f"phoenix:http://ada:{PASSWORD}@127.0.0.1/sums"], "The address goes in PHOENIX_ENDPOINT"),
    ],
)
def test_a_mistake_is_named(phoenix, cli, arguments, said):
    outcome = cli("validate", *arguments)
    assert outcome.code == 2 and said in " ".join(outcome.err.split())
    assert PASSWORD not in outcome.err


def test_a_missing_client_names_its_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "phoenix.client", None)
    assert '".[phoenix]"' in cli("validate", "phoenix:sums").err


def test_the_login_is_sent_and_never_stored_or_shown(phoenix, cli, monkeypatch):
    monkeypatch.setenv("PHOENIX_API_KEY", KEY)
    load_dataset(Sources("phoenix:sums", since="2025-03-03"))
    assert {login for *_, login in phoenix.requests} == {f"Bearer {KEY}"}

    monkeypatch.setenv("PHOENIX_ENDPOINT", f"http://ada:{PASSWORD}@{phoenix.host}")
    Path("trouble.json").write_text(json.dumps({"1 + 1": "fail"}))  # for a link in the report
    outcomes = [cli(*VALIDATE, "--name", "./judge.json")]
    (report,) = Path().rglob("report.html")
    assert f"http://{phoenix.host}/projects/P1/traces/{2:032x}" in report.read_text()
    assert "127.0.0.1" not in Path("judge.json").read_text()
    for phoenix.refusal in (401, 404, 500):
        outcomes.append(cli(*VALIDATE, "--verbose"))
    monkeypatch.setenv("PHOENIX_ENDPOINT", dead_url().replace("//", f"//ada:{PASSWORD}@"))
    outcomes.append(cli(*VALIDATE, "--verbose"))
    assert [each.code for each in outcomes] == [0, 2, 2, 4, 4]
    texts = [each.out + each.err for each in outcomes]
    texts += [path.read_text("latin-1") for path in Path().rglob("*") if path.is_file()]
    assert not any(secret in text for text in texts for secret in (PASSWORD, KEY))


def test_an_audit_reads_the_certified_traces_at_the_users_address(certified, cli, monkeypatch):
    moved = FakePhoenix()
    moved.log(len(ROWS))
    moved.log(100, first=1000)
    certified.requests.clear()
    with moved.serving() as host:
        monkeypatch.setenv("PHOENIX_ENDPOINT", f"http://{host}")
        assert cli("audit", "judge.json", "--trust", "--json").json["decision"] == "stable"
    assert not certified.requests
    assert sum(path.endswith("/spans") for path, *_ in moved.requests) == 3  # 100 spans


def test_an_audit_takes_fresh_labels_from_later_traces(certified, cli):
    certified.log(30, first=1000, labelled=False)
    for row in traced_sums(30, first=1000):  # on which the raters and the judge always differ
        certified.annotate(phoenix_label(row, "pass" if row["human"] == "fail" else "fail"))
    fresh = ["--human", "phoenix:sums", "--since", "2025-04-01"]
    audit = cli("audit", "judge.json", *fresh, "--trust", "--no-report", "--json")
    assert audit.json["decision"] == "drift"
    assert "phoenix:sums --since 2025-04-01" in audit.out


def test_a_stored_run_reads_its_traces_again(phoenix, cli):
    phoenix.log(50, first=1000, labelled=False)
    assert cli(*SCORE, "--since", "2025-04-01").code == 0
    phoenix.log(50, first=2000, labelled=False)
    assert cli("labels", "sample", "last", "--n", "20", "--out", "sheet.csv").code == 0
    drawn = re.findall(r"(\d+) \+ 1", Path("sheet.csv").read_text())
    assert len(drawn) == 20 and all(1000 <= int(n) < 1050 for n in drawn)


def test_labels_settle_a_gate_though_more_traces_arrive_meanwhile(certified, cli):
    certified.log(100, first=1000, labelled=False)
    assert cli("score", "phoenix:sums", *UNDER, "--since=2025-04-01", "--min=score=0.2").code == 3
    said = cli("labels", "sample", "last", "--n", "40", "--out", "sheet.csv").out
    sheet = pd.read_csv("sheet.csv", dtype=str)
    sheet["label"] = ["pass" if int(text.split()[0]) % 3 else "fail" for text in sheet["Input"]]
    sheet.to_csv("sheet.csv", index=False)
    certified.log(10, first=2000, labelled=False)
    (command,) = re.findall(r"judgekit (score .*)", said)
    assert cli(*shlex.split(command), "--no-report", "--json").json["decision"] == "pass"


def test_nothing_is_written_unasked_or_in_a_dry_run(phoenix, cli):
    assert cli(*SCORE).code == cli(*SCORE, "--write-back", "--dry-run").code == 0
    assert phoenix.writes == 0


def test_a_file_has_no_traces_to_write_to(phoenix, cli):
    pd.DataFrame(ROWS)[["id", "input", "output"]].to_csv("sums.csv", index=False)
    outcome = cli("score", "sums.csv", *SCORE[2:], "--write-back")
    assert outcome.code == 2 and "was not read from a platform" in outcome.err


def test_verdicts_are_written_once_beside_the_labels(phoenix, cli):
    labels = phoenix.of_kind("HUMAN")
    Path("trouble.json").write_text(json.dumps({"1 + 1": "raise", "2 + 1": "insufficient"}))
    assert account(cli(*SCORE, "--write-back", "--json")) == {"added": 49, "failed": 1}
    written = {one["span_id"]: one["result"] for one in phoenix.of_kind("LLM")}
    assert [written.get(row["root"]) for row in (ROWS[0], ROWS[1], ROWS[2], ROWS[4])] == [
        {"label": "fail", "score": 0, "explanation": "I worked out 0 + 1."},
        None,
        {"label": "insufficient", "score": None, "explanation": "I worked out 2 + 1."},
        {"label": "pass", "score": 1, "explanation": "I worked out 4 + 1."},
    ]
    phoenix.of_kind("LLM")[0]["result"]["label"] = "pass"  # a person edits it in place
    phoenix.writes = 0
    again = cli(*SCORE, "--write-back")
    assert "0 added; 48 there already; 1 left as a person" in " ".join(again.out.split())
    assert phoenix.writes == 0 and phoenix.of_kind("HUMAN") == labels


def test_a_stop_halfway_is_accounted_for_and_resumed(phoenix, cli):
    phoenix.failing_write = 2
    stopped = cli(*SCORE, "--write-back", "--json")
    assert (stopped.code, stopped.json["decision"]) == (4, "scored")
    assert account(stopped) == {"added": 40, "unwritten": 10}
    assert len(phoenix.of_kind("LLM")) == 40
    assert account(cli(*SCORE, "--write-back", "--json")) == {"added": 10, "unchanged": 40}


def test_a_recorded_judge_does_not_become_two(phoenix, cli):
    for row in ROWS:
        phoenix.annotate(phoenix_label(row) | {"annotator_kind": "LLM", "identifier": "theirs"})
    command = ["score", "phoenix:sums", "--uncalibrated", "--write-back", "--no-report", "--json"]
    assert [account(cli(*command)) for _ in "12"] == [{"added": 50}, {"unchanged": 50}]


def test_monitor_resumes_a_write_with_the_reasons(certified, cli):
    command = ["monitor", "phoenix:sums", "rows.csv", "--out", "rows.csv", *UNDER, "--json"]
    certified.failing_write = 2
    stopped = cli(*command, "--write-back")
    assert (stopped.code, account(stopped)) == (4, {"added": 40, "unwritten": 10})
    assert account(cli(*command, "--write-back")) == {"added": 10, "unchanged": 40}
    reasons = [one["result"]["explanation"] for one in certified.of_kind("LLM")]
    assert reasons == [f"I worked out {row['input']}." for row in ROWS]

    certified.log(5, first=50)
    assert cli(*command).code == 0 and len(certified.of_kind("LLM")) == 50
    assert account(cli(*command, "--write-back")) == {"added_bare": 5, "unchanged": 50}
    assert cli(*command, "--write-back", "--since", "2025-06-01").json["decision"] == "learning"


def test_monitor_fetches_only_what_its_rows_lack(certified, cli, monkeypatch):
    monkeypatch.setattr("judgekit.jobs.monitor.needed_traces._TEXTS", 3)
    command = ["monitor", "phoenix:sums", "rows.csv", "--out", "rows.csv", *UNDER, "--json"]
    command += ["--since", "2025-04-01"]
    certified.log(100, first=1000, labelled=False)
    certified.log(20, first=1101, labelled=False)
    Path("trouble.json").write_text(json.dumps({"1005 + 1": "raise"}))
    assert cli(*command, "--retries", "0").code == 4
    Path("trouble.json").unlink()
    assert cli("labels", "sample", "last", "--n", "10", "--out", "sheet.csv").code == 0
    drawn = [int(text.split()[0]) for text in pd.read_csv("sheet.csv")["Input"]]
    Path("sheet.csv").unlink()
    assert len(drawn) == 10 and min(drawn) >= 1000

    certified.log(1, first=1100, labelled=False)  # late
    certified.log(5, first=1121, labelled=False)
    for number in drawn:  # on the platform, and some on traces from days ago
        certified.annotate(phoenix_label(next(traced_sums(1, first=number))))
    certified.served.clear()
    result = cli(*command).json
    assert (result["n"], result["judged"], min(drawn) < 1060) == (126, 7, True)
    assert sum(each["labels"] for each in result["periods"]) == 10
    # Two days, a margin of six hours, the failed call, the drawn items, and six for their texts.
    assert len(certified.served) <= 5 + 49 + 6 + 1 + 10 + 6

    assert cli("labels", "sample", "last", "--n", "10", "--out", "next.csv").code == 0
    assert max(sum(s.size for s in d.strata) for d in read_draws(Path("judge.labels"))) == 126
    earlier = cli(*command[:-1], "2025-03-03").json
    assert (earlier["n"], earlier["judged"]) == (128, 2)
