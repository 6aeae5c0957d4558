"""Drawing the labels that certify one judge: by the betting test, or in rounds where it cannot."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from judgekit.calibration.agreement.metrics import measure
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.evaluation import Gates
from judgekit.calibration.gate.assessment import assess
from judgekit.calibration.gate.decision import list_limits, shared_fail_alpha
from judgekit.calibration.gate.forecast import LEAST_REACH, Outlook, suits_test
from judgekit.calibration.gate.replay import Replay, is_bet_on
from judgekit.calibration.gate.sequential import (
    CERTIFY,
    Looks,
    Method,
    has_label,
    labelled_outside,
    why_unfit,
)
from judgekit.calibration.gate.thresholds import look_alpha
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.labels.draws import DrawLog, Strata, pool_digest
from judgekit.calibration.labels.sampling import among, last_look, top_up, weigh_labels
from judgekit.calibration.outcome_codes import hard_cases, outcomes
from judgekit.calibration.references import find_references
from judgekit.calibration.verdicts import Verdicts, combine_calls
from judgekit.certificates.issue import Candidate
from judgekit.jobs.dev_items import ever_dev, has_split
from judgekit.jobs.judges import fitted_on
from judgekit.jobs.labelled_items import designs_of, read_labelled
from judgekit.jobs.labels.goal import Standing
from judgekit.jobs.validate.attempts import read_attempts
from judgekit.options import GateOptions
from judgekit.report.gates import why_undecidable
from judgekit.schema.assessment import CriterionResult
from judgekit.schema.base import digest, now, updated
from judgekit.schema.choices import Sampling
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError
from judgekit.schema.findings import GateDecision, decide
from judgekit.schema.ledger import Attempt
from judgekit.schema.sample_design import SampleDesign, Stratum, TestPart
from judgekit.stats.bootstrap import Bools, Measured
from judgekit.store.files import locked
from judgekit.store.ledger import known_attempts
from judgekit.store.samples import design_stamps, write_design

# With fewer labels than this, to look at them is not worth a share of the error rate.
_WORTH_A_LOOK = 50
_FIRST_ROUND = 100
_RUNNING_SHORT = 12
# Before this many draws, an estimate that lies on the threshold may still be bad luck.
_BEFORE_GIVING_UP = 400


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
    def has_label(self) -> Bools:
        return has_label(self.labelled)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return self.labelled.beside(self.judge, self.verdicts)

    @cached_property
    def used(self) -> list[SampleDesign]:
        """The designs that gave a label."""
        done = {*self.labelled.items["id"][self.has_label]}
        return [each for each in self.designs if not done.isdisjoint(each.drawn)]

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
        return next_look(self.used, self.own, spent)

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
        if self.has_label.sum() < _WORTH_A_LOOK:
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
        sides = ({m: x for m, x in (side or {}).items() if m not in PROBE_METRICS} for side in (gate.min, gate.max))
        return updated(gate, **dict(zip(("min", "max"), sides, strict=True)))


@dataclass
class Certifying:
    """The `Goal` of `labels serve --judge`."""

    dataset: Dataset
    start: Progress
    template: SampleDesign
    folder: Path
    _stamps: object = None
    _designs: list[SampleDesign] = field(default_factory=list)

    @property
    def designs(self) -> list[SampleDesign]:
        """Read again once a sheet or another server has drawn."""
        if (stamps := design_stamps(self.folder)) != self._stamps:
            self._stamps, self._designs = stamps, designs_of(self.dataset, self.folder)
        return self._designs

    @property
    def drawn(self) -> Mapping[str, str]:
        known, judge = {*self.start.labelled.items["id"]}, self.start.judge
        tests = DrawLog.all_in(self.designs, CERTIFY, judge)[-1:]
        rounds = [d for d in self.designs if d.judge == judge and not (d.test or d.sheet)]
        drawn = {i: d.id for d in (*(d for t in tests for d in t.designs), *rounds) for i in d.in_order}
        return {id_: sample for id_, sample in drawn.items() if id_ in known}

    def draw(self, count: int, labels: pd.DataFrame) -> list[str]:
        with locked(self.folder / "sample.json"):
            progress, before = self._progress(labels), self.drawn
            if not progress.running and self._waiting(progress):
                return []
            template, taken = self._next(progress), self._taken(progress)
            log = progress.test_on(template, taken)
            if progress.prefers_test(log, count, self._is_looking(progress)):
                design = progress.draw(log, count).last
            else:
                design = self._round(progress, template, taken)
            if not design.drawn:
                return []
            write_design(design, self.folder)
            self._designs = [*(each for each in self._designs if each.id != design.id), design]
            self._stamps = design_stamps(self.folder)
        return [id_ for id_ in design.in_order if id_ not in before]

    def standing(self, labels: pd.DataFrame) -> Standing:
        progress = self._progress(labels)
        log, waiting = progress.looks.log, self._waiting(progress)
        if progress.running:
            return self._standing_of_test(progress)
        if waiting:
            is_tested = log and log.part.ran_out and not why_unfit(log, progress.comparisons)
            return Standing(progress.outlook(log)[0] if log and is_tested else "inconclusive", waiting)
        is_looking = self._is_looking(progress)
        if is_looking and (decision := _decided(progress.results)) != "inconclusive":
            return Standing(decision, 0)
        log = progress.test_on(self._next(progress), self._taken(progress))
        if progress.prefers_test(log, 1, is_looking):
            return Standing(left=progress.outlook(log)[1].labels_needed().even_chance)
        outlook = progress.outlook(log)[1]
        is_short = bool(outlook.limits) and outlook.reach < LEAST_REACH
        size, obstacle = self._round_size(progress)
        return Standing(left=size, obstacle=obstacle, wants_items=is_short or bool(obstacle))

    def _standing_of_test(self, progress: Progress) -> Standing:
        log = progress.test_on(self.template, self._taken(progress))
        decision, outlook = progress.outlook(log)
        if decision != "inconclusive":
            return Standing(decision, 0)
        left, tally = outlook.labels_needed().even_chance, outlook.tally
        is_short = bool((tally.left[outlook.needed] < _RUNNING_SHORT).any())
        free = int(tally.left.sum())
        if len(log.drawn) >= _BEFORE_GIVING_UP and (left is None or left > free):
            if not any(each.blank for each in outlook.replays.values()):
                return Standing(obstacle=self._obstacle(progress, free), wants_items=left is not None)
        return Standing(left=left and min(left, free), wants_items=is_short)

    def _progress(self, labels: pd.DataFrame) -> Progress:
        labelled = self.start.labelled
        references = {c.name: find_references(labelled.items, labels, c) for c in labelled.criteria}
        return replace(
            self.start, labelled=replace(labelled, references=references), designs=self.designs
        )

    def _is_looking(self, progress: Progress) -> bool:
        is_done = len(self._taken(progress)) >= sum(map(len, progress.strata.values()))
        return bool(progress.has_label.sum() >= (1 if is_done else _WORTH_A_LOOK))

    def _next(self, progress: Progress) -> SampleDesign:
        look = progress.next_look(self._is_looking(progress))
        return updated(self.template, look=look, labelled_before=int(progress.has_label.sum()))

    def _taken(self, progress: Progress) -> set[str]:
        return {*progress.labelled.items["id"][progress.has_label], *self.drawn}

    def _waiting(self, progress: Progress) -> int:
        """How many drawn items lack a label on some criterion."""
        blank = [reference_outcomes(each) == ABSENT for each in progress.comparisons]
        return int((np.any(blank, axis=0) & among(progress.labelled.items, [*self.drawn])).sum())

    def _round_size(self, progress: Progress) -> tuple[int | None, str | None]:
        """Or else why no round would decide. Doubling takes fewer labels than any forecast."""
        taken, done = self._taken(progress), int(progress.has_label.sum())
        free = sum(id_ not in taken for ids in progress.strata.values() for id_ in ids)
        if done < _FIRST_ROUND and free:
            return min(max(_FIRST_ROUND - done, done // 2), free), None
        plans = [row.labels_needed for row in progress.results if row.decision != "pass"]
        # A forecast from a few failures is rough, so it has to be far out of reach.
        if not free or any(p is None or (p.even_chance or np.inf) > 2 * free for p in plans):
            return None, self._obstacle(progress, free)
        likely = max((plan.likely or done for plan in plans if plan), default=done)
        return min(max(likely, done // 2), done, free), None

    def _obstacle(self, progress: Progress, free: int) -> str:
        why = why_undecidable([row for row in progress.results if row.decision != "pass"], free)
        return f"{why} Add items, or tune the judge."

    def _round(self, progress: Progress, template: SampleDesign, taken: set[str]) -> SampleDesign:
        strata = [
            Stratum(verdict=", ".join(key), verdicts=key, items=tuple(ids), drawn=())
            for key, ids in sorted(progress.strata.items())
        ]
        # With many small strata some would get no label, so the first criterion's are used.
        if len(progress.verdicts) > 1:
            firsts = sorted({each.verdicts[0] for each in strata})
            strata = [
                Stratum(
                    verdict=first,
                    items=tuple(i for s in strata if s.verdicts[0] == first for i in s.items),
                    drawn=(),
                )
                for first in firsts
            ]
        drawn = top_up(strata, taken, self._round_size(progress)[0] or 0, template.seed)
        sample = digest([each.drawn for each in drawn])[:8]
        return updated(template, id=sample, created=now(), strata=drawn, test=None)


def _decided(results: Sequence[CriterionResult]) -> GateDecision:
    """By the checks alone: more labels do not clear a blocker."""
    return decide(check for row in results for check in row.gate)


def next_look(used: Sequence[SampleDesign], attempts: Sequence[Attempt], spent: int = 0) -> int:
    """The look that new labels are for. Rounds that nobody looked between are one."""
    on_page = (d.look + bool(d.test and d.test.ran_out) for d in used if d.look and not d.sheet)
    return max(last_look(used), 1 + max([spent, *on_page, *(each.look for each in attempts)]))


def strata_of(labelled: LabelledItems, verdicts: Mapping[str, Verdicts], in_pool: Bools) -> Strata:
    names = {each.name: np.array(outcomes(each), dtype=object) for each in labelled.criteria}
    rows = in_pool & ~hard_cases(labelled.items)
    keys = zip(*(names[name][each.code[rows]] for name, each in verdicts.items()), strict=True)
    strata: dict[tuple[str, ...], list[str]] = {}
    for key, id_ in zip(keys, labelled.items["id"][rows].tolist(), strict=True):
        strata.setdefault(key, []).append(id_)
    return {key: sorted(ids) for key, ids in strata.items()}


def read_pool(dataset: Dataset, sampling: Sampling | None = None, fitted: str = "") -> LabelledItems:
    """The items that `validate` tests on, whether or not any has a label yet."""
    split: Split | None = "test" if has_split(dataset.items) else None
    return read_labelled(dataset, sampling, split, ever_dev(dataset, fitted), needs_labels=False)


def test_items(dataset: Dataset, options: GateOptions) -> pd.DataFrame:
    """Those from which labels may be drawn."""
    items = _pool_for(dataset, options).items
    return items[~hard_cases(items)].reset_index(drop=True)


def _pool_for(dataset: Dataset, options: GateOptions) -> LabelledItems:
    named = [read_judge(judge) for judge in options.judges if not callable(judge)]
    labelled = read_pool(dataset, options.sampling, fitted_on(named, [dataset.rubric]))
    if labelled.sampling == "by-label" or labelled.weighs_by_verdict and len(labelled.rows):
        raise InputError(
            f"The labels of {dataset.name} were picked {labelled.sampling}, and drawn ones cannot "
            "be mixed into that. Label a new dataset, or leave --judge out."
        )
    return labelled


def certifying(
    options: GateOptions, dataset: Dataset, tested: Candidate, calls: pd.DataFrame, folder: Path
) -> Certifying:
    """The pool is the items that `calls` cover: all, or a random part and any that have labels."""
    labelled, runner = _pool_for(dataset, options), tested.runner
    verdicts = {c.name: combine_calls(labelled.items, calls, c) for c in labelled.criteria}
    is_judged = ~np.all([each.missing for each in verdicts.values()], axis=0)
    strata = strata_of(labelled, verdicts, is_judged | (not runner.traits.live))
    earlier = read_attempts(labelled, False, options.seed, tested, pool_digest(strata))
    start = Progress(
        labelled,
        runner.title,
        tested.gates,
        verdicts,
        strata,
        (),
        earlier.looks(tested).own,
        earlier.chances([tested]),
    )
    template = SampleDesign(
        id="",
        created=now(),
        dataset=dataset.name,
        sheet="",
        judge=runner.title,
        seed=options.seed,
        labelled_before=0,
        strata=(),
        test=TestPart(goal=CERTIFY, random_part=runner.traits.live),
    )
    return Certifying(dataset, start, template, folder)
