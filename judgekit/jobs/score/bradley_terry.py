"""Ranking players by their games against each other (Bradley and Terry, 1952)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from judgekit.jobs.score.correction.poststratification import Draws
from judgekit.stats.bootstrap import Design, Floats, Ints, cell_totals, draw_cell_totals, generator

# Each draw is a fit of its own, so there are fewer than elsewhere.
_DRAWS = 1000
_POINTS = np.array([0.0, 0.5, 1.0])
# A sliver of a win for each side keeps the fit finite where one side never lost.
_SLIVER = 1e-3
_MOST_STEPS = 50
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Games:
    """Games between two different players, who are numbered from 0 up to `players`."""

    first: Ints
    second: Ints
    outcome: Ints
    """For `first`: 0 is a loss, 1 a tie and 2 a win."""
    players: int
    design: Design

    @property
    def connected(self) -> bool:
        """Whether chains of opponents join all players, as one ranking needs."""
        linked = np.eye(self.players, dtype=bool)
        linked[self.first, self.second] = linked[self.second, self.first] = True
        return bool(np.linalg.matrix_power(linked, self.players).all())


def bradley_terry(games: Games) -> list[Draws]:
    """Each player's chance of beating one drawn evenly from the others. A tie is half a win."""
    size, rng = games.players, generator()
    low, high = np.minimum(games.first, games.second), np.maximum(games.first, games.second)
    pairs, pair = np.unique(low * size + high, return_inverse=True)
    sides = np.stack(np.divmod(pairs, size))
    cells = pair * 3 + np.where(games.first == low, games.outcome, 2 - games.outcome)

    def wins_of(totals: Floats) -> Floats:
        by_pair = totals.reshape(-1, len(pairs), 3)
        wins: Floats = np.stack([by_pair @ _POINTS, by_pair @ (1 - _POINTS)]) + _SLIVER
        return wins

    abilities = _fit(wins_of(cell_totals(cells, 3 * len(pairs))), sides, np.zeros((1, size)))
    wins = wins_of(draw_cell_totals(cells, 3 * len(pairs), games.design, rng, _DRAWS))
    # Upsets that were never seen: half of one each way for a player, shared by its opponents.
    opponents = np.bincount(sides.ravel())
    wins += rng.standard_gamma(0.5 / opponents[sides].min(axis=0) ** 2, wins.shape)
    drawn = _strengths(_fit(wins, sides, abilities.clip(-2, 2).repeat(_DRAWS, axis=0)))

    standings = []
    for player, value in enumerate(_strengths(abilities)[0]):
        own = (games.first == player) | (games.second == player)
        adverse = games.design[own].adverse_weight * rng.standard_exponential(_DRAWS)
        lean = adverse / (adverse + rng.standard_gamma(own.sum(), _DRAWS))
        lower = drawn[:, player] * (1 - lean)
        standings.append(Draws(float(value), int(own.sum()), lower, lower + lean))
    return standings


def _fit(wins: Floats, sides: Ints, abilities: Floats) -> Floats:
    """Newton's method on many tables at once. `wins` is by side, table and pair."""
    size = abilities.shape[1]
    signs = np.eye(size)[sides[0]] - np.eye(size)[sides[1]]
    played, abilities = wins.sum(axis=0), abilities.copy()
    active = np.arange(len(abilities))
    for _ in range(_MOST_STEPS):
        chance = expit(abilities[active] @ signs.T)
        slope = (wins[0, active] - played[active] * chance) @ signs
        information = played[active] * chance * (1 - chance) + 1e-9
        # The ones pin the mean ability, which the games leave free.
        curvature = np.ones((len(active), size, size))
        curvature[:, sides[0], sides[1]] = curvature[:, sides[1], sides[0]] = 1 - information
        curvature[:, np.arange(size), np.arange(size)] += information @ np.abs(signs)
        step = np.linalg.solve(curvature, slope[..., None])[..., 0]
        longest = np.abs(step @ signs.T).max(axis=1)
        abilities[active] += step / np.maximum(longest / 2, 1)[:, None]
        active = active[longest > _TOLERANCE]
        if not len(active):
            break
    return abilities


def _strengths(abilities: Floats) -> Floats:
    chances = expit(abilities[:, :, None] - abilities[:, None, :]).sum(axis=2)
    strengths: Floats = (chances - 0.5) / (abilities.shape[1] - 1)
    return strengths
