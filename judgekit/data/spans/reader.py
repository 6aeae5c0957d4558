"""The one reader of traces: a tree of spans as an item, or the reason why it gives none."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from judgekit.data.formats.cells import cell_text
from judgekit.data.spans.span import Span, Trace
from judgekit.data.spans.steps import chat_of, question_end, replies_of, turns_of
from judgekit.data.traces.attachments import Attachments
from judgekit.data.traces.chats import Turn, is_asked, messages_in, read_chat
from judgekit.data.traces.keys import NotAChatError
from judgekit.data.traces.parts import TEXT_KEYS, joined
from judgekit.data.traces.values import first
from judgekit.schema.media import MARKER
from judgekit.schema.tables import LOGGED_MODEL, TRACE_FAULT

FAILED = "failed"
NO_ANSWER = "ended without an answer"
NO_TEXT = "recorded no text"
NO_ROOT = "came without the root span"
NOT_AI = "asked no chat model or agent"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_PLUMBING = re.compile(r"self|cls|stream|(session|user|thread|conversation|request|trace)_?id")
_STEPS = ("tool", "retrieval", "aside")
_ANSWER_KEYS = ("answer", "output", "response", "result", "reply", "content", "text")


class NoItemError(Exception):
    """Its message completes "the trace ..."."""


@dataclass(frozen=True)
class TraceItem:
    columns: dict[str, Any]
    metadata: dict[str, Any]
    answering: list[str]
    """The spans on which a rating is one of the item, and not of a step on the way."""
    lacks_passages: bool
    """It retrieved something, and did not record the text."""


def read_trace(trace: Trace, needs_root: bool = True) -> TraceItem:
    """The question and answer are the application's own, else those of its last model call."""
    if trace.fault:
        raise NoItemError(trace.fault)
    spans = sorted(trace.spans.values(), key=lambda span: (span.start, -span.end))
    if all(span.kind == "aside" or (span.kind == "other" and not span.input) for span in spans):
        raise NoItemError(NOT_AI)
    outer = _outer(spans)
    if not outer and needs_root:
        raise NoItemError(NO_ROOT)
    if any(span.error for span in outer):
        raise NoItemError(FAILED)
    aside = _within_steps(spans)
    calls = [span for span in spans if span.kind == "model" and span.id not in aside]
    try:
        question, answer, call = _exchange(outer, calls)
    except NotAChatError as error:
        raise NoItemError(f"held a chat in which {error.found}") from None
    retrievals = [span for span in spans if span.kind == "retrieval" and not span.error]
    passages = [_passages(span.output) for span in retrievals]
    start, end = spans[0].start, max(span.end for span in spans)
    columns = {
        "id": trace.id,
        "input": question,
        "output": answer,
        "context": [*{cell_text(p): p for found in passages for p in found or ()}.values()] or None,
        "reference": None,
        "link": None,
        "messages": chat_of(spans, call, question, answer),
        "timestamp": _iso(start) if start else None,
        "latency": round((end - start) / 1e9, 6) if start and end > start and outer else None,
        "cost": _cost(spans) if outer else None,
        "group": next((span.session for span in spans if span.session), None),
        LOGGED_MODEL: call and call.model,
    }
    relaying = [span for span in spans if span.kind == "agent" and span.output == answer]
    return TraceItem(
        columns | trace.columns,
        {key: value for span in outer for key, value in span.metadata.items()} | trace.metadata,
        [*dict.fromkeys(span.id for span in (*outer, *relaying, call) if span)],
        None in passages,
    )


def unanswered_item(trace: Trace, why: str) -> TraceItem:
    """A trace without an answer, for a score that must count it: its question, time and slices."""
    spans = sorted(trace.spans.values(), key=lambda span: (span.start, -span.end))
    outer, question = _outer(spans), None
    asked = [*outer, *(span for span in spans if span.kind == "model")]
    with suppress(NotAChatError):
        question = next(filter(None, (_question(one.input) for one in asked if one.input)), None)
    columns = {
        "id": trace.id,
        "input": question,
        "output": "",
        "context": None,
        "reference": None,
        "link": None,
        "messages": [{"role": "user", "content": cell_text(question)}],
        "timestamp": _iso(spans[0].start) if spans and spans[0].start else None,
        "latency": None,
        "cost": None,
        "group": next((span.session for span in spans if span.session), None),
        TRACE_FAULT: why,
    }
    metadata = {key: value for span in outer for key, value in span.metadata.items()}
    return TraceItem(columns | trace.columns, metadata | trace.metadata, [], False)


def has_root(trace: Trace) -> bool:
    return bool(_outer([*trace.spans.values()]))


def _outer(spans: list[Span]) -> list[Span]:
    """The root, and the spans that lead down from it to the first that holds all the work."""
    ids = {span.id for span in spans}
    tops = [span for span in spans if span.parent not in ids]
    # The root's parent may be another service's. A loose step is only a part of its trace.
    outer = [span for span in tops if not span.parent] or tops
    if len(outer) != 1 or (outer[0].parent and outer[0].kind not in ("agent", "other")):
        return []
    working = _with_ancestors([one for one in spans if one.kind not in ("aside", "other")], spans)
    while outer[-1].input is None and outer[-1].output is None:
        inner = [span for span in spans if span.parent == outer[-1].id and span.id in working]
        if len(inner) != 1 or inner[0].kind in _STEPS:
            break
        outer += inner
    return outer


