"""A text as a tree that the page builds node by node, so that no text becomes HTML.

A node is a string, or a tag and its children. Markdown is styled and never removed, since nothing
tells the stars of `COUNT(*), SUM(*)` from emphasis for sure: its marks stay, in a fainter ink. Only
a table whose rows are all as long gives up its pipes and its rule, for a grid.
"""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from markdown_it import MarkdownIt

Node = str | dict[str, Any]

_BLOCKS = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["inline", "reference"])
_LINE_END = re.compile(r"\r\n?|\n")
_FENCE = re.compile(r"\s*(```|~~~)")
_RULE = re.compile(r"[\s|:-]*")
_HEADING = re.compile(r"(#{1,6} )(.*)")
_LEAD = re.compile(r"([ \t]{0,24}(?:[-*+•>]|\d{1,9}[.)]) )(.*)")
_INLINE = re.compile(
    r"(?<!`)(`{1,3})(?!`)(.{1,500}?)(?<!`)\1(?!`)"
    r"""|(?<![^\s("'\[])(\*{1,3}|~~|_)(?=[^\W_]|["'`$“])(.{1,500}?)(?<![\s*_(])\3(?![\w*])"""
)
_STYLES = {"*": "em", "_": "em", "**": "strong", "***": "strong", "~~": "s"}
_CODE = re.compile(
    r"(?: {2,}|\t)(?!\s*(?:[-*+•>]|\d+[.)]) )\s*\S"
    r"|(?:def|class|function) \w+ ?[(:{]|(?:const|let|var) \w+ =|(?:import|SELECT|#include) |#!|//"
    r"|from \S+ import |[\w.\[\]]+ ?[-+*]?= ?\S|[\w.]+\(.*\)$|.*(?:[{}]|\);)\s*$"
)
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{},:]|[^\s\[\]{},:"]+')
_ESCAPE = re.compile(r"(\\.)")
_DEEPEST_JSON = 30
_ONE_LINE = 48


def element(tag: str, *children: Node, style: str = "") -> dict[str, Any]:
    return {"tag": tag, "children": children} | ({"style": style} if style else {})


def render_prose(text: str) -> list[Node]:
    if tree := _json_tree(text):
        return [tree]
    lines = _LINE_END.split(text)
    nodes: list[Node] = []
    done = 0
    for token in _BLOCKS.parse(text):
        if token.map and token.type in ("fence", "table_open"):
            start, end = token.map
            # Markdown takes the lines after a table for its rows.
            while token.type == "table_open" and end > start + 2 and "|" not in lines[end - 1]:
                end -= 1
            nodes += _paragraphs(lines[done:start])
            nodes.append((_fenced if token.type == "fence" else _table)(lines[start:end]))
            done = end
    return [*nodes, *_paragraphs(lines[done:])]


def render_data(text: str) -> list[Node]:
    """What a tool was given or gave back: JSON, or else text as it is."""
    return [_json_tree(text) or element("pre", text.strip("\n"))]


def _mark(text: str) -> Node:
    return element("span", text, style="mark")


def _fenced(lines: Sequence[str]) -> Node:
    ended = (line + "\n" for line in lines)
    return element("pre", *(_mark(line) if _FENCE.match(line) else line for line in ended))


def _table(lines: Sequence[str]) -> Node:
    head, rule, *body = rows = [
        line.strip().removeprefix("|").removesuffix("|").split("|") for line in lines
    ]
    is_grid = _RULE.fullmatch(lines[1]) and all(len(row) == len(rule) for row in rows)
    if not is_grid or any(re.search(r"\\\||`[^`|]*\|[^`|]*`", line) for line in lines):
        return element("pre", "\n".join(lines))

    def row(tag: str, cells: list[str]) -> Node:
        return element("tr", *(element(tag, *_inline(cell.strip())) for cell in cells))

    return element("table", row("th", head), *(row("td", cells) for cells in body))


def _paragraphs(lines: Sequence[str]) -> Iterator[Node]:
    """Code that has no fence is set as code, so that a comment is no heading."""
    runs = groupby(lines, lambda line: bool(line.strip()))
    paragraphs = [list(run) for has_text, run in runs if has_text]
    for is_code, run in groupby(paragraphs, _is_code):
        if is_code:
            yield element("pre", "\n\n".join("\n".join(paragraph) for paragraph in run))
        else:
            yield from (element("div", *map(_line, paragraph)) for paragraph in run)


def _is_code(lines: Sequence[str]) -> bool:
    statements = [line for line in lines if not line.startswith("# ")]
    is_list = any(_LEAD.match(line) for line in lines[:2])
    return not is_list and 2 * sum(bool(_CODE.match(line)) for line in statements) > len(statements)


def _line(line: str) -> Node:
    if heading := _HEADING.fullmatch(line):
        return element("p", _mark(heading[1]), *_inline(heading[2]), style="heading")
    if listed := _LEAD.fullmatch(line):
        lead, rest = element("span", listed[1]), element("span", *_inline(listed[2]))
        return element("p", lead, rest, style="listed")
    return element("p", *_inline(line))


def _inline(text: str) -> Iterator[Node]:
    done = 0
    for found in _INLINE.finditer(text):
        ticks, code, marks, stressed = found.groups()
        yield text[done : found.start()]
        if ticks:
            yield element("code", _mark(ticks), code, _mark(ticks))
        else:
            yield from (_mark(marks), element(_STYLES[marks], *_inline(stressed)), _mark(marks))
        done = found.end()
    yield text[done:]


def _json_tree(text: str) -> Node | None:
    """Made from the tokens as written: parsing would lose a repeated key, and the 0 of 1.10."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return None
    tokens = _JSON_TOKEN.findall(text)
    levels: list[list[Node]] = [[]]  # the lines of each object or list that is still open
    line: list[Node] = []
    place = 0
    while place < len(tokens):
        token, end = tokens[place], _short_value_end(tokens, place)
        if token in ("{", "[") and end == place + 1:
            levels.append([element("summary", *line, token)])
            if len(levels) > _DEEPEST_JSON:
                return None
            line = []
        elif token in ("}", "]"):
            end += tokens[end : end + 1] == [","]
            lines = [*levels.pop(), *([element("p", *line)] if line else [])]
            closing = element("p", "".join(tokens[place:end]), style="closing")
            levels[-1].append(element("details", *lines, closing))
            line = []
        elif token == ",":
            levels[-1].append(element("p", *line, token))
            line = []
        else:
            line += (node for at in range(place, end) for node in _json_token(tokens, at))
        place = end
    return element("div", *levels[0], *line, style="json")


def _short_value_end(tokens: Sequence[str], start: int) -> int:
    """Where the object or list that opens here ends, if it fits a line. Else the next place."""
    depth = length = 0
    for place in range(start, len(tokens)) if tokens[start] in ("{", "[") else ():
        depth += (tokens[place] in ("{", "[")) - (tokens[place] in ("}", "]"))
        length += len(tokens[place])
        if length > _ONE_LINE:
            break
        if not depth:
            return place + 1
    return start + 1


def _json_token(tokens: Sequence[str], place: int) -> list[Node]:
    token = tokens[place]
    if token in (",", ":"):
        return [token + " "]
    if place + 1 < len(tokens) and tokens[place + 1] == ":":
        return [element("span", token, style="key")]
    return [_mark("\\n\n") if piece == "\\n" else piece for piece in _ESCAPE.split(token)]
