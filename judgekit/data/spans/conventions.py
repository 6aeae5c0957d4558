"""What a span's attributes mean in OpenTelemetry's GenAI convention, OpenInference and MLflow."""

import base64
import json
import re
from collections import defaultdict
from contextlib import suppress
from typing import Any

from judgekit.data.formats.cells import cell_text
from judgekit.data.spans.span import Kind, Span
from judgekit.data.traces.chats import messages_in
from judgekit.data.traces.values import first, parsed

Attributes = dict[str, Any]

_KIND_KEYS = ("gen_ai.operation.name", "openinference.span.kind", "mlflow.spanType")
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "llm", "chat_model"), "model"),
    **dict.fromkeys(("execute_tool", "tool"), "tool"),
    **dict.fromkeys(("retrieval", "retriever"), "retrieval"),
    **dict.fromkeys(("embeddings", "embedding", "reranker", "guardrail", "evaluator"), "aside"),
}
_MODEL_KEYS = ("gen_ai.request.model", "llm.model_name", "mlflow.llm.model")
_HIDDEN = "__REDACTED__"  # OpenInference's mark for a text that it was told not to record


def read_span(
    attributes: Attributes,
    *,
    id_: str,
    parent: str | None,
    name: str,
    start: int,
    end: int,
    error: str | None,
) -> Span:
    """The span that these attributes describe. A platform may add its convention to another."""
    known = {key: value for key, value in attributes.items() if value != _HIDDEN}
    kind = _kind(known)
    asked, answered = _value(known, "input"), _value(known, "output")
    if kind == "tool":
        name = cell_text(first(known, ("gen_ai.tool.name", "tool.name"))) or name
        asked = known.get("gen_ai.tool.call.arguments", asked)
        answered = known.get("gen_ai.tool.call.result", answered)
    elif kind == "retrieval":
        answered = _documents(known) or answered
    else:
        asked, answered = _chat(known, "input", asked), _chat(known, "output", answered)
    metadata = _decoded(known.get("metadata"))
    return Span(
        id=id_,
        parent=parent,
        name=name,
        kind=kind,
        start=start,
        end=end,
        error=error or known.get("error.type"),
        input=asked,
        output=answered,
        model=first(known, _MODEL_KEYS),
        cost=total_cost(first(known, ("llm.cost.total", "gen_ai.usage.cost", "mlflow.llm.cost"))),
        session=first(known, ("gen_ai.conversation.id", "session.id")),
        metadata=metadata if isinstance(metadata, dict) else _under(known, "metadata."),
    )


def total_cost(recorded: Any) -> float | None:
    """US dollars, from a number or from MLflow's breakdown."""
    cost = _decoded(recorded)
    cost = cost.get("total_cost") if isinstance(cost, dict) else cost
    return float(cost) if isinstance(cost, int | float) else None


def _kind(attributes: Attributes) -> Kind:
    words = [cell_text(attributes[key]).lower() for key in _KIND_KEYS if attributes.get(key)]
    unknown: Kind = "agent" if words else "other"
    return next((_KINDS[word] for word in words if word in _KINDS), unknown)


def _decoded(value: Any) -> Any:
    if isinstance(value, str):
        with suppress(ValueError):
            return json.loads(value)
    return value


def _value(attributes: Attributes, side: str) -> Any:
    """What went into or came out of the step. One that returned nothing gives ""."""
    value = attributes.get(key := f"mlflow.span{side.title()}s")
    if key not in attributes:
        value = attributes.get(key := f"{side}.value")
        if attributes.get(f"{side}.mime_type") == "application/json":
            value = _decoded(value)
    return "" if value is None and key in attributes else value


def _chat(attributes: Attributes, side: str, raw: Any) -> Any:
    """The convention's own messages, else the raw value."""
    if (own := _decoded(attributes.get(f"gen_ai.{side}.messages"))) is not None:
        system = _decoded(attributes.get("gen_ai.system_instructions"))
        if side == "input" and system and isinstance(own, list):
            return [{"role": "system", "content": system}, *own]
        return own
    entries = [_under(one, "message.") for one in _listed(attributes, f"llm.{side}_messages.")]
    # An SDK keeps 128 attributes of a span, so a long chat loses some of the flattened ones.
    is_whole = all("role" in entry for entry in entries) and len(entries) >= len(messages_in(raw))
    if entries and (is_whole or not messages_in(raw)):
        return [*map(_message, entries)]
    return raw


def _message(entry: Attributes) -> dict[str, Any]:
    """OpenInference's flattened message in OpenAI's form."""
    parts = [_under(one, "message_content.") for one in _listed(entry, "contents.")]
    content = [
        {"type": "image_url", "image_url": {"url": part["image.image.url"]}}
        if "image.image.url" in part
        else part
        for part in parts
        if part.get("type") != "tool_use"  # it is among the calls too
    ]
    calls = [
        {
            "id": call.get("tool_call.id"),
            "name": call.get("tool_call.function.name"),
            "arguments": call.get("tool_call.function.arguments", {}),
        }
        for call in _listed(entry, "tool_calls.")
    ]
    if name := entry.get("function_call_name"):
        calls.append({"name": name, "arguments": entry.get("function_call_arguments_json", {})})
    message = {k: v for k, v in entry.items() if k in ("role", "name", "tool_call_id")}
    message["content"] = content or entry.get("content")
    return message | ({"tool_calls": calls} if calls else {})


def _documents(attributes: Attributes) -> Any:
    documents = [_under(one, "document.") for one in _listed(attributes, "retrieval.documents.")]
    for document in documents:
        if isinstance(document.get("metadata"), str):
            document["metadata"] = parsed(document["metadata"])
    return documents or _decoded(attributes.get("gen_ai.retrieval.documents"))


def _under(attributes: Attributes, prefix: str) -> Attributes:
    return {k.removeprefix(prefix): v for k, v in attributes.items() if k.startswith(prefix)}


def _listed(attributes: Attributes, prefix: str) -> list[Attributes]:
    """The list that is flattened as PREFIX.0.KEY, PREFIX.1.KEY and so on."""
    entries: dict[int, Attributes] = defaultdict(dict)
    for key, value in _under(attributes, prefix).items():
        place, _, rest = key.partition(".")
        if place.isdecimal():
            entries[int(place)][rest] = value
    return [entries[place] for place in sorted(entries)]


def hex_id(written: str | None) -> str | None:
    """OTLP writes ids in hex, and protobuf's own JSON in base64."""
    if not written or re.fullmatch(r"(?:[0-9a-fA-F]{16}){1,2}", written):
        return written.lower() if written else None
    return base64.b64decode(written, validate=True).hex()


def key_values(pairs: list[dict[str, Any]] | None) -> Attributes:
    """Protobuf's list of keys and typed values, as plain values."""
    return {pair["key"]: _any_value(pair.get("value") or {}) for pair in pairs or ()}


def _any_value(typed: dict[str, Any]) -> Any:
    for type_, value in typed.items():
        if type_.startswith("kvlist"):
            return key_values(value.get("values"))
        if type_.startswith("array"):
            return [*map(_any_value, value.get("values") or ())]
        return int(value) if type_.startswith("int") else value
    return None


def error_of(status: dict[str, Any] | None) -> str | None:
    """The message of a span's status, if that is an error."""
    if status and cell_text(status.get("code")).upper() in ("2", "ERROR", "STATUS_CODE_ERROR"):
        return cell_text(status.get("message")) or "error"
    return None
