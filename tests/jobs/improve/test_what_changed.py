"""`improve` says what the new judge does differently, and what it can no longer do."""

import re

import numpy as np
import pandas as pd
import pytest

from judgekit.data.settings import read_judge
from tests.jobs.improve.test_improve import erring, half_sure, improve, lenient, recorded
from tests.support.pasting import said


def rated(**judges):
    """Every point of 1 to 5 equally often, and what each judge makes of it."""
    human = np.arange(150) % 5 + 1
    columns = {f"judge_{name}": np.take(scores, human - 1) for name, scores in judges.items()}
    return pd.DataFrame({"id": range(150), "human": human, **columns})


def test_a_remap_is_spelt_out_with_the_label_that_it_steps_over():
    result = improve(rated(harsh=[1, 1, 2, 3, 3]), report=True)
    tuning = result.results[0].tuning
    assert tuning.remap == {"1": "1", "2": "3", "3": "5", "4": "5", "5": "5"}
    assert tuning.never_gives == ("2", "4")
    assert set(result.verdicts()["label"].astype(str)) == {"1", "3", "5"}
    for text in (said(result), result.report_path.read_text(), result.markdown()):
        assert "2 becomes 3, 3 becomes 5 and 4 becomes 5" in text
        assert "can never give 2 or 4" in text


def test_a_score_between_the_points_can_earn_every_label():
    table = rated(harsh=[1, 1, 2, 3, 3])
    table = pd.concat([table.assign(id=table["id"] + 150 * n) for n in range(2)])
    calls = [table[["id"]].assign(label=table["judge_harsh"], repeat=0)]
    calls.append(calls[0].assign(label=np.take([1, 2, 2, 2, 3], table["human"] - 1), repeat=1))
    result = improve(human=table[["id", "human"]], verdicts=pd.concat(calls))
    tuning = result.results[0].tuning
    assert (tuning.remap, tuning.never_gives) == ({}, ())
    assert f"2 takes a score of at least {tuning.cuts['2']:g}, 3 takes" in said(result)


def test_a_cut_is_that_of_the_judge_file():
    result = improve(recorded(100, mine=lenient))
    cut = read_judge(result.judge_file).fits["correct"].cuts["pass"]
    assert f"pass takes a score of at least {cut:g}." in said(result)


def test_a_panels_weights_are_those_of_the_judge_file():
    result = improve(recorded(a=erring(0.2), b=erring(0.2), c=erring(0.2)), dev=0.5)
    weights = read_judge(result.judge_file).fits["correct"].weights
    assert result.results[0].tuning.weights == dict(zip("abc", weights, strict=True))
    told = {name: int(share) / 100 for name, share in re.findall(r" ([abc]) (\d+)%", said(result))}
    assert told == pytest.approx(result.results[0].tuning.weights, abs=0.006)


def test_a_cascades_rule_is_that_of_the_judge_file():
    folder = recorded(400, cheap=half_sure(0.001), dear=erring(0, cost=0.01))
    result = improve(folder, judge="recorded/cheap", escalate_to="recorded/dear", dev=0.5)
    rule = read_judge(result.judge_file).escalate
    assert result.escalate == rule
    told = f"dear gets the items on which cheap has no verdict or a confidence below {rule.below:g}"
    assert told in said(result)


def test_a_cascade_that_would_never_escalate_is_its_first_member():
    folder = recorded(cheap=erring(0, cost=0.001), dear=erring(0, cost=0.01))
    result = improve(folder, judge="recorded/cheap", escalate_to="recorded/dear")
    assert (result.judge, read_judge(result.judge_file).model) == ("cheap", "recorded/cheap")
    assert (result.decision, result.improved, round(result.saving.saved)) == ("pass", True, 9)
    assert "No cascade is needed: cheap alone can replace dear" in said(result)
