"""Choices that options and stored files share. It imports no pydantic, which `--help` avoids."""

from typing import Literal

Orders = Literal["both", "one"]
Sampling = Literal["random", "by-verdict", "by-label"]
Split = Literal["dev", "test"]

DEFAULT_BASELINE_RUNS = 5


STANDARD_INPUT = "-"

Claim = Literal["these items", "items like these"]
"""What a gate's decision is about: the items that it saw, or the kind that they are a sample of."""
