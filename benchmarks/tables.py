"""Markdown tables, and their place in the docs."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs/reference"


def markdown_row(cells: Iterable[object]) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def publish(page: str, columns: Sequence[str], rows: Iterable[str], under: str = "") -> None:
    """Replace the table in a page of the docs that has these columns, right `under` a heading."""
    path, header = DOCS / page, markdown_row(columns)
    table = "\n".join([header, "|" + "---|" * len(columns), *rows]) + "\n"
    text, found = re.subn(
        rf"{re.escape(under + header)}\n(\|.*\n)*",
        lambda _: under + table,
        path.read_text(encoding="utf-8"),
    )
    if found != 1:
        raise SystemExit(f"{path} needs one table headed {header}")
    path.write_text(text, encoding="utf-8")
