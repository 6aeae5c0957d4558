"""A rater's tags, which name what went wrong. In a table they share one cell."""

import json
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

SEPARATOR = ";"
ACCEPTABLE = "acceptable"
"""The one criterion on which items are labelled before there is a rubric."""


def plain_tag(tag: str) -> str:
    return " ".join(unicodedata.normalize("NFC", tag).split())


def split_tags(cell: str) -> list[str]:
    """The distinct tags of `wrong date; rude`, or of a JSON list."""
    tags = cell.split(SEPARATOR)
    if cell.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            tags = [part for each in json.loads(cell) for part in str(each).split(SEPARATOR)]
    return list(dict.fromkeys(filter(None, map(plain_tag, tags))))


def join_tags(tags: Iterable[str]) -> str:
    return f"{SEPARATOR} ".join(tags)
