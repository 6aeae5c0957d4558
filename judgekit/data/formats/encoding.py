"""How the bytes of a text file are to be read."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from judgekit.schema.errors import InputError

UTF_8 = "utf-8-sig"
WINDOWS = "cp1252"
_MARKS = {
    codecs.BOM_UTF8: UTF_8,
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def blocks(file: IO[bytes]) -> Iterator[bytes]:
    """The whole file, a megabyte at a time."""
    file.seek(0)
    while block := file.read(1 << 20):
        yield block


def find_encoding(file: IO[bytes], name: str) -> str:
    """An encoding in which the whole file decodes: by its mark, else UTF-8, else Windows-1252."""
    file.seek(0)
    head = file.read(4096)
    marked = next((encoding for mark, encoding in _MARKS.items() if head.startswith(mark)), None)
    encoding = marked or _by_zero_bytes(head, name)
    failure = _first_failure(file, encoding)
    if failure is None:
        return encoding
    line, looks_like_utf_8 = failure
    # Reading damaged UTF-8 as Windows-1252 would garble all the rest of it.
    if not (marked or looks_like_utf_8) and encoding == UTF_8 and not _first_failure(file, WINDOWS):
        return WINDOWS
    raise InputError(
        f"{name}, line {line}: holds bytes that are not text in the file's encoding. "
        "Save it as UTF-8."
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


def _by_zero_bytes(head: bytes, name: str) -> str:
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 8 and min(even, odd) <= max(even, odd) / 10:
        return "utf-16-be" if even > odd else "utf-16-le"
    if even + odd > len(head) / 500:
        raise InputError(
            f"{name}: not a text file. Save tables as CSV, JSON Lines, xlsx or Parquet."
        )
    return UTF_8


def _first_failure(file: IO[bytes], encoding: str) -> tuple[int, bool] | None:
    """The line that does not decode, and whether more of the text beyond ASCII does than not."""
    decoder = codecs.getincrementaldecoder(encoding)()
    line, fine, block = 1, True, b""
    try:
        for block in blocks(file):
            text = decoder.decode(block)
            line, fine = line + text.count("\n"), fine and text.isascii()
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        text = block.decode(encoding, "replace")
        broken = text.count("\ufffd")
        beyond_ascii = len(text) - len(text.encode("ascii", "ignore")) - broken
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        return line + before.count(b"\n"), not fine or beyond_ascii >= broken
    return None
