"""The generation parameters of a remote call."""

from collections.abc import Collection, Mapping
from typing import Any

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


def check_parameters(judge: Judge) -> None:
    for name, value in judge.decoding.extra.items():
        where = f"{judge.title}, decoding.extra"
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


def parameters_for(
    decoding: Decoding, schema: Mapping[str, Any] | None, left_out: Collection[str]
) -> dict[str, Any]:
    """litellm's arguments, in the order in which to suspect them when a model refuses one."""
    wrapped = {"name": "verdict", "schema": schema, "strict": True}
    asked: dict[str, Any] = {
        SCHEMA: {"type": "json_schema", "json_schema": wrapped} if schema else None,
        "logprobs": decoding.logprobs or None,
        "seed": decoding.seed,
        **{name: value for name, value in decoding.extra.items() if name in EXTRA_PARAMETERS},
        "temperature": decoding.temperature,
        "max_tokens": decoding.max_tokens,
    }
    sent = {name: v for name, v in asked.items() if v is not None and name not in left_out}
    if "logprobs" in sent:
        sent["top_logprobs"] = _ALTERNATIVES
    if "max_tokens" in left_out:  # the budget rests on the cap, so it only changes its name
        sent["max_completion_tokens"] = decoding.max_tokens
    return sent
