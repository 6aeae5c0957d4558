"""How many calls may be under way, and when the next may leave."""

import random

_FIRST_BACKOFF = 0.25
_LONGEST_BACKOFF = 30.0


def backoff(failures: int) -> float:
    """Seconds to wait: doubling, with jitter so that calls that failed together part ways."""
    doubled = _FIRST_BACKOFF * 2.0 ** min(failures - 1, 16)
    return min(doubled, _LONGEST_BACKOFF) * random.uniform(0.75, 1.25)


class Pacer:
    """Additive increase, multiplicative decrease, under a ceiling and an even `rpm` spacing.

    Times are seconds on any one clock.
    """

    def __init__(self, concurrency: int, rpm: float | None) -> None:
        self.next_start = float("-inf")
        self.limited_rounds = 0
        """How often in a row slowing down has not helped."""
        self._ceiling = concurrency
        self._limit = float(concurrency)
        self._spacing = 60 / rpm if rpm else 0.0
        self._slowed_at = float("-inf")

    @property
    def concurrency(self) -> int:
        return int(self._limit)

    def started(self, now: float) -> None:
        self.next_start = now + self._spacing

    def answered(self) -> None:
        self.limited_rounds = 0
        self._limit = min(self._limit + 1 / self.concurrency, self._ceiling)

    def limited(self, started: float, now: float, retry_after: float | None) -> None:
        """A rate limit is the endpoint's, not one call's, so every call waits."""
        wait = retry_after or 0.0
        if started > self._slowed_at:  # calls that left together count as one signal
            self._slowed_at = now
            self._limit = max(self._limit / 2, 1.0)
            self.limited_rounds += 1
            wait = wait or backoff(self.limited_rounds)
        self.next_start = max(self.next_start, now + wait)
