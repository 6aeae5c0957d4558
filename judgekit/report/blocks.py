"""What a report is made of. The wording fills these in; terminal, Markdown and page lay them out.

Every string here is plain text, to be escaped by whoever lays it out.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Generic, Literal, TypeVar

from judgekit.report.text import interval
from judgekit.schema.assessment import Confusion, Reliability
from judgekit.schema.estimate import Estimate
from judgekit.schema.history import HistoryEntry, HistoryPoint
from judgekit.schema.period import Point

Tone = Literal["good", "bad", "unsure", "plain", "faint"]

TONES: dict[str, Tone] = {
    "pass": "good",
    "stable": "good",
    "fail": "bad",
    "drift": "bad",
    "alarm": "bad",
    "refused": "bad",
    "inconclusive": "unsure",
    "incomplete": "unsure",
}
_SHORT_TABLE_ROWS = 8


@dataclass(frozen=True)
class Cell:
    text: str
    tone: Tone = "plain"
    n: int | None = None
    """How many observations the estimate in `text` rests on."""
    gauge: "Gauge | None" = None
    """The same estimate, for the page to draw beside it."""
    badge: "Cell | None" = None
    """A word on it, for the page alone."""

    def __str__(self) -> str:
        return self.text if self.n is None else f"{self.text} n={self.n:,}"


def decision_cell(decision: str) -> Cell:
    return Cell(decision, TONES.get(decision, "plain"))


def count_cells(*numbers: int) -> tuple[Cell, ...]:
    return tuple(Cell(f"{each:,}") for each in numbers)


def estimate_cell(
    estimate: Estimate | None,
    share: bool = False,
    reason: str | None = None,
    against: float | None = None,
    signed: bool = False,
) -> Cell:
    """An estimate with its interval and n, or else why there is none."""
    if estimate is None:
        return Cell(reason or "not measured", "faint")
    return Cell(interval(estimate, share, against, signed), n=estimate.n)


@dataclass(frozen=True)
class Table:
    """The first column names the row."""

    title: str
    columns: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]
    caption: str = ""
    optional: tuple[str, ...] = ()
    """Columns that a narrow terminal may leave out, first to go first."""

    def without(self, *columns: str) -> "Table":
        kept = [index for index, column in enumerate(self.columns) if column not in columns]
        rows = tuple(tuple(row[index] for index in kept) for row in self.rows)
        return replace(self, columns=tuple(self.columns[index] for index in kept), rows=rows)

    def head(self, most: int) -> "Table":
        if len(self.rows) <= most:
            return self
        caption = f"{self.caption} The first {most} of {len(self.rows):,}; the report goes on."
        return replace(self, rows=self.rows[:most], caption=caption.strip())

    def without_blanks(self) -> "Table":
        """The table without the columns in which no row says anything."""
        cells = zip(self.columns, *self.rows, strict=True)
        return self.without(*(name for name, *rest in cells if not any(map(str, rest))))

    def lines(self) -> tuple[tuple[Cell, ...], ...]:
        """The headings and then the rows. An n that a whole column shares moves to its heading."""
        columns = []
        for name, *cells in zip(self.columns, *self.rows, strict=True):
            sizes = {cell.n for cell in cells if cell.tone != "faint"}
            if len(sizes) == 1 and len(cells) > 1:
                columns.append([Cell(name, n=sizes.pop()), *(replace(c, n=None) for c in cells)])
            else:
                columns.append([Cell(name), *cells])
        return tuple(zip(*columns, strict=True))


def short_table(
    title: str, columns: tuple[str, ...], rows: Sequence[tuple[Cell, ...]], total: int = 0
) -> Table:
    """The first rows, for a result that has no page. `total` counts any left out before."""
    more = max(total, len(rows)) - _SHORT_TABLE_ROWS
    caption = f"And {more:,} more; see --json." if more > 0 else ""
    return Table(title, columns, tuple(rows[:_SHORT_TABLE_ROWS]), caption)


@dataclass(frozen=True)
class Axis:
    low: float = 0.0
    high: float = 1.0
    share: bool = False

    @classmethod
    def around(cls, estimates: Iterable[Estimate | None], centre: float, share: bool) -> "Axis":
        """Wide enough for every interval, with `centre` in the middle."""
        ends = [end for estimate in estimates if estimate for end in (estimate.low, estimate.high)]
        furthest = max((abs(end - centre) for end in ends), default=0.0)
        # Few widths, so that a small effect looks small and neighbours mostly share a scale.
        reach = next((step for step in (0.25, 0.5, 1.0) if furthest <= step), 1.1 * furthest)
        return cls(centre - reach, centre + reach, share)

    @classmethod
    def of_rates(cls, rates: Iterable[float]) -> "Axis":
        """An axis for rates that are mostly small, which ends soon after the largest."""
        most = max(rates, default=0.0)
        return cls(0.0, next((end for end in (0.1, 0.2, 0.4) if most < end), 1.0), share=True)

    def place(self, value: float) -> float:
        """A value's position on the axis, from 0 at the left end to 1 at the right."""
        return min(max((value - self.low) / (self.high - self.low), 0.0), 1.0)


