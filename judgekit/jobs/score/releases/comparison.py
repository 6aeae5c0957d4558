"""A new release against the old one: which scores to compare, and what got worse."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product, zip_longest

import numpy as np
import pandas as pd

from judgekit.calibration.outcome_codes import outcomes
from judgekit.calibration.questions import Runs, pair_runs
from judgekit.jobs.score.correction.corrected_score import measure_of, plain_mean
from judgekit.jobs.score.releases.regression_gate import item_changes, measure_changes, raw_change
from judgekit.jobs.score.releases.result import Change, WorseItem
from judgekit.jobs.score.releases.sides import Release, Sides, scored_rows
from judgekit.schema.base import updated
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.rubric import Criterion, Rubric

SLICE_PREFIX = "slice:"
_MOST_ITEMS = 100
_OUT_OF_SCOPE = "out of scope"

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
    if column not in rows:
        return [None]
    return [*sorted(rows[column].dropna().unique()), *([None] if rows[column].hasnans else [])]


@dataclass(frozen=True)
class Compared:
    """One criterion and system of both releases."""

    criterion: Criterion
    system: str | None
    sides: Sides | None = None
    hard: Sides | None = None
    """The usual items, and the hard cases. `None` where only one release has the system."""
    added: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The new rows without a partner."""

    @property
    def is_gone(self) -> bool:
        return self.sides is None and self.added.empty

    @property
    def missing(self) -> list[str]:
        """The ids of the old items that the new release lacks, or lacks runs of."""
        parts = (each for each in (self.sides, self.hard) if each and each.paired)
        return sorted({id_ for each in parts for id_ in each.old_rows["id"][each.missing]})

    @property
    def present(self) -> "Compared":
        sides, hard = (each and each.present for each in (self.sides, self.hard))
        return replace(self, sides=sides, hard=hard)


@dataclass(frozen=True)
class Terms:
    """What the gate holds each change to."""

    drops: Drops
    label_alpha: float
    fixed_suite: bool
    checks: int
    """Any of so many can fail the gate."""

    def categories(self, criterion: Criterion) -> list[str | None]:
        """Those of the criterion that are gated."""
        return [category for name, category in self.drops if name == criterion.name]

    def measure(self, sides: Sides, category: str | None) -> Iterator[Change]:
        drop = self.drops.get((sides.new.criterion.name, category))
        return measure_changes(
            sides, category, drop, self.checks, self.label_alpha, self.fixed_suite
        )


@dataclass(frozen=True)
class Regressions:
    changes: list[Change]
    """Those among the hard cases come last."""
    slices: list[Change]
    """Those that fell by more than noise explains, furthest first."""
    items: list[WorseItem]
    label_before: pd.Series
    """By the index of the new rows, the outcome of each one's partner."""
    id_before: pd.Series
    """Likewise, the partner's id."""


def pair_releases(old: Release, new: Release, rubric: Rubric, unpaired: bool) -> list[Compared]:
    first = rubric.criteria[0]
    counterparts = find_counterparts(old.of(first).usual.rows, new.of(first).usual.rows, rubric)
    compared = []
    # A system's items are the same for each criterion, unless somebody has sorted or cut the rows.
    known: dict[Counterpart, tuple[list[str], Runs]] = {}
    for criterion, system in product(rubric.criteria, counterparts):
        before, after = system.sides(old.of(criterion), new.of(criterion))
        if before.rows.empty or after.rows.empty:
            compared.append(Compared(criterion, system.name, added=after.rows))
            continue
        if known.get(system, (None,))[0] != (ids := before.rows["id"].tolist()):
            known[system] = ids, pair_runs(before.rows, pd.concat([after.rows, after.unjudged]))
        sides = Sides.of(before, after, criterion, unpaired, known[system][1])
        added = after.usual.rows.drop(sides.present.new_rows.index, errors="ignore")
        compared.append(Compared(criterion, system.name, *sides.split_hard_cases(), added))
    return compared


def count_checks(compared: Sequence[Compared]) -> int:
    return sum(len(_categories(each.criterion)) for each in compared)


