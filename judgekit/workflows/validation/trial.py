"""One judge's calls on the study's items, in stages where it may stop early."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from judgekit.calibration.checks import decision_of, gate_checks
from judgekit.calibration.coding import ABSENT
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.verdicts import combine_calls
from judgekit.judging.runner import Judged
from judgekit.schema.calling import Delivery
from judgekit.schema.metrics import Gate
from judgekit.stats.leaning import Bools
from judgekit.workflows.caller import Caller, why_incomplete
from judgekit.workflows.judges import Candidate
from judgekit.workflows.validation.study import Study

# Each stop costs a share of the error rate, so there are few, each three times the last.
_STOPS = (40, 120, 360, 1080)


@dataclass(frozen=True)
class Trial:
    judged: Judged
    comparisons: list[Comparison]
    """One for each criterion."""
    stopped_early_at: int | None = None
    incomplete: str | None = None


def planned_stages(study: Study, stop_early: bool, seed: int) -> list[Bools]:
    """The items judged by the end of each stage. The last stage has them all."""
    stages = []
    if stop_early:
        shuffled = np.random.default_rng(seed).permutation(study.labelled.rows)
        for size in (size for size in _STOPS if size <= 0.75 * len(shuffled)):
            stages.append(np.isin(np.arange(len(study.to_judge)), shuffled[:size]))
    return [*stages, study.to_judge]


def run_trial(
    caller: Caller,
    candidate: Candidate,
    study: Study,
    stages: list[Bools],
    gates: Mapping[str, Gate],
    alpha: float,
) -> Trial:
    """Judge stage by stage until the gate is decided, a call fails, or no item is left."""
    everything = np.ones(len(study.to_judge), dtype=np.bool_)
    done, parts = ~everything, []
    for rows in stages:
        is_last = rows is stages[-1]
        # Recorded verdicts on unlabelled items cost nothing, and tell how often the judge abstains.
        wanted = everything if is_last and candidate.is_recorded else rows
        parts.append(caller.collect(candidate, study.dataset, study.items(wanted & ~done)))
        done, judged = rows, _joined(parts)
        comparisons = _compare(candidate, study, judged.calls, None if is_last else rows)
        incomplete = None if candidate.is_recorded else why_incomplete(candidate.title, judged)
        if incomplete or is_last:
            break
        checks = (
            gate_checks(each, gates[each.criterion.name], alpha, criteria=len(comparisons))
            for each in comparisons
        )
        if decision_of(map(decision_of, checks)) != "inconclusive":
            return Trial(judged, comparisons, stopped_early_at=int(rows.sum()))
    return Trial(judged, comparisons, incomplete=incomplete)


def _compare(
    candidate: Candidate, study: Study, calls: pd.DataFrame, reached: Bools | None
) -> list[Comparison]:
    """Items that the judge has not reached count as unlabelled."""
    items, comparisons = study.dataset.items, []
    for criterion in candidate.instrument.rubric.criteria:
        references = study.references[criterion.name]
        if reached is not None:
            references = replace(references, code=np.where(reached, references.code, ABSENT))
        verdicts = combine_calls(items, calls, criterion)
        comparisons.append(
            Comparison(
                candidate.title,
                criterion,
                items,
                references,
                verdicts,
                study.sampling,
                study.weights,
            )
        )
    return comparisons


def _joined(parts: list[Judged]) -> Judged:
    if len(parts) == 1:
        return parts[0]
    masked = pd.DataFrame([part.delivery.masked for part in parts]).sum().astype(int).to_dict()
    delivery = Delivery.model_validate(parts[-1].delivery.model_dump() | {"masked": masked})
    calls = pd.concat([part.calls for part in parts], ignore_index=True)
    return Judged(calls, delivery, parts[-1].stopped)