@dataclass(frozen=True)
class Gauge:
    """One interval on a line."""

    label: str
    estimate: Estimate | None
    figure: Cell
    axis: Axis
    mark: float | None = None
    """A threshold, or a value to compare with."""
    side: Literal["min", "max"] | None = None
    """Whether the mark is the least or the most that passes."""
    beside: Estimate | None = None
    """A second interval, which the page draws in grey."""
    needs: str = ""
    status: Cell = Cell("")
    meaning: str = ""
    """How to read it. Only the page has room for this."""


@dataclass(frozen=True)
class Forest:
    title: str
    gauges: tuple[Gauge, ...]
    caption: str = ""


@dataclass(frozen=True)
class Step:
    text: str
    command: str | None = None


@dataclass(frozen=True)
class Verbatim:
    """Text to show exactly as it is, such as a prompt."""

    title: str
    text: str


Block = Table | Forest | Verbatim | str


@dataclass(frozen=True)
class Matrix:
    title: str
    confusion: Confusion
    caption: str


@dataclass(frozen=True)
class Trend:
    """One figure of each audit, in order."""

    history: Sequence[HistoryPoint]
    field: str


@dataclass(frozen=True)
class ScoreTrend:
    """One quantity over releases or over traffic, among the audits and certificates."""

    points: Sequence[Point]
    share: bool
    events: Sequence[HistoryEntry] = ()
    alarms: Sequence[tuple[str, date]] = ()
    """The kind of each, and its first day."""
    baseline: float | None = None


@dataclass(frozen=True)
class Chart:
    title: str
    shows: Reliability | Trend | ScoreTrend
    caption: str


@dataclass(frozen=True)
class Piece:
    text: str
    kind: Literal["kept", "changed", "left out"] = "kept"
    """For a piece that is left out, `text` says so."""


@dataclass(frozen=True)
class Excerpt:
    title: str
    pieces: tuple[Piece, ...]


@dataclass(frozen=True)
class Card:
    """One item. Its texts are in rows, and those of a row stand side by side."""

    name: str
    said: str
    texts: tuple[tuple[Excerpt, ...], ...]
    link: str | None = None
    """The address of its trace."""


@dataclass(frozen=True)
class Section:
    """A part of the page. Sections, matrices, charts and cards appear nowhere else."""

    title: str
    blocks: "tuple[PageBlock, ...]"
    status: Cell = Cell("")
    folded: bool = False


PageBlock = Block | Matrix | Chart | Card | Section


_Part = TypeVar("_Part", covariant=True)


@dataclass(frozen=True)
class Detail(Generic[_Part]):
    """A part of a summary that the terminal shows only with `--verbose`."""

    full: _Part
    brief: _Part | None = None
    """What the terminal shows in its place, if anything."""
    if_room: _Part | None = None
    """What it shows instead of that, where the result still fits one screen."""


def shown(parts: Iterable[_Part | Detail[_Part]], verbose: bool = True) -> list[_Part]:
    chosen = (
        (part.full if verbose else part.brief) if isinstance(part, Detail) else part
        for part in parts
    )
    return [part for part in chosen if part is not None]


@dataclass(frozen=True)
class Summary:
    """What every form of a report says."""

    decision: str
    subject: str
    headline: str
    context: tuple[str, ...] = field(default=(), kw_only=True)
    """What it takes to weigh the headline, such as the question. It stands right below it."""
    blocks: tuple[Block | Detail[Block], ...] = ()
    observations: tuple[str | Detail[str], ...] = ()
    warnings: tuple[str, ...] = ()
    """Never a detail."""
    steps: tuple[Step | Detail[Step], ...] = ()
    notes: tuple[str | Detail[str], ...] = ()
    """How the result came about."""
    limits: tuple[str, ...] = ()
    """What it does not establish."""

    def in_full(self) -> "Summary":
        """The summary with every detail as an ordinary part."""
        return replace(
            self,
            blocks=tuple(shown(self.blocks)),
            observations=tuple(shown(self.observations)),
            steps=tuple(shown(self.steps)),
            notes=tuple(shown(self.notes)),
        )


@dataclass(frozen=True)
class Ranked(Table):
    cut: int = 0
    """How many rows have been left out."""

    def head(self, most: int) -> "Ranked":
        if len(self.rows) <= most:
            return self
        more = self.cut + len(self.rows) - most
        caption = self.caption.removesuffix(f"{self.cut:,} more not shown.").strip()
        caption = f"{caption} {more:,} more not shown.".strip()
        return replace(self, rows=self.rows[:most], caption=caption, cut=more)


def top(table: Table, most: int) -> Ranked:
    return Ranked(**vars(table)).head(most)
