"""A chat as turns, from the forms of OpenAI (chat, Responses), Anthropic, Gemini and LangChain."""

import re
from typing import Any, NamedTuple

from judgekit.data.formats.cells import cell_text
from judgekit.data.traces.attachments import Attachments
from judgekit.data.traces.parts import (
    TEXT_KEYS,
    Part,
    has_failed,
    joined,
    read_block,
    read_calls,
    read_content,
    type_and_body,
)
from judgekit.data.traces.values import first
from judgekit.schema.errors import name_some
from judgekit.schema.text_digest import ChatEnd

ROLES = {
    **dict.fromkeys(("assistant", "gpt", "ai", "model", "bot", "chatbot", "agent"), "assistant"),
    **dict.fromkeys(("user", "human", "customer"), "user"),
    **dict.fromkeys(("tool", "function", "observation", "ipython"), "tool"),
    **dict.fromkeys(("system", "developer"), "system"),
    "function_call": "assistant",  # ShareGPT's, whose text is the call
}
_SPEAKER_KEYS = ("role", "from", "speaker")
_CALL_KEYS = ("tool_calls", "toolCalls", "function_call", "invalid_tool_calls")
_CONTENT_KEYS = (*TEXT_KEYS, *_CALL_KEYS, "refusal", "audio")
_UNREAD_CONTENT = re.compile(
    r"(?i)message|body|output|answer|response|reply|utterance|actions?|blocks|.*(?:tool|call).*"
)
_LANGCHAIN_CLASS = re.compile(r"(human|ai|system|tool|function|chat)(?:message(?:chunk)?)?")
# Items of the Responses form in which nobody says or does anything.
_BOOKKEEPING = re.compile(
    r"compaction.*|mcp_list_tools|additional_tools|configuration_update|reasoning_deadline"
)
_GEMINI_PARTS = {"text", "inlineData", "inline_data", "fileData", "file_data"}
_EVENTS = ("mcp_approval_request", "mcp_approval_response", "current_time_reminder")
_MODEL_KEYS = ("model", "model_name", "modelVersion", "modelId")
_SYSTEM_KEYS = ("system", "systemInstruction", "system_instruction", "instructions")


class NotAChatError(ValueError):
    """Says what was found instead."""


class Turn(NamedTuple):
    speaker: str
    """As the chat spells it."""
    parts: list[Part]

    @property
    def role(self) -> str | None:
        return ROLES.get(self.speaker)

    @property
    def text(self) -> str:
        return joined(self.parts)


def read_chat(chat: Any, attachments: Attachments) -> list[Turn]:
    """A chat from a list of messages, or from a request or an agent's state that holds one."""
    if isinstance(chat, list) and len(chat) == 1 and _is_batch(chat[0]):
        chat = chat[0]
    messages = _unwrapped(chat) if isinstance(chat, dict) else chat
    if not messages or not isinstance(messages, list):
        raise NotAChatError("it holds no list of messages")
    turns: list[Turn] = []
    for place, entry in enumerate(messages, start=1):
        if message := as_message(entry):
            turns.append(_turn(message, attachments))
        elif not (isinstance(entry, dict) and _add_item(entry, turns, attachments)):
            keys = f" (its keys: {name_some(entry, 8)})" if isinstance(entry, dict) else ""
            raise NotAChatError(f"message {place} has no role and content{keys}")
    return turns


def logged_model(chat: Any) -> str:
    """The model that a logged request names, or else the last reply in a list of messages."""
    entry = chat[-1] if isinstance(chat, list) and chat else chat
    for holder in (entry, entry.get("response_metadata")) if isinstance(entry, dict) else ():
        if isinstance(holder, dict) and isinstance(name := first(holder, _MODEL_KEYS), str):
            return name
    return ""


def as_message(entry: Any) -> dict[str, Any] | None:
    """The entry with its speaker under "role", if it is a message."""
    if isinstance(entry, list | tuple) and len(entry) == 2 and cell_text(entry[0]) in ROLES:
        return {"role": entry[0], "content": entry[1]}
    if not isinstance(entry, dict):
        return None
    if speakers := [entry[key] for key in _SPEAKER_KEYS if key in entry]:
        speaker = cell_text(speakers[0]).lower()
        has_parts = isinstance(entry.get("parts"), list) and speaker in (*ROLES, "")
        if has_parts or entry.keys() & {*_CONTENT_KEYS}:
            return entry | {"role": speaker or ("user" if has_parts else "")}
        return None
    if isinstance(parts := entry.get("parts"), list) and parts:  # Gemini's role defaults to user
        is_gemini = isinstance(parts[0], dict) and parts[0].keys() & _GEMINI_PARTS
        return entry | {"role": "user"} if is_gemini else None
    return _from_langchain(entry)


