import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.linear_model import LinearRegression
from sklearn.metrics import brier_score_loss

from benchmarks.evidence.diagnostics import BIASES, JUDGE, flags, flags_rewording, simulate
from judgekit.calibration.diagnostics.biases import model_family
from judgekit.calibration.diagnostics.diagnosis import diagnose
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.data.dataset import load_dataset
from judgekit.jobs.validate.alt_test import alt_test
from judgekit.schema.dataset import Sources
from judgekit.stats.association import stratified_difference
from judgekit.stats.bootstrap import SIMPLE
from tests.support.comparisons import ORDINAL, compare, from_counts


def diagnostics(comparison):
    return {each.key: each for each in diagnose(comparison, JUDGE).diagnostics}


def with_calls(comparison, **columns):
    calls = comparison.verdicts.calls.assign(**columns)
    return replace(comparison, verdicts=replace(comparison.verdicts, calls=calls))


@pytest.mark.parametrize(("scale", "bias"), [(s, b) for s in BIASES for b in BIASES[s]])
def test_a_planted_bias_is_flagged(scale, bias):
    assert bias in flags(simulate(scale, bias, 1000, np.random.default_rng(0)))


# At 5%, so many draws exceed `most` less than once in 100.
@pytest.mark.parametrize(("draws", "most"), [(3, 2), pytest.param(14, 6, marks=pytest.mark.slow)])
def test_a_fair_judge_is_seldom_flagged(draws, most):
    rng = np.random.default_rng(0)
    flagged = sum(bool(flags(simulate(scale, None, 150, rng))) for scale in [*BIASES] * draws)
    assert flagged <= most


def test_rewording_is_flagged_where_it_turns_verdicts_and_not_for_noise():
    rng = np.random.default_rng(0)
    assert [flags_rewording(0.1, strength, rng) for strength in (0, 0, 0.7)] == [False, False, True]


def test_even_handed_noise_on_a_skewed_score_is_no_leniency():
    leniency = diagnostics(from_counts(tp=1620, fn=180, fp=20, tn=180))["leniency"]
    assert leniency.estimate.value == pytest.approx(-0.08)
    assert leniency.estimate.high < 0
    assert not leniency.flagged


def test_a_stratified_difference_is_the_regression_coefficient():
    rng = np.random.default_rng(0)
    strata, outcome = rng.integers(3, size=200), rng.integers(4, size=200)
    exposed, values = rng.random(200) < 0.2 + 0.2 * strata, np.array([1.0, 2, 3, 5])
    fit = LinearRegression().fit(np.column_stack([exposed, np.eye(3)[strata]]), values[outcome])
    measured = stratified_difference(outcome, values, exposed, strata, SIMPLE)
    assert measured.value == pytest.approx(fit.coef_[0])


def test_rank_correlation_and_error_match_scipy_and_numpy():
    rng = np.random.default_rng(0)
    human = rng.integers(1, 6, 80)
    judge = (human + rng.integers(-1, 3, 80)).clip(1, 5)
    found = diagnostics(compare(human, judge, ORDINAL))
    assert found["rank_correlation"].estimate.value == pytest.approx(spearmanr(human, judge)[0])
    assert found["mean_absolute_error"].estimate.value == pytest.approx(abs(human - judge).mean())


def test_a_handful_of_items_is_too_little_data():
    leniency = diagnostics(from_counts(2, 1, 1, 2))["leniency"]
    assert (leniency.estimate, leniency.reason.startswith("too little data")) == (None, True)


def test_self_consistency_counts_pairs_of_repeats():
    runs = {("", 0): "pass " * 20, ("", 1): "pass " * 20, ("", 2): "pass " * 11 + "fail " * 9}
    found = diagnostics(compare("pass " * 20, runs))["self_consistency"]
    assert found.estimate.value == pytest.approx((11 + 9 / 3) / 20)


def test_abstaining_where_the_raters_do():
    human = "insufficient " * 10 + "pass " * 20
    judge = "insufficient " * 8 + "pass " * 20 + "insufficient " * 2
    found = diagnostics(compare(human, judge))["abstention_match"]
    assert found.estimate.value == pytest.approx(8 / 10 - 2 / 20)


def test_a_lenient_reading_is_measured_but_never_scored():
    comparison = compare("pass " * 20, "invalid " * 4 + "pass " * 16)
    comparison = with_calls(comparison, lenient_label=["pass", "pass", "fail"] + [None] * 17)
    assert diagnostics(comparison)["lenient_reading_gain"].estimate.value == pytest.approx(0.1)
    assert comparison.agrees.sum() == 16


def test_recalibration_helps_an_overconfident_judge():
    rng = np.random.default_rng(0)
    stated = np.where(rng.random(400) < 0.5, 0.99, 0.02)
    human = rng.random(400) < np.where(stated > 0.5, 0.7, 0.3)
    comparison = compare(*(np.where(passes, "pass", "fail") for passes in (human, stated > 0.5)))
    found = diagnose(with_calls(comparison, **{"p:pass": stated, "p:fail": 1 - stated}), JUDGE)
    assert found.reliability.brier.value == pytest.approx(brier_score_loss(human, stated))
    assert found.reliability.recalibrated_brier.value == pytest.approx(0.7 * 0.3, abs=0.02)


def test_a_family_is_read_from_the_model_and_not_from_the_protocol():
    names = ["openai/gpt-4o", "ollama/qwen3", "openai/Llama-3", "openai/mine", "cerebras-gpt-6.7B"]
    assert list(map(model_family, names)) == ["openai", "qwen", "meta", None, None]


def test_the_alt_test_reproduces_the_published_figures_on_summeval(shared):
    folder = shared / "data/summeval"
    expected = json.loads((folder / "expected.json").read_text())["published_vs_recomputed"]
    published = {figure["name"]: figure["recomputed"] for figure in expected["alt_test"]["figures"]}
    dataset, ours = load_dataset(Sources(dataset=folder)), {}
    labelled = LabelledItems.of(dataset.items, dataset.labels, dataset.rubric.criteria)
    for judge, calls in dataset.verdicts.groupby("judge", observed=True):
        found = alt_test(labelled.compare(judge, calls), 0.2)
        ours[f"{judge} winning_rate"] = found.winning_rate
        ours[f"{judge} advantage_probability"] = found.advantage_probability.value
    assert ours == pytest.approx(published, abs=1e-6)


def test_repeats_that_mostly_agree_still_give_two_points_of_the_diagram():
    runs = {("", 0): "pass " * 60, ("", 1): "pass " * 60, ("", 2): "pass " * 55 + "fail " * 5}
    bins = diagnose(compare("pass " * 60, runs), JUDGE).reliability.bins
    assert [(round(each.confidence, 2), each.agreement.n) for each in bins] == [(0.67, 5), (1, 55)]