def _with_ancestors(some: list[Span], spans: list[Span]) -> set[str]:
    parents = {span.id: span.parent for span in spans}
    found: set[str] = set()
    for span in some:
        id_: str | None = span.id
        while id_ and id_ not in found:
            found.add(id_)
            id_ = parents.get(id_)
    return found


def _within_steps(spans: list[Span]) -> set[str]:
    """The spans below a tool, a retrieval or an aside. A model called there does not answer."""
    within = {span.id for span in spans if span.kind in _STEPS}
    while below := {span.id for span in spans if span.parent in within} - within:
        within |= below
    return within


def _exchange(outer: list[Span], calls: list[Span]) -> tuple[Any, Any, Span | None]:
    """The question, the answer, and the model call that gave it."""
    own = outer[-1] if outer and outer[-1].kind != "model" else None
    if own and own.kind in _STEPS:
        raise NoItemError(NOT_AI)
    call = max(calls, key=lambda span: span.end, default=None)
    if own and own.output is not None:
        said = {_reply_or_none(span): span for span in calls if not span.error}
        answer = _answer(own.output, [text for text in said if text])
        # A later call may only have checked the answer, or given the chat a title.
        call = said.get(cell_text(answer)) or next(reversed(said.values()), None)
    elif call and call.error:
        raise NoItemError(FAILED)
    elif call and call.output is not None:
        answer = _reply(replies_of(call.output))
    else:
        has_text = any(span and span.input is not None for span in (own, call))
        raise NoItemError(NO_ANSWER if has_text and not call else NO_TEXT)
    if answer in ([], {}) or not cell_text(answer).strip():
        raise NoItemError(NO_ANSWER)
    asked = (_question(span.input) for span in (own, call) if span and span.input)
    if (question := next(filter(None, asked), None)) is None:
        raise NoItemError(NO_TEXT)
    return question, answer, call


def _question(value: Any) -> Any:
    """A function's one argument, or a chat up to the user's last message, or else all of it."""
    if isinstance(value, dict) and not messages_in(value):
        given = {
            key: one
            for key, one in value.items()
            if one not in (None, "", [], {}) and not _PLUMBING.fullmatch(key.lower())
        }
        only = next(iter(given.values())) if len(given) == 1 else None
        return _question(only) if isinstance(only, str | list | dict) else given
    messages = messages_in(value)
    if not (end := question_end(messages)):
        return messages or value
    spoken = [
        message
        for message in messages[:end]
        for turns in [turns_of([message])]
        if not turns or any(is_asked(turn) or _words(turn) for turn in turns)
    ]
    text = "\n".join(turn.text for turn in read_chat(spoken, Attachments()))
    return text if len(spoken) == 1 and not MARKER.search(text) else spoken


def _words(turn: Turn) -> str:
    """What the assistant said, apart from its calls."""
    said = [part for part in turn.parts if part.kind == "text"]
    return joined(said) if turn.role == "assistant" else ""


def _answer(value: Any, said: list[str]) -> Any:
    """The text in what the application returned, or all of it where no part is plainly the text."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        if relayed := [value[key] for key in _ANSWER_KEYS if value.get(key) in said]:
            return relayed[0]
        filled = [key for key, one in value.items() if one not in (None, "")]
        if not filled or (len(filled) == 1 and filled[0] in _ANSWER_KEYS):
            return _answer(value[filled[0]], said) if filled else ""
        if filled == ["error"]:
            raise NoItemError(FAILED)
    return _reply(messages) if (messages := replies_of(value)) else value


def _reply(messages: list[Any]) -> str:
    """The assistant's closing words. There are none if it still waits for a tool."""
    if not messages:
        raise NotAChatError("the model's reply has no message")
    last = read_chat(messages[-1:], Attachments())[-1:]
    if not last or any(part.kind == "call" for part in last[0].parts[-1:]):
        return ""
    return _words(last[0])


def _reply_or_none(call: Span) -> str | None:
    try:
        return _reply(replies_of(call.output))
    except NotAChatError:
        return None


def _passages(documents: Any) -> list[Any] | None:
    """`None` where their text was not recorded."""
    if documents is None:
        return None
    listed = [one for one in (documents if isinstance(documents, list) else [documents]) if one]
    bare = [
        one
        for one in listed
        if isinstance(one, dict)
        and not first(one, TEXT_KEYS)
        and one.keys() <= {"id", "score", "metadata", *TEXT_KEYS}
    ]
    return None if bare else listed


def _cost(spans: list[Span]) -> float | None:
    """Of the model calls, if each has one. A call that wraps another is not counted again."""
    calls = [span for span in spans if span.kind == "model"]
    wrappers = {span.parent for span in calls}
    costs = [span.cost for span in calls if span.id not in wrappers and not span.error]
    return sum(cost or 0.0 for cost in costs) if costs and None not in costs else None


def _iso(nanoseconds: int) -> str:
    time = EPOCH + timedelta(microseconds=nanoseconds // 1000)
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")
