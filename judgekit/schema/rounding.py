"""Rounding that never moves a figure onto or across a value that it does not reach."""

from collections.abc import Iterable

MOST_DECIMALS = 9
"""Any difference beyond these is the noise of floating point."""


def decimals(figures: Iterable[float], against: float | None, least: int = 2) -> int:
    """The fewest decimals that leave every figure on its own side of `against`."""
    if against is None:
        return least
    mark, exact = round(against, MOST_DECIMALS), [round(each, MOST_DECIMALS) for each in figures]

    def sides(places: int) -> list[tuple[bool, bool]]:
        return [(round(each, places) < mark, round(each, places) > mark) for each in exact]

    true = sides(MOST_DECIMALS)
    return next(
        (each for each in range(least, MOST_DECIMALS) if sides(each) == true), MOST_DECIMALS
    )


def rounded(figure: float, least: int = 2, against: float | None = None) -> tuple[float, int]:
    """The figure to print and its decimals. It reads as 0, 1 or `against` only if it is that."""
    figure = float(figure)
    places = max(decimals([figure], mark, least) for mark in (0, 1, -1))
    places = decimals([figure], against, places)
    return round(round(figure, MOST_DECIMALS), places), places
