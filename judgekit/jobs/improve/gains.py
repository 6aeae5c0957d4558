"""The one comparison that `improve` declares: the chosen judge against the first, on test."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import pandas as pd

from judgekit.calibration.agreement.comparing_judges import paired_differences
from judgekit.calibration.agreement.metrics import main_kappa, measure
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.estimates import estimate_of
from judgekit.calibration.evaluation import Evaluation
from judgekit.calibration.usage import summarize_usage
from judgekit.jobs.improve.dev import Graded
from judgekit.jobs.improve.result import CriterionGain, ImproveResult, Saving
from judgekit.jobs.improve.search import Winner
from judgekit.judging.judges.protocol import Judged, JudgeRunner
from judgekit.judging.scores import awaiting_threshold
from judgekit.schema.base import updated
from judgekit.schema.estimate import Estimate
from judgekit.schema.findings import Finding
from judgekit.schema.phrases import count, listed
from judgekit.stats.bootstrap import Ints
from judgekit.stats.means import proportion

# Four times in five, where a change of judge changes this share of the verdicts.
_POWER_FACTOR = 1.96 + 0.84
_CHANGED_SHARE = 0.15
_NO_THRESHOLD = "it had no threshold, and so no verdicts"


def detectable_gain(items: int) -> float:
    return min(float(_POWER_FACTOR * (_CHANGED_SHARE / items) ** 0.5), 1.0)


def measure_gains(
    before: Graded, after: Evaluation, winner: Winner, alpha: float
) -> list[CriterionGain]:
    waiting = awaiting_threshold(before.judged.calls)
    gains = []
    for old, new in zip(before.comparisons, after.comparisons, strict=True):
        name, kappa = new.criterion.name, main_kappa(new.criterion)
        was, now = (measure(each, [kappa])[kappa] for each in (old, new))
        gaps = paired_differences(new, old)
        if name in waiting:
            was, gaps = _NO_THRESHOLD, dict.fromkeys(gaps, _NO_THRESHOLD)
        # A judge that had no verdicts is beaten by any that does better than chance.
        tested = now if name in waiting else gaps[kappa]
        low, high = (0.0, 0.0) if isinstance(tested, str) else tested.bounds(alpha)
        methods, tuning = winner.methods[name], winner.tunings.get(name)
        if tuning:  # test may hold a kind of answer that dev did not
            given = _labels_among(new.verdicts.code, new)
            never = tuple(label for label in tuning.never_gives if label not in given)
            tuning = updated(tuning, never_gives=() if "cascade" in methods else never)
        gain = CriterionGain(
            criterion=name,
            method="+".join(methods) or "none",
            tuning=tuning,
            metric=kappa,
            before=estimate_of(was),
            after=estimate_of(now),
            difference=estimate_of(gaps[kappa]),
            established=bool(methods) and (low > 0 or (high < 0 and name not in waiting)),
            reason=gap if isinstance(gap := gaps[kappa], str) else None,
            agreement_difference=estimate_of(gaps["agreement"]),
            escalated_rate=_escalated(after.runner, new) if "cascade" in methods else None,
        )
        gains.append(gain)
    return gains


def _labels_among(codes: Ints, comparison: Comparison) -> set[str]:
    found = set(codes[comparison.counted].tolist())
    return {label for code, label in enumerate(comparison.criterion.labels) if code in found}


def never_given(gains: Sequence[CriterionGain], after: Evaluation) -> Iterator[Finding]:
    """Matching the raters' mean and spread can step over a label, or stop short of one."""
    lost = {g.criterion: g.tuning.never_gives for g in gains if g.tuning and g.tuning.never_gives}
    alike: dict[str, list[str]] = {}
    is_missed = False
    for new in (each for each in after.comparisons if each.criterion.name in lost):
        never = lost[new.criterion.name]
        is_missed |= not _labels_among(new.references.code, new).isdisjoint(never)
        runs = (
            [*run] for is_lost, run in groupby(new.criterion.labels, never.__contains__) if is_lost
        )
        words = (f"{run[0]} to {run[-1]}" if run[2:] else " or ".join(run) for run in runs)
        alike.setdefault(" or ".join(words), []).append(new.criterion.name)
    if lost:
        parts = (f"{words} on {listed(names, 3)}" for words, names in alike.items())
        message = f"The new judge can never give {', nor '.join(parts)}"
        kind = Finding.warning if is_missed else Finding.note
        end = ", though the raters do." if is_missed else ". Nor did the raters, on test."
        labels = {name: list(never) for name, never in lost.items()}
        yield kind("labels_never_given", message + end, labels=labels)


