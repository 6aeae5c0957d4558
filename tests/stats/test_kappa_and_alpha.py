import json

import krippendorff
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from judgekit.stats.alpha import paired_alpha, raters_alpha
from judgekit.stats.bootstrap import Design, generator
from judgekit.stats.kappa import cohen_kappa, nominal_distances, quadratic_distances
from judgekit.stats.paired import kappa_difference

LEVELS = ("nominal", "ordinal", "interval", "ratio")
VALUES = (1, 2, 3, 4)
label = st.integers(0, 3)
examples = settings(max_examples=40, deadline=None, database=None)


def noisy_pair(n, size, rng):
    first = rng.integers(size, size=n)
    return first, (first + rng.normal(0, size / 6, n).round().astype(int)).clip(0, size - 1)


@examples
@given(st.lists(st.tuples(label, label, st.integers(1, 5)), min_size=1, max_size=40), st.booleans())
def test_kappa_equals_scikit_learns(rows, quadratic):
    first, second, weights = np.array(rows).T
    assume(len({*first, *second}) > 1)
    distances = quadratic_distances(VALUES) if quadratic else nominal_distances(4)
    ours = cohen_kappa(first, second, distances, Design(weights=weights * 1.0)).estimate()
    theirs = cohen_kappa_score(
        first,
        second,
        labels=range(4),
        weights="quadratic" if quadratic else None,
        sample_weight=weights,
    )
    assert ours.value == pytest.approx(theirs, abs=1e-12)
    assert ours.low < ours.high


@examples
@given(
    st.lists(st.lists(label, min_size=2, max_size=4), min_size=1, max_size=25),
    st.sampled_from(LEVELS),
    st.booleans(),
)
def test_alpha_equals_krippendorffs_with_the_library_and_without(items, level, weighted):
    assume(len({code for item in items for code in item}) > 1)
    votes = np.array([np.bincount(item, minlength=4) for item in items])
    design = Design(weights=np.full(len(items), 3.0) if weighted else None)
    ours = raters_alpha(votes, VALUES, level, design).estimate()
    ratings = np.array([item + [np.nan] * (4 - len(item)) for item in items]).T + 1
    theirs = krippendorff.alpha(ratings, value_domain=VALUES, level_of_measurement=level)
    assert ours.value == pytest.approx(theirs, abs=1e-12)
    assert ours.low < ours.high


@pytest.mark.parametrize("level", LEVELS)
def test_krippendorffs_example_is_reproduced(shared, level):
    folder = shared / "data/krippendorff-example"
    figures = json.loads((folder / "expected.json").read_text())["published_vs_recomputed"]["alpha"]
    published = {figure["name"]: figure["published"] for figure in figures["figures"]}
    labels = pd.read_csv(folder / "human.csv")
    votes = pd.crosstab(labels["id"], labels["label"])
    alpha = raters_alpha(votes[votes.sum(axis=1) > 1].to_numpy(), list(votes.columns), level)
    assert round(alpha.value, 3) == published[level]


def test_the_interval_of_ordinal_alpha_is_for_the_ordinal_statistic():
    rng = generator()
    first = rng.choice(5, 1500, p=[0.05, 0.02, 0.03, 0.45, 0.45])
    second = np.where((first > 2) & (rng.random(1500) < 0.3), 7 - first, first)
    resampled = [
        krippendorff.alpha([first[rows], second[rows]], level_of_measurement="ordinal")
        for rows in rng.integers(1500, size=(400, 1500))
    ]
    low, high = paired_alpha(first, second, range(5), "ordinal").bounds()
    assert (low, high) == pytest.approx(np.quantile(resampled, [0.025, 0.975]), abs=0.01)
    assert paired_alpha(first, second, range(5), "interval").value > high + 0.1


def test_a_scale_of_0_to_100_works():
    first, second = noisy_pair(800, 101, generator())
    kappa = cohen_kappa(first, second, quadratic_distances(range(101))).estimate()
    alpha = paired_alpha(first, second, range(101), "ordinal").estimate()
    assert kappa.value == pytest.approx(
        cohen_kappa_score(first, second, labels=range(101), weights="quadratic")
    )
    assert alpha.value == pytest.approx(
        krippendorff.alpha([first, second], level_of_measurement="ordinal")
    )
    assert all(0.02 < each.high - each.low < 0.06 for each in (kappa, alpha))


def test_perfect_agreement_still_has_an_interval():
    codes = np.arange(30) % 2
    low, high = cohen_kappa(codes, codes, nominal_distances(2)).bounds()
    # With even margins kappa is twice the agreement less one, and 30 of 30 has the bound 0.884.
    assert (low, high) == pytest.approx((2 * 0.884 - 1, 1), abs=0.02)


def test_one_label_throughout_has_no_kappa_or_alpha():
    codes = np.ones(10, dtype=np.int64)
    assert cohen_kappa(codes, codes, nominal_distances(2)) is None
    assert paired_alpha(codes, codes, range(2), "nominal") is None


def test_a_difference_of_kappas_leaves_out_what_each_left_unanswered():
    rng = generator()
    reference, first = noisy_pair(300, 3, rng)
    second = np.where(rng.random(300) < 0.3, rng.integers(6, size=300), first)
    answered = second < 3
    expected = cohen_kappa_score(reference, first) - cohen_kappa_score(
        reference[answered], second[answered]
    )
    assert kappa_difference(reference, first, second, nominal_distances(3)).value == pytest.approx(
        expected
    )
