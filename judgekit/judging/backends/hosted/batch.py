"""`--batch`: the same calls through a provider's batch API, at half the price.

Each call that has been sent has a ticket in the cache, written before its batch is created. So
whenever the process dies, the same command finds the batch again and pays for nothing twice.
"""

import json
import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from tempfile import TemporaryFile
from typing import IO

from judgekit.judging.backends.budget import Budget
from judgekit.judging.backends.hosted.backend import HostedBackend
from judgekit.judging.backends.hosted.batch_apis import BATCH_APIS, BatchApi, BatchError, State
from judgekit.judging.backends.hosted.batch_queue import BatchQueue
from judgekit.judging.backends.hosted.client import Target
from judgekit.judging.backends.hosted.cost import BATCH_PRICE
from judgekit.judging.backends.hosted.errors import Fault
from judgekit.judging.backends.hosted.offline import OfflineClient
from judgekit.judging.backends.hosted.parameters import Parameters
from judgekit.judging.backends.hosted.retry_scheduler import backoff
from judgekit.judging.backends.protocol import Cache, Deliver, Failure, Halted, Request, Requests
from judgekit.options import CallOptions
from judgekit.schema.base import updated
from judgekit.schema.calling import Observer, Reply, Ticket
from judgekit.schema.errors import InputError, name_some

_FIRST_POLL_SECONDS = 0.5
_LONGEST_POLL_SECONDS = 60.0
_LISTED_AFTER_SECONDS = 5.0  # from creating a batch until its absence from the list is believed
_GONE_AFTER_SECONDS = 24 * 3600  # from the first 404, which leaves time to find the right key
_KEPT_SECONDS = 31 * 24 * 3600  # longer than either provider keeps a batch's results
_MOST_LIVE_CALLS = 100
_MOST_LIVE_FAILURES = 3


@dataclass
class _Run:
    """The calls of one `send` that have no outcome yet."""

    wanted: dict[str, Request]
    deliver: Deliver
    halted: Halted
    cache: Cache
    tickets: dict[str, Ticket]
    failures: Counter[str] = field(default_factory=Counter)
    left_out: dict[str, frozenset[str]] = field(default_factory=lambda: defaultdict(frozenset))
    stop: str | InputError | None = None
    """Why nothing more is sent. What has been sent is still collected."""

    @property
    def unsent(self) -> list[str]:
        return [key for key in self.wanted if key not in self.tickets]

    @property
    def batches(self) -> dict[Ticket, list[str]]:
        batches = defaultdict(list)
        for key in self.wanted:
            if key in self.tickets:
                batches[self.tickets[key]].append(key)
        return batches

    def end(self, key: str, outcome: Reply | Failure) -> None:
        self.deliver(key, outcome)
        self.wanted.pop(key, None)

    def keep(self, keys: list[str], ticket: Ticket | None) -> None:
        self.cache.keep_ticket(keys, ticket)
        for key in keys:
            self.tickets.pop(key, None)
        self.tickets |= dict.fromkeys(keys, ticket) if ticket else {}


