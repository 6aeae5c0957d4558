"""Keeps a hosted judge busy: what to send next, what to try again, and when to give up.

All of this runs on the caller's thread. Only the attempts themselves run elsewhere, on an event
loop or a cluster, so there is one rate limit and one budget however many processes send.
"""

import math
import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Protocol

from judgekit.judging.backends.budget import Budget
from judgekit.judging.backends.hosted.credentials import Access
from judgekit.judging.backends.hosted.errors import Fault
from judgekit.judging.backends.protocol import Deliver, Failure, Halted, Request
from judgekit.schema.calling import CallOptions, Observer, Reply
from judgekit.schema.errors import InputError

_FIRST_BACKOFF = 0.25
_LONGEST_BACKOFF = 30.0


def backoff(failures: int) -> float:
    """Seconds to wait: doubling, with jitter so that calls that failed together part ways."""
    doubled = _FIRST_BACKOFF * 2.0 ** min(failures - 1, 16)
    return min(doubled, _LONGEST_BACKOFF) * random.uniform(0.75, 1.25)


class Pacer:
    """Additive increase, multiplicative decrease, under a ceiling and an even `rpm` spacing.

    Times are seconds on any one clock.
    """

    def __init__(self, concurrency: int, rpm: float | None) -> None:
        self.next_start = float("-inf")
        self.limited_rounds = 0
        """How often in a row slowing down has not helped."""
        self._ceiling = concurrency
        self._limit = float(concurrency)
        self._spacing = 60 / rpm if rpm else 0.0
        self._slowed_at = float("-inf")

    @property
    def concurrency(self) -> int:
        return int(self._limit)

    def started(self, now: float) -> None:
        self.next_start = now + self._spacing

    def answered(self) -> None:
        self.limited_rounds = 0
        self._limit = min(self._limit + 1 / self.concurrency, self._ceiling)

    def limited(self, started: float, now: float, retry_after: float | None) -> None:
        """A rate limit is the endpoint's, not one call's, so every call waits."""
        wait = retry_after or 0.0
        if started > self._slowed_at:  # calls that left together count as one signal
            self._slowed_at = now
            self._limit = max(self._limit / 2, 1.0)
            self.limited_rounds += 1
            wait = wait or backoff(self.limited_rounds)
        self.next_start = max(self.next_start, now + wait)


_LONGEST_RETRY_AFTER = 120.0
_PATIENCE_SECONDS = 20.0  # before the user is told that nothing has answered yet
_GRACE_SECONDS = 5.0  # for calls that are in flight, and so paid for, when the run must stop
_FEWEST_OPEN_CALLS = 16  # so that a few bad items in a row are not taken for an outage


class Sender(Protocol):
    def submit(self, request: Request, left_out: frozenset[str]) -> Future[Reply | Fault]: ...

    def close(self) -> None: ...


@dataclass(eq=False)
class _Call:
    key: str
    request: Request
    worst_case: float
    left_out: frozenset[str] = frozenset()
    failures: int = 0
    due: float = 0.0
    started: float = 0.0


