"""Reads a text through its JSON and Markdown escapes, so that masks see what a reader would.

Every repetition in a pattern here is bounded or cannot be entered twice, so time is linear.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_CODE_POINT = "u[0-9a-fA-F]{4}"
_IN_A_STRING = re.compile(rf"""\\(?:[nrtbf"'/\\]|{_CODE_POINT}|x[0-9a-f]{{2}})""")
_PART = re.compile(rf"""(?x)
    # A string of JSON, or as Python prints it. It may have been cut off.
    (?:[{{\[,]|(?<=["']):)\s{{0,64}}+(?P<quote>["'])
    (?P<string>(?:(?!(?P=quote))[^\\\n]|{_IN_A_STRING.pattern})*+)(?=(?P=quote)|\Z)
    # The backslashes of C:\temp\tom, Users\Ann\tom and CORP\tom@shop.com are no escapes.
  | (?:(?<![\w\\])(?:[A-Za-z]:|\.\.?|~|%\w{{1,32}}%)|(?<!\\)(?=\\++(?![nrt]|{_CODE_POINT})[A-Za-z]))
    (?:\\++(?![nrt][0-9+(]|{_CODE_POINT})[\w+](?:[\w.@$~+-]|\ (?=[A-Z]))*+)++
  | (?<![\w\\])[A-Z]{{2,15}}+\\++(?=[a-z.]{{1,64}}+@)
  | (?<!\\)\\++(?P<escape>[nrt"'/_.+@-]|{_CODE_POINT})
""")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_DEEPEST = 4  # a tool's arguments are JSON inside JSON, and may hold more


class Span(NamedTuple):
    start: int
    end: int
    value: str


class Reading(NamedTuple):
    text: str
    places: Sequence[int]
    """Where each of its characters starts in the written text, and then where that ends."""

    def as_written(self, spans: Iterable[Span]) -> list[Span]:
        return [Span(self.places[start], self.places[end], value) for start, end, value in spans]


def unescaped(text: str, depth: int = _DEEPEST) -> Reading:
    if "\\" not in text or not depth:
        return Reading(text, range(len(text) + 1))
    parts = []
    for found in _PART.finditer(text):
        if found["escape"]:
            parts.append((found.start(), _character(found["escape"], len(found[0]))))
        elif "\\" in (string := found["string"] or ""):
            escapes = _IN_A_STRING.finditer(string)
            once = _joined(string, [(e.start(), _character(e[0][1:], len(e[0]))) for e in escapes])
            inner = unescaped(once.text, depth - 1)
            places = [once.places[place] for place in inner.places]
            parts.append((found.start("string"), Reading(inner.text, places)))
    return _joined(text, parts)


def _character(escape: str, length: int) -> Reading:
    meant = chr(int(escape[1:], 16)) if escape[1:] else _CONTROLS.get(escape, escape)
    return Reading(meant, (0, length))


def _joined(text: str, parts: list[tuple[int, Reading]]) -> Reading:
    """The text, with each part read in its own way from where it starts."""
    pieces: list[str] = []
    places: list[int] = []
    done = 0
    for start, part in parts:
        pieces += [text[done:start], part.text]
        places += [*range(done, start), *(start + place for place in part.places[:-1])]
        done = start + part.places[-1]
    return Reading("".join([*pieces, text[done:]]), [*places, *range(done, len(text) + 1)])
