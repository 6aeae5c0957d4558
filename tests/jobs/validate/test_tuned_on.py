"""What was tuned on is never test data, whatever it is called later."""

from pathlib import Path

import pandas as pd
import pytest

from judgekit.calibration.labels.tuned_on import among_digests, item_digests
from tests.support.project import sums

SHOWN = ("input", "output")


def write(name, table):
    table.assign(judge=table["human"]).to_csv(name, index=False)
    return name


def dev_inputs(folder):
    items = pd.read_json(f"{folder}/items.jsonl", lines=True, dtype=str)
    sides = items.merge(pd.read_csv(f"{folder}/split.csv", dtype=str))
    return set(sides["input"][sides["split"] == "dev"])


def validate(cli, *words):
    return cli("validate", *words, "--json", "--no-report").json


def test_dev_items_stay_dev_under_new_ids_in_a_new_folder(cli):
    cli("labels", "split", write("first.csv", sums(100)), "--out", "one")
    grown = sums(150).assign(id=range(1000, 1150))
    cli("labels", "split", write("second.csv", grown), "--out", "two", "--seed", 4)
    assert dev_inputs("one") < dev_inputs("two") and len(dev_inputs("two")) == 45
    result = validate(cli, "two")
    assert (result["results"][0]["n"], result["left_out"]) == (105, 0)


def test_dev_items_and_their_groups_are_left_out_of_a_later_test_and_counted(cli):
    table = sums(100)
    validate(
        cli, write("a.csv", table.assign(split=["dev"] * 30 + ["test"] * 70)), "--split", "dev"
    )
    retyped = table.assign(id=range(100), output=table["output"].str.upper(), context="New.")
    answered_again = table[:5].assign(output="Another answer.")
    result = validate(cli, write("b.csv", pd.concat([retyped, answered_again])))
    assert (result["results"][0]["n"], result["left_out"]) == (70, 35)
    assert "Left out 35 items tuned on earlier, or in a group with one." in result["warnings"]
    refused = cli("validate", write("c.csv", table[:30]))
    assert refused.code == 2 and "no labelled item left to test on" in refused.err


def test_a_forced_redraw_puts_no_dev_item_to_the_test(cli):
    cli("labels", "split", write("first.csv", sums(100)), "--out", "one")
    before = dev_inputs("one")
    cli("labels", "split", "one", "--force", "--seed", 1)
    result, lost = validate(cli, "one"), len(before - dev_inputs("one"))
    assert result["left_out"] == lost > 0 and result["results"][0]["n"] == 70 - lost


@pytest.mark.parametrize(("first", "left_out"), [(0, 30), (1, 0)])
def test_without_text_an_id_counts_only_in_a_set_with_the_same_labels(cli, first, left_out):
    cli("labels", "split", write("first.csv", sums(100)[["id", "human"]]), "--out", "one")
    later = sums(100, first)[["human"]].assign(id=sums(100)["id"])
    assert validate(cli, write("later.csv", later))["left_out"] == left_out


def test_a_judge_file_keeps_its_items_out_in_any_home(cli):
    digests = item_digests(sums(40), SHOWN)
    Path("judge.yaml").write_text(f"model: recorded/judge\nfitted_on: '{digests}'\n")
    result = validate(cli, write("all.csv", sums(100)), "--judge", "judge.yaml")
    assert (result["results"][0]["n"], result["left_out"]) == (60, 40)


def test_one_instruction_and_one_answer_do_not_make_all_contexts_tuned_on():
    items = pd.DataFrame({"id": [*"123"], "input": "Is it?", "output": "Yes", "context": [*"abc"]})
    assert among_digests(items, SHOWN, item_digests(items[:1], SHOWN)).tolist() == [1, 0, 0]
