"""A result as Markdown, for a pull request."""

import re
from collections.abc import Iterable, Iterator

from judgekit.report.blocks import Block, Cell, Forest, Summary, Table, Verbatim, shown
from judgekit.report.text import one_line, safe

# An interval's brackets and an underscore inside a word mean nothing, and stay readable.
_MARKUP = re.compile(r"[\\`*<>&|~$#!]|\[(?![-+\d])|(?<=\])[(:]|(?<![^\W_])_|_(?![^\W_])|^[-+=]")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
# GitHub makes mentions, references, emoji and links of these, escaped or not.
_AUTOMATIC = re.compile(r"@(?=\w)|#(?=\d)|:(?=//|[\w+-]+:)|\bwww(?=\.)", re.IGNORECASE)
_ZERO_WIDTH_SPACE = "&#8203;"


def render_markdown(summary: Summary, run: str | None = None) -> str:
    decision = summary.decision.upper().replace("-", " ")
    parts = [f"### {decision}: {_escape(summary.subject)}", _escape(summary.headline)]
    parts += map(_escape, summary.context)
    blocks: list[Block] = shown(summary.blocks)
    for block in blocks:
        parts += _block(block)
    parts.append(_bullets(shown(summary.observations)))
    parts += [f"> **Warning:** {_escape(warning)}" for warning in summary.warnings]
    if summary.steps:
        parts.append("**What to do next**")
    for step in shown(summary.steps):
        parts += [_escape(step.text), _fenced(step.command) if step.command else ""]
    for title, lines in (
        ("How this was measured", shown(summary.notes)),
        ("What this does not establish", summary.limits),
    ):
        if lines:
            parts += [f"<details><summary>{title}</summary>", _bullets(lines), "</details>"]
    if run:
        parts.append(f"Run {_escape(run)}. Brackets hold 95% intervals.")
    return "\n\n".join(filter(None, parts)) + "\n"


def _escape(text: str) -> str:
    escaped = _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", one_line(text, 2000)))
    return _AUTOMATIC.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", escaped)


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {_escape(line)}" for line in lines)


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{safe(text)}\n{fence}"


def _block(block: Block) -> Iterator[str]:
    if isinstance(block, str):
        yield _escape(block)
        return
    if block.title:
        yield f"**{_escape(block.title)}**"
    if isinstance(block, Verbatim):
        yield _fenced(block.text)
        return
    table = _as_table(block) if isinstance(block, Forest) else block
    lines = [[_escape(str(cell)) for cell in line] for line in table.lines()]
    lines.insert(1, ["---"] * len(table.columns))
    yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
    yield _escape(table.caption)


def _as_table(forest: Forest) -> Table:
    columns = ("what", "measured", "against", "finding")
    rows = tuple(
        (Cell(gauge.label), gauge.figure, Cell(gauge.needs), gauge.status)
        for gauge in forest.gauges
    )
    return Table(forest.title, columns, rows, forest.caption).without_blanks()
