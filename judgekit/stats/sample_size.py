"""How much more data would settle a comparison with a threshold.

Works from a statistic's own bounds, so that groups and weights are allowed for. On the arcsine
scale, a bounded statistic's spread shrinks with the root of n even at the ends of its range.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from judgekit.stats.bootstrap import TAIL, Floats, Measured

_NEAR_TAIL = 0.25


def chance_to_clear(
    measured: Measured,
    limits: tuple[float, float],
    threshold: float,
    above: bool,
    tail: float,
    growth: Floats,
) -> Floats:
    """The chance that the bound at `tail` lies above (below) the threshold on more data.

    `growth` is the amount of data, this included, as multiples above 1 of what there is now.
    """

    def angle(value: float) -> float:
        share = np.clip((value - limits[0]) / (limits[1] - limits[0]), 0, 1)
        return float(np.arcsin(np.sqrt(share if above else 1 - share)))

    centre = angle(measured.value)

    def reach(level: float, side: int) -> float:
        return abs(centre - angle(measured.bounds(level)[side]))

    # The true value is uncertain: the outcome of new labels is drawn from what is known of it.
    spread = max(reach(TAIL, side) - reach(_NEAR_TAIL, side) for side in (0, 1)) / (
        ndtri(_NEAR_TAIL) - ndtri(TAIL)
    )
    # The side that faces an end of the range has no room yet to show its reach.
    later_reach = max(reach(tail, 0 if above else 1), -ndtri(tail) * spread) / np.sqrt(growth)
    room = centre - later_reach - angle(threshold)
    chance: Floats = ndtr(room / (max(spread, 1e-12) * np.sqrt(1 - 1 / growth)))
    return chance
