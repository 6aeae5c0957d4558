"""OpenTelemetry's files of traces and of logs (OTLP JSON). A line is a batch, not a trace."""

from collections.abc import Iterator
from typing import Any

from judgekit.data.formats.cells import cell_text
from judgekit.data.importers.export import Export, Row, first_record, plain_keys
from judgekit.data.importers.traced import Rating, add_traces
from judgekit.data.spans.conventions import error_of, hex_id, key_values, read_span
from judgekit.data.spans.span import Trace
from judgekit.data.traces.values import first

_EVALUATION = "gen_ai.evaluation."
_TEXTS = ("gen_ai.input.messages", "gen_ai.output.messages")
_JUDGE = "opentelemetry"


def recognises(document: Any) -> bool:
    batch = plain_keys(first_record(_batches(document)))
    return any(
        isinstance(batch.get(f"resource{signal}"), list) for signal in ("spans", "logs", "metrics")
    )


def _batches(document: Any) -> list[Any]:
    return document if isinstance(document, list) else [document]


def _records(document: Any, signal: str, key: str) -> Iterator[Row]:
    for batch in _batches(document):
        for resource in plain_keys(batch).get(f"resource{signal}") or ():
            for scope in plain_keys(resource).get(f"scope{signal}") or ():
                yield from map(_plain, plain_keys(scope).get(key) or ())


def _plain(record: Row) -> Row:
    record = plain_keys(record)
    ids = {key: hex_id(record.get(key)) for key in ("traceid", "spanid", "parentspanid")}
    return record | ids | {"attributes": key_values(record.get("attributes"))}


def read(document: Any) -> Export:
    export = Export("OpenTelemetry")
    spans = {(one["traceid"], one["spanid"]): one for one in _records(document, "spans", "spans")}
    events = [
        _plain(event) | {"traceid": trace, "spanid": id_}
        for (trace, id_), span in spans.items()
        for event in span.get("events") or ()
    ]
    events += _records(document, "logs", "logrecords")
    _add_texts(spans, events, export)
    traces: dict[str, Trace] = {}
    for (trace, id_), span in spans.items():
        traces.setdefault(trace, Trace(trace)).spans[id_] = read_span(
            span["attributes"],
            id_=id_,
            parent=span["parentspanid"],
            name=span.get("name", ""),
            start=int(span.get("starttimeunixnano") or 0),
            end=int(span.get("endtimeunixnano") or 0),
            error=error_of(span.get("status")),
        )
    responses = {span["attributes"].get("gen_ai.response.id"): key for key, span in spans.items()}
    ratings = {}
    for event in (event for event in events if f"{_EVALUATION}name" in event["attributes"]):
        said = event["attributes"]
        response = said.get("gen_ai.response.id")
        # An evaluator that runs later has a trace of its own, and names the response.
        trace, span_id = (response and responses.get(response)) or (
            event["traceid"],
            event["spanid"],
        )
        if trace:
            ratings[cell_text(event)] = _rating(trace, span_id, said)
        else:
            export.leave_out("evaluations of responses that are in no trace here", response)
    if ratings:
        export.notes.append(f'evaluations do not say who judged, so are verdicts of "{_JUDGE}".')
    return add_traces(export, traces.values(), [*ratings.values()])


def _add_texts(spans: dict[tuple[str, str], Row], events: list[Row], export: Export) -> None:
    """Give each span the texts that were logged apart. Without spans, each such record is one."""
    has_spans = bool(spans)
    for event in (event for event in events if event["attributes"].keys() & {*_TEXTS}):
        key = event["traceid"], event["spanid"]
        if key in spans:
            spans[key]["attributes"] = event["attributes"] | spans[key]["attributes"]
        elif has_spans or not all(key):
            export.leave_out("logged model calls whose span is missing", key[0] or "no trace")
        else:
            time = event.get("timeunixnano") or event.get("observedtimeunixnano")
            times = {"starttimeunixnano": time, "endtimeunixnano": time}
            spans[key] = event | times | {"parentspanid": "unknown"}


def _rating(trace: str, span: str | None, said: Row) -> Rating:
    score = said.get(f"{_EVALUATION}score.value")
    value = first(said, (f"{_EVALUATION}score.label", f"{_EVALUATION}score.value"))
    return Rating(
        trace,
        span,
        said[f"{_EVALUATION}name"],
        _JUDGE,
        by_person=False,
        value=None if said.get("error.type") else value,
        reason=cell_text(said.get(f"{_EVALUATION}explanation")),
        score=score,
    )
