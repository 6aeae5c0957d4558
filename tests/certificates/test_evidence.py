"""A certificate rests on the judge of today, and old evidence does not overturn newer."""

import errno
import json
import os
from datetime import timedelta
from pathlib import Path

import pytest

import judgekit
from judgekit.jobs.validate.recheck import RECHECKED_ITEMS
from judgekit.schema.base import now
from judgekit.schema.errors import IncompleteError, InputError
from judgekit.store.certificates import read_certificate
from tests.support.changing import JUDGE, edit, serve
from tests.support.prebuilt import prebuilt
from tests.support.project import sums, write_sums

PATH = Path("certificates/judge.json")
COUNT = 45


def validate(**options):
    options = {"judge": JUDGE, "name": "judge", "baseline_runs": 2, "report": False, **options}
    return judgekit.validate("sums", **options)


def audit(**options):
    return judgekit.audit(PATH, trust=True, report=False, **options)


def scored(path=PATH):
    items = sums(3, first=500).drop(columns="human")
    return judgekit.score(items, certificate=path, trust=True, report=False).decision == "scored"


def replace_in(file, old, new):
    Path(file).write_text(Path(file).read_text().replace(old, new))


def reversed_labels(count=COUNT):
    rows = sums(count)
    return rows[["id"]].assign(label=rows["human"].map({"pass": "fail", "fail": "pass"}))


@pytest.fixture
def model(monkeypatch):
    write_sums(count=COUNT)
    return serve(monkeypatch)


@prebuilt
def certify():
    write_sums(count=COUNT)
    assert validate().decision == "pass"


@pytest.fixture
def certified(model):
    certify()
    model.calls = 0
    return model


def spend_the_audits():
    audit()
    edit(PATH, lambda fields: fields.update(audits=fields["audits"] * 52))


@pytest.mark.parametrize(
    ("before", "options"),
    [
        (lambda: None, {"name": "another"}),
        (lambda: replace_in("sums/items.csv", "It is 2.", "It  is 2."), {}),
        (spend_the_audits, {}),
    ],
    ids=["another name", "a typo mended", "52 audits"],
)
def test_cached_replies_do_not_certify_a_model_that_has_changed(certified, before, options):
    before()
    certified.kind, certified.calls = "lenient", 0
    result = validate(**options)
    assert (result.decision, result.certificate) == ("fail", None)
    assert result.results[0].metrics["kappa"].value == 0
    assert result.calls_made == certified.calls
    assert "withdrawn" in " ".join(result.warnings)
    assert not scored()


@pytest.mark.slow
def test_one_baseline_run_is_enough_where_it_plainly_fails_the_gate(model):
    few_bad = sums(90).query("human == 'pass' or index < 30")
    options = {"judge": JUDGE, "baseline_runs": 1, "min": {"kappa": 0.5}, "report": False}
    options |= {"rubric": "sums/rubric.yaml"}
    assert judgekit.validate(few_bad, **options, name="first").decision == "pass"
    model.kind = "lenient"  # ten changes of one run are too few for an audit's test
    assert judgekit.validate(few_bad, **options, name="second").decision == "fail"


@pytest.mark.slow
def test_a_changed_model_that_is_still_good_is_certified_on_its_own_replies(certified):
    write_sums(count=150)
    validate(baseline_runs=5)
    Path("certificates/judge.json").unlink()
    certified.kind = "other"
    result = validate(baseline_runs=5)
    assert (result.decision, result.results[0].metrics["agreement"].value) == ("pass", 0.9)
    assert (audit().decision, scored()) == ("stable", True)


@pytest.mark.parametrize("noise", [pytest.param(0, marks=pytest.mark.slow), 0.04])
def test_an_unchanged_judge_pays_only_for_the_new_baseline(model, noise):
    write_sums(count=120)
    model.noise = noise
    assert (validate().decision, model.calls) == ("pass", 3 * 120)
    for name, baseline_calls in (("judge", 0), ("another", 2 * 120)):
        model.calls = 0
        assert validate(name=name).decision == "pass"
        assert model.calls - baseline_calls in ((20, 40) if noise else (20,))
    assert scored()


@pytest.mark.slow
def test_a_model_that_changes_during_the_baseline_is_judged_afresh(model):
    model.on_call[5 * COUNT + 1] = lambda: setattr(model, "kind", "lenient")
    assert (validate(baseline_runs=5).decision, PATH.exists()) == ("fail", False)


@pytest.mark.slow
def test_a_second_home_that_finds_a_change_withdraws_the_certificate(certified, monkeypatch):
    first = os.environ["JUDGEKIT_HOME"]
    monkeypatch.setenv("JUDGEKIT_HOME", "second")
    certified.kind = "lenient"
    assert validate(name="another").decision == "fail"
    monkeypatch.setenv("JUDGEKIT_HOME", first)
    assert (scored(), validate().decision) == (False, "fail")
    certified.kind = "right"
    assert (validate().decision, scored()) == ("pass", True)


@pytest.mark.slow
def test_replies_from_before_a_change_that_another_home_found_are_not_reused(
    certified, monkeypatch
):
    first = os.environ["JUDGEKIT_HOME"]
    assert scored()
    monkeypatch.setenv("JUDGEKIT_HOME", "second")
    certified.kind, certified.one_in = "other", 4
    assert validate(min={"kappa": 0.1}).decision == "pass"
    monkeypatch.setenv("JUDGEKIT_HOME", first)
    certified.calls = 0
    assert (scored(), certified.calls) == (True, 3)


