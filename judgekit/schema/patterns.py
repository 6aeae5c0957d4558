"""The regular expressions that users write, run under a time limit on any thread."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, TypeAlias

from judgekit.schema.errors import InputError

if TYPE_CHECKING:
    from regex import Match, Pattern

AnyMatch: TypeAlias = "re.Match[str] | Match[str]"

SECONDS = 2.0
"""Of processor time for one text, and as many again for each million characters of it."""

_ESCAPE_OR_LITERAL_BRACE = re.compile(r"(\\N\{[^}]*\}|\\.)|\{(?!\d*,?\d*\})", re.DOTALL)


@lru_cache(maxsize=256)
def compiled(pattern: str) -> Pattern[str]:
    """Compile a pattern in the syntax of `re`. Raises `ValueError` for a broken one."""
    import regex

    try:
        re.compile(pattern)
        # `regex` would take the braces of `x{e}` for fuzzy matching.
        return regex.compile(_ESCAPE_OR_LITERAL_BRACE.sub(lambda found: found[1] or r"\{", pattern))
    except (re.error, regex.error, OverflowError) as error:
        raise ValueError(str(error)) from None


def has_match(pattern: str, text: str, where: str) -> bool:
    with _time_limit(pattern, text, where) as seconds:
        return compiled(pattern).search(text, timeout=seconds) is not None


def all_matches(pattern: str, text: str, where: str) -> list[Match[str]]:
    with _time_limit(pattern, text, where) as seconds:
        return list(compiled(pattern).finditer(text, timeout=seconds))


@contextmanager
def _time_limit(pattern: str, text: str, where: str) -> Iterator[float]:
    seconds = SECONDS * (1 + len(text) / 1e6)
    try:
        yield seconds
    except TimeoutError:
        raise InputError(
            f"The rubric's {where}, '{pattern}', passed its time limit of {seconds:.0f} s on a "
            f"text of {len(text):,} characters. A repetition inside another, as in (a+)+ or "
            "(a|aa)+, can take for ever. Rewrite it so that a text can match in only one way."
        ) from None
