"""Inspect's evaluation logs, as `.json` or `.eval`. Scorers are criteria, epochs are repeats."""

import math
from collections.abc import Iterator
from typing import Any

from judgekit.data.formats.archives import Archive
from judgekit.data.formats.json_records import parse_json
from judgekit.data.importers.export import Export, Row, slices_of
from judgekit.schema.errors import name_some

_GRADES = {"C": "pass", "I": "fail", "N": "fail", "P": "partial"}
_KEPT = ("id", "epoch", "input", "target", "output", "scores", "metadata", "error")


def recognises(document: Any) -> bool:
    header = document.get("eval") if isinstance(document, dict) else None
    return isinstance(header, dict) and "task" in header


def unpack(archive: Archive, name: str) -> Row | None:
    """An `.eval` archive as the document that the `.json` format holds."""
    headers = [m for m in ("header.json", "_journal/start.json") if m in archive.namelist()]
    if not headers:
        return None
    members = [m for m in dict.fromkeys(archive.namelist()) if m.startswith("samples/")]
    samples = (parse_json(archive.read(member), f"{name}, {member}") for member in members)
    return {
        **parse_json(archive.read(headers[0]), name),
        "samples": [{key: sample.get(key) for key in _KEPT} for sample in samples],
    }


def read(document: Any) -> Export:
    export = Export("Inspect")
    task = document["eval"]
    samples = sorted(document.get("samples") or [], key=lambda sample: sample.get("epoch") or 1)
    items: dict[str, Row] = {}
    varied = set()
    judges = {
        criterion: _judge(task, scorer)
        for sample in samples
        for scorer, criterion, _ in _scores(sample)
    } or {scorer["name"]: _judge(task, scorer["name"]) for scorer in task.get("scorers") or []}
    for sample in samples:
        item = _item(sample, task)
        if items.setdefault(str(sample["id"]), item)["output"] != item["output"]:
            varied.add(str(sample["id"]))
        scores = {criterion: score for _, criterion, score in _scores(sample)}
        for criterion, judge in judges.items():
            key = {"id": sample["id"], "criterion": criterion}
            call = {"judge": judge, "repeat": (sample.get("epoch") or 1) - 1}
            export.verdicts.append(key | call | _verdict(scores.get(criterion)))
            export.labels.extend(key | edit for edit in _edits(scores.get(criterion)))
    export.items.extend(items.values())
    if varied:
        export.notes.append(
            f"the output differs between epochs for {name_some(sorted(varied))}. Epochs are read "
            "as repeats and the first one's output is kept, so a label may not fit the others."
        )
    if export.labels:
        export.notes.append(
            "where a person edited a score, the judge's own verdict was taken from its history. "
            "Edits alone are no random sample of labels."
        )
    return export


def _item(sample: Row, task: Row) -> Row:
    output = sample.get("output") or {}
    choice = (output.get("choices") or [{}])[0]
    target = sample.get("target")
    return slices_of(sample.get("metadata")) | {
        "id": sample["id"],
        "input": sample.get("input"),
        "reference": " | ".join(target) if isinstance(target, list) else target,
        "output": output.get("completion") or _text(choice.get("message", {}).get("content")),
        "model": task.get("model"),
    }


def _text(content: Any) -> Any:
    if not isinstance(content, list):
        return content
    return "\n".join(part["text"] for part in content if "text" in part)


def _judge(task: Row, scorer: str) -> str:
    options = {one["name"]: one.get("options") or {} for one in task.get("scorers") or []}
    runner = (task.get("model_roles") or {}).get("grader")
    model = options.get(scorer, {}).get("model") or runner
    model = model.get("model") if isinstance(model, dict) else model
    return model if isinstance(model, str) else "inspect"


def _scores(sample: Row) -> Iterator[tuple[str, str, Row]]:
    """Scorer, criterion and score. A score whose value is a mapping has a criterion a key."""
    for scorer, score in (sample.get("scores") or {}).items():
        if not isinstance(score.get("value"), dict):
            yield scorer, scorer, score
            continue
        for key, value in score["value"].items():
            history = [
                step | {"value": step["value"].get(key)}
                for step in score.get("history") or []
                if isinstance(step.get("value"), dict)
            ]
            yield scorer, key, score | {"value": value, "history": history}


def _label(value: Any) -> Any:
    if isinstance(value, float) and math.isnan(value):
        return None
    return _GRADES.get(value, value) if isinstance(value, str) else value


def _verdict(score: Row | None) -> Row:
    if score is None:
        return {"status": "error", "reason": "not_scored", "label": None}
    own = (score.get("history") or [score])[0]
    label, explanation = _label(own.get("value")), own.get("explanation")
    # Older releases store a grader's unreadable reply as "incorrect".
    if label is None or str(explanation).startswith("Grade not found in model output"):
        return {"status": "invalid", "reason": "unreadable", "label": None, "raw": explanation}
    return {"status": "ok", "label": label, "reasoning": explanation}


def _edits(score: Row | None) -> list[Row]:
    return [
        {"rater": (edit.get("provenance") or {}).get("author"), "label": _label(edit["value"])}
        for edit in ((score or {}).get("history") or [])[1:]
        if edit.get("value", "UNCHANGED") != "UNCHANGED"
    ]
