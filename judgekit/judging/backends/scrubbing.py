"""Keeps keys out of whatever a judge sends back."""

import os
import re

from judgekit.judging.backends.protocol import encodable

_SECRET_VARIABLE = re.compile(r"(API_?KEY|ACCESS_KEY|_TOKEN|_SECRET)$")
_SHORTEST_SECRET = 8  # anything shorter, like "none" or "pass", is a word and not a secret


class Scrubber:
    """Knows the named key, and every other in the environment that a provider might be sent."""

    def __init__(self, key_variable: str | None = None) -> None:
        names = [n for n in os.environ if n == key_variable or _SECRET_VARIABLE.search(n)]
        values = {os.environ[name].strip() for name in names}
        keys = {value for value in values if len(value) >= _SHORTEST_SECRET}
        escaped = {key.replace("/", r"\/") for key in keys}  # as some JSON writers do
        self._spellings = sorted(keys | escaped, key=len, reverse=True)

    def __call__(self, text: str | None) -> str | None:
        if text is None:
            return None
        for spelling in self._spellings:
            text = text.replace(spelling, "[key]")
        return encodable(text)
