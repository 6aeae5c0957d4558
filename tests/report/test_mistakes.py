"""What a judge gets wrong is said in the terms that the labels support."""

import pytest

import judgekit
from judgekit.report.mistakes import in_counts, why_kappa_is_low
from tests.support.scoring import judged, table


def validated(*cells, **options):
    return judgekit.validate(table(*judged(*cells)), report=False, **options).results[0]


def test_rare_failures_get_the_share_caught_the_real_alarms_and_a_word_on_kappa():
    row = validated((10, "fail", "fail"), (15, "fail", "pass"), (10, "pass", "fail"),
                    (365, "pass", "pass"))  # fmt: skip
    assert row.metrics["npv"].value == pytest.approx(10 / 25)
    assert row.metrics["failure_rate"].value == pytest.approx(20 / 400)
    said = in_counts(row)
    assert said.startswith("catches 50.0% [")
    assert "of the failures (n=20); 40.0% [" in said
    assert "failures are rare, 5.0% [" in why_kappa_is_low(row)


def test_common_failures_keep_their_counts():
    row = validated((30, "fail", "fail"), (20, "fail", "pass"), (20, "pass", "fail"),
                    (130, "pass", "pass"))  # fmt: skip
    assert in_counts(row) == "catches 30 of 50 failures; 20 false alarms in 150"
    assert why_kappa_is_low(row) is None


def test_labels_drawn_by_verdict_are_weighted_in_the_sentence():
    """Half of the fails are labelled, and an eighth of the passes."""
    row = validated((40, "fail", "fail"), (10, "fail", "pass"), (50, "fail", None),
                    (10, "pass", "fail"), (40, "pass", "pass"), (350, "pass", None),
                    sampling="by-verdict")  # fmt: skip
    assert in_counts(row).startswith(f"catches {80 / (80 + 80):.1%} [")
