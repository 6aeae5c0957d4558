"""The smallest drop that a suite can rule out, and what would make it smaller."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from judgekit.jobs.score.correction.corrected_score import MEASURES
from judgekit.jobs.score.releases.fixed_suite import SuiteRuns, lean_change
from judgekit.jobs.score.releases.result import Forecast, Help
from judgekit.jobs.score.releases.sides import Sides
from judgekit.stats.bootstrap import TAIL, Bools, Measured

ASSUMED_FLIPS = 0.08
"""The share of verdicts that change between two runs of an ordinarily noisy system."""
_USUAL_LEVEL = 0.8
_UNPAIRED_FLIPS = 2 * _USUAL_LEVEL * (1 - _USUAL_LEVEL)
_MISSED = 0.2


def noise_margin(change: Measured, alpha: float) -> float:
    """The drop that must be allowed for noise alone, if an equal release is to pass mostly."""
    far, near = change.bounds(alpha)[0], change.bounds(_MISSED)[0]
    spread = (near - far) / (ndtri(_MISSED) - ndtri(alpha))
    return float(change.value - far - ndtri(_MISSED) * spread)


def gaps_matter(from_gaps: float, from_noise: float, max_drop: float) -> bool:
    """Whether they take up half of the allowed drop, or more than four times the data would win."""
    return 0 < max_drop <= 2 * from_gaps or from_gaps >= from_noise / 2


def help_for_noise(runs: int, is_fixed: bool, varies: bool) -> Help:
    """More runs help only a system whose verdicts vary from one run to the next."""
    if not varies:
        return "prompts"
    return "fixed suite" if runs > 1 and not is_fixed else "runs"


def usual_runs(sides: Sides) -> int:
    """How often most prompts were run, on the side that has fewer runs."""
    prompt = pd.factorize(sides.questions)[0]
    reused = sides.reused if sides.paired else sides.reused[1:]
    return max(min(int(np.median(np.bincount(prompt, ~each))) for each in reused), 1)


def forecast(sides: Sides, max_drop: float, is_fixed: bool, certified_gaps: float) -> Forecast:
    """Before the new outputs are judged. A side that awaits its verdicts has none at all.

    `certified_gaps` is the share of items that the judge left unanswered when it was certified.
    """
    criterion, runs = sides.new.criterion, usual_runs(sides)
    lowest, highest = criterion.ends
    span, prompts = highest - lowest, len(np.unique(sides.questions))
    copied = SuiteRuns.of(sides).copied if sides.paired else np.zeros(len(sides.new), dtype=bool)
    is_copied = bool(copied.mean() > 0.5)
    variance = _variance_between_runs(sides, copied) if sides.paired else None
    step = span if criterion.values is None else max(span / 4, min(span, 1))
    assumed = ASSUMED_FLIPS if sides.paired else _UNPAIRED_FLIPS
    flips = assumed if variance is None else min(2 * variance / step**2, 1)
    unanswered, missing = _expected_gaps(sides, certified_gaps)

    # Gaps add to the noise too, since each counts at an end of the scale.
    gaps = unanswered + missing
    shares = np.array([flips / 2, flips / 2, gaps, max(1 - flips - gaps, 0)])
    size = prompts if is_copied else prompts * runs
    shapes = size * shares / shares.sum()
    cells = np.column_stack([[-step, step, -span, 0], np.ones(len(shapes)), shapes])
    unseen = 1 if is_fixed or is_copied else runs
    from_noise = noise_margin(lean_change(cells, 0.0, size, span, unseen), TAIL)
    most = help_for_noise(runs, is_fixed, sides.paired and flips > 0 and not is_copied)
    if gaps_matter(gaps * span, from_noise, max_drop):
        most = "missing items" if missing > unanswered else "gap labels"
    return Forecast(
        criterion=criterion.name,
        measure=MEASURES[criterion.kind],
        max_drop=max_drop,
        smallest_drop=min(gaps * span + from_noise, span),
        from_gaps=gaps * span,
        help=most,
        prompts=prompts,
        runs=runs,
        assumed_flips=assumed if variance is None else None,
    )


def _expected_gaps(sides: Sides, certified: float) -> tuple[float, float]:
    """The share of the scale that unanswered items would hide, and that missing ones would."""
    old, new = sides.old, sides.new[~sides.missing]
    before = after = certified
    level = _USUAL_LEVEL
    if old.answered.any():
        before, after = (~old.answered & ~old.rated).mean(), (~old.answered).mean()
        if old.criterion.values:
            scores = old.upright(old.by_judge())
            level = (np.nanmean(scores.values) - scores.lowest) / (scores.highest - scores.lowest)
    if new.answered.any():
        after = (~new.answered & ~new.rated).mean()
    differing = np.mean(~sides.identical)
    hidden = differing * (level * after + (1 - level) * before)
    return float(hidden), float(level * sides.missing.mean())


def _variance_between_runs(sides: Sides, copied: Bools) -> float | None:
    """In the old release. `None` where no prompt has several judged runs that are not copies."""
    criterion, own = sides.old.criterion, ~copied & ~sides.reused[0]
    variances = [
        pd.Series(sides.old.by_judge(name).values[own]).groupby(sides.questions[own]).var().mean()
        for name in (criterion.labels if criterion.values is None else (None,))
    ]
    return None if np.isnan(variances).any() else float(max(variances))
