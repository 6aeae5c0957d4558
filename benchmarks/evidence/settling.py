"""Settling a drop or a floor with labels, by the product's own draw and decision.

The pool of a cell is made by `judgekit.score`. Simulated raters then label what its test draws,
a sheet at a time, and the test is replayed after each.
"""

import os
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass, fields, replace
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

import judgekit
from benchmarks.evidence.finding import Cell
from judgekit.calibration.outcome_codes import ABSENT
from judgekit.jobs.score.settling.pools import POOLS_FILE, OutputPool, OutputPools
from judgekit.jobs.score.settling.trial import Trial
from judgekit.schema.base import updated
from judgekit.schema.findings import GateDecision
from judgekit.schema.rubric import Criterion, Rubric
from judgekit.schema.tables import LABEL_COLUMNS
from judgekit.store.runs import Run

RUBRIC = Rubric(name="answers", criteria=(Criterion(name="correct", question="Is it right?"),))
METHOD = "betting test"
_WORDS = np.array(["fail", "pass"])
_ASIDE = len(_WORDS)
_NO_LABELS = pd.DataFrame(columns=LABEL_COLUMNS, dtype="str")


@dataclass(frozen=True)
class Raters:
    sheet: int = 30
    skipped: float = 0.0
    """The share of outputs that they leave blank, and label when these come again."""
    refused: float = 0.0
    """The share of the outputs that they would fail, which they leave blank for good."""
    set_aside: float = 0.0
    changed: float = 0.0
    """The share of labels that are first entered wrong, and corrected with the next sheet."""

    def __str__(self) -> str:
        own = (each for each in fields(self) if getattr(self, each.name))
        return ", ".join(f"{e.name.replace('_', ' ')} {getattr(self, e.name):g}" for e in own)


def pool_of(new: pd.DataFrame, old: pd.DataFrame | None, **gate: Any) -> OutputPool:
    """The tables have `id`, `input`, `output` and `judge`."""
    with TemporaryDirectory() as home, chdir(home), patch.dict(os.environ, JUDGEKIT_HOME=home):
        if old is not None:
            old.to_csv(gate.setdefault("against", "old.csv"), index=False)
        result = judgekit.score(new, rubric=RUBRIC, uncalibrated=True, report=False, **gate)
        stored = (Run.find(result.run or "").folder / POOLS_FILE).read_text()
    return OutputPools.model_validate_json(stored).pools[0]


def label_until_decided(
    pool: OutputPool, passes: np.ndarray, raters: Raters, seed: int
) -> tuple[GateDecision, int]:
    """The decision, and the labels that it took. `passes` is by release and unit of the pool."""
    rng, truth = np.random.default_rng([23, seed]), passes.astype(np.int64)
    refused = ~passes.astype(bool) & (rng.random(truth.shape) < raters.refused)
    final = np.where(rng.random(truth.shape) < raters.set_aside, _ASIDE, truth)
    trial = Trial.of(pool, RUBRIC, [], _NO_LABELS)
    template, given = updated(trial.log.last, seed=seed), np.full(truth.shape, ABSENT)
    while True:
        trial = trial.with_draws(template, raters.sheet)
        asked = np.zeros(truth.shape, dtype=bool)
        asked[:, [pool.places[unit] for unit in trial.handed_out]] = True
        fresh = asked & (given == ABSENT) & ~refused & (rng.random(truth.shape) >= raters.skipped)
        first = np.where(rng.random(truth.shape) < raters.changed, 1 - truth, final)
        given = np.where(fresh, first, np.where(given == ABSENT, ABSENT, final))
        trial = replace(trial, codes=(given,))
        if trial.decision != "inconclusive" or ((given == final) | refused).all():
            return trial.decision, int((given != ABSENT).sum())


def release(name: str, judged: np.ndarray, same: np.ndarray | bool = False) -> pd.DataFrame:
    numbers = pd.Series(np.arange(len(judged))).astype("str")
    output = (f"{name} answer " + numbers).mask(np.broadcast_to(same, len(judged)), "answer")
    table = {"id": numbers, "input": "question " + numbers, "output": output}
    return pd.DataFrame(table).assign(judge=_WORDS[judged.astype(int)])


@dataclass(frozen=True)
class World:
    """Outputs whose score on the raters' scale lies exactly at the gate's threshold.

    Under "these items" that holds for the pool itself, and otherwise for what it is a sample of.
    """

    is_drop: bool
    fixed_suite: bool
    items: int
    differ: float = 1.0
    """The share of the outputs that are new."""
    errs: float = 0.1
    """How often the judge is wrong."""
    drop: float = 0.02
    floor: float = 0.8

    def __str__(self) -> str:
        differ = f", {self.differ:.0%} differ" if self.is_drop else ""
        return f"{'these' if self.fixed_suite else 'like these'}: {self.items:,} items{differ}"

    def pools(self, seed: int) -> Iterator[tuple[OutputPool, np.ndarray]]:
        rng = np.random.default_rng([23, self.items, seed])
        size = round(self.items * self.differ)
        same, none = np.arange(self.items) >= size, np.ones(self.items, bool)
        gate: dict[str, Any] = {"min": {"score": self.floor}}
        kinds, shares = np.array([[1], [0]]), [self.floor, 1 - self.floor]
        if self.is_drop:
            gate, fell = {"max_drop": self.drop}, self.drop / self.differ
            kinds = np.array([[1, 0], [0, 1], [0, 0], [1, 1]])
            shares = [0.1 + fell, 0.1, 0.1, 0.7 - fell]
        old = release("old", none, same) if self.is_drop else None
        pool = pool_of(release("new", none, same), old, fixed_suite=self.fixed_suite, **gate)
        exact = np.repeat(range(len(kinds)), np.round(np.multiply(shares, size)).astype(int))
        while True:
            picks = exact if self.fixed_suite else rng.choice(len(kinds), size, p=shares)
            passes = kinds[rng.permutation(picks)].T
            judged = passes ^ (rng.random(passes.shape) < self.errs)
            releases = tuple(
                updated(each, verdicts={"correct": tuple(codes.tolist())})
                for each, codes in zip(pool.releases, judged, strict=True)
            )
            yield updated(pool, releases=releases), passes


def false_passes(world: World, raters: Raters, repetitions: int) -> Cell:
    passed = 0
    for seed, (pool, passes) in zip(range(repetitions), world.pools(0), strict=False):
        passed += label_until_decided(pool, passes, raters, seed)[0] == "pass"
    return Cell(f"{world}; {raters}", passed / repetitions, repetitions)
