"""Two releases of a system, as the rows that `score` wrote for each, side by side."""

import re
from dataclasses import dataclass, field, replace
from math import ceil
from typing import Self

import numpy as np
import pandas as pd

from judgekit.calibration.groups import COMMON_INPUT, stored_groups
from judgekit.calibration.outcome_codes import ABSENT, hard_cases, outcomes, places, status_code
from judgekit.calibration.pairing import join_groups
from judgekit.calibration.questions import (
    Runs,
    cut_short,
    number_questions,
    pair_runs,
    same_outputs,
)
from judgekit.calibration.scope import is_far
from judgekit.jobs.score.correction.scored_items import ScoredItems, Systems
from judgekit.schema.rubric import Criterion
from judgekit.schema.tables import SET_ASIDE, STATUSES
from judgekit.stats.bootstrap import Bools, Ints

# With this share of new inputs, `--unpaired` has two samples, and not one that lost some items.
_OWN_INPUTS = 0.1


@dataclass(frozen=True)
class Release:
    rows: pd.DataFrame
    unjudged: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The items that `--sample` left out, and that therefore are not missing."""

    def of(self, criterion: Criterion) -> "Release":
        return Release(self.rows[self.rows["criterion"] == criterion.name], self.unjudged)

    @property
    def usual(self) -> "Release":
        """Without the hard cases, which enter no estimate."""
        is_hard = hard_cases(self.rows)
        return Release(self.rows[~is_hard], self.unjudged) if is_hard.any() else self

    def by_system(self, system: str | None) -> "Release":
        """`None` stands for the items that name no system."""

        def own(rows: pd.DataFrame) -> pd.DataFrame:
            names = rows.reindex(columns=["model"])["model"]
            return rows[names.isna() if system is None else names == system]

        return Release(own(self.rows), own(self.unjudged))

    def as_side_a(self, system: str) -> "Release":
        """The pairs that have this system's output, turned so that it is output `a`."""
        systems = Systems(self.rows, pairwise=True)
        place = systems.names.index(system)
        mirrored = self.rows["label"].replace({"a": "b", "b": "a"})
        label = self.rows["label"].mask(systems.sides[1] == place, mirrored)
        rows = self.rows.assign(label=label).drop(columns="raters_label", errors="ignore")
        return Release(rows[systems.rows(place)])


def label_codes(labels: pd.Series, criterion: Criterion) -> Ints:
    """The place of each label or status among the outcomes. A number may have become `4.0`."""
    names = {name.casefold(): code for code, name in reversed([*enumerate(outcomes(criterion))])}

    def code(label: object) -> int:
        text = str(label).strip().removeprefix("'").casefold()
        text = re.sub(r"[.,]0+$", "", text) if criterion.kind == "ordinal" else text
        return names.get(text, ABSENT)

    at, distinct = pd.factorize(labels)
    return np.array([*map(code, distinct), ABSENT])[at]


def scored_rows(rows: pd.DataFrame, criterion: Criterion) -> ScoredItems:
    """The scored items in the stored rows of one criterion."""
    label = label_codes(rows["label"], criterion)
    status = len(criterion.labels) - 1 + places(rows["status"], STATUSES)
    reference, aside = np.full(len(rows), ABSENT), np.zeros(len(rows), dtype=bool)
    if "raters_label" in rows:
        aside = rows["raters_label"].isin(SET_ASIDE).to_numpy()
        reference = np.where(aside, ABSENT, label_codes(rows["raters_label"], criterion))
    weights = rows["label_weight"].fillna(1).to_numpy(float) if "label_weight" in rows else None
    return ScoredItems(
        criterion,
        verdict=np.where(rows["status"] == "ok", label, status),
        reference=reference,
        set_aside=aside,
        unmeasured=np.zeros(len(rows), dtype=bool),
        design=stored_groups(rows).design(weights),
        sampling="random",
        extra=~rows["sampled"].to_numpy(bool) if "sampled" in rows else None,
    )


def counted_rows(rows: pd.DataFrame, criterion: Criterion) -> ScoredItems:
    """The same, with no verdict for an item that is far outside the certificate's scope."""
    return _without_unmeasured(scored_rows(rows, criterion), rows, np.zeros(len(rows), dtype=bool))


def _without_unmeasured(scored: ScoredItems, rows: pd.DataFrame, changed: Bools) -> ScoredItems:
    """A verdict far outside the certificate's scope counts as none.

    Those on `changed` outputs stand if all are the worst. To keep only the failures among them
    would show a drop in any release.
    """
    outside = is_far(rows["unmeasured"]) if "unmeasured" in rows else np.zeros(len(rows), bool)
    if "out_of_scope" in rows:
        outside = outside | rows["out_of_scope"].eq(True).to_numpy(bool)
    void = outside & scored.answered
    if scored.criterion.values and (scored.verdict[void & changed] == scored.worst_code).all():
        void &= ~changed
    verdict = np.where(void, status_code("insufficient", scored.criterion), scored.verdict)
    return replace(scored, verdict=verdict, unmeasured=void)


