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

from judgekit.commands import IN_MEMORY
from judgekit.schema.base import digest
from judgekit.schema.judge import Judge
from judgekit.schema.tables import TEXT_COLUMNS
from judgekit.schema.text_digest import READING, TEXT_DIGEST

Fields = dict[str, Any]
"""A JSON object as it was stored."""

UNCODED = "uncoded"
"""The code of a finding that was stored only as a sentence."""
_FAILED_FRESH_LABELS = "The judge fails its gate on the fresh labels."


READ_ANEW = (
    r"""^\s*(?:\{(?s:.*)["']role["']|\[(?s:.*)(?:(?i:think(?:ing)?[>\]|]|\\u25c1)|<\||\x{25c1}"""
    r"""|assistantfinal|["'](?:error|errorText|isError|toolCallId|toolInvocations?|toolUse"""
    r"""|toolResult|reasoningContent|guardContent|citationsContent|parts|choices)["']))"""
)
"""In Arrow's syntax: cells with a lone message or a response, or with a chat that has thinking, a
failed call, or parts of Vercel's, Bedrock's or OpenTelemetry's. 0.1.0 read those as other texts."""
NAMED_TURN = r"(?m)^\x1e?\w+ \([^():\n]+\)(?::| calls )"
"""And the transcripts that name their speakers, which it did not."""


def is_of_earlier_reading(digest: str) -> bool:
    """For an item whose chat is read anew: such a digest cannot be compared with its texts."""
    return " chat." not in digest


