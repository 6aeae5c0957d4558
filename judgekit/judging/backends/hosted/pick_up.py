"""A command without `--batch`, some of whose calls an earlier one may have sent in a batch."""

from contextlib import closing
from dataclasses import replace

from judgekit.judging.backends.hosted.backend import HostedBackend
from judgekit.judging.backends.hosted.batch import BatchBackend
from judgekit.judging.backends.protocol import Cache, Deliver, Halted, Request, Requests


class PickUpBackend(HostedBackend):
    """Makes live calls, but none that is out in a batch: it collects those, or stops."""

    def send(
        self, requests: Requests, deliver: Deliver, halted: Halted, cache: Cache
    ) -> str | None:
        tickets = cache.tickets()
        out: dict[str, Request] = {}

        def others() -> Requests:
            for key, request in requests:
                if key in tickets:
                    out[key] = request
                else:
                    yield key, request

        if (stopped := super().send(others(), deliver, halted, cache)) or not out:
            return stopped
        options = replace(self._options, workers=None, scheduler=None)
        batches = BatchBackend(self._parameters, options, self._budget, self._observer)
        with closing(batches):
            stopped = batches.pick_up(out, deliver, halted, cache)
        return stopped or super().send(iter(out.items()), deliver, halted, cache)
