"""A number that knows how sure it is."""

from judgekit.schema.base import Model
from judgekit.schema.rounding import decimals, rounded


class Estimate(Model):
    """A point estimate, its two-sided 95% interval, and how many observations it rests on."""

    value: float
    low: float
    high: float
    n: int

    def subtracted_from(self, total: float) -> "Estimate":
        value, low, high = (total - each for each in (self.value, self.high, self.low))
        return Estimate(value=value, low=low, high=high, n=self.n)

    def beside(self, threshold: float | None) -> str:
        """In words, with the decimals that show which side of the threshold each figure is on."""
        figures = self.value, self.low, self.high
        shown = (rounded(each, decimals(figures, threshold), threshold) for each in figures)
        value, low, high = (f"{figure:z.{places}f}" for figure, places in shown)
        return f"{value} [{low}, {high}] (n={self.n:,})"

    def __str__(self) -> str:
        return self.beside(None)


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
