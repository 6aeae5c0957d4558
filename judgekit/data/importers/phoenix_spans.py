"""Phoenix's spans and annotations: the API's pages, the client's lists, and its DataFrames."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from judgekit.data.formats.cells import cell_text
from judgekit.data.importers.export import Export, Row, first_record, nested
from judgekit.data.importers.traced import Rating, add_traces, missing_pages
from judgekit.data.spans.conventions import error_of, read_span
from judgekit.data.spans.reader import EPOCH
from judgekit.data.spans.span import Span, Trace
from judgekit.data.traces.values import first, parsed
from judgekit.schema.errors import InputError

_JUDGES = {"LLM": "phoenix", "CODE": "phoenix-code"}
_TEXTS = ("input.value", "output.value")


def recognises(document: Any) -> bool:
    pages = _pages(document)
    record = first_record(next((page["data"] for page in pages if page["data"]), None))
    return _is_span(record) or _is_annotation(record)


def _pages(document: Any) -> list[Row]:
    """The API's replies, of which a file may hold several. Any other record is a page of one."""
    entries = document if isinstance(document, list) else [document]
    return [
        one if isinstance(one, dict) and isinstance(one.get("data"), list) else {"data": [one]}
        for one in entries
    ]


def _is_span(record: Row) -> bool:
    has_ids = "context" in record or "context.trace_id" in record
    return has_ids and {"span_kind", "start_time", "status_code"} <= record.keys()


def _is_annotation(record: Row) -> bool:
    return "annotator_kind" in record and any(key.split(".")[0] == "result" for key in record)


def read(document: Any) -> Export:
    export = Export("Phoenix")
    pages = _pages(document)
    for is_kind in (_is_span, _is_annotation):
        replies = [page for page in pages if is_kind(first_record(page["data"]))]
        export.warnings.extend(missing_pages(replies, "next_cursor"))
    traces: dict[str, Trace] = {}
    annotations: dict[object, Row] = {}
    for place, record in enumerate((one for page in pages for one in page["data"]), 1):
        if not (_is_span(record) or _is_annotation(record)):
            raise InputError(f"record {place} is neither a span nor an annotation. Remove it.")
        if _is_span(record):
            id_, span = _span(record)
            traces.setdefault(id_, Trace(id_)).spans[span.id] = span
        if _is_annotation(record) and record["annotator_kind"]:
            annotations[record.get("id") or place] = record
    ratings = []
    for one in sorted(annotations.values(), key=lambda one: cell_text(one.get("updated_at"))):
        rating = _rating(one)
        if cell_text(one.get("document_position")) or not (rating.trace or rating.span):
            subject = rating.span or one.get("session_id")
            export.leave_out(f'ratings of "{rating.name}" on a passage or a session', subject)
        elif rating.name == "note" and rating.value is None:
            if rating.is_label:  # its identifier is made up, and names no rater
                ratings.append(replace(rating, who=""))
            else:
                export.leave_out("notes that no person wrote", rating.trace or rating.span)
        else:
            ratings.append(rating)
    return add_traces(export, traces.values(), ratings)


def _span(record: Row) -> tuple[str, Span]:
    """The id of its trace, and the span."""
    flat = dict(_flattened("context", nested(record.get("context"), "context") or {})) | record
    attributes = dict(nested(record.get("attributes"), "attributes") or {})
    for header, cell in record.items():
        if header.startswith("attributes.") and cell_text(cell):
            key = header.removeprefix("attributes.")
            is_packed = isinstance(cell, str) and key not in _TEXTS
            attributes.update(_flattened(key, (is_packed and parsed(cell)) or cell))
    ids = [cell_text(flat.get(f"context.{key}")).strip() for key in ("trace_id", "span_id")]
    if not all(ids):
        raise InputError(f'the span "{record.get("name")}" lacks an id. Export the spans again.')
    return ids[0], read_span(
        {"openinference.span.kind": record["span_kind"]} | attributes
        if record["span_kind"] != "UNKNOWN"
        else attributes,
        id_=ids[1],
        parent=cell_text(record.get("parent_id")).strip() or None,
        name=cell_text(record.get("name")),
        start=_nanoseconds(record["start_time"]),
        end=_nanoseconds(record.get("end_time") or record["start_time"]),
        error=error_of({"code": record["status_code"], "message": record.get("status_message")}),
    )


def _flattened(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A DataFrame nests some of the attributes that the span had flat."""
    if isinstance(value, dict) and key != "metadata":
        for inner, entry in value.items():
            yield from _flattened(f"{key}.{inner}", entry)
    elif first_record(value) and not key.startswith("gen_ai."):
        for place, entry in enumerate(value):
            yield from _flattened(f"{key}.{place}", entry)
    elif value is not None:
        yield key, value


def _nanoseconds(written: Any) -> int:
    text = cell_text(written).strip()
    if text.isdecimal() and len(text) == len("1700000000000"):  # pandas' JSON has milliseconds
        return int(text) * 10**6
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f'a span\'s time, "{text}", is not as Phoenix writes it (2025-01-31T09:00:00+00:00). '
            "Export the spans again, and do not save them from a spreadsheet."
        ) from None
    return (time.replace(tzinfo=time.tzinfo or UTC) - EPOCH) // timedelta(microseconds=1) * 1000


def _rating(annotation: Row) -> Rating:
    cells = dict(_flattened("result", nested(annotation.get("result"), "result") or {}))
    cells |= {key: value for key, value in annotation.items() if cell_text(value).strip()}
    name, kind = first(cells, ("annotation_name", "name")), cells["annotator_kind"].strip().upper()
    if kind not in ("HUMAN", *_JUDGES):
        raise InputError(f'"{kind}" is no annotator_kind. Write HUMAN, LLM or CODE.')
    # Without logins only the identifier tells raters apart.
    who = first(cells, ("identifier", "user_id")) or _JUDGES.get(kind, "human")
    return Rating(
        cells.get("trace_id"),
        first(cells, ("span_id", "context.span_id")),
        name,
        cell_text(who).strip(),
        by_person=kind == "HUMAN",
        value=first(cells, ("result.label", "result.score")),
        reason=cell_text(cells.get("result.explanation")),
        score=cells.get("result.score"),
    )
