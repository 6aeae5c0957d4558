"""The result of `monitor`."""

from datetime import date
from typing import Literal

from judgekit.jobs.score.result import ScoringJudge
from judgekit.schema.assessment import TraceLink
from judgekit.schema.base import Model
from judgekit.schema.calling import Usage
from judgekit.schema.estimate import Estimate
from judgekit.schema.measure import Directed
from judgekit.schema.period import Period
from judgekit.schema.results import ResultWithCommand

AlarmKind = Literal["score", "labels", "agreement", "traffic"]


class AlarmSlice(Model):
    """The items with one value in one column, where an alarm shows more than elsewhere."""

    column: str
    value: str
    before: Estimate | None = None
    """`None` where the first weeks had no such item."""
    after: Estimate


class AlarmItem(Model):
    """An item to look at. Its texts are stored apart, as the run's `failing` items."""

    id: str
    day: date
    verdict: str | None = None
    """The judge's label, or its status where it gave none."""
    reference: str | None = None
    """The raters' label, where it was drawn for them."""
    link: TraceLink = None


class Alarm(Model):
    kind: AlarmKind
    criterion: str | None
    """`None` for `traffic`."""
    since: date
    """The day from which the evidence has built up."""
    raised: date | None = None
    """The day on which it became enough."""
    until: date | None = None
    """The last bad day, where the days after it look like the first weeks again."""
    message: str
    """What happened and by how much, in a sentence or two. It quotes nothing from items."""
    before: Estimate | None = None
    after: Estimate | None = None
    where: tuple[AlarmSlice, ...] = ()
    items: tuple[AlarmItem, ...] = ()
    next_step: str = ""
    """A sentence that leads up to `next_command`."""
    next_command: str | None = None
    restart_command: str | None = None
    """This run's command with the `--since` that accepts the change."""


class Watch(Model):
    """What one kind of alarm could see on one criterion."""

    kind: AlarmKind
    criterion: str | None
    state: Literal["calm", "alarm", "learning", "off"]
    message: str
    """What a calm result could have seen; else what it still needs."""
    detectable: float | None = None
    """The smallest change that it would likely find in the time that `message` names."""
    looks_worse: bool = False
    """There is no alarm, but the latest figure is on the bad side."""
    next_command: str | None = None
    """Draws the labels that it lacks."""
    first_command: str | None = None
    """What that needs first on another machine: this run."""


class WatchedScore(Directed):
    """One criterion's raw score, in the first weeks and lately."""

    criterion: str
    lowest: float = 0.0
    highest: float = 1.0
    baseline: Estimate | None = None
    """Over the first weeks, or as much of them as there is."""
    baseline_days: int = 0
    baseline_end: date | None = None
    """The first day after them; `None` while they are being gathered."""
    latest: Estimate | None = None
    """Over the last seven whole days that have verdicts."""


class MonitorResult(ResultWithCommand):
    command: Literal["monitor"] = "monitor"
    decision: Literal["stable", "alarm", "learning", "refused", "incomplete", "dry-run"]
    dataset: str
    judges: tuple[ScoringJudge, ...]
    """One for each certificate."""
    alarms: tuple[Alarm, ...] = ()
    watches: tuple[Watch, ...] = ()
    results: tuple[WatchedScore, ...] = ()
    periods: tuple[Period, ...] = ()
    """Each day's raw score, and the raters' score of each week that has labels."""
    since: date | None = None
    """As `--since` gave it."""
    first_day: date | None = None
    last_day: date | None = None
    n: int = 0
    """The items that the series counts."""
    judged: int = 0
    """The items that this run judged. The others' verdicts came from rows."""
    by: tuple[str, ...] = ()
    usage: Usage | None = None
    out: str | None = None

    @property
    def is_concluded(self) -> bool:
        """Whether the series was tested whole. A blocker leaves that so, though it is no pass."""
        return self.decision not in ("refused", "incomplete") or not self.reason
