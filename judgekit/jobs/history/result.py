"""The result of `history`."""

from typing import Literal

import pandas as pd

from judgekit.jobs.monitor.result import Alarm
from judgekit.schema.base import Model
from judgekit.schema.estimate import Estimate
from judgekit.schema.findings import CommandOutput
from judgekit.schema.history import HistoryEntry
from judgekit.schema.period import Point


class Movement(Model):
    """A criterion's latest figure, and the one before it that it can be compared with."""

    basis: Literal["raw", "corrected"]
    after: Point
    before: Point | None = None

    @property
    def gain(self) -> float:
        """Below zero where it is for the worse."""
        old, new = (each and getattr(each, self.basis) for each in (self.before, self.after))
        return self.after.sign * (new.value - old.value) if old and new else 0.0


class HistoryResult(CommandOutput):
    command: Literal["history"] = "history"
    certificate: str
    entries: tuple[HistoryEntry, ...]
    """From oldest to newest."""
    points: tuple[Point, ...] = ()
    """The series: each release, file of traffic and monitored period once, by the items' time."""
    movements: tuple[Movement, ...] = ()
    alarms: tuple[Alarm, ...] = ()
    """Those of the latest `monitor`, and a traffic alarm that it could not test again."""
    reason: str | None = None
    next_command: str | None = None
    """What is due, and why: the certificate does not hold, or the latest run was no pass."""
    out: str | None = None
    report: str | None = None
    """The page's path."""


def history_table(history: HistoryResult) -> pd.DataFrame:
    """A row for each entry. An estimate takes four columns."""
    rows = [entry.model_dump(mode="json") for entry in history.entries]
    for row in rows:
        for name in ("raw", "corrected"):
            figures = row.pop(name) or dict.fromkeys(Estimate.model_fields)
            row |= {f"{name}_{part}".removesuffix("_value"): at for part, at in figures.items()}
    table = pd.DataFrame(rows)
    numbers = [name for name in table.columns if name.startswith(("raw", "corrected"))]
    whole = ("_n", "_series")
    return table.astype({name: "Int64" if name.endswith(whole) else float for name in numbers})
