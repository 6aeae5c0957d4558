"""Tells a verdict that the judge copied out of the graded text from one of its own."""

import re
from collections.abc import Mapping, Sequence

_NOT_A_LETTER = re.compile(r"\\[nt]|[\W_]")
_DECORATION = re.compile(r"[\s*_\"'`,.:!]+")
_NEIGHBOURS = 3


def _letters(text: str) -> str:
    return _NOT_A_LETTER.sub("", text.casefold())


def _undecorated(text: str) -> str:
    return _DECORATION.sub("", text.casefold())


def is_echoed_object(entries: Mapping[str, object], shown: Sequence[str]) -> bool:
    """Whether one field holds every entry, in whatever order, quoting and spacing."""
    for text in map(str.casefold, shown):
        if all(key in text for key in entries):
            letters = _letters(text)
            if all(_letters(f"{key}{_spelt(value)}") in letters for key, value in entries.items()):
                return True
    return False


def _spelt(value: object) -> str:
    return "null" if value is None else str(value)


def is_echoed_match(match: re.Match[str], group: int | str, shown: Sequence[str]) -> bool:
    """Whether the graded text holds this match of a verdict pattern too."""
    verdict, whole = _undecorated(match[group]), _undecorated(match[0])
    holders = [text for text in shown if verdict in _undecorated(text)]
    if whole == verdict:
        # Any text may hold a bare "no" or "4", so that takes the words beside it as well.
        before = match.string[max(0, match.start() - 200) : match.start()].split()[-_NEIGHBOURS:]
        after = match.string[match.end() : match.end() + 200].strip(",.:!").split()[:_NEIGHBOURS]
        quotes = [_undecorated("".join(before)) + whole, whole + _undecorated("".join(after))]
        return any(q != whole and q in _undecorated(text) for q in quotes for text in holders)
    return any(
        whole in _undecorated(text)
        or any(_undecorated(other[group] or "") == verdict for other in match.re.finditer(text))
        for text in holders
    )
