"""What the importers of traces share: traces as items, and ratings as labels and verdicts."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from judgekit.data.importers.export import NOT_SCORED, UNREADABLE, Export, is_single
from judgekit.data.importers.forms import is_free_text, note_of
from judgekit.data.spans.reader import (
    NO_ROOT,
    NO_TEXT,
    NOT_AI,
    NoItemError,
    has_root,
    read_trace,
    unanswered_item,
)
from judgekit.data.spans.span import OWN_SOURCE, Trace
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.phrases import count
from judgekit.schema.tables import TRACE_FAULT

SPAN_ID = "span_id"
"""The header among an export's `other_names` under which its spans name their items."""

_ADVICE = {
    NO_TEXT: "To record it, set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY for "
    "OpenTelemetry's GenAI instrumentation, or unset OPENINFERENCE_HIDE_INPUTS and "
    "OPENINFERENCE_HIDE_OUTPUTS; a span of your own needs its input and output set. With "
    "EVENT_ONLY the texts are in the log file: append that to the file of traces.",
    NO_ROOT: "Export whole traces, with every page, once they have ended.",
}


@dataclass(frozen=True)
class Rating:
    """What a person or a judge said of a trace, or of one of its spans."""

    trace: str | None
    span: str | None
    name: str
    who: str
    by_person: bool
    value: Any
    """`None` for a judge's failure, and for a person's mere remark."""
    reason: str = ""
    score: float | None = None

    @property
    def is_label(self) -> bool:
        # A platform's client may call any annotation a person's, unless it is told otherwise.
        return self.by_person and not self.who.startswith(OWN_SOURCE)


def add_traces(export: Export, traces: Collection[Trace], ratings: Sequence[Rating]) -> Export:
    """Fill the export. Without traces, ratings keep the id of the trace or span that they name."""
    if not traces and not ratings:
        raise InputError("it holds no traces. Export some, or check the filter that chose them.")
    export = replace(export, names_criteria=True)
    answering = _add_items(export, traces)
    owners = {span: trace.id for trace in traces for span in trace.spans}
    placed = []
    for rating in ratings:
        id_ = rating.trace or owners.get(rating.span or "") or rating.span or ""
        if traces and id_ not in answering:
            export.leave_out("ratings of traces that are not judged", id_)
        elif traces and rating.span and rating.span not in answering[id_]:
            export.leave_out(f'ratings of "{rating.name}" on a step before the answer', id_)
        else:
            placed.append((id_, rating))
    _add_labels(export, [pair for pair in placed if pair[1].is_label])
    for id_, rating in (pair for pair in placed if not pair[1].is_label):
        row = {"id": id_, "criterion": rating.name, "judge": rating.who, "reasoning": rating.reason}
        outcome = {"status": "ok", "label": rating.value, "score": rating.score}
        if not is_single(rating.value):
            outcome = NOT_SCORED if rating.value is None else UNREADABLE
        export.verdicts.append(row | outcome)
    export.number_repeats()
    return export


def with_unanswered(export: Export, is_scored: bool, name: str) -> Export:
    """A product that crashes more must not keep its score. But a crash tells nothing of a judge."""
    if is_scored and export.unanswered:
        note = f"traces without an answer count as unanswered items ({len(export.unanswered):,})."
        items = [*export.items, *export.unanswered]
        return replace(export, items=items, notes=[*export.notes, note])
    if export.unanswered and not export.items:
        lost = defaultdict(list)
        for item in export.unanswered:
            lost[item[TRACE_FAULT]].append(item["id"])
        raise InputError(f"{name}: no trace can be judged. {_account(lost)}")
    return export


def _add_items(export: Export, traces: Collection[Trace]) -> dict[str, list[str]]:
    """Returns the spans that stand for each item."""
    items, lost = [], defaultdict(list)
    unanswered = replace(export, items=export.unanswered)
    # Among whole traces, one without its root is still running, or was cut by a page's end.
    has_roots = any(map(has_root, traces))
    if traces and not has_roots:
        export.warnings.append(
            "no trace has its root span, so each answer is that of the last model call, and "
            f"what failed or was changed after it is not seen. {_ADVICE[NO_ROOT]}"
        )
    for trace in traces:
        try:
            items.append(read_trace(trace, needs_root=has_roots))
        except NoItemError as why:
            lost[str(why)].append(trace.id)
            if str(why) != NOT_AI:
                item = unanswered_item(trace, str(why))
                unanswered.add_item(item.columns, item.metadata)
    if traces and not items and (NO_TEXT in lost or not export.unanswered):
        raise InputError(f"no trace can be judged. {_account(lost)}")
    for id_ in lost.pop(NOT_AI, ()):
        export.leave_out(f"traces that {NOT_AI}", id_)
    if lost:
        missing = sum(map(len, lost.values()))
        export.warnings.append(
            f"no judge sees {missing:,} of its {missing + len(items):,} traces. {_account(lost)}"
        )
    # Roots alone do not show that no tool was called.
    has_steps = any(len(t.spans) > 1 or s.kind == "model" for t in traces for s in t.spans.values())
    items.sort(key=lambda item: (item.columns["timestamp"] or "", item.columns["id"]))
    for item in items:
        id_ = item.columns["id"]
        export.add_item(item.columns | ({} if has_steps else {"messages": None}), item.metadata)
        export.other_names.extend((id_, SPAN_ID, span) for span in item.answering)
        if item.lacks_passages:
            export.leave_out("passages whose text the trace did not record", id_)
    return {item.columns["id"]: item.answering for item in items}


def _account(lost: dict[str, list[str]]) -> str:
    return " ".join(
        f"{count(len(ids), 'trace')} {why}: {name_some(ids, 3)}. {_ADVICE.get(why, '')}".strip()
        for why, ids in lost.items()
    )


def _add_labels(export: Export, placed: list[tuple[str, Rating]]) -> None:
    """A remark joins its author's labels of the item; where it has no author, everybody's."""
    answers = defaultdict(list)
    for _, rating in placed:
        if rating.value is not None:
            answers[rating.name].append(rating.value)
    typed = {name for name, values in answers.items() if is_free_text(name, values)}
    labels, remarks = defaultdict(list), []
    for id_, rating in placed:
        if rating.value is None or rating.name in typed:
            remarks.append((id_, rating))
        elif is_single(rating.value):
            row = {"id": id_, "criterion": rating.name, "rater": rating.who, "label": rating.value}
            export.labels.append(row := row | {"note": rating.reason})
            labels[id_].append(row)
        else:
            export.leave_out(f'values of "{rating.name}" that are no label', id_)
    for id_, remark in remarks:
        text = note_of({remark.name: remark.value or "", "reason": remark.reason})
        rows = [row for row in labels[id_] if remark.who in ("", row["rater"])]
        for row in rows:
            row["note"] = f"{row['note']}\n{text}".strip()
        if not rows or not text:
            export.leave_out(f'entries of "{remark.name}" that come with no label', id_)


def missing_pages(pages: Sequence[dict[str, Any]], key: str) -> list[str]:
    """The warning for an API's replies of which none is the last."""
    if not pages or not all(page.get(key) for page in pages):
        return []
    return [f"more pages follow ({key}), and a page is no random sample. Append the others to it."]
