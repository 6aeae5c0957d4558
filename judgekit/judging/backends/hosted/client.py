"""One attempt at one call, through litellm. Retries, pacing and the cache are not its business."""

import asyncio
import json
import logging
import os
import time
import warnings
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from judgekit.judging.backends.event_loops import background_loop
from judgekit.judging.backends.hosted.credentials import Access
from judgekit.judging.backends.hosted.errors import Fault, classify
from judgekit.judging.backends.hosted.logprobs import offered_verdicts, verdict_probabilities
from judgekit.judging.backends.hosted.parameters import SCHEMA, parameters_for
from judgekit.judging.backends.protocol import Request, encodable
from judgekit.judging.backends.scrubbing import Scrubber
from judgekit.schema.calling import Reply
from judgekit.schema.errors import InputError, did_you_mean
from judgekit.schema.judge import Decoding

_CONNECT_SECONDS = 5.0
_LONGEST_MESSAGE = 300
_NORMAL_ENDS = ("stop", "end_turn", "stop_sequence", "tool_use", "eos", "eos_token", "complete")
_in_our_call = ContextVar("in_our_call", default=False)


@dataclass(frozen=True)
class Target:
    """All that a process needs to call a judge, bar the key."""

    access: Access
    decoding: Decoding
    timeout: float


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
        }
        if self._provider == "ollama_chat":  # which otherwise cuts a long prompt without a word
            self._fixed["extra_body"] = {"truncate": False, "shift": False}
        self._translations: dict[tuple[str, ...], dict[str, Any]] = {}

    def submit(self, request: Request, left_out: frozenset[str]) -> Future[Reply | Fault]:
        return asyncio.run_coroutine_threadsafe(self._attempt(request, left_out), self._loop)

    def close(self) -> None:
        """The loop and its connections serve the whole process, and end with it."""

    async def _attempt(self, request: Request, left_out: frozenset[str]) -> Reply | Fault:
        _in_our_call.set(True)
        parameters = parameters_for(self._target.decoding, request.schema, left_out)
        messages = [{**m, "content": encodable(m["content"])} for m in request.messages]
        started = time.perf_counter()
        try:
            # litellm's own timeout starts again with every byte that trickles in.
            async with asyncio.timeout(self._target.timeout):
                response = await self._litellm.acompletion(
                    messages=messages, **self._fixed, **parameters
                )
            return self._read(response, request, time.perf_counter() - started).model_copy(
                update={"sent": self._as_sent(parameters), "left_out": tuple(sorted(left_out))}
            )
        except TimeoutError:
            waited = f"no reply within {self._target.timeout:g} s (--timeout)"
            return Fault("timeout", waited, maybe_billed=True)
        except Exception as error:
            fault = classify(error, "\n".join(m["content"] for m in messages), parameters)
            message = " ".join((self._scrub(fault.message) or "").split())
            return replace(fault, message=message[:_LONGEST_MESSAGE])

    def _read(self, response: Any, request: Request, latency: float) -> Reply:
        if not response.choices:
            raise ValueError("it has no choices")
        choice = response.choices[0]
        # litellm reports ends that it does not know, such as "abort", as "stop".
        own = getattr(choice, "provider_specific_fields", None) or {}
        end, native = choice.finish_reason, str(own.get("native_finish_reason", "stop")).lower()
        if end == "stop" and native not in _NORMAL_ENDS:
            end = native
        refusal = getattr(choice.message, "refusal", None)
        usage = getattr(response, "usage", None)
        counted = usage is not None and usage.prompt_tokens > 0
        return Reply(
            content=self._scrub(choice.message.content or refusal),
            finish_reason="refusal" if refusal else self._scrub(end) or "stop",
            probabilities=_probabilities(choice, request),
            input_tokens=response.usage.prompt_tokens if counted else None,
            output_tokens=response.usage.completion_tokens if counted else None,
            cost=(response._hidden_params.get("response_cost") or None) if counted else None,
            latency=latency,
            served_model=self._scrub(response.model),
            system_fingerprint=self._scrub(getattr(response, "system_fingerprint", None)),
        )

    def _as_sent(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """The parameters as litellm words them for this provider."""
        names = tuple(parameters)
        if names not in self._translations:
            sent = {name: value for name, value in parameters.items() if name != SCHEMA}
            with suppress(Exception):  # a paid reply is not to be lost over its description
                translated = self._litellm.get_optional_params(
                    model=self._name, custom_llm_provider=self._provider, **sent
                )
                translated |= translated.pop("extra_body", None) or {}
                translated.pop("stream", None)
                sent = json.loads(json.dumps(translated))
            self._translations[names] = sent | ({SCHEMA: "json_schema"} if SCHEMA in names else {})
        return self._translations[names]


@cache
def import_litellm() -> Any:
    """Import litellm so that it fetches nothing, reads no .env file and prints nothing."""
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    warnings.filterwarnings("ignore", ".*`ReadOnly` qualifier")  # pydantic, on litellm's types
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


def _probabilities(choice: Any, request: Request) -> dict[str, float] | None:
    logprobs = getattr(choice, "logprobs", None)
    if not logprobs:
        return None
    tokens = (logprobs if isinstance(logprobs, dict) else logprobs.model_dump()).get("content")
    return verdict_probabilities(tokens or [], offered_verdicts(request))
