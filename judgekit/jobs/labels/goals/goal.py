"""What labels are being drawn to decide, as the loop that asks for them sees it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import pandas as pd

from judgekit.schema.findings import GateDecision


@dataclass(frozen=True)
class Standing:
    decision: GateDecision = "inconclusive"
    """On a pass or a fail, stop and run the job, which makes the same decision."""
    left: int | None = None
    """About how many more labels it takes; `None` where it is too early or close to say."""
    obstacle: str | None = None
    """Why more labels from this pool will not decide it, and what would. Stop."""
    wants_items: bool = False
    """A kind of verdict is running short: judge more items if there are any, before a draw."""
    fewest: int | None = None
    """With luck, it takes only so many. Early on that is far below `left`."""


class Goal(Protocol):
    """`labels` is a tidy table of all the labels there are now: id, rater, criterion, label."""

    @property
    def drawn(self) -> Mapping[str, str]:
        """The items so far, in the order in which to label them, each with its sample's id."""

    def draw(self, count: int, labels: pd.DataFrame) -> list[str]:
        """Draw and store more items: `count` of them, or a whole round, or all that are left."""

    def standing(self, labels: pd.DataFrame) -> Standing: ...
