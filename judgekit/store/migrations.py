"""Upgrades what earlier releases stored, as it is read. No other module knows an old format.

The files themselves stay as they are. Every release so far wrote `format: 1`, so each migration
recognises its old form by what is missing. `tests/fixtures/` has an example of each.
"""

import glob
import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

Fields = dict[str, Any]
"""A JSON object as it was stored."""

_FAILED_FRESH_LABELS = "The judge fails its gate on the fresh labels."


def upgrade_certificate(fields: Fields, path: Path) -> Fields:
    gates = {row["criterion"]: _gate_behind(row) for row in fields["results"]}
    return fields | {
        "gates": gates | fields.get("gates", {}),
        "audits": [_with_causes(audit) for audit in fields.get("audits", ())],
        "replaces": fields.get("replaces") or _predecessor(path, fields["run"]),
    }


def _gate_behind(result: Fields) -> Fields:
    """A certificate without `gates` has its thresholds only inside the checks of its results."""
    gate: Fields = {"min": {}, "max": {}, "slices": {}}
    for check in result["gate"]:
        column, _, value = (check.get("slice") or "").partition("=")
        if not column:
            gate[check["side"]][check["metric"]] = check["threshold"]
        elif value not in gate["slices"].setdefault(column, []):
            gate["slices"][column].append(value)
    return gate


def _with_causes(audit: Fields) -> Fields:
    """An audit without `causes` says why it found drift only in the sentences of its reason."""
    if "causes" in audit or audit["decision"] != "drift":
        return audit
    reason = audit.get("reason") or ""
    causes = [] if reason == _FAILED_FRESH_LABELS else ["verdicts_changed"]
    if _FAILED_FRESH_LABELS in reason:
        causes.append("failed_fresh_labels")
    return audit | {"causes": causes}


def _predecessor(path: Path, run: str) -> str | None:
    """A certificate that names no predecessor may have one in `superseded/`, under its name."""
    if path.parent.name == "superseded":
        folder, name = path.parent, path.stem.rpartition("--")[0]
    else:
        folder, name = path.parent / "superseded", path.stem
    runs = (file.stem.removeprefix(f"{name}--") for file in folder.glob(f"{glob.escape(name)}--*"))
    earlier = (each for each in runs if re.fullmatch(r"\d{8}-\d{6}-\w+", each) and each < run)
    return max(earlier, default=None)


def upgrade_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """A run's table without `cluster` has its groups only by name."""
    if "group" in rows and "cluster" not in rows:
        rows = rows.assign(cluster=pd.factorize(rows["group"], sort=True)[0])
    return rows


def changed_rows(result: Fields) -> Iterator[Fields]:
    """An audit without `changed.jsonl` lists the anchors that changed in its result."""
    for criterion in result.get("results", ()):
        for item in criterion.get("moved_items", ()):
            row = {name: item[name] for name in ("id", "order", "before", "now")}
            yield row | {"criterion": criterion["criterion"], "raters": item["reference"]}


def upgrade_sheet_key(parts: list[Any]) -> list[Any]:
    """A key of four parts has no digest of its row's texts."""
    return [*parts, ""] if len(parts) == 4 else parts


def upgrade_cache(database: sqlite3.Connection) -> None:
    """A cache without the table `tickets` has never had a batch out."""
    database.execute(
        """CREATE TABLE IF NOT EXISTS tickets (
        scope TEXT NOT NULL, key TEXT NOT NULL, ticket TEXT NOT NULL, PRIMARY KEY (scope, key)
        ) WITHOUT ROWID"""
    )
