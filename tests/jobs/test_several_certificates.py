"""`score` and `audit` under several certificates give one decision and one run."""

from pathlib import Path

import pandas as pd
import pytest

import judgekit
from judgekit.schema.errors import InputError
from judgekit.store.certificates import read_certificate
from tests.support.criteria import ADDER, DIVIDER, Asked, labels_on, outputs, truth, write_dataset
from tests.support.direct import DirectEndpoint
from tests.support.endpoint import Answer, verdict
from tests.support.prebuilt import prebuilt

QUICK = {"trust": True, "report": False}


@prebuilt
def certify_both():
    write_dataset(60)
    return tuple(
        judgekit.validate(
            "sums", judge=judge, criterion=names, baseline_runs=1, **QUICK
        ).certificate
        for judge, names in ((ADDER, "correct"), (DIVIDER, ["even", "round"]))
    )


@pytest.fixture
def both():
    paths = list(certify_both())
    Asked.reset()
    return paths


def recorded_pair():
    """Two recorded judges of different rubrics, certified from one table."""
    items = outputs(80)
    tables = {name: labels_on(items, [name]) for name in ("correct", "even")}
    for name, labels in tables.items():
        labels.to_csv(f"{name}.csv", index=False)
        labels.assign(judge=f"of-{name}").to_csv(f"{name}-verdicts.csv", index=False)
    return [
        judgekit.validate(human=f"{n}.csv", verdicts=f"{n}-verdicts.csv", report=False).certificate
        for n in tables
    ]


def test_each_criterion_is_scored_by_its_own_judge_in_one_run(both, cli):
    items = outputs()
    labels_on(items[:30], ["even"]).to_csv("even.csv", index=False)
    flags = [word for path in both for word in ("--certificate", path)]
    ran = cli(
        "score",
        "-",
        *flags,
        "--human",
        "even.csv",
        "--trust",
        "--json",
        stdin=items.to_csv(index=False),
    )
    rows = {row["criterion"]: (row["raw"]["value"], row["labelled"]) for row in ran.json["results"]}
    assert rows == {"correct": (pytest.approx(2 / 3), 0), "even": (0.5, 30), "round": (0.2, 0)}
    assert [(each["certificate"], each["usage"]["calls"]) for each in ran.json["judges"]] == [
        (both[0], 60),
        (both[1], 120),
    ]
    scores = [each for each in judgekit.history(both[1], report=False).entries if each.raw]
    assert [(each.criterion, each.judge) for each in scores] == [
        ("even", DIVIDER),
        ("round", DIVIDER),
    ]
    assert "None" not in cli("runs", "show", "--verbose").out
    items.to_csv("new.csv", index=False)
    drawn = cli("labels", "sample", "last", "--items", "new.csv", "--criterion", "round", "--n", 10)
    assert drawn.code == 0, drawn.err


def test_a_glob_after_the_flag_names_every_certificate_and_the_items_may_follow(both, cli):
    outputs().to_json("new.json", orient="records")
    dry = cli("score", "--certificate", *both, "new.json", "--trust", "--dry-run", "--json").json
    assert ([each["certificate"] for each in dry["judges"]], dry["dataset"]) == (both, "new")


def test_one_baseline_gates_all_and_a_criterion_can_be_left_out(both):
    old = outputs()
    judgekit.score(old, certificate=both, save_baseline="baseline.csv", **QUICK)
    new = old.assign(output=old["output"].str.replace("is ", "is 9"))
    gate = {"certificate": both[::-1], "against": "baseline.csv", "max_drop": 0.15, **QUICK}
    failed = judgekit.score(new, **gate)
    assert failed.decision == "fail"
    assert [one.criterion for one in failed.against if one.decision == "fail"] == ["correct"]
    passed = judgekit.score(new, ungated="correct", **gate)
    assert (passed.decision, len(passed.results)) == ("pass", 3)
    with pytest.raises(InputError, match="also --ungated"):
        judgekit.score(new, **gate | {"ungated": "correct", "max_drop": {"correct": 0.1}})


