"""The parts of a message, in any provider's form: text, tool calls and their results."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from judgekit.data import limits
from judgekit.data.formats.cells import cell_text
from judgekit.data.traces.attachments import Attachments
from judgekit.data.traces.keys import PUT_IT, NotAChatError, check_keys, unread_keys
from judgekit.data.traces.values import first, parsed, readable
from judgekit.schema.errors import name_some

TEXT_KEYS = ("content", "text", "value", "page_content")
CALL_KEYS = (
    *("tool_calls", "toolCalls", "function_call", "invalid_tool_calls"),
    *("functionCall", "tools_called", "toolsCalled", "toolInvocations"),
)
FAILURE_KEYS = ("error", "errorText", "is_error", "isError")

# Matched against a part's type, or where it has none (Gemini, Bedrock) its key, without _ and -.
_CALL = re.compile(r".*(?:call|tooluse)|executablecode|program|toolinvocation|dynamictool")
_RESULT = re.compile(
    r".*(?:call|search|program)output|.*(?:tool|function|call|execution)(?:result|response)"
    r"|toolerror"
)
_UNSAID = re.compile(
    r"(?:redacted|incomplete)?(?:thinking|reasoning|thought)(?:text|content|file)?"
    r"|stepstart|stepfinish|cachepoint|compaction|fallback|mcptoollisting|tool(?:addition|removal)"
)
_PROSE = re.compile(r"(?:input|output|incomplete)?text(?:plain)?|refusal")
_SHOWN_WHOLE = re.compile(
    r"(?:input)?(?:document|file)|searchresult|source(?:url|document)?|json|data|containerupload"
    r"|toolreference|(?:mcp|tool)approval(?:request|response)|currenttimereminder"
)
# A provider's own tools have no name but their type.
_BUILT_IN = re.compile(
    r"(?:web|file|tool|google|x)_search|computer|code_(?:interpreter|execution)|(?:local_)?shell"
    r"|image_generation|apply_patch|url_context|program"
)
# The Vercel AI SDK's `tool-NAME`.
_NAMED_TOOL = re.compile(r"tool-(?!(?:call|result|error|invocation|approval-re\w+)$)(.+)")
_ID_KEYS = ("call_id", "tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "id")
_NAME_KEYS = ("name", "toolName", "tool_name", "tool", "function")
_NESTED_KEYS = ("function", "custom", "toolInvocation", "tool_call", "toolCall", "tool_use", "tool")
_ARGUMENT_KEYS = (
    *("arguments", "args", "input", "parameters", "input_parameters", "inputParameters"),
    *("tool_input", "rawInput", "server_tool_call", "partial_json"),
)
_OUTCOME_KEYS = ("output", "response", "result")
# Where and how a tool ran. Inspect repeats a `parse_error` in the result.
_ABOUT_A_TOOL = (
    *("caller", "namespace", "server_label", "server_name", "toolset_name", "tool_type", "context"),
    *("execution", "view", "parse_error", "title", "description", "approval", "requestor"),
    *("acknowledged_safety_checks", "scheduling", "outcome", "partial_json", "rawInput"),
)
_ABOUT_AN_ATTACHMENT = re.compile(
    r"(?i)(?:input_|inline_?)?(?:image|audio|video|file|document|media|mime|data|base64).*"
    r"|ur[il]|path|bytes|detail|title|source_type"
)
_WRAPPERS = ("guardContent", "citationsContent")  # Bedrock's, around text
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
    own_turn: bool = False
    """For a result that was logged inside its call, and is shown as the tool's turn."""


def joined(parts: list[Part]) -> str:
    return "\n".join(part.text for part in parts if part.text is not None)


def read_content(content: Any, attachments: Attachments) -> list[Part]:
    """What a speaker said and did. Thinking is left out, and an unknown part is refused."""
    blocks = content if isinstance(content, list) else [content]
    return [part for block in blocks for part in read_block(block, attachments)]


