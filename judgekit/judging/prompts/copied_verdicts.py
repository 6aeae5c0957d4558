"""Tells a verdict that the judge copied out of the graded text from one of its own."""

import re
from collections.abc import Mapping, Sequence

from judgekit.schema.patterns import AnyMatch, all_matches

_NOT_A_LETTER = re.compile(r"\\[nt]|[\W_]")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")  # Chinese has no spaces
_WORD_OR_MARK = re.compile(rf"{_WORD.pattern}|[^\s*_`]")
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_AROUND_A_WORD = " \t\r\n*_\"'`,.:!"
_NEIGHBOURS = 2
_REACH = 200  # characters


def _letters(text: str) -> str:
    return _NOT_A_LETTER.sub("", text.casefold())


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


def is_echoed_match(pattern: str, match: AnyMatch, group: int | str, shown: Sequence[str]) -> bool:
    """Whether the graded text holds this match of a verdict pattern too."""
    verdict, whole = _words(match[group]), _words(match[0])
    holders = [text for text in shown if match[group].casefold() in text.casefold()]
    if _words(match[0].strip(_AROUND_A_WORD)) == verdict:
        quotes = [quote for quote in _with_neighbours(match) if quote != _bare_words(match[0])]
        return any(quote in _bare_words(text) for quote in quotes for text in holders)
    return any(
        whole in _words(text)
        or any(
            _words(other[group] or "") == verdict
            for other in all_matches(pattern, text, "verdict_pattern")
        )
        for text in holders
    )


def _with_neighbours(match: AnyMatch) -> list[str]:
    """Any text may hold a bare "no" or "4", so a copy has to hold the words beside it as well."""
    before = _bare_words(match.string[max(0, match.start() - _REACH) : match.start()]).split()
    following = match.string[match.end() : match.end() + _REACH]
    if not before:  # a judge and the answer that it grades may well begin alike: "Yes, Paris is"
        sentence = _SENTENCE_END.split(following.lstrip(_AROUND_A_WORD))[0]
        return [_bare_words(f"{match[0]} {sentence}")]
    after = _bare_words(following).split()
    sides = [*before[-_NEIGHBOURS:], match[0]], [match[0], *after[:_NEIGHBOURS]]
    return [_bare_words(" ".join(side)) for side in sides]


def _words(text: str) -> str:
    """Words and marks without styling, spaced so that `in` finds only whole ones."""
    return f" {' '.join(_WORD_OR_MARK.findall(text.casefold()))} "


def _bare_words(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.casefold()))} "
