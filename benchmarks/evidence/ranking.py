"""Coverage and false alarms of differences between systems, and of Bradley-Terry rankings."""

from itertools import combinations, pairwise, product

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.evidence.finding import Cell, Finding
from judgekit.calibration.outcome_codes import ABSENT
from judgekit.jobs.score.comparing_systems import compare_quality, rank_systems
from judgekit.jobs.score.correction.scored_items import ScoredItems, Systems
from judgekit.schema.estimate import Difference, Estimate
from judgekit.schema.rubric import Criterion
from judgekit.stats.bootstrap import Design, Floats, Ints

OURS = "judgekit"
# The judge passes 95% of good outputs, and this share of each system's bad ones.
_LENIENCY = np.array([0.1, 0.4, 0.1, 0.1, 0.1])
_TPR = 0.95


def _scored(
    criterion: Criterion, verdict: Ints, reference: Ints, groups: Ints | None
) -> ScoredItems:
    nothing = np.zeros(len(verdict), dtype=bool)
    return ScoredItems(criterion, verdict, reference, nothing, nothing, Design(groups), "random")


def _differences(
    rates: Floats, inputs: int, labelled: int, rng: np.random.Generator
) -> list[Difference]:
    """Systems answer the same inputs, and mostly find the same ones hard."""
    shape = (len(rates), inputs)
    luck = np.where(rng.random(shape) < 0.7, rng.random(inputs), rng.random(shape))
    good = luck < rates[:, None]
    verdict = rng.random(shape) < np.where(good, _TPR, _LENIENCY[: len(rates), None])
    system, group = np.indices(shape).reshape(2, -1)
    reference = np.where(group < labelled, good.ravel(), ABSENT)
    scored = _scored(Criterion(), verdict.ravel().astype(np.int64), reference, group)
    return compare_quality(scored, Systems(pd.DataFrame({"model": system.astype(str)}), False))


def _cell(setting: str, found: list[tuple[Estimate | None, float]]) -> Cell:
    held = [e is not None and e.low <= truth <= e.high for e, truth in found]
    width = np.mean([e.high - e.low for e, _ in found if e])
    return Cell(setting, float(np.mean(held)), len(found), float(width))


def differences(repetitions: int) -> list[Finding]:
    rng = np.random.default_rng(1)
    raw, corrected = [], []
    for (first, second), n in product(((0.5, 0.5), (0.9, 0.8), (0.97, 0.9)), (30, 100)):
        rates = np.array([first, second])
        passed = rates * _TPR + (1 - rates) * _LENIENCY[:2]
        setting = f"rates {first} and {second}, {n}"
        gaps = [_differences(rates, n, 0, rng)[0].estimate for _ in range(repetitions)]
        raw.append(_cell(f"{setting} inputs", [(gap, passed[0] - passed[1]) for gap in gaps]))
        gaps = [_differences(rates, 300, n, rng)[1].estimate for _ in range(repetitions)]
        corrected.append(_cell(f"{setting} labelled", [(gap, first - second) for gap in gaps]))
    equals = (_differences(np.full(5, 0.7), 200, 100, rng) for _ in range(repetitions))
    alarms = [any(d.established for d in found if d.metric == "corrected") for found in equals]
    alarm = Cell("5 systems, the judge favours one", float(np.mean(alarms)), repetitions)
    return [
        Finding("Paired difference, raw", OURS, "coverage", raw, 0.94),
        Finding("Paired difference, corrected", OURS, "coverage", corrected, 0.94),
        Finding("A corrected gap between equal systems", OURS, "false alarms", [alarm], 0.05),
    ]


def _tournament(
    abilities: Floats,
    meetings: list[tuple[int, int]],
    games: int,
    grouped: bool,
    rng: np.random.Generator,
) -> tuple[ScoredItems, Systems]:
    """A fifth of the closest games are ties. In a group, each system's luck is shared."""
    first, second = np.repeat(meetings, games, axis=0).T
    chance, round_ = expit(abilities[first] - abilities[second]), np.arange(len(first)) % games
    luck = rng.random(len(first))
    if grouped:
        luck = np.where(rng.random(len(luck)) < 0.55, rng.random(games)[round_], luck)
    tie = 0.2 * np.minimum(chance, 1 - chance)
    verdict = (luck < chance - tie).astype(np.int64) + (luck < chance + tie)
    sides = pd.DataFrame({"model_a": first.astype(str), "model_b": second.astype(str)})
    unlabelled, groups = np.full(len(first), ABSENT), round_ if grouped else None
    return _scored(Criterion(scale="pairwise"), verdict, unlabelled, groups), Systems(sides, True)


def rankings(repetitions: int) -> list[Finding]:
    """Each cell shows the system whose strength was covered least."""
    rng = np.random.default_rng(2)
    all_play_all = list(combinations(range(5), 2))
    schedules = {
        "all play all, 5 games": (all_play_all, 5, False),
        "all play all, 30 shared inputs": (all_play_all, 30, True),
        "all play one baseline, 30 games": ([(2, other) for other in (0, 1, 3, 4)], 30, False),
        "each plays the next, 10 games": (list(pairwise(range(5))), 10, False),
    }
    strengths, wrong_ranks = [], []
    for (name, schedule), spread in product(schedules.items(), (0.0, 2.0)):
        abilities = np.linspace(spread, -spread, 5)
        truth = (expit(np.subtract.outer(abilities, abilities)).sum(axis=1) - 0.5) / 4
        setting = f"{name}, {'unequal' if spread else 'equal'} systems"
        found: list[list[tuple[Estimate | None, float]]] = [[] for _ in truth]
        wrong = 0
        for _ in range(repetitions):
            standings = rank_systems(*_tournament(abilities, *schedule, rng)).standings
            for standing in standings:
                found[int(standing.system)].append((standing.strength, truth[int(standing.system)]))
            # Among equals every rank is right, so none may be ruled out.
            wrong += not all(
                s.best_rank <= rank <= s.worst_rank
                for s in standings
                for rank in ([int(s.system) + 1] if spread else [1, 5])
            )
        strengths.append(min((_cell(setting, own) for own in found), key=lambda cell: cell.rate))
        wrong_ranks.append(Cell(setting, wrong / repetitions, repetitions))
    return [
        Finding("Bradley-Terry strength", OURS, "coverage", strengths, 0.94),
        Finding("A true rank is ruled out", OURS, "false alarms", wrong_ranks, 0.05),
    ]


def study(repetitions: int = 1000, peers: bool = True) -> list[Finding]:
    """No peer is run. A draw here takes many fits, so there are half as many as asked for."""
    return differences(repetitions // 2) + rankings(repetitions // 2)
