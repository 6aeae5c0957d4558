"""Finds the answer in a reply: what follows the thinking, and the JSON objects in it."""

import json
import re
from typing import Any, NamedTuple

from judgekit.judging.prompts.thinking import END_TOKEN, thinking_markers

_OBJECT_OR_DEBRIS = r"""(?P<object>\{(?=\s*+"))|["'](?:verdict|reasoning|explanation)["']\s*+:"""
_MOST_BROKEN = 64  # each failed attempt can read to the end of the reply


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
