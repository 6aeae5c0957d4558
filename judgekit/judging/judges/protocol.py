"""A runnable judge. Callers ask its traits, and never its kind."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from judgekit.judging.backends.protocol import Cache
from judgekit.judging.session import Session
from judgekit.judging.tabulation import CallColumns
from judgekit.options import CallOptions
from judgekit.schema.base import digest, updated
from judgekit.schema.calling import Delivery, Preview, Reply
from judgekit.schema.findings import Finding
from judgekit.schema.judge import Instrument, Judge, Prompt
from judgekit.schema.rubric import Rubric


@dataclass(frozen=True)
class Traits:
    live: bool = True
    """judgekit calls it, so its verdicts are today's and it can be asked again."""
    deterministic: bool = False
    """It samples nothing, so a second run would only repeat the first."""
    billed: bool = False
    """Its calls cost money."""
    reads_rubric: bool = False
    """It is a model that reads its prompt, so that worked examples may help it."""
    reads_files: bool = False
    """Its verdicts, or some of its members', are recorded ones, whatever text it is shown."""
    packages: tuple[str, ...] = ()
    """Those whose versions a run's manifest keeps."""


class MemberReply(Reply):
    """A reply as the stop rules of a judge made of judges see it."""

    member: str
    """The title of the judge that gave it."""


@dataclass(frozen=True)
class Judged:
    calls: pd.DataFrame
    """The table of calls of `schema.tables`."""
    delivery: Delivery = field(default_factory=Delivery)
    stopped: str | None = None
    """Why the run ended early. The calls that it never made are errors."""
    member_calls: pd.DataFrame | None = None
    """Where the judge is made of judges: their calls, of which `calls` is the outcome."""
    gaps: frozenset[str] = frozenset()
    """The items on which a recorded member, beside others, has no reply."""
    of_members: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """The verdicts of each of the runner's `anchored_members`, where it `asks_every_member`."""
    asked: pd.DataFrame | None = None
    """Where `calls` also has rows for items that the judge was not shown: the others."""

    def without_gaps(self, calls: pd.DataFrame) -> pd.DataFrame:
        """The calls that a drift test compares: all but those in an outage, unless none is left."""
        kept = calls[~calls["id"].isin(self.gaps)] if self.gaps else calls
        return kept if len(kept) else calls

    @property
    def made(self) -> pd.DataFrame:
        """The calls that were really made, which tell what was paid and what answered."""
        return next(one for one in (self.member_calls, self.asked, self.calls) if one is not None)


@dataclass(frozen=True)
class Recalled:
    """Cached replies from before this command."""

    calls: pd.DataFrame
    cache: Cache
    keys: set[str]


