"""What a score measures, and which way it is good."""

from judgekit.schema.base import Model
from judgekit.schema.history import Measure
from judgekit.schema.rubric import Direction


class Directed(Model):
    measure: Measure
    direction: Direction = "higher"
    """Which end is good."""
    share_of: str | None = None
    """Where the good end is unknown, a `pass rate` is only the share of this word."""

    @property
    def sign(self) -> int:
        """What a change is multiplied by, so that a gain is above zero."""
        return -1 if self.direction == "lower" else 1

    @property
    def worsened(self) -> str:
        """The verb for a change that is, or may be, for the worse."""
        return {"higher": "fell", "lower": "rose", "unknown": "changed"}[self.direction]

    @property
    def measure_title(self) -> str:
        return f"share of {self.share_of}" if self.share_of else self.measure
