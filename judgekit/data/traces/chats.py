"""A chat as turns, from the forms that providers and frameworks log."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple

from judgekit.data.formats.cells import cell_text
from judgekit.data.traces.attachments import Attachments
from judgekit.data.traces.keys import PUT_IT, NotAChatError, check_keys
from judgekit.data.traces.parts import (
    CALL_KEYS,
    FAILURE_KEYS,
    TEXT_KEYS,
    Part,
    has_failed,
    joined,
    read_block,
    read_calls,
    read_content,
    read_data,
    tools_within,
    type_and_body,
    with_failure,
)
from judgekit.data.traces.values import first, parsed
from judgekit.schema.errors import name_some
from judgekit.schema.text_digest import ChatEnd
from judgekit.schema.thinking import without_thinking

_CALLERS = ("function_call", "tool_call")  # speakers whose text is the call, as in ShareGPT
ROLES = {
    **dict.fromkeys(("assistant", "gpt", "ai", "model", "bot", "chatbot", "agent"), "assistant"),
    **dict.fromkeys(("user", "human", "customer"), "user"),
    **dict.fromkeys(("tool", "function", "observation", "ipython"), "tool"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool_response", "tool_result", "function_response"), "tool"),
    **dict.fromkeys(_CALLERS, "assistant"),
}
_SPEAKER_KEYS = ("role", "from", "speaker")
_NAME_KEYS = ("name", "author", "sender", "agent", "username", "speaker", "from")
_LONGEST_NAME = 60
_CONTENT_KEYS = (*TEXT_KEYS, *CALL_KEYS, "refusal", "audio")
_READ_KEYS = {*_CONTENT_KEYS, "role", "parts", "images", "experimental_attachments"}
_TOOL_KEYS = ("name", "tool_name", "toolName", "function")
_NO_PERSON = re.compile(r".*(?:tool|function|(?<![a-z])(?:call|action)s?(?![a-z])).*")
_LANGCHAIN_CLASS = re.compile(r"(human|ai|system|tool|function|chat)(?:message(?:chunk)?)?")
# Items of the Responses form in which nobody says or does anything.
_BOOKKEEPING = re.compile(
    r"compaction.*|mcp_list_tools|additional_tools|configuration_update|reasoning_deadline"
)
_GEMINI_PARTS = {"text", "inlineData", "inline_data", "fileData", "file_data"}
_EVENTS = ("mcp_approval_request", "mcp_approval_response", "current_time_reminder")
_MODEL_KEYS = ("model", "model_name", "modelVersion", "modelId")
_SYSTEM_KEYS = (
    *("system", "systemInstruction", "system_instruction", "system_instructions", "instructions"),
)
_LIST_KEYS = ("request", "messages", "contents", "input", "output", "message", "response")
REPLY_KEYS = {"choices": "message", "candidates": "content"}


_TITLE_OF_CALL = re.compile(
    r"(?i)\b(?:used?|using|call(?:ed|ing)?) (?:tool|function)\W+([\w.-]*\w)\W*$"
)
_TITLE_OF_STEP = re.compile(
    r"(?i)\b(?:tools?|functions?|used|using|call(?:s|ed|ing)?)\b|[\U0001f6e0\U0001f527]"
)


class Turn(NamedTuple):
    speaker: str
    """As the chat spells it."""
    parts: list[Part]
    name: str = ""
    """Whose turn it is, where several speakers of the chat have this role."""

    def headed(self, speaker: str) -> str:
        return f"{speaker} ({self.name})" if self.name else speaker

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
        try:
            if message := as_message(entry):
                turns += _turns(message, attachments)
            elif not (isinstance(entry, dict) and _add_item(entry, turns, attachments)):
                keys = f" (its keys: {name_some(entry, 8)})" if isinstance(entry, dict) else ""
                raise NotAChatError(f"has no role and content{keys}")
        except NotAChatError as error:
            raise NotAChatError(f"message {place} {error.found}", error.fix) from None
    if isinstance(chat, dict) and not as_message(chat):
        # The rest of a request or a state is its settings. `tools` only says what may be called.
        rest = {k: v for k, v in chat.items() if not (k in _LIST_KEYS and isinstance(v, list))}
        parts = [part for turn in turns for part in turn.parts]
        check_no_other_calls(rest | {"tools": None}, parts, "it ")
    return _with_telling_names(turns)


def _with_telling_names(turns: list[Turn]) -> list[Turn]:
    """A name that tells nobody apart would only show the judge a model's or a customer's."""
    roles = [role for role, _ in {(turn.role, turn.name) for turn in turns if turn.name}]
    return [t._replace(name="") if t.name and roles.count(t.role) < 2 else t for t in turns]


def _name_of(message: dict[str, Any]) -> str:
    """On one line, and without what could end a turn's heading."""
    for key in _NAME_KEYS:
        name = message.get(key)
        name = name.get("name") if isinstance(name, dict) else name
        if name and isinstance(name, str) and name.lower() != message["role"]:
            return " ".join(re.sub(r"[():]", " ", name).split())[:_LONGEST_NAME]
    return ""


