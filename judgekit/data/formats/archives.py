"""Zip archives, which workbooks and Inspect logs both are."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from judgekit.data import limits
from judgekit.schema.errors import InputError, JudgekitError

if sys.version_info >= (3, 14):
    import zipfile
else:  # Inspect packs its logs with Zstandard
    from backports.zstd import zipfile

Archive = zipfile.ZipFile


@contextmanager
def damage_reported(name: str, kind: str) -> Iterator[None]:
    """The libraries that read binary formats raise errors of every class on a damaged file."""
    try:
        yield
    except (JudgekitError, MemoryError):
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0][:100] or type(error).__name__
        raise InputError(
            f"{name}: cannot be read as {kind} ({cause}). Save or export it again."
        ) from error


def open_archive(file: IO[bytes], name: str) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(file)
    unpacked = sum(member.file_size for member in archive.infolist())
    limits.check_size(f"{name}, unpacked", unpacked, limits.DOCUMENT_BYTES)
    return archive
