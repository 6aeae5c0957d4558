"""Accounts for each key of a message or a part: it is read, is bookkeeping, or is refused."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

from judgekit.schema.errors import name_some

_WRITE_A_CHAT = (
    'Write a chat as [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]'
)
PUT_IT = 'Put words in "content", calls in "tool_calls", and what no judge needs in "metadata"'

# Matched against a key in snake case.
_BOOKKEEPING = re.compile(
    # which message it is, whose, when, and at what cost
    r"(?:.*_)?(?:ids?|uuid|identifier|index|idx|timestamp|time|date|at|ms|usage|tokens|logprobs)"
    r"|type|object|format|content_type|version|lc(?:_.*)?|created|updated|ts|datetime|turn|cost"
    r"|name|author|sender|agent|user|username|speaker|from|source|channel|phase|example"
    r"|lang|language|locale|country|hashed_ip|header|latency|duration|metrics"
    r"|model(?:_name|_version)?|provider|api|status|state|(?:finish|stop|done)_.*|chunk_position"
    # what the provider or the application keeps beside it
    r"|(?:.*_)?metadata|meta|extras?|extra_content|additional_kwargs|provider_.*|internal|artifact"
    r"|cache_(?:control|point|breakpoint)|container|diagnostics|context_management|raw_data"
    r"|annotations|citations|(?:.*_)?signature|encrypted_content|media_resolution"
    # what a judge must not see: the model's thinking, and what people made of the message
    r"|(?:reasoning|thinking|thought)(?:s|_.*)?|tool_plan|tags|labels?|rating|feedback"
)
# Even a number or a switch under such a name tells of something that was done.
_OF_A_STEP = re.compile(r"(?:.*_)?(?:tool|call|function|action|error|answer|result)s?(?:_.*)?")
_WORD_START = re.compile(r"(?<=[a-z\d])(?=[A-Z])|[-. ]")


class NotAChatError(ValueError):
    """Says what was found instead, and the way out."""

    def __init__(self, found: str, fix: str = _WRITE_A_CHAT) -> None:
        super().__init__(f"{found}. {fix}")
        self.found, self.fix = found, fix


def unread_keys(entry: Mapping[str, Any], read: Collection[str]) -> list[str]:
    """The keys, other than those read, whose values may tell a judge something."""
    return [key for key, value in entry.items() if key not in read and _may_tell(str(key), value)]


def check_keys(entry: Mapping[str, Any], read: Collection[str], within: str = "") -> None:
    """Refuse a message, or the part of one that `within` names, if some key would be lost."""
    if unread := unread_keys(entry, read):
        names = name_some([f'"{key}"' for key in unread], 8)
        verb = "is" if len(unread) == 1 else "are"
        raise NotAChatError(f"has {names}{within}, which {verb} not read", PUT_IT)


def _may_tell(key: str, value: Any) -> bool:
    if not value or _is_named(_BOOKKEEPING, key):
        return False
    return not isinstance(value, int | float) or _is_named(_OF_A_STEP, key)


@lru_cache(maxsize=1024)
def _is_named(pattern: re.Pattern[str], key: str) -> bool:
    return bool(pattern.fullmatch(_WORD_START.sub("_", key).lower()))
