"""Label Studio's JSON and JSON-MIN exports. Each control of the labelling form is a criterion."""

from collections.abc import Iterator
from typing import Any, Literal

from judgekit.data.columns import ID_NAMES, ITEM_NAMES
from judgekit.data.formats.json_records import parse_json
from judgekit.data.importers.export import Export, Row, first_record
from judgekit.schema.errors import name_some
from judgekit.schema.label_words import is_label_word
from judgekit.schema.tables import plain_header

_SIDES = {"left": "a", "right": "b"}
_BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}
_TEXTS = {header for name, others in ITEM_NAMES.items() for header in (name, *others)}


def recognises(document: Any) -> bool:
    keys = first_record(document).keys()
    return {"annotations", "data"} <= keys or {"annotation_id", "annotator", "lead_time"} <= keys


def read(document: Any) -> Export:
    is_flat = "annotations" not in document[0]
    tasks = list(_as_tasks(document)) if is_flat else document
    # The flat forms write the task's number over any `id` in its data.
    numbers: Literal["certain", "doubtful"] = "doubtful" if is_flat else "certain"
    has_ids = any(_id_key(task["data"]) for task in tasks)
    export = Export("Label Studio", own_numbers=None if has_ids else numbers)
    skipped = []
    places: dict[str, int] = {}
    firsts: dict[str, Row] = {}
    for task in tasks:
        data, key = task["data"], _id_key(task["data"])
        id_ = data[key] if key else task["id"]
        item = {name: data[name] for name in data if name != key} | {"id": id_}
        # Tasks may share an id and still differ. The flat rows of one task differ in their remarks.
        item = firsts.setdefault(str(task["id"]), item) if is_flat else item
        if (place := places.setdefault(str(item), len(places))) == len(export.items):
            export.items.append(item)
        for annotation in task["annotations"]:
            if annotation.get("was_cancelled"):
                skipped.append(id_)
                continue
            rater = annotation.get("completed_by")
            rater = (rater.get("email") or rater.get("id")) if isinstance(rater, dict) else rater
            export.labels.extend(
                {"id": id_, "item": place, "rater": rater} | row for row in _labels(annotation)
            )
        for prediction in task.get("predictions") or []:
            if isinstance(prediction, dict):  # most exports give only its number
                call = {"id": id_, "item": place, "judge": prediction.get("model_version")}
                export.verdicts.extend(call | row for row in _labels(prediction))
    if skipped:
        export.notes.append(
            f"skipped by a rater, so no label ({len(skipped):,}): {name_some(skipped)}."
        )
    return export


def _id_key(data: Row) -> str | None:
    keys = {plain_header(key): key for key in data}
    return next((keys[name] for name in ("id", *ID_NAMES["id"]) if name in keys), None)


def _labels(annotation: Row) -> Iterator[Row]:
    for result in annotation.get("result") or []:
        if (label := _label(result.get("value") or {})) is not None:
            yield {"criterion": result["from_name"], "label": label}


def _label(value: Row) -> Any:
    if "selected" in value:
        return _SIDES.get(value["selected"], value["selected"])
    if "choices" in value:
        return ", ".join(value["choices"])
    return value.get("rating", value.get("number"))


def _as_tasks(rows: list[Row]) -> Iterator[Row]:
    """JSON-MIN and CSV have a flat row an annotation, with the controls among the task's data."""
    controls = [
        key
        for key in dict.fromkeys(key for row in rows for key in row)
        if key not in _BOOKKEEPING
        and plain_header(key) not in _TEXTS.union(ID_NAMES["id"])
        and _is_control(key, [row[key] for row in rows if row.get(key) not in (None, "")])
    ]
    for row in rows:
        given = [key for key in controls if row.get(key) not in (None, "")]
        results = [{"from_name": key, "value": _value(row[key])} for key in given]
        yield {
            "id": row["id"],
            "data": {key: row[key] for key in row if key not in _BOOKKEEPING.union(controls)},
            "annotations": [{"completed_by": row.get("annotator"), "result": results}],
        }


def _is_control(key: str, cells: list[Any]) -> bool:
    values = [_value(cell) for cell in cells]
    if not values or any(_label(value) is None for value in values):
        return False
    choices = {_label(value) for value in values if "choices" in value}
    named = key in ("label", "choice", "verdict", "sentiment", "category")
    return named or all(is_label_word(choice) for choice in choices)


def _value(cell: Any) -> Row:
    if isinstance(cell, str) and cell.startswith(('[{"', '{"choices"')):
        cell = parse_json(cell, "a cell of the Label Studio export")
    if isinstance(cell, str):
        return {"choices": [cell]}
    return cell if isinstance(cell, dict) else first_record(cell)
