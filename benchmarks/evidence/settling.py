"""Settling a drop or a floor with labels, by the product's own draw and decision.

The pool of a cell is made by `judgekit.score`, and given new verdicts for each draw. Simulated
raters label what its test draws, a sheet at a time, and the test is replayed after each.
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
from benchmarks.evidence.finding import Cell, Finding
from judgekit.calibration.outcome_codes import ABSENT, outcomes, places
from judgekit.calibration.references import find_references
from judgekit.data.dataset import load_dataset
from judgekit.jobs.score.settling.pools import POOLS_FILE, OutputPool, OutputPools
from judgekit.jobs.score.settling.trial import Trial
from judgekit.schema.base import updated
from judgekit.schema.dataset import Sources
from judgekit.schema.findings import GateDecision
from judgekit.schema.rubric import Criterion, Rubric
from judgekit.schema.tables import LABEL_COLUMNS
from judgekit.store.runs import Run

RUBRIC = Rubric(name="answers", criteria=(Criterion(name="correct", question="Is it right?"),))
METHOD, WITH_LOOKS = "betting test", "betting test and looks"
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
    final = _with_set_aside(pool, truth, raters.set_aside, rng)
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
        if trial.decision != "inconclusive":  # it must stand once the last slips are corrected
            trial = replace(trial, codes=(np.where(given == ABSENT, ABSENT, final),))
        if trial.decision != "inconclusive" or ((given == final) | refused).all():
            return trial.decision, int((given != ABSENT).sum())


def _with_set_aside(
    pool: OutputPool, truth: np.ndarray, share: float, rng: np.random.Generator
) -> np.ndarray:
    """The exact claim is about the outputs that are left, so those must stay at the threshold.

    Of many random choices, it takes the one that leaves them nearest to it without being above.
    """
    aside = rng.random((100 if share and pool.claim == "these items" else 1, *truth.shape)) < share
    threshold = pool.targets[0].threshold
    values = truth[-1] - truth[0] * pool.is_paired
    sums = ~aside.any(axis=1) @ (values - threshold) - pool.identical * threshold
    return np.where(aside[np.where(sums < 1e-9, sums, -np.inf).argmax()], _ASIDE, truth)


def release(name: str, judged: np.ndarray, same: np.ndarray, runs: int = 1) -> pd.DataFrame:
    numbers = pd.Series(np.arange(len(judged))).astype("str")
    output = (f"{name} answer " + numbers).mask(same, "answer " + numbers)
    prompts = pd.Series(np.arange(len(judged)) // runs).astype("str")
    table = {"id": numbers, "input": "question " + prompts, "output": output}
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
    runs: int = 1
    """Of each prompt. Nine in ten share their prompt's labels."""

    def __str__(self) -> str:
        differ = f", {self.differ:.0%} differ" if self.is_drop else ""
        differ += f", {self.runs} runs of a prompt" if self.runs > 1 else ""
        return f"{'these' if self.fixed_suite else 'like these'}: {self.items:,} items{differ}"

    def pools(self) -> Iterator[tuple[OutputPool, np.ndarray]]:
        rng = np.random.default_rng([23, self.items])
        size = round(self.items * self.differ)
        same, none = np.arange(self.items) >= size, np.ones(self.items, bool)
        gate: dict[str, Any] = {"min": {"score": self.floor}}
        kinds, shares = np.array([[1], [0]]), [self.floor, 1 - self.floor]
        if self.is_drop:
            gate, fell = {"max_drop": self.drop}, self.drop / self.differ
            kinds = np.array([[1, 0], [0, 1], [0, 0], [1, 1]])
            shares = [0.1 + fell, 0.1, 0.1, 0.7 - fell]
        old = release("old", none, same, self.runs) if self.is_drop else None
        pool = pool_of(
            release("new", none, same, self.runs), old, fixed_suite=self.fixed_suite, **gate
        )
        exact = np.repeat(range(len(kinds)), np.round(np.multiply(shares, size)).astype(int))
        while True:
            picks = exact if self.fixed_suite else rng.choice(len(kinds), size, p=shares)
            picks = rng.permutation(picks)
            shared = picks[np.arange(size) // self.runs * self.runs]
            passes = kinds[np.where(rng.random(size) < 0.9, shared, picks)].T
            judged = passes ^ (rng.random(passes.shape) < self.errs)
            yield _judged(pool, judged), passes


def false_passes(world: World, raters: Raters, repetitions: int) -> Cell:
    pools = zip(range(repetitions), world.pools(), strict=False)
    passed = sum(label_until_decided(*each, raters, seed)[0] == "pass" for seed, each in pools)
    return Cell(f"{world}; {raters}", passed / repetitions, repetitions)


def replaced_answers(fixed_suite: bool) -> Iterator[tuple[OutputPool, np.ndarray]]:
    """nq301's questions, seven times over, with a fifth of the answers replaced by others.

    Two of its real systems give the same answer two times in five, so 12% of the outputs differ.
    The verdicts are gpt-4's, and the labels those of nq301's raters.
    """
    dataset, rng = load_dataset(Sources("nq301")), np.random.default_rng(23)
    criterion, items = dataset.rubric.criteria[0], dataset.items
    said = dataset.verdicts[dataset.verdicts["judge"] == "gpt-4"].set_index("id")["label"]
    said = said.reindex(items["id"]).astype("str").fillna("insufficient")
    judged = places(said, outcomes(criterion))
    passes = find_references(items, dataset.labels, criterion).code == 1
    answers = [each for each in items.groupby("group").indices.values() if len(each) > 1] * 7
    same, none = np.arange(2107) >= 253, np.ones(2107, bool)
    new, old = (release(name, none, same) for name in ("new", "old"))
    pool = pool_of(new, old, max_drop=0.02, fixed_suite=fixed_suite)
    while True:
        replaced = rng.choice(len(answers), len(pool.units), replace=False)
        picks = np.transpose([rng.choice(answers[each], 2, replace=False) for each in replaced])
        yield _judged(pool, judged[picks]), passes[picks]


def _judged(pool: OutputPool, verdicts: np.ndarray) -> OutputPool:
    sides = zip(pool.releases, verdicts.tolist(), strict=True)
    releases = (updated(each, verdicts={"correct": tuple(codes)}) for each, codes in sides)
    return updated(pool, releases=tuple(releases))


def mean_labels(fixed_suite: bool, sheet: int, repetitions: int) -> Cell:
    """Until a drop of 2 points is decided, or every output that differs has a label."""
    releases = zip(range(repetitions), replaced_answers(fixed_suite), strict=False)
    used = [label_until_decided(*each, Raters(sheet), seed)[1] for seed, each in releases]
    setting = f"2,107 items, 2 points allowed, two labels a pair, sheet {sheet}"
    error = float(np.std(used, ddof=1) / np.sqrt(repetitions))
    return Cell(setting, float(np.mean(used)), repetitions, error=error)


DROPS = (World(True, True, 1000, 0.12), World(True, False, 1000, 0.12))
FLOORS = (World(False, True, 300), World(False, False, 300))
CARELESS = Raters(skipped=0.1, refused=0.05, set_aside=0.05, changed=0.03)


def study(repetitions: int = 300, peers: bool = True) -> list[Finding]:
    findings = []
    for subject, worlds in (("a drop", DROPS), ("a floor", FLOORS)):
        for world in worlds:
            cells = [false_passes(world, raters, repetitions) for raters in (Raters(), CARELESS)]
            claim = "these items" if world.fixed_suite else "items like these"
            name = f"Settling {subject} at its threshold, {claim}"
            method, most = (METHOD, 0.025) if world.fixed_suite else (WITH_LOOKS, 0.05)
            findings.append(Finding(name, method, "false passes", cells, most))
    for fixed_suite, claim, target in (
        (True, "these items", 140),
        (False, "items like these", None),
    ):
        cell = mean_labels(fixed_suite, 2 if target else 30, repetitions // 2)
        name = f"A fifth of nq301's answers replaced, {claim}"
        findings.append(
            Finding(name, METHOD if target else WITH_LOOKS, "mean labels", [cell], target)
        )
    return findings
