"""Where a judge's certification stands, and whether its next labels come from the betting test."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from judgekit.calibration.agreement.metrics import PROBE_METRICS, measure
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.evaluation import Gates
from judgekit.calibration.gate.assessment import assess
from judgekit.calibration.gate.decision import list_limits, shared_fail_alpha
from judgekit.calibration.gate.forecast import LEAST_REACH, Outlook, suits_test
from judgekit.calibration.gate.replay import Limit, Replay, is_bet_on
from judgekit.calibration.gate.sequential import (
    CERTIFY,
    Looks,
    has_label,
    labelled_outside,
    why_unfit,
)
from judgekit.calibration.gate.thresholds import look_alpha
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.labels.draws import DrawLog, Strata
from judgekit.calibration.labels.sampling import last_look, weigh_labels
from judgekit.calibration.outcome_codes import hard_cases, outcomes
from judgekit.calibration.verdicts import Verdicts
from judgekit.jobs.dev_items import ever_dev, has_split
from judgekit.jobs.labelled_items import read_labelled
from judgekit.schema.assessment import CriterionResult
from judgekit.schema.base import updated
from judgekit.schema.choices import Sampling, Split
from judgekit.schema.dataset import Dataset
from judgekit.schema.findings import GateDecision, decide
from judgekit.schema.gate import Gate
from judgekit.schema.ledger import Attempt
from judgekit.schema.sample_design import SampleDesign, TestPart
from judgekit.stats.bootstrap import Bools, Measured

# With fewer labels than this, to look at them is not worth a share of the error rate.
WORTH_A_LOOK = 50


@dataclass(frozen=True)
class Progress:
    """One judge's gate on the labels of one moment, and the way to go on from there."""

    labelled: LabelledItems
    judge: str
    gates: Gates
    verdicts: Mapping[str, Verdicts]
    """By criterion, for those that the draw follows."""
    strata: Strata
    designs: Sequence[SampleDesign]
    own: Sequence[Attempt] = ()
    """This judge's earlier attempts."""
    chances: int = 1
    """Among how many judges the error rate is shared."""

    @cached_property
    def _running_outlook(self) -> tuple[GateDecision, Outlook]:
        assert self.running
        return self._outlook(self.running)

    @cached_property
    def has_label(self) -> Bools:
        return has_label(self.labelled)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return self.labelled.beside(self.judge, self.verdicts)

    @cached_property
    def used(self) -> list[SampleDesign]:
        """The designs that gave a label."""
        return _with_labels(self.designs, self.labelled)

    @cached_property
    def looks(self) -> Looks:
        tests = tuple(DrawLog.all_in(self.designs, CERTIFY, self.judge))
        labelled = replace(self.labelled, tests=tests, look=last_look(self.used))
        same = [each for each in self.own if each.labelled == labelled.fingerprint.digest]
        return Looks(labelled, self.judge, self.own, same)

    @cached_property
    def running(self) -> DrawLog | None:
        """The test, if there is one that can draw more."""
        log = self.looks.log
        if log is None or log.part.ran_out or log.part.criteria != tuple(self.verdicts):
            return None
        return None if why_unfit(log, self.comparisons) else log

    @cached_property
    def weighted(self) -> list[Comparison]:
        weights = None
        if self.used:
            weights = weigh_labels(self.labelled.items, self.has_label, self.used)[0]
        return [replace(each, weights=weights, sampling="random") for each in self.comparisons]

    @cached_property
    def results(self) -> list[CriterionResult]:
        """What `validate` would find. To act on it is a look."""
        method = self.looks.method(self.weighted)
        alpha, criteria = look_alpha(method.look, self.chances), len(self.gates)
        return [
            assess(each, self._bet_on(each), alpha, (), None, criteria, method)
            for each in self.weighted
        ]

    def outlook(self, log: DrawLog) -> tuple[GateDecision, Outlook]:
        """What the bets have decided, and those that are open; or all, once none is."""
        return self._running_outlook if log is self.running else self._outlook(log)

    def _outlook(self, log: DrawLog) -> tuple[GateDecision, Outlook]:
        replays = {each.criterion.name: Replay.of(log, each) for each in self.comparisons}
        every = {
            each.criterion.name: list_limits(each, self.gates[each.criterion.name])
            for each in self.comparisons
        }
        alpha = look_alpha(self.looks.test_look(log), self.chances)
        fail_alpha = shared_fail_alpha(alpha, max(map(len, every.values())) * len(self.gates) or 1)
        bets = {n: [e for e in own if is_bet_on(e.metric)] for n, own in every.items()}
        left: dict[str, list[Limit]] = {}
        decisions = []
        for place, (name, limits) in enumerate(bets.items()):
            for limit in limits:
                decision: GateDecision = "inconclusive"
                if any(replays[name].shown(limit, alpha, fail_alpha)):
                    found = measure(self.weighted[place], [limit.metric])[limit.metric]
                    if isinstance(found, Measured):
                        decision = replays[name].decide(limit, found.value, alpha, fail_alpha)
                decisions.append(decision)
                if decision == "inconclusive":
                    left.setdefault(name, []).append(limit)
        limits_of = left or {name: own for name, own in bets.items() if own}
        return decide(decisions), Outlook(replays, limits_of, alpha, fail_alpha)

    def next_look(self, is_looking: bool) -> int:
        spent = self.looks.usual if is_looking else 0
        return next_look(self.designs, self.labelled, self.own, spent)

    def test_on(self, template: SampleDesign, taken: Collection[str]) -> DrawLog:
        """The running test, or a new one, ready for a draw."""
        log = self.running or DrawLog()
        part = updated(
            template.test or TestPart(goal=CERTIFY),
            criteria=tuple(self.verdicts),
            outside=labelled_outside(log, self.labelled),
        )
        return log.on(updated(template, judge=self.judge, test=part), self.strata, taken)

    def prefers_test(self, log: DrawLog, count: int, is_looking: bool) -> bool:
        """For a draw of `count`. Labels that nobody has looked at must not pick the route."""
        if self.running:
            return True
        outlook = self.outlook(log)[1]
        criteria = (each.criterion for each in self.comparisons)
        if not (outlook.limits and all(map(suits_test, criteria))):
            return False
        if outlook.reach < max(count, LEAST_REACH):
            return False
        if self.has_label.sum() < WORTH_A_LOOK:
            return True
        if not (is_looking or self.own):
            return False
        plans = [row.labels_needed for row in self.results if row.decision != "pass"]
        if any(plan is None or plan.route == "test" for plan in plans):
            return True
        # A top-up that is too small to decide would only use up a look.
        sizes = (plan.even_chance or np.inf for plan in plans if plan)
        return not is_looking and count < max(sizes, default=0)

    def draw(self, log: DrawLog, count: int) -> DrawLog:
        outlook = self.outlook(log)[1]
        return log.draw(outlook.chances, count, outlook.needed)

    def _bet_on(self, comparison: Comparison) -> Gate:
        """The rest of the gate may need calls, such as probes, and waits for the validation."""
        gate = self.gates[comparison.criterion.name]
        sides = (
            {m: x for m, x in (side or {}).items() if m not in PROBE_METRICS}
            for side in (gate.min, gate.max)
        )
        return updated(gate, **dict(zip(("min", "max"), sides, strict=True)))


