"""A finding that blocks turns every job's pass into inconclusive, and nothing else changes."""

from dataclasses import replace
from pathlib import Path

import pytest

import judgekit
from judgekit.data import dataset
from judgekit.schema.findings import Finding, decide
from judgekit.store.certificates import read_certificate
from tests.support.project import sums

BLOCKER = Finding.blocker("doubt", "Something is wrong. Fix it.", items=3)
WARNING = Finding.warning("doubt", "Something is odd.")
CERTIFICATE = "certificates/j.json"
JOBS = {
    "validate": "validate sums.csv --name other",
    "improve": "improve sums.csv --name other --out better",
    "audit": f"audit {CERTIFICATE} --verdicts sums.csv",
    "score": f"score sums.csv --certificate {CERTIFICATE} --min score=0.3",
}


@pytest.mark.parametrize(
    ("checks", "findings", "decision"),
    [
        (["pass", "pass"], [WARNING], "pass"),
        (["pass", "pass"], [WARNING, BLOCKER], "inconclusive"),
        (["pass", "fail"], [BLOCKER], "fail"),
        (["pass", "inconclusive"], [], "inconclusive"),
        ([], [], "inconclusive"),
    ],
)
def test_the_rule(checks, findings, decision):
    assert decide(checks, findings) == decision


@pytest.mark.parametrize("finding", [WARNING, BLOCKER], ids=["warning", "blocker"])
@pytest.mark.parametrize("job", JOBS)
def test_every_job_sees_a_finding_on_its_data(job, finding, cli, monkeypatch):
    sums(150).assign(judge=lambda table: table["human"]).to_csv("sums.csv", index=False)
    judgekit.validate("sums.csv", name="j", report=False)
    load = dataset._load
    monkeypatch.setattr(dataset, "_load", lambda *s: replace(load(*s), warnings=(finding,)))
    outcome, is_blocked = cli(*JOBS[job].split(), "--json", "--no-report"), finding is BLOCKER
    assert outcome.code == (3 if is_blocked else 0)
    assert finding.model_dump() in outcome.json["findings"]
    assert finding.message in outcome.json["warnings"]
    if job == "audit":
        (audit,) = read_certificate(Path(CERTIFICATE)).audits
        assert audit.decision == ("inconclusive" if is_blocked else "stable")
    elif job != "score":
        assert Path("certificates/other.json").exists() != is_blocked
    shown = cli("runs", "show", "last").out
    assert ("! Blocks a pass. Something is wrong." in shown) == is_blocked
    assert ("Clear what blocks it" in shown) == is_blocked


def test_what_the_terminal_warns_of_is_a_finding():
    table = sums(150).assign(judge=lambda table: table["human"])
    judgekit.validate(table, name="j", report=False)
    again = judgekit.validate(table, name="j", min={"kappa": 0.5}, report=False)
    assert "gate_changed" in {each.code for each in again.findings}
    assert "! The gate was changed after a result" in str(again)
    outputs = table.drop(columns="human")[:20].assign(risk="high", output=table["output"] * 30)
    scores = judgekit.score(outputs, certificate=CERTIFICATE, report=False)
    facts = {each.code: each.facts for each in scores.findings}
    assert facts["needs_review"] == facts["unmeasured"] == {"items": 20}
    assert "review the 20 high-risk items" in str(scores)
