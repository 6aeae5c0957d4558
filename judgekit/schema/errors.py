"""The few errors that reach users. The command line turns each into a message and an exit code."""

from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import ValidationError


class JudgekitError(Exception):
    """The base of every error that judgekit raises on purpose."""

    exit_code = 2


class InputError(JudgekitError):
    """Bad input or usage. The message says where, what, and the way out."""


class ModelNotFoundError(InputError):
    """The judge's model is misnamed, or no longer exists."""


class NoItemsError(InputError):
    """The source was read, and has no items from the time that was asked for."""


class IncompleteError(JudgekitError):
    """The work was cut short from outside, as by a full disk. The same command resumes it."""

    exit_code = 4


class CertificateError(JudgekitError):
    """The certificate of a loaded judge does not hold. The message says why, and what fixes it."""

    exit_code = 1


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing where no choice is close."""
    close = get_close_matches(word, list(choices), n=1)
    return f' Did you mean "{close[0]}"?' if close else ""


def name_some(names: Iterable[object], most: int = 5) -> str:
    """`a, b, c and 7 more`: names things in a message without flooding it."""
    everything = list(names)
    shown = ", ".join(str(name) for name in everything[:most])
    return shown if len(everything) <= most else f"{shown} and {len(everything) - most:,} more"


def invalid_fields(where: object, error: ValidationError) -> InputError:
    """Reword pydantic's findings as `file, field: cause`, without echoing the values."""
    lines = []
    for problem in error.errors()[:5]:
        field = ".".join(str(part) for part in problem["loc"])
        cause = {
            "extra_forbidden": "not a known key. Check its spelling, or remove it.",
            "missing": "this key is required. Add it.",
        }.get(problem["type"], problem["msg"].removeprefix("Value error, "))
        lines.append(f"{where}, {field}: {cause}" if field else f"{where}: {cause}")
    return InputError("\n".join(lines))


def missing_extra(extra: str, purpose: str) -> InputError:
    """The error for an optional dependency that is not installed."""
    return InputError(
        f'{purpose} needs the "{extra}" extra. '
        f'In a clone of judgekit, run: pip install ".[{extra}]"'
    )
