"""An alarm for a change at an unknown time, with a known chance of a false alarm in a year.

A new bet begins at every step, with that step's share of a year as its stake. While nothing has
changed no bet gains on average, so by Ville's inequality their total reaches 20 within a year with
a chance of 5% at most, however often it is looked at. After Shin, Ramdas and Rinaldo's e-detectors.

Arrays end in an axis of steps and one of stakes. Any axes before those are carried along.
"""

from dataclasses import dataclass

import numpy as np

from judgekit.stats.bootstrap import Floats, Ints

FALSE_ALARMS = 0.05
"""The chance in a year. Criteria share it."""
NEVER = -1


@dataclass(frozen=True)
class Detection:
    evidence: Floats
    """After each step, the log of the bets' total less that of the bar. An alarm is 0 or more."""
    alarm: Ints
    """The step of the first alarm, or `NEVER`."""
    since: Ints
    """The step at which the best bet began, as of the alarm or else of the last step."""


def detect(log_factors: Floats, years: float | Floats, alpha: float = FALSE_ALARMS) -> Detection:
    """Restart the bet at each of one or more steps, given the log of what each multiplies it by.

    `years` is each step's share of a year, such as 1/365. It must be fixed before the step is seen.
    """
    after = log_factors.cumsum(axis=-2)
    with np.errstate(divide="ignore"):
        # A bet begun at step s is worth exp(entry[s] + after[t]) at step t.
        entry = np.log(np.asarray(years))[..., None] - (after - log_factors)
    wealth = np.logaddexp.accumulate(entry, axis=-2) + after
    evidence = np.logaddexp.reduce(wealth, axis=-1) + np.log(alpha / wealth.shape[-1])
    over = evidence >= 0
    alarm = np.where(over.any(axis=-1), over.argmax(axis=-1), NEVER)
    steps = np.arange(evidence.shape[-1])
    end = np.where(alarm == NEVER, steps[-1], alarm)
    bets = entry + np.take_along_axis(after, end[..., None, None], axis=-2)
    since = np.where(steps <= end[..., None], bets.max(axis=-1), -np.inf).argmax(axis=-1)
    return Detection(evidence, alarm, since)
