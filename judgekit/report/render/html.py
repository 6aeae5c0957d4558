"""A result as one HTML page, which needs no other file and runs no script but its own."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from judgekit.report.content.audit.page import audit_sections
from judgekit.report.content.blocks import TONES, Section
from judgekit.report.content.changed_items import ChangedRow
from judgekit.report.content.gates import slice_words
from judgekit.report.content.history import history_charts, summarize_history
from judgekit.report.content.long_scales import without_exact_agreement
from judgekit.report.content.run_page import manifest_section
from judgekit.report.content.score.page import score_sections
from judgekit.report.content.summary import summarize
from judgekit.report.content.text import one_line, safe
from judgekit.report.content.validation.judges import featured, judge_rows
from judgekit.report.content.validation.page import validation_sections
from judgekit.report.render import plots
from judgekit.schema.auditing import AuditResult
from judgekit.schema.base import updated
from judgekit.schema.history import HistoryResult
from judgekit.schema.improving import ImproveResult
from judgekit.schema.results import Result
from judgekit.schema.runs import Manifest
from judgekit.schema.scoring import ScoreResult
from judgekit.schema.validation import CriterionResult, Disagreement, ValidationResult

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
    result: Result,
    manifest: Manifest,
    disagreements: Sequence[Disagreement] = (),
    text: bool = True,
    changed: Sequence[ChangedRow] = (),
) -> str:
    """`text=False` leaves out item text, the judge's reasoning and the prompts."""
    result = without_exact_agreement(result, manifest)
    if isinstance(result, ValidationResult) and not text:
        result = result.without_reasoning()
    elif isinstance(result, ImproveResult) and result.validation and not text:
        result = updated(result, validation=result.validation.without_reasoning())
    # What got worse has a section, with the texts that the summary's table lacks.
    brief = result.with_worse_items(lambda _: None) if isinstance(result, ScoreResult) else result
    summary = summarize(brief, manifest).in_full()
    if isinstance(result, ImproveResult) and result.validation:  # the rest is about its winner
        result = updated(result.validation, command=result.command)
    rows = result.results if isinstance(result, ValidationResult) else ()
    if result.decision == "incomplete":  # its missing replies are no disagreements
        disagreements, rows = (), ()
    cells, hard = _disagreement_cells(rows), [row.hard_cases for row in rows if row.hard_cases]
    counted = sum(cell["items"] for cell in cells) + sum(round(h.n * (1 - h.value)) for h in hard)
    rooms = {part: _Room(size) for part, size in _ROOM.items()}
    with plots.house_style():
        return (
            _environment()
            .get_template("page.html")
            .render(
                summary=summary,
                result=result,
                manifest=manifest,
                sections=list(_sections(result, changed, text)),
                manifest_section=manifest_section(manifest, text),
                disagreements=_in_turns(disagreements),
                all_disagreements=max(counted, len(disagreements)),
                disagreement_cells=cells,
                first_judge=_first_judge(result),
                with_text=text,
                gated=result.decision in ("pass", "fail", "inconclusive")
                and result.command != "audit",
                rooms=rooms,
            )
        )


def render_history(history: HistoryResult) -> str:
    page = _environment().get_template("history.html")
    summary = summarize_history(history, for_page=True)  # a long table is cut at its end
    with plots.house_style():
        charts = list(history_charts(history))
        return page.render(summary=summary, charts=charts, room=_Room(_ROOM["findings"]))


def notebook_html(page: str) -> str:
    """A page for `_repr_html_`, in a frame that keeps it and the notebook apart."""
    return (
        f'<iframe title="judgekit report" sandbox="allow-scripts" srcdoc="{escape(page)}" '
        'width="100%" height="720" style="border: 0"></iframe>'
    )


def _sections(result: Result, changed: Sequence[ChangedRow], text: bool) -> Iterator[Section]:
    if isinstance(result, ValidationResult):
        yield from validation_sections(result)
    elif isinstance(result, AuditResult):
        yield from audit_sections(result, changed, text)
    elif isinstance(result, ScoreResult):
        yield from score_sections(result, changed, text)


def _first_judge(result: Result) -> str | None:
    if isinstance(result, ValidationResult) and (judges := judge_rows(result)):
        return featured(result, judges).name
    return None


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
        for reference, sizes in zip(row.confusion.rows, row.confusion.counts, strict=True)
        for verdict, size in zip(row.confusion.columns, sizes, strict=True)
        if size and verdict != reference
    ]


def _in_turns(disagreements: Sequence[Disagreement]) -> list[Disagreement]:
    """Judges and criteria take turns, so that a full page cuts each one's least confident."""
    seen: Counter[tuple[str, str]] = Counter()

    def turn(row: Disagreement) -> int:
        seen[row.judge, row.criterion] += 1
        return seen[row.judge, row.criterion]

    return sorted(disagreements, key=turn)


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
        "plots": plots,
        "slice_words": slice_words,
        "tones": TONES,
        "most_rows": _MOST_ROWS,
    }
    return environment


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
