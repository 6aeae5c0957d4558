"""An `Endpoint` for whole jobs, whose calls skip the 12 ms that litellm and HTTP take for each.

judgekit's own client, scheduler and cache still run. A script is played on the caller's thread, so
it must not wait for another call. Tests of what goes over the wire use a plain `Endpoint`.
"""

import json
from collections import deque
from unittest.mock import patch

from judgekit.judging.backends.hosted.client import import_litellm
from tests.support.endpoint import Endpoint, Raw

_SENT = ("messages", "temperature", "max_tokens", "seed", "response_format")


class DirectEndpoint(Endpoint):
    """Errors, other providers' protocols and other processes still go through HTTP."""

    is_direct = True

    def __enter__(self):
        litellm, self._faults = import_litellm(), deque()
        completion, acompletion = litellm.completion, litellm.acompletion

        async def awaited(*arguments, **asked):
            return self._answer(asked) or await acompletion(*arguments, **asked)

        def blocking(*arguments, **asked):
            # litellm's `acompletion` calls its own module's `completion`, and not this one.
            return self._answer(asked) or completion(*arguments, **asked)

        self._patch = patch.multiple(litellm, acompletion=awaited, completion=blocking)
        self._patch.start()
        return super().__enter__()

    def __exit__(self, *raised):
        self._patch.stop()
        super().__exit__(*raised)

    def serve(self, *request):
        return self._faults.popleft() if self._faults else super().serve(*request)

    def _answer(self, asked):
        provider, _, model = asked.get("model", "").partition("/")
        address = (asked.get("api_base") or "").removesuffix("/v1")
        if not self.is_direct or (provider, address) != ("openai", self.url):
            return None
        body = {"model": model, **{name: asked[name] for name in _SENT if name in asked}}
        reply = self.play("/chat/completions", {"authorization": asked["api_key"]}, body)
        if isinstance(reply, Raw) and reply.status == 200:
            return import_litellm().ModelResponse(**json.loads(reply.body))
        self._faults.append(reply)  # for the real call that follows
        return None
