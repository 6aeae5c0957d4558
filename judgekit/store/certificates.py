"""Certificates on disk."""

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from mmap import ACCESS_READ, mmap
from pathlib import Path

from judgekit.schema.base import digest, updated
from judgekit.schema.certificate import Certificate
from judgekit.schema.errors import InputError
from judgekit.schema.judge import Instrument
from judgekit.store.files import locked, parse_stored, read_fields, write_stored
from judgekit.store.migrations import upgrade_certificate

FOLDER = Path("certificates")
_LONGEST_NAME = 255  # in bytes, of which a Chinese character takes three
_SUPERSEDED = "superseded"


def slug(name: str) -> str:
    return re.sub(r"[^\w.]+", "-", name.lower()).strip("-.")[:80] or "unnamed"


def certificate_path(rubric: str, judge: str, name: str | Path | None = None) -> Path:
    """`name` is a file name under `certificates/`, a path, or a folder that ends in a slash."""
    name = str(name or "")
    if not name or name.endswith(("/", os.sep)):
        stem = f"{slug(rubric)}--{slug(judge)}"
        if len(f"{stem}.json".encode()) > _LONGEST_NAME:
            stem = f"{stem.encode()[:200].decode(errors='ignore')}-{digest([rubric, judge])[:8]}"
        return Path(name or FOLDER, f"{stem}.json")
    path = Path(name if name.endswith(".json") else f"{name}.json")
    return FOLDER / path if Path(name).name == name else path


def relative_to_certificate(path: str | Path, certificate: Path) -> str:
    """How a certificate names a file, so that both can move to another machine together."""
    try:
        return Path(os.path.relpath(Path(path).resolve(), certificate.resolve().parent)).as_posix()
    except ValueError:  # on another drive
        return Path(path).resolve().as_posix()


def beside_certificate(relative: str, certificate: Path) -> Path:
    return (certificate.resolve().parent / relative).resolve()


def read_certificate(path: Path) -> Certificate:
    try:
        fields = read_fields(path, "certificate")
    except InputError as error:
        is_unparsed = isinstance(error.__cause__, ValueError)
        if is_unparsed and re.search(rb"(?m)^(<{7}|>{7}) ", path.read_bytes()):
            raise InputError(
                f"{path}: this certificate holds git's conflict markers. Keep one side whole, with "
                '`git checkout --ours` or `--theirs`. If a side has an audit that says "drift", or '
                'is "withdrawn", keep that one.'
            ) from error
        raise
    if "instrument" not in fields:
        raise InputError(f"{path}: not a certificate. `validate` writes those under {FOLDER}/.")
    return parse_stored(path, fields, Certificate, partial(upgrade_certificate, path=path))


def names_certificate(name: str | Path) -> bool:
    """Whether a name that could also be a dataset's is a certificate's, even a damaged one's."""
    keys = ('"fingerprint"', '"instrument"', '"baseline"')
    return Path(name).suffix == ".json" and _has_words(Path(name), *keys)


def update_certificate(path: Path, change: Callable[[Certificate], Certificate]) -> Certificate:
    """Read, change and write as one step, so that two audits at once both leave their record."""
    with locked(path):
        certificate = change(read_certificate(path))
        write_stored(path, certificate)
    return certificate


def issue_certificate(path: Path, make: Callable[[Certificate | None], Certificate]) -> Path | None:
    """Write the certificate that is made from the one that is there at this moment, if any.

    One that it does not continue is kept; returns where.
    """
    with locked(path):
        earlier = read_certificate(path) if path.exists() else None
        certificate, kept = make(earlier), None
        if earlier and not _continues(certificate, earlier):
            kept = superseded_path(path, earlier.run)
            write_stored(kept, earlier)
        replaces = earlier and (earlier.run if kept else earlier.replaces)
        write_stored(path, updated(certificate, replaces=replaces))
    return kept


def superseded_path(path: Path, run: str) -> Path:
    """Where the certificate that this run issued at `path` goes once it is replaced."""
    return path.parent / _SUPERSEDED / f"{path.stem}--{slug(run)}.json"


def is_superseded(path: Path) -> bool:
    return path.parent.name == _SUPERSEDED


def certificates_of(
    fingerprint: str, near: Path, shares: Instrument | None = None
) -> dict[Path, Certificate]:
    """This judge's certificates at `near`, beside it and in the usual folder, superseded or not.

    Also those that have some criteria in common with the instrument that it `shares`.
    """
    folders = [part for folder in (near.parent, FOLDER) for part in (folder, folder / _SUPERSEDED)]
    paths: dict[Path, Path] = {}
    for path in (near, *(file for folder in folders for file in sorted(folder.glob("*.json")))):
        paths.setdefault(path.resolve(), path)
    found = {}
    for path in paths.values():
        if path.is_file() if path == near else _may_certify(path, fingerprint):
            found[path] = read_certificate(path)
        elif shares and _may_certify(path, json.dumps(shares.judge.model, ensure_ascii=False)):
            with suppress(InputError):  # a damaged one of another judge is no concern here
                found[path] = read_certificate(path)
    return {
        path: each
        for path, each in found.items()
        if each.fingerprint == fingerprint or (shares and shares.shared_criteria(each.instrument))
    }


def _may_certify(path: Path, judge: str) -> bool:
    return _has_words(path, judge, '"baseline_of"')


def _has_words(path: Path, *words: str) -> bool:
    """Searched and not parsed, since a dataset may lie among the certificates."""
    try:
        with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
            return all(content.find(word.encode()) >= 0 for word in words)
    except (OSError, ValueError):  # an empty file cannot be mapped
        return False


def _continues(later: Certificate, earlier: Certificate) -> bool:
    same_history = later.audits == earlier.audits and later.baseline.is_same(earlier.baseline)
    return same_history and later.fingerprint == earlier.fingerprint
