"""The release gate: floors under corrected scores.

A floor is named `score` (every criterion), `CRITERION`, or `CRITERION.CATEGORY`. It holds for each
system, or with `SYSTEM:` before it, for that one. The more specific name wins. It is the worst
score that is allowed, so where lower is better it is a ceiling.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from judgekit.calibration.gate.decision import decide_threshold
from judgekit.jobs.score.releases.result import Change
from judgekit.jobs.score.result import Score
from judgekit.schema.assessment import GateCheck
from judgekit.schema.errors import InputError, did_you_mean, name_some
from judgekit.schema.findings import GateDecision
from judgekit.schema.rubric import Criterion, Rubric
from judgekit.stats.bootstrap import TAIL, Measured

EVERY_CRITERION = "score"


def gate_metric(category: str | None) -> str:
    return EVERY_CRITERION if category is None else f"{EVERY_CRITERION}.{category}"


@dataclass(frozen=True)
class Floors:
    """What the gate asks of one system on one criterion."""

    thresholds: Mapping[str | None, float] = field(default_factory=dict)
    """By category; the key is `None` on other scales."""
    alpha: float = TAIL
    checks: int = 1
    """In the whole gate. Any one of them can fail it, so they share the error of failing."""
    side: Literal["min", "max"] = "min"

    def check(
        self, corrected: Mapping[str | None, Measured], reason: str | None
    ) -> tuple[GateCheck, ...]:
        """`reason` says why a score is missing."""
        return tuple(self._check(name, corrected.get(name), reason) for name in self.thresholds)

    def _check(self, category: str | None, score: Measured | None, reason: str | None) -> GateCheck:
        threshold = self.thresholds[category]
        bound = score.bounds(self.alpha)[self.side == "max"] if score else None
        decision: GateDecision = "inconclusive"
        if score:
            fail_alpha = self.alpha / self.checks
            decision = decide_threshold(score, self.side, threshold, self.alpha, fail_alpha)
        return GateCheck(
            metric=gate_metric(category),
            side=self.side,
            threshold=threshold,
            bound=bound,
            alpha=self.alpha,
            decision=decision,
            estimate=score.estimate() if score else None,
            reason=reason,
        )


UNGATED = Floors()
ReleaseGate = dict[tuple[str, str | None], Floors]
"""By criterion and system; the system is `None` for all items together."""


def plan_gate(
    minimum: Mapping[str, float], rubric: Rubric, systems: Sequence[str | None], alpha: float
) -> ReleaseGate:
    """`systems` are the sets of items that a floor holds for unless it names one."""
    targets = _targets(rubric)
    # From the least specific name to the most, so that later ones overwrite.
    meanings = {name: (target, systems) for name, target in targets.items()}
    for system in filter(None, systems):
        meanings |= {f"{system}:{name}": (target, [system]) for name, target in targets.items()}
    if (unknown := next((name for name in minimum if name not in meanings), None)) is not None:
        hint = did_you_mean(unknown, meanings) or f" Choose from {name_some(targets, 10)}."
        raise InputError(f"--min {unknown}: {rubric.name} gives no such score.{hint}")

    thresholds: dict[tuple[str, str | None], dict[str | None, float]] = {}
    for name in filter(minimum.__contains__, meanings):
        scores, whose = meanings[name]
        _check_range(name, minimum[name], [criterion for criterion, _ in scores])
        for criterion, category in scores:
            for owner in whose:
                thresholds.setdefault((criterion.name, owner), {})[category] = minimum[name]
    checks = sum(map(len, thresholds.values()))
    return {
        key: Floors(floors, alpha, checks, "max" if rubric.criterion(key[0]).sign < 0 else "min")
        for key, floors in thresholds.items()
    }


def plan_drops(
    max_drop: Mapping[str, float], rubric: Rubric
) -> dict[tuple[str, str | None], float]:
    """The drop allowed against the last release, by criterion and category. Names are as above."""
    ordered: list[tuple[Criterion, str | None]] = [(c, None) for c in rubric.criteria if c.values]
    targets = ({EVERY_CRITERION: ordered} if ordered else {}) | _targets(rubric)
    if (unknown := next((name for name in max_drop if name not in targets), None)) is not None:
        raise InputError(
            f'--max-drop: {rubric.name} gives no score named "{unknown}". Write NAME=X, with one '
            f"of {name_some(targets, 10)}."
        )
    if EVERY_CRITERION in max_drop:
        _check_bare_drop(max_drop, rubric)
    drops: dict[tuple[str, str | None], float] = {}
    for name in filter(max_drop.__contains__, targets):
        drops |= {(each.name, category): max_drop[name] for each, category in targets[name]}
    for (name, _), drop in drops.items():
        lowest, highest = rubric.criterion(name).ends
        if not 0 <= drop < highest - lowest:
            hint = " Write 2 points as 0.02." if highest - lowest == 1 else ""
            raise InputError(
                f'--max-drop {drop:g}: a drop in "{name}" is at least 0 and less than '
                f"{highest - lowest:g}.{hint}"
            )
    return drops


def _check_bare_drop(max_drop: Mapping[str, float], rubric: Rubric) -> None:
    """One number is for every criterion that is not named, so it must fit each of them."""
    drop = max_drop[EVERY_CRITERION]
    for each in rubric.criteria:
        if not (each.values or any(f"{each.name}.{name}" in max_drop for name in each.labels)):
            raise InputError(
                f'--max-drop {drop:g}: "{each.name}" has categories, and a bare number does not '
                f"say which may not fall. Add --max-drop {each.name}.CATEGORY={drop:g} with a "
                f"good one of {name_some(each.labels, 10)}, or --ungated {each.name}."
            )
    unnamed = [each for each in rubric.criteria if each.values and each.name not in max_drop]
    spans = {each.ends[1] - each.ends[0]: each.name for each in unnamed}
    if drop and len(spans) > 1:
        short, long = spans[min(spans)], spans[max(spans)]
        raise InputError(
            f'--max-drop {drop:g}: "{short}" and "{long}" are on different scales, so one drop '
            f"cannot fit both. Give each its own, as in --max-drop {long}=X."
        )


def release_checks(scores: Iterable[Score], changes: Iterable[Change]) -> list[GateCheck | Change]:
    """The checks of `--min`, and the changes that `--max-drop` gates."""
    floors = [check for score in scores for check in score.gate]
    return [*floors, *(one for one in changes if one.decision and one.decides)]


def _targets(rubric: Rubric) -> dict[str, list[tuple[Criterion, str | None]]]:
    """The scores that each name stands for: a criterion, and a category where it has them."""
    targets: dict[str, list[tuple[Criterion, str | None]]] = {}
    if all(criterion.values for criterion in rubric.criteria):
        targets[EVERY_CRITERION] = [(criterion, None) for criterion in rubric.criteria]
    for criterion in rubric.criteria:
        if criterion.values:
            targets.setdefault(criterion.name, [(criterion, None)])
        else:
            targets |= {
                f"{criterion.name}.{name}": [(criterion, name)] for name in criterion.labels
            }
    return targets


def _check_range(name: str, threshold: float, criteria: Sequence[Criterion]) -> None:
    ranges = {(*each.ends, each.sign) for each in criteria}
    if len(ranges) > 1:
        raise InputError(
            f"--min {name}: the criteria are on different scales, so one floor cannot fit them. "
            f"Give one for each, as in --min {criteria[0].name}={threshold:g}."
        )
    lowest, highest, _ = ranges.pop()
    if not lowest <= threshold <= highest:
        hint = " Write 80% as 0.8." if highest == 1 else ""
        raise InputError(
            f"--min {name}: this score lies between {lowest:g} and {highest:g}, so {threshold:g} "
            f"cannot be its floor.{hint}"
        )
