"""The generation parameters of a remote call."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from judgekit.judging.backends.protocol import Request
from judgekit.schema.errors import InputError, did_you_mean
from judgekit.schema.judge import Decoding, Judge

# `extra` may come from a stranger's certificate, and litellm takes endpoints, keys, headers and
# callbacks by the same route as these. So the list says what is allowed, not what is forbidden.
EXTRA_PARAMETERS = (
    "chat_template_kwargs",
    "frequency_penalty",
    "logit_bias",
    "min_p",
    "num_ctx",
    "presence_penalty",
    "reasoning_effort",
    "repeat_penalty",
    "repetition_penalty",
    "stop",
    "thinking",
    "top_k",
    "top_p",
    "verbosity",
)
SCHEMA = "response_format"
_ALTERNATIVES = 5  # the most logprobs for one token that every provider allows
_SHORTEST_PREFIX = 1024  # bytes, which cannot hold the 1,024 tokens that Claude caches at least
_SERVE_CLAUDE = ("bedrock", "vertex_ai", "openrouter")
_IGNORED_BY_OLLAMA = {
    "chat_template_kwargs": "only the switch enable_thinking",
    "repetition_penalty": "repeat_penalty",
}


@dataclass(frozen=True)
class Parameters:
    """What a judge's decoding comes to for its provider, and what may go if it is refused."""

    judge: Judge
    provider: str

    def check(self) -> None:
        where = f"{self.judge.title}, decoding.extra"
        for name, value in self.judge.decoding.extra.items():
            _check_extra(where, name, value)
        extra = self._extra
        if self.is_ollama and (idle := sorted(extra.keys() & _IGNORED_BY_OLLAMA)):
            raise InputError(
                f"{where}: Ollama would ignore {idle[0]}. It takes {_IGNORED_BY_OLLAMA[idle[0]]}."
            )
        if not isinstance(extra.get("thinking", {}), dict):
            raise InputError(
                f"{where}: here thinking takes a mapping, as in {{type: disabled}}. Or use "
                "reasoning_effort, or chat_template_kwargs: {enable_thinking: false}."
            )

    def of(self, schema: Mapping[str, Any] | None, left_out: Collection[str]) -> dict[str, Any]:
        """litellm's arguments."""
        decoding = self.judge.decoding
        wrapped = {"name": "verdict", "schema": schema, "strict": True}
        has_schema = schema and decoding.json_schema
        asked: dict[str, Any] = {
            SCHEMA: {"type": "json_schema", "json_schema": wrapped} if has_schema else None,
            "logprobs": decoding.logprobs or None,
            "seed": decoding.seed,
            **self._extra,
            "temperature": decoding.temperature,
            "max_tokens": decoding.max_tokens,
        }
        sent = {name: v for name, v in asked.items() if v is not None and name not in left_out}
        if "logprobs" in sent:
            sent["top_logprobs"] = _ALTERNATIVES
        if "max_tokens" in left_out:  # the budget rests on the cap, so it only changes its name
            sent["max_completion_tokens"] = decoding.max_tokens
        return sent

    def is_ours(self, name: str) -> bool:
        """Whether judgekit sends it unasked, so that it is not the user's word that is dropped."""
        is_default = name == "temperature" and self.judge.decoding.temperature == 0
        return is_default or name in (SCHEMA, "max_tokens")

    def marks_prefix(self, request: Request) -> bool:
        """Claude caches the system prompt, which all items share, only if it is asked to."""
        is_claude = self.provider == "anthropic" or (
            "claude" in self.judge.model and self.provider.startswith(_SERVE_CLAUDE)
        )
        is_long = len(request.messages[0]["content"].encode(errors="replace")) >= _SHORTEST_PREFIX
        return is_claude and is_long

    @property
    def is_ollama(self) -> bool:
        return self.provider in ("ollama", "ollama_chat")

    @cached_property
    def _extra(self) -> dict[str, Any]:
        given = self.judge.decoding.extra
        extra: dict[str, Any] = {name: given[name] for name in given if name in EXTRA_PARAMETERS}
        if self.is_ollama:  # which has one switch, of its own name
            switches = extra.get("chat_template_kwargs")
            if isinstance(switches, dict) and list(switches) == ["enable_thinking"]:
                extra["think"] = bool(extra.pop("chat_template_kwargs")["enable_thinking"])
            if (thinking := extra.pop("thinking", None)) is not None:
                extra["think"] = thinking not in (False, {"type": "disabled"})
        return extra


def optional(sent: Collection[str]) -> list[str]:
    """Those that can be left out. The others only go with, or stand in for, one of them."""
    return [name for name in sent if name not in ("top_logprobs", "max_completion_tokens")]


def _check_extra(where: str, name: str, value: object) -> None:
    if name in Decoding.model_fields:
        raise InputError(f'{where}: put "{name}" directly under decoding.')
    if name not in EXTRA_PARAMETERS:
        raise InputError(
            f'{where}: "{name}" is not a generation parameter that may be set '
            f"({', '.join(EXTRA_PARAMETERS)}).{did_you_mean(name, EXTRA_PARAMETERS)}"
        )
    # This one is a mapping of the server's own, in which vLLM accepts a template to run.
    if name == "chat_template_kwargs" and not (
        isinstance(value, dict)
        and all(isinstance(v, int) or str(v).isalnum() for v in value.values())
    ):
        raise InputError(f"{where}: {name} takes switches, as in {{enable_thinking: false}}.")
