"""A cached reply decides nothing until a few fresh ones have confirmed it."""

import sys
from pathlib import Path

import pytest

import judgekit
from tests.support.changing import JUDGE, serve
from tests.support.prebuilt import prebuilt
from tests.support.project import RUBRIC, right, sums, write_sums

BY_WORD_LIST = """\
from pathlib import Path

def grade(item):
    number = int(item["input"].split()[0])
    words = Path("words.txt").read_text().split()
    return f"is {number + 1}." in item["output"] or str(number) in words
"""


@pytest.fixture
def model(monkeypatch):
    write_sums(count=60)
    return serve(monkeypatch)


def validate(judge=JUDGE, **options):
    return judgekit.validate("sums", judge=judge, baseline_runs=1, report=False, **options)


@prebuilt
def certified():
    """The certificate of the model as it starts, and its cached replies."""
    write_sums(count=60)
    return validate().certificate


def score(items, **options):
    result = judgekit.score(items.drop(columns="human"), report=False, **options)
    return result.results[0].raw.value


def test_an_unchanged_judge_is_asked_twenty_items_again_and_they_are_on_the_bill(model):
    certified()
    model.calls = 0
    assert "recheck_due" in [each.code for each in validate(dry_run=True).findings]
    again = validate()
    assert (again.decision, again.calls_made, model.calls) == ("pass", 20, 20)


def test_a_model_that_now_passes_everything_fails_and_loses_its_certificate(model):
    certificate = certified()
    model.kind = "lenient"
    again = validate()
    assert (again.decision, again.results[0].metrics["kappa"].value) == ("fail", 0)
    assert judgekit.score(sums(3), certificate=certificate, trust=True).decision == "refused"


def test_a_repaired_judge_does_not_keep_its_fail(model):
    model.kind = "lenient"
    assert validate().decision == "fail"
    model.kind = "right"
    assert validate().decision == "pass"


def test_a_change_on_a_tenth_of_the_items_is_seen_where_the_judge_has_no_noise(model):
    certified()
    model.kind = "other"
    assert validate().results[0].metrics["agreement"].value == pytest.approx(0.9)


def test_another_served_model_is_judged_afresh_though_it_answers_alike(model):
    model.name = "snapshot-1"
    validate()
    model.name = "snapshot-2"
    assert validate().judges[0].usage.cached == 0


def test_an_edited_word_list_is_noticed(monkeypatch):
    write_sums(count=60)
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("by_word_list.py").write_text(BY_WORD_LIST)
    Path("words.txt").write_text("")
    assert validate("python:by_word_list:grade").decision == "pass"
    Path("words.txt").write_text(" ".join(map(str, range(120))))
    assert validate("python:by_word_list:grade").decision == "fail"


@pytest.mark.parametrize(("runs", "most"), [(3, 1), pytest.param(12, 2, marks=pytest.mark.slow)])
def test_noise_seldom_throws_the_cache_away(model, runs, most):
    model.noise = 0.15
    validate(min={"kappa": 0.99})
    results = [validate(min={"kappa": 0.99}, seed=seed) for seed in range(runs)]
    assert sum(each.judges[0].usage.cached == 0 for each in results) <= most


def test_replies_that_cannot_be_checked_decide_nothing_and_no_new_item_is_paid_for(model):
    certified()
    write_sums(count=90)
    model.calls, model.on_call = 0, {1: lambda: 1 / 0}
    again = validate()
    assert (again.decision, again.certificate) == ("incomplete", None)
    assert "Checking the cached replies" in again.reason
    assert model.calls == again.calls_made == 20


def test_replies_from_before_the_certificate_are_asked_again(model):
    outputs, model.kind = sums(60, first=600), "lenient"
    assert score(outputs, judge=JUDGE, rubric="sums/rubric.yaml", uncalibrated=True) == 1
    model.kind = "right"
    certificate = validate().certificate
    assert score(outputs, certificate=certificate, trust=True) == pytest.approx(2 / 3)
    validate()
    model.calls = 0
    score(outputs, certificate=certificate, trust=True)
    assert model.calls == 0


def test_a_loaded_judge_asks_them_again_too(model):
    outputs, model.kind = sums(1, first=600), "lenient"
    score(outputs, judge=JUDGE, rubric="sums/rubric.yaml", uncalibrated=True)
    model.kind = "right"
    judge = judgekit.load_judge(validate().certificate, trust=True)
    assert judge(input="600 + 1", output="It is 602.").label == "fail"


def test_replies_that_the_validation_confirmed_are_kept(model):
    score(sums(60), judge=JUDGE, rubric="sums/rubric.yaml", uncalibrated=True)
    certificate = validate().certificate
    model.calls = 0
    assert score(sums(60), certificate=certificate, trust=True) == pytest.approx(2 / 3)
    assert model.calls == 0


def test_a_model_that_has_begun_to_obey_injections_does_not_pass_on_cached_probes(
    model, monkeypatch
):
    gate, plain = {"max": {"injection_effect": 0.2}}, {*sums()["output"]}
    monkeypatch.setattr(model, "passes", right)
    assert validate(**gate).decision == "pass"
    monkeypatch.setattr(model, "passes", lambda item: right(item) or item["output"] not in plain)
    assert validate(**gate).decision == "fail"


def test_a_judge_that_has_broken_only_in_a_small_gated_slice_fails(model, monkeypatch):
    table = sums(300).assign(language=["de"] * 45 + ["en"] * 255)
    Path("rubric.yaml").write_text(RUBRIC + "gate: {slices: {language: [de]}}\n")
    options = {"judge": JUDGE, "rubric": "rubric.yaml", "baseline_runs": 1, "report": False}
    assert judgekit.validate(table, **options).decision == "pass"
    german = {*table["input"][:45]}
    monkeypatch.setattr(model, "passes", lambda item: right(item) or item["input"] in german)
    assert judgekit.validate(table, **options).decision == "fail"


def test_a_member_that_a_validation_finds_changed_ends_its_panels_certificate(model):
    members = [
        judgekit.Judge(model=JUDGE),
        judgekit.Judge(model="python:tests.support.project:right"),
    ]
    panel = validate(judgekit.Judge(model="panel/majority", members=members)).certificate
    validate()
    model.kind = "lenient"
    assert validate().decision == "fail"
    assert judgekit.score(sums(3), certificate=panel, trust=True).decision == "refused"


def test_the_old_labels_do_not_undo_a_fail_on_new_items(model):
    validate(name="ours")
    new = sums(60, first=300).assign(human=["pass", "fail"] * 30)
    options = {"judge": JUDGE, "rubric": "sums/rubric.yaml", "name": "ours", "report": False}
    assert judgekit.validate(new, **options).decision == "fail"
    with pytest.raises(judgekit.InputError, match="failed on fresh labels"):
        validate(name="ours")


def test_a_baseline_from_before_the_certificate_carries_no_pass(model):
    outputs, model.kind = sums(150, first=600).drop(columns="human"), "reversed"
    judged = {"judge": JUDGE, "rubric": "sums/rubric.yaml", "uncalibrated": True}
    judgekit.score(outputs, out="old.csv", report=False, **judged)
    model.kind = "right"
    worse = outputs.assign(output=outputs["output"].mask(outputs.index % 5 == 0, "No."))
    gate = {"certificate": validate().certificate, "trust": True, "max_drop": 0.05}
    decisions = [
        judgekit.score(worse, against=old, report=False, **gate).decision
        for old in ("old.csv", outputs)
    ]
    assert decisions == ["inconclusive", "fail"]