def test_certificates_that_cannot_score_together_are_refused_before_any_call(both):
    other = judgekit.validate("sums", judge=DIVIDER, criterion="even", baseline_runs=1, **QUICK)
    Asked.reset()
    for paths, fault in (([both[1], other.certificate], "both certify even"), (both * 2, "twice")):
        with pytest.raises(InputError, match=fault):
            judgekit.score(outputs(), certificate=paths, **QUICK)
    with pytest.raises(InputError, match="once for each certificate"):
        judgekit.score(outputs(), certificate=both, judge=[ADDER] * 3, report=False)
    swapped = judgekit.score(outputs(), certificate=both, judge=[DIVIDER, ADDER], report=False)
    dry = judgekit.score(outputs(), certificate=both, judge=[ADDER, DIVIDER], dry_run=True)
    assert (swapped.decision, [each.calls for each in dry.previews]) == ("refused", [60, 120])
    assert Asked.criteria == []


def test_drift_of_one_is_the_decision_of_all_and_ends_only_its_certificate(both, cli):
    Asked.broken = {"round"}
    audited = cli("audit", *both, "sums", "--trust", "--json")
    assert (audited.code, audited.json["certificate"]) == (1, both[1])
    assert [each["decision"] for each in audited.json["audits"]] == ["stable", "drift"]
    records = [read_certificate(Path(path)).audits for path in both]
    assert [[each.run for each in own] for own in records] == [[audited.json["run"]]] * 2
    assert "--criterion even --criterion round" in cli("runs", "show").out
    Asked.reset()
    refused = judgekit.score(outputs(), certificate=both, **QUICK)
    assert (refused.decision, Asked.criteria) == ("refused", [])
    assert [bool(each.reason) for each in refused.judges] == [False, True]


def test_fresh_labels_reach_only_the_certificate_that_they_are_about(both):
    fresh = outputs()
    labels = labels_on(fresh, ["correct"]).merge(fresh, on="id")
    with pytest.raises(InputError, match="which criterion"):
        judgekit.audit(both, human=labels.drop(columns="criterion"), **QUICK)
    audited = judgekit.audit(both, human=labels, **QUICK)
    assert [each.gate_decision for each in audited.audits] == ["pass", None]


def test_recorded_judges_of_different_rubrics_share_their_files():
    paths, files = recorded_pair(), ["correct-verdicts.csv", "even-verdicts.csv"]
    scored = judgekit.score(certificate=paths, verdicts=files, report=False)
    assert [(row.criterion, row.raw.n) for row in scored.results] == [("correct", 80), ("even", 80)]
    with pytest.raises(InputError, match="no verdicts of recorded/of-even"):
        judgekit.score(certificate=paths, verdicts=files[0], report=False)
    pd.read_csv(files[1]).assign(label="pass").to_csv("lenient.csv", index=False)
    audited = judgekit.audit(paths, verdicts=[files[0], "lenient.csv"], report=False)
    assert [each.decision for each in audited.audits] == ["stable", "drift"]


def test_one_budget_covers_all_the_judges():
    def reply(seen):
        item = {n: seen.text.split(f"<{n}>")[1].split("</")[0].strip() for n in ("input", "output")}
        is_true = truth(item, "even" if "number even?" in seen.text else "correct")
        return Answer(verdict("pass" if is_true else "fail"), tokens=(100, 10))

    write_dataset(20)
    cent_a_call = "prices: {input: 0, output: 1000}\ndecoding: {max_tokens: 10}\n"
    Path("judge.yaml").write_text(f"model: openai/judge\n{cent_a_call}")
    with DirectEndpoint(reply) as endpoint:
        reach = {"api_base": endpoint.url, "report": False}
        lenient = {"min": {"kappa": 0.1}, "max": {"unanswered_rate": 0.3}, "baseline_runs": 1}
        paths = [
            judgekit.validate(
                "sums", judge="judge.yaml", criterion=name, **lenient, **reach
            ).certificate
            for name in ("correct", "even")
        ]
        before = len(endpoint.requests)
        cut = judgekit.score(outputs(10), certificate=paths, max_cost=0.155, **reach)
        assert (cut.decision, len(endpoint.requests) - before) == ("incomplete", 15)
        resumed = judgekit.score(outputs(10), certificate=paths, max_cost=0.155, **reach)
        assert (resumed.decision, len(endpoint.requests) - before) == ("scored", 20)
