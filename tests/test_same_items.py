"""Evidence is about a text: every comparison refuses other texts, and knows the same ones again."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import judgekit
from tests.support.project import sums


def sheet(name, topic, wrong=0, count=150, texts=True):
    """Items 1 to `count`, on the first `wrong` of which the judge errs."""
    good = np.random.default_rng(len(topic)).random(count) < 0.6
    table = pd.DataFrame(
        {
            "id": range(1, count + 1),
            "input": [f"Question {n} on {topic}?" for n in range(count)],
            "output": [f"Answer {n} on {topic}." for n in range(count)],
            "human": np.where(good, "pass", "fail"),
            "judge": np.where(good != (np.arange(count) < wrong), "pass", "fail"),
        }
    )
    (table if texts else table[["id", "human", "judge"]]).to_csv(name, index=False)
    return table


def refused(outcome):
    return outcome.code == 2 and "other texts" in outcome.err


@pytest.mark.parametrize("texts", [True, False])
@pytest.mark.parametrize("job", [["validate"], ["improve", "--out", "better"]])
def test_validations_of_other_texts_under_the_same_ids_are_not_compared(job, texts, cli):
    sheet("billing.csv", "billing", wrong=60, texts=texts)
    sheet("medicine.csv", "medicine", texts=texts)
    first = cli(*job, "billing.csv", "--json", "--no-report").json["run"]
    for name in ("last", first):
        assert refused(cli("validate", "medicine.csv", "--against", name))
    second = judgekit.validate("medicine.csv", report=False).run
    assert refused(cli("runs", "show", first, second))


def test_scores_of_other_inputs_under_the_same_ids_are_compared_only_as_wholes(cli):
    for topic in ("billing", "medicine"):
        sheet(f"{topic}.csv", topic)
    score = ["--uncalibrated", "--json", "--no-report"]
    first = cli("score", "billing.csv", *score, "--out", "rows.csv").json["run"]
    for old in ("last", "rows.csv", "billing.csv"):
        assert refused(cli("score", "medicine.csv", *score, "--against", old))
    second = cli("score", "medicine.csv", *score, "--against", first, "--unpaired").json
    assert not any(change["paired"] for change in second["against"])
    assert refused(cli("runs", "show", first, second["run"]))
    assert cli("runs", "show", first, second["run"], "--unpaired").code == 0


def test_an_audit_refuses_other_texts_under_the_anchors_ids(cli):
    sheet("billing.csv", "billing")
    sheet("medicine.csv", "medicine")
    certificate = judgekit.validate("billing.csv", report=False).certificate
    audit = cli("audit", certificate, "medicine.csv")
    assert (audit.code, "the text of 150 of the 150 anchors has changed" in audit.err) == (2, True)


def test_items_that_differ_only_in_context_are_told_apart(cli):
    table = sheet("a.csv", "billing", wrong=10).drop(columns="id")
    table = table.assign(context=table["input"], input="Is it so?", output="Yes")
    judgekit.validate(table, report=False)
    (edit,) = judgekit.validate(table[::-1], against="last", report=False).against
    assert (edit.n, edit.fixed, edit.broke) == (150, (), ())
    table.assign(context="Other " + table["context"]).to_csv("b.csv", index=False)
    assert refused(cli("validate", "b.csv", "--against", "last"))


def test_a_run_that_has_lost_its_verdicts_is_named(cli):
    sheet("a.csv", "billing")
    run = judgekit.validate("a.csv", report=False).run
    Path(".judgekit/runs", run, "verdicts.jsonl").write_text("")
    outcome = cli("validate", "a.csv", "--against", "last")
    assert (outcome.code, f"judgekit runs forget {run}" in outcome.err) == (2, True)


def test_a_pair_whose_sides_changed_places_is_another_text(cli):
    table = sheet("pairs.csv", "tea").drop(columns="output").replace({"pass": "a", "fail": "b"})
    one, other = "One " + table["input"], "Other " + table["input"]
    table.assign(output_a=one, output_b=other).to_csv("pairs.csv", index=False)
    judgekit.validate("pairs.csv", report=False)
    table.assign(output_a=other, output_b=one).to_csv("pairs.csv", index=False)
    assert refused(cli("validate", "pairs.csv", "--against", "last"))


@pytest.mark.parametrize("texts", [True, False])
def test_the_same_items_are_compared_after_some_labels_were_corrected(texts):
    sheet("before.csv", "billing", wrong=30, texts=texts)
    judgekit.validate("before.csv", report=False)
    table = sheet("after.csv", "billing")
    table.loc[140:, ["human", "judge"]] = "pass"
    if texts:  # these tell the items apart, whatever their ids, order and spacing
        table = table.assign(id=table["id"] + 1000, output=table["output"].str.upper() + " ")[::-1]
    (table if texts else table[["id", "human", "judge"]]).to_csv("after.csv", index=False)
    (edit,) = judgekit.validate("after.csv", against="last", report=False).against
    corrected = (sheet("again.csv", "billing")["human"][140:] == "fail").sum()
    assert (edit.n, len(edit.fixed), len(edit.broke)) == (150, 30 + corrected, 0)


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.assign(output=table["output"].str.replace(" ", "  ")),
        lambda table: table.assign(reference="An answer."),
    ],
)
def test_respaced_items_or_a_new_column_do_not_reset_the_looks(change):
    table = sheet("all.csv", "billing", wrong=20, count=200)
    looks = [judgekit.validate(table[:n], report=False).judges[0].look for n in (120, 150, 180)]
    assert [*looks, judgekit.validate(change(table), report=False).judges[0].look] == [1, 2, 3, 4]


def test_copies_in_capitals_with_opposite_labels_are_listed_as_conflicts(cli):
    table = sums(60)
    again = table[:20].assign(
        id=table["id"] + "-again",
        output=table["output"].str.upper(),
        human=table["human"].map({"pass": "fail", "fail": "pass"}),
    )
    pd.concat([table, again.dropna()[:20]]).to_csv("sums.csv", index=False)
    duplicates = cli("labels", "check", "sums.csv", "--json").json["duplicates"]
    assert [each["ids"] for each in duplicates] == [[f"s{n}", f"s{n}-again"] for n in range(20)]
    assert all(each["conflicting"] for each in duplicates)


def test_a_swapped_pair_conflicts_only_if_its_label_is_not_swapped_too(cli):
    rows = "1,Q,x,y,a\n2,Q,y,x,b\n3,R,x,y,a\n4,R,y,x,a\n"
    Path("pairs.csv").write_text(f"id,input,output_a,output_b,human\n{rows}")
    duplicates = cli("labels", "check", "pairs.csv", "--json").json["duplicates"]
    assert [(each["ids"], each["conflicting"]) for each in duplicates] == [
        (["3", "4"], True),
        (["1", "2"], False),
    ]


@pytest.mark.parametrize("file", ["manifest.json", "result.json"])
def test_a_damaged_run_is_named_and_stops_nothing_else(file, cli):
    sheet("billing.csv", "billing")
    first, second = (judgekit.score("billing.csv", uncalibrated=True).run for _ in range(2))
    broken = judgekit.score("billing.csv", uncalibrated=True)
    (broken.report_path.parent / file).write_text("{")
    if file == "result.json":  # only audits are read to compare two scores
        manifest = broken.report_path.parent / "manifest.json"
        manifest.write_text(manifest.read_text().replace('"score"', '"audit"', 1))
    for arguments in (["runs", "show", first, second], ["runs", "forget", "--item", 5]):
        outcome = cli(*arguments)
        assert (outcome.code, f"Run {broken.run} is damaged" in outcome.out) == (0, True)
    assert "5" not in set(judgekit.load_run(first).scores()["id"])
    assert judgekit.load_run(first).report_path


def test_an_improve_run_is_read_as_its_validation(cli):
    table = sheet("billing.csv", "billing", wrong=10, count=200)
    table.assign(human=table["human"][:150]).to_csv("billing.csv", index=False)
    improved = judgekit.improve("billing.csv", out="better", report=False)
    (edit,) = judgekit.validate("billing.csv", against=improved.run, report=False).against
    assert (edit.run, edit.n) == (improved.run, improved.test_items)
    sample = cli("labels", "sample", improved.run, "--n", 10, "--csv", "--json").json
    assert (sample["run"], sample["n"]) == (improved.run, 10)
    assert f"--judge {Path('better/judge.yaml')}" in sample["next_command"]
