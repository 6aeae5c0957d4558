"""The key in each row of a labelling sheet: all that it takes to read that row back.

It is scrambled so that a rater cannot see the order of a pair, or an id that names a system.
That keeps honest people blind; it is no secret from anyone who reads this file.
"""

import base64
import hashlib
import json
import re
from dataclasses import astuple, dataclass
from typing import Self

from judgekit.store.migrations import upgrade_sheet_key

KEY_COLUMN = "judgekit_key"
_PREFIX = "jk1-"
_CHECK_BYTES = 5


@dataclass(frozen=True)
class RowKey:
    sample: str
    id: str
    order: str
    """`ab` or `ba` as shown; empty for a single item."""
    criteria: tuple[str, ...]
    text_digest: str

    def encode(self) -> str:
        plain = json.dumps(astuple(self), separators=(",", ":")).encode()
        check = _check(plain)
        return _PREFIX + base64.urlsafe_b64encode(check + _mask(plain, check)).decode().rstrip("=")

    @classmethod
    def decode(cls, text: str) -> Self | None:
        """`None` for a key that was changed in any way."""
        try:
            packed = base64.urlsafe_b64decode(text.strip().removeprefix(_PREFIX) + "==")
            check, masked = packed[:_CHECK_BYTES], packed[_CHECK_BYTES:]
            plain = _mask(masked, check)
            sample, id_, order, criteria, digest = upgrade_sheet_key(json.loads(plain))
        except (ValueError, TypeError):
            return None
        return cls(sample, id_, order, tuple(criteria), digest) if _check(plain) == check else None


def label_headers(criteria: tuple[str, ...]) -> list[str]:
    return ["label"] if len(criteria) == 1 else [f"label: {name}" for name in criteria]


def bare_header(header: str) -> str:
    """What is left of a header whatever a reader does to its case and punctuation."""
    return re.sub(r"[\W_]+", "", header.casefold())


def _check(plain: bytes) -> bytes:
    return hashlib.sha256(plain).digest()[:_CHECK_BYTES]


def _mask(text: bytes, check: bytes) -> bytes:
    stream = hashlib.shake_128(check).digest(len(text))
    return bytes(a ^ b for a, b in zip(text, stream, strict=True))
