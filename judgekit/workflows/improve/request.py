"""What `improve` is asked."""

from dataclasses import dataclass
from pathlib import Path

from judgekit.schema.base import Settings
from judgekit.schema.judge import JudgeLike
from judgekit.workflows.validate.request import ValidateRequest


class ImproveOptions(Settings):
    """The plain options, which the manifest keeps."""

    out: Path
    dev: float
    margin: float
    examples: bool


@dataclass(frozen=True)
class ImproveRequest:
    validation: ValidateRequest
    """The data, the judges, and how the one that is chosen is validated."""
    choices: ImproveOptions
    escalate_to: JudgeLike | None = None
    rewriter: JudgeLike | None = None
