"""Live calls: the way to a judge, how calls are made, the reply, and what they took."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, JsonValue

from judgekit.schema.base import Model, updated
from judgekit.schema.estimate import Estimate


def _holds_no_secret(endpoint: str) -> str:
    has_login = "@" in (urlsplit(endpoint).netloc or endpoint)
    if has_login or re.search(r"[?#](?!api-version=[\w.-]+$)", endpoint):
        raise ValueError(
            "the endpoint is shown and stored, so it cannot hold a password, a key or any other "
            "query. Put the key in a variable, and name that with --api-key-env."
        )
    return endpoint


def _names_a_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("this takes the name of a variable, such as MY_API_KEY, and not the key.")
    return name


Endpoint = Annotated[str, AfterValidator(_holds_no_secret)]
KeyVariable = Annotated[str, AfterValidator(_names_a_variable)]


class Reply(Model):
    """What came back from one call, unread. Unknown is `None`, never zero."""

    content: str | None
    finish_reason: str = "stop"
    """Anything but `stop` makes the reply invalid: `length`, `content_filter`, `too_long`, ..."""
    probabilities: dict[str, float] | None = None
    """By verdict, as the judge was asked to word it."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    """Those of the input tokens that came from, and went into, the provider's prompt cache."""
    cost: float | None = None
    latency: float | None = None
    served_model: str | None = None
    system_fingerprint: str | None = None
    stamp: str | None = None
    """A digest of the id and the time that the server gave it, which a cache would repeat."""
    sent: dict[str, JsonValue] = {}
    """The generation parameters as they were sent."""
    left_out: tuple[str, ...] = ()
    """Parameters that the model refused."""
    batched: bool = False
    time: float | None = None
    """Of a cached reply: when it came, or when a validation last confirmed it. In Unix time."""

    def is_before(self, time: datetime) -> bool:
        """A reply of unknown age counts as old."""
        return self.time is None or self.time < time.timestamp()


class Ticket(Model):
    """What is known of a batch while it is out. Each of its calls has a copy."""

    tag: str
    """Our own name for it, which begins the id of each of its rows."""
    size: int
    created: float
    left_out: tuple[str, ...] = ()
    batches: tuple[str, ...] = ()
    """The provider's id. None until that has been heard, and several while it is in doubt."""
    missing_since: float | None = None
    """When the provider began to say that it knows no such batch."""


class Observer:
    """Is told what happens while a run is under way. This one keeps quiet."""

    def note(self, text: str) -> None:
        """Something to know now rather than at the end, such as a cost about to be paid."""

    def waiting(self, text: str) -> None:
        """How far work has come that goes on elsewhere. Each text replaces the last."""

    @contextmanager
    def progress(self, title: str, total: int) -> Iterator[Callable[[int], None]]:
        """Yields a function to call with each number of steps done."""
        yield lambda steps: None


class Delivery(Model):
    """What really went to a judge, and what answered."""

    sent: dict[str, JsonValue] = {}
    """The generation parameters as they were sent."""
    left_out: tuple[str, ...] = ()
    """Parameters that the model refused."""
    served_models: tuple[str, ...] = ()
    system_fingerprints: tuple[str, ...] = ()
    masked: dict[str, int] = {}
    """How many spans blinding replaced, by kind."""


class Latency(Model):
    """Percentiles of the calls that were made, in seconds."""

    p50: float
    p95: float
    p99: float
    n: int


class Usage(Model):
    """What a judge's verdicts took. Unknown is `None`, never zero."""

    calls: int
    cached: int = 0
    settled_by_checks: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    """US dollars for all these verdicts, whichever run paid."""
    paid: float | None = None
    """The part of it that this run paid."""
    cost_per_verdict: float | None = None
    """The cost of one usable verdict."""
    latency: Latency | None = None
    valid_reply_rate: Estimate | None = None


class Preview(Model):
    """What a run would send to one judge."""

    judge: str
    calls: int
    cached: int
    settled_by_checks: int
    input_tokens: int
    likely_cost: float | None
    """For the calls that are not cached. `None` where the model's prices are unknown."""
    messages: tuple[dict[str, str], ...]
    """The first call, exactly."""
    masked: dict[str, int] = {}
    baseline_calls: int = 0
    """Further calls that a pass would make, to record its baseline."""
    probe_calls: int = 0
    """How many of `calls` are probes."""
    if_escalated: int = 0
    """How many of `calls` a cascade makes only for the items that it escalates."""

    @classmethod
    def total(cls, parts: Sequence["Preview"]) -> "Preview":
        """The sum of these previews, with the judge and the first call of the first."""
        counts = [name for name, field in cls.model_fields.items() if field.annotation is int]
        sums = {name: sum(getattr(part, name) for part in parts) for name in counts}
        costs = [part.likely_cost for part in parts]
        cost = None if None in costs else float(sum(filter(None, costs)))
        return updated(parts[0], likely_cost=cost, **sums)
