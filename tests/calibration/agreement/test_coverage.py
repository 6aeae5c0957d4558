"""A small seeded run of the simulations behind the published evidence."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.evidence import agreement, gate
from benchmarks.evidence.percentile import percentile_interval
from benchmarks.evidence.population import Population
from judgekit.calibration.agreement.metrics import measure


@pytest.mark.parametrize("grid", [g for g in agreement.GRIDS if g.target], ids=lambda g: g.title)
@pytest.mark.parametrize("draws", [8, pytest.param(50, marks=pytest.mark.slow)])
def test_intervals_cover_with_few_labels_and_rare_mistakes(grid, draws):
    hardest = replace(grid, populations=grid.populations[1:3])
    for finding in agreement.study_grid(hardest, draws, peers=False):
        assert finding.holds, finding


def test_the_percentile_bootstrap_falls_short_on_the_same_draws():
    grid = agreement.Grid("rare mistakes", ["kappa"], [Population(30, accuracy=0.95)])
    ours, theirs = agreement.study_grid(grid, 200, peers=True)
    assert ours.holds
    assert not replace(theirs, target=ours.target).holds


@pytest.mark.parametrize(
    "metric", ["agreement", "kappa", "weighted_kappa", "alpha", "human_alpha", "ceiling_gap"]
)
def test_both_methods_meet_on_a_large_sample(metric):
    rng = np.random.default_rng(0)
    (judge,) = Population(5000, labels=5, raters=3).draw(rng)
    theirs = percentile_interval(metric, rng, judge)
    assert measure(judge, [metric])[metric].bounds() == pytest.approx(theirs, abs=0.004)


@pytest.mark.parametrize("draws", [20, pytest.param(100, marks=pytest.mark.slow)])
def test_gates_flags_and_differences_keep_their_error_rates(draws):
    for finding in gate.study(draws, peers=False):
        assert finding.holds, finding
