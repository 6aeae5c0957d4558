"""A back end carries requests to a model. This is its protocol, and what passes through it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from judgekit.schema.calling import Reply, Ticket
from judgekit.schema.judge import Judge
from judgekit.schema.media import content_parts

_Text = TypeVar("_Text", str, str | None)


def encodable(text: _Text) -> _Text:
    """JSON can spell half of a surrogate pair, which can be neither sent nor stored."""
    return text if text is None or text.isascii() else text.encode(errors="replace").decode()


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
    reply_tokens: int | None = None
    """The likely length of the reply, where that was measured."""
    images: Mapping[str, str] = field(default_factory=dict)
    """The data URI for each marker in the messages."""

    def chat(self) -> list[dict[str, Any]]:
        """The messages as they are sent: in OpenAI's form, each image in its marker's place."""
        return [
            {**message, "content": content_parts(encodable(message["content"]), self.images)}
            for message in self.messages
        ]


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

    def drop(self, key: str) -> None:
        """Make way for a new reply."""

    def confirm(self, keys: Collection[str], time: float) -> None:
        """Note that the judge still answered like these replies at this time."""

    def tickets(self) -> dict[str, Ticket]:
        """By key, the calls that are out in a batch."""

    def keep_ticket(self, keys: Sequence[str], ticket: Ticket | None) -> None:
        """Note that these calls are in this batch, or no longer in any."""

    def keys_stamped(self, stamp: str, most: int) -> set[str]:
        """The keys, in any scope, of the replies with this `Reply.stamp`."""


Requests = Iterator[tuple[str, Request]]
"""Each with its cache key."""
Deliver = Callable[[str, Reply | Failure], None]
StopRule = Callable[[Reply], str | None]
"""Sees each reply, cached or new, and says why the run must stop, if it must."""
Halted = Callable[[], str | None]
"""Why the caller wants no more calls, once it does."""


class Backend(Protocol):
    """Never sees an item's id, and knows nothing of the cache but its keys."""

    @property
    def cacheable(self) -> bool: ...

    def check(self) -> None:
        """Raise whatever can be known to be wrong without a call."""

    def key(self, request: Request) -> str:
        """A digest of all that decides the reply. It must not change between releases."""

    def estimate(self, request: Request) -> tuple[int, float | None]:
        """The likely input tokens and cost. The cost is `None` where prices are unknown."""

    def reuse(self, stored: Reply) -> Reply | None:
        """A cached reply as it is read and priced today. `None`: the call is to be made again."""

    def send(
        self, requests: Requests, deliver: Deliver, halted: Halted, cache: Cache
    ) -> str | None:
        """Deliver each outcome on this thread, in any order. Returns why it stopped early.

        Once `halted`, `requests` ends, and those already drawn from it are not to be sent.
        `cache` is only for the tickets of batches, and the stamps of earlier replies.
        """

    def send_ahead(
        self, requests: Requests, deliver: Deliver, halted: Halted, cache: Cache
    ) -> None:
        """Start calls that take hours, for `send` to collect. Others are left for `send`."""

    def close(self) -> None: ...


def decoding_key(judge: Judge) -> dict[str, Any]:
    """The decoding for a cache key. Defaults are left out, so that a new field voids nothing."""
    return judge.decoding.model_dump(mode="json", exclude_defaults=True)
