"""An item's text as a tree that the page builds node by node, so that no text becomes HTML.

A node is a string, or a tag and its children. Links and images in Markdown stay as written.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from judgekit.schema.media import MARKER, Media
from judgekit.schema.rater_view import Text
from judgekit.schema.tables import PART_MARK

Node = str | dict[str, Any]

# Without escapes and entities, LaTeX keeps its backslashes and `&lt;` stays what the judge reads.
_MARKDOWN = (
    MarkdownIt("commonmark", {"html": False})
    .enable(["table", "strikethrough"])
    .disable(["link", "image", "autolink", "reference", "escape", "entity"])
)
_SPEAKER = re.compile(r"([^\n:]{1,120}): ?")
_CALL = re.compile(r'\{".*"name": ')  # in an input, a call is a line of JSON within its turn
_TOOL = re.compile(r"(tool|function|ipython)\b|\w+ calls ")


def describe_text(text: Text, media: Mapping[str, Media]) -> dict[str, Any]:
    """The text as the judge reads it, and in its parts: turns, tool calls or passages."""
    parts = [
        {"kind": kind, "title": title, "body": _body(said, media, is_code=kind == "tool")}
        for kind, title, said in _parts(text)
        if title or said.strip()
    ]
    raw = text.text.replace(PART_MARK, "")
    return {"field": text.field, "title": text.title, "text": raw, "parts": parts}


def _parts(text: Text) -> Iterator[tuple[str, str, str]]:
    """The kind, title and text of each."""
    only_calls = text.field.startswith("tool_calls")
    whole, *marked = text.text.split(PART_MARK)
    yield "tool" if only_calls else "text", "", whole
    for number, part in enumerate(marked, start=1):
        speaker = None if text.field.startswith("context") else _SPEAKER.match(part)
        if speaker is None:
            yield "passage", str(number), part
            continue
        name, said = speaker[1], part[speaker.end() :].rstrip()
        if only_calls or text.field.startswith("trajectory"):
            said = said.replace("\n  ", "\n")
        if only_calls or _TOOL.match(name):
            yield "tool", name, said
        elif name in ("user", "human"):
            yield "user", name, said
        else:
            for is_call, lines in groupby(said.split("\n"), lambda line: bool(_CALL.match(line))):
                title = f"{name} calls" if is_call else name
                yield "tool" if is_call else "turn", title, "\n".join(lines)


def _body(text: str, media: Mapping[str, Media], is_code: bool = False) -> list[Node]:
    nodes: list[Node] = []
    for piece in filter(str.strip, MARKER.split(text)):
        if attached := media.get(piece):
            nodes.append(
                _element("aside", f"Not shown: {attached.problem}")
                if attached.problem
                else _element("img") | {"src": attached.data_uri()}
            )
        elif is_code:
            nodes.append(_element("pre", piece.strip("\n")))
        else:
            nodes += _nodes(SyntaxTreeNode(_MARKDOWN.parse(piece)))
    return nodes


def _element(tag: str, *children: Node) -> dict[str, Any]:
    return {"tag": tag, "children": children}


def _nodes(parent: SyntaxTreeNode) -> Iterator[Node]:
    for node in parent.children:
        if node.type in ("softbreak", "hardbreak"):
            yield "\n"
        elif node.type == "text":
            yield node.content
        elif node.type in ("fence", "code_block", "code_inline"):
            yield _element("pre" if node.block else "code", node.content.removesuffix("\n"))
        elif node.type == "inline" or node.hidden:
            yield from _nodes(node)
        elif node.type in ("em", "strong") and _is_no_emphasis(node):
            yield from (node.markup, *_nodes(node), node.markup)
        elif node.type == "list_item" and node.info:  # a miscounted list must stay miscounted
            yield _element("li", *_nodes(node)) | {"value": int(node.info)}
        else:
            yield _element(node.tag, *_nodes(node))


def _is_no_emphasis(node: SyntaxTreeNode) -> bool:
    """Whether these marks are literal text and no emphasis, as in `2*3*4` and `__init__`."""
    before = node.previous_sibling
    return node.markup == "__" or bool(before and before.content[-1:].isalnum())
