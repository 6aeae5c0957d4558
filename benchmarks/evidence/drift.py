"""False alarms in a year of audits, and how soon a change is found.

A simulated judge has 200 anchors and a baseline of five runs. Its noise, the share of calls on
which two runs differ, either sits on the items near a boundary of the scale, or is spread evenly.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.optimize import brentq
from scipy.special import bdtr, expit

from benchmarks.evidence.finding import Cell, Finding
from judgekit.certificates.drift.alarm import AUDIT_ALPHA, AnchorHistory, find_signals
from judgekit.certificates.drift.anchors import MOST_ANCHORS, Codes
from judgekit.schema.certificate import ALLOWED_AUDITS, FALSE_ALARM_RATE
from judgekit.schema.choices import DEFAULT_BASELINE_RUNS
from judgekit.schema.rubric import Criterion
from judgekit.stats.bootstrap import Floats

SCALES = {
    "binary": Criterion(),
    "ordinal": Criterion(scale=dict.fromkeys(range(1, 6), "")),
    "pairwise": Criterion(scale="pairwise"),
    "categorical": Criterion(scale=("w", "x", "y", "z")),
}
_METHOD = "judgekit"


@dataclass(frozen=True)
class Setting:
    scale: str
    noise: float
    even: bool = False
    abstains: bool = False

    def __str__(self) -> str:
        where = "spread evenly" if self.even else "on hard items"
        abstentions = ", abstentions" if self.abstains else ""
        return f"{self.scale}, {self.noise:.0%} noise {where}{abstentions}"


class SimulatedJudge:
    """Every anchor has, in each order, its own chances of each outcome."""

    def __init__(self, setting: Setting, rng: np.random.Generator) -> None:
        self.setting, self.rng, self.criterion = setting, rng, SCALES[setting.scale]
        self.size = len(self.criterion.labels)
        quality = rng.uniform(0, self.size, MOST_ANCHORS)
        lean = np.array([[0.1], [-0.1]] if setting.scale == "pairwise" else [[0.0]])
        self.seen = np.clip(quality + lean, 0, self.size - 1e-9)
        rated = quality + rng.normal(0, 0.3, MOST_ANCHORS)
        self.references = np.clip(rated, 0, self.size - 1).astype(np.int16)
        # One anchor in twenty is at times insufficient, and any call may be unreadable.
        self.doubt = setting.abstains * (rng.random(MOST_ANCHORS) < 0.05) * rng.random(MOST_ANCHORS)
        self.garble = setting.abstains * 0.005
        spread = brentq(lambda s: self._noise(s) - setting.noise, 1e-6, 0.5, xtol=1e-5)
        self.thresholds = self._chances(spread).cumsum(axis=-1)[..., :-1]

    def _chances(self, spread: float) -> Floats:
        if self.setting.even:
            usual = self.seen.astype(int)[..., None] == np.arange(self.size)
            labels = np.where(usual, 1 - spread, spread / (self.size - 1))
        else:
            below = expit((np.arange(1, self.size) - self.seen[..., None]) / spread)
            labels = np.diff(below, prepend=0, append=1)
        doubt = np.broadcast_to(self.doubt, self.seen.shape)[..., None]
        read = np.concatenate([labels * (1 - doubt), doubt], axis=-1) * (1 - self.garble)
        return np.concatenate([read, np.full_like(doubt, self.garble)], axis=-1)

    def _noise(self, spread: float) -> float:
        return float(1 - (self._chances(spread) ** 2).sum(axis=-1).mean())

    def runs(self, count: int) -> Codes:
        draws = self.rng.random((count, *self.seen.shape, 1))
        codes: Codes = (draws > self.thresholds).sum(axis=-1, dtype=np.int16)
        return codes

    def changed_runs(self, count: int, share: float, one_way: bool) -> Codes:
        """A share of the anchors move by one label: all down, or up and down alike."""
        movable = np.flatnonzero(self.seen.min(axis=0) >= one_way)
        moved = self.rng.choice(movable, round(share * MOST_ANCHORS), replace=False)
        step = np.zeros(MOST_ANCHORS, dtype=np.int16)
        step[moved] = -1 if one_way else self.rng.choice([-1, 1], len(moved))
        codes = self.runs(count)
        target = codes + step
        off_scale = (target < 0) | (target >= self.size)
        target = np.where(off_scale, codes if one_way else codes - step, target)
        return np.where(codes < self.size, target, codes)

    def alarms(self, baseline: Codes, audits: Codes) -> Iterator[bool]:
        """What each audit in turn decides."""
        codes = np.concatenate([baseline, audits])
        for done in range(1, len(audits) + 1):
            age = np.concatenate([np.zeros(len(baseline), np.int64), np.arange(done, 0, -1)])
            history = AnchorHistory(self.criterion, self.references, codes[: len(age)], age)
            yield bool(find_signals(history, AUDIT_ALPHA))


def mcnemar_alarms(baseline: Codes, audits: Codes, references: Codes) -> bool:
    """Whether any audit's agreement differs from one baseline run's, by an exact test at 5%."""
    before, after = baseline[0] == references, audits == references
    lost, gained = (before & ~after).sum(axis=(1, 2)), (~before & after).sum(axis=(1, 2))
    return bool((2 * bdtr(np.minimum(lost, gained), lost + gained, 0.5) <= 0.05).any())


def false_alarms(setting: Setting, years: int) -> tuple[Cell, Cell]:
    """The share of years with an alarm: judgekit's, and McNemar's on the same runs."""
    rng, ours, theirs = np.random.default_rng(1), 0, 0
    for _ in range(years):
        judge = SimulatedJudge(setting, rng)
        baseline, audits = judge.runs(DEFAULT_BASELINE_RUNS), judge.runs(ALLOWED_AUDITS)
        ours += any(judge.alarms(baseline, audits))
        theirs += mcnemar_alarms(baseline, audits, judge.references)
    return Cell(str(setting), ours / years, years), Cell(str(setting), theirs / years, years)


def detection(setting: Setting, share: float, one_way: bool, audits: int, draws: int) -> Cell:
    """How often a change right after the baseline is found within so many audits."""
    rng, found = np.random.default_rng(2), 0
    for _ in range(draws):
        judge = SimulatedJudge(setting, rng)
        changed = judge.changed_runs(audits, share, one_way)
        found += any(judge.alarms(judge.runs(DEFAULT_BASELINE_RUNS), changed))
    return Cell(f"{setting}, {'one way' if one_way else 'both ways'}", found / draws, draws)


def study(repetitions: int = 1000, peers: bool = True) -> list[Finding]:
    unchanged = [Setting("binary", 0.07), Setting("binary", 0.17)]
    unchanged += [
        Setting(scale, noise, abstains=True)
        for scale, noise in product(("ordinal", "pairwise"), (0.07, 0.17))
    ]
    unchanged += [Setting("categorical", 0.17, even=True, abstains=True)]
    ours, theirs = zip(*(false_alarms(each, repetitions) for each in unchanged), strict=True)
    subject = f"Drift: an unchanged judge, {ALLOWED_AUDITS} audits"
    findings = [Finding(subject, _METHOD, "false alarms", ours, FALSE_ALARM_RATE)]
    if peers:
        findings.append(Finding(subject, "McNemar at each audit", "false alarms", theirs))

    draws = max(repetitions // 2, 1)
    for noise, share, audits, target in (
        (0.07, 0.10, 1, 0.95),
        (0.07, 0.05, 4, 0.95),
        (0.17, 0.10, 1, None),
        (0.17, 0.10, 4, None),
    ):
        cells = [
            detection(Setting(scale, noise, even, abstains), share, one_way, audits, draws)
            for scale, (even, abstains), one_way in product(
                SCALES, ((False, True), (True, False)), (True, False)
            )
        ]
        when = "at the first audit" if audits == 1 else f"within {audits} audits"
        subject = f"Drift: {share:.0%} of anchors change at {noise:.0%} noise, found {when}"
        findings.append(Finding(subject, _METHOD, "detection", cells, target))
    return findings
