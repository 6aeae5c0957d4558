"""Label Studio's JSON and JSON-MIN exports. Each control of the labelling form is a criterion."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

from judgekit.data.columns import ID_NAMES, ITEM_NAMES
from judgekit.data.formats.cells import cell_text
from judgekit.data.importers.export import Export, Row, first_record, is_single, nested
from judgekit.data.importers.forms import choices_label, is_free_text, is_named_as_remark, note_of
from judgekit.schema.errors import InputError
from judgekit.schema.label_words import is_label_word
from judgekit.schema.tables import ADJUDICATOR, plain_header

_SIDES = {"left": "a", "right": "b"}
_BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}
_OF_THE_TASK = {h for name, others in (ITEM_NAMES | ID_NAMES).items() for h in (name, *others)}
_USUAL_CONTROLS = ("label", "choice", "verdict", "sentiment", "category")


def recognises(document: Any) -> bool:
    keys = first_record(document).keys()
    return {"annotations", "data"} <= keys or {"annotation_id", "annotator", "lead_time"} <= keys


def read(document: Any) -> Export:
    is_flat = "annotations" not in document[0]
    controls = _controls(document) if is_flat else {}
    tasks = [_as_task(row, controls) for row in document] if is_flat else document
    # The flat forms write the task's number over any `id` in its data.
    numbers: Literal["certain", "doubtful"] = "doubtful" if is_flat else "certain"
    has_ids = any(_id_key(task["data"]) for task in tasks)
    export = Export("Label Studio", own_numbers=None if has_ids else numbers)
    places: dict[str, int] = {}
    for task in tasks:
        data, key = task["data"], _id_key(task["data"])
        id_ = data[key] if key else task["id"]
        item = {name: data[name] for name in data if name != key} | {"id": id_}
        # Tasks may share an id and still differ.
        if (place := places.setdefault(str(item), len(places))) == len(export.items):
            export.items.append(item)
        _add_answers(export, task, {"id": id_, "item": place})
    # Of one rater's two annotations the later stands, and the flat forms list it first.
    export.labels.sort(key=lambda label: (label["item"], label["updated"]))
    export.number_repeats()
    if any(label["rater"] == ADJUDICATOR for label in export.labels):
        export.notes.append("an annotation marked as ground truth is the adjudicated label.")
    typed = [name for name in controls if controls[name] == "text"]
    export.notes.extend(f'"{name}" is free text, so it was read as notes.' for name in typed)
    return export


def _add_answers(export: Export, task: Row, about: Row) -> None:
    for annotation in task["annotations"]:
        if annotation.get("was_cancelled"):
            export.leave_out("tasks skipped by a rater", about["id"])
            continue
        rater = annotation.get("completed_by")
        rater = (rater.get("email") or rater.get("id")) if isinstance(rater, dict) else rater
        rating = about | {
            "rater": ADJUDICATOR if annotation.get("ground_truth") else rater,
            "annotation": f"{annotation.get('id')} {annotation.get('created_at')}",
            "updated": cell_text(annotation.get("updated_at")),
        }
        export.labels.extend(rating | row for row in _answers(annotation, "note", export, about))
    for prediction in task.get("predictions") or []:
        if isinstance(prediction, dict):
            call = about | {"judge": prediction.get("model_version")}
            rows = _answers(prediction, "reasoning", export, about)
            export.verdicts.extend(call | row for row in rows)
        else:
            export.leave_out("predictions of which it has only the number", about["id"])
    for _ in task.get("drafts") or []:
        export.leave_out("drafts", about["id"])


def _id_key(data: Row) -> str | None:
    keys = {plain_header(key): key for key in data}
    return next((keys[name] for name in ("id", *ID_NAMES["id"]) if name in keys), None)


def _answers(annotation: Row, typed: str, export: Export, about: Row) -> Iterator[Row]:
    """A row for each control that gives one label, with what was typed under the key `typed`."""
    results = [
        (result.get("from_name") or result.get("type"), result.get("value") or {})
        for result in annotation.get("result") or []
    ]
    times = Counter(name for name, _ in results)
    labels, texts = {}, {}
    for name, value in results:
        is_of_a_region = times[name] > 1 or not value.keys().isdisjoint(("start", "x", "points"))
        if not is_of_a_region and (label := _label(value)) is not None:
            labels[name] = label
        elif not is_of_a_region and value.keys() == {"text"}:
            lines = value["text"] if isinstance(value["text"], list) else [value["text"]]
            texts[name] = "\n".join(map(cell_text, lines))
        else:
            export.leave_out(f'answers to "{name}" that are no label of a whole task', about["id"])
    if texts and not labels:
        export.leave_out("notes without a label", about["id"])
    for name, label in labels.items():
        yield {"criterion": name, "label": label, typed: note_of(texts)}


def _label(value: Row) -> Any:
    if isinstance(value.get("selected"), str):
        return _SIDES.get(value["selected"], value["selected"])
    if isinstance(choices := value.get("choices", value.get("taxonomy")), list):
        # A taxonomy's answer, or a nested choice, is a path from the top.
        return choices_label(one if isinstance(one, str) else " > ".join(one) for one in choices)
    number = value.get("rating", value.get("number"))
    return number if is_single(number) else None


def _as_task(row: Row, controls: dict[str, str]) -> Row:
    """JSON-MIN and CSV have a flat row an annotation, with the controls among the task's data."""
    results = [
        {"from_name": key, "value": value}
        for key, kind in controls.items()
        if cell_text(row.get(key))
        for value in _values(row[key], key, kind)
    ]
    annotation = {"id": row.get("annotation_id"), "completed_by": row.get("annotator")}
    annotation |= {key: row.get(key) for key in ("created_at", "updated_at")}
    return {
        "id": row["id"],
        "data": {key: row[key] for key in row if key not in _BOOKKEEPING and key not in controls},
        "annotations": [annotation | {"result": results}],
    }


