"""What `audit` is asked."""

from dataclasses import dataclass, field
from pathlib import Path

from judgekit.schema.calling import CallOptions
from judgekit.schema.dataset import Sampling, Sources
from judgekit.workflows.judges import JudgeLike


@dataclass(frozen=True)
class AuditRequest:
    certificate: Path
    sources: Sources = field(default_factory=Sources)
    """What is left out is found from the certificate. `human` holds fresh labels for the gate."""
    judge: JudgeLike | None = None
    baseline: bool = False
    """Add this run to the baseline, if it passes as an audit."""
    sampling: Sampling | None = None
    """How the freshly labelled items were picked."""
    by: tuple[str, ...] = ()
    repeats: int | None = None
    dry_run: bool = False
    options: CallOptions = field(default_factory=CallOptions)
