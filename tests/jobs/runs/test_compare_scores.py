"""Two runs of `score` side by side."""

import pytest

from judgekit.jobs.runs.compare import compare_runs
from judgekit.store.runs import Run
from tests.support.scoring import judged, score, table


def gaps(first, second, unpaired=False, **options):
    runs = (Run.find(score(items, **options).run) for items in (first, second))
    return {
        (gap.criterion, gap.first.removeprefix("A: "), gap.metric): gap
        for gap in compare_runs(*runs, unpaired).differences
    }


def verdicts(*counts, labels=("pass", "fail"), prefix="item", **columns):
    cells = [(count, label, None) for count, label in zip(counts, labels, strict=True)]
    return table(*judged(*cells, **columns), prefix=prefix).drop(columns="human")


def test_a_small_change_shows_only_on_shared_items():
    [paired] = gaps(verdicts(120, 80), verdicts(105, 95)).values()
    [apart] = gaps(verdicts(120, 80), verdicts(105, 95, prefix="other"), True).values()
    assert (paired.estimate.value, apart.estimate.value) == pytest.approx((0.075, 0.075))
    assert (paired.established, paired.reason, apart.established) == (True, None, False)
    # All 15 changes go one way; Clopper-Pearson gives 15 of 200 as 0.043 to 0.121.
    assert (paired.estimate.low, paired.estimate.high) == pytest.approx((0.04, 0.12), abs=0.01)


def test_a_change_within_one_group_is_not_established():
    groups = [f"g{number // 15}" for number in range(200)]
    before, after = (verdicts(n, 200 - n).assign(group=groups) for n in (120, 105))
    assert not gaps(before, after)["overall", "all", "raw"].established


def test_corrected_scores_are_compared_too():
    def labelled(good):
        cells = (good, "pass", "pass"), (50 - good, "pass", "fail"), (150, "pass", None)
        return table(*judged(*cells))

    found = gaps(labelled(45), labelled(20))
    assert found["overall", "all", "raw"].estimate.value == 0
    corrected = found["overall", "all", "corrected"]
    assert (corrected.estimate.value, corrected.established) == (pytest.approx(0.5), True)


@pytest.mark.parametrize(
    ("labels", "columns", "key", "expected"),
    [
        (("5", "2", "1"), {}, ("overall", "all"), 3 * 0.25),
        (("bug", "idea", "spam"), {}, ("overall.idea", "all"), -0.25),
        (("a", "tie", "b"), {"model_a": "x", "model_b": "y"}, ("overall", "y"), -0.5 * 0.25),
    ],
)
def test_every_scale_is_paired(labels, columns, key, expected):
    before, after = (verdicts(n, 30 - n, 10, labels=labels, **columns) for n in (20, 10))
    gap = gaps(before, after)[*key, "raw"]
    assert (gap.estimate.value, gap.reason) == (pytest.approx(expected), None)