def _from_langchain(entry: dict[str, Any]) -> dict[str, Any] | None:
    """A LangChain message, as `model_dump`, `messages_to_dict` or `dumpd` writes it."""
    name, body = entry.get("type"), first(entry, ("data", "kwargs")) or entry
    if name == "constructor" and isinstance(entry.get("id"), list) and entry["id"]:
        name = entry["id"][-1]
    known = _LANGCHAIN_CLASS.fullmatch(str(name).lower())
    if not (known and isinstance(body, dict) and body.keys() & {"content", "tool_calls"}):
        return None
    own = body.get("additional_kwargs")
    has_calls = body.get("tool_calls") or body.get("invalid_tool_calls")
    names = ("refusal", "audio") if has_calls else ("refusal", "audio", *_CALL_KEYS)
    lifted = {key: own[key] for key in names if own.get(key)} if isinstance(own, dict) else {}
    return body | lifted | {"role": cell_text(body.get("role") or known[1]).lower()}


def _is_batch(entry: Any) -> bool:
    """LangSmith logs a chat model's input as a list of chats."""
    return isinstance(entry, list) and as_message(entry) is None


def _unwrapped(holder: dict[str, Any]) -> list[Any]:
    if as_message(holder):
        return [holder]
    messages: list[Any] = []
    for key in ("messages", "contents", "input", "output"):
        held = holder.get(key)
        if isinstance(held, str) and key in ("input", "output"):
            held = [{"role": "user" if key == "input" else "assistant", "content": held}]
        messages += held if isinstance(held, list) else []
    for key, inner in (("choices", "message"), ("candidates", "content")):
        if (replies := holder.get(key)) and isinstance(replies, list):
            messages += [one.get(inner) if isinstance(one, dict) else one for one in replies[:1]]
    if not messages:
        raise NotAChatError(f"it holds no messages (its keys: {name_some(holder, 8)})")
    if system := first(holder, _SYSTEM_KEYS):
        content = system.get("parts", system) if isinstance(system, dict) else system
        messages.insert(0, {"role": "system", "content": content})
    return messages


def _turn(message: dict[str, Any], attachments: Attachments) -> Turn:
    speaker = message["role"]
    parts: list[Part] = []
    for key in (*TEXT_KEYS, "parts", "refusal"):
        if key in message and (key in TEXT_KEYS or not parts):
            read = read_calls if speaker == "function_call" else read_content
            parts += said if joined(said := read(message[key], attachments)) else []
    if isinstance(message.get("images"), list):  # Ollama's
        parts += [
            Part(attachments.in_part(image) or attachments.named("image", cell_text(image)))
            for image in message["images"]
        ]
    if isinstance(message.get("audio"), dict):
        parts.append(Part(attachments.named("audio", cell_text(message["audio"]))))
    for key in _CALL_KEYS:
        parts += read_calls(message.get(key), attachments)
    if ROLES.get(speaker) == "tool" and not any(part.kind == "result" for part in parts):
        tool = cell_text(first(message, ("name", "tool_name")))
        call_id = cell_text(first(message, ("tool_call_id", "toolCallId")))
        parts = [Part(joined(parts), "result", tool, joined(parts), call_id, has_failed(message))]
    for key, value in () if parts else message.items():
        if value and _UNREAD_CONTENT.fullmatch(str(key)):
            raise NotAChatError(f'a message has no content, but has "{key}", which is not read')
    return Turn(speaker, parts)


def _add_item(item: dict[str, Any], turns: list[Turn], attachments: Attachments) -> bool:
    """Add a tool call or result of the Responses form. Returns False for anything else."""
    kind, name = type_and_body(item)[0], str(item.get("type"))
    if kind == "thinking" or _BOOKKEEPING.fullmatch(name):
        return True
    if kind is None and name not in _EVENTS:
        return False
    parts = read_block(item, attachments)
    if kind != "call":
        turns.append(Turn("tool" if kind else "system", parts))
    elif turns and turns[-1].role == "assistant":
        turns[-1].parts.extend(parts)
    else:
        turns.append(Turn("assistant", parts))
    return True


def last_reply(turns: list[Turn]) -> int:
    """The place of the assistant's last turn. After it may come a user's thanks, or results."""
    for place, turn in reversed(list(enumerate(turns))):
        if turn.role is None:
            raise NotAChatError(f'it is not known whether "{turn.speaker}" is the assistant')
        if turn.role == "assistant":
            return place
    raise NotAChatError("it has no message from the assistant")


def chat_end(turns: list[Turn], reply: int) -> ChatEnd:
    """How far a chat got. Some providers send a tool's result as the user's turn."""

    def is_asked(turn: Turn) -> bool:
        return turn.role == "user" and not any(part.kind == "result" for part in turn.parts)

    rest = [turn for turn in turns[reply + 1 :] if turn.role != "system"]
    waiting = any(map(is_asked, rest))
    return ChatEnd(sum(map(is_asked, turns[:reply])), waiting, bool(rest) and not waiting)