def test_drift_of_a_member_ends_the_certificate_of_the_judge_that_it_is_in(certified):
    Path("fitted.yaml").write_text(
        f"{{model: fitted/cuts, members: ['{JUDGE}'], fits: {{correct: {{cuts: {{pass: 0.5}}}}}}}}"
    )
    fitted = validate(judge="fitted.yaml", name="fitted").certificate
    assert scored(fitted)
    certified.kind = "lenient"
    assert (audit().decision, scored(fitted)) == ("drift", False)
    certified.kind = "right"
    assert (validate(judge="fitted.yaml", name="fitted").decision, scored(fitted)) == ("pass", True)


def test_a_certificate_whose_keys_a_formatter_has_sorted_is_withdrawn_too(certified):
    PATH.write_text(json.dumps(json.loads(PATH.read_text()), indent=2, sort_keys=True))
    PATH.with_name("empty.json").touch()
    assert scored()
    certified.kind = "lenient"
    assert validate(name="another").decision == "fail"
    assert read_certificate(PATH).withdrawn.changed


def test_drift_that_is_found_while_a_validation_runs_stands(certified):
    def drift():
        certified.kind = "lenient"
        assert audit().decision == "drift"
        certified.kind = "right"

    write_sums(count=COUNT + 1)
    certified.on_call[1] = drift
    result = validate()
    assert (result.decision, result.certificate) == ("incomplete", None)
    assert ([each.decision for each in read_certificate(PATH).audits], scored()) == (
        ["drift"],
        False,
    )


@pytest.mark.slow
def test_a_stable_audit_during_a_validation_is_kept(certified):
    write_sums(count=COUNT + 1)
    certified.on_call[1] = audit
    assert validate().decision == "pass"
    assert len(read_certificate(PATH).audits) == 1


def test_a_full_disk_at_the_certificate_costs_no_second_baseline(model, monkeypatch):
    def full(draft, target):
        if Path(target) == PATH:
            raise OSError(errno.ENOSPC, "No space left on device")
        draft.rename(target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", full)
        with pytest.raises(IncompleteError, match="disk is full"):
            validate()
    assert (validate().decision, model.calls) == ("pass", 3 * COUNT + RECHECKED_ITEMS)


@pytest.mark.parametrize("name", ["judge", pytest.param("another", marks=pytest.mark.slow)])
def test_failing_on_corrected_labels_withdraws_until_a_validation_passes(certified, name):
    assert validate(human=reversed_labels(), name=name).decision == "fail"
    assert (scored(), audit().decision) == (False, "inconclusive")
    assert (validate().decision, scored(), certified.calls) == (
        "pass",
        True,
        3 + 2 * RECHECKED_ITEMS,
    )


@pytest.mark.slow
def test_failing_only_a_stricter_gate_withdraws_nothing(certified):
    labels = sums(COUNT)[["id"]].assign(
        label=sums(COUNT)["human"].mask(lambda x: x.index < 3, "fail")
    )
    assert validate(human=labels, min={"agreement": 0.999}).decision == "fail"
    assert scored()


def test_after_fresh_labels_failed_only_newer_labels_certify(certified):
    assert audit(human=reversed_labels()).decision == "drift"
    certified.calls = 0
    for name in ("judge", "another"):
        with pytest.raises(InputError, match="older labels"):
            validate(name=name)
    assert (certified.calls, scored()) == (0, False)
    write_sums(count=2 * COUNT)
    assert (validate().decision, scored()) == ("pass", True)


class TestRecorded:
    ROWS = sums(90)

    def write(self, file, wrong=()):
        labels = self.ROWS["human"].mask(self.ROWS.index.isin(wrong), "pass")
        self.ROWS[["id"]].assign(label=labels).to_csv(file, index=False)
        return file

    def validate(self, file="old.csv", name="judge"):
        return judgekit.validate(human="human.csv", verdicts=file, name=name, report=False)

    def scored(self, path=PATH):
        return judgekit.score(verdicts="old.csv", certificate=path, report=False).calibrated

    @staticmethod
    @prebuilt
    def certify():
        self = TestRecorded()
        self.write("human.csv")
        assert self.validate(self.write("old.csv")).decision == "pass"

    @pytest.fixture(autouse=True)
    def certified(self):
        self.certify()

    def test_only_newer_verdicts_lift_a_drift(self):
        self.validate(name="twin")
        assert audit(verdicts=self.write("bad.csv", range(90))).decision == "drift"
        assert not self.scored("certificates/twin.json")
        Path("part.csv").write_text("".join(Path("old.csv").read_text().splitlines(True)[:-1]))
        for file, name in [("old.csv", "judge"), ("old.csv", "another"), ("part.csv", "judge")]:
            with pytest.raises(InputError, match="verdicts from before"):
                self.validate(file, name)
        assert not self.scored()
        assert (self.validate(self.write("new.csv", [0])).decision, self.scored()) == ("pass", True)
        with pytest.raises(InputError, match="verdicts from before"):
            self.validate()

    def test_only_newer_verdicts_renew_it(self):
        edit(PATH, lambda fields: fields.update(issued=(now() - timedelta(days=40)).isoformat()))
        Path("old.csv").write_text(Path("old.csv").read_text() + "\n")
        for name in ("judge", "another"):
            result = self.validate(name=name)
            assert "verdicts are old" in result.warnings[-1]
            assert not self.scored(result.certificate)
        assert (audit(verdicts="old.csv").renews, self.scored()) == (False, False)
        assert (self.validate(self.write("new.csv", [0])).decision, self.scored()) == ("pass", True)

    def test_other_verdicts_under_another_name_are_another_judges(self):
        assert self.validate(self.write("trial.csv", range(90)), "trial").decision == "fail"
        assert self.scored()
        assert self.validate("trial.csv").decision == "fail"
        assert not self.scored()
