"""The anchor verdicts that a certificate keeps, and the audits that were held against them."""

from datetime import datetime
from typing import Literal

from judgekit.schema.base import Model


class Baseline(Model):
    ids: tuple[str, ...]


class AuditRecord(Model):
    time: datetime
    run: str
    decision: Literal["stable", "drift", "inconclusive"]
