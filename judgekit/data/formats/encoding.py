"""How the bytes of a text file are to be read."""

import codecs
import io
import math
import re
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
_TITLES = {
    "cp1252": "Windows-1252 (cp1252, Western)",
    "cp1251": "Windows-1251 (cp1251, Cyrillic)",
    "gb18030": "gb18030 (Chinese)",
    "cp932": "Shift JIS (cp932, Japanese)",
    "cp949": "cp949 (Korean)",
}
_SAMPLE_BYTES = 1 << 24  # the library holds its input twice over


def check_encoding(name: str) -> str:
    """The codec that `--encoding` names."""
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except (LookupError, ValueError):
        raise InputError(
            f'--encoding: "{name}" is not an encoding. Name one such as cp1250, latin-1 or big5.'
        ) from None
    codec = codecs.lookup(name).name
    return UTF_8 if codec == "utf-8" else codec


def find_encoding(file: IO[bytes], name: str, given: str | None = None) -> str:
    """`given` is the user's. It spares files that are plainly UTF, as judgekit's own are."""
    file.seek(0)
    sample = file.read(_SAMPLE_BYTES)
    if is_cut := len(sample) == _SAMPLE_BYTES:
        sample = sample[: _whole_characters(sample)]
    # Any threshold would reject some sound UTF-8, such as a log that is rich in symbols.
    matches = from_bytes(
        sample, cp_isolation=_CANDIDATES, threshold=math.inf, preemptive_behaviour=False
    )
    best = min(matches, key=_rank, default=None)
    is_utf = best and (best.bom or best.encoding == "utf_8") and not (is_cut and sample.isascii())
    if given and not is_utf:
        return given
    if best is None:
        raise InputError(
            f"{name}: not a text file in a usual encoding. Save tables as CSV, JSON Lines, xlsx or "
            "Parquet, or name the encoding with --encoding NAME."
        )
    return UTF_8 if best.encoding == "utf_8" else best.encoding


def encoding_warning(file: IO[bytes], encoding: str, name: str) -> str:
    """Only a person can tell whether a guess was right, from a few words beyond ASCII."""
    with as_text(file, encoding) as text:
        line = next((line for line in text if not line.isascii()), "")
    first = next((place for place, letter in enumerate(line) if not letter.isascii()), 0)
    before = re.split(r"\W", line[max(first - 15, 0) : first])[-1]
    words = " ".join(f"{before}{line[first : first + 30]}".split())
    return (
        f"{name} is not UTF-8, so it was read as {_TITLES.get(encoding, encoding)}: "
        f'"{words}". If that is garbled, save it as UTF-8, or give --encoding NAME.'
    )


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


def _rank(match: CharsetMatch) -> tuple[bool, bool, float, float, int]:
    """The library's own order takes one short UTF-8 sheet in ten for something else."""
    place = min(map(_CANDIDATES.index, match.could_be_from_charset))
    is_too_narrow = 8 * str(match).count("\0") > len(str(match))  # UTF-16 is sound UTF-8 too
    # Korean is sound Shift JIS too, as half-width katakana of a byte each.
    width = round(match.multi_byte_usage, 2) if place > _CANDIDATES.index("cp1252") else math.inf
    return is_too_narrow, place > 0, round(match.chaos, 2), -width, place


def _whole_characters(sample: bytes) -> int:
    """A length that ends in a space, a separator or a NUL, and on a unit of UTF-16 and UTF-32."""
    return next((end for end in range(len(sample), 0, -4) if sample[end - 1] < 0x30), len(sample))
