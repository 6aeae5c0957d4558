"""What judgekit needs of a platform that holds traces."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, ClassVar, Protocol

from judgekit.data.importers.export import Export
from judgekit.data.spans.span import OWN_SOURCE
from judgekit.schema.dataset import Skipped

_IDS_IN_A_REQUEST = 100
AS_WRITTEN = "label"
"""A key of a verdict's metadata: its label as judgekit wrote it, which shows a person's edit."""
RECORDED = "recorded"
"""A key of a verdict's metadata: "true" where it is a copy of a recorded judge's."""


@dataclass(frozen=True)
class Window:
    """When the wanted traces began: from `since` on, and before `until`."""

    since: datetime | None = None
    until: datetime | None = None
    skipped: Skipped | None = None

    def __contains__(self, time: datetime) -> bool:
        return (self.since or time) <= time and (self.until is None or time < self.until)

    def __str__(self) -> str:
        ends = {"since": self.since, "before": self.until}
        return " and ".join(f"{word} {at:%Y-%m-%d %H:%M} UTC" for word, at in ends.items() if at)

    @property
    def flags(self) -> str:
        ends = {"--since": self.since, "--until": self.until}
        return " and ".join(flag for flag, at in ends.items() if at)

    @property
    def parts(self) -> Iterator["Window"]:
        """The times before the skipped traces, and after them."""
        if not (skipped := self.skipped):
            yield self
            return
        if skipped.start and (self.since is None or self.since < skipped.start):
            yield Window(self.since, skipped.start)
        if skipped.end:
            yield Window(max(skipped.end, self.since or skipped.end), self.until)

    @property
    def ids(self) -> Collection[str]:
        """The traces to ask for one by one."""
        return self.skipped.but if self.skipped else ()

    def widened(self, by: timedelta) -> "Window":
        return Window(self.since and self.since - by, self.until and self.until + by)


@dataclass(frozen=True)
class Verdict:
    """A judge's verdict, as it goes on a trace."""

    trace: str
    criterion: str
    source: str
    """`judgekit:FINGERPRINT`, under which no person writes."""
    label: str | int
    score: float | None
    reason: str | None
    """`None` for a verdict of an earlier run, whose reason was not kept."""
    metadata: Mapping[str, str]

    @property
    def key(self) -> tuple[str, str]:
        return self.trace, self.criterion


@dataclass(frozen=True)
class Written:
    """A verdict that is on a trace already."""

    id: str
    label: str
    reason: str
    metadata: Mapping[str, Any]
    taken_over: bool
    """A person has overridden it, or made it their own."""

    @property
    def is_corrected(self) -> bool:
        return self.taken_over or self.label != self.metadata.get(AS_WRITTEN, self.label)

    def says(self, verdict: Verdict) -> bool:
        has_metadata = verdict.metadata.items() <= self.metadata.items()
        return has_metadata and (self.label, self.reason) == (str(verdict.label), verdict.reason)


OnTrace = dict[tuple[str, str], Written]
"""By criterion and source."""


class Platform(Protocol):
    """One experiment or project. It raises only `JudgekitError`, which holds no login."""

    batch: ClassVar[int]
    """The most verdicts for one `write`, which stores all of them or none."""

    def read(self, window: Window) -> Export | None:
        """Every trace in the window. `None` where there is none."""

    def written(self, traces: Collection[str]) -> dict[str, OnTrace]:
        """judgekit's verdicts on each of these traces that exists."""

    def write(self, verdicts: Sequence[tuple[Verdict, Written | None]]) -> None:
        """Add each verdict, or put it in the place of the earlier one."""


def in_requests(ids: Iterable[str]) -> Iterator[list[str]]:
    every = list(ids)
    return (every[at : at + _IDS_IN_A_REQUEST] for at in range(0, len(every), _IDS_IN_A_REQUEST))


def is_copy(source: str | None, metadata: Mapping[str, Any] | None) -> bool:
    """A recorded judge's verdict that was written back. If read, one judge would become two."""
    return (source or "").startswith(OWN_SOURCE) and (metadata or {}).get(RECORDED) == "true"


def without_login(address: str) -> str:
    """An address for links and messages: no user, password, query or fragment."""
    scheme, mark, rest = address.partition("://")
    login, _, place = (rest if mark else address).rpartition("@")
    if re.search(r"[?#]", login):  # what follows the @ may be the end of a token
        place = "..."
    place = re.split(r"[?#;]", place)[0].rstrip("/")
    return f"{scheme}://{place}" if mark else place
