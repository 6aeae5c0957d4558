import numpy as np
import pytest

from judgekit.stats.detector import NEVER, detect


def test_the_evidence_follows_the_recursion() -> None:
    rng = np.random.default_rng(0)
    factors, years = rng.uniform(0.5, 1.8, (60, 3)), rng.uniform(0.001, 0.02, 60)
    wealth, expected = np.zeros(3), []
    for factor, share in zip(factors, years, strict=True):
        wealth = (wealth + share) * factor
        expected.append(wealth.mean() / 20)

    assert np.exp(detect(np.log(factors), years).evidence) == pytest.approx(expected)


def test_an_alarm_dates_the_change_and_a_calm_series_has_none() -> None:
    factors = np.full((2, 100, 3), 0.5)
    factors[0, 40:] = 2

    found = detect(np.log(factors), 1 / 100)

    # The total is 0.01 * (3 * 2^k - 2) after k doublings, which passes 20 at k = 10.
    assert (found.alarm.tolist(), found.since[0]) == ([49, NEVER], 40)