def _controls(rows: list[Row]) -> dict[str, str]:
    """The flat columns that raters filled, each of the kind "choices" or "text"."""
    keys = list(dict.fromkeys(key for row in rows for key in row))
    kinds = {key: _kind(key, rows) for key in keys if key not in _BOOKKEEPING}
    controls = {key: kind for key, kind in kinds.items() if kind}
    # JSON-MIN has the task's data, then `id`, the controls and `annotator`. CSV may be sorted.
    data = keys[: keys.index("id")] if keys.index("id") < keys.index("annotator") else []
    later = {key: kind for key, kind in controls.items() if key not in data or _varies(key, rows)}
    return later if "choices" in later.values() else controls


def _kind(key: str, rows: list[Row]) -> str | None:
    cells = [row[key] for row in rows if cell_text(row.get(key))]
    varies = _varies(key, rows)
    if not cells or (plain_header(key) in _OF_THE_TASK and not varies):
        return None
    values = [value for cell in cells for value in _values(cell, key, "choices")]
    if any(_label(value) is not None and "choices" not in value for value in values):
        return "choices"
    words = [_label(value) for value in values if "choices" in value]
    if not words:  # spans and the like, which are named as left out
        return "choices" if varies or any("labels" in value for value in values) else None
    if (varies or is_named_as_remark(key)) and is_free_text(key, words):
        return "text"
    is_ticked = any(len(value.get("choices", ())) > 1 for value in values)
    is_control = varies or is_ticked or key in _USUAL_CONTROLS or all(map(is_label_word, words))
    return "choices" if is_control else None


def _varies(key: str, rows: list[Row]) -> bool:
    """Whether the rows of some task differ here, as its data never does."""
    cells = defaultdict(set)
    for row in rows:
        cells[cell_text(row["id"])].add(cell_text(row.get(key)))
    return any(len(texts) > 1 for texts in cells.values())


def _values(cell: Any, key: str, kind: str) -> list[Row]:
    """A flat cell as the values of an annotation's results. One choice or text is written bare."""
    if isinstance(cell, str) and cell.startswith(('[{"', '{"choices"', '{"text"')):
        with suppress(InputError):
            cell = nested(cell, key)
    return [
        {kind: [one]} if isinstance(one, str) else one if isinstance(one, dict) else {}
        for one in (cell if isinstance(cell, list) else [cell])
    ]
