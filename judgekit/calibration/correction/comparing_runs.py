"""How far apart the scores of two runs are, from what the runs stored."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from judgekit.calibration.estimates import difference_row
from judgekit.schema.estimate import Difference
from judgekit.schema.rubric import Rubric
from judgekit.schema.scoring import Figures, Score
from judgekit.stats.association import difference_of
from judgekit.stats.bootstrap import Design, Measured
from judgekit.stats.poststratification import Sample, draw_mean, fold_groups

_UNPAIRED = "Not paired: the runs are taken to be independent."


@dataclass(frozen=True)
class ScoredRun:
    rubric: Rubric
    scores: Sequence[Score]
    rows: pd.DataFrame
    """As `score --out` writes them."""

    def figures(self) -> dict[tuple[object, ...], tuple[Score, Figures]]:
        """Under keys that two runs share only where they measure the same thing."""
        return {
            (row.criterion, row.system, one.category, row.scale, row.lowest, row.highest): (
                row,
                one,
            )
            for row in self.scores
            for one in row.shares or [row]
        }

    def verdicts(self, score: Score, category: str | None) -> pd.DataFrame:
        """By id, the items behind a raw figure: each one's `cluster`, and its verdict's `worth`."""
        rows = self.rows[self.rows["criterion"] == score.criterion].set_index("id")
        if "hard_case" in rows:
            rows = rows[~rows["hard_case"]]
        criterion = self.rubric.criterion(score.criterion)
        values = criterion.values or [float(label == category) for label in criterion.labels]
        labels = values if criterion.kind == "ordinal" else criterion.labels
        rows = rows.assign(worth=rows["label"].map(dict(zip(labels, values, strict=True))))
        if score.system is not None and criterion.kind == "pairwise":
            is_a, is_b = (rows.reindex(columns=["model_a", "model_b"]) == score.system).to_numpy().T
            rows = rows.assign(worth=np.where(is_b, 1 - rows["worth"], rows["worth"]))[is_a != is_b]
        elif score.system is not None:
            rows = rows[rows["model"] == score.system]
        return rows.filter(["worth", "cluster"])


def compare_scored_runs(first: ScoredRun, second: ScoredRun) -> list[Difference]:
    """First less second. Corrected scores are compared only where one method made both."""
    gaps: list[tuple[Score, Figures, str, Measured, str | None]] = []
    others = second.figures()
    for key, (score, one) in first.figures().items():
        if key not in others:
            continue
        other_score, other = others[key]
        if one.raw and other.raw:
            paired = _paired(first, second, score, one.category)
            raw = paired or difference_of(one.raw, other.raw)
            gaps.append((score, one, "raw", raw, None if paired else _UNPAIRED))
        if one.corrected and other.corrected and score.method == other_score.method:
            corrected = difference_of(one.corrected, other.corrected)
            gaps.append((score, one, "corrected", corrected, _UNPAIRED))
    return [
        difference_row(
            (f"A: {score.system or 'all'}", f"B: {score.system or 'all'}"),
            ".".join(filter(None, [score.criterion, figures.category])),
            metric,
            gap,
            len(gaps),
            caveat,
        )
        for score, figures, metric, gap, caveat in gaps
    ]


def _paired(
    first: ScoredRun, second: ScoredRun, score: Score, category: str | None
) -> Measured | None:
    """On the ids that both runs have, if those are most of each run's."""
    if first.rows.empty or second.rows.empty:
        return None
    sides = [run.verdicts(score, category) for run in (first, second)]
    shared = sides[0].index.intersection(sides[1].index)
    if 2 * len(shared) <= max(map(len, sides)):
        return None
    sides = [side.loc[shared] for side in sides]
    if any(side["worth"].isna().all() for side in sides):
        return None
    known = [side["cluster"].to_numpy(np.int64) for side in sides if "cluster" in side]
    groups = min(known, key=lambda codes: len(np.unique(codes)), default=np.arange(len(shared)))
    units = fold_groups(groups, np.ones(len(shared), bool))
    one, other = (
        draw_mean(Sample.complete(worth, score.lowest, score.highest, Design(groups)), units)
        for worth in (side["worth"].to_numpy(float) for side in sides)
    )
    return one.minus(other)
