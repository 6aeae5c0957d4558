"""The words of commands that are offered for pasting."""

from collections.abc import Iterable
from pathlib import Path

FRESH_VERDICTS = "VERDICTS"
"""In a command, the place of a file that only the user can make."""


def option_words(options: Iterable[tuple[str | None, object]]) -> tuple[str, ...]:
    """Each flag, if any, and its value. A value that is unset or lives in memory has no words."""
    named = (pair for pair in options if isinstance(pair[1], str | Path) and pair[1])
    return tuple(str(word) for pair in named for word in pair if word is not None)
