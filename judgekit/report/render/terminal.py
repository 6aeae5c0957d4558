"""A result on the terminal: the decision first, then what matters."""

import textwrap
from collections.abc import Iterable, Sequence
from math import ceil
from pathlib import Path

from rich import table as rich_table
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from judgekit.report.blocks import (
    TONES,
    Block,
    Cell,
    Forest,
    Gauge,
    Summary,
    Table,
    Tone,
    Verbatim,
    shown,
)
from judgekit.report.render.screen import for_one_screen
from judgekit.report.text import one_line, safe


def print_summary(
    summary: Summary, console: Console, verbose: bool = False, report: str | None = None
) -> None:
    """Print a summary. Its limits are left to the page and the Markdown, which have room."""
    gap = 1
    if not verbose:
        summary, gap = for_one_screen(
            summary, footer_rows=ceil(len(f"More: --verbose. Report: {report}") / 80)
        )
    style = f"bold {STYLES[TONES.get(summary.decision, 'plain')]}"
    decision = Text.assemble((summary.decision.upper().replace("-", " "), style), "  ")
    print_wrapped(plain(one_line(summary.subject, 500), console, "bold"), console, decision)
    for line in (summary.headline, *summary.context):
        print_wrapped(plain(line, console), console)
    blocks: list[Block] = shown(summary.blocks, verbose)
    for block in blocks:
        console.line(gap)
        print_block(block, console)
    observations, notes = shown(summary.observations, verbose), shown(summary.notes, verbose)
    if observations or summary.warnings or notes:
        console.line(gap)
    print_list(observations, console)
    print_list(summary.warnings, console, "!", STYLES["unsure"])
    print_list(notes, console, style=STYLES["faint"])
    steps = shown(summary.steps, verbose)
    more = "" if verbose or summary == summary.in_full() else "More: --verbose. "
    footer = f"{more}Report: {report}" if report else more.strip()
    if steps or footer:
        console.line(gap)
    for step in steps:
        print_wrapped(plain(step.text, console), console)
        if step.command:  # never wrapped, so that it can be pasted
            console.print(plain(f"  {step.command}", console, "cyan"), soft_wrap=True)
    if footer:
        console.print(plain(footer, console, "dim"), soft_wrap=True)


STYLES: dict[Tone, str] = {
    "good": "green",
    "bad": "red",
    "unsure": "yellow",
    "plain": "",
    "faint": "dim",
}
_PROSE_WIDTH = 100
_GAUGE_WIDTH = 21
_GAP = 2


def plain(text: object, console: Console, style: str = "") -> Text:
    """Text that Rich will not interpret, and that the console's encoding can carry."""
    encoding = console.encoding
    return Text(safe(text).encode(encoding, "backslashreplace").decode(encoding), style)


def print_wrapped(text: Text, console: Console, lead: Text | str = "") -> None:
    """A paragraph that hangs from its lead. A long word, such as a path, is never broken.

    Its own line breaks become spaces, so that a name cannot start a line of its own.
    """
    width = max(min(console.width, _PROSE_WIDTH) - len(lead), 20)
    words, start = text.plain.replace("\n", " ").replace("\t", " "), 0
    text = Text(words, text.style, spans=text.spans)
    for line in textwrap.wrap(words, width, break_long_words=False, break_on_hyphens=False):
        start = words.index(line, start)
        console.print(Text.assemble(lead, text[start : start + len(line)]), soft_wrap=True)
        start, lead = start + len(line), " " * len(lead)


def print_list(lines: Iterable[str], console: Console, bullet: str = "-", style: str = "") -> None:
    for line in lines:
        print_wrapped(plain(line, console, style), console, Text(f"{bullet} ", style))


def print_block(block: Block, console: Console) -> None:
    if isinstance(block, str):
        print_wrapped(plain(block, console), console)
        return
    if block.title:
        print_wrapped(plain(block.title, console, "bold"), console)
    if isinstance(block, Verbatim):
        console.print(plain(block.text, console), soft_wrap=True)
        return
    if isinstance(block, Table):
        _print_table(block, console)
    else:
        _print_forest(block, console)
    print_wrapped(plain(block.caption, console, "dim"), console)


