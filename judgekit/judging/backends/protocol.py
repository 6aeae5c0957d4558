"""What passes between the code that words a call and the code that makes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from judgekit.schema.calling import Reply
from judgekit.schema.rubric import Criterion
from judgekit.schema.tables import INSUFFICIENT

ABSTENTION = "insufficient_evidence"
_Text = TypeVar("_Text", str, str | None)


def encodable(text: _Text) -> _Text:
    """JSON can spell half of a surrogate pair, which can be neither sent nor stored."""
    return text if text is None or text.isascii() else text.encode(errors="replace").decode()


def verdict_words(criterion: Criterion) -> dict[str, str]:
    """The verdicts that a judge is offered, each with its label. A pair's name a position."""
    words = {
        "binary": {"pass": "pass", "fail": "fail"},
        "pairwise": {"A": "a", "B": "b", "tie": "tie"},
    }.get(criterion.kind, {label: label for label in criterion.labels})
    return words | {ABSTENTION: INSUFFICIENT}


@dataclass(frozen=True)
class Request:
    """One call. Holds only what the judge may see."""

    messages: tuple[dict[str, str], ...]
    repeat: int = 0
    schema: Mapping[str, Any] | None = None
    """The JSON schema of the reply, for providers that accept one."""
    choices: Mapping[str, str] = field(default_factory=dict)
    """For a judge that scores words: each verdict, and the word that stands for it."""
    fields: Mapping[str, str] = field(default_factory=dict)
    """The blinded fields as shown, for a judge that is a function."""
    criteria: tuple[str, ...] = ()


@dataclass(frozen=True)
class Failure:
    """No reply came, even after retries. Never cached."""

    reason: str


class Cache(Protocol):
    """Replies by the digest of their request."""

    def get(self, key: str, item: str) -> Reply | None:
        """The stored reply, if any; notes that `item` uses it, so that it can be forgotten."""

    def put(self, key: str, reply: Reply, items: Sequence[str]) -> None:
        """Store a reply so that it outlives the process."""
