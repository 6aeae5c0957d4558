import numpy as np
import pandas as pd
import pytest

from benchmarks.evidence.drift import SCALES, Setting, SimulatedJudge, detection, false_alarms
from benchmarks.evidence.finding import Finding
from judgekit.certificates.drift.alarm import (
    AUDIT_ALPHA,
    AnchorHistory,
    could_alarm,
    find_signals,
    smallest_detectable,
)
from judgekit.jobs.audit import effect_sizes
from judgekit.stats.bootstrap import SIMPLE


def history(scale, before, *audits, runs=5, references=None):
    """A deterministic baseline, and then audits from the oldest."""
    codes = np.array([np.atleast_2d(run) for run in (*[before] * runs, *audits)], dtype=np.int16)
    age = np.array([0] * runs + list(range(len(audits), 0, -1)))
    known = codes[0, 0] if references is None else np.array(references, dtype=np.int16)
    return AnchorHistory(SCALES[scale], known, codes, age)


def findings(*arguments, **options):
    return {signal.finding for signal in find_signals(history(*arguments, **options), AUDIT_ALPHA)}


def test_a_deterministic_judge_that_flips_eight_anchors_has_the_p_value_of_eight_dice():
    signals = find_signals(history("binary", [0] * 50, [1] * 8 + [0] * 42), AUDIT_ALPHA)
    assert [signal.p_value for signal in signals] == [pytest.approx(6**-8)] * 3
    assert {signal.finding: signal.alpha / AUDIT_ALPHA for signal in signals} == pytest.approx(
        {
            "unusual verdicts on single anchors": 1 / 2,
            "more passes": 1 / 8,
            "less agreement with the raters": 1 / 8,
        }
    )


@pytest.mark.parametrize(
    ("scale", "before", "now", "finding"),
    [
        ("binary", [1] * 20, [0] * 20, "fewer passes"),
        ("binary", [1] * 20, [2] * 20, "more insufficient verdicts"),
        ("binary", [3] * 20, [0] * 20, "fewer invalid replies"),
        ("ordinal", [0, 2] * 10, [1, 3] * 10, "higher scores"),
        ("ordinal", [0, 4] * 10, [1, 3] * 10, "scores nearer the middle of the scale"),
        ("categorical", [0, 1] * 10, [2] * 20, 'more "y"'),
        ("pairwise", [[0, 2] * 10] * 2, [[1] * 20] * 2, "more ties"),
        ("pairwise", [[0, 2] * 10] * 2, [[2] * 20, [0] * 20], "more wins for the first shown"),
        ("pairwise", [[2] * 20] * 2, [[0] * 20] * 2, "more wins for b"),
    ],
)
@pytest.mark.parametrize("runs", [1, 5])
def test_each_way_of_moving_is_named(scale, before, now, finding, runs):
    assert finding in findings(scale, before, now, runs=runs)
    assert findings(scale, before, before, runs=runs) == set()


def test_changes_that_cancel_out_need_more_than_one_baseline_run():
    change = ("binary", [0, 1] * 10, [1, 0] * 10)
    assert findings(*change, references=[1] * 20) == {"unusual verdicts on single anchors"}
    assert findings(*change, references=[1] * 20, runs=1) == set()


def test_a_small_change_adds_up_over_audits():
    before, now = [0] * 50, [1] * 3 + [0] * 47
    assert find_signals(history("binary", before, now), AUDIT_ALPHA) == []
    [strongest, *_] = find_signals(history("binary", before, now, now), AUDIT_ALPHA)
    assert (strongest.audits, strongest.p_value) == (2, pytest.approx(21**-3))


def test_anchors_without_a_verdict_are_no_change():
    assert findings("binary", [1] * 50, [-1] * 40 + [1] * 10) == set()


@pytest.mark.parametrize(
    ("anchors", "runs", "enough"), [(4, 5, 0), (5, 5, 1), (10, 1, 0), (13, 1, 1)]
)
def test_too_few_anchors_can_show_nothing(anchors, runs, enough):
    same = [1] * anchors
    assert could_alarm(history("binary", same, same, runs=runs), AUDIT_ALPHA) == enough


def test_the_detectable_change_is_what_a_deterministic_judge_needs():
    # 6**-4 misses half of the audit's share and 6**-5 clears it: five anchors in a hundred.
    same = [0, 1] * 50
    assert smallest_detectable(history("binary", same, same), AUDIT_ALPHA) == 0.05
    assert smallest_detectable(history("binary", [1] * 4, [1] * 4), AUDIT_ALPHA) is None


def test_sizes_and_directions_equal_a_hand_count():
    codes = np.array([[1, 1, 0, 1], [1, 0, 0, -1], [0, 1, 2, 1]], dtype=np.int16)[:, None]
    found = AnchorHistory(SCALES["binary"], np.int16([1, 1, 0, -1]), codes, np.array([0, 0, 1]))
    changed = effect_sizes.changed_shares(found.before, found.now)
    assert changed.tolist() == [1, 0.5, 1, 0]
    np.testing.assert_array_equal(effect_sizes.noise_shares(found.before), [0, 1, 0, np.nan])
    shifts = effect_sizes.measure_shifts(found, SIMPLE)
    assert {name: (s.before.value, s.now.value, s.change.n) for name, s in shifts.items()} == {
        "score": (pytest.approx(2.5 / 3), pytest.approx(2 / 3), 3),
        "agreement": (pytest.approx(2.5 / 3), pytest.approx(1 / 3), 3),
        "insufficient_rate": (0, 0.25, 4),
        "invalid_rate": (0, 0, 4),
    }
    moves = effect_sizes.moved_anchors(found)[["before", "now"]].itertuples(name=None)
    assert list(moves) == [(0, "pass", "fail"), (2, "fail", "insufficient")]
    slices = effect_sizes.moved_slices(changed, pd.DataFrame({"topic": list("baba")}), SIMPLE)
    assert [(each.value, each.changed.value) for each in slices] == [("b", 1), ("a", 0.25)]


@pytest.mark.parametrize("scale", SCALES)
def test_simulated_runs_differ_as_often_as_stated(scale):
    judge = SimulatedJudge(Setting(scale, 0.17, abstains=True), np.random.default_rng(0))
    assert (judge.runs(100) != judge.runs(100)).mean() == pytest.approx(0.17, abs=0.01)


@pytest.mark.parametrize("scale", ["binary", "ordinal", "pairwise"])
def test_a_change_of_a_tenth_is_caught_at_the_first_audit(scale):
    assert detection(Setting(scale, 0.07, abstains=True), 0.1, False, 1, 100).rate >= 0.95


@pytest.mark.parametrize("years", [5, pytest.param(300, marks=pytest.mark.slow)])
def test_a_year_of_audits_seldom_alarms_where_mcnemar_often_does(years):
    settings = [Setting("binary", 0.07), Setting("binary", 0.17)]
    settings += [Setting("ordinal", 0.17, abstains=True), Setting("pairwise", 0.07)]
    ours, theirs = zip(*(false_alarms(setting, years) for setting in settings), strict=True)
    assert Finding("", "", "false alarms", ours, 0.05).holds
    assert not Finding("", "", "false alarms", theirs, 0.05).holds
