"""Argilla's records, nested or flat. Responses are labels, and a suggestion is its agent's verdict.

Each question is a criterion.
"""

import re
from collections import defaultdict
from typing import Any

from judgekit.data.formats.cells import cell_text
from judgekit.data.importers.export import UNREADABLE, Export, Row, first_record, is_single, nested
from judgekit.data.importers.forms import choices_label, is_free_text, note_of
from judgekit.schema.errors import InputError

_FLAT = re.compile(r"(.+)\.(responses(?:\.users|\.status)?|suggestion(?:\.agent|\.score)?)")
_SECTIONS = ("fields", "metadata", "responses", "suggestions", "vectors")
_BOOKKEEPING = ("id", "_server_id", "status", "inserted_at", "updated_at")


def recognises(document: Any) -> bool:
    keys = first_record(document).keys()
    is_flat = any(str(key).endswith((".responses.users", ".suggestion.agent")) for key in keys)
    return is_flat or "_server_id" in keys or {"fields", "responses", "suggestions"} <= keys


def read(document: Any) -> Export:
    export = Export("Argilla")
    is_nested = {"fields", "responses"} <= document[0].keys()
    records = [*map(_from_nested if is_nested else _from_flat, document)]
    answers = defaultdict(list)
    for record in records:
        for answer in (*record["responses"], *record["suggestions"]):
            answers[answer["question"]].append(answer["value"])
    typed = [name for name in answers if is_free_text(name, answers[name])]
    unread = {name for name in answers if _is_ranking_or_spans(answers[name])}
    for record in records:
        id_ = record["id"]
        export.add_item({"id": id_}, record["metadata"], record["fields"])
        if record["vectors"]:
            export.leave_out("vectors", id_)
        for answer in (*record["responses"], *record["suggestions"]):
            if answer["question"] in unread:
                export.leave_out(f'the rankings or spans of "{answer["question"]}"', id_)
        skipped = {*typed, *unread}
        _add_responses(export, record, typed, skipped)
        _add_suggestions(export, record, typed, skipped)
    export.notes.extend(f'"{name}" is free text, so it was read as notes.' for name in typed)
    if export.labels and export.verdicts:
        export.notes.append(
            "Argilla shows raters the suggestions. If yours saw these, they agree with the judge "
            "more than they would have unaided."
        )
    return export


def _add_responses(export: Export, record: Row, typed: list[str], skipped: set[str]) -> None:
    by_user = defaultdict(list)
    for response in record["responses"]:
        if (status := response.get("status") or "submitted") == "submitted":
            by_user[response.get("user_id")].append(response)
        else:
            export.leave_out(f'responses whose status is "{status}"', record["id"])
    for user, responses in by_user.items():
        note = note_of(
            {one["question"]: one["value"] for one in responses if one["question"] in typed}
        )
        rated = [response for response in responses if response["question"] not in skipped]
        if note and not rated:
            export.leave_out("notes without a label", record["id"])
        for response in rated:
            if (label := _label(response["value"])) is None:
                raise InputError(
                    f'record {record["id"]}: a response to "{response["question"]}" is no label, '
                    "list of labels or rating. Correct it, or export the records again."
                )
            rating = {"id": record["id"], "criterion": response["question"], "rater": user}
            export.labels.append(rating | {"label": label, "note": note})


def _add_suggestions(export: Export, record: Row, typed: list[str], skipped: set[str]) -> None:
    suggestions = record["suggestions"]
    for suggestion in suggestions:
        if suggestion["question"] in skipped:
            continue
        agent, label = suggestion.get("agent"), _label(suggestion["value"])
        own = [one for one in suggestions if one["question"] in typed and one.get("agent") == agent]
        export.verdicts.append(
            {"id": record["id"], "criterion": suggestion["question"], "judge": agent or "argilla"}
            | (UNREADABLE if label is None else {"status": "ok", "label": label})
            | {"reasoning": note_of({one["question"]: one["value"] for one in own})}
        )


def _label(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(choice, str) for choice in value):
        return choices_label(value)
    return value if is_single(value) else None


def _is_ranking_or_spans(values: list[Any]) -> bool:
    """A ranking looks like ticked choices, but always lists them all."""
    if not all(isinstance(value, list) for value in values):
        return False
    labels = {*map(_label, values)}
    return None in labels or (len(labels) == 1 and len(values[0]) > 1)


def _from_nested(row: Row) -> Row:
    sections = {name: nested(row.get(name), name) or {} for name in _SECTIONS}
    if lists := [name for name in _SECTIONS if not isinstance(sections[name], dict)]:
        raise InputError(
            f'its "{lists[0]}" are not as Argilla 2 exports them. Save the records with '
            "dataset.records.to_json(PATH)."
        )
    others = {key: row[key] for key in row if key not in (*_SECTIONS, *_BOOKKEEPING)}
    responses = [
        response | {"question": question}
        for question, given in sections["responses"].items()
        for response in given or []
    ]
    suggestions = [one | {"question": name} for name, one in sections["suggestions"].items() if one]
    return sections | {
        "id": row["id"],
        "metadata": others | sections["metadata"],
        "responses": _answered(responses),
        "suggestions": _answered(suggestions),
    }


def _from_flat(row: Row) -> Row:
    """Fields, metadata and vectors lie side by side, and a question's responses are lists."""
    questions: dict[str, Row] = defaultdict(dict)
    fields, vectors = {}, {}
    for key, cell in row.items():
        if match := _FLAT.fullmatch(key):
            is_list = match[2].startswith("responses") or str(cell).startswith(("['", '["', "[{"))
            questions[match[1]][match[2]] = nested(cell, key) if is_list else cell
        elif isinstance(cell, list) and cell and all(isinstance(one, float) for one in cell):
            vectors[key] = cell
        elif key not in _BOOKKEEPING:
            fields[key] = cell
    responses, suggestions = [], []
    for question, cells in questions.items():
        values = cells.get("responses") or []
        users = cells.get("responses.users") or []
        statuses = cells.get("responses.status") or [None] * len(users)
        if not (isinstance(values, list) and len(values) == len(users) == len(statuses)):
            raise InputError(
                f'record {row["id"]}: "{question}.responses" and its ".users" are not lists of one '
                "length. Export the records again, with both."
            )
        responses += [
            {"question": question, "value": value, "user_id": user, "status": status}
            for value, user, status in zip(values, users, statuses, strict=True)
        ]
        suggested = {"value": cells.get("suggestion"), "agent": cells.get("suggestion.agent")}
        suggestions.append(suggested | {"question": question})
    return {
        "id": row["id"],
        "fields": fields,
        "metadata": {},
        "vectors": vectors,
        "responses": _answered(responses),
        "suggestions": _answered(suggestions),
    }


def _answered(answers: list[Row]) -> list[Row]:
    return [answer for answer in answers if cell_text(answer.get("value"))]
