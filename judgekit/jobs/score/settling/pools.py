"""The outputs from which labels are drawn to settle a score's gates. A run stores them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np
import pandas as pd

from judgekit.calibration.outcome_codes import ABSENT, hard_cases
from judgekit.jobs.score.correction.label_doubts import unchecked_labels, usual_unscored
from judgekit.jobs.score.correction.scored_items import ScoredItems
from judgekit.jobs.score.inputs import ScoreInputs
from judgekit.jobs.score.releases.comparison import Compared
from judgekit.jobs.score.releases.sides import Sides, scored_rows
from judgekit.jobs.score.setup import ScoreSetup
from judgekit.schema.base import Model, Stored, digest
from judgekit.schema.choices import Claim
from judgekit.schema.output_id import output_id
from judgekit.schema.text_digest import TEXT_DIGEST
from judgekit.stats.bootstrap import Bools, Design, Ints

POOLS_FILE = "settling.json"
GOAL = "settle"
# Nobody labels more, and every sample's design lists them all.
_LARGEST = 10_000


class Target(Model):
    """A floor, or the lowest change that is allowed, of scores on which higher is better."""

    criterion: str
    category: str | None = None
    threshold: float
    most_unscored: float = 0.0
    """Where raters cannot score a larger share, those must pass at the bottom of the scale too."""


class Outputs(Model):
    """One release's part of a pool. The codes are those of `outcome_codes`, by criterion."""

    ids: tuple[str, ...]
    digests: tuple[str, ...]
    verdicts: dict[str, tuple[int, ...]]
    labels: dict[str, tuple[int, ...]]
    """Those that the items had anyway. One that is set aside is coded as insufficient."""


class OutputPool(Model):
    """One system's outputs for its floors, or its pairs of an old and a new one for its drops."""

    system: str | None
    claim: Claim
    look: int
    """Which look at the gate a test would be that began now."""
    checks: int
    """In the whole gate. They share the error of failing."""
    targets: tuple[Target, ...]
    releases: tuple[Outputs, ...]
    """The new one comes last."""
    groups: tuple[int, ...]
    copies: tuple[int, ...] | None = None
    identical: int = 0
    missing: int = 0
    """Pairs that are never drawn: those that cannot differ, and those without a new output."""
    prefers_top_up: bool = False
    """Whether adding to the labels that the items have would take fewer than a new test."""

    @property
    def is_paired(self) -> bool:
        return len(self.releases) > 1

    @cached_property
    def units(self) -> list[str]:
        """What a draw picks: the ids of its outputs, and a number that tells repeats apart."""
        seen, units = Counter[str](), []
        for digests in zip(*(each.digests for each in self.releases), strict=True):
            outputs = " ".join(map(output_id, digests))
            seen[outputs] += 1
            units.append(f"{outputs} {seen[outputs]}")
        return units

    @cached_property
    def places(self) -> dict[str, int]:
        return {unit: at for at, unit in enumerate(self.units)}

    @cached_property
    def goal(self) -> str:
        """It depends on the texts alone, so that a test outlasts new ids and a lost cache."""
        return f"{GOAL} {digest(sorted(self.units))[:16]}"

    @property
    def design(self) -> Design:
        return Design(np.array(self.groups), copies=np.array(self.copies) if self.copies else None)


class OutputPools(Stored):
    pools: tuple[OutputPool, ...]


def outputs_of(unit: str) -> list[str]:
    return unit.split()[:-1]


