"""A run's manifest, which is what it takes to repeat it."""

from datetime import datetime

from pydantic import JsonValue

from judgekit.schema.base import Model, Stored
from judgekit.schema.calling import Delivery
from judgekit.schema.dataset import SourceFile
from judgekit.schema.judge import Instrument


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
    numbered: bool | None = None
    """Whether the items' ids are only row numbers; `None` where that is not known."""
    judges: tuple[ManifestJudge, ...] = ()
    rubric_file: str | None = None
    certificate: str | None = None
    """The certificate that an audit or a score ran under."""
    options: dict[str, JsonValue] = {}
    """Every option of the command, as `commands.record` writes them."""
    versions: dict[str, str] = {}