class BatchBackend(HostedBackend):
    def __init__(
        self, parameters: Parameters, options: CallOptions, budget: Budget, observer: Observer
    ) -> None:
        super().__init__(parameters, options, budget, observer)
        if self._access.provider not in BATCH_APIS:
            raise InputError(
                f"--batch is for OpenAI's and Anthropic's batch APIs, and {self._judge.model} has "
                "neither. Leave it out."
            )
        if options.workers or options.scheduler:
            raise InputError("A batch needs no workers. Leave out --batch, or the Dask options.")
        self._kind = BATCH_APIS[self._access.provider]
        self._connection: BatchApi | None = None
        self._has_answered = False
        self._queue = BatchQueue(self._kind.most_rows)
        self._set_aside: dict[str, float] = {}  # by the row's id
        self._announced: set[str] = set()

    def estimate(self, request: Request) -> tuple[int, float | None]:
        tokens, cost = super().estimate(request)
        return tokens, cost and cost * BATCH_PRICE

    def send_ahead(
        self, requests: Requests, deliver: Deliver, halted: Halted, cache: Cache
    ) -> None:
        if run := self._start(requests, deliver, halted, cache):
            self._try_live(run, 1)
            if self._has_answered:
                self._submit(run)
            if isinstance(run.stop, InputError):
                raise run.stop

    def send(
        self, requests: Requests, deliver: Deliver, halted: Halted, cache: Cache
    ) -> str | None:
        if (run := self._start(requests, deliver, halted, cache)) is None:
            return None
        self._try_live(run, _MOST_LIVE_CALLS)
        while run.wanted and not halted():
            self._await_room(run)
            over_budget = self._submit(run)
            if run.batches:
                if lost_touch := self._await_one(run):
                    return lost_touch
            elif isinstance(run.stop, InputError):
                raise run.stop
            elif reason := run.stop or over_budget:
                return reason
        return halted()

    def pick_up(
        self, wanted: dict[str, Request], deliver: Deliver, halted: Halted, cache: Cache
    ) -> str | None:
        """Collect the batches that have ended, and send nothing. Returns why some are still out.

        The calls that have no outcome are left in `wanted`.
        """
        self.check()
        run = _Run(wanted, deliver, halted, cache, cache.tickets())
        self._resume(run)
        while run.batches and not halted():
            if reason := self._await_one(run, patient=False):
                return reason
        return halted()

    def close(self) -> None:
        super().close()
        if self._connection:
            self._connection.close()
            self._connection = None

    @cached_property
    def _client(self) -> OfflineClient:
        return OfflineClient(Target(self._access, self._parameters, self._options.timeout))

    @property
    def _api(self) -> BatchApi:
        if self._connection is None:
            plain = frozenset(self._parameters.of(None, ()))
            live = self._client.worded(Request(({"role": "user", "content": "."},)), plain)
            if isinstance(live, Fault) or not live.url.path.endswith(self._kind.live_path):
                raise InputError(f"{self._judge.model} cannot be batched. Leave out --batch.")
            self._connection = self._kind(live, self._options.timeout)
        return self._connection

    def _start(
        self, requests: Requests, deliver: Deliver, halted: Halted, cache: Cache
    ) -> _Run | None:
        if not (wanted := dict(requests)) or halted():
            return None
        self.check()
        run = _Run(wanted, deliver, halted, cache, cache.tickets())
        self._resume(run)
        for ticket, keys in run.batches.items():
            self._announce(ticket, f"Picking up {len(keys):,} calls that were sent earlier")
        return run

    def _resume(self, run: _Run) -> None:
        for ticket, keys in run.batches.items():
            for key in keys:
                self._set_money_aside(run, ticket.tag, key)
                run.left_out[key] = frozenset(ticket.left_out)

    def _try_live(self, run: _Run, most: int) -> None:
        """A live call shows what the model refuses, before a whole batch is lost to it."""
        failures: list[str] = []

        def deliver(key: str, outcome: Reply | Failure) -> None:
            run.end(key, outcome)
            if isinstance(outcome, Failure):
                failures.append(outcome.reason)
            elif outcome.finish_reason == "stop":
                self._has_answered = True

        for key in run.unsent[:most]:
            if self._has_answered or run.stop:
                return
            run.stop = super().send(iter([(key, run.wanted[key])]), deliver, run.halted, run.cache)
            if len(failures) == _MOST_LIVE_FAILURES:
                run.stop = f"{self._access.where} failed its first calls ({failures[-1]})."

    def _await_room(self, run: _Run) -> None:
        if (wait := self._queue.wait) and not (run.batches or run.stop):
            self._observer.waiting(f"the account's batch queue is full; next try in {wait:,.0f} s")
            time.sleep(wait)

    def _submit(self, run: _Run) -> str | None:
        """Send all that may be sent now. Returns why the budget leaves no room, if it does not."""
        while (unsent := run.unsent) and not (run.stop or run.halted()):
            if run.batches and self._queue.is_tight:
                return None
            if not self._budget.has_room(self._worst_row(run, unsent[0])):
                return self._tell_of_budget(run, unsent)
            tag = secrets.token_hex(8)
            with TemporaryFile() as lines:
                if keys := self._write(run, unsent, tag, lines):
                    lines.seek(0)
                    self._create(run, keys, tag, lines)
        return None

    def _write(self, run: _Run, unsent: list[str], tag: str, lines: IO[bytes]) -> list[str]:
        """Write one batch: as many calls with equal parameters as its size and the budget take."""
        keys: list[str] = []
        left_out = self._left_out(run, unsent[0])
        for key in unsent[: self._queue.rows]:
            if self._left_out(run, key) != left_out:
                continue
            if not self._budget.has_room(self._worst_row(run, key)):
                break
            live = self._client.worded(run.wanted[key], left_out)
            if isinstance(live, Fault):
                self._handle(run, key, live)
                continue
            line = self._api.line(_row_id(tag, key), json.loads(live.content))
            if keys and lines.tell() + len(line) > self._kind.most_bytes:
                break
            lines.write(line)
            self._set_money_aside(run, tag, key)
            keys.append(key)
            if len(keys) % 1000 == 0:
                self._observer.waiting(f"{len(keys):,} of {len(unsent):,} written to the batch")
        return keys

    def _create(self, run: _Run, keys: list[str], tag: str, lines: IO[bytes]) -> None:
        left_out = tuple(sorted(self._left_out(run, keys[0])))
        ticket = Ticket(tag=tag, size=len(keys), created=time.time(), left_out=left_out)
        try:
            prepared = self._api.prepare(lines, tag)
            ticket = updated(ticket, created=time.time())
            run.keep(keys, ticket)
            ticket = updated(ticket, batches=(self._api.create(prepared),))
        except BatchError as error:
            if keys[0] in run.tickets and (error.status or 500) >= 500:
                self._announced.add(tag)
                return  # it may exist all the same, which the provider's list will tell
            run.stop = self._refusal(error)
            self._release(run, ticket, keys, None if run.stop else error.fault)
            wait = error.fault.retry_after or backoff(run.failures[keys[0]])
            time.sleep(0 if run.stop else min(wait, _LONGEST_POLL_SECONDS))
            return
        run.keep(keys, ticket)
        self._announce(ticket, f"Sent {len(keys):,} calls at half price")

    def _await_one(self, run: _Run, patient: bool = True) -> str | None:
        """Collect the first batch to end. Returns why none can be collected, if so."""
        began, failures = time.monotonic(), 0
        while True:
            try:
                if (states := self._collect_one(run)) is None:
                    return None
                if states and not patient:
                    return self._still_out(run)
                if states:
                    failures = 0
                    self._tell_progress(states)
                elif (failures := failures + 1) > self._options.retries:
                    return self._not_found(run)
            except BatchError as error:
                failures += 1
                if isinstance(refusal := self._refusal(error), InputError):
                    raise refusal from None
                if failures > self._options.retries:
                    said = self._client.quotable(error.fault.message)
                    return f"The batch goes on, but {self._access.where} does not say how ({said})."
            waited = time.monotonic() - began
            time.sleep(min(max(_FIRST_POLL_SECONDS, waited / 4), _LONGEST_POLL_SECONDS))

    def _collect_one(self, run: _Run) -> dict[Ticket, State] | None:
        """`None` once a batch is done with. Else the states of those that the provider knows."""
        states = {}
        for ticket, keys in run.batches.items():
            try:
                state = self._look(run, ticket, keys)
                if state.ended:
                    self._collect(run, run.tickets[keys[0]], keys, state)
                    return None
                states[run.tickets[keys[0]]] = state
            except BatchError as error:
                if error.status != 404 or not run.tickets[keys[0]].batches:
                    raise
                if self._give_up(run, run.tickets[keys[0]], keys):
                    return None
        return states

    def _look(self, run: _Run, ticket: Ticket, keys: list[str]) -> State:
        if not ticket.batches:
            if abs(time.time() - ticket.created) < _LISTED_AFTER_SECONDS:
                return State()
            if not (found := self._api.find(ticket)):
                return State(ended=True)
            run.keep(keys, ticket := updated(ticket, batches=found))
        state = self._api.state(ticket.batches[0])
        if ticket.missing_since and not state.ended:
            run.keep(keys, updated(ticket, missing_since=None))
        return state

    def _give_up(self, run: _Run, ticket: Ticket, keys: list[str]) -> bool:
        """After a 404, which another project's key would get too. So it is not believed at once."""
        now = time.time()
        since = ticket.missing_since or now
        if now - since > _GONE_AFTER_SECONDS or now - ticket.created > _KEPT_SECONDS:
            gone = State(ended=True, failure="is gone, so its calls must be sent anew")
            self._collect(run, ticket, keys, gone)
            return True
        if ticket.missing_since is None:
            run.keep(keys, updated(ticket, missing_since=now))
        return False

    def _collect(self, run: _Run, ticket: Ticket, keys: list[str], state: State) -> None:
        awaited = {_row_id(ticket.tag, key): key for key in keys}
        faults: dict[str, Fault] = {}
        is_ours = False
        for row in self._api.rows(state):
            is_ours |= row.custom_id.startswith(ticket.tag)
            if (key := awaited.pop(row.custom_id, None)) is None:
                continue
            left_out = frozenset(ticket.left_out)
            outcome = self._client.replayed(run.wanted[key], left_out, row.status, row.body)
            if isinstance(outcome, Fault):
                faults[key] = outcome
                continue
            cost = outcome.cost and outcome.cost * BATCH_PRICE
            reply = self._priced(updated(outcome, latency=None, cost=cost, batched=True))
            self._budget.bill(self._set_aside.pop(row.custom_id, 0.0), reply.cost)
            run.end(key, reply)
        if not is_ours and len(ticket.batches) > 1:
            run.keep(keys, updated(ticket, batches=ticket.batches[1:], missing_since=None))
            return
        name = ticket.batches[0] if ticket.batches else "that was to be created"
        if state.queue_was_full:
            self._release(run, ticket, keys, None)
            self._queue.refused(ticket.size, time.time(), is_last_out=not run.batches)
            if self._queue.stays_full:
                run.stop = (
                    f"The batch queue of {self._access.where} stays full. Wait until the "
                    "account's other batches have ended, or leave out --batch."
                )
            return
        if is_ours:
            self._queue.ran(ticket.created)
        if state.failure and (is_ours or not state.done):
            run.stop = f"The batch {name} {self._client.quotable(state.failure)}"
            self._release(run, ticket, keys, None)
            return
        missing = Fault("transient", f"no reply in the batch {name}")
        self._release(run, ticket, keys, missing, faults)

    def _release(
        self,
        run: _Run,
        ticket: Ticket,
        keys: list[str],
        usual: Fault | None,
        faults: Mapping[str, Fault] = {},
    ) -> None:
        """Give up a batch's tickets. Its calls with no reply are sent again, or end as failed."""
        run.keep(keys, None)
        again: Counter[str] = Counter()
        for key in (key for key in keys if key in run.wanted):
            fault = faults.get(key, usual)
            cost = None if fault and fault.maybe_billed else 0.0
            self._budget.bill(self._set_aside.pop(_row_id(ticket.tag, key), 0.0), cost)
            if fault:
                self._handle(run, key, fault)
            if fault and key in run.wanted:
                again[self._client.quotable(fault.message)] += 1
        if again and not run.stop:
            cause = again.most_common(1)[0][0]
            self._observer.note(f"Calls to be sent again: {again.total():,} ({cause}).")

    def _handle(self, run: _Run, key: str, fault: Fault) -> None:
        """Ends the call, if this fault is its last."""
        if fault.kind in ("too_long", "content_filter"):
            run.end(key, Reply(content=None, finish_reason=fault.kind))
        elif reason := fault.ends_run(self._access):
            run.stop = reason
        elif fault.kind == "parameter" and fault.parameter:
            run.left_out[key] |= {fault.parameter}
        else:
            run.failures[key] += 1
            if fault.kind == "rejected" or run.failures[key] > self._options.retries:
                run.end(key, Failure(self._client.quotable(fault.message)))

    def _refusal(self, error: BatchError) -> str | InputError | None:
        """Why the provider takes no batch, where trying again would not help."""
        where, said = self._access.where, self._client.quotable(error.fault.message)
        if error.status in (404, 405, 501):
            return InputError(f"{where} has no batch API ({said}). Leave out --batch.")
        if error.fault.kind in ("rejected", "too_long"):
            return f"{where} refused the batch ({said})."
        return replace(error.fault, message=said).ends_run(self._access)

    def _left_out(self, run: _Run, key: str) -> frozenset[str]:
        return run.left_out[key] | (self._pacer.refused or frozenset())

    def _worst_row(self, run: _Run, key: str) -> float:
        return self._worst_case(run.wanted[key]) * BATCH_PRICE

    def _set_money_aside(self, run: _Run, tag: str, key: str) -> None:
        if (row := _row_id(tag, key)) not in self._set_aside:
            self._set_aside[row] = self._worst_row(run, key)
            self._budget.set_aside(self._set_aside[row])

    def _announce(self, ticket: Ticket, what: str) -> None:
        if ticket.tag not in self._announced:
            which = f", as the batch {ticket.batches[0]}" if ticket.batches else ""
            how = " It may take up to 24 hours. It is safe to stop: the same command picks it up."
            self._observer.note(f"{self._judge.title}: {what}{which}.{how * (not self._announced)}")
            self._announced.add(ticket.tag)

    def _still_out(self, run: _Run) -> str:
        return (
            f"{sum(map(len, run.batches.values())):,} calls are still out in {_named(run)}, and "
            "are not paid for twice. Add --batch to wait for them, or cancel the batch at the "
            "provider to make them live."
        )

    def _not_found(self, run: _Run) -> str:
        return (
            f"{self._access.where} does not find {_named(run)} (HTTP 404). The key may be of "
            "another project or workspace: use the one that sent the batch. If it is still not "
            "found a day later, its calls are sent anew."
        )

    def _tell_of_budget(self, run: _Run, unsent: list[str]) -> str:
        worst = [self._worst_row(run, key) for key in unsent]
        if run.batches and "budget" not in self._pacer.told:
            self._pacer.told.add("budget")
            self._observer.note(
                f"{len(unsent):,} calls wait for a later batch, since --max-cost must cover the "
                f"worst case of all that are out. With ${sum(worst):,.2f} more they would go now."
            )
        return self._budget.explain_refusal(worst[0])

    def _tell_progress(self, states: Mapping[Ticket, State]) -> None:
        done, size = sum(each.done for each in states.values()), sum(each.size for each in states)
        minutes = max(time.time() - min(ticket.created for ticket in states), 0) / 60
        count = f"{done:,} of {size:,} done" if self._kind.counts_progress else f"{size:,} calls"
        self._observer.waiting(f"{count} in the batch, after {minutes:,.0f} min")


def _named(run: _Run) -> str:
    names = [ticket.batches[0] for ticket in run.batches if ticket.batches]
    return f"the batch {name_some(names, 3)}" if names else "a batch"


def _row_id(tag: str, key: str) -> str:
    """Unique to its batch, since the runs of a baseline ask the same, and share no reply."""
    return f"{tag}-{key[:40]}"
