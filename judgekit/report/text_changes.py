"""Two versions of a text, cut around what differs, and with that marked."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq

from judgekit.report.blocks import Excerpt, Piece

_LONGEST_WHOLE = 2000
_AROUND = 150
# Matching takes time in the square of the length, so a longer change is marked as one.
_MOST_MATCHED = 20_000
_WORD = re.compile(r"\w{1,30}|\s+|.", re.DOTALL)


def excerpt(title: str, text: str) -> Excerpt:
    """The start of one text."""
    return Excerpt(title, tuple(_capped([Piece(text)])))


def before_and_now(title: str, before: str, now: str) -> tuple[Excerpt, Excerpt]:
    stretches = _stretches(_WORD.findall(before), _WORD.findall(now))
    is_long = max(len(before), len(now)) > _LONGEST_WHOLE

    def side(when: int) -> Iterator[Piece]:
        for place, texts in enumerate(stretches):
            if texts[0] != texts[1]:
                yield Piece(texts[when], "changed")
            elif is_long:
                yield from _shortened(texts[when], place > 0, place + 1 < len(stretches))
            else:
                yield Piece(texts[when])

    return (
        Excerpt(f"{title} before", tuple(_capped([*side(0)]))),
        Excerpt(f"{title} now", tuple(_capped([*side(1)]))),
    )


def _stretches(old: list[str], new: list[str]) -> list[tuple[str, str]]:
    """Both texts in step. The two sides of a stretch are equal, or else they are a change."""
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    was, now = old[head : len(old) - tail], new[head : len(new) - tail]
    middle = [(was, now)]
    if max(len(was), len(now)) <= _MOST_MATCHED:
        # With spaces as junk, two unlike sentences are one change, and not a change for each word.
        steps = SequenceMatcher(str.isspace, was, now).get_opcodes()
        middle = [(was[a:b], now[c:d]) for _, a, b, c, d in steps]
    parts = [(old[:head],) * 2, *middle, (old[len(old) - tail :],) * 2]
    return [("".join(first), "".join(second)) for first, second in parts if first or second]


def _shared_start(old: list[str], new: list[str]) -> int:
    return sum(takewhile(bool, map(eq, old, new)))


def _shortened(text: str, follows_change: bool, precedes_change: bool) -> list[Piece]:
    start = _AROUND if follows_change else 0
    end = len(text) - (_AROUND if precedes_change else 0)
    if end - start < _AROUND:
        return [Piece(text)]
    gap = Piece(f"[{end - start:,} unchanged characters]", "left out")
    return [Piece(text[:start]), gap, Piece(text[end:])]


def _capped(pieces: Sequence[Piece]) -> Iterator[Piece]:
    room = _LONGEST_WHOLE
    for place, piece in enumerate(pieces):
        if piece.kind != "left out" and len(piece.text) > room:
            yield Piece(piece.text[:room], piece.kind)
            is_changed = any(each.kind == "changed" for each in pieces[place:])
            yield Piece("[more changes follow]" if is_changed else "[more follows]", "left out")
            return
        room -= 0 if piece.kind == "left out" else len(piece.text)
        if piece.text:
            yield piece
