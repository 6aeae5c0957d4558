"""A judge that passes some criteria is seen, and is certified on those alone."""

import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import judgekit
from judgekit.schema.errors import CertificateError, InputError
from tests.support.criteria import (
    ADDER,
    DIVIDER,
    POLYMATH,
    RUBRIC,
    Asked,
    labels_on,
    outputs,
    write_dataset,
)
from tests.support.prebuilt import prebuilt

FIVE = ("a", "b", "c", "d", "e")


@prebuilt
def certified_on_all():
    write_dataset()
    return validate(POLYMATH).certificate


def validate(judge, **options):
    return judgekit.validate("sums", judge=judge, baseline_runs=1, report=False, **options)


def recorded(wrong=0, count=100, judge="j"):
    """Five criteria. The judge errs on so many items of the first, and passes all on the others."""
    rows = [
        (n, c, "pass" if (n + at) % 3 else "fail")
        for at, c in enumerate(FIVE)
        for n in range(count)
    ]
    other = {"pass": "fail", "fail": "pass"}
    return {
        "human": [{"id": f"i{n}", "criterion": c, "label": label} for n, c, label in rows],
        "verdicts": [
            {"id": f"i{n}", "criterion": c, "judge": judge}
            | {"label": "pass" if c != "a" else other[label] if n < wrong else label}
            for n, c, label in rows
        ],
        "report": False,
    }


def alpha(result):
    return pytest.approx(result.results[0].gate[0].alpha)


def test_the_summary_shows_who_passes_what_and_its_commands_certify_that(cli):
    write_dataset()
    both = ("--judge", ADDER, "--judge", DIVIDER, "--baseline-runs", 1, "--no-report")
    lines = cli("validate", "sums", *both).out.splitlines()
    rows = [line.split() for line in lines]
    assert ["judge", "correct", "even", "round"] in rows
    assert [ADDER, "pass", "fail", "fail"] in rows
    assert [DIVIDER, "fail", "pass", "pass"] in rows
    commands = [shlex.split(line)[1:] for line in lines if line.startswith("  judgekit validate")]
    results = [cli(*command, "--no-report", "--json").json for command in commands]
    assert [[row["criterion"] for row in each["results"]] for each in results] == [
        ["even", "round"],
        ["correct"],
    ]
    assert [each["decision"] for each in results] == ["pass", "pass"]
    assert [each["attempts"]["judges_tried"] for each in results] == [2, 2]
    assert not any(each["attempts"]["gate_changed"] for each in results)
    assert len(list(Path("certificates").glob("*.json"))) == 2


def test_each_criterion_that_is_left_out_is_one_more_try():
    first = judgekit.validate(**recorded(), criterion="a")
    assert alpha(first) == 0.025 / 5 and not any("left out" in note for note in first.notes)
    assert alpha(judgekit.validate(**recorded(), criterion=["a", "b", "c"])) == 0.025 / 3
    assert alpha(judgekit.validate(**recorded(), criterion=FIVE)) == 0.025
    assert alpha(judgekit.validate(**recorded(1), criterion="a")) == 0.025 / (2 * 5)


def test_a_narrow_pass_among_five_earns_nothing_even_if_the_others_are_deleted():
    tables = recorded(wrong=10)
    look = judgekit.validate(**tables)
    assert (look.results[0].decision, look.certifiable) == ("pass", {})
    assert "too narrow to certify alone" in str(look)
    assert judgekit.validate(**tables, criterion="a").decision == "inconclusive"
    trimmed = {
        name: [row for row in tables[name] if row["criterion"] == "a"]
        for name in ("human", "verdicts")
    }
    assert judgekit.validate(**trimmed, report=False).decision == "inconclusive"


def test_picking_a_criterion_does_not_start_the_looks_again():
    for count in (40, 70):
        judgekit.validate(**recorded(count=count))
    assert judgekit.validate(**recorded(count=70), criterion="a").judges[0].look == 2
    assert judgekit.validate(**recorded(count=100), criterion="a").judges[0].look == 3


def test_the_certificate_asks_and_depends_on_only_its_criteria():
    write_dataset()
    certificate = validate(ADDER, criterion="correct").certificate
    assert set(Asked.criteria) == {"correct"}
    Path("sums/rubric.yaml").write_text(RUBRIC.replace("even?", "divisible by two?"))
    assert judgekit.audit(certificate, trust=True, report=False).decision == "stable"
    judge = judgekit.load_judge(certificate, trust=True)
    assert judge(input="1 + 1", output="It is 3.").label == "fail"
    items = outputs()
    scored = judgekit.score(
        items,
        certificate=certificate,
        rubric="sums/rubric.yaml",
        human=labels_on(items, ["even"]),
        trust=True,
        report=False,
    )
    assert [(row.criterion, row.labelled) for row in scored.results] == [("correct", 0)]
    Path("sums/rubric.yaml").write_text(RUBRIC.replace("right?", "neat?"))
    with pytest.raises(CertificateError, match="has changed") as refusal:
        judge.check()
    assert "--criterion correct" in str(refusal.value)


def test_drift_ends_every_certificate_that_shares_a_criterion():
    Asked.reset()
    whole, part = certified_on_all(), validate(POLYMATH, criterion="even").certificate
    Asked.broken = {"even"}
    assert judgekit.audit(whole, trust=True, report=False).decision == "drift"
    with pytest.raises(CertificateError, match="withdrawn"):
        judgekit.load_judge(part, trust=True)


def test_a_criterion_does_not_lift_a_fail_on_fresh_labels():
    Asked.reset()
    whole, fresh = certified_on_all(), outputs()
    labels = labels_on(fresh).merge(fresh, on="id")
    labels["label"] = labels["label"].map({"pass": "fail", "fail": "pass"})
    assert judgekit.audit(whole, human=labels, trust=True, report=False).gate_decision == "fail"
    with pytest.raises(InputError, match="failed on fresh labels"):
        validate(POLYMATH, criterion="even")


def test_improve_tunes_and_tests_only_the_criteria_named():
    result = judgekit.improve(**recorded(count=200), criterion="a", out="better")
    assert (result.decision, [row.criterion for row in result.results]) == ("pass", ["a"])
    assert alpha(result.validation) == 0.025 / 5


def test_an_unknown_criterion_is_named_with_the_nearest():
    write_dataset()
    with pytest.raises(InputError, match=r'--criterion: .* "corect". Did you mean "correct"'):
        validate(ADDER, criterion="corect")


def test_a_clone_counts_attempts_beside_certificates_in_other_folders():
    subprocess.run(["git", "init", "-q"], check=True)
    for judge in ("one", "two"):
        judgekit.validate(**recorded(judge=judge), criterion="a", name=f"{judge}/")
    subprocess.run(["git", "add", "one", "two"], check=True)
    shutil.rmtree(".judgekit")
    third = judgekit.validate(**recorded(judge="three"), criterion="a")
    assert third.attempts.judges_tried == 3
