"""Structured values that are spelt out in a cell."""

import ast
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from judgekit.data.formats.cells import cell_text

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')


def _every_key(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An object in which a key that comes twice is kept twice: `content`, `content (again)`."""
    entries = dict(pairs)
    if len(entries) < len(pairs):
        entries, times = {}, Counter[str]()
        for key, value in pairs:
            times[key] += 1
            if entries.setdefault(key, value) != value:
                entries[f"{key} (again)" if times[key] == 2 else f"{key} ({times[key]})"] = value
    return entries


_DECODER = json.JSONDecoder(object_pairs_hook=_every_key)


def parsed(text: str) -> Any:
    """A list or object in JSON, or as pandas leaves it in a CSV file. `None` for any other text."""
    if not text.lstrip().startswith(("[", "{")):
        return None
    for parse in (_DECODER.decode, _python_literal):
        try:
            value = parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        return value if isinstance(value, list | dict) else None
    return None


def _python_literal(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(text)


def readable(value: object, starts: tuple[str, ...] = ("[", "{", '"')) -> str:
    """A value as text. In JSON, escapes become characters; layout and prose stay as they are."""
    text = cell_text(value)
    if "\\u" not in text or not text.lstrip().startswith(starts):
        return text
    try:
        json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return text
    return _STRING.sub(_respell, text)


def _respell(string: re.Match[str]) -> str:
    if "\\u" not in string[0]:
        return string[0]
    # A string may hold JSON in its turn, as a tool call's arguments do.
    inner = readable(json.loads(string[0], strict=False), starts=("[", "{"))
    return json.dumps(inner, ensure_ascii=False)


def first(entries: Mapping[str, Any], keys: Iterable[str]) -> Any:
    """The value under the first of these keys that has one."""
    return next((entries[key] for key in keys if entries.get(key) is not None), None)
