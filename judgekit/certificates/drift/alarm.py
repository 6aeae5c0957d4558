"""The drift alarm: are the latest runs on the anchors exchangeable with all earlier ones?

Each way in which a judge can move is one exact test. Half of the audit's error budget goes to the
tests of a direction, and half to those of surprise, which alone see changes that cancel out. Which
tests can vary depends only on what each anchor got, not on when, so the others need no share.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from judgekit.calibration.outcome_codes import ABSENT, status_code
from judgekit.certificates.drift.anchors import Codes
from judgekit.certificates.drift.exact_tests import Statistic, count_marks, p_values
from judgekit.schema.base import Model
from judgekit.schema.certificate import ALLOWED_AUDITS, FALSE_ALARM_RATE
from judgekit.schema.rubric import Criterion
from judgekit.stats.bootstrap import Bools, Ints, generator

AUDIT_ALPHA = FALSE_ALARM_RATE / ALLOWED_AUDITS
WINDOWS = (1, 2, 4, 8)

_SHARES = (0.005, 0.01, 0.02, 0.03, 0.04, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.5, 0.75, 1.0)
_TRIALS, _POWER = 20, 0.8
# More anchors would only see more, so the claim that a sample supports holds for them all.
_MOST_TRIED = 2000

_Feature = tuple[Bools, Bools, dict[Statistic, str]]
_SCORE_WORDS = {
    "binary": ("more passes", "fewer passes"),
    "ordinal": ("higher scores", "lower scores"),
    "pairwise": ("more wins for a", "more wins for b"),
}
_EXTREME_WORDS = {
    "ordinal": ("scores nearer the ends of the scale", "scores nearer the middle of the scale"),
    "pairwise": ("fewer ties", "more ties"),
}


class Signal(Model):
    """A test that raised the alarm."""

    finding: str
    """In words, such as "more passes" or "less agreement with the raters"."""
    audits: int
    """How many of the latest audits were compared with all earlier runs: 1, 2, 4 or 8."""
    p_value: float
    """Exact, but never given as less than 1e-12."""
    alpha: float
    """This test's share of the error budget, which `p_value` did not exceed."""


@dataclass(frozen=True)
class AnchorHistory:
    """Every verdict on the anchors for one criterion."""

    criterion: Criterion
    references: Codes
    codes: Codes
    """By run, order and anchor."""
    age: Ints
    """For each run: 1 for this audit, 2 for the one before, and so on; 0 for the baseline, and -1
    for any other run that is in no window."""

    @property
    def before(self) -> Codes:
        return self.codes.compress(self.age == 0, axis=0)

    @property
    def now(self) -> Codes:
        return self.codes.compress(self.age == 1, axis=0)

    @property
    def compared(self) -> Bools:
        """The anchors that have a verdict in the same order both now and in an earlier run."""
        present = self.codes != ABSENT
        both = present[self.age == 1].any(axis=0) & present[self.age != 1].any(axis=0)
        return np.asarray(both.any(axis=0))

    def of(self, anchors: Ints) -> "AnchorHistory":
        return replace(self, references=self.references[anchors], codes=self.codes[..., anchors])


def find_signals(history: AnchorHistory, alpha: float) -> list[Signal]:
    """The tests that raise the alarm. For an unchanged judge, any does with chance `alpha`."""
    sizes = np.array([size for size in WINDOWS if size <= history.age.max()])
    windows = (history.age > 0) & (history.age <= sizes[:, None])
    families: defaultdict[bool, list[tuple[float, int, str]]] = defaultdict(list)
    for marked, present, findings in _features(history):
        runs = len(marked)
        counts = count_marks(marked.reshape(runs, -1), present.reshape(runs, -1), windows)
        if counts is None:
            continue
        for statistic, finding in findings.items():
            for p, size in zip(p_values(counts, statistic, alpha), sizes.tolist(), strict=True):
                if p is not None:
                    families[statistic == "surprise"].append((p, size, finding))
    signals = [
        Signal(finding=finding, audits=size, p_value=p, alpha=share)
        for tests in families.values()
        for p, size, finding in tests
        if p <= (share := alpha / len(families) / len(tests))
    ]
    return sorted(signals, key=lambda signal: (signal.p_value, signal.audits))


