"""The ledger on disk."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from judgekit.schema.ledger import Attempt, Ledger
from judgekit.store.files import home, locked, read_stored, write_stored

_NAME = "ledger.json"


def read_ledger() -> Ledger:
    path = home() / _NAME
    return read_stored(path, Ledger, "ledger") if path.exists() else Ledger()


def update_ledger(change: Callable[[Ledger], Ledger]) -> None:
    with locked(home() / _NAME):
        write_stored(home() / _NAME, change(read_ledger()))


def record_attempts(attempts: Sequence[Attempt]) -> None:
    update_ledger(lambda old: old.model_copy(update={"attempts": (*old.attempts, *attempts)}))


def record_drift(fingerprint: str) -> None:
    """The replies that this judge has given so far are not to be reused."""
    time = datetime.now(UTC)
    update_ledger(lambda old: old.model_copy(update={"drifts": {**old.drifts, fingerprint: time}}))
