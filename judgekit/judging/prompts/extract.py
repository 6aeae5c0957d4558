"""Finds the answer in a reply: what follows the thinking, and the JSON objects in it."""

import json
import re
from typing import Any

_LANDMARK = re.compile(
    r"""\{(?=\s*+")|</?think(?:ing)?>|["'](?:verdict|reasoning)["']\s*+:""", re.IGNORECASE
)
_THINKING_TAG = re.compile(r"<(/?)think(?:ing)?>", re.IGNORECASE)
_MOST_BROKEN = 64  # each failed attempt can read to the end of the reply


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for key, value in pairs:
        if entries.setdefault(key.casefold(), value) != value:
            raise ValueError(f"two values for {key}")
    return entries


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_object)


def after_thinking(text: str) -> str:
    """Nothing, where the thinking never ended."""
    *earlier, last = _THINKING_TAG.split(text)
    return "" if earlier and not earlier[-1] else last


def json_objects(text: str) -> list[dict[str, Any]] | None:
    """The outermost objects after the thinking, with keys in lower case.

    `None` where a piece of an answer lies outside them, since a whole object may then be a mere
    quotation inside a broken one.
    """
    objects: list[dict[str, Any]] = []
    position = broken = 0
    is_thinking = has_debris = False
    while landmark := _LANDMARK.search(text, position):
        position = landmark.end()
        if landmark[0] == "{":
            try:
                whole, position = _DECODER.raw_decode(text, landmark.start())
                objects.append(whole)
            except (ValueError, RecursionError):
                broken += 1
                if broken > _MOST_BROKEN:
                    return None
        elif landmark[0].startswith("</"):
            objects, is_thinking, has_debris = [], False, False
        elif landmark[0].startswith("<"):
            is_thinking = True
        else:
            has_debris = True
    if is_thinking:
        return []
    return None if has_debris else objects
