"""Whether a betting test decides a judge's gate, and at which share of the error rate.

The looks at a gate spend 2.5%, then half of that, and so on. A whole test is one of those looks,
however often it is replayed. Where it cannot go on, the usual intervals take the next.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.gate.replay import Replay
from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.labels.draws import DrawLog
from judgekit.calibration.labels.sampling import among
from judgekit.calibration.outcome_codes import ABSENT, hard_cases, outcomes, places
from judgekit.schema.findings import Finding
from judgekit.schema.ledger import Attempt
from judgekit.schema.phrases import count
from judgekit.stats.bootstrap import Bools

CERTIFY = "certify"
_USUAL = "the usual intervals decide, and each further look at them makes the gate stricter."


@dataclass(frozen=True)
class Method:
    """What decides one judge's gate."""

    look: int
    """The one at which the usual intervals are held."""
    replays: Mapping[str, Replay] = field(default_factory=dict)
    """By criterion, where the test applies."""
    log: DrawLog | None = None
    test_look: int = 1
    is_handed_over: bool = False
    """What the test has left open, the usual intervals decide."""
    may_begin: bool = False
    """Whether a new test is a way to go on."""
    findings: tuple[Finding, ...] = ()

    def test_alpha(self, alpha: float) -> float:
        """From that of the usual intervals."""
        return alpha * 2.0 ** (self.look - self.test_look)


@dataclass(frozen=True)
class Looks:
    """What a judge has had of the error rate so far."""

    labelled: LabelledItems
    judge: str
    own: Sequence[Attempt] = ()
    same: Sequence[Attempt] = ()
    """Those of its `own` attempts that were on just these labelled items: the same look."""

    @property
    def log(self) -> DrawLog | None:
        """The latest test that followed a judge of this name, or verdicts that had no name."""
        tests = reversed(self.labelled.tests)
        return next((each for each in tests if each.last.judge in (self.judge, "judge")), None)

    @property
    def usual(self) -> int:
        """The look, where the usual intervals decide."""
        after_test = self.test_look(log) + 1 if (log := self.log) and self._was_seen(log) else 1
        return max(self._next(self.own), self.labelled.look, after_test)

    def method(self, comparisons: Sequence[Comparison]) -> Method:
        if (log := self.log) is None:
            return Method(self.usual, may_begin=True)
        tested = [each for each in comparisons if each.criterion.name in log.part.criteria]
        if why := why_unfit(log, tested):
            note = Finding.note("test_unused", f"{why}, so {_USUAL}")
            return Method(self.usual, may_begin=True, findings=(note,))
        why = _why_over(log, self.labelled)
        notes = (Finding.note("test_handed_over", f"{why}, so {_USUAL}"),) if why else ()
        # A test that nobody saw has spent nothing, and leaves its whole share to the intervals.
        if why and not self._was_seen(log):
            return Method(self.usual, may_begin=True, findings=notes)
        replays = {each.criterion.name: Replay.of(log, each) for each in tested}
        look = self.test_look(log)
        if why:
            return Method(self.usual, replays, log, look, True, True, notes)
        if blank := {id_ for each in replays.values() for id_ in each.blank}:
            message = (
                f"No label on {count(len(blank), 'drawn item')}. Those may be the judge's "
                "mistakes, so the intervals of kappa, agreement and the error rates are wider."
            )
            notes = (Finding.warning("draws_left_blank", message, items=len(blank)),)
        # No other check could let the judge pass while the test was open.
        at_stop = max(look, self._next([each for each in self.own if not each.open_test]))
        return Method(at_stop, replays, log, look, findings=notes)

    def _next(self, attempts: Sequence[Attempt]) -> int:
        same = (each.look for each in attempts if each in self.same)
        return next(same, 1 + max((each.look for each in attempts), default=0))

    def test_look(self, log: DrawLog) -> int:
        """Attempts on draws that are gone count as earlier looks."""
        ids = {each.id for each in log.designs}
        others = (each.look for each in self.own if each.test not in ids)
        return max(log.last.look or 1, 1 + max(others, default=0))

    def _was_seen(self, log: DrawLog) -> bool:
        """The page looks after each label."""
        replayed = {each.test for each in self.own}
        return any(each.id in replayed or not each.sheet for each in log.designs)


def why_unfit(log: DrawLog, comparisons: Sequence[Comparison]) -> str | None:
    """Why the draws are no test of these verdicts on these items, if they are not."""
    if not comparisons:
        return "The labels were drawn for other criteria"
    items = comparisons[0].items
    if gone := len(log.drawn) - int((among(items, [*log.drawn]) & ~hard_cases(items)).sum()):
        return f"The test drew {count(gone, 'item')} since removed, or kept apart as dev or hard"
    differs = np.zeros(len(items), dtype=np.bool_)
    for pool in {tuple((s.verdicts, s.items) for s in each.strata) for each in log.designs}:
        keys = np.array([key for key, _ in pool], dtype=object)
        place = places(items["id"], [id_ for _, ids in pool for id_ in ids])
        stratum = np.repeat(np.arange(len(pool)), [len(ids) for _, ids in pool])[place]
        for each in comparisons:
            stored = pd.Series(keys[:, log.part.criteria.index(each.criterion.name)])
            codes = places(stored, outcomes(each.criterion))
            if (codes == ABSENT).any():
                return "The labels were drawn on another scale"
            differs |= (place != ABSENT) & each.judged & (codes[stratum] != each.verdicts.code)
    if differs.any():
        return f"The draw followed other verdicts on {count(differs.sum(), 'item')}"
    return None


def labelled_outside(log: DrawLog, labelled: LabelledItems) -> int:
    """How many items have labels that the test did not draw."""
    return int((has_label(labelled) & ~among(labelled.items, [*log.drawn])).sum())


def has_label(labelled: LabelledItems) -> Bools:
    """On any criterion. Hard cases do not count."""
    found = [(each.code != ABSENT) | each.set_aside for each in labelled.references.values()]
    rows: Bools = np.any(found, axis=0) & ~hard_cases(labelled.items)
    return rows


def _why_over(log: DrawLog, labelled: LabelledItems) -> str | None:
    added = labelled_outside(log, labelled) - log.part.outside
    is_whole = (has_label(labelled) | ~among(labelled.items, [*log.drawn][-1:])).all()
    if log.part.ran_out and (is_whole or added > 0):
        return "The test has drawn every item of one verdict"
    return f"{count(added, 'item')} got labels outside the test" if added > 0 else None
