"""Single items as a page lists them: texts, slices, each rater's label and the judge's reasons."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from judgekit.calibration.agreement.confidence import verdict_support
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.outcome_codes import ABSENT, outcomes
from judgekit.calibration.verdicts import ORDERS, most_telling_first
from judgekit.schema.assessment import ItemCard
from judgekit.schema.tables import ADJUDICATOR, TEXT_COLUMNS
from judgekit.stats.bootstrap import Ints

LONGEST_TEXT = 2000
_SAYS_WHY = ("reasoning", "raw", "reason")


def describe_items(
    comparison: Comparison, rows: Ints, slices: pd.DataFrame, shown: Sequence[str] = ()
) -> list[ItemCard]:
    """The items at these places, each text cut to `LONGEST_TEXT`. `slices` has a row for each."""
    items, names = comparison.items.iloc[rows], outcomes(comparison.criterion)
    texts = items.filter(list(dict.fromkeys([*TEXT_COLUMNS, *shown])))
    confidence, references = verdict_support(comparison), comparison.references.code
    ratings, reasoning = _ratings(comparison, rows), reasons_for(comparison, rows)
    links = _filled(rows, items["link"]) if "link" in items else {}
    return [
        ItemCard(
            id=id_,
            judge=comparison.judge,
            criterion=comparison.criterion.name,
            reference="" if references[row] == ABSENT else names[references[row]],
            verdict=names[comparison.verdicts.code[row]],
            flipped=bool(comparison.verdicts.flipped[row]),
            confidence=None if np.isnan(confidence[row]) else confidence[row],
            ratings=tuple(sorted(ratings[row])),
            slices=_filled(slices.columns, its_slices),
            texts={
                name: cut_text(text) for name, text in _filled(texts.columns, its_texts).items()
            },
            reasoning=reasoning.get(row),
            link=links.get(str(row)),
        )
        for row, id_, its_slices, its_texts in zip(
            rows.tolist(), items["id"], slices.to_numpy(), texts.to_numpy(), strict=True
        )
    ]


def _filled(names: Iterable[object], cells: Iterable[Any]) -> dict[str, str]:
    return {str(name): str(cell) for name, cell in zip(names, cells, strict=True) if pd.notna(cell)}


def cut_text(text: str) -> str:
    """The end stays too, since that is where a long run has its answer."""
    left_out, half = len(text) - LONGEST_TEXT, LONGEST_TEXT // 2
    if left_out <= 0:
        return text
    return f"{text[:half]} [... {left_out:,} more characters ...] {text[-half:]}"


def _ratings(comparison: Comparison, rows: Ints) -> dict[int, list[tuple[str, str]]]:
    references, names = comparison.references, outcomes(comparison.criterion)
    ratings, found = references.ratings, defaultdict(list)
    for at in np.flatnonzero(np.isin(ratings.item, rows)):
        rater = ratings.rater_names[ratings.rater[at]]
        found[int(ratings.item[at])].append((rater, names[ratings.code[at]]))
    for row in rows[references.adjudicated[rows]].tolist():
        found[row].append((ADJUDICATOR, names[references.code[row]]))
    return found


def reasons_for(comparison: Comparison, rows: Ints) -> dict[int, str]:
    """What a call behind the verdict said; for a verdict that flipped, what each order said."""
    calls, verdicts = comparison.verdicts.calls, comparison.verdicts
    item, swapped = calls["item"].to_numpy(), (calls["order"] == "ba").to_numpy()
    at = np.flatnonzero(np.isin(item, rows))
    dissents = calls["code"].to_numpy()[at] != verdicts.code[item[at]]
    at = at[most_telling_first(dissents, swapped[at], calls["repeat"].to_numpy()[at])]
    said = [calls[name].iloc[at].tolist() for name in _SAYS_WHY if name in calls]
    by_order: dict[int, dict[str, str]] = defaultdict(dict)
    for call, *cells in zip(at.tolist(), *said, strict=True):
        if text := next((str(cell) for cell in cells if pd.notna(cell) and cell != ""), None):
            by_order[int(item[call])].setdefault(ORDERS[int(swapped[call])], cut_text(text))
    return {
        item: "\n\n".join(f"Shown in order {order}: {text}" for order, text in texts.items())
        if verdicts.flipped[item]
        else next(iter(texts.values()))
        for item, texts in by_order.items()
    }
