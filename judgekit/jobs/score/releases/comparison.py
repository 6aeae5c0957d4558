"""A new release against the old one: which scores to compare, and what got worse."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from judgekit.calibration.outcome_codes import outcomes
from judgekit.jobs.score.correction.corrected_score import MEASURES
from judgekit.jobs.score.releases.regression_gate import item_changes, measure_changes, raw_change
from judgekit.jobs.score.releases.result import Change, WorseItem
from judgekit.jobs.score.releases.sides import Release, Sides
from judgekit.schema.base import updated
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.rubric import Criterion, Rubric

SLICE_PREFIX = "slice:"
_MOST_ITEMS = 100

Drops = Mapping[tuple[str, str | None], float]
"""The drop that is allowed, by criterion and category."""


@dataclass(frozen=True)
class Counterpart:
    """A system of the new release, and the old one that it is compared with."""

    name: str | None = None
    whole_old: bool = True
    whole_new: bool = True
    """Whether that side is taken whole, and not only the items under `name`."""

    def sides(self, old: Release, new: Release) -> tuple[Release, Release]:
        return (
            old if self.whole_old else old.by_system(self.name),
            new if self.whole_new else new.by_system(self.name),
        )


def find_counterparts(old: pd.DataFrame, new: pd.DataFrame, rubric: Rubric) -> list[Counterpart]:
    """One old system stands against each new one, whatever their names. Several go by name."""
    if rubric.mode == "pairwise":
        if any(len(_names(rows, "model_a")) > 1 for rows in (old, new)):
            raise InputError(
                "--against compares the win rate of output a, and several systems stand as a here. "
                "Put the release under test in output_a of every pair. Or pair the new outputs "
                "with the old ones, and gate with --min SYSTEM:score=X."
            )
        then, now = ([*filter(None, _names(rows, "model_b"))] for rows in (old, new))
        if then and now and then != now:
            raise InputError(
                f"--against: the old outputs were paired with {name_some(then)}, and the new ones "
                f"with {name_some(now)}, so their win rates cannot be compared. Pair both with the "
                "same system, under one name in model_b."
            )
        return [Counterpart()]
    before, after = _names(old, "model"), _names(new, "model")
    if len(before) == 1:
        if len(after) == 1:
            return [Counterpart()]
        return [Counterpart(name, whole_new=False) for name in after]
    if not set(before) & set(after):
        raise InputError(
            f"--against: the old release has several systems ({name_some(filter(None, before))}), "
            "and the new one has none of them. Keep one in the old file, or name them alike."
        )
    return [Counterpart(name, False, False) for name in dict.fromkeys([*before, *after])]


def _names(rows: pd.DataFrame, column: str) -> list[str | None]:
    names = rows.reindex(columns=[column])[column]
    return [*sorted(names.dropna().unique()), *([None] if names.hasnans else [])]


@dataclass(frozen=True)
class Regressions:
    changes: list[Change]
    slices: list[Change]
    """Those that fell by more than noise explains, furthest first."""
    items: list[WorseItem]
    label_before: pd.Series
    """By the index of the new rows, the outcome of each one's partner."""
    id_before: pd.Series
    """Likewise, the partner's id."""


def compare_releases(
    old: Release, new: Release, rubric: Rubric, drops: Drops, label_alpha: float
) -> Regressions:
    first = rubric.criteria[0]
    counterparts = find_counterparts(old.of(first).rows, new.of(first).rows, rubric)
    changes: list[Change] = []
    parts: list[tuple[Counterpart, str, Sides]] = []
    items: list[tuple[float, WorseItem]] = []
    label_before = pd.Series(pd.NA, index=new.rows.index, dtype="str")
    id_before = label_before.copy()
    checks = len(counterparts) * sum(len(_categories(each)) for each in rubric.criteria)
    for criterion in rubric.criteria:
        for system in counterparts:
            before, after = system.sides(old.of(criterion), new.of(criterion))
            if before.rows.empty or after.rows.empty:
                changes += _one_sided(criterion, system.name, before.rows.empty, drops)
                continue
            sides = Sides.of(before, after, criterion)
            for category in _categories(criterion):
                drop = drops.get((criterion.name, category))
                found = measure_changes(sides, category, drop, checks, label_alpha)
                changes += (updated(change, system=system.name) for change in found)
            if sides.paired:
                there = sides.within(~sides.missing, ~sides.missing)
                label_before[there.new_rows.index] = np.take(outcomes(criterion), there.old.verdict)
                id_before[there.new_rows.index] = there.old_rows["id"].to_numpy()
                items += _worse_items(there, system.name) if criterion.values else []
            if criterion.values:
                parts += ((system, name, part) for name, part in _slices(sides))
    slices = (
        updated(raw_change(part, None, len(parts)), system=system.name, slice=name)
        for system, name, part in parts
    )
    fell = [(one.difference.value, one) for one in slices if one.difference and one.established]
    return Regressions(
        changes,
        [one for size, one in sorted(fell, key=lambda pair: pair[0]) if size < 0],
        [item for _, item in sorted(items, key=lambda pair: pair[0])[:_MOST_ITEMS]],
        label_before,
        id_before,
    )


def _categories(criterion: Criterion) -> tuple[str | None, ...]:
    return criterion.labels if criterion.values is None else (None,)


def _one_sided(
    criterion: Criterion, system: str | None, is_new: bool, drops: Drops
) -> Iterator[Change]:
    """A new system cannot have dropped. One that is gone keeps the gate open."""
    for category in _categories(criterion):
        drop = None if is_new else drops.get((criterion.name, category))
        yield Change(
            criterion=criterion.name,
            category=category,
            system=system,
            measure=MEASURES[criterion.kind],
            basis="raw",
            max_drop=drop,
            decision=None if drop is None else "inconclusive",
            reason=f"the {'old' if is_new else 'new'} release has no outputs of this system",
        )


def _slices(sides: Sides) -> Iterator[tuple[str, Sides]]:
    if sides.paired:
        sides = sides.within(~sides.missing, ~sides.missing)
    old_rows = sides.new_rows if sides.paired else sides.old_rows
    for column in sides.new_rows:
        if str(column).startswith(SLICE_PREFIX) and column in old_rows:
            old, new = (rows[column].astype("str") for rows in (old_rows, sides.new_rows))
            for value in sorted(new.dropna().unique()) if new.nunique() > 1 else ():
                part = sides.within((old == value).to_numpy(), (new == value).to_numpy())
                yield f"{str(column).removeprefix(SLICE_PREFIX)}={value}", part


def _worse_items(sides: Sides, system: str | None) -> Iterator[tuple[float, WorseItem]]:
    """Each with its fall as a share of the scale. Those that lost their verdict come last."""
    criterion = sides.new.criterion
    names, (lowest, highest) = outcomes(criterion), criterion.ends
    falls = item_changes(sides) / (highest - lowest)
    lost = sides.old.answered & (sides.old.verdict > 0) & ~sides.new.answered
    rows = np.flatnonzero((falls < 0) | lost)
    falls = np.nan_to_num(falls)
    for row in rows[np.argsort(falls[rows], kind="stable")][:_MOST_ITEMS]:
        new = sides.new_rows.iloc[row]
        item = WorseItem(
            id=new["id"],
            criterion=criterion.name,
            system=system,
            before=names[sides.old.verdict[row]],
            after=names[sides.new.verdict[row]],
            reasoning=new["reasoning"] if isinstance(new["reasoning"], str) else None,
        )
        yield float(falls[row]), item
