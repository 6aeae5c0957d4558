"""The change in a score from one release to the next, held against the drop that is allowed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from judgekit.calibration.gate.decision import decide_threshold
from judgekit.calibration.outcome_codes import status_code
from judgekit.jobs.score.correction.corrected_score import MEASURES, plain_mean
from judgekit.jobs.score.correction.poststratification import Sample, mean_difference, post_stratify
from judgekit.jobs.score.correction.scored_items import ScoredItems
from judgekit.jobs.score.releases.result import Basis, Change
from judgekit.jobs.score.releases.sides import Sides
from judgekit.schema.assessment import LabelsNeeded
from judgekit.schema.base import updated
from judgekit.schema.estimate import Estimate
from judgekit.stats.bootstrap import TAIL, Bools, Floats, Measured
from judgekit.stats.multiplicity import beyond_noise
from judgekit.stats.sample_size import chance_to_clear

_MOST_PLANNED = 1_000_000
_GAPS = "the items that are missing or have no verdict could hide a larger drop"


@dataclass(frozen=True)
class _Difference:
    before: Estimate | None
    after: Estimate | None
    seen: Measured
    """On the items that have a value."""
    worst: Measured | None
    """With the worst put in for the others. A pass needs this too."""

    def weakest(self, tail: float) -> Measured:
        return min(self.seen, self.worst or self.seen, key=lambda each: each.bounds(tail)[0])

    @property
    def measured(self) -> Measured:
        def quantiles(tail: float) -> tuple[float, float]:
            return self.weakest(tail).bounds(tail)[0], self.seen.bounds(tail)[1]

        return replace(self.seen, quantiles=quantiles)


def measure_changes(
    sides: Sides,
    category: str | None = None,
    max_drop: float | None = None,
    checks: int = 1,
    label_alpha: float = TAIL,
) -> Iterator[Change]:
    """The corrected change, which then decides, where both sides have labels; and the raw one.

    Any of so many `checks` can fail the gate, so they share the error of failing.
    """
    corrected = _corrected(sides, category)
    if corrected:
        change = _describe(sides, category, "corrected", corrected, checks)
        yield _decide(change, corrected, sides, max_drop, label_alpha, checks)
    raw = _raw(sides, category)
    change = updated(_describe(sides, category, "raw", raw, checks), decides=not corrected)
    yield _decide(change, raw, sides, max_drop, TAIL, checks)


def raw_change(sides: Sides, category: str | None, comparisons: int) -> Change:
    """The change on the items that have a verdict. It assumes nothing of the others."""
    found = _raw(sides, category)
    return _describe(sides, category, "raw", found and replace(found, worst=None), comparisons)


def item_changes(sides: Sides, category: str | None = None) -> Floats:
    """For each pair, the new verdict's worth less the old one's. NaN where one has no label."""
    old, new = (replace(side, extra=None).by_judge(category) for side in (sides.old, sides.new))
    return new.values - old.values


def _raw(sides: Sides, category: str | None) -> _Difference | None:
    sides = sides.within(sides.old.sampled, sides.new.sampled)
    old, new = sides.old.by_judge(category), sides.new.by_judge(category)
    known = (old.valued & new.valued,) * 2 if sides.paired else (old.valued, new.valued)
    if not (known[0].any() and known[1].any()):
        return None
    before, after = old[known[0]], new[known[1]]
    asked = ~_failed(sides.old) & ~_failed(sides.new) if sides.paired else None
    seen = mean_difference(after, before)
    return _Difference(plain_mean(before), plain_mean(after), seen, _worst_case(old, new, asked))


def _failed(scored: ScoredItems) -> Bools:
    failed: Bools = scored.verdict == status_code("error", scored.criterion)
    return failed


def _corrected(sides: Sides, category: str | None) -> _Difference | None:
    """Raters score what the judge did not. Missing items are a stratum of their own."""
    missing = sides.missing
    there = sides.within(~missing, ~missing) if sides.paired else sides
    if not all(side.rated.any() and side.sampled.any() for side in (there.old, there.new)):
        return None
    before, after = there.old.by_raters(category), there.new.by_raters(category)
    new = sides.new.by_raters(category)
    new = replace(
        new,
        strata=np.where(missing, new.strata.max() + 1, new.strata),
        labelled=new.labelled | missing,
        values=np.where(missing, np.nan, new.values),
    )
    worst = _worst_case(sides.old.by_raters(category), new, ~missing if sides.paired else None)
    old_score, new_score = (post_stratify(sample).estimate() for sample in (before, after))
    return _Difference(old_score, new_score, mean_difference(after, before), worst)


def _worst_case(old: Sample, new: Sample, asked: Bools | None) -> Measured | None:
    """The change if every item without a value was at its best before, and is at its worst now.

    A pair that was `asked` on both sides and has a value on neither counts as unchanged: that is
    an input which cannot be judged. `None` where no value is lacking.
    """
    old_gaps, new_gaps = (side.labelled & ~side.valued for side in (old, new))
    if not (old_gaps.any() or new_gaps.any()):
        return None
    unchanged = False if asked is None else asked & old_gaps & new_gaps
    best = np.where(unchanged, old.lowest, old.highest)
    return mean_difference(
        replace(new, values=np.where(new_gaps, new.lowest, new.values)),
        replace(old, values=np.where(old_gaps, best, old.values)),
    )


def _describe(
    sides: Sides, category: str | None, basis: Basis, found: _Difference | None, comparisons: int
) -> Change:
    criterion = sides.new.criterion
    moves = item_changes(sides, category) if sides.paired else np.zeros(0)
    return Change(
        criterion=criterion.name,
        category=category,
        measure=MEASURES[criterion.kind],
        basis=basis,
        before=found.before if found else None,
        after=found.after if found else None,
        difference=found.measured.estimate() if found else None,
        established=bool(found and beyond_noise(found.measured, comparisons)),
        reason=None if found else "the judge gave a label to no item that can be compared",
        paired=sides.paired,
        missing=int(sides.missing.sum()),
        added=sides.added,
        unanswered_before=int((~sides.old.answered).sum()),
        unanswered_after=int((~sides.new.answered & ~sides.missing).sum()),
        worse=int((moves < 0).sum()),
        better=int((moves > 0).sum()),
    )


def _decide(
    change: Change,
    found: _Difference | None,
    sides: Sides,
    max_drop: float | None,
    alpha: float,
    checks: int,
) -> Change:
    if max_drop is None:
        return change
    if found is None:
        return updated(change, max_drop=max_drop, decision="inconclusive")
    decision = decide_threshold(found.measured, "min", -max_drop, alpha, alpha / checks)
    change = updated(change, max_drop=max_drop, decision=decision)
    if decision != "inconclusive":
        return change
    weakest = found.weakest(alpha)
    if weakest.value <= -max_drop < found.seen.value:
        return updated(change, reason=_GAPS)
    lowest, highest = sides.new.criterion.ends
    limits = lowest - highest, highest - lowest
    more = np.unique(np.geomspace(1, _MOST_PLANNED, 400).round())
    growth = 1 + more / found.seen.n
    decided = chance_to_clear(weakest, limits, -max_drop, True, alpha, growth)
    decided += chance_to_clear(found.seen, limits, -max_drop, False, alpha / checks, growth)
    even_chance, likely = (
        int(more[decided >= chance][0]) if decided.max() >= chance else None
        for chance in (0.5, 0.8)
    )
    return updated(change, needed=LabelsNeeded(even_chance=even_chance, likely=likely))