def _features(history: AnchorHistory) -> Iterator[_Feature]:
    """Which calls are marked, of which calls, and what it means when marks gather in a window."""
    criterion, codes = history.criterion, history.codes
    size = len(criterion.labels)
    present = codes != ABSENT
    labelled = present & (codes < size)

    def either_way(marked: Bools, among: Bools, more: str, fewer: str) -> _Feature:
        return marked, among, {"more": more, "fewer": fewer}

    def higher(values: Codes, words: tuple[str, str]) -> _Feature:
        total = (values * labelled).sum(axis=0)
        return either_way(values > total // np.maximum(labelled.sum(axis=0), 1), labelled, *words)

    if criterion.kind == "categorical":
        for code, label in enumerate(criterion.labels):
            yield either_way(codes == code, labelled, f'more "{label}"', f'less "{label}"')
    else:
        yield higher(codes, _SCORE_WORDS[criterion.kind])
    if criterion.kind in _EXTREME_WORDS:
        yield higher(np.abs(2 * codes - (size - 1)), _EXTREME_WORDS[criterion.kind])
    if present[:, 1:].any():
        by_position = np.stack([codes[:, 0], size - 1 - codes[:, 1]], axis=1)
        yield higher(by_position, ("more wins for the first shown", "more wins for the last shown"))
    insufficient = codes == status_code("insufficient", criterion)
    invalid = codes == status_code("invalid", criterion)
    for marked, among, more, fewer in (
        (invalid, present, "more invalid replies", "fewer invalid replies"),
        (insufficient, present, "more insufficient verdicts", "fewer insufficient verdicts"),
        (
            codes == history.references,
            present & (history.references != ABSENT),
            "more agreement with the raters",
            "less agreement with the raters",
        ),
    ):
        yield either_way(marked, among, more, fewer)
    if (history.age != 1).sum() > 1:  # one earlier run says nothing of what is usual
        yield codes == _usual(codes), present, {"surprise": "unusual verdicts on single anchors"}


def _usual(codes: Codes) -> Codes:
    """The median over all runs, which is the majority's code wherever there is a majority."""
    middle = (len(codes) - 1 + (codes == ABSENT).sum(axis=0)) // 2
    return np.take_along_axis(np.sort(codes, axis=0), middle[None], axis=0)


def could_alarm(history: AnchorHistory, alpha: float) -> bool:
    """Whether even the grossest change would be seen: every reply now being unreadable."""
    history = _sample(history)
    now = (history.age == 1)[:, None, None] & (history.codes != ABSENT)
    broken = np.where(now, status_code("invalid", history.criterion), history.codes)
    return bool(find_signals(replace(history, codes=broken), alpha))


def smallest_detectable(history: AnchorHistory, alpha: float, unseen: float = 0.0) -> float | None:
    """The smallest share of anchors that must leave their baseline label for a likely alarm.

    `unseen` is the share that has left it without an alarm, which no claim may then go below.
    """
    history = _sample(history)
    count, size = len(history.references), len(history.criterion.labels)
    is_now = (history.age == 1)[:, None, None]

    def likely_seen(share: float) -> bool:
        rng, hits, misses = generator(), 0, 0
        while hits < _POWER * _TRIALS:
            codes = _unchanged(history, rng) if unseen > 0 else history.codes
            chosen = rng.permutation(count) < int(share * count)
            other = (codes + rng.integers(1, size, count, dtype=np.int16)) % size
            changed = np.where(is_now & (codes != ABSENT) & chosen, other, codes)
            is_seen = bool(find_signals(replace(history, codes=changed), alpha))
            hits, misses = hits + is_seen, misses + (not is_seen)
            if _TRIALS - misses < _POWER * _TRIALS:
                return False
        return True

    shares = [share for share in _SHARES if share > unseen]
    place = bisect_left(shares, True, key=likely_seen)
    return shares[place] if place < len(shares) else None


def _unchanged(history: AnchorHistory, rng: np.random.Generator) -> Codes:
    """Runs as an unchanged judge might give them, so that a trial adds to no real change."""
    codes = history.codes
    if (history.age != 1).sum() == 1:
        return np.where(codes == ABSENT, ABSENT, history.before)
    # Each anchor's verdicts trade runs, which keeps its noise. The gaps stay where they are.
    absent = codes == ABSENT
    drawn = np.argsort(rng.random(codes.shape) + absent, axis=0)
    shuffled = np.empty_like(codes)
    places = np.argsort(absent, axis=0, kind="stable")
    np.put_along_axis(shuffled, places, np.take_along_axis(codes, drawn, axis=0), axis=0)
    return shuffled


def _sample(history: AnchorHistory) -> AnchorHistory:
    return history.of(generator().permutation(np.flatnonzero(history.compared))[:_MOST_TRIED])
