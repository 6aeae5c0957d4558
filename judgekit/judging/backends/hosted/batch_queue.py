"""How much to send, and when, to an account whose queue of batches has been full.

OpenAI's refusal is the same for a batch that is too large as for a queue that others have filled.
So the next try is both smaller and later, and the size grows back with each batch that runs.
"""

_FIRST_WAIT_SECONDS = 2.0
_LONGEST_WAIT_SECONDS = 600.0
_MOST_REFUSALS = 15  # in a row, which takes about an hour


class BatchQueue:
    def __init__(self, most_rows: int) -> None:
        self.rows = most_rows
        """The most that the next batch may have."""
        self._most_rows = most_rows
        self._refusals = 0
        self._growth = 2
        self._refused_at = 0.0

    @property
    def is_tight(self) -> bool:
        """Then batches go one at a time."""
        return self.rows < self._most_rows

    @property
    def stays_full(self) -> bool:
        return self._refusals >= _MOST_REFUSALS

    @property
    def wait(self) -> float:
        """Seconds before the next try."""
        if not self._refusals:
            return 0.0
        return min(_FIRST_WAIT_SECONDS * 2.0 ** (self._refusals - 1), _LONGEST_WAIT_SECONDS)

    def refused(self, size: int, now: float, is_last_out: bool) -> None:
        """Batches that were out together count as one try."""
        self.rows = max(min(self.rows, size // 2), 1)
        self._growth, self._refused_at = 2, now
        if is_last_out:
            self._refusals += 1

    def ran(self, created: float) -> None:
        """A batch from before the last refusal does not show that there is more room."""
        self._refusals = 0
        if self.is_tight and created >= self._refused_at:
            self.rows = min(self.rows * self._growth, self._most_rows)
            self._growth *= 2
