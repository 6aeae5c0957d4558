"""litellm without the network, so that a batch's rows are worded and read as live calls are."""

import json

import httpx

from judgekit.judging.backends.hosted.client import LitellmClient, Target
from judgekit.judging.backends.hosted.errors import Fault
from judgekit.judging.backends.protocol import Request
from judgekit.schema.calling import Reply
from judgekit.schema.errors import InputError


class _Intercepted(BaseException):
    """Carries a request out of litellm, which would take an `Exception` for a server's error."""

    def __init__(self, request: httpx.Request) -> None:
        self.request = request


class OfflineClient(LitellmClient):
    """A client for OpenAI's and Anthropic's protocols that sends nothing. It serves one thread."""

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._response: httpx.Response | None = None
        http = httpx.AsyncClient(transport=httpx.MockTransport(self._answer))
        if self._provider == "openai":
            from openai import AsyncOpenAI

            key, base = self._fixed["api_key"], target.access.endpoint
            client = AsyncOpenAI(api_key=key, base_url=base, http_client=http, max_retries=0)
        else:
            from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler

            client = AsyncHTTPHandler()
            client.client = http
        self._fixed["client"] = client

    def worded(self, request: Request, left_out: frozenset[str]) -> httpx.Request | Fault:
        """What a live call would send, or why litellm would not send it."""
        self._response = None
        try:
            outcome = self.submit(request, left_out).result()
        except _Intercepted as intercepted:
            return intercepted.request
        if isinstance(outcome, Reply):  # litellm took it by another route, such as /responses
            raise InputError(f"{self._target.access.model} cannot be batched. Leave out --batch.")
        return outcome

    def replayed(
        self, request: Request, left_out: frozenset[str], status: int, body: object
    ) -> Reply | Fault:
        """What a live call would have made of this response."""
        content, headers = json.dumps(body), {"content-type": "application/json"}
        self._response = httpx.Response(status, content=content, headers=headers)
        return self.submit(request, left_out).result()

    def _answer(self, request: httpx.Request) -> httpx.Response:
        if self._response is None:
            raise _Intercepted(request)
        return self._response