def is_chat(value: Any) -> bool:
    """Whether it has a message from a known speaker, and so is no other data, readable or not."""
    return bool(messages_in(value))


def messages_in(value: Any) -> list[Any]:
    """The messages of a list, a request, a response or a state. None for other data."""
    if isinstance(value, dict):
        try:
            value = _unwrapped(value)
        except NotAChatError:
            return []
    if isinstance(value, list) and len(value) == 1 and _is_batch(value[0]):
        value = value[0]
    return value if isinstance(value, list) and any(map(is_message, value)) else []


def is_message(entry: Any) -> bool:
    message = as_message(entry) if isinstance(entry, dict) else None
    return message is not None and message["role"] in ROLES


def is_one_message(value: Any) -> bool:
    """Whether it is a message, or a provider's response around one."""
    if not isinstance(value, dict):
        return False
    is_response = value.keys() & {*REPLY_KEYS} and not value.keys() & {*_LIST_KEYS}
    return is_message(value) or bool(is_response and is_chat(value))


def check_no_other_calls(unread: dict[str, Any], parts: list[Part], subject: str = "") -> None:
    """Refuse what is not read as messages, if it calls a tool that these parts do not."""
    for key, value in unread.items():
        if not (value and isinstance(value, list | dict)):
            continue
        if hidden := tools_within({key: value}) - {part.tool for part in parts}:
            raise NotAChatError(
                f'{subject}has a call of "{min(hidden)}" under "{key}", which is not read',
                'Put the call in the "tool_calls" of a message',
            )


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
        is_gemini = any(isinstance(part, dict) and part.keys() & _GEMINI_PARTS for part in parts)
        return entry | {"role": "user"} if is_gemini else None
    if isinstance(inner := entry.get("message"), dict) and "role" in inner:  # a choice or an event
        return as_message(_merged(entry, "message", inner))
    return _from_langchain(entry)


def _merged(outer: dict[str, Any], key: str, inner: dict[str, Any]) -> dict[str, Any]:
    """A message with the entries of its wrapper. Where both have a key, both values are kept."""
    own = {k: v for k, v in outer.items() if k != key and v and v != inner.get(k)}
    return {f"outer_{k}" if inner.get(k) and k in _READ_KEYS else k: v for k, v in own.items()} | {
        k: v for k, v in inner.items() if v or k not in own
    }


def _from_langchain(entry: dict[str, Any]) -> dict[str, Any] | None:
    """A LangChain message, as `model_dump`, `messages_to_dict` or `dumpd` writes it."""
    key = next((key for key in ("data", "kwargs") if isinstance(entry.get(key), dict)), None)
    name, body = entry.get("type"), _merged(entry, key, entry[key]) if key else entry
    if name == "constructor" and isinstance(entry.get("id"), list) and entry["id"]:
        name = entry["id"][-1]
    known = _LANGCHAIN_CLASS.fullmatch(str(name).lower())
    if not (known and body.keys() & {"content", "tool_calls"}):
        return None
    own = body.get("additional_kwargs")
    has_calls = body.get("tool_calls") or body.get("invalid_tool_calls")
    names = ("refusal", "audio") if has_calls else ("refusal", "audio", *CALL_KEYS)
    lifted = {key: own[key] for key in names if own.get(key)} if isinstance(own, dict) else {}
    return body | lifted | {"role": cell_text(body.get("role") or known[1]).lower()}


def _is_batch(entry: Any) -> bool:
    """LangSmith logs a chat model's input as a list of chats."""
    return isinstance(entry, list) and as_message(entry) is None


def _unwrapped(holder: dict[str, Any]) -> list[Any]:
    if as_message(holder):
        return [holder]
    messages: list[Any] = []
    for key in _LIST_KEYS:
        held = holder.get(key)
        if isinstance(held, str) and key in ("input", "output"):
            held = [{"role": "user" if key == "input" else "assistant", "content": held}]
        elif isinstance(held, dict):
            with suppress(NotAChatError):  # then it is a setting, or other state
                held = [one for one in _unwrapped(held) if one not in messages[-1:]]
        elif key in ("request", "message", "response") and not is_chat(held):
            continue
        messages += held if isinstance(held, list) else []
    for key, inner in REPLY_KEYS.items():
        replies = holder.get(key) if isinstance(holder.get(key), list) else []
        messages += [one[inner] for one in replies or () if isinstance(one, dict) and inner in one]
    if not messages:
        raise NotAChatError(f"it holds no messages (its keys: {name_some(holder, 8)})")
    if system := first(holder, _SYSTEM_KEYS):
        content = system.get("parts", system) if isinstance(system, dict) else system
        messages.insert(0, {"role": "system", "content": content})
    return messages


