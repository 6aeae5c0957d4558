"""The steps of a trace as one chat."""

from collections.abc import Sequence
from typing import Any

from judgekit.data.formats.cells import cell_text
from judgekit.data.spans.span import Span
from judgekit.data.traces.attachments import Attachments
from judgekit.data.traces.chats import Turn, is_asked, messages_in, read_chat
from judgekit.data.traces.keys import NotAChatError
from judgekit.data.traces.parts import Part
from judgekit.data.traces.transcripts import calls_in
from judgekit.data.traces.values import parsed


def turns_of(messages: Sequence[Any]) -> list[Turn]:
    """The turns of those messages that can be read. The others are refused where they are shown."""
    turns = []
    for message in messages:
        try:
            turns += read_chat([message], Attachments())
        except NotAChatError:
            continue
    return turns


def replies_of(value: Any) -> list[Any]:
    """The messages in what a model or an agent returned."""
    if isinstance(value, dict) and isinstance(generations := value.get("generations"), list):
        # LangChain's, a list for each prompt
        flat = [one for each in generations for one in (each if isinstance(each, list) else [each])]
        value = [one.get("message") or ("assistant", one.get("text")) for one in flat]
    if isinstance(value, str):
        return [{"role": "assistant", "content": value}]
    # A response may repeat its request's instructions.
    return messages_in(value | {"instructions": None} if isinstance(value, dict) else value)


def question_end(messages: Sequence[Any]) -> int:
    """The place after the user's last message, or 0."""
    places = range(len(messages), 0, -1)
    return next((at for at in places if any(map(is_asked, turns_of([messages[at - 1]])))), 0)


def chat_of(spans: Sequence[Span], call: Span | None, question: Any, answer: Any) -> list[Any]:
    """The history and reply of the model call that answered, with the tool calls that it lacks.

    Code or another agent may have called those, and a check on tools must see them too.
    """
    history = messages_in(call.input) if call else []
    history = history or messages_in(question) or [{"role": "user", "content": cell_text(question)}]
    reply = (replies_of(call.output) if call else []) or replies_of(cell_text(answer))
    asked = question_end(history)
    shown = calls_in(turns_of([*history[asked:], *reply]))
    began = min((span.start for span in spans if span.kind == "model"), default=0)
    early, middle, late = list[Any](), list[Any](), list[Any]()
    for span, messages in _unshown(spans, call, shown):
        is_late = call is not None and span.start > call.start
        (late if is_late else early if span.start < began else middle).extend(messages)
    return [*history[:asked], *early, *history[asked:], *middle, *reply, *late]


def _unshown(
    spans: Sequence[Span], answering: Span | None, shown: list[Part]
) -> list[tuple[Span, list[Any]]]:
    """Each tool call that is not among those shown, as messages, with the span that tells of it."""
    tools = [span for span in spans if span.kind == "tool"]
    ran = {span.name for span in tools}
    # A framework and a decorator may both trace one call.
    names = {span.id: span.name for span in tools}
    tools = [span for span in tools if names.get(span.parent or "") != span.name]
    unmatched = list(shown)
    for by_arguments in (True, False):
        for span in list(tools):
            fits = [call for call in unmatched if call.tool == span.name]
            if by_arguments:
                fits = [
                    call for call in fits if parsed(call.detail) == parsed(cell_text(span.input))
                ]
            if fits:
                unmatched.remove(fits[0])
                tools.remove(span)
    found = [(span, [_call(span.name, span.input), _result(span)]) for span in tools]
    seen = {(call.tool, call.detail) for call in shown}
    for span in (span for span in spans if span.kind == "model" and span is not answering):
        for call in calls_in(turns_of(replies_of(span.output))):
            if call.tool not in ran and (call.tool, call.detail) not in seen:
                seen.add((call.tool, call.detail))
                found.append((span, [_call(call.tool, call.detail)]))
    return sorted(found, key=lambda pair: pair[0].start)


def _call(tool: str, arguments: Any) -> dict[str, Any]:
    given = "(not recorded)" if arguments is None else arguments
    return {"role": "assistant", "tool_calls": [{"name": tool, "arguments": given}]}


def _result(span: Span) -> dict[str, Any]:
    content = "(not recorded)" if span.output is None and not span.error else span.output
    result = {"role": "tool", "name": span.name, "content": cell_text(content)}
    return result | ({"error": span.error} if span.error else {})
