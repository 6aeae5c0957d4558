"""Reads the raw replies of a recorded judge by the rules for a live one."""

import numpy as np
import pandas as pd

from judgekit.judging.backends.protocol import encodable
from judgekit.judging.prompts.parse import ParsedReply, ReplyParser
from judgekit.schema.calling import Reply
from judgekit.schema.rubric import Rubric
from judgekit.schema.tables import label_in_order


def read_recorded(
    calls: pd.DataFrame, rubric: Rubric, items: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Reads `raw` where a call has no status, and leniently where it is invalid.

    With `items`, a verdict that a reply merely copies from the graded text is recognised.
    """
    is_open = calls["status"].isna()
    if "raw" in calls:
        is_open |= (calls["status"] == "invalid") & calls["raw"].notna()
    rows = np.flatnonzero(is_open)
    if not len(rows):
        return calls

    chosen = calls.iloc[rows].reindex(columns=["id", "criterion", "order", "status", "raw"])
    readings = pd.DataFrame(_read(chosen, rubric, items), dtype=object)
    filled = {}
    for name in ParsedReply._fields:
        has_value = readings[name].notna().to_numpy()
        if has_value.any():
            column = calls.reindex(columns=[name])[name].astype("str").copy()
            column.iloc[rows[has_value]] = pd.Index(readings[name][has_value], dtype="str")
            filled[name] = column
    return calls.assign(**filled)


def _read(calls: pd.DataFrame, rubric: Rubric, items: pd.DataFrame | None) -> list[ParsedReply]:
    readers = {
        criterion.name: ReplyParser(criterion, rubric.verdict_pattern, bare=True)
        for criterion in rubric.criteria
    }
    graded = pd.DataFrame() if items is None else items.set_index("id").filter(rubric.show)
    texts = graded.reindex(calls["id"].astype("str")).fillna("").to_numpy().tolist()
    known: dict[tuple[str, ...], ParsedReply] = {}
    readings = []
    columns = (calls[name].tolist() for name in ("criterion", "order", "status", "raw"))
    for shown, name, order, status, raw in zip(texts, *columns, strict=True):
        text = raw if isinstance(raw, str) else ""
        if isinstance(status, str):
            reading = ParsedReply("invalid", lenient_label=readers[name].lenient(text))
        elif (key := (name, text, *shown)) in known:
            reading = known[key]
        else:
            reading = known[key] = readers[name].read(Reply(content=text), shown)
        readings.append(
            reading._replace(
                label=label_in_order(reading.label, order),
                lenient_label=label_in_order(reading.lenient_label, order),
                reasoning=encodable(reading.reasoning),
            )
        )
    return readings
