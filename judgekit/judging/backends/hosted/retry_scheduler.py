"""Keeps a hosted judge busy: what to send next, what to try again, and when to give up.

All of this runs on the caller's thread. Only the attempts themselves run elsewhere, on an event
loop or a cluster, so there is one rate limit and one budget however many processes send.
"""

import math
import random
import threading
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
from judgekit.options import CallOptions
from judgekit.schema.calling import Observer, Reply
from judgekit.schema.errors import InputError

_FIRST_BACKOFF = 0.25
_LONGEST_BACKOFF = 30.0


def backoff(failures: int) -> float:
    """Seconds to wait: doubling, with jitter so that calls that failed together part ways."""
    doubled = _FIRST_BACKOFF * 2.0 ** min(failures - 1, 16)
    return min(doubled, _LONGEST_BACKOFF) * random.uniform(0.75, 1.25)


Inbox = SimpleQueue[Future[Reply | Fault] | None]
"""Where a run's calls land. `None` only wakes it."""


class Pacer:
    """What all runs on one endpoint share, from whichever thread: its limits, and what it taught.

    Additive increase, multiplicative decrease, under a ceiling and an even `rpm` spacing. Runs
    that wait for room are served in turn. Times are seconds on any one clock.
    """

    def __init__(self, concurrency: int, rpm: float | None) -> None:
        self.lock = threading.RLock()
        self.limited_rounds = 0
        """How often in a row slowing down has not helped."""
        self.refused: frozenset[str] | None = None
        """What the first reply had to do without."""
        self.told: set[str] = set()
        self._next_start = float("-inf")
        self._ceiling = concurrency
        self._limit = float(concurrency)
        self._spacing = 60 / rpm if rpm else 0.0
        self._slowed_at = float("-inf")
        self._in_flight = 0
        self._line: dict[Inbox, None] = {}

    def turn_of(self, run: Inbox) -> float:
        """Join the line. Returns when this run may send; if that is not known, it will be woken."""
        with self.lock:
            self._line.setdefault(run)
            has_room = next(iter(self._line)) is run and self._in_flight < int(self._limit)
            return self._next_start if has_room else math.inf

    def started(self, run: Inbox, now: float) -> None:
        with self.lock:
            self._next_start = now + self._spacing
            self._in_flight += 1
            self.leave_line(run)

    def leave_line(self, run: Inbox) -> None:
        with self.lock:
            self._line.pop(run, None)
            self._wake_first(run)

    def ended(self, run: Inbox) -> None:
        with self.lock:
            self._in_flight -= 1
            self._wake_first(run)

    def answered(self) -> None:
        with self.lock:
            self.limited_rounds = 0
            self._limit = min(self._limit + 1 / int(self._limit), self._ceiling)

    def limited(self, started: float, now: float, retry_after: float | None) -> None:
        """A rate limit is the endpoint's, not one call's, so every call waits."""
        wait = retry_after or 0.0
        with self.lock:
            if started > self._slowed_at:  # calls that left together count as one signal
                self._slowed_at = now
                self._limit = max(self._limit / 2, 1.0)
                self.limited_rounds += 1
                wait = wait or backoff(self.limited_rounds)
            self._next_start = max(self._next_start, now + wait)

    def run_over(self, run: Inbox) -> None:
        """Once the endpoint is idle, the next run starts with full patience."""
        with self.lock:
            self.leave_line(run)
            if not self._line and not self._in_flight:
                self.limited_rounds = 0

    def _wake_first(self, awake: Inbox) -> None:
        first = next(iter(self._line), awake)
        if first is not awake and self._in_flight < int(self._limit):
            first.put(None)


_LONGEST_RETRY_AFTER = 120.0
_PATIENCE_SECONDS = 20.0  # before the user is told that nothing has answered yet
_GRACE_SECONDS = 5.0  # for calls that are in flight, and so paid for, when the run must stop
_BUDGET_WAIT_SECONDS = 0.05  # between looks at whether open calls have given money back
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
    """One run, on one thread. Holds a window of calls, however many there are."""

    def __init__(
        self, access: Access, options: CallOptions, budget: Budget, observer: Observer, pacer: Pacer
    ) -> None:
        self._access = access
        self._retries = options.retries
        self._timeout = options.timeout
        self._window = max(2 * options.concurrency, _FEWEST_OPEN_CALLS)
        self._pacer = pacer
        self._budget = budget
        self._observer = observer
        self._waiting: list[_Call] = []
        self._flying: dict[Future[Reply | Fault], _Call] = {}
        self._landed: Inbox = SimpleQueue()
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
                if future := self._landed.get(timeout=min(max(until - time.monotonic(), 0), 1)):
                    land(future)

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
                if self._pacer.refused is None:
                    self._tell_of_silence()
            self._pacer.leave_line(self._landed)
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
            self._pacer.ended(self._landed)
        self._pacer.run_over(self._landed)

    def _launch(self, sender: Sender) -> float:
        """Send what may be sent. Returns when to look again, if nothing lands before."""
        while self._waiting:
            now = time.monotonic()
            call = next((call for call in self._waiting if call.due <= now), None)
            if call is None:
                return min(call.due for call in self._waiting)
            with self._pacer.lock, self._budget.lock:
                if now < (turn := self._pacer.turn_of(self._landed)):
                    return turn
                if not self._budget.reserve(call.worst_case):
                    if self._budget.open_calls:  # they may cost less than was set aside
                        return now + _BUDGET_WAIT_SECONDS
                    self._halt(self._budget.explain_refusal(call.worst_case))
                    return now
                self._pacer.started(self._landed, now)
            call.started = now
            call.left_out |= self._pacer.refused or frozenset()
            future = sender.submit(call.request, call.left_out)
            self._flying[future] = call
            self._waiting.remove(call)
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
            if self._pacer.refused is None:
                self._pacer.refused = call.left_out
            cost = outcome.cost
        else:
            if final := self._handle(call, outcome):
                deliver(call.key, final)
            cost = None if outcome.maybe_billed else 0.0
        del self._flying[future]  # only now, so that Ctrl-C cannot lose a reply in between
        self._budget.settle(call.worst_case, cost)
        self._pacer.ended(self._landed)

    def _handle(self, call: _Call, fault: Fault) -> Reply | Failure | None:
        """The call's outcome, if this fault is its last."""
        where = self._access.where
        match fault.kind:
            case _ if reason := fault.ends_run(self._access):
                self._stop = reason if isinstance(reason, InputError) else self._stop or reason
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
        if fault.parameter and self._pacer.refused is None:
            self._tell_once(
                "schema",
                f"{where} rejected a call ({fault.message}). If it takes no JSON schema, set "
                "json_schema: false under decoding, in a judge file.",
            )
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
        if subject not in self._pacer.told:
            self._pacer.told.add(subject)
            self._observer.note(text)
