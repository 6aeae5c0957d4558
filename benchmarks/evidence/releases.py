"""The gate against the last release, and scores of a sample, from rows as `score` writes them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, islice, product
from typing import Literal

import numpy as np
import pandas as pd

from benchmarks.evidence.correction import BINARY, GOOD, ITEMS, OURS, World, binary
from benchmarks.evidence.finding import Cell, Finding
from judgekit.calibration.outcome_codes import status_code
from judgekit.jobs.score.correction.corrected_score import score_items
from judgekit.jobs.score.correction.error_rates import rates_of_labels
from judgekit.jobs.score.correction.scored_items import ScoredItems, Systems
from judgekit.jobs.score.releases.regression_gate import measure_changes
from judgekit.jobs.score.releases.result import Change
from judgekit.jobs.score.releases.sides import Release, Sides, scored_rows
from judgekit.jobs.score.subsample import draw_lots, draw_subsample

PASS_RATE = 0.8
_WORDS = np.array(["fail", "pass"])
_PAIRED_ANEW = 2


@dataclass(frozen=True)
class Releases:
    """An old release, and a new one whose pass rate is lower by `drop`."""

    items: int
    allowed: float
    drop: float
    paired: bool = True
    fixed: float = 0.02
    """The share of items that the new release gets right and the old one did not."""
    group_size: int = 1
    """Items in a group share their fate half the time."""
    hidden: Literal["missing", "insufficient"] | None = None
    """What becomes of the outputs that got worse: `missing`, or the status of their verdict."""
    labels: int = 0
    """With labels, the judge errs, and passes half of the outputs that got worse."""

    def changes(self, rng: np.random.Generator) -> Iterator[Change]:
        """Pairing takes most of the time and does not depend on the verdicts, so it is done once.

        The first draws are also paired anew, and the two ways must agree.
        """
        whole = None
        for draw in count():
            before, after, broken = self._releases(rng)
            whole = whole or Sides.of(Release(before), Release(after), BINARY)
            sides = replace(whole, old=_judged(whole.old, before), new=_judged(whole.new, after))
            if self.hidden:
                code = status_code("error" if self.hidden == "missing" else self.hidden, BINARY)
                verdict = np.where(broken, code, sides.new.verdict)
                missing = broken & (self.hidden == "missing")
                sides = replace(sides, new=replace(sides.new, verdict=verdict), missing=missing)
            change = next(measure_changes(sides, max_drop=self.allowed))
            if draw < _PAIRED_ANEW:
                anew = Sides.of(Release(before), Release(self._hide(after, broken)), BINARY)
                assert change == next(measure_changes(anew, max_drop=self.allowed))
            yield change

    def _releases(self, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
        chance = self._chances(rng)
        old = chance < PASS_RATE
        chance = chance if self.paired else self._chances(rng)
        broken = chance < self.drop + self.fixed
        new = (chance < PASS_RATE + self.fixed) & ~broken
        before = self._rows(old, np.zeros_like(old), "q", rng)
        return before, self._rows(new, broken, "q" if self.paired else "other", rng), broken

    def _hide(self, rows: pd.DataFrame, broken: np.ndarray) -> pd.DataFrame:
        if self.hidden == "missing":
            return rows[~broken]
        if self.hidden:
            rows.loc[broken, ["status", "label"]] = self.hidden, None
        return rows

    def _chances(self, rng: np.random.Generator) -> np.ndarray:
        shared = rng.random(self.items)[np.arange(self.items) // self.group_size]
        return np.where(rng.random(self.items) < 0.5, shared, rng.random(self.items))

    def _rows(
        self, good: np.ndarray, broken: np.ndarray, prefix: str, rng: np.random.Generator
    ) -> pd.DataFrame:
        numbers = np.arange(self.items)
        rows = {"id": np.char.add(prefix, numbers.astype(str)), "label": _WORDS[good * 1]}
        if self.labels:
            passed = rng.random(self.items) < np.where(broken, 0.5, GOOD[good * 1, 1])
            rows["raters_label"] = np.where(numbers < self.labels, rows["label"], "")
            rows["label"] = _WORDS[passed * 1]
        if self.group_size > 1:
            rows["cluster"] = numbers // self.group_size
        return pd.DataFrame(rows).assign(status="ok")


def _judged(scored: ScoredItems, rows: pd.DataFrame) -> ScoredItems:
    own = scored_rows(rows, BINARY)
    return replace(scored, verdict=own.verdict, reference=own.reference)


def passes(world: Releases, repetitions: int, seed: int = 0) -> float:
    changes = islice(world.changes(np.random.default_rng([seed, 12])), repetitions)
    return float(np.mean([change.decision == "pass" for change in changes]))


def _gate(subject: str, worlds: dict[str, Releases], repetitions: int) -> Finding:
    cells = [
        Cell(setting, passes(world, repetitions, seed), repetitions)
        for seed, (setting, world) in enumerate(worlds.items())
    ]
    if all(world.drop for world in worlds.values()):
        return Finding(subject, OURS, "false passes", cells, 0.05)
    return Finding(subject, OURS, "passes", cells)


def _sampled_cover(world: World, size: int, repetitions: int) -> Cell:
    """Of the whole file's true pass rate. A world's labels lie mostly outside the sample."""
    rng, held, widths = np.random.default_rng([size, 13]), 0, 0.0
    rows = pd.DataFrame({"id": np.arange(ITEMS).astype(str)})
    systems = Systems(rows, pairwise=False)
    for seed in range(repetitions):
        full = replace(world, labels=10**6).draw(rng)
        labelled = np.arange(len(full)) < world.labels
        lots = draw_lots(rows, full.design.groups, seed)
        draw = draw_subsample(lots, size, systems, labelled)
        known = replace(full, reference=np.where(labelled, full.reference, -1), extra=draw.extra)
        certified = replace(world, labels=160, group_size=1).draw(rng)
        rates = rates_of_labels(certified)
        found = score_items(known[draw.drawn | draw.extra], rates).corrected
        if found:
            held += bool(found.low <= full.reference.mean() <= found.high)
            widths += found.high - found.low
    basis = f"{world.labels} labels" if world.labels else "error rates of 160 labels"
    setting = f"{size} of {len(full):,} items, {basis}, groups of {world.group_size}"
    return Cell(setting, held / repetitions, repetitions, widths / repetitions)


def _worse() -> Iterator[tuple[str, dict[str, Releases]]]:
    paired = {
        f"{n} items, drop {drop}, {fixed:.0%} fixed": Releases(n, drop, drop, fixed=fixed)
        for (n, drop), fixed in product(((100, 0.05), (500, 0.02)), (0.0, 0.05))
    }
    paired["500 items in groups of 10"] = Releases(500, 0.05, 0.05, group_size=10)
    yield "paired", paired
    yield (
        "unpaired",
        {f"{n} items, drop 0.05": Releases(n, 0.05, 0.05, paired=False) for n in (100, 1000)},
    )
    yield (
        "worse items missing or unanswered",
        {
            "missing": Releases(500, 0.05, 0.05, hidden="missing"),
            "insufficient": Releases(500, 0.05, 0.05, hidden="insufficient"),
        },
    )
    yield (
        "corrected, judge blind to half",
        {
            f"500 items, 150 labels, {name}": Releases(500, 0.1, 0.1, paired, labels=150)
            for name, paired in (("paired", True), ("unpaired", False))
        },
    )


def study(repetitions: int = 1000, peers: bool = True) -> list[Finding]:
    findings = [
        _gate(f"Release worse by the allowed drop, {kind}", worlds, repetitions)
        for kind, worlds in _worse()
    ]
    for size, allowed, paired in (
        (200, 0.05, True),
        (500, 0.02, True),
        (1000, 0.02, True),
        (1000, 0.05, False),
    ):
        setting = f"{size:,} items, drop {allowed} allowed" + ", 4% of verdicts differ" * paired
        subject = f"Equal release, {'paired' if paired else 'unpaired'}"
        findings.append(_gate(subject, {setting: Releases(size, allowed, 0, paired)}, repetitions))
    worlds = [
        World(binary(PASS_RATE), GOOD, labels, "random", group_size, 0.3 * (group_size > 1))
        for labels, group_size in ((0, 1), (100, 1), (0, 8), (160, 8))
    ]
    cells = [_sampled_cover(world, 300, repetitions) for world in worlds]
    return [*findings, Finding("Corrected pass rate of a sample", OURS, "coverage", cells, 0.94)]