@dataclass(frozen=True)
class PoolMaker:
    setup: ScoreSetup
    inputs: ScoreInputs
    claim: Claim
    checks: int

    def for_floors(self, rows: pd.DataFrame) -> Iterator[OutputPool]:
        """None for a system's win rate, since its output may be on either side of a pair."""
        rubric, gate = self.inputs.dataset.rubric, self.setup.gate
        rows = rows[~hard_cases(rows)]
        for system in dict.fromkeys(system for _, system in gate):
            if system is not None and self.setup.systems.pairwise:
                continue
            targets = [
                Target(
                    criterion=name,
                    category=category,
                    threshold=rubric.criterion(name).upright(floor),
                    most_unscored=usual_unscored(self.inputs.of(name).certificate, name),
                )
                for (name, whose), floors in gate.items()
                if whose == system
                for category, floor in floors.thresholds.items()
            ]
            own = rows if system is None else rows[rows["model"] == system]
            tables = {each.criterion: own[own["criterion"] == each.criterion] for each in targets}
            scored = [scored_rows(table, rubric.criterion(name)) for name, table in tables.items()]
            release = tables[targets[0].criterion], scored
            yield from self._pool(system, targets, [release], scored[0].sampled)

    def for_drops(self, compared: Sequence[Compared]) -> Iterator[OutputPool]:
        """None for releases that are not paired."""
        targets = [
            Target(criterion=name, category=category, threshold=-drop)
            for (name, category), drop in self.setup.drops.items()
        ]
        gated = [each for each in compared if each.criterion.name in {t.criterion for t in targets}]
        for system in dict.fromkeys(each.system for each in gated):
            every = [each.sides for each in gated if each.system == system and each.sides]
            if not (every and all(each.paired and _are_alike(each, every[0]) for each in every)):
                continue
            first, counted = every[0], every[0].new.sampled
            releases = [
                (first.old_rows, [each.old for each in every]),
                (first.new_rows, [each.new for each in every]),
            ]
            known = int((counted & first.identical).sum()), int((counted & first.missing).sum())
            differs = counted & ~first.identical & ~first.missing
            yield from self._pool(system, targets, releases, differs, *known)

    def _pool(
        self,
        system: str | None,
        targets: Sequence[Target],
        releases: Sequence[tuple[pd.DataFrame, Sequence[ScoredItems]]],
        drawable: Bools,
        identical: int = 0,
        missing: int = 0,
    ) -> Iterator[OutputPool]:
        """Nothing where there is no output to show a rater."""
        if not (drawable.any() and all(_have_outputs(rows[drawable]) for rows, _ in releases)):
            return
        rows, scored = releases[-1]
        at = np.flatnonzero(drawable)
        share = min(_LARGEST / len(at), 1.0)
        if share < 1:
            lots = pd.util.hash_array(rows["id"].iloc[at].to_numpy(object), categorize=False)
            at = np.sort(at[np.argsort(lots, kind="stable")[:_LARGEST]])
        design, has_looked = scored[0].design[at], any(each.has_sample for each in scored)
        yield OutputPool(
            system=system,
            claim=self.claim if share == 1 else "items like these",
            look=1 + has_looked * (1 + self.setup.labelled.top_ups),
            checks=self.checks,
            targets=tuple(targets),
            releases=tuple(self._outputs(*each, at) for each in releases),
            groups=tuple(design.numbers(len(at)).tolist()),
            copies=None if design.copies is None else tuple(design.copies.tolist()),
            identical=round(share * identical),
            missing=ceil(share * missing),
        )

    def _outputs(self, rows: pd.DataFrame, scored: Sequence[ScoredItems], at: Ints) -> Outputs:
        def labels(each: ScoredItems) -> Ints:
            # Only a label that is known to be of this very output may stand for it.
            if unchecked_labels(self.inputs.dataset):
                return np.full(len(each), ABSENT)
            return np.where(each.set_aside, len(each.criterion.labels), each.reference)

        return Outputs(
            ids=tuple(rows["id"].iloc[at].tolist()),
            digests=tuple(rows[TEXT_DIGEST].iloc[at].tolist()),
            verdicts={each.criterion.name: tuple(each.verdict[at].tolist()) for each in scored},
            labels={each.criterion.name: tuple(labels(each)[at].tolist()) for each in scored},
        )


def _are_alike(one: Sides, other: Sides) -> bool:
    """Whether two criteria have the same pairs in the same order. An edited baseline may not."""
    pairs = (one.old_rows, other.old_rows), (one.new_rows, other.new_rows)
    return all(np.array_equal(first["id"], second["id"]) for first, second in pairs)


def _have_outputs(rows: pd.DataFrame) -> bool:
    return TEXT_DIGEST in rows and bool(rows[TEXT_DIGEST].str.contains("output", na=False).all())
