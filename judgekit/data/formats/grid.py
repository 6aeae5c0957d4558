"""From a grid of cells, as CSV files and workbooks hold, to a header and the rows below it."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from statistics import median_low

import numpy as np

from judgekit.data.columns import is_known
from judgekit.data.formats.cells import Batch, batched, name_columns, text_array
from judgekit.schema.errors import InputError

HEAD_ROWS = 50
_FENCE = re.compile(r"\s*(?:```+|~~~+)\w*\s*")


def count_known(row: Sequence[str], chosen: Collection[str]) -> int:
    return sum(is_known(cell, chosen) for cell in row)


def find_header(head: Sequence[Sequence[str]], chosen: Collection[str]) -> int | None:
    """The place of the first row that names known columns, else of the first that is no title."""
    widths = [0 if is_fence(row) else sum(bool(cell.strip()) for cell in row) for row in head]
    if not any(widths):
        return None
    usual = median_low([width for width in widths if width > 1] or [1])
    for place, row in enumerate(head):
        known = count_known(row, chosen)
        if known >= 2 or (known and widths[place] >= usual):
            return place
    fences = [place for place, row in enumerate(head) if is_fence(row) and any(widths[place:])]
    wide = [place for place, width in enumerate(widths) if width >= usual]
    if fences and usual == 1 and "".join(head[fences[0]]).strip("`~ "):  # words before "```csv"
        return next(place for place in wide if place > fences[0])
    return wide[0]


def is_fence(row: Sequence[str]) -> bool:
    """Whether it is a line of the Markdown fence in which a chat model hands over a table."""
    return bool(row) and bool(_FENCE.fullmatch(row[0])) and not any(row[1:])


def grid_batches(
    rows: Iterable[Sequence[str]], name: str, chosen: Collection[str], notes: list[str]
) -> Iterator[Batch]:
    """The rows below the header, numbered as a spreadsheet does. Short ones are padded."""
    rows = iter(rows)
    head = list(islice(rows, HEAD_ROWS))
    place = find_header(head, chosen)
    if place is None:
        return
    notes += title_note(head, place, name)
    headers = name_columns(head[place], name)
    width = len(headers)
    yield Batch([], dict.fromkeys(headers, text_array([])))
    first = place + 2
    below: Iterable[Sequence[str]] = chain(head[place + 1 :], rows)
    if any(map(is_fence, head[:place])):
        below = _inside_fence(below, first, name, notes)
    for batch in batched(below):
        if set(map(len, batch)) != {width}:
            batch = [_fit(row, width, name, at) for at, row in enumerate(batch, first)]
        columns = map(text_array, zip(*batch, strict=True))
        yield Batch(np.arange(first, first + len(batch)), dict(zip(headers, columns, strict=True)))
        first += len(batch)


def _inside_fence(
    rows: Iterable[Sequence[str]], first: int, name: str, notes: list[str]
) -> Iterator[Sequence[str]]:
    rest = enumerate(rows, first)
    for number, row in rest:
        if is_fence(row):
            if any(is_fence(after) for _, after in rest):
                raise InputError(
                    f"{name}, row {number}: a Markdown fence ends here, and another follows. "
                    "Remove the fences, and the text around the table."
                )
            notes.append(f"{name}: a Markdown fence ends the table; row {number} on was skipped.")
            return
        yield row


def title_note(head: Sequence[Sequence[str]], place: int, name: str) -> list[str]:
    if not any(cell.strip() for row in head[:place] for cell in row):
        return []
    return [f"{name}: the header is row {place + 1}; what stands above it was skipped."]


def _fit(row: Sequence[str], width: int, name: str, number: int) -> Sequence[str]:
    if any(cell.strip() for cell in row[width:]):
        raise InputError(
            f"{name}, row {number}: {len(row)} cells under {width} headers. "
            "Put quotes around text that holds the separator, or add the missing header."
        )
    return [*row[:width], *[""] * (width - len(row))]
