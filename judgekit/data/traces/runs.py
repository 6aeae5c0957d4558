"""JSON files that hold an agent's run, or a mapping of runs, in place of a table."""

from collections.abc import Collection
from typing import Any

from judgekit.data.columns import is_known, usual_name
from judgekit.data.traces.chats import ROLES, as_message, is_chat, is_message
from judgekit.schema.tables import plain_header

# Headers that a message may have without being a row of a table.
_OF_A_MESSAGE = ("id", "model", "status", "reasoning", "cost", "latency")
_CHAT_IDS = ("conversation", "session", "thread", "chat", "dialog", "run", "trace")


def runs_in(document: Any, chosen: Collection[str]) -> list[dict[str, Any]] | None:
    """The rows of a document that has chats at its top, and no table beside them."""
    if not isinstance(document, dict):
        return None
    chats = [key for key, value in document.items() if isinstance(value, list) and is_chat(value)]
    if any(plain_header(key) in chosen for key in chats):
        return [document]
    chats = [key for key in chats if is_one_run(document[key], chosen)]
    if len(chats) == len(document) > 1 and not any(map(is_known, chats)):
        return [{"id": id_, "messages": chat} for id_, chat in document.items()]
    others = (value for key, value in document.items() if key not in chats)
    return [document] if chats and not any(_is_table(one, chosen) for one in others) else None


def is_one_run(records: list[Any], chosen: Collection[str]) -> bool:
    """Whether these are the messages of one chat, and not items or a row for each of many."""
    if not starts_a_run(records[0] if records else None, chosen):
        return False
    messages = [message for record in records if (message := as_message(record))]
    if not any(ROLES.get(message["role"]) == "assistant" for message in messages):
        return False
    keys = {key for message in messages for key in message}
    ids = [key for key in keys if plain_header(key).startswith(_CHAT_IDS)]
    is_one = all(len({str(one[key]) for one in messages if key in one}) == 1 for key in ids)
    return is_one and not _has_columns(keys, chosen)


def starts_a_run(record: Any, chosen: Collection[str]) -> bool:
    return is_message(record) and not _has_columns(record, chosen)


def _has_columns(keys: Collection[str], chosen: Collection[str]) -> bool:
    headers = map(plain_header, keys)
    return any(h in chosen or (is_known(h) and usual_name(h) not in _OF_A_MESSAGE) for h in headers)


def _is_table(value: Any, chosen: Collection[str]) -> bool:
    row = value[0] if isinstance(value, list) and value else None
    return isinstance(row, dict) and sum(is_known(key, chosen) for key in row) > 1
