"""A judge that only looks for faults finds none in a blank output."""

import pandas as pd
import pytest

import judgekit

OLD = pd.DataFrame({"id": range(80), "input": [f"question {n}" for n in range(80)]})
OLD["output"] = [f"answer {n} {'kind' if n % 4 else 'rude'}" for n in range(80)]


def finds_faults(item):
    return "rude" not in item["output"]


def rubric(*criteria, **more):
    criteria = [{"name": "polite", "question": "Polite?"} | each for each in criteria or [{}]]
    return judgekit.Rubric(name="r", criteria=criteria, **more)


def blanked(count, blank=""):
    return OLD.assign(output=OLD["output"].mask(OLD.index < count, blank))


def gate(new, old=OLD, **options):
    options = {"judge": finds_faults, "rubric": rubric(), "uncalibrated": True} | options
    gated = {"max_drop": 0, "allow_inconclusive": True, "report": False}
    return judgekit.score(new, against=old, out="rows.csv", **gated, **options)


@pytest.mark.parametrize("blank", ["", None, " \n"])
def test_blank_outputs_do_not_get_through(blank):
    result = gate(blanked(40, blank))
    assert result.exit_code and "failed_traces" in {each.code for each in result.blockers}
    assert pd.read_csv("rows.csv")["reason"].dropna().tolist() == ["no_answer"] * 40


@pytest.mark.parametrize("blanks", [40, 80])
def test_nor_on_recorded_verdicts(blanks):
    new, old = (each.assign(judge="pass") for each in (blanked(blanks), OLD))
    result = gate(new, old, judge=None, rubric=None)
    assert result.exit_code and "failed_traces" in {each.code for each in result.blockers}
    assert ('leave out the column "output"' in " ".join(result.warnings)) == (blanks == 80)


def test_recorded_verdicts_may_come_without_their_outputs():
    table = OLD.drop(columns="output").assign(judge="pass")
    assert not gate(table, table, judge=None, rubric=None).exit_code


def test_a_judge_that_fails_them_fails_the_release():
    result = gate(blanked(60), judge=lambda item: "kind" in item["output"])
    assert (result.decision, result.results[0].raw.n) == ("fail", 80)


def test_the_rubrics_checks_come_first():
    check = {"unless": "matches", "pattern": r"\S", "label": "pass"}
    gate(blanked(4), rubric=rubric({"name": "checked", "checks": [check]}, {}))
    rows = pd.read_csv("rows.csv")[:8]
    assert rows["status"].tolist() == ["ok", "invalid"] * 4


@pytest.mark.parametrize(("cap", "blanks", "blocks"), [(0.3, 16, False), (0.06, 6, True)])
def test_the_cap_is_the_certificates(cap, blanks, blocks):
    labelled = OLD.assign(human=["pass" if n % 4 else "fail" for n in range(80)])
    own = {"rubric": rubric(gate={"max": {"unanswered_rate": cap}}), "judge": finds_faults}
    path = judgekit.validate(labelled, baseline_runs=1, report=False, **own).certificate
    result = gate(blanked(blanks), certificate=path, uncalibrated=False, **own)
    assert ("failed_traces" in {each.code for each in result.blockers}) == blocks


def test_a_score_without_a_gate_says_that_they_were_blank():
    options = {"judge": finds_faults, "rubric": rubric(), "uncalibrated": True, "report": False}
    result = judgekit.score(blanked(40), **options)
    assert result.exit_code == 0 and "40 of 80 outputs are blank" in " ".join(result.warnings)


@pytest.mark.parametrize(("label", "blockers"), [("fail", []), ("pass", ["labels_may_be_stale"])])
def test_only_a_blank_that_raters_passed_casts_doubt_on_their_labels(label, blockers):
    labelled = OLD.assign(human=["pass" if n % 4 else "fail" for n in range(80)])
    own = {"rubric": rubric(), "judge": finds_faults, "report": False}
    path = judgekit.validate(labelled, baseline_runs=1, **own).certificate
    new = blanked(30).assign(human=labelled["human"].mask(OLD.index < 30, label))
    result = judgekit.score(new, certificate=path, min={"score": 0.3}, **own)
    assert [each.code for each in result.blockers] == blockers
