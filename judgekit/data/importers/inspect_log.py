"""Inspect's evaluation logs, as `.json` or `.eval`. Scorers are criteria, epochs are repeats."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from judgekit.data.formats.archives import Archive
from judgekit.data.formats.json_records import parse_json
from judgekit.data.importers.export import NOT_SCORED, UNREADABLE, Export, Row, is_single
from judgekit.schema.errors import name_some
from judgekit.schema.tables import INSUFFICIENT

_GRADES = {"C": "pass", "I": "fail", "N": "fail", "P": "partial"}
_KEPT = ("id", "epoch", "target", "output", "scores", "metadata", "invalidation")
_UNCHANGED = "UNCHANGED"
_ATTACHMENT = "attachment://"


class Scale(NamedTuple):
    """One value that a scorer gives each sample. `key` is its place in a mapping, if it has one."""

    scorer: str
    key: str | None
    criterion: str
    judge: str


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
    header = parse_json(archive.read(headers[0]), name)
    return {"status": "started", **header, "samples": [*map(_without_events, samples)]}


def read(document: Any) -> Export:
    export = Export("Inspect")
    samples = []
    for sample in map(_without_events, document.get("samples") or []):
        if sample["invalidation"]:
            export.leave_out("samples that were invalidated", sample["id"])
        else:
            samples.append(sample)
    samples.sort(key=lambda sample: sample["epoch"] or 1)
    scales = _scales(samples, document["eval"])
    outputs: dict[str, Any] = {}
    varied = set()
    for sample in samples:
        id_, output = str(sample["id"]), _output(sample, export)
        if id_ not in outputs:
            outputs[id_] = output
            export.add_item(_item(sample, document["eval"], output), sample["metadata"])
        scores = sample["scores"] or {}
        for scale in scales:
            call = {"id": id_, "criterion": scale.criterion, "judge": scale.judge}
            own = _scorers_own(scores.get(scale.scorer))
            export.verdicts.append(
                call | {"repeat": (sample["epoch"] or 1) - 1} | _verdict(own, scale.key)
            )
        if outputs[id_] != output:
            varied.add(id_)
        for label in _labels(sample, scales, export):
            if outputs[id_] == output:
                export.labels.append(label)
            else:
                export.leave_out("labels of a later epoch's output", id_)
    if varied:
        export.notes.append(
            f"the output differs between epochs for {name_some(sorted(varied))}. Epochs are read "
            "as repeats and the first one's output is kept, so a label may not fit the others."
        )
    if {label["criterion"] for label in export.labels} & {scale.criterion for scale in scales}:
        export.notes.append(
            "where a person edited a score, the judge's own verdict was taken from its history. "
            "Edits alone are no random sample of labels."
        )
    if (status := document.get("status", "success")) != "success":
        export.warnings.append(
            f'its status is "{status}", so samples may be missing. Run inspect eval-retry.'
        )
    return export


def _without_events(sample: Row) -> Row:
    """What is read of a sample. Its events are most of a log."""
    attachments = sample.get("attachments") or {}

    def resolved(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: resolved(inner) for key, inner in value.items()}
        if isinstance(value, str) and value.startswith(_ATTACHMENT):
            return attachments.get(value.removeprefix(_ATTACHMENT), value)
        return [*map(resolved, value)] if isinstance(value, list) else value

    chats = {key: sample.get(key) for key in ("input", "messages")}
    return {key: sample.get(key) for key in _KEPT} | (resolved(chats) if attachments else chats)


def _item(sample: Row, task: Row, output: Any) -> Row:
    target = sample["target"]
    return {
        "id": sample["id"],
        "input": sample["input"],
        "reference": " | ".join(target) if isinstance(target, list) else target,
        "output": output,
        "model": task.get("model"),
    } | ({"messages": sample["messages"]} if sample["messages"] else {})


def _output(sample: Row, export: Export) -> Any:
    output = sample["output"] or {}
    first, *others = output.get("choices") or [{}]
    if others:
        export.leave_out("a reply's choices after the first", sample["id"])
    content = first.get("message", {}).get("content")
    if isinstance(content, list):
        for kind in {part.get("type") for part in content if "text" not in part} - {"reasoning"}:
            export.leave_out(f'the "{kind}" parts of the output', sample["id"])
        content = "\n".join(part["text"] for part in content if "text" in part)
    return output.get("completion") or content


def _scales(samples: list[Row], task: Row) -> list[Scale]:
    """What the scorers gave. Those that answer one question are told apart by their names."""
    declared = _declared_scorers(task)
    keys: dict[str, dict[str, None]] = {}
    for sample in samples:
        for scorer, score in (sample["scores"] or {}).items():
            if own := _scorers_own(score):
                value = own.get("value")
                keys.setdefault(scorer, {}).update(
                    dict.fromkeys(value) if isinstance(value, dict) else {}
                )
    scales = [
        Scale(scorer, key, key or _question(scorer, declared), _model(scorer, declared, task))
        for scorer in keys or declared
        for key in [*keys.get(scorer, ())] or [None]
    ]
    asked = Counter(scale.criterion for scale in scales)
    rivals = {scale.scorer for scale in scales if asked[scale.criterion] > 1}
    return [one._replace(judge=one.scorer) if one.scorer in rivals else one for one in scales]


def _declared_scorers(task: Row) -> dict[str, Row]:
    """The task's scorers under the names of their scores: a second `match` gives `match1`."""
    declared: dict[str, Row] = {}
    for scorer in task.get("scorers") or []:
        base = name = scorer["name"].rpartition("/")[2]
        number = 0
        while name in declared:
            number += 1
            name = f"{base}{number}"
        declared[name] = scorer
    return declared


