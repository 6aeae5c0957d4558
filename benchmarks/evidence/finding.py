"""One row of the evidence table.

Each module beside this one has `study(repetitions, peers) -> list[Finding]`, seeded, which goes
through the product's own functions. `peers` adds other packages' methods on the same draws.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from math import sqrt
from typing import Literal

# A worst cell among many reads low by chance alone.
_STANDARD_ERRORS = 3


@dataclass(frozen=True)
class Cell:
    """One setting of a simulation: in how many draws the event happened, and the mean width."""

    setting: str
    rate: float
    repetitions: int
    width: float | None = None
    error: float | None = None
    """The standard error, where `rate` is a mean and no share."""


@dataclass(frozen=True)
class Finding:
    subject: str
    method: str
    measure: Literal[
        "coverage",
        "false passes",
        "false alarms",
        "detection",
        "passes",
        "width against Wilson's",
        "mean labels",
        "median days",
        "median weeks",
    ]
    cells: Sequence[Cell]
    target: float | None = None
    """`None` for a peer, and for a figure that only describes."""

    @property
    def _sign(self) -> int:
        return 1 if self.measure in ("coverage", "detection", "passes") else -1

    @property
    def worst(self) -> Cell:
        return min(self.cells, key=lambda cell: self._sign * cell.rate)

    @property
    def mean_width(self) -> float | None:
        widths = [cell.width for cell in self.cells if cell.width is not None]
        return sum(widths) / len(widths) if widths else None

    @property
    def holds(self) -> bool:
        """Whether every cell meets the target, within simulation error."""
        if self.target is None:
            return True
        if self.measure in ("width against Wilson's", "median days", "median weeks"):
            return self.worst.rate <= self.target
        if self.measure == "mean labels":
            return all(
                c.rate - _STANDARD_ERRORS * (c.error or 0) <= self.target for c in self.cells
            )
        spread = _STANDARD_ERRORS * sqrt(self.target * (1 - self.target))
        return all(
            self._sign * (cell.rate - self.target) >= -spread / sqrt(cell.repetitions)
            for cell in self.cells
        )


def run_study(name: str) -> list[Finding]:
    return list(import_module(f"benchmarks.evidence.{name}").study())
