"""How far apart systems are in quality, cost and latency, and whether noise could explain it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd

from judgekit.calibration.estimates import difference_row
from judgekit.calibration.outcome_codes import ABSENT
from judgekit.jobs.score.bradley_terry import Games, bradley_terry
from judgekit.jobs.score.correction.poststratification import (
    Draws,
    Sample,
    draw_mean,
    fold_groups,
    post_stratify,
)
from judgekit.jobs.score.correction.scored_items import ScoredItems, Systems
from judgekit.jobs.score.expenses import EXPENSES, up_to_largest
from judgekit.jobs.score.result import Ranking, Standing
from judgekit.schema.estimate import Difference
from judgekit.stats.bootstrap import Bools, Design, Measured
from judgekit.stats.multiplicity import beyond_noise

# With more systems than this, each is compared with the one that has the most items.
MOST_COMPARED = 30
MOST_RANKED = 100
_DECIMALS_OF_FIT = 6

_PairDifference = tuple[int, int, Measured | str, str | None]
"""Two systems; the first less the second, or why that is unknown; and any caveat."""


def compare_quality(scored: ScoredItems, systems: Systems) -> list[Difference]:
    """Raw differences, and corrected ones where there are labels."""
    if scored.criterion.values is None:
        return []
    views: dict[str, Callable[[ScoredItems], Sample]] = {"raw": ScoredItems.by_judge}
    if scored.rated.any() and scored.sampling != "by-label":
        views["corrected"] = ScoredItems.by_raters
    differences = []
    for metric, view in views.items():
        if systems.pairwise:
            gaps = _head_to_head(scored, view, systems)
        else:
            gaps = _paired(view(scored), systems, Sample.__getitem__)
        differences += _as_rows(list(gaps), systems, scored.criterion.name, metric)
    return differences


def compare_expenses(items: pd.DataFrame, systems: Systems, design: Design) -> list[Difference]:
    """Differences in mean cost and latency. A pair's are no one system's."""
    differences = []
    for name in EXPENSES:
        if name in items and items[name].notna().any() and not systems.pairwise:
            sample = up_to_largest(items[name].to_numpy(float, na_value=np.nan), design)
            differences += _as_rows(
                list(_paired(sample, systems, _own_expenses)), systems, "", name
            )
    return differences


def _own_expenses(sample: Sample, rows: Bools) -> Sample:
    return up_to_largest(sample.values[rows], sample.design[rows])


def _pairs(systems: Systems) -> list[tuple[int, int]]:
    count = len(systems.names)
    if count <= MOST_COMPARED:
        return list(combinations(range(count), 2))
    common = int(np.bincount(systems.sides[systems.sides != ABSENT]).argmax())
    return [(system, common) for system in range(count) if system != common]


def _paired(
    sample: Sample, systems: Systems, cut: Callable[[Sample, Bools], Sample]
) -> Iterator[_PairDifference]:
    """Two systems' difference on the groups that both answered, with one weight for each group."""
    groups = sample.design.groups
    groups = np.arange(len(sample.values)) if groups is None else groups
    units = fold_groups(groups, sample.labelled)

    def draw(rows: Bools) -> Draws | None:
        own = cut(sample, rows)
        return draw_mean(own, units[rows]) if own.has_mean else None

    whole = cache(lambda system: draw(systems.rows(system)))
    answered = cache(
        lambda system: np.bincount(groups[systems.rows(system)], minlength=groups.max() + 1) > 0
    )
    for pair in _pairs(systems):
        shared = answered(pair[0]) & answered(pair[1])
        paired = 2 * shared.sum() >= min(answered(system).sum() for system in pair)
        first, second = (
            draw(systems.rows(system) & shared[groups])
            if paired and (answered(system) != shared).any()
            else whole(system)
            for system in pair
        )
        if first is None or second is None:
            lacking = systems.names[pair[0] if first is None else pair[1]]
            yield *pair, f"{lacking} has no value on the items to compare.", None
        else:
            caveat = None if paired else "Not paired: the two answered different inputs."
            yield *pair, first.minus(second), caveat


def _head_to_head(
    scored: ScoredItems, view: Callable[[ScoredItems], Sample], systems: Systems
) -> Iterator[_PairDifference]:
    """Wins less losses, as a share of the pairs in which the two met."""
    for first, second in _pairs(systems):
        if not (met := systems.rows(first) & systems.rows(second)).any():
            continue
        sample = view(systems.own(scored, first, met))
        if sample.has_mean:
            margins = replace(sample, values=2 * sample.values - 1, lowest=-1.0)
            yield first, second, post_stratify(margins), None
        else:
            yield first, second, "None of their pairs has a label.", None


def _as_rows(
    gaps: list[_PairDifference], systems: Systems, criterion: str, metric: str
) -> list[Difference]:
    names = systems.names
    return [
        difference_row((names[first], names[second]), criterion, metric, gap, len(gaps), caveat)
        for first, second, gap, caveat in gaps
    ]


def rank_systems(scored: ScoredItems, systems: Systems) -> Ranking:
    """Pairs without a verdict are left out; each system's own score counts them."""
    first, second = systems.sides
    played = scored.answered & (first != second) & (first != ABSENT) & (second != ABSENT)
    design, count = scored.design.unweighted[played], len(systems.names)
    games = Games(first[played], second[played], scored.verdict[played], count, design)
    if count > MOST_RANKED or not games.connected:
        reason = (
            f"At most {MOST_RANKED} systems can be ranked. Score fewer at a time."
            if count > MOST_RANKED
            else "Some systems never met the others, not even through a common opponent. "
            "Add pairs that join them."
        )
        return Ranking(criterion=scored.criterion.name, standings=(), reason=reason)

    strengths = bradley_terry(games)
    ahead = np.zeros((count, count), dtype=bool)
    values = np.round([strength.value for strength in strengths], _DECIMALS_OF_FIT)
    order = np.argsort(-values, kind="stable")
    for place, better in enumerate(order):
        for worse in order[place + 1 :]:
            gap = strengths[better].minus(strengths[worse])
            ahead[better, worse] = beyond_noise(gap, comb(count, 2))
    standings = tuple(
        Standing(
            system=systems.names[system],
            rank=1 + int((values > values[system]).sum()),
            strength=strengths[system].measured.estimate(),
            best_rank=1 + int(ahead[:, system].sum()),
            worst_rank=count - int(ahead[system].sum()),
        )
        for system in order
    )
    return Ranking(criterion=scored.criterion.name, standings=standings)
