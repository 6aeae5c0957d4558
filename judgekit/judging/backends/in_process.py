"""The two ways to a judge: many calls at once over the network, or batches in this process."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain, islice
from typing import Any

from judgekit.judging.backends.budget import Budget
from judgekit.judging.backends.function import PythonFunction
from judgekit.judging.backends.hosted.client import LitellmClient, Target
from judgekit.judging.backends.hosted.cost import cost_of, likely_tokens, listed_prices, most_tokens
from judgekit.judging.backends.hosted.credentials import access_of, check_access
from judgekit.judging.backends.hosted.dask import DaskClient, check_cluster
from judgekit.judging.backends.hosted.parameters import check_parameters
from judgekit.judging.backends.hosted.retry_scheduler import Deliver, RetryScheduler, Sender
from judgekit.judging.backends.local import LocalModel
from judgekit.judging.backends.protocol import Failure, Request
from judgekit.judging.backends.scrubbing import Scrubber
from judgekit.schema.base import digest
from judgekit.schema.calling import CallOptions, Observer, Reply
from judgekit.schema.errors import InputError
from judgekit.schema.judge import Judge, Prices

Requests = Iterator[tuple[str, Request]]
_LONGEST_REASON = 350


class HostedBackend:
    """A model that litellm reaches."""

    cacheable = True

    def __init__(
        self, judge: Judge, options: CallOptions, budget: Budget, observer: Observer
    ) -> None:
        self._judge = judge
        self._options = options
        self._budget = budget
        self._access = access_of(judge)
        self._identity = [judge.model, self._access.endpoint, _decoding(judge)]
        self._sender: Sender | None = None
        self._scheduler = RetryScheduler(self._access, options, budget, observer)

    def check(self) -> None:
        check_access(self._access)
        check_parameters(self._judge)
        check_cluster(self._options)
        if not self._options.scheduler:  # whose workers hold the key themselves
            self._access.key()
        if self._budget.max_cost is not None and self._prices is None:
            raise InputError(
                f"--max-cost needs the prices of {self._judge.model}, which are not known. "
                "Give them in a judge file, in US dollars for a million tokens:\n"
                f"  model: {self._judge.model}\n  prices: {{input: 0.15, output: 0.60}}"
            )

    def key(self, request: Request) -> str:
        verdicts = sorted(request.choices) if self._judge.decoding.logprobs else []
        return digest([self._identity, request.messages, request.schema, verdicts, request.repeat])

    def estimate(self, request: Request) -> tuple[int, float | None]:
        tokens = likely_tokens(request, self._judge.decoding.max_tokens)
        return tokens[0], cost_of(self._prices, *tokens) if self._prices else None

    def priced(self, reply: Reply) -> Reply:
        """The judge's own prices win over litellm's, also for replies stored before."""
        if reply.input_tokens is None or reply.output_tokens is None:
            return reply
        prices = self._judge.prices if reply.cost is not None else self._prices
        if prices is None:
            return reply
        cost = cost_of(prices, reply.input_tokens, reply.output_tokens)
        return reply.model_copy(update={"cost": cost})

    def send(self, requests: Requests, deliver: Deliver) -> str | None:
        first = next(requests, None)
        if first is None:
            return None
        if self._sender is None:
            self.check()
            target = Target(self._access, self._judge.decoding, self._options.timeout)
            spread = self._options.workers or self._options.scheduler
            self._sender = DaskClient(target, self._options) if spread else LitellmClient(target)
        calls = ((key, r, self._worst_case(r)) for key, r in chain([first], requests))
        return self._scheduler.run(calls, self._sender, self.priced, deliver)

    def close(self) -> None:
        if self._sender is not None:
            self._sender.close()
            self._sender = None

    @cached_property
    def _prices(self) -> Prices | None:
        return self._judge.prices or listed_prices(self._judge.model)

    def _worst_case(self, request: Request) -> float:
        if self._budget.max_cost is None or self._prices is None:
            return 0.0
        return cost_of(self._prices, *most_tokens(request, self._judge.decoding.max_tokens))


class InProcessBackend:
    """A local model or a Python function. Neither counts against the budget."""

    def __init__(
        self,
        judge: Judge,
        options: CallOptions,
        function: Callable[..., Any] | None,
        observer: Observer,
    ) -> None:
        self._judge = judge
        self._scrub = Scrubber()
        self._backend = (
            LocalModel(judge)
            if judge.backend == "local"
            else PythonFunction(judge, function, options.concurrency)
        )
        if options.workers or options.scheduler:
            observer.note(f"{judge.title} runs in this process: Dask only spreads remote calls.")

    @property
    def cacheable(self) -> bool:
        return self._identity is not None

    def check(self) -> None:
        self._backend.check()

    def key(self, request: Request) -> str:
        asked = [request.messages, dict(request.choices), dict(request.fields), request.criteria]
        return digest([self._identity, asked, request.repeat])

    def estimate(self, request: Request) -> tuple[int, float | None]:
        input_tokens, _ = likely_tokens(request, self._judge.decoding.max_tokens)
        return input_tokens, 0.0 if self._judge.backend == "local" else None

    def priced(self, reply: Reply) -> Reply:
        return reply

    def send(self, requests: Requests, deliver: Deliver) -> None:
        while batch := dict(islice(requests, self._backend.batch_size)):
            outcomes = self._backend.complete(list(batch.values()))
            for key, outcome in zip(batch, outcomes, strict=True):
                deliver(key, self._scrubbed(outcome))

    def close(self) -> None:
        """Nothing is held open."""

    def _scrubbed(self, outcome: Reply | Failure) -> Reply | Failure:
        """A function may call a provider itself, and pass on what that echoes."""
        if isinstance(outcome, Failure):
            # Cut only afterwards, or half a key would no longer be known as one.
            return Failure((self._scrub(outcome.reason) or "")[:_LONGEST_REASON])
        return outcome.model_copy(update={"content": self._scrub(outcome.content)})

    @cached_property
    def _identity(self) -> list[object] | None:
        own = self._backend.identity
        return None if own is None else [self._judge.model, own, _decoding(self._judge)]


def _decoding(judge: Judge) -> dict[str, Any]:
    """Without defaults, so that a field added by a later release keeps the cache valid."""
    return judge.decoding.model_dump(mode="json", exclude_defaults=True)
