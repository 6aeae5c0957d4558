"""Turns and passages as text. Each function gives the parts, which are set a blank line apart."""

import re
from collections.abc import Iterator
from typing import Any

from judgekit.data.formats.cells import cell_text
from judgekit.data.traces.attachments import Attachments
from judgekit.data.traces.chats import Turn
from judgekit.data.traces.parts import TEXT_KEYS, Part, block_text
from judgekit.data.traces.values import readable

_CITED_BY = re.compile(
    r"(?i)_?(?:(?:doc(?:ument)?|chunk|passage|node|source|file|page|citation|ref)[_ ]?)?"
    r"(?:id_?|ur[il]|link|path|name)|page_(?:number|label)"
    r"|source|doc(?:ument)?|file|page|section|citation|ref|pid|title"
)
_LINE_BREAK = re.compile(r"\r\n|[\n\r\x0b\x0c\x85\u2028\u2029]")


def transcript(turns: list[Turn]) -> list[str]:
    """`speaker: text`. A result says which call it answers only where their order does not."""
    awaited: list[str] = []
    lines = []
    for turn in turns:
        if calls := [part.call_id for part in _once(turn.parts) if part.kind == "call"]:
            awaited = calls
        parts = [_remarked(part, awaited) if part.kind == "result" else part for part in turn.parts]
        text = turn._replace(parts=parts).text
        lines.append(f"{turn.headed(turn.speaker)}: {text}" if len(turns) > 1 else text)
    return lines


def _remarked(result: Part, awaited: list[str]) -> Part:
    is_next = result.call_id not in awaited[1:] or result.call_id in awaited[:1]
    if is_next:
        del awaited[:1]
    if result.text != result.detail:  # shown as JSON, which says it all
        return result
    remarks = ("" if is_next else f"(for {result.call_id}) ") + (
        "(error) " if result.failed else ""
    )
    return result._replace(text=remarks + result.detail)


def trajectory(turns: list[Turn]) -> list[str]:
    """Each step, in one form for all providers. Text is indented, so none can pass for a step."""
    calls: list[Part] = []
    steps = []
    for turn in turns:
        for part in _once(turn.parts) if turn.parts else [Part("")]:
            if part.kind == "call":
                calls.append(part)
                steps.append(f"{turn.headed('assistant')} calls {part.tool}: {part.detail}")
            elif part.kind == "result":
                steps.append(f"{_result_heading(part, calls)}: {part.detail}")
            elif (part.text or "").strip() or not turn.parts:
                steps.append(f"{turn.headed(turn.role or turn.speaker)}: {part.text}")
    return [_LINE_BREAK.sub("\n  ", step) for step in steps]


def _result_heading(result: Part, awaited: list[Part]) -> str:
    """Names the tool, and the arguments too where an earlier call of it is still unanswered."""
    fits = [call for call in awaited if call.call_id and call.call_id == result.call_id]
    fits = fits or [call for call in awaited if result.tool in ("", call.tool)]
    words = ["tool", fits[0].tool if fits else result.tool]
    if fits:
        earlier = awaited[: awaited.index(fits[0])]
        words += (
            [f"for {fits[0].detail}"] if any(call.tool == fits[0].tool for call in earlier) else []
        )
        awaited.remove(fits[0])
    return " ".join(filter(None, [*words, "(error)" if result.failed else ""]))


def calls_in(turns: list[Turn]) -> list[Part]:
    return [part for turn in turns for part in _once(turn.parts) if part.kind == "call"]


def every_call(turns: list[Turn]) -> list[Part]:
    """The calls, and one for each result whose call the log lacks, since that tool ran too."""
    calls = calls_in(turns)
    known = {name for call in calls for name in (call.tool, call.call_id)} - {""}
    return calls + [
        Part(None, "call", part.tool)
        for turn in turns
        for part in turn.parts
        if part.kind == "result" and not known & {part.tool, part.call_id}
        if part.tool or not calls
    ]


def call_list(calls: list[Part]) -> list[str]:
    # An empty field would tell the judge that the calls were not provided.
    lines = [_LINE_BREAK.sub("\n  ", f"{call.tool}: {call.detail}") for call in calls]
    return lines or ["No tool was called."]


def _once(parts: list[Part]) -> Iterator[Part]:
    """LangChain lists a call both among the content and under `tool_calls`."""
    seen = set()
    for part in parts:
        key = part._replace(text="")
        if not part.call_id or key not in seen:
            yield part
        seen.add(key)


def passage(value: Any, attachments: Attachments) -> str:
    """A passage's title and text, under a line with whatever an answer could cite it by."""
    if not isinstance(value, dict):
        return attachments.in_cell(cell_text(value), "context") or readable(value)
    if marker := attachments.in_part(value):
        return marker
    text = block_text(value, attachments)
    if not any(isinstance(value.get(key), str) for key in TEXT_KEYS):
        return text
    entries = [(key, entry) for key, entry in value.items() if key != "title"]
    for key in ("metadata", "meta"):
        entries += value[key].items() if isinstance(value.get(key), dict) else []
    cited = [
        f"{key}: {shown}"
        for key, entry in entries
        if _CITED_BY.fullmatch(str(key)) and (shown := cell_text(entry))
    ]
    return f"[{', '.join(cited)}]\n{text}" if cited else text
