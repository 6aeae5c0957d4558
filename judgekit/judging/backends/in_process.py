"""The back end of whatever answers in this process: a local model, or a function."""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import Protocol

from judgekit.judging.backends.hosted.cost import likely_tokens
from judgekit.judging.backends.protocol import (
    Cache,
    Deliver,
    Failure,
    Halted,
    Request,
    Requests,
    decoding_key,
)
from judgekit.judging.backends.scrubbing import Scrubber
from judgekit.options import CallOptions
from judgekit.schema.base import digest, updated
from judgekit.schema.calling import Observer, Reply
from judgekit.schema.judge import Judge

_LONGEST_REASON = 350


class InProcessModel(Protocol):
    @property
    def identity(self) -> str | None:
        """Changes whenever the replies might. `None` if nothing tells, and then none is cached."""

    @property
    def batch_size(self) -> int: ...

    @property
    def likely_cost(self) -> float | None:
        """The likely cost of one call in US dollars, or `None` where it is unknown."""

    def check(self) -> None: ...

    def complete(self, requests: Sequence[Request]) -> list[Reply | Failure]: ...


class InProcessBackend:
    """Sends batches to the model, and counts nothing against the budget."""

    def __init__(
        self, judge: Judge, model: InProcessModel, options: CallOptions, observer: Observer
    ) -> None:
        self._judge = judge
        self._scrub = Scrubber()
        self._model = model
        if options.workers or options.scheduler:
            observer.note(f"{judge.title} runs in this process: Dask only spreads remote calls.")

    @property
    def cacheable(self) -> bool:
        return self._identity is not None

    def check(self) -> None:
        self._model.check()

    def key(self, request: Request) -> str:
        asked = [request.messages, dict(request.choices), dict(request.fields), request.criteria]
        return digest([self._identity, asked, request.repeat])

    def estimate(self, request: Request) -> tuple[int, float | None]:
        input_tokens, _ = likely_tokens(request, self._judge.decoding.max_tokens)
        return input_tokens, self._model.likely_cost

    def reuse(self, stored: Reply) -> Reply:
        return stored

    def send(self, requests: Requests, deliver: Deliver, halted: Halted, cache: Cache) -> None:
        while (batch := dict(islice(requests, self._model.batch_size))) and not halted():
            outcomes = self._model.complete(list(batch.values()))
            for key, outcome in zip(batch, outcomes, strict=True):
                deliver(key, self._scrubbed(outcome))

    def send_ahead(
        self, requests: Requests, deliver: Deliver, halted: Halted, cache: Cache
    ) -> None:
        """Nothing goes on while the caller does not wait."""

    def close(self) -> None:
        """Nothing is held open."""

    def _scrubbed(self, outcome: Reply | Failure) -> Reply | Failure:
        """A function may call a provider itself, and pass on what that echoes."""
        if isinstance(outcome, Failure):
            # Cut only afterwards, or half a key would no longer be known as one.
            return Failure((self._scrub(outcome.reason) or "")[:_LONGEST_REASON])
        return updated(outcome, content=self._scrub(outcome.content))

    @cached_property
    def _identity(self) -> list[object] | None:
        own = self._model.identity
        return None if own is None else [self._judge.model, own, decoding_key(self._judge)]