def read_data(content: Any, attachments: Attachments) -> list[Part]:
    """What a tool returned, which may be any value: one that is no known part is shown whole."""
    if not isinstance(content, list):
        return [Part(attachments.in_part(content) or _shown(content, attachments))]
    parts = []
    for block in content:
        kind = type_and_body(block)[0] if isinstance(block, dict) else None
        if kind in ("result", "unsaid"):
            parts += read_block(block, attachments)
        else:
            parts.append(Part(_datum(block, attachments)))
    return parts


def read_block(block: Any, attachments: Attachments) -> list[Part]:
    if isinstance(block, list):
        return read_content(block, attachments)
    if not isinstance(block, dict):
        return [Part(readable(block))]
    kind, body = type_and_body(block)
    if marker := attachments.in_part(block):
        if kind == "call":  # OpenAI's tool that draws
            return [Part(None, "call", _tool_name(block), "{}"), Part(marker)]
        about = [key for key in block if _ABOUT_AN_ATTACHMENT.fullmatch(key)]
        encoded = ["content"] if block.get("type") == "blob" else []
        check_keys(block, [*about, *encoded, "modality"], " beside an attachment")
        return [Part(marker)]
    if kind is None:
        return _said(block, attachments)
    beside = []
    if body is not block:
        others = {key: value for key, value in block.items() if value is not body}
        beside = read_block(others, attachments) if unread_keys(others, ()) else []
        block = {k: v for k, v in block.items() if v is not None and k not in _SIGNATURES}
        block = {k: v for k, v in block.items() if v is body} if beside else block
    if kind == "call":
        return beside + _call(block, body, attachments)
    return beside + ([_result(block, body, attachments)] if kind == "result" else [])


def _said(block: dict[str, Any], attachments: Attachments) -> list[Part]:
    """A part that is neither a call nor a result."""
    filled = [key for key, value in block.items() if value is not None]
    type_ = cell_text(block.get("type"))
    if type_ == "non_standard":  # LangChain's wrapper for a provider's own part
        check_keys(block, ["value"], " in a part")
        return read_block(block.get("value"), attachments)
    if not type_ and (
        wrapper := next((key for key in _WRAPPERS if isinstance(block.get(key), dict)), None)
    ):
        check_keys(block, [wrapper], " in a part")
        return read_content(first(block[wrapper], TEXT_KEYS) or block[wrapper], attachments)
    said = next((key for key in (*TEXT_KEYS, "refusal") if isinstance(block.get(key), str)), None)
    names = [_plain(name) for name in ([type_] if type_ else filled)]
    if type_.startswith("data-") or any(map(_SHOWN_WHOLE.fullmatch, names)):
        if hidden := sorted(tools_within(block)):
            raise NotAChatError(f'has a call of "{hidden[0]}" in a part that is not read', PUT_IT)
        is_plain = said and not unread_keys(block, [said, "title"])
        if not type_:
            check_keys(block, [key for key in filled if _SHOWN_WHOLE.fullmatch(_plain(key))])
        return [Part(block_text(block, attachments) if is_plain else _shown(block, attachments))]
    if type_ and not _PROSE.fullmatch(names[0]):
        raise NotAChatError(f'has a part of the type "{type_}", which is not read', PUT_IT)
    if said is None and isinstance(block.get("text"), dict):  # OpenAI's Assistants
        check_keys(block, ["text"], " in a part")
        return read_block(block["text"], attachments)
    if said is None and not type_ and {*filled} - {*_SIGNATURES}:
        raise NotAChatError(f"has a part with no text (its keys: {name_some(filled, 8)})", PUT_IT)
    check_keys(block, [said or "", "title"], " in a part")
    return [Part(block_text(block, attachments))] if said else []


