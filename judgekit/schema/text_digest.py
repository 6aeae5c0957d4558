"""What a label or a verdict is about, without the text: `input:1a2b3c4d output:5e6f7a8b`.

Each field has its own digest, so that a dataset may gain or lose a column and keep its labels.
"""

import unicodedata
from collections.abc import Mapping
from hashlib import sha256
from typing import NamedTuple
from urllib.parse import quote, unquote

TEXT_DIGEST = "text_digest"
"""The column, in any table of labels, verdicts or scores."""
CHAT_FIELDS = ("input", "messages", "trajectory", "trace", "contents", "conversations")
"""The first of these that an item has says what was asked."""
FIRST_MESSAGE, LAST_MESSAGE, TURNS = "chat.first", "chat.last", "chat.turns"
"""Where that field is a chat, a score's rows also have digests of the user's first message, of
their last if that is another, and of all turns but the system's if there are several."""


READING = "chat.read:2"
"""Ends the digest of an item in `Dataset.read_anew`, to say which reading of chats it is of."""


CHAT_END = "chat.end"
"""And where the output was taken from a chat, its `ChatEnd`, written like a digest."""


class ChatEnd(NamedTuple):
    """How far a chat had got at the reply that is its output."""

    answered: int
    """The user's messages before the reply."""
    user_waits: bool
    tool_waits: bool
    """Whether a user's message follows the reply, or else a tool's result."""

    def __str__(self) -> str:
        return f"{CHAT_END}:{self.answered:06}{self.user_waits:d}{self.tool_waits:d}"


def text_digest(fields: Mapping[str, str]) -> str:
    """The digest of an item's fields before blinding. An empty field is a text too."""
    return " ".join(f"{quote(name)}:{_digest(text)}" for name, text in fields.items())


def other_texts(digest: str, fields: Mapping[str, str]) -> list[str]:
    """The fields that both have, and whose text is not the one that was digested."""
    pairs = (word.rpartition(":") for word in digest.split())
    known = {unquote(name): value for name, _, value in pairs}
    return [name for name, text in fields.items() if name in known and known[name] != _digest(text)]


def _digest(text: str) -> str:
    """Spreadsheets and checkouts change spacing and line ends, which makes it no other text."""
    plain = " ".join(unicodedata.normalize("NFC", text).split())
    return sha256(plain.encode(errors="replace")).hexdigest()[:8]