def _text(cell: Cell, console: Console) -> Text:
    text = plain(one_line(cell.text, 500), console, STYLES[cell.tone])
    return text if cell.n is None else text.append(f" n={cell.n:,}", "dim")


def _width(rows: list[list[Text]]) -> int:
    columns = list(zip(*rows, strict=True))
    return sum(max(cell_len(text.plain) for text in column) + _GAP for column in columns) - _GAP


def _print_grid(rows: list[list[Text]], console: Console) -> None:
    grid = rich_table.Table.grid(padding=(0, _GAP, 0, 0))
    # A short name, such as a run's id, stays whole, so that it can be copied.
    is_short = max(row[0].cell_len for row in rows) <= console.width // 3
    for place in range(len(rows[0])):
        grid.add_column(overflow="fold", no_wrap=is_short and not place)
    for row in rows:
        grid.add_row(*row)
    for segments in console.render_lines(grid, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        console.print(line, soft_wrap=True)


def _print_table(table: Table, console: Console) -> None:
    for dropped in range(len(table.optional) + 1):
        headings, *lines = table.without(*table.optional[:dropped]).lines()
        rows = [[plain(one_line(heading), console, "dim") for heading in headings]]
        rows += [[_text(cell, console) for cell in line] for line in lines]
        if _width(rows) <= console.width:
            break
    gauges = [next((cell.gauge for cell in line if cell.gauge), None) for line in lines]
    if any(gauges) and _width(rows) + _GAP + _GAUGE_WIDTH <= console.width:
        for row, gauge in zip(rows, [None, *gauges], strict=True):
            row.append(_draw(gauge, console) if gauge else Text())
    _print_grid(rows, console)


def _print_forest(forest: Forest, console: Console) -> None:
    """A line for each gauge where that fits, else its name above and its figures below."""
    rows = []
    for gauge in forest.gauges:
        figure = _text(gauge.figure, console)
        if gauge.needs:
            figure.append(f", {gauge.needs}")
        label = plain(one_line(gauge.label), console)
        rows.append([label, figure, _draw(gauge, console), _text(gauge.status, console)])
    if not rows:
        return
    if _width(rows) <= console.width:
        _print_grid(rows, console)
        return
    widest = max((len(figure) for _, figure, line, _ in rows if line), default=0)
    for label, figure, line, status in rows:
        print_wrapped(Text.assemble(label, ": " if status else "", status), console)
        if line and widest + 2 * _GAP + _GAUGE_WIDTH <= console.width:
            figure.pad_right(widest + _GAP - len(figure))
            console.print(Text.assemble(" " * _GAP, figure, line), soft_wrap=True)
        else:
            print_wrapped(figure, console, " " * _GAP)


def _draw(gauge: Gauge, console: Console) -> Text:
    """The interval against its mark, as in `----[--|--o---]---`."""
    estimate = gauge.estimate
    if estimate is None:
        return Text()
    rule, bar, dot = "-|o" if console.options.ascii_only else "\u2500\u2503\u25cf"
    style = STYLES[gauge.status.tone]
    signs = [(estimate.low, "[", style), (estimate.value, dot, style), (estimate.high, "]", style)]
    if gauge.mark is not None:
        signs.append((gauge.mark, bar, "bold"))
    # Each sign is inserted, not overprinted, so that close ones all show and keep their order.
    line = [(rule, "dim")] * (_GAUGE_WIDTH - len(signs))
    slots = len(line)
    for before, (value, *sign) in enumerate(sorted(signs, key=lambda sign: sign[0])):
        line.insert(round(gauge.axis.place(value) * slots) + before, (sign[0], sign[1]))
    return Text.assemble(*line)


def print_serving(
    what: str, lead: str, team: str, folder: Path, notes: Sequence[str], console: Console
) -> None:
    print_list(notes, console, style="dim")
    where = folder / "human-<rater>.jsonl"
    print_wrapped(plain(f"{what} Labels go to {where}", console), console)
    for text, address in (
        ("Your own address, which also opens Adjudicate:", lead),
        ("For other raters:", team),
    ):
        print_wrapped(plain(text, console), console)
        console.print(plain(f"  {address}", console, "cyan"), soft_wrap=True)
    print_wrapped(plain("Each label is saved at once. Stop with Ctrl+C.", console), console)
