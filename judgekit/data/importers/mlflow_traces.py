"""MLflow 3's traces: `Trace.to_json()`, the table of `search_traces`, and the API's replies."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from judgekit.data.formats.cells import cell_text
from judgekit.data.importers.export import Export, Row, first_record, nested
from judgekit.data.importers.traced import Rating, add_traces, missing_pages
from judgekit.data.spans.conventions import error_of, hex_id, key_values, read_span, total_cost
from judgekit.data.spans.reader import FAILED
from judgekit.data.spans.span import Span, Trace
from judgekit.data.traces.values import first

_FAULTS = {"ERROR": FAILED, "IN_PROGRESS": "had not ended"}
_CUT_OFF = "came without spans, and with the texts cut off or missing"
_REFERENCES = ("expected_response", "expected_answer", "expected_output", "expected_facts")


def recognises(document: Any) -> bool:
    record = first_record(_listed(document))
    record = first_record(record["traces"]) if "traces" in record else record
    if {"trace_id", "trace", "trace_metadata", "assessments"} <= record.keys():
        return True
    info = first(record, ("info", "trace_info")) or record
    return isinstance(info, dict) and {"trace_id", "trace_location"} <= info.keys()


def _listed(document: Any) -> list[Any]:
    return document if isinstance(document, list) else [document]


def read(document: Any) -> Export:
    export = Export("MLflow")
    pages = [page for page in _listed(document) if "traces" in page]
    searches = [page for page in pages if "trace_info" not in first_record(page["traces"])]
    export.warnings.extend(missing_pages(searches, "next_page_token"))
    infos: dict[str, Row] = {}
    spans: dict[str, list[Row]] = {}
    for record in (one for page in _listed(document) for one in page.get("traces", [page])):
        record = nested(record["trace"], "trace") if "trace" in record else record
        info = first(record, ("info", "trace_info")) or record
        infos[id_ := info["trace_id"]] = info
        spans[id_] = (record.get("data") or record).get("spans") or spans.get(id_, [])
    traces = [_trace(info, spans[id_], export) for id_, info in infos.items()]
    ratings = [rating for info in infos.values() for rating in _ratings(info, export)]
    _note_sources([one for info in infos.values() for one in _feedback(info)], export)
    return add_traces(export, traces, ratings)


def _trace(info: Row, spans: list[Row], export: Export) -> Trace:
    metadata = info.get("trace_metadata") or {}
    trace = Trace(info["trace_id"], {span.id: span for span in map(_span, spans)})
    trace.fault = _FAULTS.get(info.get("state", ""))
    own = metadata | (info.get("tags") or {})
    trace.metadata = {key: value for key, value in own.items() if not key.startswith("mlflow.")}
    columns = {
        "group": metadata.get("mlflow.trace.session"),
        "cost": total_cost(metadata.get("mlflow.trace.cost")),
        "reference": _reference(info, export),
    }
    trace.columns = {name: value for name, value in columns.items() if value is not None}
    if not spans:
        export.leave_out("steps and passages, which a page of search results lacks", trace.id)
        trace.columns["messages"] = None
        try:
            trace.spans = {"": _summary(info)}
        except (KeyError, json.JSONDecodeError):
            trace.fault = trace.fault or _CUT_OFF
            trace.columns["timestamp"] = info.get("request_time")
    return trace


def _summary(info: Row) -> Span:
    """The root span, as far as a search result tells of it. A text that is cut off is not JSON."""
    asked, answered = (
        json.loads(info["trace_metadata"][f"mlflow.trace{side}"]) for side in ("Inputs", "Outputs")
    )
    start = round(datetime.fromisoformat(info["request_time"]).timestamp() * 1000) * 10**6
    seconds = float(info.get("execution_duration", "0").removesuffix("s"))
    end = start + round((seconds or (info.get("execution_duration_ms") or 0) / 1000) * 1e9)
    return Span("", None, "", "agent", start, end, input=asked, output=answered)


def _span(span: Row) -> Span:
    attributes = span.get("attributes") or {}
    return read_span(
        key_values(attributes)
        if isinstance(attributes, list)
        else {key: _decoded(value) for key, value in attributes.items()},
        id_=hex_id(span["span_id"]) or "",
        parent=hex_id(span.get("parent_span_id")),
        name=span["name"],
        start=int(span["start_time_unix_nano"]),
        end=int(span.get("end_time_unix_nano") or 0),
        error=error_of(span.get("status")),
    )


def _decoded(value: Any) -> Any:
    with suppress(ValueError, TypeError):
        return json.loads(value)
    return value


def _reference(info: Row, export: Export) -> Any:
    expected = {}
    for one in _assessments(info):
        if (expectation := one.get("expectation")) and one.get("valid") is not False:
            packed = expectation.get("serialized_value")
            value = _decoded(packed["value"]) if packed else expectation.get("value")
            expected[one["assessment_name"]] = value
    used = next((name for name in _REFERENCES if name in expected), None)
    for name in (name for name in expected if name != used):
        export.leave_out(f'the expectation "{name}"', info["trace_id"])
    return expected.get(used)


def _assessments(info: Row) -> list[Row]:
    """Oldest first, so that a rater's later label replaces the earlier."""
    return sorted(info.get("assessments") or (), key=lambda one: one.get("create_time") or "")


def _feedback(info: Row) -> list[Row]:
    return [one for one in _assessments(info) if "feedback" in one]


def _ratings(info: Row, export: Export) -> Iterator[Rating]:
    """A verdict that somebody overrode is kept: those are exactly the judge's errors."""
    feedback = _feedback(info)
    overriders = {one["overrides"]: one["source"] for one in feedback if one.get("overrides")}
    for one in _assessments(info):
        if not one.keys() & {"feedback", "expectation"}:
            export.leave_out(f'the assessment "{one["assessment_name"]}"', info["trace_id"])
    for one in feedback:
        source, said = one["source"], one["feedback"] or {}
        rating = Rating(
            info["trace_id"],
            hex_id(one.get("span_id")),
            one["assessment_name"],
            source.get("source_id") or source["source_type"].lower(),
            by_person=source["source_type"] == "HUMAN",
            value=None if said.get("error") else said.get("value"),
            reason=cell_text(one.get("rationale")),
        )
        is_own_change = overriders.get(one.get("assessment_id")) == source
        if one.get("valid") is False and (rating.is_label or is_own_change):
            export.leave_out("ratings that a correction replaced", info["trace_id"])
        else:
            yield rating


def _note_sources(feedback: list[Row], export: Export) -> None:
    kinds = [one["source"]["source_type"] for one in feedback]
    if "CODE" in kinds:
        export.notes.append(
            "feedback from CODE is read as verdicts. That is MLflow's default source, so log "
            'people\'s with source=AssessmentSource("HUMAN", NAME).'
        )
    labels = [one for one, kind in zip(feedback, kinds, strict=True) if kind == "HUMAN"]
    if labels and all(one.get("overrides") for one in labels):
        export.warnings.append(
            "every label overrides a verdict, so the judge will look worse than it is. "
            "Label a random sample too, with `judgekit labels sample`."
        )
