"""Judges that answer a pass/fail question with a number."""

import json
from pathlib import Path

import pandas as pd
import pytest

import judgekit
from judgekit.data.dataset import load_dataset
from judgekit.schema.dataset import Sources
from tests.support.project import RUBRIC, right, sums, write_sums


def out_of_ten(item):
    return 9 if right(item) else 1


def scored(passing, failing, count=90):
    table = sums(count)
    return table.assign(judge=table["human"].map({"pass": passing, "fail": failing}))


@pytest.mark.parametrize(
    ("passing", "failing", "threshold"),
    [("0.5", "0.49", 0.5), ("0,8", "0,2", 0.5), ("7", "1", 7), ("0", "-2.5", 0), ("2", "1", 2)],
)
def test_a_score_at_or_above_the_threshold_is_a_pass(passing, failing, threshold):
    table = scored(passing, failing, 30).replace({"human": {"pass": "1", "fail": "0"}})
    (row,) = judgekit.validate(table, threshold=threshold, report=False).results
    assert (row.scale, row.metrics["agreement"].value) == ("binary", 1)


@pytest.mark.parametrize(("passing", "failing"), [(0.9, 0.2), (9, 1), (85, 0)])
@pytest.mark.parametrize("words", [("pass", "fail"), ("1", "0")])
def test_scores_without_a_threshold_are_refused_with_both_ways_out(cli, passing, failing, words):
    human = dict(zip(("pass", "fail"), words, strict=True))
    scored(passing, failing).replace({"human": human}).to_csv("sheet.csv", index=False)
    outcome = cli("validate", "sheet.csv")
    assert outcome.code == 2
    assert "--threshold" in outcome.err and "improve" in outcome.err


def test_a_live_judge_without_a_threshold_is_refused_too():
    with pytest.raises(judgekit.InputError, match=r"such as 9.*--threshold"):
        judgekit.validate(write_sums(count=12), judge=out_of_ten)


def test_the_certificate_keeps_the_threshold_and_refuses_another():
    certificate = judgekit.validate(scored(9, 3), threshold=7, report=False).certificate
    # Alone, these would read as the word for a pass.
    lowest = sums(5).drop(columns="human").assign(judge=1)
    options = {"certificate": certificate, "report": False}
    assert judgekit.score(lowest, **options).scores()["label"].tolist() == ["fail"] * 5
    assert judgekit.score(lowest, threshold=7, **options).decision == "scored"
    assert judgekit.score(lowest, threshold=1, **options).decision == "refused"


def test_a_threshold_is_the_same_in_a_flag_a_rubric_and_a_judge_file():
    name = "python:tests.judging.test_scores:out_of_ten"
    Path("judge.yaml").write_text(json.dumps({"model": name, "threshold": 7}))
    plain, own = write_sums(count=30), write_sums("own", 30, RUBRIC + "threshold: 7\n")
    results = [
        judgekit.validate(plain, judge=name, threshold=7, report=False),
        judgekit.validate(plain, judge="judge.yaml", report=False),
        judgekit.validate(own, judge=name, report=False),
    ]
    assert len({result.judges[0].fingerprint for result in results}) == 1
    assert [result.results[0].metrics["agreement"].value for result in results] == [1, 1, 1]


def test_a_threshold_on_a_longer_scale_is_refused():
    table = pd.DataFrame({"human": [1, 2, 3, 4], "judge": [1, 2, 3, 3]})
    with pytest.raises(judgekit.InputError, match="no pass/fail criterion"):
        judgekit.validate(table, threshold=3)


def test_a_split_copy_of_a_dataset_keeps_the_scores(cli):
    table = scored(0.75, 0, 30)
    table.to_csv("sheet.csv", index=False)
    assert cli("labels", "split", "sheet.csv", "--out", "copy").code == 0
    assert load_dataset(Sources("copy")).verdicts["score"].tolist() == table["judge"].tolist()
