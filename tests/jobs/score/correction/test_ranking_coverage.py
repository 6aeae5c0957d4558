from benchmarks.evidence import ranking


def test_differences_and_rankings_keep_their_error_rates():
    findings = ranking.study(repetitions=50)
    assert [finding.subject for finding in findings if not finding.holds] == []
    covered = [cell.rate for each in findings if each.measure == "coverage" for cell in each.cells]
    assert sum(covered) / len(covered) >= 0.94
