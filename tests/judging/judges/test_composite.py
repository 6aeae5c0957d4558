"""Judges made of judges: their verdicts, their identity, and what they cost."""

import json
from pathlib import Path

import pandas as pd
import pytest

import judgekit
from judgekit import InputError, Judge
from judgekit.data.settings import read_judge
from judgekit.judging.judges.registry import build_instrument
from tests.support.direct import DirectEndpoint
from tests.support.endpoint import Answer, verdict
from tests.support.judging import rubric_with
from tests.support.project import over_http, right, sums, write_sums

HERE = "python:tests.judging.judges.test_composite"


def unsure_of_tens(item):
    return 0.5 if item["input"].split()[0].endswith("0") else float(right(item))


def verdicts_of(judge, scale="binary", **members):
    """One item for each column of the members' recorded verdicts."""
    rows = [
        {"id": str(item), "judge": name, "label": label}
        for name, labels in members.items()
        for item, label in enumerate(labels)
    ]
    judge = Judge(members=[f"recorded/{name}" for name in members], **judge)
    result = judgekit.score(
        verdicts=pd.DataFrame(rows), judge=judge, scale=scale, uncalibrated=True, report=False
    )
    rows = result.scores()
    return rows["label"].astype(object).where(rows["status"] == "ok", rows["status"]).tolist()


def test_cuts_are_the_least_score_that_earns_each_label():
    fitted = {"model": "fitted/cuts", "fits": {"overall": {"cuts": {"2": 1.5, "5": 3}}}}
    given = verdicts_of(fitted, "1-5", one=["1", "2", "3", "insufficient", "error"])
    assert given == [1, 2, 5, "insufficient", "error"]


@pytest.mark.parametrize(("cut", "low", "high"), [(7, "6", "8"), (-2, "-3", "-1.5")])
def test_a_worded_verdict_among_numbers_stands_whatever_their_scale(cut, low, high):
    fitted = {"model": "fitted/cuts", "fits": {"overall": {"cuts": {"pass": cut}}}}
    assert verdicts_of(fitted, one=[low, high, "fail", "pass"]) == ["fail", "pass"] * 2


def test_a_majority_needs_a_quorum_and_gives_nothing_where_a_call_failed():
    given = verdicts_of(
        {"model": "panel/majority"},
        a=["pass", "pass", "pass", "pass", "pass"],
        b=["fail", "pass", "fail", "invalid", "pass"],
        c=["fail", "invalid", "invalid", "invalid", "error"],
    )
    assert given == ["fail", "pass", "insufficient", "invalid", "error"]


def test_a_weighted_panel_standardises_each_members_score():
    fit = {"weights": [3, 1], "means": [5, 0.5], "spreads": [2, 0.5], "cuts": {"pass": 0}}
    panel = {"model": "panel/weighted", "fits": {"overall": fit}}
    # 3 * (6 - 5) / 2 - 1 = 0.5, and 3 * (4 - 5) / 2 + 1 = -0.5
    given = verdicts_of(panel, a=["6", "4", "invalid"], b=["fail", "pass", "pass"])
    assert given == ["pass", "fail", "invalid"]


def test_only_what_decides_a_members_verdicts_is_in_the_fingerprint():
    def fingerprint(cut=0.5, fitted_on="", **member):
        inner = Judge(
            model="fitted/cuts",
            members=[{"model": "openai/a", **member}],
            fits={"correct": {"cuts": {"pass": cut}}},
        )
        judge = Judge(model="panel/majority", members=[inner, "openai/b"], fitted_on=fitted_on)
        rubric = rubric_with(criteria=[{"name": "correct", "question": "Right?"}])
        return build_instrument(judge, rubric).fingerprint

    reach = {"api_base": "https://x.test", "api_key_env": "K", "prices": {"input": 1, "output": 1}}
    assert fingerprint() == fingerprint(name="mine", fitted_on="0" * 12, **reach)
    changed = [fingerprint(cut=0.6), fingerprint(threshold=3), fingerprint(decoding={"seed": 1})]
    assert len({fingerprint(), *changed}) == 4


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"model": "panel/majority", "members": ["a/b"]}, "two or more"),
        ({"model": "openai/x", "members": ["a/b"]}, "is one of fitted/cuts"),
        ({"model": "cascade/confidence", "members": ["a/b", "a/c"]}, "takes escalate"),
        ({"model": "panel/majority", "members": ["a/b", "mine.yaml"]}, "cannot be a file"),
        (
            {"model": "panel/weighted", "members": ["a/b", "a/c"], "fits": {"q": {"weights": [1]}}},
            "a number for each member",
        ),
    ],
)
def test_a_faulty_judge_file_says_what_is_wrong(settings, told):
    Path("judge.yaml").write_text(json.dumps(settings))
    with pytest.raises(InputError, match=told):
        read_judge("judge.yaml")


def test_a_cascade_calls_the_expensive_judge_only_for_what_it_escalates():
    def served(seen):
        return Answer(over_http(right)(seen), model="expensive-1")

    with DirectEndpoint(served) as endpoint:
        cheap = Judge(model=f"{HERE}:unsure_of_tens", threshold=0.5)
        expensive = Judge(model="openai/expensive", api_base=endpoint.url)
        judge = Judge(
            model="cascade/confidence", members=[cheap, expensive], escalate={"below": 0.1}
        )
        result = judgekit.validate(write_sums(count=60), judge=judge, baseline_runs=1, report=False)
        assert result.judges[0].usage.calls == 60 + 6
        # The baseline asks both members about every anchor.
        assert (result.calls_made, len(endpoint.requests)) == (66 + 2 * 60, 6 + 60)
        options = {"certificate": result.certificate, "report": False}
        new = sums(20, first=500).drop(columns="human")
        with pytest.raises(InputError, match="runs the Python code"):
            judgekit.score(new, **options)
        scores = judgekit.score(new, trust=True, **options)
        rows = scores.scores()
        assert rows["id"][rows["decided_by"] == "openai/expensive"].tolist() == ["s500", "s510"]
        assert (scores.usage.calls, len(endpoint.requests)) == (22, 68)
        served_one = judgekit.load_judge(result.certificate, trust=True)
        assert served_one(input="700 + 1", output="It is 9.").label == "fail"
        assert judgekit.audit(result.certificate, trust=True, report=False).decision == "stable"
        endpoint.script = Answer(verdict("pass"), model="expensive-2")
        other = sums(20, first=600).drop(columns="human")
        assert judgekit.score(other, trust=True, **options).decision == "refused"
