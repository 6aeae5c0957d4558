"""Two releases of a system, as the rows that `score` wrote for each, side by side."""

from dataclasses import dataclass, field, replace
from math import ceil
from typing import Self

import numpy as np
import pandas as pd

from judgekit.calibration.groups import stored_groups
from judgekit.calibration.outcome_codes import ABSENT, hard_cases, outcomes, places, status_code
from judgekit.calibration.pairing import join_groups, pair_questions, question_keys
from judgekit.jobs.score.correction.scored_items import ScoredItems, Systems
from judgekit.schema.rubric import Criterion
from judgekit.schema.tables import SET_ASIDE
from judgekit.schema.text_digest import TEXT_DIGEST
from judgekit.stats.bootstrap import Bools, Ints


@dataclass(frozen=True)
class Release:
    rows: pd.DataFrame
    unjudged: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The items that `--sample` left out, and that therefore are not missing."""

    def of(self, criterion: Criterion) -> "Release":
        """The rows behind one criterion's estimates."""
        rows = self.rows[(self.rows["criterion"] == criterion.name) & ~hard_cases(self.rows)]
        return Release(rows, self.unjudged)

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
    text = labels.astype("str").str.strip().str.removeprefix("'").str.casefold()
    if criterion.kind == "ordinal":
        text = text.str.replace(r"[.,]0+$", "", regex=True)
    names = {name.casefold(): code for code, name in reversed([*enumerate(outcomes(criterion))])}
    return np.append([*names.values()], ABSENT)[places(text, [*names])]


def scored_rows(rows: pd.DataFrame, criterion: Criterion) -> ScoredItems:
    """The scored items in the stored rows of one criterion."""
    label, status = (label_codes(rows[name], criterion) for name in ("label", "status"))
    labels = rows.reindex(columns=["raters_label"])["raters_label"]
    aside = labels.isin(SET_ASIDE).to_numpy()
    weights = rows["label_weight"].fillna(1).to_numpy(float) if "label_weight" in rows else None
    return ScoredItems(
        criterion,
        verdict=np.where(rows["status"] == "ok", label, status),
        reference=np.where(aside, ABSENT, label_codes(labels, criterion)),
        set_aside=aside,
        unmeasured=np.zeros(len(rows), dtype=bool),
        design=stored_groups(rows).design(weights),
        sampling="random",
        extra=~rows["sampled"].to_numpy(bool) if "sampled" in rows else None,
    )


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

    @classmethod
    def of(cls, old: Release, new: Release, criterion: Criterion) -> Self:
        """Paired where at least half of the smaller side has a partner."""
        before, after = old.rows, new.rows
        partner = pair_questions(before, pd.concat([after, new.unjudged]))
        found, judged = partner != ABSENT, (partner != ABSENT) & (partner < len(after))
        first, second = scored_rows(before, criterion), scored_rows(after, criterion)
        groups = join_groups(first.groups, second.groups, np.where(judged, partner, ABSENT))
        first, second = first.regrouped(groups[0]), second.regrouped(groups[1])
        if 2 * found.sum() < min(len(before), len(after) + len(new.unjudged)) or not judged.any():
            none, asked = np.zeros(len(after), dtype=bool), _questions(after)
            reused = np.zeros(len(before), dtype=bool), none
            return cls(first, second, before, after, False, none, asked, none, reused)

        # Missing items weigh in a sample as they would in the whole file.
        kept = judged | _thinned(~found, judged.sum() / found.sum())
        missing, at = ~found[kept], partner[kept].clip(0)
        first, second = first[kept], second[at]
        extra = ~(first.sampled & (second.sampled | missing))
        second = replace(
            second,
            verdict=np.where(missing, status_code("error", criterion), second.verdict),
            design=replace(first.design, weights=second.design.weights),
            extra=extra,
        )
        added = len(after) - int(judged.sum())
        rows = before[kept], after.iloc[at]
        then, now = (
            each.reindex(columns=[TEXT_DIGEST])[TEXT_DIGEST].astype("str") for each in rows
        )
        same = (then.to_numpy() == now.to_numpy()) & now.str.contains("output").to_numpy(bool)
        none = np.zeros(len(missing), dtype=bool)
        facts = missing, _questions(rows[0]), same & ~missing, (none, none), added
        return cls(replace(first, extra=extra), second, *rows, True, *facts)

    def within(self, old: Bools, new: Bools) -> Self:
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


def _questions(rows: pd.DataFrame) -> Ints:
    keys = question_keys(rows)
    return pd.factorize(keys.get("input", keys["id"]))[0]
