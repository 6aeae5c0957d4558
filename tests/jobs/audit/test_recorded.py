"""Audits of a judge that is known from verdict files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import judgekit
from tests.support.prebuilt import prebuilt

CERTIFICATE = Path("certificates/judge.json")
HUMAN = pd.DataFrame({"id": [f"i{n}" for n in range(100)], "label": ["pass", "fail"] * 50})


@prebuilt
def certify(cli):
    HUMAN.to_csv("human.csv", index=False)
    HUMAN.to_csv("monday.csv", index=False)
    files = ["--human", "human.csv", "--verdicts", "monday.csv"]
    assert cli("validate", *files, "--name", "judge", "--no-report").code == 0


@pytest.fixture
def audit(cli):
    certify(cli)

    def audit(verdicts, *more):
        verdicts.to_csv("friday.csv", index=False)
        return cli("audit", CERTIFICATE, "--verdicts", "friday.csv", "--no-report", "--json", *more)

    return audit


def kept_runs():
    return [len(audit["runs"]) for audit in json.loads(CERTIFICATE.read_text())["audits"]]


def test_a_new_file_is_the_certificates_audit(audit):
    outcome = audit(HUMAN.assign(label=np.where(HUMAN.index < 40, "pass", HUMAN["label"])))
    assert (outcome.code, outcome.json["kind"], kept_runs()) == (1, "audit", [1])
    assert outcome.json["results"][0]["signals"][0]["p_value"] == pytest.approx(2**-20)
    assert "only direction and agreement" in outcome.json["warnings"][0]


def test_a_file_given_twice_is_not_two_runs(audit):
    # Ten changes are too few once, and would be drift if a copy counted as more evidence.
    nearly = HUMAN.assign(label=np.where(HUMAN.index < 20, "pass", HUMAN["label"]))
    outcomes = [audit(verdicts) for verdicts in (nearly, nearly, nearly, HUMAN)]
    assert [outcome.code for outcome in outcomes] == [0] * 4
    assert kept_runs() == [1, 0, 0, 0]
    assert "same as an earlier run" in " ".join(outcomes[-1].json["warnings"])


def test_anchors_without_a_verdict_are_counted_and_never_drift(audit):
    some = audit(HUMAN.assign(status=["error"] * 30 + ["ok"] * 70)[:90])
    assert (some.code, some.json["results"][0]["n"]) == (0, 60)
    assert "40 of 100 anchors" in some.json["warnings"][-1]
    assert audit(HUMAN[:3]).code == 3
    assert audit(HUMAN.assign(label=None, status="error")).code == 4
    assert kept_runs() == [1, 1]


def test_verdicts_of_another_judge_are_a_replacement(audit):
    assert audit(HUMAN.assign(judge="other")).json["kind"] == "replacement"
    two = pd.concat([HUMAN.assign(judge="one"), HUMAN.assign(judge="two")])
    assert "Pick one with --judge" in audit(two).err
    assert audit(two, "--judge", "recorded/two").json["judge"] == "two"
    assert kept_runs() == []


def test_reading_the_certified_verdicts_again_renews_nothing(audit, cli):
    assert cli("audit", CERTIFICATE, "--no-report").code == audit(HUMAN).code == 0
    assert [each["renews"] for each in json.loads(CERTIFICATE.read_text())["audits"]] == [
        False,
        True,
    ]


def test_fresh_labels_need_verdicts_before_they_can_fail_the_gate(audit):
    refused = audit(HUMAN[:50], "--human", "human.csv")
    assert (refused.code, kept_runs()) == (2, [])
    assert "no verdict on 50 of the 100" in refused.err
    assert audit(HUMAN, "--human", "human.csv").json["gate_decision"] == "pass"


def test_repeats_are_runs_on_a_scale_of_101_points(cli):
    scores = pd.DataFrame({"id": range(101), "label": range(101)})
    scores.to_csv("human.csv", index=False)
    pd.concat([scores.assign(repeat=n) for n in range(3)]).to_csv("judge.csv", index=False)
    scores.assign(label=scores["label"].clip(20)).to_csv("later.csv", index=False)
    judgekit.validate(human="human.csv", verdicts="judge.csv", name="judge", report=False)
    result = cli("audit", CERTIFICATE, "--verdicts", "later.csv", "--json", "--no-report").json
    [found] = result["results"]
    assert (result["decision"], result["baseline_runs"], found["moved"]) == ("drift", 3, 20)
    assert found["shifts"]["score"]["change"]["value"] == pytest.approx(210 / 101)


def test_the_june_gpt_35_turbo_is_not_the_march_one(cli, shared):
    march, june = (f"recorded/gpt-3.5-turbo-{date}/plain" for date in ("0301", "0613"))
    options = ["--min", "kappa=-0.2", "--name", "judge", "--no-report"]
    assert cli("validate", shared / "data/llmbar", "--judge", march, *options).code == 0
    before = CERTIFICATE.read_text()
    outcome = cli("audit", CERTIFICATE, "--judge", june, "--markdown", "--no-report")
    assert (outcome.code, CERTIFICATE.read_text()) == (1, before)
    assert "less agreement with the raters" in outcome.out
    assert (
        cli("audit", CERTIFICATE, "--judge", march, "--json", "--no-report").json["kind"] == "audit"
    )
