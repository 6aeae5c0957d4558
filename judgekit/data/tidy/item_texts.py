"""An item's cells as the texts that a rubric reads, for a row of a dataset and for a lone item."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from judgekit.data import limits
from judgekit.data.formats.cells import cell_text, whole_characters
from judgekit.data.traces.attachments import FILE_ENDINGS, Attachments, holds_attachments
from judgekit.data.traces.chats import (
    REPLY_KEYS,
    Turn,
    as_message,
    chat_end,
    check_no_other_calls,
    is_chat,
    is_one_message,
    last_reply,
    logged_model,
    read_chat,
    with_replies,
)
from judgekit.data.traces.keys import NotAChatError
from judgekit.data.traces.parts import Part, joined, read_calls, read_data, tools_within
from judgekit.data.traces.transcripts import (
    call_list,
    calls_in,
    every_call,
    passage,
    trajectory,
    transcript,
)
from judgekit.data.traces.values import parsed, readable
from judgekit.schema.errors import InputError
from judgekit.schema.media import Media
from judgekit.schema.rubric import Rubric
from judgekit.schema.tables import LOGGED_MODEL, OUTPUTS, PART_MARK, TEXT_COLUMNS, TOOLS_CALLED
from judgekit.schema.text_digest import ChatEnd

# These two are in the syntax that Python and Arrow share. A text that fits neither stays as it is.
STRUCTURED = (
    r"""^\s*(?:\[\s*[{"'\]]|data:|[\[{"](?s:.*)(?:\\u|base64|(?i:inline_?data)|bytes"""
    r"""|["'](?:role|from|speaker|parts|content)["']\s*:))"""
)
FILE_NAME = rf"(?i)\.(?:{FILE_ENDINGS})\s?$"

_LIST = re.compile(r"""\s*\[\s*[{"'\]]""")
_CHAT_COLUMNS = ("trajectory", "trace", "contents", "conversations")
_CALL_COLUMNS = ("tool_calls", TOOLS_CALLED)
_OF_STEPS = ("trajectory", *_CALL_COLUMNS)


class Derivation(NamedTuple):
    """Which fields are to be made from a table's chats."""

    fields: tuple[str, ...]
    chat: str | None
    """The column of whole chats, if there is one."""
    columns: tuple[str, ...]
    """Those that they are made from."""


class Derived(NamedTuple):
    texts: dict[str, str]
    faults: dict[str, str]
    """Why a field is left empty."""
    goes_on: bool
    """Whether other messages follow the one that is the output."""
    model: str
    """The model that the chat says it was sent to, if any."""
    end: ChatEnd | None


@dataclass
class TextReader:
    """Reads the items of one dataset, and collects their attachments."""

    rubric: Rubric | None
    attachments: Attachments = field(default_factory=Attachments)
    mark_parts: bool = False
    unread: dict[str, str] = field(default_factory=dict)
    """For each field that some item does not yield, the refusal."""
    unread_cells: dict[str, tuple[str, str]] = field(default_factory=dict)
    """For each column, the first cell with messages that cannot be read, and why."""
    chat_ends: dict[str, ChatEnd] = field(default_factory=dict)
    read_anew: set[str] = field(default_factory=set)

    @property
    def shown(self) -> Collection[str]:
        return self.rubric.show if self.rubric else ()

    def text(self, column: str, cell: str) -> str:
        """Messages as a transcript, passages as paragraphs, and attachments as markers."""
        if marker := self.attachments.in_cell(cell, column):
            return marker
        value: Any = parsed(cell) if re.match(STRUCTURED, cell) else None
        is_list = isinstance(value, list) and bool(_LIST.match(cell))
        has_messages = is_list and any(isinstance(one, dict) and as_message(one) for one in value)
        if has_messages or is_one_message(value):
            try:
                return self._join(transcript(read_chat(value, self.attachments)))
            except NotAChatError as error:
                if is_chat(value):
                    self.unread_cells.setdefault(column, (cell, str(error)))
                    return cell
        if is_list:
            if column == "context":
                return self._join([passage(entry, self.attachments) for entry in value])
            marked = [self._marker(entry, column) for entry in value]
            if any(marked):
                pieces = [marker or entry for marker, entry in zip(marked, value, strict=True)]
                return joined(read_data(pieces, self.attachments))
        if value and holds_attachments(column) and (marker := self.attachments.in_part(value)):
            return marker
        marked_value = self.attachments.within(value)
        return readable(cell if marked_value == value else marked_value)

    def derivation(self, row: Mapping[str, str]) -> Derivation:
        """How to derive the texts of a table that begins with this row."""
        read = self.rubric.reads if self.rubric else ("input", "output")
        others = (name for name in _CHAT_COLUMNS if name in row and self._is_chat(row[name]))
        chat = "messages" if "messages" in row else next(others, None)
        has_output = any(name in row for name in OUTPUTS)
        fields = [name for name in _OF_STEPS if name in read and name not in row]
        if TOOLS_CALLED in read and TOOLS_CALLED in row:
            fields.append(TOOLS_CALLED)
        if chat and (chat not in self.shown or "output" in read):
            if "input" not in row and not (has_output and (chat != "messages" or chat in read)):
                fields.append("input")
            if not has_output:
                fields.append("output")
        others_read = ("input", "output", *_CALL_COLUMNS) if {*fields} & {*_OF_STEPS} else ()
        replies = REPLY_KEYS if chat and not has_output else ()
        columns = tuple(name for name in row if name in (chat, *others_read, *replies))
        return Derivation(tuple(fields), chat, columns)

    def derive(self, row: Mapping[str, str], plan: Derivation) -> Derived:
        cell = row[plan.chat] if plan.chat else ""
        texts = {name: cell if name == "input" else "" for name in plan.fields}
        lacking, faults = [name for name in plan.fields if name != "input"], {}
        goes_on, end = False, None
        chat = with_replies(parsed(cell), row) if lacking else None
        try:
            turns = read_chat(chat, self.attachments) if plan.chat and lacking else []
            if steps := [name for name in _OF_STEPS if name in texts]:
                whole = self._whole_trace(turns, row)
                texts |= {name: self._of_steps(name, whole) for name in steps}
            if "output" in texts:
                lacking = ["output"]
                place = last_reply(turns)
                texts["output"], goes_on = turns[place].text, place + 1 < len(turns)
                end = chat_end(turns, place)
                if "input" in texts:
                    texts["input"] = self._join(transcript(turns[:place]))
        except NotAChatError as error:
            why = f'"{plan.chat}" cannot be read: {error}' if plan.chat else str(error)
            optional = self.rubric.optional if self.rubric else ()
            faults = {name: why for name in lacking if name not in optional}
        return Derived(texts, faults, goes_on, logged_model(chat), end)

    def _whole_trace(self, turns: list[Turn], row: Mapping[str, str]) -> list[Turn]:
        """The chat, with what the other columns add to it."""
        own_calls = [row[name] for name in _CALL_COLUMNS if name in row]
        before = turns or self._chat(row, "input")
        after = self._chat(row, "output")
        unread = {"output": None if after else parsed(row.get("output", ""))}
        if not (before or after or own_calls):
            raise NotAChatError('the item has no "messages" and no "tool_calls"')
        before = before or self._said("user", row, "input")
        after = after or self._said("assistant", row, "output")
        replies = [turn.text for turn in before if turn.role == "assistant"]
        # An agent's state repeats its input. Which names are shown depends on the whole chat.
        if [turn[:2] for turn in after[: len(before)]] == [turn[:2] for turn in before]:
            before = after[: len(before)]
            after = after[len(before) :]
        elif turns and [turn.text for turn in after] == replies[-1:]:
            after = []
        seen, calls = calls_in(before + after), list[Part]()
        for cell in filter(None, own_calls):
            listed = parsed(cell)
            if listed is None:
                listed = [name.strip() for name in re.split("[,;|\n]", cell) if name.strip()]
            tools = {call.tool for call in seen + calls}
            calls += [one for one in read_calls(listed, self.attachments) if one.tool not in tools]
        check_no_other_calls(unread, seen + calls, "the item ")
        return [*before, *([Turn("assistant", calls)] if calls else []), *after]

    def _said(self, speaker: str, row: Mapping[str, str], column: str) -> list[Turn]:
        cell = row.get(column)
        return [Turn(speaker, [Part(self.text(column, cell))])] if cell else []

    def _of_steps(self, name: str, turns: list[Turn]) -> str:
        if name == "trajectory":
            return self._join(trajectory(turns))
        calls = every_call(turns)
        if name != TOOLS_CALLED:
            return self._join(call_list(calls))
        if not all(call.tool for call in calls):
            raise NotAChatError(
                'a tool call has no "name", or a result has no call',
                'Write each call as {"name": ..., "arguments": ...}, in "tool_calls"',
            )
        return json.dumps([call.tool for call in calls], ensure_ascii=False)

    def _chat(self, row: Mapping[str, str], column: str) -> list[Turn]:
        """The cell's turns. It has none if it is other text or data."""
        value = parsed(row.get(column, ""))
        if isinstance(value, list) and not is_chat(value) and tools_within(value):
            try:
                return read_chat(value, self.attachments)
            except NotAChatError:  # a reply's parts, without the message around them
                value = [{"role": "assistant", "content": value}]
        try:
            return read_chat(value, self.attachments)
        except NotAChatError as error:
            if is_chat(value):
                raise NotAChatError(f'in "{column}", {error.found}', error.fix) from None
            return []

    def _is_chat(self, cell: str) -> bool:
        try:
            return bool(self._chat({"": cell}, ""))
        except NotAChatError:
            return True

    def _marker(self, entry: Any, column: str) -> str | None:
        if isinstance(entry, str):
            return self.attachments.in_cell(entry, column)
        return self.attachments.in_part(entry)

    def _join(self, parts: list[str]) -> str:
        if self.mark_parts and len(parts) > 1:
            parts = [PART_MARK + part.replace(PART_MARK, " ") for part in parts]
        return "\n\n".join(parts)


def unread_field(where: str, name: str, why: str) -> str:
    """The refusal for a judge or a rater who would be shown this field empty."""
    return f"{where}: no {name} can be judged, as {why}."


def item_texts(
    fields: Mapping[str, object], rubric: Rubric
) -> tuple[dict[str, str], dict[str, Media]]:
    """One item's texts, as a dataset's row would get them, and its attachments. Opens no file."""
    reader = TextReader(rubric)
    texts = {}
    for name, value in fields.items():
        with limits.nesting_at(f'The item\'s "{name}"'):
            texts[name] = whole_characters(cell_text(_dumped(value)))
    with limits.nesting_at("The item's chat"):
        plan = reader.derivation(texts)
        derived = reader.derive(texts, plan) if plan.fields else None
    if derived:
        if unread := [name for name in rubric.reads if name in derived.faults]:
            raise InputError(unread_field("The item", unread[0], derived.faults[unread[0]]))
        texts |= derived.texts | ({LOGGED_MODEL: derived.model} if derived.model else {})
    for name in {*TEXT_COLUMNS, *rubric.show} & texts.keys():
        with limits.nesting_at(f'The item\'s "{name}"'):
            texts[name] = reader.text(name, texts[name])
        if name in reader.unread_cells and name in rubric.reads:
            raise InputError(unread_field("The item", name, reader.unread_cells[name][1]))
    return texts, reader.attachments.media


def _dumped(value: Any, depth: int = 0) -> Any:
    """The SDKs' and LangChain's own objects, which callers have at hand, as plain values."""
    if depth > limits.NESTING:
        raise limits.too_deep("The item")
    if isinstance(value, list | tuple):
        return [_dumped(entry, depth + 1) for entry in value]
    if isinstance(value, dict):
        return {key: _dumped(entry, depth + 1) for key, entry in value.items()}
    try:
        return value.model_dump(mode="json") if hasattr(value, "model_dump") else value
    except ValueError as error:
        if re.search("depth exceeded|Circular reference", str(error)):  # pydantic's own limit
            raise limits.too_deep("The item") from None
        raise
