"""What a certificate permits, refuses and corrects."""

from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import judgekit
from judgekit.calibration.labels.tuned_on import item_digests
from judgekit.schema.base import now
from judgekit.schema.errors import InputError
from tests.support.prebuilt import prebuilt
from tests.support.scoring import RUBRIC, certify, edit_certificate, judged, score, table

# TPR 0.95. Of the fails, 10% are passed and 10% get no label.
CALIBRATION = (
    (190, "pass", "pass"),
    (10, "fail", "pass"),
    (20, "pass", "fail"),
    (160, "fail", "fail"),
    (20, "insufficient", "fail"),
)
# What that judge makes of 1,000 items with a true pass rate of 0.6.
NEW = (610, "pass", None), (350, "fail", None), (40, "insufficient", None)


class Judge:
    """Gives the verdict that an output spells out."""

    def __init__(self):
        self.calls, self.reversed = 0, False
        self.network = SimpleNamespace(down=())  # an outage is not one of its settings

    def __call__(self, output):
        self.calls += 1
        verdict = output.split()[0]
        if verdict in self.network.down:
            raise ConnectionError("no route")
        verdict = "fail" if self.reversed else verdict
        return {
            "reasoning": f"It reads {verdict}.",
            "verdict": verdict.replace("ent", "ent_evidence"),
        }


def texts(*cells, **columns):
    items = table(*judged(*cells, **columns))
    outputs = items.pop("judge").str.pad(12, "right") + " " + items["id"]
    return items.assign(input="Is this so?", output=outputs).dropna(axis=1, how="all")


@pytest.fixture
def judge():
    return Judge()


@prebuilt
def certified_live():
    Path("rubric.yaml").write_text(RUBRIC.model_dump_json())
    texts((30, "pass", "pass"), (30, "fail", "fail"), topic="law").to_csv("set.csv", index=False)
    return certify("set.csv", judge=Judge(), rubric="rubric.yaml", by="topic", baseline_runs=2)


@pytest.fixture
def live(judge):
    """The options that score under a certificate of `judge`."""
    return {"certificate": certified_live(), "judge": judge}


@pytest.fixture
@prebuilt
def declared():
    return certify(table(*judged(*CALIBRATION)), rubric=RUBRIC)


FEW = (6, "pass", None), (4, "fail", None)


def change_the_rubric(live):
    Path("rubric.yaml").write_text(Path("rubric.yaml").read_text().replace("right", "kind"))


def let_a_month_pass(live):
    then = (now() - timedelta(days=31)).isoformat()
    edit_certificate(live["certificate"], lambda fields: fields.update(issued=then))


def drift(live):
    live["judge"].reversed = True
    assert judgekit.audit(**live, report=False).decision == "drift"


@pytest.mark.parametrize(
    ("invalidity", "advice"),
    [
        (change_the_rubric, "rubric.yaml has changed"),
        (lambda live: live.update(repeats=3), "fingerprint no longer matches"),
        (let_a_month_pass, "audit is overdue"),
        (drift, "found drift"),
    ],
)
def test_an_invalid_certificate_refuses_without_a_call_unless_uncalibrated(
    live, judge, invalidity, advice
):
    invalidity(live)
    judge.calls = 0
    refused = score(texts(*FEW), **live, out="scores.csv")
    assert (refused.decision, refused.exit_code, judge.calls) == ("refused", 1, 0)
    assert advice in refused.reason
    assert not Path("scores.csv").exists()

    anyway = score(texts(*FEW), **live, uncalibrated=True)
    assert (anyway.decision, anyway.calibrated) == ("scored", False)
    assert anyway.results[0].corrected is None
    assert anyway.scores()["calibrated"].tolist() == [False] * 10


def test_a_stable_audit_renews_an_overdue_certificate(live):
    let_a_month_pass(live)
    assert judgekit.audit(**live, report=False).decision == "stable"
    rows = score(texts(*FEW), **live).scores()
    assert rows["calibrated"].all()
    assert rows["reasoning"].tolist() == ["It reads pass."] * 6 + ["It reads fail."] * 4


def test_old_verdicts_read_again_do_not_renew_an_overdue_certificate(cli):
    table(*judged(*CALIBRATION)).to_csv("set.csv", index=False)
    certificate = certify("set.csv")
    let_a_month_pass({"certificate": certificate})
    assert "say nothing of judge today" in cli("audit", certificate, "--no-report").out
    refused = score(table(*judged(*FEW)), certificate=certificate)
    assert refused.next_command == "judgekit audit certificates/judge.json --verdicts VERDICTS"
    fresh = table(*judged(*CALIBRATION))[["id", "judge"]].set_axis(["id", "label"], axis=1)
    judgekit.audit(certificate, verdicts=fresh, report=False)
    assert score(table(*judged(*FEW)), certificate=certificate).decision == "scored"


def test_recorded_verdicts_do_not_pass_for_a_judge_that_is_called(live):
    verdicts = pd.DataFrame({"id": ["x"], "label": ["pass"]})
    result = score(None, certificate=live["certificate"], verdicts=verdicts)
    assert (result.decision, result.next_command) == ("refused", None)
    assert "without verdicts" in result.reason