def _turns(message: dict[str, Any], attachments: Attachments) -> list[Turn]:
    """One turn, or several where a message holds a whole run, as the Vercel AI SDK's do."""
    speaker = message["role"]
    if speaker not in ROLES and _NO_PERSON.fullmatch(speaker):
        raise NotAChatError(f'has the role "{speaker}", which is not read', PUT_IT)
    content = message.get("content")
    is_tool = ROLES.get(speaker) == "tool"
    if isinstance(content, dict) and content.keys() & {"parts", *CALL_KEYS} and not is_tool:
        message = _merged(message, "content", content)
    parts = _parts(message, attachments)
    if is_tool and not any(part.kind == "result" for part in parts):
        check_keys(message, {*_READ_KEYS, *_TOOL_KEYS, *FAILURE_KEYS, "requestor"})
        calls = [part for part in parts if part.kind == "call"]
        text = with_failure(joined([part for part in parts if part.kind != "call"]), message)
        tool = cell_text(first(message, _TOOL_KEYS))
        call_id = cell_text(first(message, ("tool_call_id", "toolCallId")))
        return [
            Turn(speaker, [*calls, Part(text, "result", tool, text, call_id, has_failed(message))])
        ]
    check_keys(message, {*_READ_KEYS, "tool_call_chunks", "requestor"})
    check_no_other_calls({k: v for k, v in message.items() if k not in _READ_KEYS}, parts)
    if ROLES.get(speaker) == "assistant":
        parts = [*filter(None, map(_as_answer, parts))]
    name, runs = _name_of(message), groupby(parts, lambda part: part.own_turn)
    turns = [Turn("tool", [*run]) if own else Turn(speaker, [*run], name) for own, run in runs]
    return turns or [Turn(speaker, [], name)]


def _as_answer(part: Part) -> Part | None:
    """The part without any thinking. `None` if it is nothing else."""
    if part.kind != "text" or not part.text or (said := without_thinking(part.text)) == part.text:
        return part
    return part._replace(text=said) if said else None


def _parts(message: dict[str, Any], attachments: Attachments) -> list[Part]:
    speaker = message["role"]
    read: Callable[[Any, Attachments], list[Part]] = (
        read_data if ROLES.get(speaker) == "tool" else read_content
    )
    read = read_calls if speaker in _CALLERS else read

    def under(key: str) -> list[Part]:
        said = read(message[key], attachments) if message.get(key) is not None else []
        return said if joined(said) else []

    parts, listed = [part for key in TEXT_KEYS for part in under(key)], under("parts")
    if listed:  # the content may be only the text of the parts, run together
        words = "".join(joined([part for part in listed if part.kind == "text"]).split())
        parts = [part for part in parts if "".join((part.text or "").split()) not in words] + listed
    parts += under("refusal") if message.get("refusal") else []
    for image in _listed(message.get("images")):  # Ollama's
        parts.append(
            Part(attachments.in_part(image) or attachments.named("image", cell_text(image)))
        )
    for file in _listed(message.get("experimental_attachments")):
        parts += read_block({"type": "file", "file": file}, attachments)
    if message.get("audio"):
        parts.append(Part(attachments.named("audio", cell_text(message["audio"]))))
    if call := _titled_call(message, joined(parts)):
        parts = read_calls(call, attachments)
    for key in CALL_KEYS:
        calls = read_calls(message.get(key), attachments)
        if key == "toolInvocations":  # they led up to the content, and may be among the parts too
            parts = [call for call in calls if call not in parts] + parts
        else:
            parts += calls
    return parts


def _titled_call(message: dict[str, Any], said: str) -> dict[str, str] | None:
    """Gradio tells of a call only in a message's title. It has no name if the title gives none."""
    own = message.get("metadata")
    title = own.get("title") if isinstance(own, dict) else None
    if ROLES.get(message["role"]) != "assistant" or not isinstance(title, str):
        return None
    if named := _TITLE_OF_CALL.search(title):
        return {"name": named[1], "arguments": said}
    return {"arguments": f"{title}: {said}"} if _TITLE_OF_STEP.search(title) else None


def with_replies(chat: Any, row: Mapping[str, str]) -> Any:
    """A chat, and the provider's replies that a logged call keeps in the columns beside it."""
    whole = chat if isinstance(chat, dict) else {"messages": chat}
    last = chat[-1:] if isinstance(chat, list) else []
    for key, inner in REPLY_KEYS.items():
        entries = parsed(row.get(key, "")) or ()
        new = [one for one in entries if isinstance(one, dict) and is_message(one.get(inner))]
        if new := [one for one in new if one[inner] not in last]:
            chat = whole = whole | {key: new}
    return chat


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _add_item(item: dict[str, Any], turns: list[Turn], attachments: Attachments) -> bool:
    """Add a tool call or result of the Responses form. Returns False for anything else."""
    kind, name = type_and_body(item)[0], str(item.get("type"))
    if kind == "unsaid" or _BOOKKEEPING.fullmatch(name):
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


def is_asked(turn: Turn) -> bool:
    """Whether the user speaks. Some providers send a tool's result as the user's turn."""
    return turn.role == "user" and not any(part.kind == "result" for part in turn.parts)


def chat_end(turns: list[Turn], reply: int) -> ChatEnd:
    """How far a chat got."""
    rest = [turn for turn in turns[reply + 1 :] if turn.role != "system"]
    waiting = any(map(is_asked, rest))
    return ChatEnd(sum(map(is_asked, turns[:reply])), waiting, bool(rest) and not waiting)
