"""What of a summary goes on one screen of 24 by 80: a budget of rows, spent in order of need."""

import textwrap
from dataclasses import replace
from math import ceil
from typing import Any

from rich.cells import cell_len

from judgekit.report.blocks import (
    Block,
    Detail,
    Forest,
    Ranked,
    Step,
    Summary,
    Table,
    Verbatim,
    shown,
)
from judgekit.schema.findings import READ_OPENING

_ROWS, _COLUMNS = 24, 80
_GAUGE_COLUMNS = 27  # the drawn interval, and the gaps between four cells


def for_one_screen(summary: Summary, footer_rows: int) -> tuple[Summary, int]:
    """The summary with the details that fit, and the blank rows that go between its parts.

    The decision, the warnings, how the files were read and the next step are always shown. Where
    they leave too little room, other notes go, then later tables, then the last rows of the first,
    and last the context.
    """
    blocks: list[Block] = shown(summary.blocks, verbose=False)
    steps = shown(summary.steps, verbose=False)
    notes = shown(summary.notes, verbose=False)
    listed = (*shown(summary.observations, verbose=False), *summary.warnings, *notes)
    room = (
        _ROWS
        - footer_rows
        - text_rows(summary.subject, indent=len(summary.decision) + 2)
        - sum(map(text_rows, (summary.headline, *summary.context)))
        - sum(text_rows(line, indent=2) for line in listed)
        - sum(map(_step_rows, steps))
        - sum(map(_block_rows, blocks))
    )
    gaps = len(blocks) + 2
    if room >= gaps:
        return _with_details(summary, room - gaps), 1
    if room >= 0 or summary == summary.in_full():  # its command may have no --verbose
        return summary, 0
    room += sum(text_rows(note, indent=2) for note in notes if not note.startswith(READ_OPENING))
    parts = list(summary.blocks)
    for place, part in reversed([*enumerate(parts)]):
        full, brief = (part.full, part.brief) if isinstance(part, Detail) else (part, part)
        if brief and room < 0:
            shorter = _shortened(brief, -room, is_first=not place)
            room += _block_rows(brief) - (_block_rows(shorter) if shorter else 0)
            parts[place] = Detail(full, shorter)
    kept = (
        note if note.startswith(READ_OPENING) else Detail(note) for note in shown(summary.notes)
    )
    context = list(summary.context)
    while context and room < 0:
        room += text_rows(context.pop())
    return replace(summary, context=tuple(context), blocks=tuple(parts), notes=tuple(kept)), 0


def _with_details(summary: Summary, room: int) -> Summary:
    def rows(part: Block, field: str) -> int:
        is_line = field != "blocks"
        return text_rows(str(part), indent=2) if is_line else 1 + _block_rows(part)

    chosen: dict[str, Any] = {}
    for field in ("blocks", "observations", "notes"):
        parts = list(getattr(summary, field))
        for place, part in enumerate(parts):
            if isinstance(part, Detail) and part.if_room is not None:
                cost = rows(part.if_room, field) - (rows(part.brief, field) if part.brief else 0)
                if cost <= room:
                    room -= cost
                    is_whole = part.if_room == part.full
                    parts[place] = part.full if is_whole else Detail(part.full, part.if_room)
        chosen[field] = tuple(parts)
    return replace(summary, **chosen)


def _shortened(block: Block, excess: int, is_first: bool) -> Block | None:
    """A sentence stays, and so does a first table that is not in the order of what matters."""
    if isinstance(block, Forest):
        unmet = tuple(gauge for gauge in block.gauges if gauge.status.tone != "good")
        return replace(block, gauges=unmet or block.gauges[:1])
    if not (is_first or isinstance(block, str)):
        return None
    return block.head(max(len(block.rows) - excess - 1, 1)) if isinstance(block, Ranked) else block


def text_rows(text: str, indent: int = 0) -> int:
    lines = textwrap.wrap(text, _COLUMNS - indent, break_long_words=False, break_on_hyphens=False)
    return sum(ceil((indent + cell_len(line)) / _COLUMNS) for line in lines)


def _step_rows(step: Step) -> int:
    return text_rows(step.text) + (
        ceil((2 + cell_len(step.command)) / _COLUMNS) if step.command else 0
    )


def _block_rows(block: Block) -> int:
    if isinstance(block, str):
        return text_rows(block)
    if isinstance(block, Verbatim):
        lines = block.text.splitlines()
        return text_rows(block.title) + sum(ceil(cell_len(line) / _COLUMNS) or 1 for line in lines)
    if isinstance(block, Table):
        cells = [[*map(str, line)] for line in block.without(*block.optional).lines()]
        margin = 2 * (len(cells[0]) - 1)
    else:
        cells = [
            [g.label, f"{g.figure}{g.needs and ', '}{g.needs}", g.status.text] for g in block.gauges
        ]
        margin = _GAUGE_COLUMNS
    width = margin + sum(max(map(cell_len, column)) for column in zip(*cells, strict=True))
    # A row that is too wide takes two lines.
    return text_rows(block.title) + len(cells) * (1 + (width > _COLUMNS)) + text_rows(block.caption)
