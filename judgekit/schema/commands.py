"""Command lines that are offered for pasting."""

import shlex
from collections.abc import Mapping
from pathlib import Path

FRESH_VERDICTS = "VERDICTS"
"""In a command, the place of a file that only the user can make."""
_DEFAULTS = {"orders": "both", "repeats": 1, "seed": 0}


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


def command(*words: object, **options: object) -> str:
    """A judgekit command, quoted so that it can be pasted."""
    return shlex.join(["judgekit", *map(str, words), *option_words(**options)])


def _spelt(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)
