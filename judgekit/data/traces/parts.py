"""The parts of a message, in any provider's form: text, tool calls and their results."""

import re
from typing import Any, Literal, NamedTuple

from judgekit.data.formats.cells import cell_text
from judgekit.data.traces.attachments import Attachments
from judgekit.data.traces.values import first, parsed, readable

TEXT_KEYS = ("content", "text", "value", "page_content")

# Matched against a part's type, or where it has none (Gemini, Bedrock) its key, without _ and -.
_CALL = re.compile(r".*(?:call|tooluse)|executablecode|program")
_RESULT = re.compile(
    r".*(?:call|search|program)output|.*(?:tool|function|call|execution)(?:result|response)"
)
_THINKING = re.compile(r"(?:redacted)?(?:thinking|reasoning|thought)(?:text|content)?")
_ID_KEYS = ("call_id", "tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "id")
_NAME_KEYS = ("name", "toolName", "tool_name", "tool")
_ARGUMENT_KEYS = ("arguments", "args", "input", "parameters", "input_parameters")
_OUTCOME_KEYS = ("content", "output", "response", "result")
_PROSE = ("text", "input_text", "output_text")
_SIGNATURES = ("thoughtSignature", "thought_signature")


class Part(NamedTuple):
    text: str | None
    """As a transcript shows it, unless another part's text has it already.

    Anchors' checksums and cache keys rest on this, byte for byte.
    """
    kind: Literal["text", "call", "result"] = "text"
    tool: str = ""
    detail: str = ""
    """A call's arguments, or what a result says."""
    call_id: str = ""
    failed: bool = False


def joined(parts: list[Part]) -> str:
    return "\n".join(part.text for part in parts if part.text is not None)


def read_content(content: Any, attachments: Attachments) -> list[Part]:
    """Thinking is left out: it is no part of what was said."""
    if not isinstance(content, list):
        return [Part(attachments.in_part(content) or _shown(content, attachments))]
    return [part for block in content for part in read_block(block, attachments)]


def read_block(block: Any, attachments: Attachments) -> list[Part]:
    if not isinstance(block, dict):
        return [Part(readable(block))]
    if marker := attachments.in_part(block):
        return [Part(marker)]
    kind, body = type_and_body(block)
    if kind == "thinking":
        return []
    if body is not block:
        block = {k: v for k, v in block.items() if v is not None and k not in _SIGNATURES}
    if kind == "call":
        return _call(block, body, attachments)
    if kind == "result":
        return [_result(block, body, attachments)]
    return [Part(block_text(block, attachments))]


def read_calls(calls: Any, attachments: Attachments) -> list[Part]:
    """What is known to be tool calls: one or a list, perhaps spelt out, perhaps only names."""
    found = parsed(calls) if isinstance(calls, str) else calls
    parts = []
    for call in found if isinstance(found, list) else [found or calls] if calls else []:
        if isinstance(call, dict):
            parts += _call(call, type_and_body(call)[1], attachments)
        else:
            parts.append(Part(cell_text(call), "call", cell_text(call)))
    if isinstance(calls, str) and parts:  # what was spelt out is shown as it was, once
        return [
            parts[0]._replace(text=readable(calls)),
            *(p._replace(text=None) for p in parts[1:]),
        ]
    return parts


def block_text(block: dict[str, Any], attachments: Attachments) -> str:
    """A block's title and text, or else the whole of it as JSON."""
    keys = (*TEXT_KEYS, "refusal")
    texts = [readable(block[key]) for key in keys if isinstance(block.get(key), str)]
    title = [block["title"]] if isinstance(block.get("title"), str) else []
    return "\n".join([*title, texts[0]]) if texts else _shown(block, attachments)


def type_and_body(block: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
    """Whether it is a "call", a "result" or "thinking", and the object that holds its entries."""
    if block.get("thought") is True:
        return "thinking", block
    named = {key: value for key, value in block.items() if isinstance(value, dict)}
    if isinstance(block.get("type"), str):
        named = {block["type"]: block}
    for name, body in named.items():
        plain = re.sub("[_-]", "", str(name).lower())
        for kind, pattern in (("thinking", _THINKING), ("call", _CALL), ("result", _RESULT)):
            if pattern.fullmatch(plain):
                return kind, body
    return None, block


def _without(value: Any, keys: tuple[str, ...]) -> Any:
    return {k: v for k, v in value.items() if k not in keys} if isinstance(value, dict) else value


def _shown(value: Any, attachments: Attachments) -> str:
    return readable(attachments.within(value))


def _call(block: dict[str, Any], body: dict[str, Any], attachments: Attachments) -> list[Part]:
    nested = first(body, ("function", "custom"))
    call = body | nested if isinstance(nested, dict) else body
    # A provider's own tools have no name but their type, and their arguments lie at the top.
    built_in = "code_execution" if "code" in call and "type" not in call else call.get("type", "")
    name = cell_text(first(call, _NAME_KEYS) or (nested if isinstance(nested, str) else built_in))
    name = name if first(call, _NAME_KEYS) else name.removesuffix("_call")
    arguments, outcome = first(call, _ARGUMENT_KEYS), first(call, ("output", "error"))
    if arguments is None:
        known = (*_ID_KEYS, *_NAME_KEYS, "type", "function", "output", "error")
        arguments = {key: value for key, value in call.items() if key not in known and value}
    elif isinstance(arguments, str) and (spelt_out := parsed(arguments)) is not None:
        arguments = spelt_out
    call_id, detail = cell_text(first(call, _ID_KEYS)), _shown(arguments, attachments)
    parts = [Part(block_text(block, attachments), "call", name, detail, call_id)]
    if outcome is not None:
        detail = _shown(outcome, attachments)
        parts.append(Part(None, "result", name, detail, call_id, failed=bool(call.get("error"))))
    return parts


def _result(block: dict[str, Any], body: dict[str, Any], attachments: Attachments) -> Part:
    outcome = first(body, _OUTCOME_KEYS)
    if outcome is None:
        outcome = _without(body, (*_ID_KEYS, "type", "is_error")) or ""
    if isinstance(outcome, list):  # each hit of Anthropic's web search has kilobytes of cipher
        outcome = [_without(one, ("encrypted_content",)) for one in outcome]
    blocks = outcome if isinstance(outcome, list) else [outcome]
    if isinstance(body.get("parts"), list):  # where Gemini puts a tool's images
        blocks = [*blocks, *body["parts"]]
    markers = [attachments.in_part(one) for one in blocks]
    is_prose = [
        isinstance(one, dict) and "text" in one and one.get("type") in _PROSE for one in blocks
    ]
    detail = _shown(outcome, attachments)
    if any(markers) or (blocks and all(is_prose)):
        detail = "\n".join(
            marker or (readable(one["text"]) if prose else _shown(one, attachments))
            for one, marker, prose in zip(blocks, markers, is_prose, strict=True)
        )
    is_bare = any(markers) or (body is block and "output" in body)
    return Part(
        detail if is_bare else block_text(block, attachments),
        "result",
        cell_text(first(body, _NAME_KEYS)),
        detail,
        cell_text(first(body, _ID_KEYS)),
        has_failed(body),
    )


def has_failed(result: dict[str, Any]) -> bool:
    return result.get("is_error") is True or result.get("status") in ("error", "failed")