def compare_releases(compared: Sequence[Compared], terms: Terms, new: pd.Index) -> Regressions:
    """`new` is the index of the new rows."""
    changes: list[Change] = []
    hard: list[Change] = []
    parts: list[tuple[str | None, str, Sides]] = []
    items: list[tuple[float, WorseItem]] = []
    before = pd.DataFrame(index=new, columns=["label", "id"], dtype="str")
    for each in compared:
        criterion, system = each.criterion, each.system
        can_worsen = criterion.values and criterion.better != "unknown"
        if each.sides is None or each.hard is None:
            changes += _one_sided(each, terms.drops)
            continue
        for category in _categories(criterion):
            changes += (updated(one, system=system) for one in terms.measure(each.sides, category))
            if len(each.hard.old) and not each.hard.missing.all():
                hard.append(updated(hard_case_change(each.hard, category, terms), system=system))
        for sides in (part for part in (each.sides, each.hard) if part.paired and len(part.old)):
            there = sides.present
            there = there.within(~there.reused[1], ~there.reused[1])
            said = np.take(outcomes(criterion), scored_rows(there.old_rows, criterion).verdict)
            before.loc[there.new_rows.index, "label"] = said
            before.loc[there.new_rows.index, "id"] = there.old_rows["id"].to_numpy()
            items += _worse_items(there, system, sides is each.hard) if can_worsen else []
        if can_worsen:
            parts += ((system, name, part) for name, part in _slices(each.sides))
    slices = (
        updated(raw_change(part, None, len(parts)), system=system, slice=name)
        for system, name, part in parts
    )
    return Regressions(
        [*changes, *hard],
        sorted((one for one in slices if one.is_shown_worse), key=lambda one: one.gain),
        _in_turns(items, changes)[:_MOST_ITEMS],
        before["label"],
        before["id"],
    )


def hard_case_change(hard: Sides, category: str | None, terms: Terms) -> Change:
    """Hard cases are too few to rule a drop out, so only one that is shown counts: it fails."""
    change = updated(raw_change(hard, category, terms.checks), hard_cases=True)
    fails = change.is_shown_worse and category in terms.categories(hard.new.criterion)
    return updated(change, max_drop=0.0, decision="fail") if fails else change


def _categories(criterion: Criterion) -> tuple[str | None, ...]:
    return criterion.labels if criterion.values is None else (None,)


def _one_sided(compared: Compared, drops: Drops) -> Iterator[Change]:
    """A new system cannot have dropped. One that is gone keeps the gate open."""
    criterion, is_new = compared.criterion, not compared.is_gone
    scored = scored_rows(Release(compared.added).usual.rows, criterion) if is_new else None
    for category in _categories(criterion):
        drop = None if is_new else drops.get((criterion.name, category))
        yield Change(
            criterion=criterion.name,
            category=category,
            system=compared.system,
            **measure_of(criterion),
            basis="raw",
            after=plain_mean(scored.by_judge(category)) if scored else None,
            max_drop=drop,
            decision=None if drop is None else "inconclusive",
            reason=f"the {'old' if is_new else 'new'} release has no outputs of this system",
        )


def _slices(sides: Sides) -> Iterator[tuple[str, Sides]]:
    sides = sides.present
    old_rows = sides.new_rows if sides.paired else sides.old_rows
    for column in sides.new_rows:
        if str(column).startswith(SLICE_PREFIX) and column in old_rows:
            old, new = (rows[column].astype("str") for rows in (old_rows, sides.new_rows))
            for value in sorted(new.dropna().unique()) if new.nunique() > 1 else ():
                part = sides.within((old == value).to_numpy(), (new == value).to_numpy())
                yield f"{str(column).removeprefix(SLICE_PREFIX)}={value}", part


def _in_turns(
    items: Sequence[tuple[float, WorseItem]], changes: Sequence[Change]
) -> list[WorseItem]:
    """Each criterion's furthest fall, then each one's next, so that none crowds out another."""
    worst_first = sorted(changes, key=lambda one: (not one.is_shown_worse, one.gain))
    by_criterion: dict[str, list[WorseItem]] = {one.criterion: [] for one in worst_first}
    for _, item in sorted(items, key=lambda pair: pair[0]):
        by_criterion.setdefault(item.criterion, []).append(item)
    return [item for turn in zip_longest(*by_criterion.values()) for item in turn if item]


def _worse_items(
    sides: Sides, system: str | None, is_hard: bool
) -> Iterator[tuple[float, WorseItem]]:
    """Each with its fall as a share of the scale. Those that lost their verdict come last."""
    criterion = sides.new.criterion
    names, (lowest, highest) = outcomes(criterion), criterion.ends
    falls = item_changes(sides) / (highest - lowest)
    lost = sides.old.answered & (sides.old.verdict != sides.old.worst_code) & ~sides.new.answered
    rows = np.flatnonzero((falls < 0) | lost)
    falls = np.nan_to_num(falls)
    for row in rows[np.argsort(falls[rows], kind="stable")][:_MOST_ITEMS]:
        new = sides.new_rows.iloc[row]
        item = WorseItem(
            id=new["id"],
            criterion=criterion.name,
            system=system,
            before=names[sides.old.verdict[row]],
            after=_OUT_OF_SCOPE if sides.new.unmeasured[row] else names[sides.new.verdict[row]],
            hard_case=is_hard,
            reasoning=new["reasoning"] if isinstance(new["reasoning"], str) else None,
        )
        yield float(falls[row]), item
