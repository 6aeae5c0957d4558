"""How far apart the scores of two runs are, from what the runs stored."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from judgekit.jobs.score.releases.changes import Basis, Change
from judgekit.jobs.score.releases.regression_gate import raw_change
from judgekit.jobs.score.releases.sides import Release, Sides
from judgekit.jobs.score.result import Figures, Score
from judgekit.schema.base import updated
from judgekit.schema.estimate import Difference, Estimate
from judgekit.schema.rubric import Rubric
from judgekit.stats.association import difference_of
from judgekit.stats.multiplicity import beyond_noise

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

    def behind(self, score: Score) -> Release:
        criterion = self.rubric.criterion(score.criterion)
        release = Release(self.rows).of(criterion)
        if score.system is None:
            return release
        is_pair = criterion.kind == "pairwise"
        return release.as_side_a(score.system) if is_pair else release.by_system(score.system)


def compare_scored_runs(old: ScoredRun, new: ScoredRun) -> list[Change]:
    """Corrected scores are compared only where one method made both."""
    found: list[tuple[Score, Figures, Basis, Estimate, Estimate]] = []
    later = new.figures()
    for key, (score, before) in old.figures().items():
        if key not in later:
            continue
        new_score, after = later[key]
        if before.raw and after.raw:
            found.append((score, before, "raw", before.raw, after.raw))
        if before.corrected and after.corrected and score.method == new_score.method:
            found.append((score, before, "corrected", before.corrected, after.corrected))
    changes = []
    for score, figures, basis, first, second in found:
        paired = _paired(old, new, score, figures.category, len(found)) if basis == "raw" else None
        gap = difference_of(second, first)
        apart = Change(
            criterion=score.criterion,
            category=figures.category,
            measure=score.measure,
            basis=basis,
            before=first,
            after=second,
            difference=gap.estimate(),
            established=beyond_noise(gap, len(found)),
        )
        changes.append(updated(paired or apart, system=score.system))
    return changes


def _paired(
    old: ScoredRun, new: ScoredRun, score: Score, category: str | None, comparisons: int
) -> Change | None:
    """The raw change on the items that both runs have, if they have most in common."""
    if old.rows.empty or new.rows.empty:
        return None
    before, after = old.behind(score), new.behind(score)
    if before.rows.empty or after.rows.empty:
        return None
    sides = Sides.of(before, after, old.rubric.criterion(score.criterion))
    if not sides.paired or 2 * (~sides.missing).sum() <= max(len(before.rows), len(after.rows)):
        return None
    change = raw_change(sides, category, comparisons)
    return change if change.difference else None


def first_less_second(change: Change) -> Difference:
    gap, name = change.difference, change.system or "all"
    return Difference(
        first=f"A: {name}",
        second=f"B: {name}",
        criterion=change.name,
        metric=change.basis,
        estimate=gap and Estimate(value=0 - gap.value, low=-gap.high, high=-gap.low, n=gap.n),
        established=change.established,
        reason=None if change.paired else _UNPAIRED,
    )
