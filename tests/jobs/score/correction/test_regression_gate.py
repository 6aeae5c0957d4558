import pytest

from benchmarks.evidence import releases


def test_a_release_worse_by_the_allowed_drop_seldom_passes_and_an_equal_one_mostly_does():
    assert releases.passes(releases.Releases(200, allowed=0.05, drop=0.05), 20) <= 0.1
    assert releases.passes(releases.Releases(200, allowed=0.05, drop=0), 10) >= 0.7


@pytest.mark.slow
def test_the_gate_and_sampled_scores_keep_their_error_rates():
    assert [one.subject for one in releases.study(100) if not one.holds] == []
