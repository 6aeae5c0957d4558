"""What a score's rows keep of the items' texts, so that two releases can be paired without them."""

import re
from contextlib import suppress

import pandas as pd

from judgekit.calibration.item_key import item_keys
from judgekit.data.timestamps import parse_times
from judgekit.data.traces.attachments import Attachments
from judgekit.data.traces.chats import ROLES, read_chat
from judgekit.data.traces.keys import NotAChatError
from judgekit.data.traces.values import parsed
from judgekit.jobs.score.result import Outputs
from judgekit.schema.base import now
from judgekit.schema.dataset import Dataset
from judgekit.schema.tables import TEXT_COLUMNS
from judgekit.schema.text_digest import (
    CHAT_FIELDS,
    FIRST_MESSAGE,
    LAST_MESSAGE,
    READING,
    TEXT_DIGEST,
    TURNS,
    text_digest,
)

# The heading of a turn in a transcript, or of a step in a trajectory.
_SPEAKER, _NAME = "|".join(ROLES), r"(?: \([^():\n]+\))?"
_STEP = rf"assistant{_NAME} calls \S+|tool \S+(?: \(error\))?"
_HEADING = re.compile(rf"(?:\A|\n\n)(?:((?i:{_SPEAKER})){_NAME}|{_STEP}):(?=\s|\Z)")


def item_digests(dataset: Dataset) -> dict[str, pd.Series]:
    """The column `text_digest`, where the items have any text."""
    items = dataset.items
    names = [name for name in dict.fromkeys([*TEXT_COLUMNS, *dataset.rubric.show]) if name in items]
    chat = next((name for name in CHAT_FIELDS if name in names), "")
    if not names:
        return {}
    digests = []
    # One row at a time, so that the text is never held twice.
    for id_, *row in zip(*(items[name] for name in ("id", *names)), strict=True):
        texts = {name: text for name, text in zip(names, row, strict=True) if isinstance(text, str)}
        digest = text_digest(texts | _user_messages(texts.get(chat, "")))
        digest += f" {READING}" if id_ in dataset.read_anew else ""
        digests.append(f"{digest} {end}" if (end := dataset.chat_ends.get(id_)) else digest)
    return {TEXT_DIGEST: pd.Series(digests, dtype="str")}


def describe_outputs(dataset: Dataset) -> Outputs:
    """A score needs no timestamps, so unreadable ones only leave the outputs undated."""
    items = dataset.items
    keys = item_keys(items, dataset.rubric.show)
    digest = f"{keys.sum():016x}" if keys.any() else None
    written = items["timestamp"].dropna() if "timestamp" in items else pd.Series()
    if written.empty or (times := parse_times(written)).isna().any():
        return Outputs(digest=digest)
    if (is_past := times <= now()).any():  # one wrong clock must not move the whole file
        times = times[is_past]
    return Outputs(
        digest=digest, first=times.min().to_pydatetime(), last=times.max().to_pydatetime()
    )


def _user_messages(text: str) -> dict[str, str]:
    """The parts of a chat that outlast a new system prompt. Nothing for a text that is no chat."""
    turns = [(role, said) for role, said in _turns(text) if role != "system"]
    asked = [said for role, said in turns if role == "user"]
    if not asked:
        return {}
    parts = {FIRST_MESSAGE: asked[0]}
    if len(asked) > 1:
        parts[LAST_MESSAGE] = asked[-1]
    if len(turns) > 1:
        parts[TURNS] = " ".join(f"{role}: {said}" for role, said in turns)
    return parts


def _turns(text: str) -> list[tuple[str | None, str]]:
    """Each turn's role and text, from a transcript or from a request that was left as JSON."""
    if _HEADING.match(text):
        pieces = _HEADING.split(text)
        roles = (speaker and ROLES.get(speaker.lower()) for speaker in pieces[1::2])
        return list(zip(roles, pieces[2::2], strict=True))
    if text.startswith("{") and ("messages" in text or "role" in text):
        with suppress(NotAChatError):
            return [(turn.role, turn.text) for turn in read_chat(parsed(text), Attachments())]
    return []
