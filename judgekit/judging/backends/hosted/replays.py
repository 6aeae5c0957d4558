"""Notices a cache in front of the model, such as a gateway's.

judgekit sends a call twice only to learn what the model says now, as in a baseline or an audit.
An old reply is no evidence of that.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from judgekit.judging.backends.protocol import Cache, Deliver, Failure, Halted, Request, Requests
from judgekit.schema.calling import Reply

_MOST_REPEATS = 32  # a stamp on more calls than this names no one reply

Send = Callable[[Requests, Deliver, Halted], str | None]


@dataclass
class ReplayGuard:
    """Stands between one run and its caller, who gets no reply that was replayed.

    An id may also recur by chance, or because a server has begun to count anew. So a call whose
    reply looks old is sent once more, and the run ends only if the same reply comes again.
    """

    where: str
    key: Callable[[Request], str]
    cache: Cache
    deliver: Deliver
    halted: Halted
    _open: dict[str, Request] = field(default_factory=dict)
    _suspects: dict[str, str] = field(default_factory=dict)  # stamps, by key
    _stop: str | None = None

    def run(self, send: Send, requests: Requests) -> str | None:
        """Returns why it stopped early."""
        stopped = send(self._watch(requests), self._deliver, self._halted)
        if stopped or not self._suspects:
            return stopped
        again = [(key, self._open[key]) for key in self._suspects]
        return send(iter(again), self._deliver, self._halted)

    def _watch(self, requests: Requests) -> Requests:
        for key, request in requests:
            self._open[key] = request
            yield key, request

    def _deliver(self, key: str, outcome: Reply | Failure) -> None:
        if isinstance(outcome, Reply) and (stamp := outcome.stamp):
            if key not in self._suspects and self._was_seen(key, stamp):
                self._suspects[key] = stamp
                return
            if self._suspects.get(key) == stamp:
                self._stop = (
                    f"{self.where} answered from a cache: a reply has the id of an earlier one, "
                    "so it does not show what the model says now. Switch off the gateway's "
                    "response cache for this model or key."
                )
                return
        self.deliver(key, outcome)
        self._open.pop(key, None)

    def _halted(self) -> str | None:
        return self._stop or self.halted()

    def _was_seen(self, key: str, stamp: str) -> bool:
        answered = self.cache.keys_stamped(stamp, _MOST_REPEATS + 1)
        if key not in answered or key not in self._open:  # Ctrl-C can make a reply land twice
            return False
        # Some servers give all replies one id. A cache repeats an id only for the same prompt.
        request = self._open[key]
        return answered <= {self.key(replace(request, repeat=n)) for n in range(_MOST_REPEATS)}
