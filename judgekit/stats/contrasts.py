"""Which parts of a sample have a lower rate than the rest of it."""

import numpy as np

from judgekit.stats.leaning import Bools, Design, Floats, Ints, draw_cell_totals, generator


def below_the_rest(hits: Bools, parts: Ints, design: Design, draws: int) -> Floats:
    """For each part, numbered from 0, the one-sided p-value that its rate of hits is the lower.

    The part gets an unseen hit and the rest an unseen miss. Without groups and weights this
    tends to Fisher's exact test (Altham 1969). With groups, each weighs as much as a whole one:
    the worst of many parts, each of a few groups, is otherwise blamed too often.
    """
    count = int(parts.max()) + 1
    rng = generator()
    totals = draw_cell_totals(hits * count + parts, 2 * count, design, rng, draws)
    missed, hit = np.hsplit(totals, 2)
    inside = [design[np.flatnonzero(parts == part)].unseen_group_weight(1) for part in range(count)]
    unseen_hit = rng.standard_exponential((draws, 1)) * np.array(inside)
    unseen_miss = rng.standard_exponential((draws, 1)) * design.unseen_group_weight(1)
    rest_hit = hit.sum(axis=1, keepdims=True) - hit
    rest_missed = missed.sum(axis=1, keepdims=True) - missed
    not_lower = (hit + unseen_hit) * (rest_missed + unseen_miss) >= missed * rest_hit
    p_values: Floats = (not_lower.sum(axis=0) + 1) / (draws + 1)
    return p_values
