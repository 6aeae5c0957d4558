"""What every alarm is given, and what it gives back."""

from dataclasses import dataclass
from datetime import date

import pandas as pd

from judgekit.jobs.monitor.result import Alarm, Watch
from judgekit.jobs.score.inputs import ScoreInputs
from judgekit.options import MonitorOptions
from judgekit.schema.findings import Finding
from judgekit.schema.period import Period


@dataclass(frozen=True)
class Series:
    options: MonitorOptions
    inputs: ScoreInputs
    """The certificates and their judges. The dataset is this run's traffic, and may be empty."""
    rows: pd.DataFrame
    """As in `rows.py`, in order of time: those of these judges, from `since` on, in the sample."""
    since: date | None
    today: date
    """In UTC. It is not over, so its verdicts are not tested yet."""
    run: str


@dataclass(frozen=True)
class Checked:
    alarms: tuple[Alarm, ...] = ()
    watches: tuple[Watch, ...] = ()
    periods: tuple[Period, ...] = ()
    findings: tuple[Finding, ...] = ()
