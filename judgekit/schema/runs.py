"""A run's manifest, which is what it takes to repeat it."""

from datetime import datetime

from pydantic import JsonValue

from judgekit.schema.base import Model, Stored
from judgekit.schema.calling import Delivery
from judgekit.schema.dataset import SourceFile
from judgekit.schema.judge import Instrument
from judgekit.schema.rubric import Rubric, join_rubrics


class ManifestJudge(Model):
    instrument: Instrument
    fingerprint: str
    delivery: Delivery = Delivery()


class Manifest(Stored):
    run: str
    command: str
    started: datetime
    finished: datetime | None = None
    """`None` while the run is under way, and after it was interrupted."""
    dataset: str
    files: tuple[SourceFile, ...] = ()
    until: str | None = None
    """For traces on a platform: those that began later are no part of this run."""
    numbered: bool | None = None
    """Whether the items' ids are only row numbers; `None` where that is not known."""
    judges: tuple[ManifestJudge, ...] = ()
    rubric_file: str | None = None
    certificate: str | None = None
    """The certificate that an audit or a score ran under; of several, the first."""
    other_certificates: tuple[str, ...] = ()
    options: dict[str, JsonValue] = {}
    """Every option of the command, as `commands.record` writes them."""
    versions: dict[str, str] = {}
    rows: dict[str, int] = {}
    """How many each table has, by which one that was cut short shows."""
    forgotten: int = 0
    """How many of its items `runs forget` has removed."""

    @property
    def certificates(self) -> tuple[str, ...]:
        """One for each of the `judges`, in a run that was under any."""
        return (self.certificate, *self.other_certificates) if self.certificate else ()

    @property
    def rubric(self) -> Rubric:
        """With the criteria of all its judges."""
        return join_rubrics([judge.instrument.rubric for judge in self.judges])
