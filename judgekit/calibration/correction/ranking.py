"""One ranking of many systems, from the judge's verdicts on pairs of them."""

from math import comb

import numpy as np

from judgekit.calibration.correction.scored_items import ScoredItems
from judgekit.calibration.correction.systems import Systems
from judgekit.calibration.outcome_codes import ABSENT
from judgekit.schema.scoring import Ranking, Standing
from judgekit.stats.bradley_terry import Games, bradley_terry
from judgekit.stats.multiplicity import beyond_noise

MOST_RANKED = 100


def rank_systems(scored: ScoredItems, systems: Systems) -> Ranking:
    """Pairs without a verdict are left out; each system's own score counts them."""
    first, second = systems.sides
    played = scored.answered & (first != second) & (first != ABSENT) & (second != ABSENT)
    design, count = scored.design.unweighted[played], len(systems.names)
    games = Games(first[played], second[played], scored.verdict[played], count, design)
    if count > MOST_RANKED or not games.connected:
        reason = (
            f"At most {MOST_RANKED} systems can be ranked. Score fewer at a time."
            if count > MOST_RANKED
            else "Some systems never met the others, not even through a common opponent. "
            "Add pairs that join them."
        )
        return Ranking(criterion=scored.criterion.name, standings=(), reason=reason)

    strengths = bradley_terry(games)
    ahead = np.zeros((count, count), dtype=bool)
    order = np.argsort([-strength.value for strength in strengths], kind="stable")
    for place, better in enumerate(order):
        for worse in order[place + 1 :]:
            gap = strengths[better].minus(strengths[worse])
            ahead[better, worse] = beyond_noise(gap, comb(count, 2))
    standings = tuple(
        Standing(
            system=systems.names[system],
            rank=place + 1,
            strength=strengths[system].measured.estimate(),
            best_rank=1 + int(ahead[:, system].sum()),
            worst_rank=count - int(ahead[system].sum()),
        )
        for place, system in enumerate(order)
    )
    return Ranking(criterion=scored.criterion.name, standings=standings)
