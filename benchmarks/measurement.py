"""One row of the speed table. Each benchmark module has `measure() -> list[Measurement]`."""

from dataclasses import dataclass
from importlib import import_module


@dataclass(frozen=True)
class Measurement:
    work: str
    ours: str
    baseline: str
    target: str
    achieved: str
    met: bool


def run_benchmark(name: str) -> list[Measurement]:
    return list(import_module(f"benchmarks.{name}").measure())
