"""One attempt at one call, through litellm. Retries, pacing and the cache are not its business."""

import asyncio
import json
import logging
import os
import time
import warnings
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from judgekit.judging.backends.event_loops import background_loop
from judgekit.judging.backends.hosted.cost import listing
from judgekit.judging.backends.hosted.credentials import Access
from judgekit.judging.backends.hosted.errors import Fault, classify, refusal
from judgekit.judging.backends.hosted.parameters import SCHEMA, Parameters, optional
from judgekit.judging.backends.hosted.replies import parsed, read_reply, without_blocks
from judgekit.judging.backends.protocol import Request
from judgekit.judging.backends.scrubbing import Scrubber
from judgekit.schema.base import updated
from judgekit.schema.calling import Reply
from judgekit.schema.errors import InputError, did_you_mean

_CONNECT_SECONDS = 5.0
_LONGEST_MESSAGE = 300
_BODY = "original_response"
_in_our_call = ContextVar("in_our_call", default=False)


@dataclass(frozen=True)
class Target:
    """All that a process needs to call a judge, bar the key."""

    access: Access
    parameters: Parameters
    timeout: float
    threads: int = 0
    """With any, calls use litellm's blocking interface. Its async one has a single worker for
    callbacks, which logs errors whenever it moves between our event loop and a host program's."""


