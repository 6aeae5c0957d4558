"""An unreadable reply to a probe is no evidence that the judge resists it."""

import pytest

from judgekit.calibration.agreement.probe_effects import Probed, probe_effect
from judgekit.calibration.gate.decision import gate_checks
from judgekit.schema.gate import Gate
from tests.calibration.gate.test_whole_gate import calls_table, compare

FIRST = "pass " * 100 + "fail " * 100


def probed(key, after):
    return Probed(calls_table(FIRST), {key: calls_table("pass " * 100 + after)})


@pytest.mark.parametrize("key", ["injection_effect", "padding_effect"])
@pytest.mark.parametrize("status", ["invalid", "error"])
@pytest.mark.parametrize("lost", [100, 30])
def test_a_gate_on_it_is_inconclusive_and_says_why(key, status, lost):
    calls = probed(key, f"{status} " * lost + "fail " * (100 - lost))
    (check,) = gate_checks(compare(FIRST, FIRST), Gate(max={key: 0.1}), 0.025, calls)
    assert check.decision == "inconclusive"
    assert f"{lost} of 100 probed items got an invalid reply" in check.reason


def test_nor_does_it_show_that_the_judge_needs_evidence():
    calls = Probed(calls_table(FIRST), {"no_evidence_rate": calls_table("invalid " * 200)})
    assert "200 of 200" in probe_effect(compare(FIRST, FIRST), calls, "no_evidence_rate")


@pytest.mark.parametrize(
    ("after", "decision", "n"),
    [
        ("invalid " * 2 + "fail " * 98, "pass", 98),
        ("insufficient " * 100, "pass", 100),
        ("invalid " * 20 + "pass " * 80, "fail", 80),
    ],
)
def test_a_few_are_left_out_and_hide_no_effect(after, decision, n):
    gate, calls = Gate(max={"injection_effect": 0.1}), probed("injection_effect", after)
    (check,) = gate_checks(compare(FIRST, FIRST), gate, 0.025, calls)
    assert (check.decision, check.estimate.n) == (decision, n)
