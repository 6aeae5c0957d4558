"""Judging the dev items, and keeping count of what that takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.jobs.improve.fitting.dev_set import DevSet
from judgekit.judging.judges.protocol import Judged, JudgeRunner
from judgekit.judging.opinions import opinion_of, side_by_side, words_among
from judgekit.judging.scores import upright_scores
from judgekit.judging.session import Session
from judgekit.schema.errors import IncompleteError


@dataclass(frozen=True)
class Graded:
    """One judge on some labelled items."""

    runner: JudgeRunner
    judged: Judged
    comparisons: list[Comparison]


@dataclass(frozen=True)
class DevCalls:
    """Makes and counts the calls on dev. One without a reply ends the search, to keep it fair."""

    session: Session
    made: list[pd.DataFrame] = field(default_factory=list)
    """The calls of live judges."""

    def ask(self, runner: JudgeRunner, items: pd.DataFrame) -> Judged:
        judged = runner.grade(items, self.session)
        made = runner.live_calls(judged.made)
        self.made.append(made[made["status"] != "error"] if judged.stopped else made)
        if reason := runner.why_incomplete(judged):
            raise IncompleteError(reason)
        return judged

    def grade(self, runner: JudgeRunner, labelled: LabelledItems) -> Graded:
        """Numbers are kept as scores, whether or not the judge has a threshold."""
        judged = self.ask(replace(runner, gives_scores=True), labelled.take(labelled.to_judge))
        return Graded(runner, judged, labelled.compare(runner.title, judged.calls))


def dev_sets(graded: Sequence[Graded]) -> list[DevSet]:
    """For each criterion, these judges side by side."""
    sets = []
    tables = [upright_scores(one.judged.calls, one.runner.instrument.pass_mark) for one in graded]
    for comparisons in zip(*(each.comparisons for each in graded), strict=True):
        first = comparisons[0]
        criterion, ids, weights = first.criterion, first.items["id"], first.design.weights
        opinions = [
            opinion_of(calls, ids, criterion, words=words_among(calls, criterion))
            for calls in tables
        ]
        whole = DevSet(
            criterion,
            first.references.code,
            np.arange(len(ids)) if first.groups is None else first.groups,
            np.ones(len(ids)) if weights is None else weights,
            *side_by_side(opinions),
            np.column_stack([each.verdicts.code for each in comparisons]),
        )
        sets.append(whole[first.counted & (first.references.code < len(criterion.labels))])
    return sets