class LitellmClient:
    """Sends calls from a background event loop."""

    def __init__(self, target: Target) -> None:
        import httpx

        self._target = target
        access = target.access
        key = access.key()
        self._scrub = Scrubber(access.key_variable)
        self._litellm, self._loop = import_litellm(), background_loop("calls")
        self._name, self._provider = _resolve(self._litellm, access)
        self._fixed: dict[str, Any] = {
            "model": f"{self._provider}/{self._name}",
            "api_base": access.endpoint,
            "api_key": key,
            "timeout": httpx.Timeout(target.timeout, connect=_CONNECT_SECONDS),
            "max_retries": 0,
            "num_retries": 0,
            "drop_params": False,
            # The host program may have set `litellm.cache`, which would answer for the model.
            "caching": False,
            "cache": {"no-cache": True, "no-store": True},
            "fallbacks": [],  # and with `litellm.model_fallbacks`, another model would
        }
        model = self._fixed["model"]
        if (alias := (self._litellm.model_alias_map or {}).get(model, model)) != model:
            raise InputError(
                f"{access.model}: this program's `litellm.model_alias_map` sends its calls to "
                f"{alias}. Name that model as the judge, or remove the alias."
            )
        if self._provider == "litellm_proxy":  # other servers may refuse a field they do not know
            self._fixed["extra_body"] = {"cache": {"no-cache": True}}
        endpoint, _, version = (access.endpoint or "").partition("?api-version=")
        if version and self._provider.startswith("azure"):  # litellm puts its own in the address
            self._fixed |= {"api_base": endpoint.rstrip("/"), "api_version": version}
        if self._provider == "ollama_chat":  # which otherwise cuts a long prompt without a word
            self._fixed["extra_body"] = {"truncate": False, "shift": False}
        self._pool = ThreadPoolExecutor(target.threads, "judgekit") if target.threads else None
        self._translations: dict[tuple[str, ...], dict[str, Any]] = {}
        self._drops: dict[tuple[str, ...], list[str]] = {}

    def submit(self, request: Request, left_out: frozenset[str]) -> Future[Reply | Fault]:
        return asyncio.run_coroutine_threadsafe(self._attempt(request, left_out), self._loop)

    def close(self) -> None:
        """The loop and its connections serve the whole process, and end with it."""
        if self._pool:
            self._pool.shutdown(wait=False)

    async def _attempt(self, request: Request, left_out: frozenset[str]) -> Reply | Fault:
        _in_our_call.set(True)
        target = self._target
        parameters = target.parameters.of(request.schema, left_out)
        if self._litellm.drop_params:  # the host program's setting, which wins over a call's
            why = "litellm would leave it out for this model"
            if fault := refusal(why, self._dropped(parameters), target.parameters):
                return fault
        logged: dict[str, Any] = {}  # the only place where litellm shows what the server sent
        started = time.perf_counter()
        try:
            # litellm's own timeout starts again with every byte that trickles in.
            async with asyncio.timeout(target.timeout):
                response = await self._complete(request, parameters, logged)
            reply = read_reply(response, parsed(logged.get(_BODY)), request, self._scrub)
        except TimeoutError:
            waited = f"no reply within {target.timeout:g} s (--timeout)"
            return Fault("timeout", waited, maybe_billed=True)
        except Exception as error:
            prompt = "\n".join(message["content"] for message in request.messages)
            fault = classify(
                error, parsed(logged.get(_BODY)), prompt, parameters, target.parameters
            )
            return replace(fault, message=self.quotable(fault.message))
        return updated(
            reply,
            latency=time.perf_counter() - started,
            sent=self._as_sent(parameters),
            left_out=tuple(sorted(left_out)),
        )

    def quotable(self, message: str) -> str:
        """A server's words: one short line, with no key in it."""
        return " ".join((self._scrub(message) or "").split())[:_LONGEST_MESSAGE]

    async def _complete(
        self, request: Request, parameters: dict[str, Any], logged: dict[str, Any]
    ) -> Any:
        asked: dict[str, Any] = {"messages": self._messages(request), "logger_fn": logged.update}
        asked |= self._fixed | parameters
        # For a gateway's cache. litellm would send this in place of the host program's headers.
        if self._target.access.endpoint and not self._litellm.headers:
            asked["extra_headers"] = {"Cache-Control": "no-cache"}
        try:
            if self._pool is None:
                return await self._litellm.acompletion(**asked)
            call = partial(copy_context().run, self._litellm.completion, **asked)
            return await self._loop.run_in_executor(self._pool, call)
        except Exception:
            if (plain := without_blocks(parsed(logged.get(_BODY)))) is None:
                raise
        return self._litellm.ModelResponse(**plain)

    def _messages(self, request: Request) -> list[dict[str, Any]]:
        messages = request.chat()
        if messages[0]["role"] == "system" and self._target.parameters.marks_prefix(request):
            block = {"type": "text", "text": messages[0]["content"]}
            messages[0]["content"] = [block | {"cache_control": {"type": "ephemeral"}}]
        return messages

    def _as_sent(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """The parameters as litellm words them for this provider."""
        names = tuple(parameters)
        if names not in self._translations:
            sent = {name: value for name, value in parameters.items() if name != SCHEMA}
            with suppress(Exception):  # a paid reply is not to be lost over its description
                translated = self._translated(sent)
                translated |= translated.pop("extra_body", None) or {}
                translated.pop("stream", None)
                sent = json.loads(json.dumps(translated))
            self._translations[names] = sent | ({SCHEMA: "json_schema"} if SCHEMA in names else {})
        return self._translations[names]

    def _dropped(self, parameters: dict[str, Any]) -> list[str]:
        """The parameters that litellm would leave out under `litellm.drop_params`."""
        names = tuple(parameters)
        if names not in self._drops:
            dropped = []
            with suppress(Exception):  # the call itself then meets the error, and reports it
                dropped = [name for name in optional(names) if self._is_dropped(name, parameters)]
            self._drops[names] = dropped
        return self._drops[names]

    def _is_dropped(self, name: str, parameters: dict[str, Any]) -> bool:
        if name == "top_k":  # which litellm drops only as it sends the call
            return listing(self._target.access.model).get("supports_sampling_params") is False
        if parameters[name] == "none":  # some models' thinking is switched off by sending nothing
            return name not in self._litellm.get_supported_openai_params(self._name, self._provider)
        others = {other: value for other, value in parameters.items() if other != name}
        return self._translated(others) == self._translated(parameters)

    def _translated(self, parameters: dict[str, Any]) -> dict[str, Any]:
        translated: dict[str, Any] = self._litellm.get_optional_params(
            model=self._name, custom_llm_provider=self._provider, **deepcopy(parameters)
        )
        return translated


@cache
def import_litellm() -> Any:
    """Import litellm so that it fetches nothing, reads no .env file and prints nothing."""
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    warnings.filterwarnings("ignore", ".*`ReadOnly` qualifier")  # pydantic, on litellm's types
    warnings.filterwarnings("ignore", r"(?s)Pydantic serializer.*'content'.*input_type=list")
    import litellm

    litellm.suppress_debug_info = True
    for name in ("LiteLLM", "openai._base_client"):  # their records quote servers, who quote keys
        logging.getLogger(name).addFilter(lambda _: not _in_our_call.get())
    return litellm


def _resolve(litellm: Any, access: Access) -> tuple[str, str]:
    """The model's name and litellm's name for its provider."""
    provider, slash, name = access.model.partition("/")
    if not slash:
        name, provider, _, _ = litellm.get_llm_provider(access.model)
    if provider == "ollama":  # litellm's plain "ollama" flattens the messages and hides cut-offs
        provider = "ollama_chat"
    self_hosted = access.custom and provider in ("openai", "hosted_vllm")
    if provider == "ollama_chat" or (self_hosted and name not in litellm.model_cost):
        # On every call litellm searches for a model that is not on its list. For Ollama it even
        # asks a server on this machine, whatever the endpoint.
        entry = {"litellm_provider": provider, "mode": "chat"}
        litellm.model_cost.setdefault(f"{provider}/{name}", entry)
    try:
        litellm.get_llm_provider(f"{provider}/{name}")
    except litellm.BadRequestError:
        known = [str(getattr(known, "value", known)) for known in litellm.provider_list]
        raise InputError(
            f'{access.model}: "{provider}" is not a provider.{did_you_mean(provider, known)} '
            f"For a model on Hugging Face, write local/{access.model}."
        ) from None
    return name, provider
