"""Audits of a judge that is called."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import judgekit
from judgekit.judging.backends.local import LocalModel
from judgekit.schema.calling import Reply
from judgekit.schema.errors import InputError
from judgekit.store.certificates import read_certificate, update_certificate
from tests.support.prebuilt import prebuilt

CERTIFICATE = Path("certificates/judge.json")
COUNT = 60


class Judge:
    """Passes even numbers, unless it is told otherwise."""

    def __init__(self):
        self.seen, self.otherwise = [], {}

    def __call__(self, output):
        number = int(output.split()[-1])
        self.seen.append(number)
        verdict = self.otherwise.get(number, "fail" if number % 2 else "pass")
        if isinstance(verdict, Exception):
            raise verdict
        return verdict


def table(numbers):
    return pd.DataFrame(
        {
            "id": [f"i{n}" for n in numbers],
            "input": "Is it even?",
            "output": [f"secret {n}" for n in numbers],
            "size": ["small" if n < 20 else "large" for n in numbers],
            "human": ["fail" if n % 2 else "pass" for n in numbers],
        }
    )


def validate(judge, **options):
    return judgekit.validate(
        "data", judge=judge, rubric="rubric.yaml", name="judge", report=False, **options
    )


def audit(judge, *dataset, path=CERTIFICATE, **options):
    return judgekit.audit(path, *dataset, judge=judge, report=False, **options)


@pytest.fixture
def judge():
    certify()
    return Judge()


@prebuilt
def certify():
    Path("data").mkdir()
    rows = table(range(COUNT))
    rows.drop(columns="human").to_csv("data/items.csv", index=False)
    rows[["id"]].assign(label=rows["human"]).to_csv("data/human.csv", index=False)
    Path("rubric.yaml").write_text("name: even\ncriteria: [{name: even, question: 'Is it?'}]")
    judge = Judge()
    assert validate(judge).decision == "pass"
    assert len(judge.seen) == COUNT + 5 * COUNT


def test_an_unchanged_judge_is_stable_and_the_audit_is_kept(judge):
    result = audit(judge)
    assert (result.decision, result.kind, result.audits_used) == ("stable", "audit", 1)
    assert sorted(judge.seen) == list(range(COUNT))
    [found] = result.results
    assert (found.n, found.changed.value, found.detectable) == (COUNT, 0, 0.1)
    assert [point.decision for point in found.history] == ["baseline", "stable"]
    assert [record.run for record in read_certificate(CERTIFICATE).audits] == [result.run]
    assert "secret" not in CERTIFICATE.read_text()
    assert "Question: Is it?" in str(result)


def test_drift_is_described_and_latches_until_a_new_validation(judge):
    judge.otherwise = dict.fromkeys(range(1, 19, 2), "pass")
    result = audit(judge)
    [found] = result.results
    assert result.exit_code == 1
    assert "more passes" in result.reason
    assert found.changed.value == found.shifts["score"].change.value == pytest.approx(9 / COUNT)
    assert found.shifts["agreement"].now.value == pytest.approx(51 / COUNT)
    changed = pd.read_json(result.changed_file, lines=True)
    assert changed["id"].tolist() == [f"i{n}" for n in judge.otherwise]
    assert (found.slices[0].value, found.slices[0].changed.value) == ("small", 9 / 20)

    judge.otherwise, judge.seen = {}, []
    for later in (audit(judge), audit(judge, baseline=True)):
        assert (later.decision, later.drifted, judge.seen) == ("drift", result.drifted, [])
    assert validate(judge, baseline_runs=1).decision == "pass"
    assert audit(judge).decision == "stable"


def test_an_outage_is_not_drift_and_leaves_the_certificate_alone(judge):
    before = CERTIFICATE.read_text()
    judge.otherwise = {3: ConnectionError("down")}
    result = audit(judge, retries=0)
    assert (result.decision, result.exit_code, result.results) == ("incomplete", 4, ())
    assert CERTIFICATE.read_text() == before


def test_a_replacement_is_tested_at_five_percent_and_changes_nothing(judge):
    before = CERTIFICATE.read_text()
    judge.otherwise = dict.fromkeys([1, 3, 5], "pass")

    def other(output):
        return judge(output)

    result = audit(other)
    assert (result.decision, result.kind, result.drifted) == ("drift", "replacement", None)
    assert CERTIFICATE.read_text() == before
    with pytest.raises(InputError, match="cannot join that baseline"):
        audit(other, baseline=True)
    assert audit(judge).decision == "stable"


def test_a_baseline_run_is_an_audit_first_and_there_are_only_five(judge):
    first = audit(judge, baseline=True)
    update_certificate(CERTIFICATE, lambda old: old.model_copy(update={"audits": old.audits * 4}))
    results = first, audit(judge, baseline=True)
    assert [(each.baseline_runs, each.audits_used) for each in results] == [(6, 1), (10, 5)]
    with pytest.raises(InputError, match="could hide a slow drift"):
        audit(judge, baseline=True)


def test_a_drifted_run_never_joins_the_baseline(judge):
    judge.otherwise = dict.fromkeys(range(20), "insufficient_evidence")
    result = audit(judge, baseline=True)
    assert (result.decision, result.baseline_runs) == ("drift", 5)
    assert result.results[0].shifts["insufficient_rate"].now.value == pytest.approx(1 / 3)
    assert read_certificate(CERTIFICATE).drifted


def test_a_spent_budget_asks_for_a_new_validation(judge):
    audit(judge)
    update_certificate(CERTIFICATE, lambda old: old.model_copy(update={"audits": old.audits * 51}))
    assert "error budget: 0" in audit(judge).warnings[-1]
    judge.seen.clear()
    spent = audit(judge)
    assert (spent.exit_code, spent.audits_used, judge.seen) == (3, 52, [])
    assert "judgekit validate" in spent.reason
    validate(judge, baseline_runs=1)
    assert audit(judge).audits_used == 1


def test_audits_at_once_each_leave_their_record(judge):
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(audit, [judge] * 2))
    assert {a.run for a in read_certificate(CERTIFICATE).audits} == {r.run for r in results}
    assert sorted(result.audits_used for result in results) == [1, 2]


def test_an_audit_from_another_machine_meanwhile_is_not_lost(judge):
    audit(judge)

    class Meanwhile(dict):
        def get(self, number, usual):
            if number == 0:
                twice = lambda old: old.model_copy(update={"audits": old.audits * 2})  # noqa: E731
                update_certificate(CERTIFICATE, twice)
            return usual

    judge.otherwise = Meanwhile()
    assert audit(judge).audits_used == len(read_certificate(CERTIFICATE).audits) == 3


def test_a_clone_needs_only_the_certificate_and_the_items(judge, monkeypatch, tmp_path):
    for folder in ("certificates", "data"):
        shutil.copytree(folder, tmp_path / "clone" / folder)
    shutil.rmtree("data")
    with pytest.raises(InputError, match="Name it"):
        audit(judge)
    assert audit(judge, "clone/data").decision == "stable"
    Path("clone/data/human.csv").unlink()
    monkeypatch.setenv("JUDGEKIT_HOME", str(tmp_path / "another"))
    assert audit(judge, path="clone" / CERTIFICATE).decision == "stable"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("secret 7,", "secret 8,", r"changed since .*: i7\."), ("i7,", "j7,", r"lacks 1 .*: i7\.")],
)
def test_changed_and_lost_anchors_are_refused_by_name(judge, old, new, message):
    for path in Path("data").iterdir():
        path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        audit(judge)
    assert judge.seen == []


@pytest.mark.parametrize(
    ("old", "new", "message"), [('"1010', '"10', "damaged"), ("Is it?", "Was it?", "edited")]
)
def test_an_edited_certificate_is_refused(judge, old, new, message):
    CERTIFICATE.write_text(CERTIFICATE.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        audit(judge)


def test_a_dry_run_calls_and_records_nothing(judge):
    before = CERTIFICATE.read_text()
    result = audit(judge, dry_run=True)
    assert [(preview.calls, preview.cached) for preview in result.previews] == [(COUNT, 0)]
    assert (result.run, judge.seen, CERTIFICATE.read_text()) == (None, [], before)


def test_raters_who_moved_fail_the_gate_and_are_named_as_the_cause(judge):
    labels = pd.read_csv("data/human.csv")
    assert audit(judge, human=labels).gate_decision == "pass"
    labels.loc[:39, "label"] = "fail"
    result = audit(judge, human=labels)
    humans = result.results[0].humans
    assert (result.decision, result.results[0].decision) == ("drift", "stable")
    assert result.gate[0].metrics["agreement"].value == pytest.approx(40 / COUNT)
    assert (humans.n, humans.changed.value) == (COUNT, pytest.approx(20 / COUNT))
    assert humans.findings == ("fewer passes",)
    assert "fresh labels" in json.loads(CERTIFICATE.read_text())["audits"][-1]["reason"]


def test_a_table_of_new_traffic_brings_its_own_items(judge):
    table(range(100, 170)).to_csv("june.csv", index=False)
    result = audit(judge, human="june.csv")
    assert (result.decision, result.gate_decision, result.gate[0].n) == ("stable", "pass", 70)
    assert result.results[0].humans is None


def test_fresh_labels_may_be_of_items_in_a_file_that_has_no_anchor(judge):
    june = table(range(100, 170))
    june.drop(columns="human").to_csv("june.csv", index=False)
    june[["id", "human"]].to_csv("labels.csv", index=False)
    result = audit(judge, items="june.csv", human="labels.csv")
    assert (result.decision, result.gate_decision, result.gate[0].n) == ("stable", "pass", 70)
    assert result.anchors == COUNT


def test_pairs_judged_in_one_order_keep_it_whatever_the_seed():
    shown = []

    def first(output_a):
        shown.append(output_a)
        return "A"

    pairs = table(range(40)).drop(columns="output").assign(human=["a", "b"] * 20)
    pairs.assign(output_a="x" + pairs["id"], output_b="y" + pairs["id"]).to_csv(
        "p.csv", index=False
    )
    options = {"name": "judge", "orders": "one", "min": {"kappa": -0.9}, "report": False}
    judgekit.validate("p.csv", judge=first, rubric="pairwise-preference", **options)
    result = audit(first, seed=99)
    assert (result.decision, result.results[0].changed.value) == ("stable", 0)
    assert (len(shown), len(set(shown))) == (7 * 40, 40)


def test_a_local_model_takes_one_pass_which_counts_five_times(judge, monkeypatch):
    def complete(self, requests):
        return [Reply(content=judge(request.fields["output"])) for request in requests]

    monkeypatch.setattr(LocalModel, "check", lambda self: None)
    monkeypatch.setattr(LocalModel, "identity", "weights")
    monkeypatch.setattr(LocalModel, "complete", complete)
    validate("local/model")
    assert len(judge.seen) == 2 * COUNT
    judge.otherwise = {0: "fail", 1: "pass", 2: "fail", 3: "pass", 4: "fail", 5: "pass"}
    result = audit(None)
    assert (result.decision, result.baseline_runs, len(judge.seen)) == ("drift", 5, 3 * COUNT)
