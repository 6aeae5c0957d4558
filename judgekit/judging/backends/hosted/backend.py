"""The back end of a model that litellm reaches: its cache keys, its prices and its calls."""

import threading
from functools import partial
from itertools import chain

from judgekit.judging.backends.budget import Budget
from judgekit.judging.backends.hosted.client import LitellmClient, Target
from judgekit.judging.backends.hosted.cost import (
    BATCH_PRICE,
    cost_of,
    likely_tokens,
    prices_of,
    worst_cost,
)
from judgekit.judging.backends.hosted.credentials import access_of, check_access
from judgekit.judging.backends.hosted.dask import DaskClient, check_cluster
from judgekit.judging.backends.hosted.parameters import Parameters
from judgekit.judging.backends.hosted.replays import ReplayGuard
from judgekit.judging.backends.hosted.replies import ending
from judgekit.judging.backends.hosted.retry_scheduler import Pacer, RetryScheduler, Sender
from judgekit.judging.backends.protocol import (
    Cache,
    Deliver,
    Halted,
    Request,
    Requests,
    decoding_key,
)
from judgekit.options import CallOptions
from judgekit.schema.base import digest, updated
from judgekit.schema.calling import Observer, Reply
from judgekit.schema.errors import InputError


class HostedBackend:
    cacheable = True

    def __init__(
        self, parameters: Parameters, options: CallOptions, budget: Budget, observer: Observer
    ) -> None:
        self._judge = judge = parameters.judge
        self._options = options
        self._budget = budget
        self._access = access_of(judge)
        self._parameters = parameters
        self._identity = [judge.model, self._access.endpoint, decoding_key(judge)]
        self._sender: Sender | None = None
        self._connecting = threading.Lock()
        self._observer = observer
        self._pacer = Pacer(options.concurrency, options.rpm)

    def check(self) -> None:
        check_access(self._access)
        self._parameters.check()
        check_cluster(self._options)
        if not self._options.scheduler:  # whose workers hold the key themselves
            self._access.key()
        if self._budget.max_cost is not None and prices_of(self._judge) is None:
            raise InputError(
                f"--max-cost needs the prices of {self._judge.model}, which are not known. "
                "Give them in a judge file, in US dollars for a million tokens:\n"
                f"  model: {self._judge.model}\n  prices: {{input: 0.15, output: 0.60}}"
            )

    def key(self, request: Request) -> str:
        verdicts = sorted(request.choices) if self._judge.decoding.logprobs else []
        return digest([self._identity, request.messages, request.schema, verdicts, request.repeat])

    def estimate(self, request: Request) -> tuple[int, float | None]:
        tokens = likely_tokens(request, self._judge.decoding.max_tokens, self._judge.model)
        prices = prices_of(self._judge, tokens[0])
        return tokens[0], cost_of(prices, *tokens) if prices else None

    def reuse(self, stored: Reply) -> Reply | None:
        end = ending(stored.finish_reason)
        # "Too long" cost nothing, and no longer holds once the server is less busy or has grown.
        if end in (None, "too_long") or not all(map(self._parameters.is_ours, stored.left_out)):
            return None
        return self._priced(updated(stored, finish_reason=end))

    def _priced(self, reply: Reply) -> Reply:
        """The judge's own prices win over litellm's, also for replies stored before."""
        if reply.input_tokens is None or reply.output_tokens is None:
            return reply
        if reply.cost is not None and self._judge.prices is None:
            return reply
        if (prices := prices_of(self._judge, reply.input_tokens)) is None:
            return reply
        cached = reply.cache_read_tokens, reply.cache_write_tokens
        cost = cost_of(prices, reply.input_tokens, reply.output_tokens, *cached)
        return updated(reply, cost=cost * BATCH_PRICE if reply.batched else cost)

    def send(
        self, requests: Requests, deliver: Deliver, halted: Halted, cache: Cache
    ) -> str | None:
        first = next(requests, None)
        if first is None:
            return None
        options = self._options
        with self._connecting:
            if self._sender is None:
                self.check()
                threads = 2 * options.concurrency if options.in_service else 0
                target = Target(self._access, self._parameters, options.timeout, threads)
                spread = options.workers or options.scheduler
                self._sender = DaskClient(target, options) if spread else LitellmClient(target)
        requests, send = chain([first], requests), partial(self._schedule, self._sender)
        if options.in_service:  # whose callers may well send the same item twice
            return send(requests, deliver, halted)
        return ReplayGuard(self._access.where, self.key, cache, deliver, halted).run(send, requests)

    def _schedule(
        self, sender: Sender, requests: Requests, deliver: Deliver, halted: Halted
    ) -> str | None:
        calls = ((key, r, self._worst_case(r)) for key, r in requests)
        scheduler = RetryScheduler(
            self._access, self._options, self._budget, self._observer, self._pacer
        )
        return scheduler.run(calls, sender, self._priced, deliver, halted)

    def send_ahead(
        self, requests: Requests, deliver: Deliver, halted: Halted, cache: Cache
    ) -> None:
        """Live calls are left for `send`."""

    def close(self) -> None:
        if self._sender is not None:
            self._sender.close()
            self._sender = None

    def _worst_case(self, request: Request) -> float:
        if self._budget.max_cost is None:
            return 0.0
        return worst_cost(self._judge, request) or 0.0
