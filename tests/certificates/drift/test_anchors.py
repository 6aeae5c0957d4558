import numpy as np
import pandas as pd
import pytest

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.references import find_references
from judgekit.calibration.verdicts import combine_calls
from judgekit.certificates.drift.anchors import (
    anchor_runs,
    choose_anchors,
    decode,
    encode,
    is_whole,
    match_anchors,
    text_checksums,
)
from judgekit.schema.base import now
from judgekit.schema.certificate import AnchorRun, Baseline
from judgekit.schema.rubric import Criterion, Rubric
from judgekit.schema.tables import CALL_COLUMNS

SINGLE = Rubric(name="r", criteria=[{}])
PAIRS = Rubric(name="r", mode="pairwise", criteria=[{}])


def chosen(items, rubric=SINGLE, labelled=None, settled=(), seed=0):
    [criterion] = rubric.criteria
    common = {"criterion": criterion.name, "label": criterion.labels[0]}
    labels = pd.DataFrame({"id": items["id"] if labelled is None else labelled, "rater": "h"})
    calls = items[["id"]].assign(order="", repeat=0, status="ok", **common)
    calls["source"] = np.where(calls["id"].isin(settled), "check", "model")
    references = find_references(items, labels.assign(**common), criterion)
    verdicts = combine_calls(items, calls, criterion)
    comparison = Comparison("j", criterion, items, references, verdicts)
    return set(items["id"].iloc[choose_anchors([comparison], rubric, seed)])


def baseline_of(items, verdicts="10", references="11"):
    return Baseline(
        recorded=now(),
        ids=items["id"].tolist(),
        checksums=text_checksums(items, SINGLE),
        references={"overall": references},
        runs=[AnchorRun(verdicts={"overall": (verdicts,)})],
    )


@pytest.fixture
def two():
    return pd.DataFrame({"id": ["x", "y"], "input": ["a\nb", "c"], "output": ["d", "é"]})


@pytest.mark.parametrize(
    ("points", "codes", "line"),
    [(2, [1, -1, 3, 0], "1.30"), (9, [8, 10, -1], "0810.."), (101, [100, 7, -1], "100007...")],
)
def test_codes_are_digits_of_one_width(points, codes, line):
    criterion = Criterion(scale=dict.fromkeys(range(points), ""))
    assert encode(np.array(codes), criterion) == line
    assert decode(line, criterion).tolist() == codes


def test_each_repeat_is_a_run_and_a_failed_call_is_no_verdict():
    rows = [
        ("y", "j", "overall", "ab", 0, "ok", "a"),
        ("x", "j", "overall", "ba", 0, "ok", "tie"),
        ("x", "j", "overall", "ab", 0, "error", None),
        ("x", "j", "overall", "ab", 4, "invalid", None),
        ("y", "j", "overall", "ba", 4, "insufficient", None),
        ("other", "j", "overall", "ba", 7, "ok", "b"),
    ]
    runs = anchor_runs(pd.Series(["x", "y"]), pd.DataFrame(rows, columns=CALL_COLUMNS), PAIRS)
    assert [run.verdicts["overall"] for run in runs] == [(".2", "1."), ("4.", ".3")]


def test_at_most_200_anchors_are_drawn_whatever_the_order_of_rows():
    items = pd.DataFrame({"id": [f"i{n}" for n in range(500)]}).assign(output=lambda t: t["id"])
    shuffled = items.sample(frac=1, random_state=1, ignore_index=True)
    assert len(chosen(items)) == 200
    assert chosen(items) == chosen(shuffled) != chosen(items, seed=1)


def test_twins_unlabelled_items_and_those_that_a_check_settles_are_no_anchors():
    items = pd.DataFrame({"id": list("abcde"), "output": list("xxyzw")})
    assert chosen(items, labelled=list("abcd"), settled=["d"]) in ({"a", "c"}, {"b", "c"})


def test_pairs_that_repeat_a_request_in_the_other_order_are_no_anchors():
    items = pd.DataFrame({"id": list("abcd"), "output_a": list("xyzx"), "output_b": list("yxzw")})
    assert chosen(items, PAIRS) in ({"a", "d"}, {"b", "d"})


def test_only_a_changed_text_that_the_judge_sees_counts(two):
    baseline = baseline_of(two)
    harmless = two[::-1].assign(input=["c", "a\r\nb"], context="unseen")
    place, changed = match_anchors(baseline, harmless.reset_index(drop=True), SINGLE)
    assert (place.tolist(), changed.tolist()) == ([1, 0], [False, False])
    moved_between_fields = two.assign(input=["a\nbd", "c"], output=["", "é"])
    assert match_anchors(baseline, moved_between_fields, SINGLE)[1].tolist() == [True, False]
    assert match_anchors(baseline, two[["id"]], SINGLE)[1] is None


@pytest.mark.parametrize("line", ["1", "101", "14", "1x", "é", "1٣"])
def test_a_damaged_line_is_noticed(two, line):
    assert is_whole(baseline_of(two), [], SINGLE)
    assert not is_whole(baseline_of(two, verdicts=line), [], SINGLE)
    assert not is_whole(baseline_of(two, references=line), [], SINGLE)
    assert not is_whole(baseline_of(two), [AnchorRun(verdicts={"overall": (line,)})], SINGLE)
