"""The ledger on disk."""

from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path

from judgekit.schema.base import instant, updated
from judgekit.schema.ledger import Attempt, DevHistory, DevItems, Ledger
from judgekit.store.files import home, locked, read_stored, write_stored


def ledger_path() -> Path:
    return home() / "ledger.json"


def read_ledger() -> Ledger:
    path = ledger_path()
    return read_stored(path, Ledger, "ledger") if path.exists() else Ledger()


def update_ledger(change: Callable[[Ledger], Ledger]) -> None:
    with locked(ledger_path()):
        write_stored(ledger_path(), change(read_ledger()))


def record_attempts(attempts: Sequence[Attempt]) -> None:
    update_ledger(lambda old: updated(old, attempts=(*old.attempts, *attempts)))


def record_drift(fingerprint: str, is_new: bool = True) -> datetime:
    """The replies that this judge has given so far are not to be reused."""
    time = instant()

    def add(old: Ledger) -> Ledger:
        new = {**old.new_drifts, fingerprint: time} if is_new else old.new_drifts
        return updated(old, drifts={**old.drifts, fingerprint: time}, new_drifts=new)

    update_ledger(add)
    return time


def dev_history_path() -> Path:
    return home() / "dev-items.json"


def read_dev_items() -> tuple[DevItems, ...]:
    path = dev_history_path()
    return read_stored(path, DevHistory, "list of dev items").sets if path.exists() else ()


def record_dev_items(items: DevItems) -> None:
    with locked(dev_history_path()):
        if items not in (known := read_dev_items()):
            write_stored(dev_history_path(), DevHistory(sets=(*known, items)))
