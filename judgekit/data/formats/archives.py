"""Zip archives, which workbooks and Inspect logs both are."""

import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from judgekit.data import limits
from judgekit.schema.errors import InputError, JudgekitError

_ZSTANDARD = 93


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


class Archive:
    """The members of a zip file, also those in Zstandard, which `zipfile` cannot unpack."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file = file
        self._zip = zipfile.ZipFile(file)
        self.members = self._zip.namelist()
        unpacked = sum(member.file_size for member in self._zip.infolist())
        limits.check_size(f"{name}, unpacked", unpacked, limits.DOCUMENT_BYTES)

    def read(self, member: str) -> bytes:
        info = self._zip.getinfo(member)
        if info.compress_type != _ZSTANDARD:
            return self._zip.read(info)
        import zstandard

        # The data follow a local header of 30 bytes, which ends in the sizes of two more fields.
        self._file.seek(info.header_offset + 26)
        self._file.seek(sum(struct.unpack("<HH", self._file.read(4))), 1)
        packed = self._file.read(info.compress_size)
        reader = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
        return reader.read(info.file_size)