@dataclass(frozen=True)
class JudgeRunner(ABC):
    """An instrument that can be run. A kind of judge is a subclass, listed in the registry."""

    instrument: Instrument
    title: str
    """What results call it."""
    function: Callable[..., Any] | None = None
    """Where the judge is a function that was passed whole."""
    file: Path | None = None
    """The judge file that it came from."""
    replies_since: datetime | None = None
    """Replies cached before this time came from a judge that has since drifted."""
    oldest_reply: datetime | None = None
    """Cached replies from before this time are asked again, since nothing vouches for them."""
    members: tuple["JudgeRunner", ...] = ()
    """The judges that it is made of. `parts` has them as they are run."""
    gives_scores: bool = False
    """Its caller reads the numbers that it gives, so they need no threshold."""
    asks_every_member: bool = False
    """A cascade also asks its second member about the items that it does not hand on."""

    @property
    def reads_scores(self) -> bool:
        """Whether a number answers a pass/fail question."""
        return self.gives_scores or self.instrument.pass_mark is not None

    @property
    def parts(self) -> tuple["JudgeRunner", ...]:
        return tuple(
            replace(
                member,
                instrument=instrument,
                oldest_reply=self.oldest_reply,
                asks_every_member=self.asks_every_member,
            ).after(self.replies_since)
            for member, instrument in zip(self.members, self.instrument.members, strict=True)
        )

    def live_calls(self, made: pd.DataFrame) -> pd.DataFrame:
        """The calls behind its verdicts that were made, and not read from a file."""
        if not self.traits.reads_files or made.empty:
            return made
        live = [each.title for each in self.walk() if not each.traits.reads_files]
        return made[made["judge"].isin(live)]

    def walk(self) -> Iterator["JudgeRunner"]:
        """Itself, and every judge within it."""
        yield self
        for part in self.parts:
            yield from part.walk()

    @property
    def leaves(self) -> list["JudgeRunner"]:
        """The judges that give it verdicts: itself, or those at the bottom of its members."""
        return [each for each in self.walk() if not each.members]

    @property
    def anchored_members(self) -> dict[str, "JudgeRunner"]:
        """The members whose change its own verdicts could hide, by place, as in "1" or "0.1"."""
        return {
            f"{place}.{within}": member
            for place, part in enumerate(self.parts)
            for within, member in part.anchored_members.items()
        }

    def author_of(self, reply: Reply) -> str:
        """The title of the leaf that gave a reply which a stop rule was shown."""
        return reply.member if isinstance(reply, MemberReply) else self.title

    @property
    def endpoint(self) -> str | None:
        """The server that a leaf's calls go to, where that is not its provider's own."""
        return self.instrument.judge.api_base

    @property
    def reads_prompt(self) -> bool:
        """Whether a leaf is given the rubric's wording, and not only an item's fields."""
        return bool(self.instrument.prompts)

    @property
    def code(self) -> str | None:
        """A digest of the code or weights that a leaf runs in this process."""
        return None

    @property
    def source_files(self) -> Mapping[str, Path]:
        """The Python files behind `code`, by module."""
        return {}

    @property
    @abstractmethod
    def traits(self) -> Traits: ...

    @abstractmethod
    def check(self, items: pd.DataFrame, session: Session) -> None:
        """Raise whatever can be known to be wrong before a call is paid for."""

    @abstractmethod
    def grade(self, items: pd.DataFrame, session: Session) -> Judged:
        """The calls on these items, under `title`. A call that fails is a row, not an exception."""

    def grade_one(self, item: Mapping[str, str], session: Session) -> CallColumns:
        """`grade` for a service. A kind overrides it only to spare the cost of a table."""
        calls = self.grade(pd.DataFrame([dict(item)], dtype="str"), session).calls
        return {
            str(name): np.where(cells.isna(), np.array(None), cells)
            for name, cells in calls.items()
        }

    def send_ahead(self, items: pd.DataFrame, session: Session) -> None:
        """With `--batch`, start the calls that `grade` will need, so that several waits are one."""
        for part in self.parts:
            part.send_ahead(items, session)

    def recall(self, items: pd.DataFrame, session: Session) -> Recalled | None:
        """What the cache holds from earlier commands of its own replies, not its members'."""
        return None

    def preview(self, items: pd.DataFrame, session: Session) -> Preview | None:
        """What `grade` would send; `None` for a judge that is sent nothing."""
        return None

    def version(self, session: Session | None = None) -> str:
        """A digest of the endpoint, code or files that answer behind the fingerprint.

        Only a judge that reads files needs the session.
        """
        return digest(self._answering(session))[:16]

    def needs_trust(self, options: CallOptions) -> str | None:
        """What a stranger's certificate would have it run or send, as in "runs the code X"."""
        return None

    def findings(self, judged: Judged) -> Iterator[Finding]:
        """What the user should know of the way that it was reached, and of its replies."""
        for part in self.parts:
            own = judged.made["judge"].isin([each.title for each in part.walk()])
            yield from part.findings(Judged(judged.made[own], judged.delivery))

    @classmethod
    def with_defaults(cls, judge: Judge) -> Judge:
        """The judge with those settings written out that depend on its model."""
        return judge

    @classmethod
    def write_prompts(cls, judge: Judge, rubric: Rubric) -> tuple[Prompt, ...]:
        """Every word that this judge will be sent. The instrument keeps them."""
        return ()

    @classmethod
    def reached_by(cls, judge: Judge, options: CallOptions) -> Judge:
        """The judge with those options that say how to reach it."""
        return judge

    def after(self, *times: datetime | None) -> Self:
        """The same judge, reusing no reply from before any of these times."""
        latest = max((time for time in (self.replies_since, *times) if time), default=None)
        return replace(self, replies_since=latest)

    def changed(self, **fields: object) -> Self:
        """The same judge, with these fields of its instrument changed."""
        return replace(self, instrument=updated(self.instrument, **fields))

    def why_incomplete(self, judged: Judged, subject: str | None = None) -> str | None:
        """What to tell the user where calls are missing that a second try could make."""
        if not self.traits.live:
            return None
        tables = (judged.calls, *judged.of_members.values())
        failing = [each for each in tables if (each["status"] == "error").any()]
        if judged.stopped is None and not failing:
            return None
        calls = failing[0] if failing else judged.calls
        failed = calls[calls["status"] == "error"]
        cause = judged.stopped or failed["reason"].mode().iloc[0]
        return (
            f"{subject or self.title}: {len(failed):,} of {len(calls):,} calls have no "
            f"reply ({cause.rstrip('.')}). The same command resumes the run."
        )

    def _answering(self, session: Session | None) -> object:
        return self.instrument.judge.api_base