def upgrade_digests(old: pd.DataFrame, new: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """A release's rows, to be paired with `new` ones, and how many items only their id pairs.

    Where a chat is read anew, an earlier digest of its input is taken to be today's.
    """
    if TEXT_DIGEST not in old or TEXT_DIGEST not in new:
        return old, 0
    is_anew = new[TEXT_DIGEST].str.contains(READING, regex=False, na=False)
    if not is_anew.any():
        return old, 0
    digests, pattern = old[TEXT_DIGEST].astype("str").fillna(""), r"(?:^| )(input:\w+)"
    then, now = (each.str.extract(pattern)[0] for each in (digests, new[TEXT_DIGEST]))
    today = old["id"].astype("str").map(dict(zip(new["id"][is_anew], now[is_anew], strict=True)))
    stale = digests.map(is_of_earlier_reading) & today.notna() & then.notna() & ~then.isin(now)
    parts = zip(digests[stale], then[stale], today[stale], strict=True)
    digests[stale] = pd.array([digest.replace(was, is_now) for digest, was, is_now in parts], "str")
    return old.assign(**{TEXT_DIGEST: digests}) if stale.any() else old, old["id"][stale].nunique()


def upgrade_certificate(fields: Fields, path: Path) -> Fields:
    gates = {row["criterion"]: _gate_behind(row) for row in fields["results"]}
    return fields | {
        "results": [upgrade_result(row) for row in fields["results"]],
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


def upgrade_result(fields: Fields) -> Fields:
    if "dear" in (saving := fields.get("saving") or {}):
        fields = fields | {"saving": saving | {"expensive": saving["dear"]}}
    return _with_findings(fields)


def _with_findings(fields: Fields) -> Fields:
    """A result without `findings` has only their sentences, and some not even as that."""
    if "findings" in fields or "warnings" not in fields:
        return fields
    warnings = [*fields["warnings"], *_unwritten_warnings(fields)]
    findings = [
        {"code": UNCODED, "level": level, "message": message}
        for level, messages in (("warning", warnings), ("note", fields.get("notes", ())))
        for message in messages
    ]
    upgraded: Fields = {"findings": findings}
    for name in ("results", "slices", "gate") if "command" in fields else ():
        upgraded[name] = [upgrade_result(row) for row in fields.get(name, ())]
    if fields.get("validation"):
        upgraded["validation"] = upgrade_result(fields["validation"])
    return fields | upgraded


def _unwritten_warnings(result: Fields) -> Iterator[str]:
    """The warnings that were made from other fields whenever the result was shown."""
    if result.get("split") == "dev":
        yield "This is the dev split: the result is exploratory, and certifies nothing."
    if result.get("attempts", {}).get("gate_changed"):
        yield "The gate was changed after a result on these labels was seen."
    if result.get("command") == "score" and result["needs_review"]:
        yield f"High-risk items that a person must review: {result['needs_review']:,}."
    if result.get("command") == "score" and result["unmeasured"]:
        yield f"Items outside the certificate's scope: {sum(result['unmeasured'].values()):,}."


def upgrade_manifest(fields: Fields) -> Fields:
    """A manifest without `human` among its options names its inputs only as the files it read."""
    options = dict(fields.get("options", {}))
    if "human" in options:
        return fields
    instruments = [each["instrument"] for each in fields.get("judges", ())]
    judges = [
        judge.model if judge.is_plain else IN_MEMORY
        for judge in (Judge.model_validate(each["judge"]) for each in instruments)
    ]
    gate, inputs = options.pop("gate", {}), _inputs_behind(fields)
    options |= inputs | {"min": options.pop("minimum", gate.get("min")), "max": gate.get("max")}
    rubrics = [each["rubric"] for each in instruments]
    is_written = any(criterion["question"] for each in rubrics for criterion in each["criteria"])
    is_lost = is_written and not (fields.get("rubric_file") or fields.get("certificate"))
    if is_lost or any(each != rubrics[0] for each in rubrics):
        options["rubric"] = IN_MEMORY
    else:
        options["rubric"] = fields.get("rubric_file")
    if fields["command"] == "score":
        options["items"] = options.pop("dataset") or inputs["items"]
        if options.get("against") == "last":  # which is another run by now
            options["against"] = IN_MEMORY
        options["certificate"] = fields.get("certificate")
        if not fields.get("certificate"):
            options["judge"] = options.get("judge") or judges[0]
            options |= {name: instruments[0][name] for name in ("orders", "repeats")}
    elif fields["command"] != "audit":
        options |= {"judge": judges, "threshold": instruments[0].get("threshold")}
    return fields | {"options": options}


def _inputs_behind(manifest: Fields) -> Fields:
    """The data options that would read a manifest's files again."""
    name = manifest["dataset"]
    found: Fields = {"dataset": [], "items": [], "human": [], "verdicts": []}
    for file in manifest.get("files", ()):
        path = Path(file["path"] or "")
        is_part = file["role"] != "dataset" and re.match("items|meta|human|judges", path.name)
        if is_part and path.parent.resolve().name == name:
            found["dataset"] = [str(path.parent)]
        elif is_part and re.fullmatch(rf"{re.escape(name)}-[0-9a-f]{{8}}", path.parent.name):
            found["dataset"] = [name]  # a public set, in the folder of downloads
        else:
            found[file["role"]].append(file["path"] or IN_MEMORY)
    return found | {role: next(iter(found[role]), None) for role in ("dataset", "items")}


def earlier_sketch_texts(items: pd.DataFrame) -> list[int]:
    """A sketch in the ledger may hash all of an item's texts exactly, and not its item key."""
    columns = [items[name].tolist() for name in TEXT_COLUMNS if name in items]
    return [int(digest(list(map(str, row)))[:8], 16) for row in zip(*columns, strict=True)]


def upgrade_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """A run's table may have its groups only by name, and its item keys as `text`, in decimal."""
    if "text" in rows:
        keys = [f"{int(key):016x}" if int(key) else None for key in rows["text"]]
        rows = rows.drop(columns="text").assign(item_key=pd.array(keys, "str"))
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
    database.execute(
        """CREATE INDEX IF NOT EXISTS stamps
        ON replies (json_extract(reply, '$.stamp')) WHERE json_valid(reply)"""
    )
