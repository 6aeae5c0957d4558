"""Tuning the rubric on dev: worked examples, and guidelines from a rewriter.

Dev is parted again. What goes into a prompt comes from the `read` items, and candidates are held
against one another on the `choose` items.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.labels.holdout import draw_split
from judgekit.jobs.improve.cases import Case, read_cases, worked_examples
from judgekit.jobs.improve.dev import DevCalls, dev_sets
from judgekit.jobs.improve.fitting.cuts import recalibrate
from judgekit.jobs.improve.fitting.dev_set import DevSet
from judgekit.jobs.improve.result import Method, Trial
from judgekit.jobs.improve.rewriter import Rewriter, with_guidelines
from judgekit.jobs.improve.search import choose_judge
from judgekit.judging.judges.protocol import JudgeRunner
from judgekit.judging.judges.registry import under_rubric
from judgekit.judging.scores import awaiting_threshold
from judgekit.schema.base import updated
from judgekit.schema.calling import Preview
from judgekit.schema.rubric import Rubric
from judgekit.stats.bootstrap import Bools, Ints

ROUNDS = 3
CANDIDATES = 3
_READ_SHARE = 0.4
_FEWEST_TO_CHOOSE = 20
_NO_GAIN = "on dev it did not help by more than noise"

_Verdicts = list[tuple[DevSet, Ints]]
"""For each criterion, the `choose` items and a candidate's verdicts on them."""


@dataclass(frozen=True)
class PromptSearch:
    runner: JudgeRunner
    """The judge whose errors the rubric learns from."""
    dev: LabelledItems
    labels: pd.DataFrame
    dev_calls: DevCalls
    examples: bool
    rewriter: Rewriter | None

    def run(self) -> tuple[Rubric, list[Trial]]:
        rubric, trials = self.runner.instrument.rubric, []
        if len(self._choose.rows) < _FEWEST_TO_CHOOSE:
            reason = f"dev has too few labels to choose a prompt on: {_FEWEST_TO_CHOOSE} are needed"
            method: Method = "guidelines" if self.rewriter else "examples"
            return rubric, [Trial(method=method, kept=False, reason=reason)]
        best = self._verdicts(rubric)
        if self.rewriter:
            rubric, best, trial = self._rewrite(self.rewriter, rubric, best)
            trials.append(trial)
        if self.examples:
            reason = "the judge made no error on dev that is short and clear enough to be one"
            if added := worked_examples(self._cases(rubric)):
                candidate = updated(rubric, examples=(*rubric.examples, *added))
                kept = _gain(self._verdicts(candidate), best) > 0
                rubric, reason = (candidate, "") if kept else (rubric, _NO_GAIN)
            trials.append(Trial(method="examples", kept=not reason, reason=reason or None))
        return rubric, trials

    def previews(self, test: LabelledItems) -> Iterator[Preview | None]:
        """The most that the search adds: each candidate on `choose`, and its winner on the rest."""
        if len(self._choose.rows) < _FEWEST_TO_CHOOSE:
            return
        rubric, session = self.runner.instrument.rubric, self.dev_calls.session
        rounds = ROUNDS * bool(self.rewriter)
        choose, read = (side.take(side.to_judge) for side in (self._choose, self._read))
        work = [
            (choose, rounds * CANDIDATES + self.examples),
            (read, rounds + self.examples),
            (test.take(test.to_judge), 1),
        ]
        # A stand-in of the greatest length, which no cached reply answers.
        texts = read_cases(self._read, None, self.labels, rubric)
        longest = with_guidelines(rubric, (["A guideline. " * 90] if self.rewriter else []))
        longest = updated(
            longest, examples=(*rubric.examples, *worked_examples(texts) * self.examples)
        )
        for items, times in work:
            preview = under_rubric(self.runner, longest).preview(items, session)
            yield from [preview and updated(preview, judge=f"{preview.judge}, new prompts")] * times
        if self.rewriter:
            yield from [self.rewriter.preview(rubric, texts, session)] * rounds * CANDIDATES

    def _rewrite(
        self, rewriter: Rewriter, rubric: Rubric, best: _Verdicts
    ) -> tuple[Rubric, _Verdicts, Trial]:
        """Each round starts from the best guidelines so far. One without a gain is the last."""
        guidelines: list[str] = []
        faults, scored = [], False
        for round_ in range(ROUNDS):
            cases = self._cases(with_guidelines(rubric, guidelines))
            if not any(case.is_error for case in cases):
                faults.append("the judge made no error on the dev items that it may read")
                break
            found: list[tuple[list[str], _Verdicts]] = []
            for draw in range(round_ * CANDIDATES, (round_ + 1) * CANDIDATES):
                proposed = rewriter.propose(rubric, guidelines, cases, draw, self.dev_calls)
                if isinstance(proposed, str):
                    faults.append(proposed)
                elif proposed != guidelines and all(proposed != each for each, _ in found):
                    found.append((proposed, self._verdicts(with_guidelines(rubric, proposed))))
            scored |= bool(found)
            winner = max(found, key=lambda each: _gain(each[1], best), default=None)
            if winner is None or _gain(winner[1], best) <= 0:
                break
            guidelines, best = winner
        reason = None if guidelines else _NO_GAIN if scored else "; ".join(dict.fromkeys(faults))
        trial = Trial(method="guidelines", kept=bool(guidelines), reason=reason)
        return with_guidelines(rubric, guidelines), best, trial

    def _verdicts(self, rubric: Rubric) -> _Verdicts:
        """A rubric's verdicts after recalibration, so that it gets no credit for a free cut."""
        graded = self.dev_calls.grade(under_rubric(self.runner, rubric), self._choose)
        waiting = awaiting_threshold(graded.judged.calls)
        return [
            (dev, dev.under(recalibrate(dev, 0, dev.criterion.name in waiting)))
            for dev in dev_sets([graded])
            if len(dev.reference)
        ]

    def _cases(self, rubric: Rubric) -> list[Case]:
        """The cases to learn from, with the errors that are left after recalibration."""
        graded = self.dev_calls.grade(under_rubric(self.runner, rubric), self._read)
        if (fitted := choose_judge([graded]).runner) is not graded.runner:
            graded = self.dev_calls.grade(fitted, self._read)
        return read_cases(self._read, graded.comparisons, self.labels, rubric)

    @cached_property
    def _is_read(self) -> Bools:
        dev, seed = self.dev, self.dev_calls.session.options.seed
        ids, none = dev.items[["id"]], np.zeros(len(dev.items), np.bool_)
        sides = draw_split(ids, dev.grouping, dev.to_judge, _READ_SHARE, seed + 1, none)
        return (sides == "dev").to_numpy(np.bool_)

    @cached_property
    def _read(self) -> LabelledItems:
        return self.dev.labelled_within(self._is_read)

    @cached_property
    def _choose(self) -> LabelledItems:
        return self.dev.labelled_within(~self._is_read)


def _gain(candidate: _Verdicts, best: _Verdicts) -> float:
    """The gain over all criteria, less its standard error."""
    pairs = zip(candidate, best, strict=True)
    gains, errors = (
        np.array([dev.gain(new, old) for (dev, new), (_, old) in pairs]).reshape(-1, 2).T
    )
    return float(gains.sum() - np.sqrt((errors**2).sum()))
