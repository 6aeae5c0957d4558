"""What the calls of one command share: options, cache, budget and connections."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Protocol, Self

from judgekit.judging.backends.budget import Budget
from judgekit.judging.backends.dispatcher import Dispatcher
from judgekit.judging.backends.protocol import Backend, Cache
from judgekit.schema.calling import CallOptions, Observer
from judgekit.schema.dataset import Dataset


class ReplyStore(Protocol):
    def scoped(self, name: str) -> Cache:
        """The replies stored under `name`, which never mix with those of another scope."""

    def fresh_scope(self, purpose: str) -> str:
        """A scope that no finished run has used. An interrupted run gets its own back."""

    def finish_scope(self, purpose: str) -> None:
        """The next `fresh_scope` for this purpose starts anew."""


@dataclass(frozen=True)
class Session:
    """`on` and `scoped` give views of one session, which share its budget and connections."""

    options: CallOptions
    observer: Observer
    store: ReplyStore
    budget: Budget
    dataset: Dataset | None = None
    """Where the items come from, and with them any recorded verdicts."""
    dry_run: bool = False
    scope: str = ""
    _dispatchers: dict[Hashable, Dispatcher] = field(default_factory=dict)

    def on(self, dataset: Dataset) -> Self:
        return replace(self, dataset=dataset)

    def scoped(self, scope: str) -> Self:
        """Replies are shared only within one scope."""
        return replace(self, scope=scope)

    def cache(self, since: datetime | None) -> Cache:
        """This scope's replies, none of them from before `since`."""
        epoch = f"since {since.isoformat()} " if since else ""
        return self.store.scoped(epoch + self.scope)

    def dispatcher(self, key: Hashable, title: str, connect: Callable[[], Backend]) -> Dispatcher:
        """One for each judge, so that what it learns of the endpoint lasts for the command."""
        if key not in self._dispatchers:
            self._dispatchers[key] = Dispatcher(connect(), title, self.observer)
        return self._dispatchers[key]

    def close(self) -> None:
        while self._dispatchers:
            self._dispatchers.popitem()[1].backend.close()
