"""Choosing on dev among judges as they are, recalibrated, in a panel and in a cascade."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.usage import summarize_usage
from judgekit.jobs.improve.dev import DevCalls, Graded, dev_sets
from judgekit.jobs.improve.fitting.cuts import LEAST_GAIN, recalibrate
from judgekit.jobs.improve.fitting.dev_set import DevSet
from judgekit.jobs.improve.fitting.escalation import fit_escalation
from judgekit.jobs.improve.fitting.stacking import best_fit, stack
from judgekit.jobs.improve.result import Method, Trial
from judgekit.judging.judges.cascade import confidence, escalated, tie_breaks
from judgekit.judging.judges.protocol import JudgeRunner
from judgekit.judging.judges.registry import made_of
from judgekit.judging.scores import awaiting_threshold, check_on_scale
from judgekit.schema.base import updated
from judgekit.schema.judge import Fit


@dataclass(frozen=True)
class Winner:
    runner: JudgeRunner
    methods: Mapping[str, Sequence[Method]]
    """For each criterion, what makes this another judge than the first."""
    trials: Sequence[Trial]


def choose_judge(graded: Sequence[Graded]) -> Winner:
    """For each criterion: the best judge, recalibrated if that pays, or a panel that beats it."""
    sets = dev_sets(graded)
    fits = {dev.criterion.name: best_fit(dev, _needing_cuts(graded, dev)) for dev in sets}
    methods = {dev.criterion.name: _methods(dev, fits[dev.criterion.name]) for dev in sets}
    kept = {method for used in methods.values() for method in used}
    trials = [
        Trial(method=method, kept=method in kept, reason=None if method in kept else reason)
        for method, reason in dict(_applicable(sets)).items()
        if method in kept or "panel" not in kept  # a panel has cuts, and every judge, within it
    ]
    return Winner(_fitted(graded, fits), methods, trials)


def choose_cascade(
    cheap: Sequence[Graded],
    expensive: Graded,
    labelled: LabelledItems,
    dev_calls: DevCalls,
    margin: float,
) -> Winner:
    """Several cheap judges are stacked without the panel's guard: the cascade has its own."""
    fits = {}
    for dev in dev_sets(cheap):
        panel = stack(dev) if dev.judges > 1 else None
        fits[dev.criterion.name] = panel or recalibrate(dev, 0, 0 in _needing_cuts(cheap, dev))
    runner = _fitted(cheap, fits)
    # Its members' replies are cached by now, unless they are functions that were passed whole.
    first = cheap[0] if runner is cheap[0].runner else dev_calls.grade(runner, labelled)
    items, instrument = labelled.items, first.runner.instrument
    sure = np.where(labelled.to_judge, confidence(first.judged.calls, items, instrument), -1.0)
    order = tie_breaks(items, np.arange(len(items)), instrument.rubric)
    rule = fit_escalation(first.comparisons, expensive.comparisons, sure, order, margin)
    reason = None
    if rule is None:
        reason = (
            f"dev could not show that {runner.title} may decide even its surest items and lose "
            f"at most {margin:.0%} of agreement. More dev labels or a wider --margin may"
        )
    else:
        share = escalated(sure, items, instrument.rubric, rule)[labelled.to_judge].mean()
        costs = [summarize_usage(each.judged.made).cost for each in (first, expensive)]
        if costs[0] is not None and costs[1] is not None and costs[0] >= (1 - share) * costs[1]:
            reason = f"{runner.title} would cost more than the calls that it saves"
    trials = [Trial(method="cascade", kept=reason is None, reason=reason)]
    if reason:
        return Winner(expensive.runner, {name: [] for name in fits}, trials)
    cascade = made_of("cascade/confidence", [runner, expensive.runner], escalate=rule)
    return Winner(cascade, {name: ["cascade"] for name in fits}, trials)


def _needing_cuts(graded: Sequence[Graded], dev: DevSet) -> list[int]:
    waiting = (awaiting_threshold(each.judged.calls) for each in graded)
    return [place for place, names in enumerate(waiting) if dev.criterion.name in names]


def _fitted(graded: Sequence[Graded], fits: Mapping[str, Fit]) -> JudgeRunner:
    """The simplest judge that has these fits. One with no weight anywhere is not called."""
    used = np.flatnonzero(np.any([fit.weights for fit in fits.values()], axis=0)).tolist()
    members = [graded[place].runner for place in used]
    if len(members) > 1:
        lists = ("weights", "means", "spreads")
        kept = {
            name: updated(
                fit,
                **{key: tuple(own[i] for i in used) for key in lists if (own := getattr(fit, key))},
            )
            for name, fit in fits.items()
        }
        return made_of("panel/weighted", members, fits=kept)
    cuts = {name: _alone(fit, used[0]) for name, fit in fits.items() if fit.cuts}
    calls = graded[used[0]].judged.calls
    check_on_scale(calls[~calls["criterion"].isin(cuts)], members[0].title, could_fit=False)
    return made_of("fitted/cuts", members, fits=cuts) if cuts else members[0]


def _alone(fit: Fit, place: int) -> Fit:
    """The same cuts, on the judge's own score."""
    mean, spread = (fit.means[place], fit.spreads[place]) if fit.means else (0.0, 1.0)
    return Fit(cuts={label: round(mean + cut * spread, 10) for label, cut in fit.cuts.items()})


def _methods(dev: DevSet, fit: Fit) -> list[Method]:
    heard = np.flatnonzero(fit.weights)
    if len(heard) > 1:
        return ["panel"]
    another: list[Method] = ["judge"] if heard[0] else []
    return [*another, _cutting(dev)] if fit.cuts else another


def _cutting(dev: DevSet) -> Method:
    return "remap" if dev.criterion.kind == "ordinal" else "cut"


def _applicable(sets: Sequence[DevSet]) -> Iterator[tuple[Method, str]]:
    """Each method that these judges allow, and why it would not have been kept."""
    for dev in (dev for dev in sets if dev.criterion.kind in ("binary", "ordinal")):
        bare = dev.criterion.kind == "binary" and np.isin(np.nan_to_num(dev.scores), (0, 1)).all()
        reason = f"it did not raise kappa on dev by more than {LEAST_GAIN}"
        if bare:
            reason = "a bare pass or fail has no score to cut"
        yield _cutting(dev), reason
    if sets[0].judges > 1:
        yield "judge", "no other judge alone was the best on dev"
        yield "panel", "in cross-validation it did not beat the best judge by more than noise"