def read_calls(calls: Any, attachments: Attachments) -> list[Part]:
    """What is known to be tool calls: one or a list, perhaps spelt out, perhaps only names."""
    found = parsed(calls) if isinstance(calls, str) else calls
    parts = []
    for call in found if isinstance(found, list) else [found or calls] if calls else []:
        if isinstance(call, dict):
            parts += _call(call, type_and_body(call)[1], attachments)
        else:
            is_name = isinstance(call, str) and not re.search(r"""[(){}<>\[\]'"\n]""", call)
            parts.append(
                Part(
                    cell_text(call),
                    "call",
                    call if is_name else "",
                    "" if is_name else cell_text(call),
                )
            )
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
    """Whether it is a "call", a "result" or "unsaid", and the object that holds its entries."""
    named = {key: value for key, value in block.items() if isinstance(value, dict)}
    if isinstance(type_ := block.get("type"), str):
        if _NAMED_TOOL.fullmatch(type_):
            return "call", block
        named = {} if type_.startswith("data-") else {type_: block}
    for name, body in named.items():
        for kind, pattern in (("unsaid", _UNSAID), ("call", _CALL), ("result", _RESULT)):
            if pattern.fullmatch(_plain(name)):
                return kind, body
    return "unsaid" if block.get("thought") is True else None, block


def tools_within(value: Any, depth: int = 0) -> set[str]:
    """The tools that are called anywhere in a value that is not read as messages."""
    if not isinstance(value, list | dict) or depth > limits.NESTING:
        return set()
    found = {name for call in _calls_at(value) if (name := _tool_name(_flat(call)))}
    inner = value.values() if isinstance(value, dict) else value
    return found.union(*(tools_within(one, depth + 1) for one in inner))


def _calls_at(value: list[Any] | dict[str, Any]) -> Iterator[dict[str, Any]]:
    if isinstance(value, list):
        return
    kind, body = type_and_body(value)
    if kind == "call" or value.keys() & {"tool_input", "toolName"}:
        yield body
    for key in CALL_KEYS:
        for call in held if isinstance(held := value.get(key), list) else [held]:
            yield call if isinstance(call, dict) else {"name": call}


def _plain(name: object) -> str:
    return str(name).replace("_", "").replace("-", "").lower()


def _without(value: Any, keys: tuple[str, ...]) -> Any:
    return {k: v for k, v in value.items() if k not in keys} if isinstance(value, dict) else value


def _shown(value: Any, attachments: Attachments) -> str:
    return readable(attachments.within(value))


def _is_prose(block: Any) -> bool:
    if not (isinstance(block, dict) and isinstance(block.get("text"), str)):
        return False
    if "type" not in block:
        return len(block) == 1
    return bool(_PROSE.fullmatch(_plain(block["type"]))) and not unread_keys(block, ["text"])


def _datum(block: Any, attachments: Attachments) -> str:
    return attachments.in_part(block) or _shown(
        block["text"] if _is_prose(block) else block, attachments
    )


def _first_key(entries: dict[str, Any], keys: tuple[str, ...]) -> str:
    return next((key for key in keys if entries.get(key) is not None), "")


def _flat(call: dict[str, Any]) -> dict[str, Any]:
    """A call's entries, with those that its provider nests a level or two down."""
    for key in _NESTED_KEYS:
        if isinstance(call.get(key), dict):
            inner = _flat(call[key])
            rivals = inner.keys() & {*_ARGUMENT_KEYS, *_OUTCOME_KEYS}
            outer = {k: v for k, v in call.items() if k != key and v != inner.get(k)}
            return {f"outer_{k}" if k in rivals else k: v for k, v in outer.items()} | inner
    return call


def _tool_name(call: dict[str, Any]) -> str:
    """Empty where it is not known, so that no check takes it for another tool."""
    type_ = cell_text(call.get("type"))
    if named := _NAMED_TOOL.fullmatch(type_):
        return named[1]
    if (name := first(call, _NAME_KEYS)) is not None:
        return name if isinstance(name, str) else ""
    if "code" in call and not type_:
        return "code_execution"
    return own if _BUILT_IN.fullmatch(own := type_.removesuffix("_call")) else ""


