"""Judging only a sample."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from judgekit.schema.errors import InputError
from tests.support.scoring import RUBRIC, certify, score


def outputs(size, **columns):
    numbers = pd.Series(range(size)).astype("str")
    items = {"id": numbers, "input": "question " + numbers, "output": "answer " + numbers}
    judge = np.where(np.arange(size) < 0.8 * size, "pass", "fail")
    return pd.DataFrame({**items, "judge": judge, **columns})


def drawn(items, **options):
    return set(score(items, **options).scores()["id"])


def test_the_seed_and_the_inputs_choose_the_sample_and_not_the_order_of_rows():
    items = outputs(1000)
    result = score(items, sample=100)
    (row,), ids = result.results, set(result.scores()["id"])
    assert (row.n, result.sample.of, len(ids)) == (100, 1000, 100)
    assert row.raw.low < 0.8 < row.raw.high
    assert ids == drawn(items[::-1], sample=100)
    assert len(ids & drawn(items, sample=100, seed=1)) < 30
    assert score(items[:50], sample=100).sample is None


def test_a_sample_has_whole_groups_and_every_system():
    items = outputs(1000, group=np.arange(1000) // 5, model=["rare"] + ["usual"] * 999)
    rows = score(items, sample=50).scores()
    assert set(rows["cluster"].value_counts()) == {5}
    assert set(rows["model"]) == {"rare", "usual"}
    with pytest.raises(InputError, match="Take a larger sample"):
        score(outputs(1000, model=np.arange(1000) % 50), sample=10)


def test_labels_outside_the_sample_count_but_do_not_lean_it():
    items = outputs(2000)
    items["human"] = items["judge"].where((items.index < 20) | (items.index >= 1920))
    result = score(items, sample=200, sampling="by-verdict")
    (row,) = result.results
    assert (row.n, row.labelled) == (200, 100)
    assert row.corrected.value == pytest.approx(row.raw.value)
    assert row.raw == score(items.drop(columns="human"), sample=200).results[0].raw


def test_items_outside_the_sample_are_not_missing_but_missing_ones_still_count():
    old = outputs(1000)
    new = old.assign(output="new " + old["output"])
    score(old, out="old.csv")
    for against in (old, "old.csv"):
        result = score(new, sample=300, against=against, max_drop=0.03)
        assert (result.decision, result.against[0].difference.n) == ("pass", 300)
        result = score(new[100:], sample=300, against=against, max_drop=0.03)
        assert result.decision == "inconclusive"
        assert result.against[0].missing == pytest.approx(300 / 9, rel=0.4)


@pytest.mark.slow
def test_the_sample_that_a_dry_run_advises_does_nearly_as_well(cli):
    Path("reader.py").write_text("def judge(output):\n    return output.split()[0]\n")
    items = outputs(3000).sample(frac=1, random_state=0)
    items["output"] = items.pop("judge") + " " + items["id"]
    said = items["output"].str[:4][:60]
    other = said.map({"pass": "fail", "fail": "pass"})
    labelled = items[:60].assign(human=said.where(np.arange(60) % 20 > 0, other))
    options = {"judge": "python:reader.py:judge", "rubric": RUBRIC, "min": {"kappa": 0.3}}
    certificate = certify(labelled, baseline_runs=1, **options)
    items.to_csv("new.csv", index=False)
    asked = "score", "new.csv", "--certificate", certificate, "--trust", "--json", "--no-report"
    asked += ("--assume-error-rates",)

    plan = cli(*asked, "--dry-run").json
    sampled = cli(*shlex.split(plan["next_command"])[1:], "--json", "--no-report").json
    assert sampled["usage"]["calls"] == plan["sample_advice"]["n"] < 1000
    part, whole = (each["results"][0]["corrected"] for each in (sampled, cli(*asked).json))
    assert part["high"] - part["low"] < 1.25 * (whole["high"] - whole["low"])
