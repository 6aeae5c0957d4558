"""A result as one HTML page, which needs no other file and runs no script but its own."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from judgekit.report.blocks import TONES, Chart, PageBlock, Section, Summary
from judgekit.report.criterion import worded_confusion
from judgekit.report.gates import slice_words
from judgekit.report.render import strips
from judgekit.report.run_page import manifest_section
from judgekit.report.text import one_line, safe
from judgekit.schema.assessment import CriterionResult, ItemCard
from judgekit.schema.base import updated
from judgekit.schema.label_words import own_word
from judgekit.schema.results import Result
from judgekit.schema.runs import Manifest

# Bytes for each part of the page. With what surrounds them, they stay under 10 MB.
_ROOM = {"summary": 700_000, "findings": 3_800_000, "disagreements": 3_500_000, "manifest": 700_000}
_MOST_ROWS = 300
_MOST_CHARACTERS = 6_000


@dataclass
class _Room:
    """Hands out a part's bytes, until a piece does not fit."""

    left: int
    taken: int = 0
    full: bool = False

    def take(self, html: Markup) -> Markup:
        self.left -= len(html.encode())
        self.full = self.left < 0
        self.taken += not self.full
        return Markup() if self.full else html


def render_page(
    summary: Summary,
    sections: Sequence[Section],
    result: Result,
    manifest: Manifest,
    text: bool,
    disagreements: Sequence[ItemCard],
    rows: Sequence[CriterionResult],
    first_judge: str | None,
    failing: int = 0,
) -> str:
    """`rows` count all the disagreements, and `first_judge` is the one whose are shown first.

    A score lists its `failing` outputs in their place.
    """
    cells, hard = _disagreement_cells(rows), [row.hard_cases for row in rows if row.hard_cases]
    counted = sum(cell["items"] for cell in cells) + sum(round(h.n * (1 - h.value)) for h in hard)
    counted += failing
    rooms = {part: _Room(size) for part, size in _ROOM.items()}
    return (
        _environment()
        .get_template("page.html")
        .render(
            summary=summary,
            result=result,
            manifest=manifest,
            sections=sections,
            manifest_section=manifest_section(manifest, text),
            disagreements=_in_turns(_worded(disagreements, rows)),
            all_disagreements=max(counted, len(disagreements)),
            disagreement_cells=cells,
            first_judge=first_judge,
            list_title="Failing outputs" if failing else "Disagreements",
            failing=failing,
            with_text=text,
            gated=result.decision in ("pass", "fail", "inconclusive") and result.command != "audit",
            rooms=rooms,
        )
    )


def render_history(summary: Summary, charts: Sequence[PageBlock]) -> str:
    page = _environment().get_template("history.html")
    return page.render(summary=summary, charts=charts, room=_Room(_ROOM["findings"]))


def notebook_html(page: str) -> str:
    """A page for `_repr_html_`, in a frame that keeps it and the notebook apart."""
    return (
        f'<iframe title="judgekit report" sandbox="allow-scripts" srcdoc="{escape(page)}" '
        'width="100%" height="720" style="border: 0"></iframe>'
    )


def _disagreement_cells(rows: Sequence[CriterionResult]) -> list[dict[str, Any]]:
    """A run stores only some disagreements, but its confusion tables count them all."""
    return [
        {
            "judge": one_line(row.judge),
            "criterion": one_line(row.criterion),
            "reference": one_line(reference),
            "verdict": one_line(verdict),
            "items": size,
        }
        for row in rows
        for confusion in [worded_confusion(row)]
        for reference, sizes in zip(confusion.rows, confusion.counts, strict=True)
        for verdict, size in zip(confusion.columns, sizes, strict=True)
        if size and verdict != reference
    ]


def _worded(cards: Sequence[ItemCard], rows: Sequence[CriterionResult]) -> Iterator[ItemCard]:
    """With the labels of their confusion table."""
    words = {row.criterion: row.pass_stands_for for row in rows}
    for card in cards:
        yes = words.get(card.criterion)
        yield updated(
            card,
            reference=own_word(card.reference, yes),
            verdict=own_word(card.verdict, yes),
            ratings=tuple((rater, own_word(label, yes)) for rater, label in card.ratings),
        )


def _in_turns(disagreements: Iterable[ItemCard]) -> list[ItemCard]:
    """Judges and criteria take turns, so that a full page cuts each one's least confident."""
    seen: Counter[tuple[str, str]] = Counter()

    def turn(row: ItemCard) -> int:
        seen[row.judge, row.criterion] += 1
        return seen[row.judge, row.criterion]

    return sorted(disagreements, key=turn)


def _draw_chart(chart: Chart, narrow: bool = False) -> str:
    from judgekit.report.render.plots import draw_chart  # matplotlib, which most pages do not need

    return draw_chart(chart, narrow)


def _clip(text: object, most: int = _MOST_CHARACTERS) -> str:
    whole = str(text)
    rest = len(whole) - most
    return whole if rest <= 0 else f"{whole[:most]}... [{rest:,} more characters]"


def _finalize(value: object) -> object:
    return value if isinstance(value, Markup) else safe(_clip(value, 2 * _MOST_CHARACTERS))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("judgekit.report.render"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_finalize,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "clip": _clip,
        "line": one_line,
        "kind": lambda block: type(block).__name__,
        "commas": "{:,}".format,
    }
    style, script = (
        (files("judgekit.report.render") / "templates" / name).read_text("utf-8")
        for name in ("page.css", "page.js")
    )
    policy = (
        f"default-src 'none'; img-src data:; style-src {_hash(style)}; "
        f"script-src {_hash(script)}; base-uri 'none'; form-action 'none'"
    )
    environment.globals |= {
        "style": Markup(style),
        "script": Markup(script),
        "policy": policy,
        "strips": strips,
        "draw_chart": _draw_chart,
        "slice_words": slice_words,
        "tones": TONES,
        "most_rows": _MOST_ROWS,
    }
    return environment


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
