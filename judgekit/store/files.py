"""Writing files whole or not at all, and reading them back with their format checked."""

import errno
import itertools
import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from judgekit.schema.base import FORMAT, Stored, digest
from judgekit.schema.errors import IncompleteError, InputError, invalid_fields

StoredModel = TypeVar("StoredModel", bound=Stored)

_USUAL_HOME = ".judgekit"
_IGNORE_HEADER = "# Written by judgekit, whose cache and runs hold the text of items."
_HEX = "[0-9a-f]"
_OWN_FILES = (
    "/cache.sqlite*",
    f"/runs/{'[0-9]' * 8}-{'[0-9]' * 6}-{_HEX * 6}/",
    f"/locks/{_HEX * 16}.lock",
    f"/samples/sample-{_HEX * 8}.json",
    f"/pages/{_HEX * 16}.json",
    "/ledger.json",
    "/dev-items.json",
)


def home() -> Path:
    """The folder of runs, the ledger and the reply cache."""
    return Path(os.environ.get("JUDGEKIT_HOME") or _USUAL_HOME).expanduser()


def from_here(path: Path) -> str:
    """A path as it is shown: relative to the working folder, where it lies within that."""
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)


def cache_path() -> Path:
    return home() / "cache.sqlite"


def make_folder(folder: Path) -> None:
    """Make a folder to write in. If it is part of the home, git is first told to ignore that."""
    folder.mkdir(parents=True, exist_ok=True)
    if folder.resolve().is_relative_to(place := home().resolve()):
        with suppress(OSError):  # where nothing can be written, the write that follows says so
            _keep_out_of_git(place)


def _keep_out_of_git(place: Path) -> None:
    """JUDGEKIT_HOME may name a folder that the user has files in too, and those stay visible."""
    path = place / ".gitignore"
    rules = path.read_bytes() if path.exists() else b""
    if _IGNORE_HEADER.encode() in rules:
        return
    is_project = Path.cwd().is_relative_to(place) or (place / ".git").exists()
    lines = [_IGNORE_HEADER, *_OWN_FILES]
    if rules:
        lines.insert(0, "")
    elif not is_project:
        lines[1:] = ["*"] if home().name == _USUAL_HOME else [*_OWN_FILES, "/.gitignore"]
    with path.open("ab") as file:
        file.write("".join(f"{line}\n" for line in lines).encode())


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Make the folder of `path`, and explain a failure to write there."""
    try:
        make_folder(path.parent)
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise IncompleteError(
                f"{path}: the disk is full. Free some space; the same command then resumes."
            ) from error
        fix = "Choose another place"
        if path.absolute().is_relative_to(home().resolve()):
            fix = "Set JUDGEKIT_HOME to a folder that can be written"
        raise InputError(
            f"{path}: cannot write here ({error.strerror or error}). {fix}."
        ) from error


def check_writable(path: Path) -> None:
    """Find out now, and without making anything, what would fail after calls were paid for."""
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path}: cannot write here. Choose another place.")


def would_overwrite(path: Path, files: Iterable[str | Path | None]) -> bool:
    """Whether `path` is one of these files, under whatever name."""
    there = (file for file in files if file and Path(file).exists())
    return path.exists() and any(map(path.samefile, there))


def keep_copy(path: Path) -> Path:
    """Copy a file that is about to be replaced to a free name beside it, and return that."""
    copies = (path.with_stem(f"{path.stem}-before-{number}") for number in itertools.count(1))
    copy = next(each for each in copies if not each.exists())
    with writing_to(copy):
        shutil.copy2(path, copy)
    return copy


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write, with the same suffix, which then becomes `path` in one step."""
    draft = path.with_name(f".{secrets.token_hex(4)}{path.suffix}")
    with writing_to(path):
        try:
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")


def write_stored(path: Path, model: Stored) -> None:
    write_text(path, model.model_dump_json(indent=2) + "\n")


@contextmanager
def locked(path: Path, if_taken: str | None = None) -> Iterator[None]:
    """Keep other processes from changing `path` meanwhile.

    Waits for one that is at it, unless `if_taken` gives the error to raise.
    """
    from filelock import FileLock, Timeout

    # Kept at home, since the folder of a certificate is committed.
    place = home() / "locks" / f"{digest(str(path.resolve()))[:16]}.lock"
    lock = FileLock(place)
    with writing_to(place):
        try:
            lock.acquire(blocking=if_taken is None)
        except Timeout:
            raise InputError(if_taken) from None
    try:
        yield
    finally:
        lock.release()


def read_fields(path: Path, what: str) -> dict[str, Any]:
    """The JSON object in a stored file, unless a later release wrote it."""
    try:
        fields = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(
            f"{path}: cannot read this {what} ({error.strerror}). Check the path."
        ) from error
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path}: not a whole {what} ({error}). Check the path, or restore the file."
        ) from error
    if not isinstance(fields, dict) or not isinstance(fields.get("format"), int):
        raise InputError(f'{path}: not a judgekit {what}, as it has no "format". Check the path.')
    if fields["format"] > FORMAT:
        raise InputError(
            f"{path}: this {what} has format {fields['format']}, and this release of judgekit "
            f"reads formats up to {FORMAT}. Upgrade judgekit."
        )
    return fields


def parse_stored(
    path: Path,
    fields: dict[str, Any],
    model: type[StoredModel],
    upgrade: Callable[[dict[str, Any]], dict[str, Any]] = dict,
) -> StoredModel:
    """`upgrade` is the file's migration."""
    # A file that a migration cannot follow is damaged, and the model says where.
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        fields = upgrade(fields)
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise invalid_fields(path, error) from error


def read_stored(path: Path, model: type[StoredModel], what: str) -> StoredModel:
    return parse_stored(path, read_fields(path, what), model)
