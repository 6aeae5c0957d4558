"""How many more labels would decide a gate: by the betting test, or by one top-up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from judgekit.calibration.agreement.metrics import METRICS
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.gate.decision import Threshold, shared_fail_alpha
from judgekit.calibration.gate.replay import Limit, Replay, is_bet_on, reach
from judgekit.schema.assessment import LabelsNeeded, Route
from judgekit.schema.rubric import Criterion
from judgekit.stats.betting import Tally
from judgekit.stats.bootstrap import Bools, Floats
from judgekit.stats.sample_size import chance_to_clear

_MOST_PLANNED = 10_000
_MORE = np.unique(np.geomspace(1, _MOST_PLANNED, 80).round())
# A test that must hand over sooner seldom decides, and costs the intervals half their error rate.
LEAST_REACH = 150
# Before this many labels, an estimate that lies on the threshold may still be bad luck.
BEFORE_GIVING_UP = 400
_LONGEST_SCALE = 11


@dataclass(frozen=True)
class Outlook:
    """The bets that are still open, by the name of their criterion."""

    replays: Mapping[str, Replay]
    limits: Mapping[str, Sequence[Limit]]
    alpha: float
    fail_alpha: float

    @property
    def chances(self) -> Floats:
        every = [self.replays[name].chances(own, self.alpha) for name, own in self.limits.items()]
        chances: Floats = np.mean(every, axis=0)
        return chances

    @property
    def needed(self) -> Bools:
        every = [self.replays[name].needed(own, self.alpha) for name, own in self.limits.items()]
        needed: Bools = np.any(every, axis=0)
        return needed

    @property
    def tally(self) -> Tally:
        return next(iter(self.replays.values())).tally

    @property
    def reach(self) -> int:
        return reach(self.tally, self.chances, self.needed)

    def labels_needed(self) -> LabelsNeeded:
        """As if no stratum ran out."""
        return _sizes(_MORE, self._decided, "test")

    def fewest_labels(self) -> int | None:
        """Those that decide it one time in twenty."""
        enough = _MORE[self._decided >= 0.05]
        return int(enough[0]) if len(enough) else None

    @cached_property
    def _decided(self) -> Floats:
        """The chance of a decision within each of `_MORE` labels."""
        chances, all_pass, none_fails = self.chances, np.ones(len(_MORE)), np.ones(len(_MORE))
        for name, limits in self.limits.items():
            for limit in limits:
                passes, fails = self.replays[name].forecast(
                    limit, chances, _MORE, self.alpha, self.fail_alpha
                )
                all_pass, none_fails = all_pass * passes, none_fails * (1 - fails)
        return all_pass + 1 - none_fails


def suits_test(criterion: Criterion) -> bool:
    """On a long scale no stratum would hold enough labels."""
    return len(criterion.labels) <= _LONGEST_SCALE


def by_test(
    replay: Replay, thresholds: Sequence[Threshold], alpha: float, checks: int
) -> tuple[LabelsNeeded, int] | None:
    """For the open `thresholds` of one criterion, and how many draws the pool has room for."""
    limits = [each.limit for each in thresholds if is_bet_on(each.metric, each.slice)]
    if not (limits and replay.tally.left.any()):
        return None
    outlook = Outlook({"": replay}, {"": limits}, alpha, shared_fail_alpha(alpha, checks))
    return outlook.labels_needed(), outlook.reach


def cheaper_route(
    comparison: Comparison,
    thresholds: Sequence[Threshold],
    top_up: LabelsNeeded | None,
    alpha: float,
    criteria: int,
) -> LabelsNeeded | None:
    """`top_up`, or else a new test at `alpha`, which cannot bet on the labels that exist."""
    if not suits_test(comparison.criterion):
        return top_up
    found = by_test(Replay.unbegun(comparison), thresholds, alpha, criteria * len(thresholds))
    if found is None or found[1] < LEAST_REACH:
        return top_up
    test, room = found
    if (test.even_chance or np.inf) > room and comparison.counted.sum() >= BEFORE_GIVING_UP:
        return top_up
    # A test stops when it knows or runs out. A top-up must be large enough to be likely to decide.
    expected = np.mean([min(each or room, room) for each in (test.even_chance, test.likely)])
    return top_up if top_up and (top_up.likely or np.inf) <= expected else test


def by_top_up(
    thresholds: Sequence[Threshold], n: int, alpha: float, criteria: int
) -> LabelsNeeded | None:
    """For the usual intervals at the next look, which has half this one's `alpha`.

    `None` where a gated metric has no value to plan from.
    """
    if not thresholds or n == 0:
        return None
    more = np.unique(np.geomspace(1, max(_MOST_PLANNED, 2 * n), 300).round())
    growth = 1 + more / n
    all_pass, none_fails = np.ones(len(more)), np.ones(len(more))
    for threshold in thresholds:
        if isinstance(threshold.measured, str):
            return None
        metric, above = METRICS[threshold.metric], threshold.side == "min"
        known = threshold.measured, (metric.lowest, metric.highest), threshold.value
        all_pass *= chance_to_clear(*known, above, alpha / 2, growth)
        fail_alpha = shared_fail_alpha(alpha / 2, len(thresholds) * criteria)
        none_fails *= 1 - chance_to_clear(*known, not above, fail_alpha, growth)
    return _sizes(more, all_pass + 1 - none_fails, "top-up")


def _sizes(more: Floats, decided: Floats, route: Route) -> LabelsNeeded:
    even_chance, likely = (
        int(more[decided >= chance][0]) if decided.max() >= chance else None
        for chance in (0.5, 0.8)
    )
    return LabelsNeeded(even_chance=even_chance, likely=likely, route=route)
