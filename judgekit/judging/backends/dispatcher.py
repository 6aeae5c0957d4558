"""Gets an outcome for every request: from the cache if it can, else from the judge, once."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime

from judgekit.judging.backends.protocol import Backend, Cache, Failure, Request, StopRule
from judgekit.schema.base import instant, updated
from judgekit.schema.calling import Delivery, Observer, Reply

Receive = Callable[[int, Reply | Failure, bool], None]


class Dispatcher:
    """Calls one judge. Connects on the first request that the cache cannot answer."""

    def __init__(self, backend: Backend, title: str, observer: Observer) -> None:
        self.backend = backend
        self._title = title
        self._observer = observer
        self._recording = threading.Lock()
        self._paid_ahead: set[tuple[Cache, str]] = set()
        self.delivery = Delivery()
        """What was sent and what answered, over all runs, for cached replies too."""

    def run(
        self,
        jobs: Iterable[tuple[str, Request]],
        cache: Cache,
        receive: Receive,
        rules: Sequence[StopRule] = (),
        ahead: bool = False,
        oldest: datetime | None = None,
    ) -> str | None:
        """Call `receive(index, outcome, cached)` on this thread for each (item id, request).

        Outcomes come in any order. Returns why the run stopped early, if it did; the jobs that
        were left then get no outcome. A request is sent once, and its twins count as cached.
        `ahead` only starts batches, which a later run of the same jobs collects. A cached reply
        from before `oldest` is replaced.
        """
        waiting: dict[str, list[tuple[int, str]]] = {}
        stopped: str | None = None

        def take(index: int, outcome: Reply | Failure, cached: bool) -> None:
            nonlocal stopped
            receive(index, outcome, cached)
            if isinstance(outcome, Reply) and not stopped:
                stopped = next(filter(None, (rule(outcome) for rule in rules)), None)

        def misses() -> Iterator[tuple[str, Request]]:
            for index, (item, request) in enumerate(jobs):
                if stopped:
                    return
                key = self.backend.key(request)
                if key in waiting:
                    waiting[key].append((index, item))
                elif stored := self._stored(key, item, cache, oldest):
                    self._record(stored)
                    take(index, stored, ahead or not self._was_paid_ahead(cache, key))
                else:
                    waiting[key] = [(index, item)]
                    yield key, request

        def deliver(key: str, outcome: Reply | Failure) -> None:
            twins = waiting.get(key, [])  # none, if Ctrl-C made it land twice
            if isinstance(outcome, Reply):
                self._keep(key, outcome, [item for _, item in twins], cache, ahead)
            waiting.pop(key, None)
            for position, (index, _) in enumerate(twins):
                take(index, outcome, position > 0 and isinstance(outcome, Reply))

        send = self.backend.send_ahead if ahead else self.backend.send
        return send(misses(), deliver, lambda: stopped, cache) or stopped

    def cached(
        self, item: str, request: Request, cache: Cache, oldest: datetime | None
    ) -> Reply | None:
        """Drops nothing: an older certificate may still use a reply that this judge turns down."""
        stored = cache.get(self.backend.key(request), item) if self.backend.cacheable else None
        return stored and self._usable(stored, oldest)

    def _usable(self, stored: Reply, oldest: datetime | None) -> Reply | None:
        return None if oldest and stored.is_before(oldest) else self.backend.reuse(stored)

    def _stored(self, key: str, item: str, cache: Cache, oldest: datetime | None) -> Reply | None:
        if not self.backend.cacheable or (stored := cache.get(key, item)) is None:
            return None
        if (usable := self._usable(stored, oldest)) is None:
            cache.drop(key)
        return usable

    def _keep(self, key: str, reply: Reply, items: list[str], cache: Cache, ahead: bool) -> None:
        if self.backend.cacheable:
            cache.put(key, updated(reply, time=instant().timestamp()), items)
        if ahead:
            self._paid_ahead.add((cache, key))
        self._record(reply)

    def _was_paid_ahead(self, cache: Cache, key: str) -> bool:
        """Then it counts, once, as a call of this command and not as cached."""
        if was_paid := bool(self._paid_ahead) and (cache, key) in self._paid_ahead:
            self._paid_ahead.remove((cache, key))
        return was_paid

    def _record(self, reply: Reply) -> None:
        with self._recording:
            known = self.delivery
            news = {
                "sent": known.sent | reply.sent,
                "left_out": _sorted_union(known.left_out, *reply.left_out),
                "served_models": _sorted_union(known.served_models, reply.served_model),
                "system_fingerprints": _sorted_union(
                    known.system_fingerprints, reply.system_fingerprint
                ),
            }
            self.delivery = updated(known, **news)
        for name in reply.left_out:
            if name not in known.left_out:
                self._observer.note(f"{self._title} refuses {name}, so it is left out.")


def _sorted_union(known: tuple[str, ...], *more: str | None) -> tuple[str, ...]:
    return tuple(sorted({*known, *filter(None, more)}))