def _call(block: dict[str, Any], body: dict[str, Any], attachments: Attachments) -> list[Part]:
    call = _flat(body)
    name, call_id = _tool_name(call), cell_text(first(call, _ID_KEYS))
    given, answered = _first_key(call, _ARGUMENT_KEYS), _first_key(call, _OUTCOME_KEYS)
    read = (*_ID_KEYS, _first_key(call, _NAME_KEYS), "type", given, answered, *FAILURE_KEYS)
    is_from_ui = "toolCallId" in call and "state" in call  # the Vercel AI SDK's
    if given or is_from_ui:
        check_keys(call, (*read, *_ABOUT_A_TOOL), " in a tool call")
        arguments = call.get(given, {})
    else:  # as with a provider's own tools, they lie at the top
        arguments = {key: value for key, value in call.items() if key not in read and value}
    if isinstance(arguments, str) and (spelt_out := parsed(arguments)) is not None:
        arguments = spelt_out
    text = _shown({"name": name, "arguments": arguments} if is_from_ui else block, attachments)
    parts = [Part(text, "call", name, _shown(arguments, attachments), call_id)]
    if answered or call.get("error") or (is_from_ui and has_failed(call)):
        detail = with_failure(_shown(call.get(answered), attachments), call)
        shown = detail if is_from_ui else None
        parts.append(Part(shown, "result", name, detail, call_id, has_failed(call), is_from_ui))
    return parts


def _result(block: dict[str, Any], body: dict[str, Any], attachments: Attachments) -> Part:
    key = _first_key(body, ("content", *_OUTCOME_KEYS, "server_tool_call_response"))
    outcome, failed = body.get(key), has_failed(body)
    if key or body.get("error"):
        read = (key, *_NAME_KEYS, *FAILURE_KEYS, *_ABOUT_A_TOOL, "parts")
        repeated = ("input", "args") if "toolCallId" in body else ()  # Vercel's, from the call
        check_keys(body, (*read, *repeated), " in a tool's result")
    else:
        outcome = _without(body, (*_ID_KEYS, "type", "is_error")) or ""
    if "toolCallId" in body and isinstance(outcome, dict) and "type" in outcome:
        # The Vercel AI SDK wraps it, and tells of a failure there.
        failed |= str(outcome["type"]).startswith(("error-", "execution-denied"))
        outcome = outcome["value"] if outcome.keys() == {"type", "value"} else outcome
    if isinstance(outcome, list):  # each hit of Anthropic's web search has kilobytes of cipher
        outcome = [_without(one, ("encrypted_content",)) for one in outcome]
    blocks = outcome if isinstance(outcome, list) else [outcome]
    if more := body.get("parts"):  # where Gemini puts a tool's images
        blocks = [*blocks, *(more if isinstance(more, list) else [more])]
    has_markers = any(attachments.in_part(one) for one in blocks)
    detail = _shown(outcome, attachments)
    is_text = isinstance(outcome, list) or (isinstance(outcome, dict) and "type" in outcome)
    if has_markers or more or (is_text and blocks and all(map(_is_prose, blocks))):
        detail = "\n".join(_datum(one, attachments) for one in blocks)
    detail = with_failure(detail, body)
    is_bare = has_markers or body.get("error") or (body is block and "output" in body)
    return Part(
        detail if is_bare else block_text(block, attachments),
        "result",
        cell_text(first(body, _NAME_KEYS)),
        detail,
        cell_text(first(body, _ID_KEYS)),
        failed,
    )


def has_failed(result: dict[str, Any]) -> bool:
    return (
        any(result.get(key) for key in (*FAILURE_KEYS, "exit_code", "exitCode", "return_code"))
        or False in (result.get("success"), result.get("ok"))
        or result.get("status") in ("error", "failed")
        or result.get("outcome") in ("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED")
        or result.get("state") in ("error", "output-error", "output-denied")
    )


def with_failure(text: str, result: dict[str, Any]) -> str:
    """A result's text, and the message of its error where that is kept apart, as Inspect does."""
    error = first(result, ("error", "errorText"))
    if isinstance(error, dict) and error.get("message") and not unread_keys(error, ["message"]):
        error = error["message"]
    if result.get("state") == "output-denied":
        error = f"denied: {cell_text(result.get('approval'))}".removesuffix(": ")
    message = readable(error) if error and error is not True else ""
    return text if message in text else "\n".join(filter(None, [text, message]))