def test_failed_calls_leave_the_run_incomplete_with_its_rows_and_a_wider_interval(live, judge):
    judge.network.down = ("fail",)
    result = score(texts(*FEW), **live, out="scores.csv", retries=0, assume_error_rates=True)
    assert (result.decision, result.exit_code) == ("incomplete", 4)
    assert pd.read_csv("scores.csv")["status"].tolist() == ["ok"] * 6 + ["error"] * 4
    assert result.results[0].corrected.low < 0.6


def test_items_outside_the_scope_are_marked_and_counted(live):
    items = texts(*FEW, topic="law")
    items.loc[0, "output"] += " and so on" * 100
    items.loc[1, "topic"] = "maths"
    result = score(items, **live)
    assert result.scores()["unmeasured"].notna().tolist() == [True] * 2 + [False] * 8
    assert sorted(result.unmeasured.values()) == [1, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "./new.csv"}, "would overwrite an input"),
        ({"out": "certificates/judge.json"}, "would overwrite an input"),
        ({"out": "scores.txt"}, "not a format"),
        ({"min": {"scor": 0.5}}, "no such score"),
        ({"by": "topik"}, "no such column"),
        ({"repeats": 0}, "repeats"),
    ],
)
def test_bad_options_cost_no_call(live, judge, options, message):
    texts(*FEW).to_csv("new.csv", index=False)
    with pytest.raises(InputError, match=message):
        score("new.csv", **live, **options)
    assert judge.calls == 0


def test_a_dry_run_calls_and_stores_nothing(live, judge):
    result = score(texts(*FEW), **live, dry_run=True)
    assert (result.previews[0].calls, result.run, judge.calls) == (10, None, 0)


def test_scoring_needs_a_certificate_or_the_word_uncalibrated():
    with pytest.raises(InputError, match="--uncalibrated"):
        judgekit.score(table(*judged(*NEW)))


def test_the_certificates_error_rates_count_abstentions_as_not_passing(declared):
    (row,) = score(table(*judged(*NEW)), certificate=declared, assume_error_rates=True).results
    assert (row.raw.value, row.corrected.value) == pytest.approx((610 / 960, 0.6))
    assert row.method == "error-rates"
    assert "95% of good outputs and 10% of bad ones" in row.assumes


def test_the_certificates_error_rates_correct_no_single_system(declared):
    items = table(*judged(*NEW, model="old"), *judged(*NEW, model="new"))
    overall, *systems = score(items, certificate=declared, assume_error_rates=True).results
    assert overall.corrected
    assert [(row.system, row.corrected) for row in systems] == [("new", None), ("old", None)]


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ([(5000, "pass", None)], "cannot explain"),
        ([(500, "pass", None), (500, "insufficient", None)], "Far more items have no verdict"),
    ],
)
def test_error_rates_that_plainly_do_not_carry_over_correct_nothing(declared, cells, reason):
    (row,) = score(table(*judged(*cells)), certificate=declared, assume_error_rates=True).results
    assert row.corrected is None
    assert reason in row.reason


def test_verdicts_that_name_no_judge_are_the_certified_ones():
    certificate = certify(table(*judged(*CALIBRATION)).rename(columns={"judge": "judge_gpt"}))
    verdicts = pd.DataFrame({"id": ["x", "y"], "label": ["pass", "fail"]})
    result = score(None, certificate=certificate, verdicts=verdicts)
    assert (result.judge, result.calibrated, result.results[0].raw.value) == ("gpt", True, 0.5)


def test_another_judges_verdicts_are_refused(declared):
    verdicts = pd.DataFrame({"id": ["x"], "judge": ["cheaper"], "label": ["pass"]})
    assert score(None, certificate=declared, verdicts=verdicts).decision == "refused"


def test_lower_agreement_than_certified_is_reported(declared):
    cells = (40, "pass", "pass"), (40, "pass", "fail"), (20, "fail", "fail")
    result = score(table(*judged(*cells)), certificate=declared)
    (check,) = result.agreement
    assert (check.now.value, check.certified.value, check.change) == (0.6, 0.875, "lower")


def test_a_certificate_from_model_made_labels_says_so(declared):
    edit_certificate(declared, lambda fields: fields.update(labelled_by="model"))
    result = score(table(*judged(*NEW)), certificate=declared)
    assert "model-labelled" in result.warnings[0]


def test_labels_that_the_judge_was_fitted_on_pass_no_floor_for_other_items():
    items = texts((200, "pass", "pass"), (20, "fail", "fail"))
    judge = judgekit.Judge(model="recorded/x", fitted_on=item_digests(items[:50], RUBRIC.show))
    options = {"judge": judge, "rubric": RUBRIC, "min": {"score": 0.5}}
    items["judge_x"] = items["human"]
    assert score(items, **options).decision == "pass"
    sampled = items.assign(human=items["human"].where(items.index % 2 == 0))
    result = score(sampled, **options)
    assert (result.decision, result.blockers[0].code) == ("inconclusive", "labels_were_fitted_on")
    assert score(sampled[50:], **options).decision == "pass"
