"""The items on which judge and raters differ. Confident ones come first: some are mislabelled."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from judgekit.calibration.agreement.confidence import verdict_support
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.outcome_codes import ABSENT, hash_ids, outcomes
from judgekit.calibration.slices import slice_columns
from judgekit.schema.assessment import Disagreement
from judgekit.schema.tables import ADJUDICATOR, TEXT_COLUMNS
from judgekit.stats.bootstrap import Floats, Ints

LONGEST_TEXT = 2000


def list_disagreements(comparison: Comparison, by: Sequence[str], most: int) -> list[Disagreement]:
    """Up to `most` disagreements, hard cases included, with each text cut to `LONGEST_TEXT`."""
    confidence = verdict_support(comparison)
    rows = _most_confident(comparison, confidence, most)
    items, names = comparison.items.iloc[rows], outcomes(comparison.criterion)
    slices = slice_columns(comparison.items, by).iloc[rows]
    texts = items[[column for column in TEXT_COLUMNS if column in items]]
    ratings, reasoning = _ratings(comparison, rows), reasons_for(comparison, rows)
    return [
        Disagreement(
            id=id_,
            judge=comparison.judge,
            criterion=comparison.criterion.name,
            reference=names[comparison.references.code[row]],
            verdict=names[comparison.verdicts.code[row]],
            flipped=bool(comparison.verdicts.flipped[row]),
            confidence=None if np.isnan(confidence[row]) else confidence[row],
            ratings=tuple(sorted(ratings[row])),
            slices=dict(zip(map(str, slices), its_slices, strict=True)),
            texts={
                str(column): _cut(text)
                for column, text in zip(texts, its_texts, strict=True)
                if pd.notna(text)
            },
            reasoning=reasoning.get(row),
        )
        for row, id_, its_slices, its_texts in zip(
            rows.tolist(), items["id"], slices.to_numpy(), texts.to_numpy(), strict=True
        )
    ]


def _cut(text: str) -> str:
    left_out = len(text) - LONGEST_TEXT
    return f"{text[:LONGEST_TEXT]} [... {left_out:,} more characters]" if left_out > 0 else text


def _most_confident(comparison: Comparison, confidence: Floats, most: int) -> Ints:
    """Labels before statuses; then by the judge's confidence, the raters' unity, and distance."""
    reference, verdict = comparison.references.code, comparison.verdicts.code
    rows = np.flatnonzero((reference != ABSENT) & ~comparison.agrees)
    votes = comparison.references.votes[rows]
    behind = votes[np.arange(len(rows)), reference[rows]]
    size = len(comparison.criterion.labels)
    ordered = comparison.criterion.kind != "categorical"
    ranking = pd.DataFrame(
        {
            "unanswered": verdict[rows] >= size,
            "doubt": -np.nan_to_num(confidence[rows], nan=0.5).round(9),
            "dissent": -behind / votes.sum(axis=1).clip(min=1),
            "nearness": -np.abs(verdict[rows] - reference[rows])
            * (reference[rows] < size)
            * ordered,
            "lot": hash_ids(comparison.items["id"].iloc[rows]),  # by id, a cap would keep one kind
        }
    )
    return rows[ranking.sort_values(list(ranking.columns)).index[:most]]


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
    calls = calls[np.isin(calls["item"], rows)]
    said = pd.Series(pd.NA, index=calls.index, dtype="str")
    for column in ("reasoning", "raw", "reason"):
        if column in calls:
            text = calls[column].astype("str")
            said = said.where(said.notna(), text.where(text != "").array)
    calls = calls.assign(
        said=said.array,
        order=calls["order"].astype("str"),
        dissents=calls["code"].to_numpy() != verdicts.code[calls["item"]],
    )
    calls = calls.dropna(subset="said").sort_values(["dissents", "order", "repeat"])
    by_order: dict[int, dict[str, str]] = defaultdict(dict)
    for item, order, text in zip(calls["item"], calls["order"], calls["said"], strict=True):
        by_order[item].setdefault(order, _cut(text))
    return {
        item: "\n\n".join(f"Shown in order {order}: {text}" for order, text in texts.items())
        if verdicts.flipped[item]
        else next(iter(texts.values()))
        for item, texts in by_order.items()
    }
