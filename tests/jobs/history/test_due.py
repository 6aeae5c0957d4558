"""A history ends on what is due."""

from datetime import timedelta

import pytest

import judgekit
from judgekit.schema.base import now
from tests.support.changing import JUDGE, serve
from tests.support.pasting import commands, paste, said
from tests.support.prebuilt import prebuilt
from tests.support.project import sums, write_sums


def history(certificate):
    return judgekit.history(certificate, report=False)


@pytest.fixture
def recorded():
    return certify()


@prebuilt
def certify():
    rows = sums(90)
    rows.assign(judge=rows["human"]).to_csv("set.csv", index=False)
    rows[["id"]].assign(label=rows["human"]).to_csv("same.csv", index=False)
    rows[["id"]].assign(label=rows["human"].mask(rows.index < 6, "pass")).to_csv(
        "new.csv", index=False
    )
    rows[["id"]].assign(label="pass").to_csv("lenient.csv", index=False)
    return judgekit.validate("set.csv", name="j", report=False).certificate


def test_after_drift_the_judge_is_validated_whichever_home_found_it(recorded, cli, monkeypatch):
    audit = judgekit.audit(recorded, verdicts="lenient.csv", report=False)
    assert commands(history(recorded)) == [audit.next_command]
    monkeypatch.setenv("JUDGEKIT_HOME", "elsewhere")
    assert paste(cli, history(recorded), VERDICTS="new.csv")["decision"] == "pass"
    assert history(recorded).next_command is None


def test_an_overdue_audit_is_made(recorded, cli, monkeypatch):
    monkeypatch.setattr("judgekit.jobs.history.due.now", lambda: now() + timedelta(days=400))
    assert paste(cli, history(recorded), VERDICTS="same.csv")["decision"] == "stable"


def test_the_latest_run_that_was_no_pass_is_shown(recorded, cli):
    failed = judgekit.score("set.csv", certificate=recorded, min={"score": 0.9}, report=False)
    assert (failed.decision, paste(cli, history(recorded))["run"]) == ("fail", failed.run)
    judgekit.score("set.csv", certificate=recorded, report=False)
    assert history(recorded).next_command is None


def test_no_command_runs_the_code_of_a_certificate_from_elsewhere(monkeypatch):
    model = serve(monkeypatch)
    options = {"judge": JUDGE, "name": "j", "baseline_runs": 1, "report": False}
    certificate = judgekit.validate(write_sums(count=45), **options).certificate
    model.kind = "lenient"
    judgekit.audit(certificate, trust=True, report=False)
    monkeypatch.setenv("JUDGEKIT_HOME", "elsewhere")
    found = history(certificate)
    assert commands(found) == [f"judgekit audit {certificate}"]
    assert "Add --trust if you trust" in said(found)
