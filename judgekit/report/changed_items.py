"""Items whose verdict changed, on the page of an audit or of a new release."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from judgekit.report.blocks import Card, Cell, Excerpt, PageBlock, Section, Table
from judgekit.report.text import one_line
from judgekit.report.text_changes import before_and_now, excerpt

ChangedRow = Mapping[str, Any]
"""A row of a run's `changed.jsonl`."""

MOST_CHANGED = 300
_UNFOLDED = 5


def changed_blocks(
    rows: Sequence[ChangedRow], several: bool, text: bool, raters: str = "raters"
) -> Iterator[PageBlock]:
    """A card for each item that has a text. `several` says whether to name the criterion."""
    cards, plain = [], []
    for row in rows:
        where = [row["system"]] if row.get("system") else []
        where += [row["criterion"]] if several else []
        where += [f"order {row['order']}"] if row.get("order") else []
        name = one_line(row["id"], 60) + (f" ({', '.join(where)})" if where else "")
        label = row.get("raters") or ""
        if texts := tuple(_texts(row)) if text else ():
            said = f"was {row['before']}, now {row['now']}" + (label and f"; {raters}: {label}")
            cards.append(Card(name, said, texts))
        else:
            plain.append(tuple(map(Cell, (name, row["before"], row["now"], label))))
    yield from cards[:_UNFOLDED]
    if rest := cards[_UNFOLDED:]:
        yield Section(f"{len(rest):,} more", tuple(rest), folded=True)
    if plain:
        yield Table("", ("item", "before", "now", raters), tuple(plain)).without_blanks()


def _texts(row: ChangedRow) -> Iterator[tuple[Excerpt, ...]]:
    for name in (key.removeprefix("text:") for key in row if key.startswith("text:")):
        now, title = row[f"text:{name}"] or "", name.replace("_", " ")
        before = row.get(f"text_before:{name}", now) or ""
        if before != now:
            yield before_and_now(title, before, now)
        elif now:
            yield (excerpt(title, now),)
    if row.get("reasoning"):
        yield (excerpt("the judge's reasoning now", row["reasoning"]),)
