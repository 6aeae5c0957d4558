from itertools import combinations, product
from math import log

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from judgekit.certificates.drift.exact_tests import SMALLEST_P, count_marks, p_values


def last(size, runs):
    return (np.arange(runs) >= runs - size)[None]


def by_enumeration(marked, present, size, statistic):
    """Try every way of dealing each unit's marks to its runs."""
    deals, seen = [], 0
    for marks, here in zip(marked.T, present.T, strict=True):
        inside = last(size, len(marks))[0][here]
        ways = combinations(range(here.sum()), int(marks[here].sum()))
        counts = [int(inside[list(way)].sum()) for way in ways]
        commonest = max(map(counts.count, counts))
        scores = {
            count: {
                "more": count,
                "fewer": -count,
                "surprise": round(2 * log(commonest / counts.count(count))),
            }[statistic]
            for count in counts
        }
        deals.append([scores[count] for count in counts])
        seen += scores[int(marks[here][inside].sum())]
    sums = np.array([sum(deal) for deal in product(*deals)])
    return None if sums.min() == sums.max() else (sums >= seen).mean()


@settings(max_examples=60, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 3), st.sampled_from(["more", "fewer", "surprise"]))
def test_p_values_equal_a_full_enumeration(seed, size, statistic):
    rng = np.random.default_rng(seed)
    marked, present = rng.random((6, 3)) < 0.4, rng.random((6, 3)) < 0.85
    counts = count_marks(marked, present, last(size, 6))
    found = counts and p_values(counts, statistic)[0]
    assert found == pytest.approx(by_enumeration(marked, present, size, statistic))


@pytest.mark.parametrize(("up", "down"), [(9, 1), (60, 40), (251_500, 248_500)])
def test_two_runs_give_the_sign_test(up, down):
    later = np.repeat([True, False], [up, down])
    marked = np.array([~later, later])
    counts = count_marks(marked, np.ones_like(marked), last(1, 2))
    expected = stats.binomtest(up, up + down, alternative="greater").pvalue
    assert p_values(counts, "more") == [pytest.approx(expected, rel=1e-4)]
    assert p_values(counts, "surprise") == [None]


def test_an_overwhelming_change_has_the_smallest_p_value_and_not_zero():
    marked = np.tile(last(1, 6).T, 500)
    counts = count_marks(marked, np.ones_like(marked), last(1, 6))
    assert p_values(counts, "more") == [SMALLEST_P]
    assert p_values(counts, "fewer") == [pytest.approx(1)]


@pytest.mark.parametrize("level", [0.05, 0.001])
def test_skipping_the_convolution_loses_no_alarm(level):
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(300):
        runs, units = rng.integers(2, 30), rng.integers(2, 60)
        window = last(rng.integers(1, min(runs, 9)), runs)
        logits = rng.normal(rng.normal(0, 3), 1, units) + window.T * rng.normal(0, 1.5)
        marked = rng.logistic(size=(runs, units)) < logits
        counts = count_marks(marked, np.ones_like(marked), window)
        for statistic in ("more", "fewer", "surprise") if counts else ():
            [exact] = p_values(counts, statistic)
            if exact is not None and exact <= level / 2:
                alarms += 1
                assert p_values(counts, statistic, level) == [exact]
    assert alarms > 30