class RetryScheduler:
    """Holds a window of calls, however many there are. What it learns lasts from run to run."""

    def __init__(
        self, access: Access, options: CallOptions, budget: Budget, observer: Observer
    ) -> None:
        self._access = access
        self._retries = options.retries
        self._timeout = options.timeout
        self._window = max(2 * options.concurrency, _FEWEST_OPEN_CALLS)
        self._pacer = Pacer(options.concurrency, options.rpm)
        self._budget = budget
        self._observer = observer
        self._told: set[str] = set()
        self._refused: frozenset[str] | None = None  # what the first reply had to do without
        self._waiting: list[_Call] = []
        self._flying: dict[Future[Reply | Fault], _Call] = {}
        self._landed: SimpleQueue[Future[Reply | Fault]] = SimpleQueue()
        self._failing: set[str] = set()  # the calls that have failed since the last reply
        self._stop: str | InputError | None = None

    def run(
        self,
        calls: Iterator[tuple[str, Request, float]],
        sender: Sender,
        priced: Callable[[Reply], Reply],
        deliver: Deliver,
        halted: Halted,
    ) -> str | None:
        """Deliver an outcome for each (key, request, worst cost), or return why not."""

        def land(future: Future[Reply | Fault]) -> None:
            outcome = future.result()
            self._land(future, priced(outcome) if isinstance(outcome, Reply) else outcome, deliver)

        def collect(until: float) -> None:
            with suppress(Empty):  # a wait without end could not be interrupted on Windows
                land(self._landed.get(timeout=min(max(until - time.monotonic(), 0), 1)))

        try:
            while self._stop is None:
                room = self._window - len(self._waiting) - len(self._flying)
                self._waiting += [_Call(*call) for call in islice(calls, room)]
                if reason := halted():
                    self._halt(reason)
                    break
                if not self._waiting and not self._flying:
                    return None
                collect(self._launch(sender))
                if self._refused is None:
                    self._tell_of_silence()
            deadline = time.monotonic() + _GRACE_SECONDS
            while self._flying and time.monotonic() < deadline:
                collect(deadline)
            if isinstance(self._stop, InputError):
                raise self._stop
            return self._stop
        except KeyboardInterrupt:
            for future in [future for future in self._flying if future.done()]:
                land(future)
            raise
        finally:
            self._abandon()

    def _abandon(self) -> None:
        for future, call in self._flying.items():
            future.cancel()
            self._budget.settle(call.worst_case, None)
        self._waiting, self._flying, self._landed = [], {}, SimpleQueue()
        self._failing, self._stop, self._pacer.limited_rounds = set(), None, 0

    def _launch(self, sender: Sender) -> float:
        """Send what may be sent. Returns when to look again, if nothing lands before."""
        while self._waiting and len(self._flying) < self._pacer.concurrency:
            now = time.monotonic()
            call = next((call for call in self._waiting if call.due <= now), None)
            if call is None or now < self._pacer.next_start:
                return max(self._pacer.next_start, min(call.due for call in self._waiting))
            if not self._budget.reserve(call.worst_case):
                if self._flying:  # they may cost less than was set aside
                    break
                self._halt(self._budget.explain_refusal(call.worst_case))
                return now
            call.started = now
            call.left_out |= self._refused or frozenset()
            future = sender.submit(call.request, call.left_out)
            self._flying[future] = call
            self._waiting.remove(call)
            self._pacer.started(now)
            future.add_done_callback(self._landed.put)
        return math.inf

    def _land(
        self, future: Future[Reply | Fault], outcome: Reply | Fault, deliver: Deliver
    ) -> None:
        call = self._flying[future]
        if isinstance(outcome, Reply):
            deliver(call.key, outcome)
            self._failing.clear()
            self._pacer.answered()
            if self._refused is None:
                self._refused = call.left_out
            cost = outcome.cost
        else:
            if final := self._handle(call, outcome):
                deliver(call.key, final)
            cost = None if outcome.maybe_billed else 0.0
        del self._flying[future]  # only now, so that Ctrl-C cannot lose a reply in between
        self._budget.settle(call.worst_case, cost)

    def _handle(self, call: _Call, fault: Fault) -> Reply | Failure | None:
        """The call's outcome, if this fault is its last."""
        where = self._access.where
        match fault.kind:
            case "key":
                advice = self._access.key_advice()
                self._stop = InputError(f"{where} refused access ({fault.message}). {advice}")
            case "model":
                advice = "Check the model's name, and the endpoint's path (often /v1)."
                self._stop = InputError(f"{where} was not found ({fault.message}). {advice}")
            case "package":
                self._stop = InputError(f"{where} needs a package ({fault.message}). Install it.")
            case "quota":
                self._halt(f"{where} has no quota left ({fault.message}). Add credit.")
            case "too_long" | "content_filter":
                self._failing.clear()
                return Reply(content=None, finish_reason=fault.kind)
            case "parameter" if fault.parameter:
                call.left_out |= {fault.parameter}
                self._waiting.insert(0, call)
            case _ if (fault.retry_after or 0) > _LONGEST_RETRY_AFTER:
                self._halt(f"{where} asks to wait {fault.retry_after:,.0f} s ({fault.message}).")
            case "rate_limit":
                self._slow_down(call, fault)
            case _:
                return self._retry(call, fault)
        return None

    def _slow_down(self, call: _Call, fault: Fault) -> None:
        """A rate limit is not the call's fault, and uses none of its retries."""
        where = self._access.where
        self._pacer.limited(call.started, time.monotonic(), fault.retry_after)
        self._waiting.append(call)
        if self._pacer.limited_rounds > 2 * self._retries:
            self._halt(f"{where} keeps limiting the rate ({fault.message}). Try a lower --rpm.")
        else:
            self._tell_once(fault.kind, f"{where} limits the rate, so calls slow down.")

    def _retry(self, call: _Call, fault: Fault) -> Failure | None:
        where = self._access.where
        call.failures += 1
        self._failing.add(call.key)
        is_outage = len(self._failing) >= self._window
        # Each further try of an endpoint that hangs would take a whole timeout.
        is_hopeless = fault.kind == "timeout" and is_outage and call.failures > 1
        if fault.kind != "rejected" and call.failures <= self._retries and not is_hopeless:
            call.due = time.monotonic() + max(fault.retry_after or 0, backoff(call.failures))
            self._waiting.append(call)
            if fault.kind != "unreachable":
                self._tell_once("retry", f"A call to {where} failed ({fault.message}). Retrying.")
            return None
        if fault.kind == "unreachable":
            self._halt(f"Cannot reach {where} ({fault.message}). Check the address and the server.")
        elif is_outage:
            self._halt(f"{where} failed {len(self._failing)} calls in a row ({fault.message}).")
        return Failure(fault.message)

    def _halt(self, reason: str) -> None:
        self._stop = self._stop or reason

    def _tell_of_silence(self) -> None:
        oldest = next(iter(self._flying.values()), None)
        if oldest and time.monotonic() - oldest.started > _PATIENCE_SECONDS:
            self._tell_once(
                "silence",
                f"{self._access.where} has answered no call in {_PATIENCE_SECONDS:g} s. Each call "
                f"waits up to {self._timeout:g} s (--timeout). It is safe to stop with Ctrl-C.",
            )

    def _tell_once(self, subject: str, text: str) -> None:
        if subject not in self._told:
            self._told.add(subject)
            self._observer.note(text)
