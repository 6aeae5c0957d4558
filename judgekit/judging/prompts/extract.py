"""Finds the answer in a reply: what follows the thinking, and the JSON objects in it."""

import json
import re
from functools import lru_cache
from typing import Any, NamedTuple

from judgekit.schema.thinking import MARKERS

_OBJECT_OR_DEBRIS = r"""(?P<object>\{(?=\s*+"))|["'](?:verdict|reasoning|explanation)["']\s*+:"""
_MOST_BROKEN = 64  # each failed attempt can read to the end of the reply
_PLAIN_TAG = re.compile(r"\s*+<(thought|reasoning)>", re.IGNORECASE)

END_TOKEN = re.compile(r"(?:<\|(?:return|end|END_RESPONSE|end_of_solution)\|>|<turn\|>)\s*\Z")


class Answer(NamedTuple):
    text: str
    """What follows the thinking. Nothing, where that never ended."""
    objects: list[dict[str, Any]] | None
    """The outermost JSON objects in it, with keys in lower case.

    `None` where a piece of an answer lies outside them, since a whole object may then be a mere
    quotation inside a broken one.
    """


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for key, value in pairs:
        if entries.setdefault(key.casefold(), value) != value:
            raise ValueError(f"two values for {key}")
    return entries


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_object)


def find_answer(reply: str, prompt: str = "") -> Answer:
    """A marker of thinking that a JSON string merely quotes is text."""
    landmarks = re.compile(f"(?i){_OBJECT_OR_DEBRIS}|{thinking_markers(reply, prompt)}")
    objects: list[dict[str, Any]] = []
    start = position = broken = 0
    is_thinking = has_debris = False
    while landmark := landmarks.search(reply, position):
        position = landmark.end()
        if landmark["closes"]:
            start, objects, is_thinking, has_debris = position, [], False, False
        elif landmark["opens"]:
            is_thinking = True
        elif not landmark["object"] or broken > _MOST_BROKEN:
            has_debris = True
        else:
            try:
                whole, position = _DECODER.raw_decode(reply, landmark.start())
                objects.append(whole)
            except (ValueError, RecursionError):
                broken += 1
    if is_thinking:
        return Answer("", [])
    return Answer(END_TOKEN.sub("", reply[start:]), None if has_debris else objects)


def last_value(reply: str, key: str, default: object = None) -> object:
    """What the last JSON object of the answer that has this key gives for it."""
    values = [found[key] for found in find_answer(reply).objects or () if key in found]
    return values[-1] if values else default


def thinking_markers(reply: str, prompt: str) -> str:
    """A pattern with the groups `opens` and `closes`, to be matched in any case.

    A closing marker counts alone too, since a chat template may hold the opening one. A plain tag
    such as `<reasoning>` marks thinking only where it opens a reply and was not asked for.
    """
    opening = _PLAIN_TAG.match(reply)
    is_unasked = opening and opening[0].strip().lower() not in prompt.lower()
    return _either(opening[1].lower() if opening and is_unasked else None)


@lru_cache
def _either(tag: str | None) -> str:
    markers = [*MARKERS, *([(rf"\A\s*<{tag}>", f"</{tag}>")] if tag else [])]
    opens, closes = ("|".join(side) for side in zip(*markers, strict=True))
    return f"(?P<opens>{opens})|(?P<closes>{closes})"
