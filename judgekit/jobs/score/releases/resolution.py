"""The smallest drop that a suite can rule out, and what would make it smaller."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from judgekit.jobs.score.correction.corrected_score import MEASURES
from judgekit.jobs.score.releases.fixed_suite import Runs, lean_change
from judgekit.jobs.score.releases.result import Forecast, Help
from judgekit.jobs.score.releases.sides import Sides
from judgekit.schema.rubric import Criterion
from judgekit.stats.bootstrap import TAIL, Measured

ASSUMED_FLIPS = 0.08
"""The share of verdicts that change between two runs of an ordinarily noisy system."""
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


def forecast(
    criterion: Criterion,
    max_drop: float,
    *,
    prompts: int,
    runs: int,
    unanswered: float,
    old: Sides | None,
    is_fixed: bool,
) -> Forecast:
    """Before the new outputs are judged. `old` is the old release against itself, if it is judged.

    A share of the items will be `unanswered` on each side.
    """
    lowest, highest = criterion.ends
    span, size = highest - lowest, prompts * runs
    variance = None if old is None else _variance_between_runs(old)
    step = span if criterion.values is None else max(span / 4, min(span, 1))
    flips = ASSUMED_FLIPS if variance is None else min(2 * variance / step**2, 1)
    is_copied = old is not None and bool(Runs.of(old).copied.mean() > 0.5)
    # Gaps add to the noise too, since each counts at an end of the scale.
    cells = pd.DataFrame(
        {
            "value": [-step, step, -span, 0],
            "weight": 1,
            "shape": [flips / 2, flips / 2, unanswered, max(1 - flips - unanswered, 0)],
        }
    )
    cells["shape"] *= (prompts if is_copied else size) / cells["shape"].sum()
    unseen = 1 if is_fixed or is_copied else runs
    from_noise = noise_margin(lean_change(cells, 0.0, size, span, unseen), TAIL)
    from_gaps = unanswered * span
    return Forecast(
        criterion=criterion.name,
        measure=MEASURES[criterion.kind],
        max_drop=max_drop,
        smallest_drop=min(from_gaps + from_noise, span),
        from_gaps=from_gaps,
        help="gap labels"
        if gaps_matter(from_gaps, from_noise, max_drop)
        else help_for_noise(runs, is_fixed, flips > 0 and not is_copied),
        prompts=prompts,
        runs=runs,
        assumed_flips=ASSUMED_FLIPS if variance is None else None,
    )


def _variance_between_runs(old: Sides) -> float | None:
    """`None` where no prompt has several runs that are not copies."""
    criterion = old.old.criterion
    own = ~Runs.of(old).copied
    variances = [
        pd.Series(old.old.by_judge(category).values[own]).groupby(old.questions[own]).var().mean()
        for category in (criterion.labels if criterion.values is None else (None,))
    ]
    return None if np.isnan(variances).any() else float(max(variances))