def settled_flips(before: Graded, gains: Sequence[CriterionGain]) -> Iterator[Finding]:
    """A panel gains on a judge whose orders disagree by merely naming a side."""
    for old, gain in zip(before.comparisons, gains, strict=True):
        flips = int((old.verdicts.flipped & old.counted).sum())
        if flips and gain.method.endswith("panel"):
            on = f" of {gain.criterion}" if len(gains) > 1 else ""
            yield Finding.warning(
                "panel_settles_flips",
                f"{old.judge} ties on {count(flips, 'pair')}{on} because its two orders disagree, "
                "and the panel names a side. Part of the difference is what a coin would gain.",
                pairs=flips,
            )


def is_improved(gains: Sequence[CriterionGain], margin: float | None) -> bool:
    """Better on some criterion and worse on none; or a cascade not shown to break its margin."""
    if margin is not None:
        gaps = [gain.agreement_difference for gain in gains]
        rates = [gain.escalated_rate.value for gain in gains if gain.escalated_rate]
        saves = all(gain.method != "none" for gain in gains) and max(rates, default=0) < 1
        return saves and all(gap is not None and gap.high >= -margin for gap in gaps)
    signs = [
        gain.difference is None or gain.difference.value > 0 for gain in gains if gain.established
    ]
    return bool(signs) and all(signs)


def measure_saving(before: Judged, after: Evaluation) -> Saving:
    made, runner = after.judged.made, after.runner
    second = runner.parts[1].walk() if runner.instrument.judge.escalate else ()
    escalated = made["judge"].isin([one.title for one in second])
    cheap, expensive = (_per_thousand(made[rows], after.judged) for rows in (~escalated, escalated))
    whole = _per_thousand(before.made, before)
    saved = (
        None if whole is None or cheap is None or expensive is None else whole - cheap - expensive
    )
    return Saving(before=whole, cheap=cheap, expensive=expensive, saved=saved)


def _per_thousand(made: pd.DataFrame, judged: Judged) -> float | None:
    cost = summarize_usage(made).cost if len(made) else 0.0
    return None if cost is None else 1000 * cost / judged.calls["id"].nunique()


def _escalated(cascade: JudgeRunner, comparison: Comparison) -> Estimate:
    calls, rows = comparison.verdicts.calls, comparison.counted
    ids = calls["id"][calls["decided_by"] == cascade.parts[1].title]
    hits = comparison.items["id"].isin(ids).to_numpy()
    return proportion(hits[rows], comparison.design[rows]).estimate()


def losses(result: ImproveResult) -> Iterator[Finding]:
    """Warnings of where the test split shows the new judge to be worse than the first."""
    changed = [gain for gain in result.results if gain.method != "none"]
    for gain in changed:
        gap = gain.agreement_difference
        if gap and result.margin is not None and gap.high < -result.margin:
            message = f"On test, the new judge loses more than the margin on {gain.criterion}."
            yield Finding.warning("margin_broken", message)
        elif gap and result.margin is None and gap.high < 0:
            message = f"On {gain.criterion}, the new judge matches the raters on fewer items."
            yield Finding.warning("agreement_fell", message)
    worse = [
        g.criterion for g in changed if g.established and g.difference and g.difference.value <= 0
    ]
    if worse and result.margin is None:
        message = f"On {listed(worse)}, {result.first_judge} is better than the new judge."
        yield Finding.warning("first_judge_better", message, criteria=worse)
