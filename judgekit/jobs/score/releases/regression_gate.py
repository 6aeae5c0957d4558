"""The change in a score from one release to the next, held against the drop that is allowed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from judgekit.calibration.gate.decision import decide_threshold
from judgekit.jobs.score.correction.corrected_score import measure_of, plain_mean
from judgekit.jobs.score.correction.poststratification import Sample, mean_difference, post_stratify
from judgekit.jobs.score.correction.scored_items import ScoredItems
from judgekit.jobs.score.releases.fixed_suite import SuiteRuns
from judgekit.jobs.score.releases.resolution import (
    gaps_matter,
    help_for_noise,
    noise_margin,
    usual_runs,
)
from judgekit.jobs.score.releases.result import Basis, Change, Help, Resolution
from judgekit.jobs.score.releases.sides import Sides
from judgekit.schema.assessment import LabelsNeeded
from judgekit.schema.base import updated
from judgekit.schema.estimate import Estimate
from judgekit.stats.bootstrap import TAIL, Bools, Floats, Measured
from judgekit.stats.multiplicity import beyond_noise
from judgekit.stats.sample_size import chance_to_clear

_MOST_PLANNED = 1_000_000
# In a suite of a few items noise hides nearly anything, which is no excuse for losing many.
_MOST_HIDDEN = 0.2
_GAPS = "the items that are missing or have no verdict could hide a larger drop"


@dataclass(frozen=True)
class _Difference:
    """Of upright scores, on which higher is better."""

    before: Estimate | None
    after: Estimate | None
    seen: Measured
    """On the items that have a value."""
    worst: Measured | None
    """With the worst put in for the others. A pass needs this too."""
    runs: SuiteRuns | None = None
    """Where the intervals are those of a fixed suite."""

    @property
    def hidden(self) -> float:
        """How much lower the change could be for the items without a value."""
        return max(self.seen.value - self.worst.value, 0.0) if self.worst else 0.0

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
    fixed_suite: bool = False,
) -> Iterator[Change]:
    """The corrected change, which then decides, where both sides have labels; and the raw one.

    Any of so many `checks` can fail the gate, so they share the error of failing.
    """
    corrected = _corrected(sides, category)
    if corrected:
        change = _describe(sides, category, "corrected", corrected, checks)
        yield _decide(change, corrected, sides, max_drop, label_alpha, checks)
    raw = _raw(sides, category, fixed_suite)
    change = updated(_describe(sides, category, "raw", raw, checks), decides=not corrected)
    yield _decide(change, raw, sides, max_drop, TAIL, checks)


def raw_change(sides: Sides, category: str | None, comparisons: int) -> Change:
    """The change on the items that have a verdict. It assumes nothing of the others."""
    found = _raw(sides, category)
    return _describe(sides, category, "raw", found and replace(found, worst=None), comparisons)


def item_changes(sides: Sides, category: str | None = None) -> Floats:
    """For each pair, how much better the new verdict is. NaN where one has no label."""
    old, new = (replace(side, extra=None).by_judge(category) for side in (sides.old, sides.new))
    return sides.new.criterion.sign * (new.values - old.values)


def _raw(sides: Sides, category: str | None, fixed_suite: bool = False) -> _Difference | None:
    sides = sides.within(sides.old.sampled, sides.new.sampled)
    old, new = _filled(sides.old, category), _filled(sides.new, category)
    new = replace(new, values=np.where(sides.missing, np.nan, new.values))
    known = (old.valued & new.valued,) * 2 if sides.paired else (old.valued, new.valued)
    if not (known[0].any() and known[1].any()):
        return None
    before, after = old[known[0]], new[known[1]]
    worst = _worst_case(old, new, sides)
    means = plain_mean(before), plain_mean(after)
    if not (fixed_suite and sides.paired):
        return _Difference(
            *means, mean_difference(after, before), worst and mean_difference(*worst)
        )
    runs, span = SuiteRuns.of(sides), new.highest - new.lowest
    seen = runs[known[0]].difference(after.values, before.values, span)
    return _Difference(
        *means, seen, worst and runs.difference(worst[0].values, worst[1].values, span), runs
    )


def _filled(scored: ScoredItems, category: str | None) -> Sample:
    """The verdicts' worth, with a person's label wherever the judge gave none."""
    verdict = np.where(~scored.answered & scored.rated, scored.reference, scored.verdict)
    return scored.upright(replace(scored, verdict=verdict).by_judge(category))


def _rated(scored: ScoredItems, category: str | None) -> Sample:
    return scored.upright(scored.by_raters(category))


def _corrected(sides: Sides, category: str | None) -> _Difference | None:
    """Raters score what the judge did not. Missing items are a stratum of their own."""
    missing, there = sides.missing, sides.present
    if not (all(there.has_samples) and there.old.sampled.any() and there.new.sampled.any()):
        return None
    before, after = _rated(there.old, category), _rated(there.new, category)
    new = _rated(sides.new, category)
    new = replace(
        new,
        strata=np.where(missing, new.strata.max() + 1, new.strata),
        labelled=new.labelled | missing,
        values=np.where(missing, np.nan, new.values),
    )
    worst = _worst_case(_rated(sides.old, category), new, sides)
    old_score, new_score = (post_stratify(sample).estimate() for sample in (before, after))
    seen = mean_difference(after, before)
    return _Difference(old_score, new_score, seen, worst and mean_difference(*worst))


def _worst_case(old: Sample, new: Sample, sides: Sides) -> tuple[Sample, Sample] | None:
    """New and old, if every item without a value is at its worst now, and was at its best before.

    Only an output that is the same text as its partner counts as unchanged. `None` where no value
    is lacking, or no end is known to be the worst.
    """
    old_gaps, new_gaps = (side.labelled & ~side.valued for side in (old, new))
    if not (old_gaps.any() or new_gaps.any()) or sides.new.criterion.better == "unknown":
        return None
    then, now = np.full(len(old_gaps), old.highest), np.full(len(new_gaps), new.lowest)
    if sides.paired:
        now = np.where(sides.identical & old.valued, old.values, now)
        then = np.where(sides.identical & new.labelled, np.where(new_gaps, now, new.values), then)
    return (
        replace(new, values=np.where(new_gaps, now, new.values)),
        replace(old, values=np.where(old_gaps, then, old.values)),
    )


def _describe(
    sides: Sides, category: str | None, basis: Basis, found: _Difference | None, comparisons: int
) -> Change:
    criterion = sides.new.criterion
    has_moves = sides.paired and criterion.better != "unknown"
    moves = item_changes(sides, category) if has_moves else np.zeros(0)
    runs = found.runs if found else None
    gaps = _gaps(sides)
    return Change(
        criterion=criterion.name,
        category=category,
        **measure_of(criterion),
        basis=basis,
        claim="these items" if runs else "items like these",
        before=criterion.natural(found.before) if found and found.before else None,
        after=criterion.natural(found.after) if found and found.after else None,
        difference=criterion.natural(found.measured.estimate(), is_change=True) if found else None,
        established=bool(found and beyond_noise(found.measured, comparisons)),
        reason=None if found else "the judge gave a label to no item that can be compared",
        paired=sides.paired,
        prompts=len(np.unique(sides.questions)),
        missing=int(sides.missing.sum()),
        added=sides.added,
        unanswered_before=int((gaps[0] & ~sides.old.rated).sum()),
        unanswered_after=int((gaps[1] & ~sides.new.rated).sum()),
        filled=int((gaps[0] & sides.old.rated).sum() + (gaps[1] & sides.new.rated).sum()),
        single_runs=runs.count_prompts(runs.single) if runs else 0,
        copied_runs=runs.count_prompts(runs.copied) if runs else 0,
        worse=int((moves < 0).sum()),
        better=int((moves > 0).sum()),
    )


def _gaps(sides: Sides) -> tuple[Bools, Bools]:
    """Old and new: the items without a verdict, each once."""
    return (
        ~sides.old.answered & ~sides.reused[0],
        ~sides.new.answered & ~sides.reused[1] & ~sides.missing,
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
    resolution = _resolution(change, found, sides, max_drop, alpha)
    change = updated(change, max_drop=max_drop, decision=decision, resolution=resolution)
    if decision != "inconclusive":
        return change
    lowest, highest = sides.new.criterion.ends
    noise = found.seen.value - found.seen.bounds(alpha)[0]
    only_noise = found.hidden <= min(noise, _MOST_HIDDEN * (highest - lowest))
    change = updated(change, only_noise=only_noise)
    weakest = found.weakest(alpha)
    if weakest.value <= -max_drop < found.seen.value or 0 < max_drop <= found.hidden:
        return updated(change, reason=_GAPS)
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


def _resolution(
    change: Change, found: _Difference, sides: Sides, max_drop: float, alpha: float
) -> Resolution:
    lowest, highest = sides.new.criterion.ends
    from_noise, runs = noise_margin(found.weakest(alpha), alpha), usual_runs(sides)
    # Labels cannot help an item on which the raters gave up too.
    pairs = zip(_gaps(sides), (sides.old, sides.new), strict=True)
    to_label = sum(int((gaps & ~side.labelled).sum()) for gaps, side in pairs)
    passes_without = found.seen.bounds(alpha)[0] >= -max_drop
    most: Help
    if (change.missing or to_label) and (
        passes_without or gaps_matter(found.hidden, from_noise, max_drop)
    ):
        most = "missing items" if change.missing >= to_label else "gap labels"
    elif change.basis == "corrected":
        most = "labels"
    else:
        varies = sides.paired and change.worse > 0 and change.better > 0
        if varies and runs > 1:
            varies = bool((found.runs or SuiteRuns.of(sides)).copied.mean() <= 0.5)
        most = help_for_noise(runs, found.runs is not None, varies)
    return Resolution(
        smallest_drop=min(found.hidden + from_noise, highest - lowest),
        from_gaps=min(found.hidden, highest - lowest),
        help=most,
        runs=runs,
    )
