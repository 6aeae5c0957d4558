"""The release gate on the suites that people have: a few hundred prompts and a noisy system.

Reading and pairing two files takes most of a second, and does not depend on the verdicts. So only
the first draws of a cell go through `judgekit.score`. Every draw goes through the gate's own
functions, on that pairing, and the two ways must agree.
"""

import os
from dataclasses import dataclass, replace
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

import judgekit
from benchmarks.evidence.correction import OURS
from benchmarks.evidence.finding import Cell, Finding
from judgekit.calibration.outcome_codes import outcomes, places
from judgekit.jobs.score.correction.scored_items import ScoredItems
from judgekit.jobs.score.decision import conclude_gate
from judgekit.jobs.score.releases.regression_gate import measure_changes
from judgekit.jobs.score.releases.sides import Release, Sides
from judgekit.options import ScoreOptions
from judgekit.results import Scores
from judgekit.schema.base import updated
from judgekit.schema.rubric import Criterion, Rubric
from judgekit.store.runs import Run

RUBRIC = Rubric(name="answers", criteria=(Criterion(name="correct", question="Is it right?"),))
PASS_RATE = 0.8
_WHOLE_RUNS = 2
FIXED: dict[str, Any] = {"fixed_suite": True, "max_drop": 0.05}
SHOWN_ONLY: dict[str, Any] = {"max_drop": 0, "allow_inconclusive": True}


@dataclass(frozen=True)
class Suite:
    """Some prompts always pass, some always fail, and the rest pass half of the time."""

    prompts: int = 200
    runs: int = 5
    flips: float = 0.08
    """The share of outcomes that differ between two runs."""
    abstentions: float = 0.02
    drop: float = 0.0
    traded: float = 0.0
    """The share of prompts that got lastingly better, and as many worse."""
    gaps_labelled: bool = False

    def releases(self, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Old and new, each with the judge's verdicts."""
        shares = PASS_RATE - self.flips, 2 * self.flips, self.drop, self.traded
        good, unsure, broken, traded = (round(share * self.prompts) for share in shares)
        old = np.repeat([1, 0.5, 0], [good, unsure, self.prompts - good - unsure])
        new = old.copy()
        new[: broken + traded], new[self.prompts - traded :] = 0, 1
        return self._outputs(old, "old", rng), self._outputs(new, "new", rng)

    def _outputs(self, chances: np.ndarray, name: str, rng: np.random.Generator) -> pd.DataFrame:
        prompt = np.tile(np.arange(self.prompts), self.runs)
        truth = np.where(rng.random(len(prompt)) < chances[prompt], "pass", "fail")
        abstains = rng.random(len(prompt)) < self.abstentions
        table = pd.DataFrame(
            {
                "id": [f"r{row}" for row in range(len(prompt))],
                "input": [f"question {each}" for each in prompt],
                "output": [f"{name} answer {row}" for row in range(len(prompt))],
                "judge": np.where(abstains, "insufficient", truth),
            }
        )
        is_labelled = self.gaps_labelled and abstains.any()
        return table.assign(human=np.where(abstains, truth, "")) if is_labelled else table


def gate(old: pd.DataFrame, new: pd.DataFrame, **options: Any) -> Scores:
    usual: dict[str, Any] = {"rubric": RUBRIC, "uncalibrated": True, "report": False}
    return judgekit.score(new, against=old, **usual | options)


def share(suite: Suite, options: dict[str, Any], code: int, repetitions: int) -> float:
    """Of the draws, those on which the gate exits with this code."""
    rng, hits = np.random.default_rng([22, suite.runs, round(100 * suite.drop)]), 0
    asked, criterion = ScoreOptions(**options), RUBRIC.criteria[0]
    for draw in range(repetitions):
        old, new = suite.releases(rng)
        if draw < _WHOLE_RUNS:
            with TemporaryDirectory() as home, patch.dict(os.environ, JUDGEKIT_HOME=home):
                whole = gate(old, new, **options)
                rows = whole.scores(), Run.find(whole.run or "").read_rows("old_scores")
            paired = Sides.of(Release(rows[1]), Release(rows[0]), criterion)
        sides = replace(
            paired,
            old=_judged(paired.old, old.iloc[paired.old_rows.index]),
            new=_judged(paired.new, new.iloc[paired.new_rows.index]),
        )
        changes = measure_changes(sides, None, options["max_drop"], fixed_suite=asked.fixed_suite)
        result = conclude_gate(updated(whole, against=tuple(changes), excused=False), asked)
        if draw < _WHOLE_RUNS:
            assert (result.against, result.exit_code) == (whole.against, whole.exit_code)
        hits += result.exit_code == code
    return hits / repetitions


def _judged(scored: ScoredItems, outputs: pd.DataFrame) -> ScoredItems:
    said = outputs.reindex(columns=["judge", "human"])
    verdict, reference = (places(said[name], outcomes(scored.criterion)) for name in said)
    return replace(scored, verdict=verdict, reference=reference)


def study(repetitions: int = 500, peers: bool = True) -> list[Finding]:
    five, one = Suite(), Suite(runs=1)
    large = Suite(prompts=300, flips=0.04, abstentions=0, traded=0.04)
    rows: list[tuple[str, Suite, dict[str, Any], Any, float]] = [
        ("Fixed suite, equal release", five, FIXED, "passes", 0.75),
        ("Fixed suite, gaps labelled", replace(five, gaps_labelled=True), FIXED, "passes", 0.95),
        ("Fixed suite, 12 points worse", replace(five, drop=0.12), FIXED, "detection", 0.95),
        ("Fixed suite, 5 points worse", replace(five, drop=0.05), FIXED, "false passes", 0.05),
        (
            "Fixed suite, 5 points worse, gaps labelled",
            replace(five, drop=0.05, gaps_labelled=True),
            FIXED,
            "false passes",
            0.05,
        ),
        ("Fixed suite, 2 points allowed", large, FIXED | {"max_drop": 0.02}, "passes", 0.9),
        ("Only a shown drop blocks, equal release", one, SHOWN_ONLY, "passes", 0.95),
        (
            "Only a shown drop blocks, 13 points worse",
            replace(one, drop=0.13),
            SHOWN_ONLY,
            "detection",
            0.9,
        ),
    ]
    findings = []
    for subject, suite, options, measure, target in rows:
        rate = share(suite, options, 1 if measure == "detection" else 0, repetitions)
        setting = (
            f"{suite.prompts} prompts x {suite.runs}, {suite.flips:.0%} flip, "
            f"{suite.abstentions:.0%} abstain, drop {options['max_drop']} allowed"
        )
        findings.append(Finding(subject, OURS, measure, [Cell(setting, rate, repetitions)], target))
    return findings
