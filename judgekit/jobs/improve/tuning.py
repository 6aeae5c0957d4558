"""What a fit does to a judge's scores, in terms that a user can check."""

from collections.abc import Sequence

import numpy as np

from judgekit.calibration.diagnostics.flagging import MOST_POINTS
from judgekit.jobs.improve.dev import Graded
from judgekit.jobs.improve.fitting.dev_set import DevSet
from judgekit.jobs.improve.result import Tuning
from judgekit.schema.judge import Fit
from judgekit.schema.pass_mark import is_ceiling
from judgekit.stats.ensemble import combine_members


def describe_fit(dev: DevSet, fit: Fit, graded: Sequence[Graded]) -> Tuning:
    heard = sorted(np.flatnonzero(fit.weights).tolist(), key=lambda place: -fit.weights[place])
    weights = {graded[place].runner.title: fit.weights[place] for place in heard}
    if not fit.cuts:
        return Tuning(weights=weights)
    labels, points = dev.criterion.labels, np.array(dev.criterion.values)
    scores, instrument = dev.scores[:, heard], graded[heard[0]].runner.instrument
    scores, is_alone = scores[~np.isnan(scores)], len(heard) == 1

    def verdicts(given: np.ndarray) -> list[str]:
        """Where every judge gives these scores."""
        alike = np.repeat(given[:, None], dev.judges, axis=1)
        return [labels[code] for code in combine_members(alike, alike, fit, dev.criterion)[0]]

    is_whole = is_alone and instrument.repeats == 1 and bool(np.isin(scores, points).all())
    remap = dict(zip(labels, verdicts(points), strict=True)) if is_whole else {}
    reached = set(labels)  # by a judge whose numbers run beyond the scale
    if is_whole and len(points) <= MOST_POINTS:
        reached = set(remap.values())
    elif points.min() <= scores.min() and scores.max() <= points.max():
        reached = set(verdicts(np.linspace(points.min(), points.max(), 100 * len(points))))
    cuts = own_cuts(fit, heard[0]) if is_alone else {}
    low_passes = dev.criterion.kind == "binary" and is_ceiling(instrument.pass_mark)
    return Tuning(
        weights=weights,
        cuts={label: round(1 - cut, 10) for label, cut in cuts.items()} if low_passes else cuts,
        low_passes=low_passes,
        remap=remap if dev.criterion.kind == "ordinal" else {},
        never_gives=tuple(label for label in labels if label not in reached),
    )


def own_cuts(fit: Fit, place: int) -> dict[str, float]:
    """The cuts on one member's own score, where the fit has them on its standardised one."""
    mean, spread = (fit.means[place], fit.spreads[place]) if fit.means else (0.0, 1.0)
    return {label: round(mean + cut * spread, 10) for label, cut in fit.cuts.items()}