def next_look(
    designs: Sequence[SampleDesign],
    labelled: LabelledItems,
    attempts: Sequence[Attempt],
    spent: int = 0,
) -> int:
    """The look that new labels are for. Rounds that nobody looked between are one."""
    used = _with_labels(designs, labelled)
    on_page = (d.look + bool(d.test and d.test.ran_out) for d in used if d.look and not d.sheet)
    return max(last_look(used), 1 + max([spent, *on_page, *(each.look for each in attempts)]))


def _with_labels(designs: Sequence[SampleDesign], labelled: LabelledItems) -> list[SampleDesign]:
    done = {*labelled.items["id"][has_label(labelled)].tolist()}
    return [each for each in designs if not done.isdisjoint(each.drawn)]


def strata_of(labelled: LabelledItems, verdicts: Mapping[str, Verdicts], in_pool: Bools) -> Strata:
    names = {each.name: np.array(outcomes(each), dtype=object) for each in labelled.criteria}
    rows = in_pool & ~hard_cases(labelled.items)
    keys = zip(*(names[name][each.code[rows]] for name, each in verdicts.items()), strict=True)
    strata: dict[tuple[str, ...], list[str]] = {}
    for key, id_ in zip(keys, labelled.items["id"][rows].tolist(), strict=True):
        strata.setdefault(key, []).append(id_)
    return {key: sorted(ids) for key, ids in strata.items()}


def read_pool(
    dataset: Dataset, sampling: Sampling | None = None, fitted: str = ""
) -> LabelledItems:
    """The items that `validate` tests on, whether or not any has a label yet."""
    split: Split | None = "test" if has_split(dataset.items) else None
    return read_labelled(dataset, sampling, split, ever_dev(dataset, fitted), needs_labels=False)
