"""Command lines that are offered for pasting."""

import re
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

FRESH_VERDICTS = "VERDICTS"
"""In a command, the place of a file that only the user can make."""
ANY_JUDGE = "JUDGE"
"""In a command, the place of a judge that the user has yet to name."""
_DEFAULTS = {"orders": "both", "repeats": 1, "seed": 0}
_IS_WINDOWS = sys.platform == "win32"


def option_words(**options: object) -> tuple[str, ...]:
    """The words that set these options: `api_base="x"` as `--api-base x`.

    A list repeats its flag, and a mapping does so as `NAME=VALUE`. A value that is unset, is the
    default, or lives in memory has no words.
    """
    words: list[str] = []
    for name, given in options.items():
        flag = f"--{name.replace('_', '-')}"
        if isinstance(given, Mapping):
            given = [f"{key}={_spelt(value)}" for key, value in given.items()]
        for value in given if isinstance(given, list | tuple) else [given]:
            if isinstance(value, bool):
                words += [flag] * value
            elif isinstance(value, str | Path | float | int) and value != _DEFAULTS.get(name, ""):
                words += [flag, _spelt(value)]
    return tuple(words)


def without_options(arguments: Sequence[str], *flags: str) -> list[str]:
    """Less these flags and their values."""
    pairs = zip(["", *arguments], arguments, strict=False)
    return [word for before, word in pairs if word not in flags and before not in flags]


def command(*words: object, **options: object) -> str:
    """A judgekit command, quoted so that it can be pasted."""
    return quoted(["judgekit", *map(str, words), *option_words(**options)])


def quoted(words: Iterable[str]) -> str:
    """Words for this platform's shell. cmd.exe takes no single quotes."""
    if not _IS_WINDOWS:
        return shlex.join(words)
    return " ".join(map(_for_windows, words))


def _for_windows(word: str) -> str:
    if re.fullmatch(r"[\w+=:./\\-]+", word):
        return word
    # Backslashes are special only before a quote, and cmd.exe and PowerShell both read "" as one.
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') + '"'


def _spelt(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)
