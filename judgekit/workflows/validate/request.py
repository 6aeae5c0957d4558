"""What `validate` is asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import Field

from judgekit.schema.base import Settings
from judgekit.schema.calling import CallOptions
from judgekit.schema.certificate import DEFAULT_BASELINE_RUNS
from judgekit.schema.dataset import Sampling, Sources
from judgekit.schema.judge import JudgeLike, Orders
from judgekit.schema.metrics import Gate
from judgekit.schema.rubric import Rubric


class ValidateOptions(Settings):
    """The plain options, which the manifest keeps."""

    sampling: Sampling | None = None
    by: tuple[str, ...] = ()
    split: Literal["dev", "test"] | None = None
    against: str | None = None
    gate: Gate = Gate()
    """Thresholds that override the rubric's."""
    probe: bool = False
    stop_early: bool = False
    judged_only: bool = False
    name: str | None = None
    baseline_runs: int = Field(default=DEFAULT_BASELINE_RUNS, ge=1)
    alt_epsilon: float = Field(default=0.2, ge=0, le=1)
    orders: Orders = "both"
    repeats: int = Field(default=1, ge=1)
    dry_run: bool = False
    text: bool = True


@dataclass(frozen=True)
class ValidateRequest:
    sources: Sources
    judges: Sequence[JudgeLike]
    other_rubrics: Sequence[str | Path | Rubric]
    """Versions to compare with the one in `sources`."""
    choices: ValidateOptions
    options: CallOptions
