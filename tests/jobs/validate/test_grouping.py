"""Copies and shared inputs are one piece of evidence, in every command."""

import numpy as np
import pandas as pd
import pytest


def write(name, source, output, wrong=(), **more):
    source = np.asarray(source)
    human = np.where(source % 2, "pass", "fail")
    judge = np.where((source % 2 == 1) ^ np.isin(source, wrong), "pass", "fail")
    texts = {"input": [f"Q{n}" for n in source], "output": [f"A{n}" for n in output]}
    table = pd.DataFrame({"id": range(len(source)), **texts, "human": human, "judge": judge} | more)
    table.to_csv(name, index=False)
    return name


def validate(cli, name):
    return cli("validate", name, "--sampling", "random", "--json", "--no-report").json


def kappa(result):
    return result["results"][0]["metrics"]["kappa"]


@pytest.mark.parametrize("distinct", [6, 16])
@pytest.mark.parametrize("hidden", [False, True])
def test_copies_are_worth_what_their_originals_are(cli, distinct, hidden):
    source = np.arange(30 * distinct) % distinct
    more = {"group": range(len(source))} if hidden else {}
    copied = validate(cli, write("copied.csv", source, source, **more))
    once = validate(cli, write("once.csv", range(distinct), range(distinct)))
    assert copied["decision"] == once["decision"] == "inconclusive"
    assert kappa(copied)["low"] == pytest.approx(kappa(once)["low"], abs=0.03)
    assert f"items count as {distinct} groups, by identical text." in " ".join(copied["notes"])


def test_a_shared_input_counts_as_a_group_column_does_and_a_constant_one_does_not(cli):
    source, output = np.arange(180) // 6, range(180)
    shared = validate(cli, write("shared.csv", source, output, [0, 1, 2]))
    named = validate(cli, write("named.csv", source, output, [0, 1, 2], group=source))
    constant = validate(cli, write("one.csv", source, output, [0, 1, 2], input="Summarise."))
    assert shared["decision"] == "inconclusive" and kappa(shared) == pytest.approx(kappa(named))
    assert constant["decision"] == "pass"


def test_every_command_says_how_it_grouped(cli):
    name = write("shared.csv", np.arange(180) // 6, range(180), [0])
    pd.read_csv(name).drop(columns=["human", "judge"]).to_csv("bare.csv", index=False)
    for words in (
        ("score", name, "--uncalibrated", "--no-report"),
        ("labels", "check", name),
        ("labels", "sample", "bare.csv", "--rubric", "helpfulness", "--csv"),
        ("labels", "split", name, "--out", "split"),
    ):
        notes = cli(*words, "--json").json["notes"]
        assert "The 180 items count as 30 groups, by shared input." in notes
    sides = pd.read_csv("split/split.csv")
    assert sides.groupby(sides["id"] // 6)["split"].nunique().eq(1).all()


def test_stored_runs_keep_their_groups_without_the_text(cli):
    source = np.arange(360) % 12
    first, second = (
        validate(cli, write("copies.csv", source, source, wrong))["run"] for wrong in ([], [0, 1])
    )
    differences = cli("runs", "show", first, second, "--json").json["differences"]
    assert len(differences) == 2 and all(each["estimate"]["low"] < -0.1 for each in differences)
