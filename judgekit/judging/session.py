"""What the calls of one command share: options, cache, budget and connections.

Many threads may grade in one session at once, as those of a service do.
"""

import threading
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Protocol, Self

from judgekit.judging.backends.budget import Budget
from judgekit.judging.backends.dispatcher import Dispatcher
from judgekit.judging.backends.protocol import Backend, Cache, StopRule
from judgekit.options import CallOptions
from judgekit.schema.base import instant
from judgekit.schema.calling import Observer
from judgekit.schema.dataset import Dataset, items_file
from judgekit.schema.media import Media


class ReplyStore(Protocol):
    def scoped(self, name: str, rows_of: str | None = None) -> Cache:
        """The replies stored under `name`, which never mix with those of another scope.

        `rows_of` is the checksum of the items' file, where their ids are only row numbers.
        """

    def fresh_scope(self, purpose: str) -> str:
        """A scope that no finished run has used. An interrupted run gets its own back."""

    def finish_scope(self, purpose: str) -> None:
        """The next `fresh_scope` for this purpose starts anew."""

    def disown(self, served_models: Iterable[str]) -> None:
        """From now on, a reply of these models is dropped when it is asked for."""


@dataclass(frozen=True)
class Session:
    """`on`, `scoped` and `stopping` give views that share one budget and its connections."""

    options: CallOptions
    observer: Observer
    store: ReplyStore
    budget: Budget
    dataset: Dataset | None = None
    """Where the items come from, and with them any recorded verdicts."""
    dry_run: bool = False
    media: Mapping[str, Media] = field(default_factory=dict)
    """The attachments of items that come from no dataset."""
    scope: str = ""
    stop_rules: tuple[StopRule, ...] = ()
    settings_proven: bool = False
    """The judge has answered these items with these settings, which are then not to blame."""
    reply_tokens: int | None = None
    """How long the judge's replies are known to be, for a preview's cost."""
    started: datetime = field(default_factory=instant)
    _dispatchers: dict[Hashable, Dispatcher] = field(default_factory=dict)
    _connecting: threading.Lock = field(default_factory=threading.Lock)

    def on(self, dataset: Dataset) -> Self:
        return replace(self, dataset=dataset)

    def scoped(self, scope: str) -> Self:
        """Replies are shared only within one scope. It lies inside any that is set already."""
        return replace(self, scope=f"{self.scope} {scope}".strip())

    def stopping(self, rule: StopRule) -> Self:
        """A run ends at the first reply for which `rule` gives a reason, as `Judged.stopped`.

        That reply and those in flight are kept. The calls that were not made are errors.
        """
        return replace(self, stop_rules=(*self.stop_rules, rule))

    def proven(self) -> Self:
        return replace(self, settings_proven=True)

    def cache(self, since: datetime | None) -> Cache:
        """This scope's replies, none of them from before `since`."""
        epoch = f"since {since.isoformat()} " if since else ""
        files = self.dataset.files if self.dataset and self.dataset.numbered else ()
        return self.store.scoped(epoch + self.scope, items_file(files).sha256 if files else None)

    def dispatcher(self, key: Hashable, title: str, connect: Callable[[], Backend]) -> Dispatcher:
        """One for each judge, so that what it learns of the endpoint lasts for the command."""
        with self._connecting:
            if key not in self._dispatchers:
                self._dispatchers[key] = Dispatcher(connect(), title, self.observer)
            return self._dispatchers[key]

    def close(self) -> None:
        while self._dispatchers:
            self._dispatchers.popitem()[1].backend.close()
