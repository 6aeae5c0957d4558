"""Only a pass is true, and a failed assertion says what the judge said."""

import pytest

from judgekit import InputError, Verdict
from judgekit.schema.rubric import Criterion

CORRECT, TONE = Criterion(name="correct"), Criterion(name="tone", scale=[1, 2, 3])


def said(label, status="ok", on=CORRECT, **more):
    return Verdict(status, label, _criterion=on, **more)


def test_only_a_pass_is_true():
    others = [said(None, status) for status in ("insufficient", "invalid", "error")]
    assert said("pass")
    assert not any([said("fail"), said("pass", needs_review=True), *others])
    assert not any(verdict.passed(accept=["pass", "fail"]) for verdict in others)


def test_a_scale_without_a_pass_has_no_truth_value_until_labels_are_named():
    for verdict in (said(3, on=TONE), said(None, "error", TONE)):
        with pytest.raises(InputError, match=r"accept=\[3\]"):
            bool(verdict)
    assert [said(n, on=TONE).passed(accept=range(2, 4)) for n in (1, 2, 3)] == [False, True, True]
    with pytest.raises(InputError, match="1, 2, 3"):
        said(3, on=TONE).passed(accept=[3, 4])


def test_a_failed_assertion_shows_the_reasoning_or_why_there_is_none():
    with pytest.raises(AssertionError, match=r'fail on "correct", not pass\.\nOff by one\.'):
        said("fail", reasoning="Off by one.").assert_passed()
    with pytest.raises(AssertionError, match="invalid: cut_off"):
        said(None, "invalid", reason="cut_off").assert_passed()
    with pytest.raises(AssertionError, match="Off by one"):
        assert said("fail", reasoning="Off by one.")


def test_what_a_terminal_would_obey_is_spelt_out():
    escape = "\x1b[2J\r\x9b"
    for verdict in (said("fail", reasoning=escape), said(None, "error", reason=escape)):
        with pytest.raises(AssertionError) as failure:
            verdict.assert_passed()
        assert r"\x1b[2J\r\x9b" in str(failure.value) == verdict.explain()
    with pytest.warns(UserWarning, match=r"\\x1b\[2J"):
        said("pass", unmeasured=escape).assert_passed()


def test_a_pass_outside_the_scope_warns():
    with pytest.warns(UserWarning, match="not measured.*far longer"):
        said("pass", unmeasured="far longer than any calibrated item").assert_passed()


@pytest.mark.parametrize(
    ("label", "status", "expected"),
    [("pass", "ok", "pass"), ("fail", "ok", "fail"), (None, "error", None)],
)
def test_several_criteria_pass_only_together(label, status, expected):
    verdict = Verdict.of([said("pass"), said(label, status, Criterion(name="safe"))])
    assert (verdict.status, verdict.label, bool(verdict)) == (status, expected, expected == "pass")
    assert verdict["correct"]


def test_criteria_on_other_scales_are_accepted_by_name():
    verdict = Verdict.of([said("pass"), said(2, on=TONE)])
    assert verdict.label is None and verdict["tone"].label == 2
    assert verdict.passed({"tone": [2, 3]}) and not verdict.passed({"tone": 3})
    with pytest.raises(InputError, match='Did you mean "tone"'):
        verdict.passed({"tones": 3})
