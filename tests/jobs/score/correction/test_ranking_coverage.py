import pytest

from benchmarks.evidence import ranking


@pytest.mark.parametrize("repetitions", [16, pytest.param(50, marks=pytest.mark.slow)])
def test_differences_and_rankings_keep_their_error_rates(repetitions):
    findings = ranking.study(repetitions)
    assert [finding.subject for finding in findings if not finding.holds] == []
    covered = [cell.rate for each in findings if each.measure == "coverage" for cell in each.cells]
    assert sum(covered) / len(covered) >= 0.94
