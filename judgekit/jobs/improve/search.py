"""Choosing on dev among judges as they are, recalibrated, in a panel and in a cascade."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from judgekit.calibration.labelled_items import LabelledItems
from judgekit.calibration.usage import summarize_usage
from judgekit.jobs.improve.dev import DevCalls, Graded, dev_sets
from judgekit.jobs.improve.fitting.cuts import LEAST_GAIN, recalibrate
from judgekit.jobs.improve.fitting.dev_set import DevSet
from judgekit.jobs.improve.fitting.escalation import fit_escalation
from judgekit.jobs.improve.fitting.stacking import best_fit, stack
from judgekit.jobs.improve.result import Method, Trial, Tuning
from judgekit.jobs.improve.tuning import describe_fit, own_cuts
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
    tunings: Mapping[str, Tuning] = field(default_factory=dict)


def choose_judge(graded: Sequence[Graded]) -> Winner:
    """For each criterion: the best judge, recalibrated if that pays, or a panel that beats it."""
    sets = dev_sets(graded)
    fits = {dev.criterion.name: best_fit(dev, _needing_cuts(graded, dev)) for dev in sets}
    methods = {dev.criterion.name: _methods(dev, fits[dev.criterion.name]) for dev in sets}
    kept = {method for used in methods.values() for method in used}
    trials = [
        Trial(method=method, kept=method in kept, reason=None if method in kept else reason)
        for method, reason in _applicable(sets)
        if method in kept or "panel" not in kept  # a panel has cuts, and every judge, within it
    ]
    return Winner(_fitted(graded, fits), methods, trials, _tunings(sets, fits, graded))


def choose_cascade(
    cheap: Sequence[Graded],
    expensive: Graded,
    labelled: LabelledItems,
    dev_calls: DevCalls,
    margin: float,
) -> Winner:
    """Several cheap judges are stacked without the panel's guard: the cascade has its own."""
    fits, sets = {}, dev_sets(cheap)
    for dev in sets:
        panel = stack(dev) if dev.judges > 1 else None
        fits[dev.criterion.name] = panel or recalibrate(dev, 0, 0 in _needing_cuts(cheap, dev))
    runner = _fitted(cheap, fits)
    # Its members' replies are cached by now, unless they are functions that were passed whole.
    first = cheap[0] if runner is cheap[0].runner else dev_calls.grade(runner, labelled)
    items, instrument = labelled.items, first.runner.instrument
    sure = np.where(labelled.to_judge, confidence(first.judged.calls, items, instrument), -1.0)
    order = tie_breaks(items, np.arange(len(items)), instrument.rubric)
    rule = fit_escalation(first.comparisons, expensive.comparisons, sure, order, margin)
    reason, share = None, 1.0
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
    if reason:
        trials = [Trial(method="cascade", kept=False, reason=reason)]
        return Winner(expensive.runner, {name: [] for name in fits}, trials)
    tunings = _tunings(sets, fits, cheap)
    if not share:  # so the test that dev passed was that of the first member alone
        methods = {dev.criterion.name: _methods(dev, fits[dev.criterion.name], -1) for dev in sets}
        reason = f"on dev, {runner.title} had no need to hand on any item"
        return Winner(
            runner, methods, [Trial(method="cascade", kept=False, reason=reason)], tunings
        )
    cascade = made_of("cascade/confidence", [runner, expensive.runner], escalate=rule)
    trials = [Trial(method="cascade", kept=True)]
    return Winner(cascade, {name: ["cascade"] for name in fits}, trials, tunings)


def _tunings(
    sets: Sequence[DevSet], fits: Mapping[str, Fit], graded: Sequence[Graded]
) -> dict[str, Tuning]:
    return {dev.criterion.name: describe_fit(dev, fits[dev.criterion.name], graded) for dev in sets}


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
    cuts = {name: Fit(cuts=own_cuts(fit, used[0])) for name, fit in fits.items() if fit.cuts}
    calls = graded[used[0]].judged.calls
    check_on_scale(calls[~calls["criterion"].isin(cuts)], members[0].title, could_fit=False)
    return made_of("fitted/cuts", members, fits=cuts) if cuts else members[0]


def _methods(dev: DevSet, fit: Fit, first: int = 0) -> list[Method]:
    """`first` is the place of the judge to beat."""
    heard = np.flatnonzero(fit.weights)
    if len(heard) > 1:
        return ["panel"]
    another: list[Method] = ["judge"] if heard[0] != first else []
    return [*another, _cutting(dev)] if fit.cuts else another


def _cutting(dev: DevSet) -> Method:
    return "remap" if dev.criterion.kind == "ordinal" else "cut"


def _applicable(sets: Sequence[DevSet]) -> Iterator[tuple[Method, str]]:
    """Each method that these judges allow, and why it would not have been kept."""
    no_gain = f"it did not raise kappa on dev by more than {LEAST_GAIN}"
    if scores := [np.nan_to_num(dev.scores) for dev in sets if dev.criterion.kind == "binary"]:
        is_bare = all(np.isin(each, (0, 1)).all() for each in scores)
        yield "cut", "a bare pass or fail has no score to cut" if is_bare else no_gain
    if any(dev.criterion.kind == "ordinal" for dev in sets):
        yield "remap", no_gain
    if sets[0].judges > 1:
        yield "judge", "no other judge alone was the best on dev"
        yield "panel", "in cross-validation it did not beat the best judge by more than noise"