def _question(scorer: str, declared: dict[str, Row]) -> str:
    """The first scorer that differs from this one only in its model, and so asks the same."""

    def asks(name: str) -> tuple[str, Row]:
        return declared[name]["name"], (declared[name].get("options") or {}) | {"model": None}

    if scorer not in declared:
        return scorer
    return next(name for name in declared if asks(name) == asks(scorer))


def _model(scorer: str, declared: dict[str, Row], task: Row) -> str:
    options = declared.get(scorer, {}).get("options") or {}
    model = options.get("model") or (task.get("model_roles") or {}).get("grader")
    model = model.get("model") if isinstance(model, dict) else model
    return model if isinstance(model, str) else "inspect"


def _scorers_own(score: Row | None) -> Row | None:
    """A score before any edit. `None` for one that a person added, which has a provenance."""
    first = score and (score.get("history") or [score])[0]
    return None if not first or first.get("provenance") else first


def _label(value: Any) -> Any:
    return _GRADES.get(value, value) if is_single(value) else None


def _verdict(score: Row | None, key: str | None) -> Row:
    if score is None:
        return NOT_SCORED
    value, explanation = score.get("value"), score.get("explanation")
    if key is not None:  # an unscored sample has NaN in place of the whole mapping
        value = value.get(key) if isinstance(value, dict) else None
    label = _label(value)
    if label is None and score.get("reason") == INSUFFICIENT:  # as `certified_scorer` writes it
        return {"status": INSUFFICIENT, "label": None, "reasoning": explanation}
    has_failed = score.get("reason") in ("grader_failed", "scoring_failed")
    # Older releases store a grader's unreadable reply as "incorrect".
    if label is None or has_failed or str(explanation).startswith("Grade not found in model"):
        return UNREADABLE | {"raw": explanation}
    return {"status": "ok", "label": label, "reasoning": explanation}


def _labels(sample: Row, scales: list[Scale], export: Export) -> Iterator[Row]:
    """The scores that people added or edited."""
    criteria = {(scale.scorer, scale.key): scale.criterion for scale in scales}
    for scorer, score in (sample["scores"] or {}).items():
        for edit in (score.get("history") or [])[1 if _scorers_own(score) else 0 :]:
            if (reason := edit.get("reason")) in ("zeroed", "excluded"):
                export.leave_out(
                    f"edits that {reason} a sample, as they rate nothing", sample["id"]
                )
                continue
            value, provenance = edit.get("value", _UNCHANGED), edit.get("provenance") or {}
            reasons = (edit.get("explanation"), provenance.get("reason"))
            note = next((text for text in reasons if text and text != _UNCHANGED), None)
            values: dict[Any, Any] = value if isinstance(value, dict) else {None: value}
            for key, label in zip(values, map(_label, values.values()), strict=True):
                if label in (None, _UNCHANGED):
                    export.leave_out("edits that give no label", sample["id"])
                    continue
                yield {
                    "id": sample["id"],
                    "criterion": criteria.get((scorer, key), key or scorer),
                    "rater": provenance.get("author"),
                    "label": label,
                    "note": note,
                }