@dataclass(frozen=True)
class Sides:
    """One criterion and system. Where paired, both sides have an entry for each old item."""

    old: ScoredItems
    new: ScoredItems
    old_rows: pd.DataFrame
    new_rows: pd.DataFrame
    paired: bool
    missing: Bools
    """The entries of `new` that stand for an item which the new release lacks."""
    questions: Ints
    """A number for each entry of `new`, equal for the runs of one prompt."""
    identical: Bools
    """The entries of `new` whose output is the same text as its partner's."""
    reused: tuple[Bools, Bools]
    """Old and new: the entries that repeat a run, since the other side has more of that prompt."""
    added: int = 0
    cut: int = 0
    """How many of the missing are chats that stop before their last reply."""

    @classmethod
    def of(
        cls,
        old: Release,
        new: Release,
        criterion: Criterion,
        unpaired: bool = False,
        runs: Runs | None = None,
    ) -> Self:
        """Paired where at least half of the smaller side has a partner.

        With `unpaired`, a new release that has inputs of its own is taken whole. `runs` saves
        pairing the same rows again.
        """
        before, after = old.rows, new.rows
        every = pd.concat([after, new.unjudged])
        runs = runs or pair_runs(before, every)
        found, judged = runs.new != ABSENT, (runs.new != ABSENT) & (runs.new < len(after))
        met = [len(np.unique(rows[found])) for rows in (runs.old, runs.new)]
        first, second = scored_rows(before, criterion), scored_rows(after, criterion)
        groups = _shared_groups(first, second, runs, judged)
        first, second = first.regrouped(groups[0]), second.regrouped(groups[1])
        first = _without_unmeasured(first, before, np.zeros(len(before), dtype=bool))
        is_few = 2 * max(met) < min(len(before), len(every)) or not judged.any()
        if is_few or (unpaired and met[1] <= (1 - _OWN_INPUTS) * len(every)):
            none = np.zeros(len(after), dtype=bool)
            second = _without_unmeasured(second, after, ~none)
            facts = none, number_questions(after), none, (np.zeros(len(before), dtype=bool), none)
            return cls(first, second, before, after, False, *facts)

        # Missing items weigh in a sample as they would in the whole file.
        kept = judged | _thinned(~found, judged.sum() / found.sum())
        missing, then, now = ~found[kept], runs.old[kept], runs.new[kept].clip(0)
        first, second, rows = first[then], second[now], (before.iloc[then], after.iloc[now])
        cut = np.zeros_like(missing)
        cut[~missing] = cut_short(rows[0][~missing], rows[1][~missing])
        missing = missing | cut
        identical = same_outputs(*rows) & ~missing
        extra = ~(first.sampled & (second.sampled | missing))
        second = replace(
            second,
            verdict=np.where(missing, status_code("error", criterion), second.verdict),
            reference=np.where(missing, ABSENT, second.reference),
            set_aside=second.set_aside & ~missing,
            design=replace(first.design, weights=second.design.weights),
            extra=extra,
        )
        return cls(
            replace(first, extra=extra),
            _without_unmeasured(second, rows[1], ~identical),
            *rows,
            paired=True,
            missing=missing,
            questions=runs.questions[kept],
            identical=identical,
            reused=(runs.reused[0][kept], runs.reused[1][kept]),
            added=len(after) - len(np.unique(runs.new[judged])),
            cut=len(np.unique(now[cut])),
        )

    @property
    def present(self) -> Self:
        """Without the missing items."""
        return self.within(~self.missing, ~self.missing) if self.paired else self

    @property
    def has_samples(self) -> tuple[bool, bool]:
        """Old and new. Labels on gaps are no sample, and people often label a gap's partner too."""
        old, new = self.old.answered, self.new.answered
        old, new = (old & new,) * 2 if self.paired else (old, new)
        return bool((self.old.rated & old).any()), bool((self.new.rated & new).any())

    def split_hard_cases(self) -> tuple[Self, Self]:
        """The usual items, and the hard cases.

        The old release says which are which, so that a new mark takes no item out of the gate.
        """
        old = hard_cases(self.old_rows)
        new = old if self.paired else hard_cases(self.new_rows)
        return self.within(~old, ~new), self.within(old, new)

    def within(self, old: Bools, new: Bools) -> Self:
        if old.all() and new.all():
            return self
        return replace(
            self,
            old=self.old[old],
            new=self.new[new],
            old_rows=self.old_rows[old],
            new_rows=self.new_rows[new],
            missing=self.missing[new],
            questions=self.questions[new],
            identical=self.identical[new],
            reused=(self.reused[0][old], self.reused[1][new]),
        )


def _thinned(rows: Bools, share: float) -> Bools:
    """This share of the rows, rounded up and evenly spread."""
    kept = np.zeros(len(rows), dtype=bool)
    among = np.flatnonzero(rows)
    kept[among[np.linspace(0, len(among) - 1, ceil(share * len(among))).round().astype(int)]] = True
    return kept


def _shared_groups(
    old: ScoredItems, new: ScoredItems, runs: Runs, judged: Bools
) -> tuple[Ints, Ints]:
    """Both sides' groups under one numbering, in which partners and a prompt's runs share one."""
    # Most rows under one input are items under one instruction, as in `find_groups`.
    is_prompt = np.bincount(runs.questions)[runs.questions] <= COMMON_INPUT * len(runs.questions)
    first_run = runs.old[np.unique(runs.questions, return_index=True)[1]][runs.questions]
    links = (
        np.concatenate([runs.old[judged], runs.old[is_prompt]]),
        np.concatenate([len(old) + runs.new[judged], first_run[is_prompt]]),
    )
    return join_groups(old.groups, new.groups, links)
