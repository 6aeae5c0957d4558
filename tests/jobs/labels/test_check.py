from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from tests.support.labelling import write_dataset


def rated(errors, count=150, seed=0):
    """A dataset in which each rater errs at their own rate."""
    rng = np.random.default_rng(seed)
    truth, ids = rng.random(count) < 0.6, [f"i{number}" for number in range(count)]
    human = pd.concat(
        pd.DataFrame({"id": ids, "rater": name, "label": truth ^ (rng.random(count) < rate)})
        for name, rate in errors.items()
    )
    return write_dataset("set", {"id": ids, "input": ids, "output": "x"}, human=human)


def test_labels_alone_give_krippendorffs_published_alpha(cli, shared):
    folder = shared / "data" / "krippendorff-example"
    Path("nominal.yaml").write_text("criteria: [{name: value, scale: ['1', '2', '3', '4', '5']}]")
    for rubric, published in (((), 0.815), (("--rubric", "nominal.yaml"), 0.743)):
        row = cli("labels", "check", folder, *rubric, "--json").json["results"][0]
        assert row["metrics"]["human_alpha"]["value"] == pytest.approx(published, abs=5e-4)
    assert "alpha 0.82" in cli("labels", "check", folder).out


def test_the_raters_of_llm_rubric_agree_too_little(cli, shared):
    folder = shared / "data" / "llm-rubric"
    out = cli("labels", "check", folder, "--items", folder / "meta.csv").out
    assert "raters agree too little to certify" in out


def test_a_tie_breaker_is_not_blamed_for_getting_the_hard_items(cli, shared):
    row = cli("labels", "check", shared / "data" / "nq301", "--json").json["results"][0]
    raters = {rater["rater"]: rater for rater in row["raters"]}
    assert raters["r3"]["agreement"]["value"] < 0.6
    assert not any(rater["outlying"] for rater in row["raters"])


@pytest.mark.parametrize(("last", "outlying"), [(0.4, ["di"]), (0.05, [])])
def test_only_a_careless_rater_is_outlying(cli, last, outlying):
    folder = rated({"al": 0.05, "bo": 0.05, "cy": 0.05, "di": last})
    row = cli("labels", "check", folder, "--json").json["results"][0]
    assert [rater["rater"] for rater in row["raters"] if rater["outlying"]] == outlying


def test_disputes_duplicates_balance_and_thin_slices_are_counted(cli):
    items = {
        "id": ["a", "b", "c", "d", "e", "f"],
        "input": ["Same  one", "Same one", "C", "D", "E", "[red]F"],
        "output": "x",
        "topic": ["tax", "tax", "tax", "law", "law", "law"],
    }
    ratings = "a 1 pass, b 1 fail, c 1 pass, c 2 pass, c 3 fail, d 1 pass, d 2 fail, e 1 pass, "
    ratings += "e 2 fail, e adjudicated pass, f 1 ambiguous"
    human = pd.DataFrame(map(str.split, ratings.split(", ")), columns=["id", "rater", "label"])
    result = cli("labels", "check", write_dataset("set", items, human=human), "--json").json
    row = result["results"][0]
    assert (row["n"], row["set_aside"], row["adjudicated"]) == (5, 1, 1)
    assert [(item["id"], item["even"]) for item in row["contested"]] == [("d", True), ("c", False)]
    assert result["duplicates"] == [{"ids": ["a", "b"], "conflicting": True, "across_split": False}]
    assert sum(share["items"] for share in row["balance"]) == 5
    thin = {s["value"]: s["labelled"] for s in row["thin_slices"] if s["column"] == "topic"}
    assert thin == {"tax": 3, "law": 2}
    assert "not even a flawless judge would pass" in cli("labels", "check", "set").out


def test_the_outlook_is_the_kappa_of_a_judge_with_evenly_spread_errors(cli):
    ids, truth = [f"i{number}" for number in range(200)], [0] * 40 + [1] * 160
    write_dataset("set", {"id": ids}, human={"id": ids, "label": truth})
    outlook = cli("labels", "check", "set", "--json").json["results"][0]["outlook"]
    erring = [1] * 4 + [0] * 36 + [0] * 16 + [1] * 144
    assert outlook[2]["estimate"]["value"] == pytest.approx(cohen_kappa_score(truth, erring))
    assert (outlook[0]["decision"], outlook[-1]["decision"]) == ("fail", "pass")


def test_no_labels_is_an_error_that_says_how_to_get_some(cli):
    outcome = cli("labels", "check", write_dataset("set", {"id": ["a"], "output": ["x"]}))
    assert outcome.code == 2 and "labels sample" in outcome.err
