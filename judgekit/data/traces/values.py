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


_OF_NUMPY = re.compile(r"""['"}\])]\s+['"{\[]|array\(""")
_TOKEN = re.compile(
    r"""b?"(?:[^"\\]++|\\.)*+"|b?'(?:[^'\\]++|\\.)*+'|array\(|,\s+dtype=[^)]*|[\w.+-]+|\S""", re.S
)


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
        return ast.literal_eval(_without_numpy(text) if _OF_NUMPY.search(text) else text)


def _without_numpy(text: str) -> str:
    """numpy prints an array without commas, and Python would run `['a' 'b']` together."""
    tokens = _TOKEN.findall(text)
    opened: list[tuple[str, list[int]]] = []  # each bracket, and where its own entries begin
    commas: set[int] = set()
    for at, token in enumerate(tokens):
        if token in ("]", "}", ")") and opened:
            bracket, starts = opened.pop()
            if bracket == "[" and not any(tokens[start] == "," for start in starts):
                commas.update(starts[1:])
            continue
        if opened:
            opened[-1][1].append(at)
        if token in ("[", "{", "(", "array("):
            opened.append((token, []))
    if "..." in tokens:
        raise ValueError("numpy left entries out")
    return " ".join(
        ("," if at in commas else "") + ("(" if token == "array(" else token)
        for at, token in enumerate(tokens)
        if not re.match(r",\s+dtype=", token)
    )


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
