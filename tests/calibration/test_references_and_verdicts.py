import numpy as np
import pytest

from judgekit.calibration.outcome_codes import ABSENT, outcomes
from tests.support.comparisons import BINARY, ORDINAL, PAIRWISE, compare


def names(codes, criterion):
    return " ".join("-" if code == ABSENT else outcomes(criterion)[code] for code in codes)


@pytest.mark.parametrize(
    ("criterion", "ratings", "reference"),
    [
        (BINARY, "pass fail pass", "pass"),
        (BINARY, "insufficient insufficient pass", "insufficient"),
        (BINARY, "ambiguous na pass", "-"),
        (BINARY, "ambiguous pass", "pass"),
        (ORDINAL, "1 5 2 5 3", "3"),
        (ORDINAL, "1 4 5 insufficient insufficient", "4"),
    ],
)
def test_the_reference_is_the_majority_or_the_median(criterion, ratings, reference):
    raters = {f"r{number}": word for number, word in enumerate(ratings.split())}
    references = compare(raters, "error", criterion).references
    assert names(references.code, criterion) == reference
    assert references.set_aside[0] == (reference == "-")
    assert not references.contested[0]


def test_the_adjudicator_overrules_and_is_no_rater():
    raters = {"x": "pass pass", "y": "pass fail", "adjudicated": "fail pass"}
    references = compare(raters, "pass pass").references
    assert names(references.code, BINARY) == "fail pass"
    assert references.votes.sum() == 4
    assert not references.contested.any()


@pytest.mark.parametrize(
    ("criterion", "ratings", "claims"),
    [(BINARY, "pass fail", "pass fail"), (ORDINAL, "1 2 4 4", "2 4")],
)
def test_an_even_split_is_settled_fairly_and_counted(criterion, ratings, claims):
    raters = {f"r{number}": [word] * 400 for number, word in enumerate(ratings.split())}
    references = compare(raters, "error", criterion).references
    settled = np.array(names(references.code, criterion).split())
    assert references.contested.all()
    assert set(settled) == set(claims.split())
    assert (settled == settled[0]).mean() == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize(
    ("criterion", "repeats", "verdict"),
    [
        (BINARY, "pass fail pass", "pass"),
        (BINARY, "pass fail", "insufficient"),
        (BINARY, "pass invalid pass", "pass"),
        (BINARY, "pass error", "error"),
        (ORDINAL, "1 5 4", "4"),
        (PAIRWISE, "a b", "tie"),
    ],
)
def test_repeats_are_combined(criterion, repeats, verdict):
    runs = {("", repeat): word for repeat, word in enumerate(repeats.split())}
    assert names(compare("insufficient", runs, criterion).verdicts.code, criterion) == verdict


def test_orders_that_differ_make_a_flipped_tie_and_else_the_worse_status_stands():
    runs = {("ab", 0): "a a a insufficient - -", ("ba", 0): "a b invalid error b -"}
    verdicts = compare("a " * 6, runs, PAIRWISE).verdicts
    assert names(verdicts.code, PAIRWISE) == "a tie invalid error b invalid"
    assert np.flatnonzero(verdicts.flipped).tolist() == [1]
    assert np.flatnonzero(verdicts.missing).tolist() == [5]
