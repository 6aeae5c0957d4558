"""How the bytes of a text file are read."""

import codecs
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from judgekit.schema.errors import InputError


def check_encoding(name: str) -> str:
    """The codec that `--encoding` names."""
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except (LookupError, ValueError):
        raise InputError(
            f'--encoding: "{name}" is not an encoding. Name one such as cp1250, latin-1 or big5.'
        ) from None
    return codecs.lookup(name).name


def encoding_of(file: IO[bytes], given: str | None = None) -> str:
    """The UTF that the first bytes declare, else the user's encoding, else UTF-8.

    A code page cannot be told from its bytes, so none is guessed.
    """
    file.seek(0)
    declared = json.detect_encoding(file.read(4))
    return given if given and declared == "utf-8" else declared


@contextmanager
def as_text(file: IO[bytes], encoding: str, name: str, errors: str = "strict") -> Iterator[IO[str]]:
    """The file as text from its start, with line ends as they are. It stays open afterwards."""
    file.seek(0)
    text = io.TextIOWrapper(file, encoding, errors, newline="")
    try:
        yield text
    except UnicodeError:
        raise _undecodable(file, encoding, name) from None
    finally:
        if not file.closed:
            text.detach()


def _undecodable(file: IO[bytes], encoding: str, name: str) -> InputError:
    file.seek(0)
    content, line = file.read(), 1
    try:
        content.decode(encoding)
    except UnicodeDecodeError as error:
        line += error.object[: error.start].decode(error.encoding, "replace").count("\n")
    return InputError(
        f"{name}, line {line}: not {encoding.removesuffix('-sig').upper()} text. Save the file as "
        'UTF-8 (in Excel, "CSV UTF-8"), or for a CSV file, name its encoding: --encoding cp1252.'
    )
