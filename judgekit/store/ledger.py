"""The ledger on disk.

The home keeps all of it. Attempts and dev items are also written to `certificates/ledger/`, to
travel in git: a file each, under a name that no other entry gets, so that branches never conflict.
"""

import os
import subprocess
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path

from judgekit.schema.base import digest, instant, updated
from judgekit.schema.ledger import Attempt, DevHistory, DevItems, Ledger
from judgekit.store.certificates import FOLDER, slug
from judgekit.store.files import home, locked, read_stored, write_stored


def ledger_path() -> Path:
    return home() / "ledger.json"


def read_ledger() -> Ledger:
    path = ledger_path()
    return read_stored(path, Ledger, "ledger") if path.exists() else Ledger()


def update_ledger(change: Callable[[Ledger], Ledger]) -> None:
    with locked(ledger_path()):
        write_stored(ledger_path(), change(read_ledger()))


def shared_folder(certificate: Path | None = None) -> Path:
    return (certificate.parent if certificate else FOLDER) / "ledger"


def _shared_files(pattern: str, certificate: Path | None = None) -> list[Path]:
    """Also those elsewhere in this git repository: further up, or beside other certificates."""
    here = [Path.cwd(), *Path.cwd().parents]
    root = next((n for n, at in enumerate(here) if (at / ".git").exists()), None)
    folders = {shared_folder(), shared_folder(certificate)}
    if root is not None:
        folders |= {folder / shared_folder() for folder in here[1 : root + 1]}
        folders |= {file.parent for file in _tracked(here[root], f"*/ledger/{pattern}")}
    return sorted({file.resolve() for folder in folders for file in folder.glob(pattern)})


def _tracked(repository: Path, pattern: str) -> list[Path]:
    """Asked of git, since walking a repository with its environments and data takes long."""
    command = ["git", "ls-files", "-z", "--", pattern, pattern.removeprefix("*/")]
    try:
        names = subprocess.run(command, cwd=repository, capture_output=True, check=False).stdout
    except OSError:  # git is not installed
        return []
    return [repository / os.fsdecode(name) for name in names.split(b"\0") if name]


def _shared_attempts(certificate: Path) -> Iterator[Attempt]:
    for file in _shared_files("attempt-*.json", certificate):
        yield from read_stored(file, Ledger, "ledger entry").attempts


def known_attempts(certificate: Path) -> list[Attempt]:
    """Those of this home, of `certificates/` and of this certificate's folder, oldest first."""
    every = (*_shared_attempts(certificate), *read_ledger().attempts)
    once = {(each.run, each.fingerprint, each.verdicts): each for each in every}
    return sorted(once.values(), key=lambda each: (each.run, each.time))


def share_attempts(attempts: Iterable[Attempt], certificate: Path) -> None:
    """Write those that say something new. A mere rerun leaves nothing to commit.

    They are of one set of items, oldest first. To go back to an earlier sampling is news too.
    """
    known, sampling = set(map(_gist, _shared_attempts(certificate))), None
    for attempt in attempts:
        gist = _gist(attempt)
        file = shared_folder(certificate) / f"attempt-{slug(attempt.run)}-{gist}.json"
        is_redeclared = sampling and attempt.sampling not in (None, sampling)
        if gist not in known or (is_redeclared and not file.exists()):
            write_stored(file, Ledger(attempts=(attempt,)))
        known.add(gist)
        sampling = attempt.sampling or sampling


def _gist(attempt: Attempt) -> str:
    return digest(attempt.model_dump(mode="json", exclude={"run", "time", "criteria"}))[:8]


def forget_in_ledger(id_hashes: Collection[int]) -> None:
    """Take these items out of every attempt's sketches."""

    def kept(sketch: dict[int, int]) -> dict[int, int]:
        return {key: value for key, value in sketch.items() if key not in id_hashes}

    def without(ledger: Ledger) -> Ledger:
        attempts = (
            updated(
                each,
                sketch=kept(each.sketch),
                labels={name: kept(sketch) for name, sketch in each.labels.items()},
            )
            for each in ledger.attempts
        )
        return updated(ledger, attempts=tuple(attempts))

    update_ledger(without)
    for file in _shared_files("attempt-*.json"):
        if (left := without(entry := read_stored(file, Ledger, "ledger entry"))) != entry:
            write_stored(file, left)


def record_attempts(attempts: Sequence[Attempt]) -> None:
    update_ledger(lambda old: updated(old, attempts=(*old.attempts, *attempts)))


def record_drift(key: str, is_new: bool = True) -> datetime:
    """The replies that this judge has given so far are not to be reused."""
    time = instant()

    def add(old: Ledger) -> Ledger:
        new = {**old.new_drifts, key: time} if is_new else old.new_drifts
        return updated(old, drifts={**old.drifts, key: time}, new_drifts=new)

    update_ledger(add)
    return time


def dev_history_path() -> Path:
    return home() / "dev-items.json"


def _dev_items_in(path: Path) -> tuple[DevItems, ...]:
    return read_stored(path, DevHistory, "list of dev items").sets if path.exists() else ()


def read_dev_items() -> tuple[DevItems, ...]:
    files = (dev_history_path(), *_shared_files("dev-*.json"))
    every = (items for file in files for items in _dev_items_in(file))
    return tuple({_dev_file(items): items for items in every}.values())


def _dev_file(items: DevItems) -> Path:
    """Named after its content, so two branches that add the same set add the same file."""
    return shared_folder() / f"dev-{digest(items.model_dump(mode='json'))[:16]}.json"


def record_dev_items(items: DevItems) -> None:
    with locked(dev_history_path()):
        if items not in (known := _dev_items_in(dev_history_path())):
            write_stored(dev_history_path(), DevHistory(sets=(*known, items)))
    if not (file := _dev_file(items)).exists():
        write_stored(file, DevHistory(sets=(items,)))
