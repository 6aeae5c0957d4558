"""Evidence about a member is evidence about the judge that is made of it."""

from datetime import timedelta
from pathlib import Path

import pandas as pd
import pytest

import judgekit
from judgekit.schema.base import now
from judgekit.schema.errors import InputError
from tests.support.changing import JUDGE, edit, serve
from tests.support.project import sums, write_sums

ROWS = sums(45)
RIGHT = "python:tests.support.project:right"


def fitted(member):
    fits = {"correct": {"cuts": {"pass": 0.5}}}
    return {"model": "fitted/cuts", "members": [member], "fits": fits}


def panel(*members):
    return {"model": "panel/majority", "members": members}


def verdicts(file, wrong=(), rows=ROWS):
    """They name no judge."""
    labels = rows["human"].mask(rows.index.isin(wrong), "pass")
    rows[["id"]].assign(label=labels).to_csv(file, index=False)
    return file


def validate(judge, name="judge", **options):
    options |= {"judge": judge, "name": name, "baseline_runs": 2, "report": False}
    return judgekit.validate("sums", **options)


def audit(name="judge", **options):
    return judgekit.audit(f"certificates/{name}.json", trust=True, report=False, **options)


def score(name="judge", **options):
    options |= {"certificate": f"certificates/{name}.json", "trust": True, "report": False}
    return judgekit.score(ROWS.drop(columns="human"), **options)


@pytest.fixture(autouse=True)
def model(monkeypatch):
    write_sums(count=len(ROWS))
    return serve(monkeypatch)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("audited", "refused"),
    [
        ("fitted", {"alone", "fitted", "panel"}),
        ("panel", {"panel"}),  # either member may be the cause
    ],
)
def test_a_change_in_a_judge_is_one_in_its_only_member(model, audited, refused):
    write_sums(count=60)  # four tries on the same labels widen the intervals
    judges = {"alone": JUDGE, "fitted": fitted(JUDGE), "panel": panel(JUDGE, RIGHT), "other": RIGHT}
    assert {validate(judge, name).decision for name, judge in judges.items()} == {"pass"}
    model.kind = "lenient"
    assert audit(audited).decision == "drift"
    assert {name for name in judges if score(name).decision == "refused"} == refused


@pytest.mark.slow
def test_a_member_that_fails_again_after_its_drift_is_no_news_to_a_later_panel(model):
    validate(JUDGE, "alone")
    model.kind = "lenient"
    assert audit("alone").decision == "drift"
    assert validate(panel(JUDGE, RIGHT, RIGHT)).decision == "pass"
    assert (validate(JUDGE, "alone").decision, score().decision) == ("fail", "scored")


@pytest.mark.slow
def test_drift_of_a_member_that_is_found_while_a_validation_runs_stands(model):
    def drift():
        model.kind = "lenient"
        assert audit("alone").decision == "drift"
        model.kind = "right"

    validate(JUDGE, "alone")
    model.on_call[model.calls + 1] = drift
    result = validate(fitted(JUDGE))
    assert (result.decision, result.certificate) == ("incomplete", None)


@pytest.mark.parametrize(
    "judge",
    [fitted("recorded/ours"), pytest.param(panel("recorded/ours", RIGHT), marks=pytest.mark.slow)],
)
def test_fresh_labels_need_the_verdicts_of_a_recorded_member(judge):
    assert validate(judge, verdicts=verdicts("old.csv")).decision == "pass"
    write_sums(count=90)
    with pytest.raises(InputError, match="recorded/ours has no verdict on 45 of the 90"):
        audit(human="sums/human.csv", verdicts="old.csv")
    result = audit(human="sums/human.csv", verdicts=verdicts("new.csv", rows=sums(90)))
    assert (result.decision, result.gate_decision) == ("stable", "pass")


def test_judged_only_asks_for_a_row_of_every_recorded_member():
    rows = ROWS[["id"]].assign(label=ROWS["human"])
    both = pd.concat([rows.assign(judge="one"), rows[5:].assign(judge="two")], ignore_index=True)
    result = validate(panel("recorded/one", "recorded/two"), verdicts=both, judged_only=True)
    assert any("Left out 5 labelled items" in warning for warning in result.warnings)


class TestRecordedBesideLive:
    def validate(self, file="old.csv"):
        return validate(panel("recorded/ours", JUDGE), verdicts=file)

    @pytest.fixture(autouse=True)
    def certified(self, model):
        assert self.validate(verdicts("old.csv")).decision == "pass"

    def test_an_audit_on_old_verdicts_still_speaks_of_the_live_member(self):
        result = audit()
        assert "no change, but its recorded members were not" in " ".join(str(result).split())
        assert result.repeat_command.endswith("--verdicts VERDICTS --trust")

    def test_only_newer_verdicts_lift_a_drift(self):
        assert audit(verdicts=verdicts("bad.csv", range(45))).decision == "drift"
        with pytest.raises(InputError, match="verdicts from before"):
            self.validate()
        with pytest.raises(InputError, match="verdicts from before"):
            self.validate(verdicts("fewer.csv", rows=ROWS[1:]))
        assert self.validate(verdicts("new.csv", [0])).decision != "fail"

    @pytest.mark.slow
    @pytest.mark.parametrize("form", ["error", "no row"])
    @pytest.mark.parametrize(("lost", "decision"), [(15, "inconclusive"), (30, "incomplete")])
    def test_an_outage_in_the_recorded_verdicts_is_no_drift(self, form, lost, decision):
        rows = ROWS.assign(human=ROWS["human"].mask(ROWS.index < lost, "error"))
        file = verdicts("gaps.csv", rows=rows if form == "error" else rows[lost:])
        result = audit(verdicts=file)
        assert result.decision == decision, result.reason

    @pytest.mark.slow
    def test_dropping_an_old_verdict_renews_nothing(self):
        long_ago = (now() - timedelta(days=40)).isoformat()
        edit("certificates/judge.json", lambda fields: fields.update(issued=long_ago))
        verdicts("old.csv", rows=ROWS[1:])
        assert not audit().renews
        judge = panel("recorded/ours", JUDGE)
        assert validate(judge, verdicts="old.csv", judged_only=True).decision == "pass"
        assert score(verdicts="old.csv").decision == "refused"

    @pytest.mark.slow
    def test_a_drift_of_the_live_member_asks_for_no_new_verdicts(self, model):
        model.kind = "lenient"
        assert audit().decision == "drift"
        model.kind = "right"
        assert (self.validate().decision, score(verdicts="old.csv").calibrated) == ("pass", True)

    @pytest.mark.slow
    def test_only_newer_verdicts_renew_it(self, model):
        long_ago = (now() - timedelta(days=40)).isoformat()
        edit("certificates/judge.json", lambda fields: fields.update(issued=long_ago))
        Path("old.csv").write_text(Path("old.csv").read_text() + "\n")
        assert self.validate().decision == "pass"
        refused = score(verdicts="old.csv")
        assert (refused.decision, "--verdicts" in refused.next_command) == ("refused", True)
        model.kind, model.one_in = "other", 45  # the live member's noise makes no verdict new
        assert (audit().decision, score(verdicts="old.csv").decision) == ("stable", "refused")
        assert audit(verdicts=verdicts("new.csv")).renews
        assert score(verdicts="new.csv").calibrated
