"""What `improve` is asked."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from judgekit.schema.base import Settings
from judgekit.schema.judge import JudgeLike
from judgekit.workflows.validate.request import ValidateRequest


class ImproveOptions(Settings):
    """The plain options, which the manifest keeps."""

    out: Path
    dev: float = Field(default=0.3, gt=0, lt=1)
    margin: float = Field(default=0.05, gt=0, lt=1)
    examples: bool = True


@dataclass(frozen=True)
class ImproveRequest:
    validation: ValidateRequest
    """The data, the judges, and how the one that is chosen is validated."""
    choices: ImproveOptions
    escalate_to: JudgeLike | None = None
    rewriter: JudgeLike | None = None
