"""A number that knows how sure it is."""

from judgekit.schema.base import Model


class Estimate(Model):
    """A point estimate, its two-sided 95% interval, and how many observations it rests on."""

    value: float
    low: float
    high: float
    n: int

    def subtracted_from(self, total: float) -> "Estimate":
        value, low, high = (total - each for each in (self.value, self.high, self.low))
        return Estimate(value=value, low=low, high=high, n=self.n)

    def __str__(self) -> str:
        return f"{self.value:.2f} [{self.low:.2f}, {self.high:.2f}] (n={self.n:,})"


class Difference(Model):
    """`first` minus `second` on the same items."""

    first: str
    second: str
    criterion: str
    metric: str
    estimate: Estimate | None
    established: bool
    """Whether noise cannot explain it, allowing for the number of pairs compared."""
    reason: str | None = None

    @property
    def may_be_luck(self) -> bool:
        """Whether it is not established although its own interval excludes zero."""
        found = self.estimate
        return not self.established and found is not None and not found.low <= 0 <= found.high
