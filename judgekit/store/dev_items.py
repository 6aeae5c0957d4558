"""The items that were ever dev, as digests in the home folder."""

from pathlib import Path

from judgekit.schema.ledger import DevHistory, DevItems
from judgekit.store.files import home, locked, read_stored, write_stored


def dev_history_path() -> Path:
    return home() / "dev-items.json"


def read_dev_items() -> tuple[DevItems, ...]:
    path = dev_history_path()
    return read_stored(path, DevHistory, "list of dev items").sets if path.exists() else ()


def record_dev_items(items: DevItems) -> None:
    with locked(dev_history_path()):
        if items not in (known := read_dev_items()):
            write_stored(dev_history_path(), DevHistory(sets=(*known, items)))
