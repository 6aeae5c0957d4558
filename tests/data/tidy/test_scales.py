import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from judgekit.data.dataset import load_dataset
from judgekit.data.tidy.scales import read_scale, spell_scale
from judgekit.schema.dataset import Sources
from tests.support.loading import load, noted, refusal, rows, write


def sheet(**columns):
    return write("sheet.csv", pd.DataFrame(columns).to_csv(index_label="id"))


def flag(message):
    return re.search(r"--scale[ =](\S+)", message)[1]


def test_a_code_for_not_applicable_does_not_pass_a_random_judge(cli):
    human, judge = np.random.default_rng(0).integers(1, 6, (2, 300))
    human[:12] = judge[:12] = 99
    refused = cli("validate", sheet(human=human, judge=judge))
    assert refused.code == 2
    scale = flag(" ".join(refused.err.split()))
    assert scale == "1-5,99=na"
    result = cli("validate", "sheet.csv", "--scale", scale, "--json", "--no-report").json
    row = result["results"][0]
    assert (result["decision"], row["n"]) == ("fail", 288)
    right = cohen_kappa_score(human[12:], judge[12:], weights="quadratic")
    assert row["metrics"]["weighted_kappa"]["value"] == pytest.approx(right)


@pytest.mark.parametrize(
    ("points", "strays"),
    [
        ([1, 2, 3, 4, 5], [9]),
        ([1, 2, 3, 4, 5], [-1]),
        ([1, 2, 3, 4, 5], [-99]),
        ([1, 2, 3, 4, 5], [-9, 99]),
        ([1, 2, 3, 4, 5], [88, 99]),
        ([1, 2, 3, 4, 5], [100]),
        ([3, 4, 5], [44]),
        ([1, 3, 5], [99]),
        ([0, 1], [9]),
        ([0, 1], [-99]),
        ([0, 1, 2], [-9]),
        ([-2, -1, 0, 1, 2], [99]),
        ([-2, -1, 0, 1, 2], [-99]),
        (list(range(1, 11)), [99]),
        ([0, 50, 100], [999]),
        ([0, 35, 70, 100], [-1]),
    ],
)
def test_stray_values_are_refused_with_a_scale_that_reads(points, strays):
    labels = points * 3 + strays
    path = sheet(human=labels, judge=labels)
    dataset = load(path, scale=flag(refusal(path)))
    assert dataset.labels["label"].tolist().count("na") == len(strays)


@pytest.mark.parametrize(
    "points",
    [
        [1, 3, 5],
        [0, 50, 100],
        [0, 5, 10],
        [1, 2, 5],
        [-1, 0, 1],
        [-2, 0, 1, 2],
        [-3, -1, 0, 2, 3],
        [1, 2, 3, 4, 5, 7],
        [1, 6, 7, 8, 9, 10],
        [1, 2, 3, 8, 9],
        [0, 80, 85, 90, 100],
        [60, 65, 70, 100],
        [0, 5, 10, 90, 95, 100],
    ],
)
def test_scales_with_gaps_still_read(points):
    labels = load(sheet(human=points, judge=points)).rubric.criteria[0].labels
    assert (labels[0], labels[-1]) == (str(points[0]), str(points[-1]))


@pytest.mark.parametrize(
    "scale", ["1-5,99=na", "1,3,5", "low,high,?=insufficient", "pairwise,A=B=tie,1=a", "-2-2"]
)
def test_a_scale_is_spelt_as_it_is_read(scale):
    assert spell_scale(read_scale(scale, "overall")) == scale


def test_an_arenas_words_are_read():
    written = {
        "a": ["A>B", "A >> B", "[[A>>B]]", "B<A"],
        "b": ["B>A", "b>>a", "A < B"],
        "tie": ["A=B", "[[A=B]]", "A≈B", "tie (inconsistent)", "Tie (both bad)", "both_bad"],
    }
    dataset = load(sheet(human=[text for texts in written.values() for text in texts]))
    assert dataset.labels["label"].tolist() == [one for one in written for _ in written[one]]


@pytest.mark.parametrize("gap", ["None", "<NA>", "#N/A", "null"])
@pytest.mark.parametrize("labels", [["pass", "fail", "pass"], ["1", "2", "3"], ["x", "y", "z"]])
def test_a_second_rater_who_labelled_few_items_adds_no_label(gap, labels):
    others = {f"human_{number}": [labels[0], gap, gap] for number in (2, 3, 4)}
    dataset = load(sheet(human_1=labels, judge=labels, **others))
    assert set(dataset.labels["label"]) == set(dataset.rubric.criteria[0].labels) == set(labels)


def test_none_as_an_items_only_label_is_kept_and_questioned_unless_the_judge_says_it():
    human = ["mild", "severe", "None"]
    path = sheet(human=human, judge=["mild", "severe", "mild"])
    assert len((dataset := load(path)).labels) == 3
    assert len(load(path, scale=flag(dataset.warnings[0].message)).labels) == 2
    dataset = load(sheet(human=human, judge=human))
    assert (len(dataset.labels), dataset.warnings) == (3, ())


@pytest.mark.parametrize("odd", ["timeout", "-1", "inf", "1.2.3"])
@pytest.mark.parametrize("column", ["latency", "cost", "input_tokens", "p_pass"])
def test_an_odd_cell_under_an_optional_column_is_unknown_and_named(column, odd):
    dataset = load(verdicts=[sheet(label=["pass", "fail"], **{column: ["1", odd]})])
    assert rows(dataset.verdicts, column.replace("p_", "p:")) == [(1.0,), (None,)]
    assert f'row 3: "{odd}" under "{column}"' in noted(dataset)


def test_a_number_that_could_be_read_two_ways_is_unknown_too():
    dataset = load(sheet(cost=["2", "1,234"]))
    assert rows(dataset.items, "cost") == [(2.0,), (None,)]
    assert '"1,234" under "cost" could have a decimal mark' in noted(dataset)


def test_a_judge_may_reach_the_ends_of_0_to_100_where_the_raters_do_not():
    human = range(10, 96, 5)
    dataset = load(sheet(human=human, judge=[2, *human[1:-2], 100, 999]))
    labels = dataset.rubric.criteria[0].labels
    assert (labels[0], labels[-1]) == ("2", "100")
    assert dataset.verdicts["status"].tolist() == ["ok"] * 17 + ["invalid"]


def test_a_side_question_without_a_scale_is_left_out_and_named():

    answers = {"correct": ["pass", "fail"], "faults": ["too long"] * 2}
    rows = [(id_, name, own[id_]) for name, own in answers.items() for id_ in (0, 1)]
    dataset = load_dataset(
        Sources(human=[pd.DataFrame(rows, columns=["id", "criterion", "label"])])
    )
    assert dataset.rubric.names == ("correct",)
    assert any("left out 2 rows on faults" in note for note in dataset.notes)
