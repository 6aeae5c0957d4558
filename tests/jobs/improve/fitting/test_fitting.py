"""Cuts and panels, against figures worked out by hand or by scikit-learn."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import cohen_kappa_score

from judgekit.jobs.improve.fitting.cuts import fit_cuts, recalibrate
from judgekit.jobs.improve.fitting.dev_set import DevSet
from judgekit.jobs.improve.fitting.stacking import best_fit, stack
from judgekit.schema.rubric import Criterion

FIVE = Criterion(scale=[1, 2, 3, 4, 5])


def dev_set(reference, *scores, criterion=None):
    """Judges whose own verdict is the label nearest to their score."""
    criterion, scores = criterion or Criterion(), np.column_stack(scores).astype(float)
    verdicts = np.abs(scores[..., None] - criterion.values).argmin(axis=-1)
    votes = np.eye(len(criterion.labels))[verdicts].transpose(0, 2, 1)
    each = np.arange(len(scores))
    return DevSet(criterion, np.array(reference), each, each * 0 + 1.0, scores, votes, verdicts)


def noisy(reference, *errors, seed=0):
    rng = np.random.default_rng(seed)
    return [np.where(rng.random(len(reference)) < e, 1 - reference, reference) for e in errors]


def test_a_judge_that_is_one_point_harsh_is_moved_up_by_one():
    reference = np.array([1, 2, 3, 4] * 10)
    dev = dev_set(reference, reference, criterion=FIVE)
    fit = recalibrate(dev, 0)
    assert fit.cuts == {"2": 0.5, "3": 1.5, "4": 2.5, "5": 3.5}
    assert dev.under(fit).tolist() == reference.tolist()


def test_the_cut_passes_the_share_that_the_raters_pass_with_their_weights():
    dev = dev_set([0, 0, 1, 0, 1], [0.6, 0.7, 0.8, 0.9, 1.0])
    assert fit_cuts(dev, dev.scores[:, 0]) == {"pass": 0.85}
    dev.weights[3] = 0.1
    assert fit_cuts(dev, dev.scores[:, 0]) == {"pass": 0.75}


def test_a_judge_whose_own_cut_is_good_keeps_it():
    reference = np.array([0, 1] * 20)
    assert recalibrate(dev_set(reference, 0.2 + 0.6 * reference), 0).cuts == {}


def test_merit_is_kappa_less_the_share_left_unanswered():
    reference, verdicts = np.random.default_rng(0).integers(5, size=(2, 50))
    verdicts[:30], verdicts[40:] = reference[:30], 6
    kappa = cohen_kappa_score(reference[:40], verdicts[:40], weights="quadratic")
    dev = dev_set(reference, reference, criterion=FIVE)
    assert dev.merit(verdicts) == pytest.approx(0.8 * kappa)


def test_weights_are_ridges_and_a_contrary_judge_gets_none():
    reference = np.arange(200) % 2
    *useful, contrary = noisy(reference, 0.1, 0.25, 0.9)
    features = np.column_stack(useful)
    ridge = Ridge(alpha=26).fit((features - features.mean(0)) / features.std(0), reference).coef_
    weights = stack(dev_set(reference, *useful, contrary)).weights
    assert weights == pytest.approx([*ridge / ridge.sum(), 0], abs=0.002)


@pytest.mark.parametrize(("errors", "members"), [((0.2,) * 5, 5), ((0.3, 0.02, 0.3), 1)])
def test_a_panel_is_adopted_only_where_it_beats_the_best_judge(errors, members):
    reference = np.arange(300) % 2
    fit = best_fit(dev_set(reference, *noisy(reference, *errors)))
    assert np.count_nonzero(fit.weights) == members
    assert fit.weights[1] > 0
