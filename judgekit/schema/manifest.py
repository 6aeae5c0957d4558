"""The manifest of a run: what it takes to repeat it."""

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
    judges: tuple[ManifestJudge, ...] = ()
    certificate: str | None = None
    """The certificate that an audit or a score ran under."""
    options: dict[str, JsonValue] = {}
    versions: dict[str, str] = {}
