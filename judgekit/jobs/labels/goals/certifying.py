"""Drawing the labels that certify one judge: by the betting test, or in rounds where it cannot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from judgekit.calibration.gate.forecast import BEFORE_GIVING_UP, LEAST_REACH
from judgekit.calibration.gate.replay import reference_outcomes
from judgekit.calibration.gate.sequential import CERTIFY, why_unfit
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.labels.draws import DrawLog, pool_digest
from judgekit.calibration.labels.sampling import among, top_up
from judgekit.calibration.outcome_codes import ABSENT, hard_cases
from judgekit.calibration.references import find_references
from judgekit.calibration.verdicts import combine_calls
from judgekit.certificates.issue import Candidate
from judgekit.data.settings import read_judge
from judgekit.jobs.dev_items import has_split
from judgekit.jobs.judges import fitted_on
from judgekit.jobs.labelled_items import QUESTION_CHANGED, designs_of
from judgekit.jobs.labels.goals.goal import Standing
from judgekit.jobs.labels.goals.progress import WORTH_A_LOOK, Progress, read_pool, strata_of
from judgekit.jobs.validate.attempts import read_attempts
from judgekit.options import GateOptions
from judgekit.report.gates import why_undecidable
from judgekit.schema.assessment import CriterionResult
from judgekit.schema.base import digest, now, updated
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError
from judgekit.schema.findings import GateDecision, decide
from judgekit.schema.sample_design import SampleDesign, Stratum, TestPart
from judgekit.store.files import locked
from judgekit.store.samples import design_stamps, write_design

_FIRST_ROUND = 100
_RUNNING_SHORT = 12
_FORECAST_EVERY = 25


@dataclass
class Certifying:
    """The `Goal` of `labels serve --judge`."""

    dataset: Dataset
    start: Progress
    template: SampleDesign
    folder: Path
    _stamps: object = None
    _designs: list[SampleDesign] = field(default_factory=list)
    # The page asks after every label, and then draws on the same labels.
    _latest: tuple[pd.DataFrame, Progress] | None = None
    _forecasts: dict[tuple[int, bool], tuple[int | None, int | None]] = field(default_factory=dict)

    @property
    def designs(self) -> list[SampleDesign]:
        """Read again once a sheet or another server has drawn."""
        if (stamps := design_stamps(self.folder)) != self._stamps:
            self._stamps, self._designs = stamps, designs_of(self.dataset, self.folder)
        return self._designs

    @property
    def drawn(self) -> Mapping[str, str]:
        known, judge = {*self.start.labelled.items["id"].tolist()}, self.start.judge
        tests = DrawLog.all_in(self.designs, CERTIFY, judge)[-1:]
        rounds = [d for d in self.designs if d.judge == judge and not (d.test or d.sheet)]
        drawn = {
            i: d.id for d in (*(d for t in tests for d in t.designs), *rounds) for i in d.in_order
        }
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
            if log and is_tested:
                return Standing(progress.outlook(log)[0], waiting)
            # A few that an abandoned test left waiting are not all that it takes.
            is_enough = progress.has_label.sum() + waiting >= WORTH_A_LOOK
            return Standing(left=waiting if is_enough or not log else None)
        is_looking = self._is_looking(progress)
        if is_looking and (decision := _decided(progress.results)) != "inconclusive":
            return Standing(decision, 0)
        log = progress.test_on(self._next(progress), self._taken(progress))
        if progress.prefers_test(log, 1, is_looking):
            return Standing()
        outlook = progress.outlook(log)[1]
        is_short = bool(outlook.limits) and outlook.reach < LEAST_REACH
        size, obstacle = self._round_size(progress)
        return Standing(left=size, obstacle=obstacle, wants_items=is_short or bool(obstacle))

    def _standing_of_test(self, progress: Progress) -> Standing:
        log = progress.test_on(self.template, self._taken(progress))
        decision, outlook = progress.outlook(log)
        if decision != "inconclusive":
            return Standing(decision, 0)
        stage = int(progress.has_label.sum()) // _FORECAST_EVERY
        has_blanks = any(each.blank for each in outlook.replays.values())
        if stage and (stage, has_blanks) not in self._forecasts:
            sizes = outlook.fewest_labels(), outlook.labels_needed().even_chance
            self._forecasts[stage, has_blanks] = sizes
        fewest, left = self._forecasts.get((stage, has_blanks), (None, None))
        free = outlook.tally.left
        is_out_of_reach = (left is None or left > free.sum()) and not has_blanks
        if is_out_of_reach and stage * _FORECAST_EVERY >= BEFORE_GIVING_UP:
            obstacle = self._obstacle(progress, int(free.sum()))
            return Standing(obstacle=obstacle, wants_items=left is not None)
        is_short = bool((free[outlook.needed] < _RUNNING_SHORT).any())
        left = left if left and left <= free.sum() else None
        return Standing(left=left, wants_items=is_short, fewest=fewest)

    def _progress(self, labels: pd.DataFrame) -> Progress:
        if self._latest and self._latest[0].equals(labels):
            progress = self._latest[1]
        else:
            start = self.start.labelled
            references = {c.name: find_references(start.items, labels, c) for c in start.criteria}
            progress = replace(self.start, labelled=replace(start, references=references))
        if progress.designs is not (designs := self.designs):
            progress = replace(progress, designs=designs)
        self._latest = labels.copy(), progress
        return progress

    def _is_looking(self, progress: Progress) -> bool:
        is_done = len(self._taken(progress)) >= sum(map(len, progress.strata.values()))
        return bool(progress.has_label.sum() >= (1 if is_done else WORTH_A_LOOK))

    def _next(self, progress: Progress) -> SampleDesign:
        look = progress.next_look(self._is_looking(progress))
        return updated(self.template, look=look, labelled_before=int(progress.has_label.sum()))

    def _taken(self, progress: Progress) -> set[str]:
        return {*progress.labelled.items["id"][progress.has_label].tolist(), *self.drawn}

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
        sides = " and run `judgekit labels split` again" if has_split(self.dataset.items) else ""
        return f"{why} Add items{sides}, or tune the judge."

    def _round(self, progress: Progress, template: SampleDesign, taken: set[str]) -> SampleDesign:
        # With many small strata some would get no label, so the first criterion's are used.
        by_first: dict[str, list[str]] = {}
        for key, ids in sorted(progress.strata.items()):
            by_first.setdefault(key[0], []).extend(ids)
        strata = [Stratum(verdict=v, items=tuple(ids), drawn=()) for v, ids in by_first.items()]
        drawn = top_up(strata, taken, self._round_size(progress)[0] or 0, template.seed)
        sample = digest([each.drawn for each in drawn])[:8]
        return updated(template, id=sample, created=now(), strata=drawn, test=None)


def _decided(results: Sequence[CriterionResult]) -> GateDecision:
    """By the checks alone: more labels do not clear a blocker."""
    return decide(check for row in results for check in row.gate)


def drawable_items(dataset: Dataset, options: GateOptions) -> pd.DataFrame:
    """Those from which labels may be drawn."""
    items = _pool_for(dataset, options).items
    return items[~hard_cases(items)].reset_index(drop=True)


def _pool_for(dataset: Dataset, options: GateOptions) -> LabelledItems:
    named = [read_judge(judge) for judge in options.judges if not callable(judge)]
    labelled = read_pool(dataset, options.sampling, fitted_on(named, [dataset.rubric]))
    for finding in labelled.findings:
        if finding.code == QUESTION_CHANGED:  # no further label could earn a pass
            raise InputError(finding.message)
    if labelled.sampling == "by-label" or (labelled.weighs_by_verdict and len(labelled.rows)):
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
    template = SampleDesign.unbegun(
        dataset.name,
        options.seed,
        judge=runner.title,
        rubric=None if dataset.rubric_inferred else dataset.rubric,
        test=TestPart(goal=CERTIFY, random_part=runner.traits.live),
    )
    return Certifying(dataset, start, template, folder)
