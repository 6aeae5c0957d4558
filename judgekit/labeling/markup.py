"""An item's text in the parts that the page sets apart: turns, steps, tool calls and passages."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple

from judgekit.labeling.rendering import Node, element, render_data, render_prose
from judgekit.schema.media import MARKER, Media
from judgekit.schema.rater_view import Text
from judgekit.schema.tables import PART_MARK

# A result's heading may quote its call's arguments, colons and all.
_SPEAKER = re.compile(r"(tool \S+ for [{\[].*?[}\]](?: \(error\))?|[^\n:]{1,120}):(?: |(?=\n)|$)")
_CALL = re.compile(r'\{".*"name": ')  # in an input, a call is a line of JSON within its turn
_TOOL = re.compile(r"(tool|function|observation|ipython)\b|\w+(?: \([^()]*\))? calls ")
_FAILED = re.compile(
    r"\s*(?:\(for [^)\n]*\) )?(?:\(error\)|(?:\w*Error|\w*Exception|ERROR|error):"
    r'|Traceback \(most recent|\{\s*"error": *(?! |null|false|0|""|\[\]|\{\}))'
)
_FAILED_BLOCK = re.compile(r'\{"type": "tool_result".*"is_error": true')


class _Part(NamedTuple):
    kind: str
    title: str
    text: str
    number: int | None = None

    @property
    def failed(self) -> bool:
        """Whether the trace says that a tool failed, or its result opens with an error."""
        if self.kind != "tool" or " calls" in self.title:
            return bool(_FAILED_BLOCK.match(self.text))
        return self.title.endswith("(error)") or bool(_FAILED.match(self.text))


def describe_text(text: Text, media: Mapping[str, Media]) -> dict[str, Any]:
    """The text as the judge reads it, and in its parts."""
    parts = [
        {
            "kind": part.kind,
            "title": part.title,
            "number": part.number,
            "failed": part.failed,
            "body": list(_body(part, media)),
        }
        for part in _parts(text)
        if part.title or part.number or part.text.strip()
    ]
    raw = text.text.replace(PART_MARK, "")
    return {"field": text.field, "title": text.title, "text": raw, "parts": parts}


def _parts(text: Text) -> Iterator[_Part]:
    only_calls = text.field.startswith("tool_calls")
    whole, *marked = text.text.split(PART_MARK)
    yield _Part("tool" if only_calls else "text", "", whole)
    for number, part in enumerate(marked, start=1):
        speaker = None if text.field.startswith("context") else _SPEAKER.match(part)
        if speaker is None:
            yield _Part("passage", "", part, number)
            continue
        name, said = speaker[1], part[speaker.end() :].rstrip()
        if only_calls or text.field.startswith("trajectory"):
            said = said.replace("\n  ", "\n")
        if only_calls or _TOOL.match(name):
            yield _Part("tool", name, said, number)
        elif name.partition(" (")[0] in ("user", "human"):
            yield _Part("user", name, said, number)
        else:
            yield from _turn(name, said, number)


def _turn(speaker: str, said: str, number: int | None) -> Iterator[_Part]:
    for is_call, lines in groupby(said.split("\n"), lambda line: bool(_CALL.match(line))):
        for text in lines if is_call else ["\n".join(lines)]:
            title = f"{speaker} calls" if is_call else speaker
            yield _Part("tool" if is_call else "turn", title, text, number)
            number = None


def _body(part: _Part, media: Mapping[str, Media]) -> Iterator[Node]:
    for piece in filter(str.strip, MARKER.split(part.text)):
        if (attached := media.get(piece)) is None:
            yield from render_data(piece) if part.kind == "tool" else render_prose(piece)
        elif attached.problem:
            yield element("aside", f"Not shown: {attached.problem}")
        else:
            yield element("img") | {"src": attached.data_uri()}
