"""One row of the speed table. Each benchmark module has `measure() -> list[Measurement]`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Measurement:
    work: str
    ours: str
    baseline: str
    target: str
    achieved: str
    met: bool
