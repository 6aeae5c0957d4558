"""The anchors whose verdicts changed, with what it takes to read why."""

import pandas as pd

from judgekit.calibration.drift.anchor_audit import AnchorAudit
from judgekit.calibration.drift.effect_sizes import moved_anchors


def changed_items(
    audit: AnchorAudit, anchors: pd.DataFrame, calls: pd.DataFrame
) -> list[pd.DataFrame]:
    """A table for each criterion: the verdicts, the judge's reasoning now, and the texts."""
    rubric, tables = audit.certificate.instrument.rubric, []
    for criterion in rubric.criteria:
        moved = moved_anchors(audit.history(criterion)).rename(columns={"reference": "raters"})
        items = anchors.iloc[moved.index]
        moved.insert(0, "id", items["id"].array)
        moved.insert(1, "criterion", criterion.name)
        moved["reasoning"] = _reasoning(moved, calls[calls["criterion"] == criterion.name])
        texts = {f"text:{name}": items[name].array for name in rubric.show if name in items}
        tables.append(moved.assign(**texts))
    return tables


def _reasoning(moved: pd.DataFrame, calls: pd.DataFrame) -> list[str]:
    """Of a call that gave the new verdict."""
    calls = calls[calls["id"].isin(moved["id"])].reindex(
        columns=["id", "order", "status", "label", "reasoning"]
    )
    said, wanted = calls.astype("str"), moved[["id", "order", "now"]].astype("str")
    said["now"] = said["label"].fillna(said["status"])
    for table in (said, wanted):
        table["order"] = table["order"] == "ba"
    keys = list(wanted.columns)
    return wanted.merge(said.drop_duplicates(keys), on=keys, how="left")["reasoning"].tolist()
