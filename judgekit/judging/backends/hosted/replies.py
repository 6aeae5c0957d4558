"""From a provider's response to a `Reply`, and what the end of a reply means."""

import json
from collections.abc import Mapping
from typing import Any

from judgekit.judging.backends.hosted.logprobs import offered_verdicts, verdict_probabilities
from judgekit.judging.backends.protocol import Request
from judgekit.judging.backends.scrubbing import Scrubber
from judgekit.schema.base import digest
from judgekit.schema.calling import Reply

_FAULT = "fault"
# Every provider has words of its own for a normal end, so only the bad ones can be listed.
_BAD_ENDS = {
    "length": "length max_tokens max_output_tokens model_length incomplete "
    "model_context_window_exceeded",
    "content_filter": "content_filter content_filtered safety recitation blocklist spii "
    "prohibited_content sensitive error_toxic guardrail_intervened",
    "refusal": "refusal",
    "too_long": "too_long",
    "thinking_only": "thinking_only",
    _FAULT: "abort aborted cancelled canceled error failed network_error timeout "
    "insufficient_system_resource schema_enforcement_failed malformed_function_call "
    "malformed_response unexpected_tool_call too_many_tool_calls",
}
_ENDS = {word: end for end, words in _BAD_ENDS.items() for word in words.split()}


class BrokenOffError(Exception):
    """The server ended a reply for a reason of its own, which may pass."""


def ending(*words: object) -> str | None:
    """The first bad end among a provider's words, else `stop`. `None` for a passing fault."""
    end = next(filter(None, (_ENDS.get(str(word).lower()) for word in words)), "stop")
    return None if end == _FAULT else end


def read_reply(response: Any, body: Mapping[str, Any], request: Request, scrub: Scrubber) -> Reply:
    """`response` is litellm's reading of `body`, in which an end that it does not know is lost."""
    if not response.choices:
        raise ValueError("it has no choices")
    choice = response.choices[0]
    message, own = choice.message, getattr(choice, "provider_specific_fields", None) or {}
    ends = [choice.finish_reason, own.get("native_finish_reason"), body.get("stop_reason")]
    if (end := ending(*ends)) is None:
        raise BrokenOffError(next(word for word in ends if ending(word) is None))
    refusal = getattr(message, "refusal", None)
    content = message.content or refusal or _forced_call(message)
    thought = getattr(message, "reasoning_content", None)
    if end == "stop" and thought and not (content or "").strip():
        end = "thinking_only"
    return Reply(
        content=scrub(content),
        finish_reason="refusal" if refusal else end,
        probabilities=_probabilities(choice, request),
        served_model=scrub(response.model),
        system_fingerprint=scrub(getattr(response, "system_fingerprint", None)),
        stamp=_stamp(body),
        **_usage(response),
    )


def parsed(text: object) -> dict[str, Any]:
    """A response's body, where it is a JSON object."""
    try:
        body = json.loads(text) if isinstance(text, str) else text
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}


def without_blocks(body: Mapping[str, Any]) -> dict[str, Any] | None:
    """A completion whose content is a list of blocks, which litellm refuses, with text instead."""
    match body:
        case {"choices": [{"message": {"content": [*blocks]} as message} as choice, *_]}:
            kinds = [block.get("type") for block in blocks if isinstance(block, dict)]
            plain = {**message, "content": "".join(map(_text_of, blocks))}
            if {"thinking", "reasoning"} & set(kinds):
                plain["reasoning_content"] = "(thinking)"
            return {**body, "choices": [{**choice, "message": plain}]}
    return None


def _text_of(block: object) -> str:
    match block:
        case {"type": "text" | "output_text", "text": str(text)} | str(text):
            return text
    return ""


def _forced_call(message: Any) -> str | None:
    """A schema reaches some models as a tool that they must call."""
    calls = getattr(message, "tool_calls", None) or ()
    return "\n".join(call.function.arguments for call in calls) or None


def _stamp(body: Mapping[str, Any]) -> str | None:
    """From the body, since litellm makes ids up. With the time, since short ids recur by chance."""
    return digest([body["id"], body.get("created")])[:16] if body.get("id") else None


def _usage(response: Any) -> dict[str, Any]:
    usage = getattr(response, "usage", None)
    if usage is None or not usage.prompt_tokens:
        return {}
    details = getattr(usage, "prompt_tokens_details", None)
    written = getattr(usage, "cache_creation_input_tokens", None)  # Anthropic's name for them
    return {
        "input_tokens": usage.prompt_tokens,
        "output_tokens": usage.completion_tokens,
        "cache_read_tokens": getattr(details, "cached_tokens", None) or 0,
        "cache_write_tokens": written or getattr(details, "cache_write_tokens", None) or 0,
        "cost": response._hidden_params.get("response_cost") or None,
    }


def _probabilities(choice: Any, request: Request) -> dict[str, float] | None:
    logprobs = getattr(choice, "logprobs", None)
    if not logprobs:
        return None
    tokens = (logprobs if isinstance(logprobs, dict) else logprobs.model_dump()).get("content")
    return verdict_probabilities(tokens or [], offered_verdicts(request))
