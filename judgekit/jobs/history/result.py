"""The result of `history`."""

from typing import Literal

import pandas as pd

from judgekit.schema.estimate import Estimate
from judgekit.schema.findings import CommandOutput
from judgekit.schema.history import HistoryEntry


class HistoryResult(CommandOutput):
    command: Literal["history"] = "history"
    certificate: str
    entries: tuple[HistoryEntry, ...]
    """From oldest to newest."""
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
