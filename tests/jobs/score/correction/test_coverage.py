import pytest

from benchmarks.evidence import correction as c


@pytest.mark.parametrize("picked", ["random", "by-verdict"])
def test_a_lenient_judge_that_abstains_on_failures_is_corrected(picked):
    world = c.World(c.binary(0.7), c.ABSTAINING, 100, picked)
    (ours,) = c.coverage("", {"": world}, {c.OURS: c.post_stratified}, 200)
    assert ours.worst.rate >= 0.94


@pytest.mark.parametrize("repetitions", [8, pytest.param(25, marks=pytest.mark.slow)])
def test_intervals_keep_their_coverage_and_a_good_judge_narrows_them(repetitions):
    findings = c.study(repetitions, peers=False)
    ours = [cell.rate for finding in findings if finding.target for cell in finding.cells]
    assert [finding.subject for finding in findings if not finding.holds] == []
    assert sum(ours) / len(ours) >= 0.95
    assert c.width_ratio(findings, "Corrected pass rate, good judge") <= 0.80
