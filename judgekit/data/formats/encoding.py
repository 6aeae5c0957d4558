"""How the bytes of a text file are to be read."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from charset_normalizer import CharsetMatch, from_bytes

from judgekit.schema.errors import InputError

UTF_8 = "utf-8-sig"
# Unrestricted, the library garbles French and Portuguese. Of two that fit alike, the earlier wins.
_CANDIDATES = [
    *("utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp1252", "gb18030", "cp932", "cp949", "cp1251"),
]
_SAMPLE_BYTES = 1 << 24  # the library holds its input twice over


def find_encoding(file: IO[bytes], name: str) -> str:
    file.seek(0)
    sample = file.read(_SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES:
        sample = sample[: _whole_characters(sample)]
    # Any threshold would reject some sound UTF-8, such as a log that is rich in symbols.
    matches = from_bytes(
        sample, cp_isolation=_CANDIDATES, threshold=math.inf, preemptive_behaviour=False
    )
    if not matches:
        raise InputError(
            f"{name}: not a text file. Save tables as CSV, JSON Lines, xlsx or Parquet."
        )
    encoding = min(matches, key=_rank).encoding
    return UTF_8 if encoding == "utf_8" else encoding


@contextmanager
def as_text(file: IO[bytes], encoding: str) -> Iterator[IO[str]]:
    """The file as text from its start, with line ends as they are. It stays open afterwards."""
    file.seek(0)
    text = io.TextIOWrapper(file, encoding, newline="")
    try:
        yield text
    finally:
        if not file.closed:
            text.detach()


def _rank(match: CharsetMatch) -> tuple[bool, bool, float, int]:
    """The library's own order takes one short UTF-8 sheet in ten for something else."""
    place = min(map(_CANDIDATES.index, match.could_be_from_charset))
    is_too_narrow = 8 * str(match).count("\0") > len(str(match))  # UTF-16 is sound UTF-8 too
    return is_too_narrow, place > 0, round(match.chaos, 2), place


def _whole_characters(sample: bytes) -> int:
    """A length that ends in a space, a separator or a NUL, and on a unit of UTF-16 and UTF-32."""
    return next((end for end in range(len(sample), 0, -4) if sample[end - 1] < 0x30), len(sample))
