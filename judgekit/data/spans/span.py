"""Traces and their spans, in one form for all platforms."""

from dataclasses import dataclass, field
from typing import Any, Literal

OWN_SOURCE = "judgekit:"
"""Starts the name under which judgekit writes its verdicts to a platform."""

Kind = Literal["model", "tool", "retrieval", "aside", "agent", "other"]
"""An `aside` (a guardrail, an evaluator, an embedding) never answers the user. An `agent` is any
other step of an AI application, and `other` is, say, an HTTP request.
"""


@dataclass(frozen=True)
class Span:
    """One step of a trace. Times are nanoseconds since 1970; `None` is what was not recorded."""

    id: str
    parent: str | None
    name: str
    kind: Kind
    start: int
    end: int
    error: str | None = None
    input: Any = None
    output: Any = None
    """For a retrieval, its documents."""
    model: str | None = None
    cost: float | None = None
    session: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass
class Trace:
    id: str
    spans: dict[str, Span] = field(default_factory=dict)
    """By their ids, since pages and batches may repeat one."""
    columns: dict[str, Any] = field(default_factory=dict)
    """What the platform itself says of the item, such as its reference."""
    metadata: dict[str, Any] = field(default_factory=dict)
    fault: str | None = None
    """Why the platform's own record shows that there is nothing to judge."""
