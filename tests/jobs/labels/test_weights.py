import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.evidence import sampling
from judgekit.stats.sampling import Round, allocate, draw, label_weights


def test_labels_are_shared_by_the_root_of_each_stratum():
    assert allocate(np.array([900, 100, 400]), np.zeros(3, int), 60).tolist() == [30, 10, 20]


def test_a_top_up_fills_the_strata_that_are_behind():
    assert allocate(np.array([900, 100]), np.array([27, 3]), 30).tolist() == [18, 12]


@settings(max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 4), st.booleans()), min_size=1), st.integers(0, 30))
def test_a_draw_gives_as_many_free_items_as_it_can(items, count):
    stratum, taken = map(np.array, zip(*items, strict=True))
    drawn = draw(stratum, taken, count, np.random.default_rng(0))
    assert len(set(drawn)) == len(drawn) == min(count, (~taken).sum())
    assert not taken[drawn].any()


def test_rounds_with_different_strata_are_weighted_by_their_common_cells():
    first = Round(np.array([1, 1, 1, 1, 2, 2]), np.array([1, 0, 0, 0, 1, 0], bool))
    second = Round(np.array([1, 1, 1, 2, 2, 2]), np.array([0, 1, 0, 1, 0, 0], bool))
    weights, unreached = label_weights([first, second], first.drawn | second.drawn)
    assert weights.tolist() == [1.5, 1.5, 1.5, 1, 2, 2]
    assert not unreached.any()


def test_while_a_stratum_is_blank_each_label_weighs_its_inverse_chance():
    stratum, places = np.repeat([1, 2, 3, 0], [40, 8, 2, 1]), np.arange(51)
    drawn, labelled = np.isin(places, [0, 1, 2, 3, 40, 48]), np.isin(places, [0, 1, 40])
    weights, unreached = label_weights([Round(stratum, drawn)], labelled)
    assert weights[labelled] == pytest.approx([40 / 4 * 2, 40 / 4 * 2, 8 / 1 * 2])
    assert np.flatnonzero(unreached).tolist() == [50]


def test_intervals_cover_after_top_ups_but_not_without_the_weights():
    world, plan = sampling.World(0.9, 0.95, 0.8), "60 at random, then 100 and 150"
    assert min(cell.rate for cell in sampling.coverage(world, plan, 40)) >= 0.9
    assert min(cell.rate for cell in sampling.coverage(world, plan, 10, weighted=False)) <= 0.3


@pytest.mark.parametrize("draws", [13, pytest.param(100, marks=pytest.mark.slow)])
def test_topping_up_seldom_passes_a_judge_at_the_threshold(draws):
    assert sampling.false_passes(sampling.World(0.9, 0.95, 0.8), draws).rate <= 0.08
