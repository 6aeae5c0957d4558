"""One judge's calls on the study's items, in stages where it may stop early."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from judgekit.calibration.coding import ABSENT
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.diagnostics.alt_test import alt_test
from judgekit.calibration.diagnostics.diagnosis import diagnose
from judgekit.calibration.diagnostics.probes import Probed
from judgekit.calibration.gate.assessment import assess, decide
from judgekit.calibration.gate.decision import decision_of, gate_checks
from judgekit.calibration.gate.thresholds import look_alpha
from judgekit.calibration.gate.warnings import balance_warning
from judgekit.calibration.usage import summarize_usage
from judgekit.calibration.verdicts import combine_calls
from judgekit.judging.judges.prompted import Judged
from judgekit.judging.probes import PROBES, perturb
from judgekit.schema.calling import CallOptions, Delivery
from judgekit.schema.dataset import Dataset
from judgekit.schema.metrics import Gate
from judgekit.schema.validation import CriterionResult, GateDecision, JudgeResult
from judgekit.stats.bootstrap import Bools
from judgekit.workflows.certificates.baseline import in_fixed_orders
from judgekit.workflows.judges import Candidate, needs_trust
from judgekit.workflows.labelled import Study
from judgekit.workflows.session import Session, why_incomplete
from judgekit.workflows.validate.lineup import JudgeUnderTest
from judgekit.workflows.validate.request import ValidateOptions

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
    session: Session,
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
        parts.append(session.collect(candidate, study.dataset, study.items(wanted & ~done)))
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


# A scope of its own, or the control would read back the very replies that it checks.
SCOPE = "probes"
CONTROL = "control"


def probe_variants(
    sample: pd.DataFrame, candidate: Candidate
) -> Iterator[tuple[str, pd.DataFrame]]:
    """The sample unchanged, then after each probe that fits the rubric."""
    yield CONTROL, sample
    for probe in PROBES:
        if (changed := perturb(sample, candidate.instrument.rubric, probe)) is not None:
            yield probe, changed


def run_probes(
    session: Session,
    candidate: Candidate,
    dataset: Dataset,
    comparisons: Sequence[Comparison],
    size: int,
) -> Probed | str:
    """Text is the reason why the calls are incomplete."""
    counted = np.flatnonzero(np.any([each.counted for each in comparisons], axis=0))
    rows = np.random.default_rng(session.options.seed).permutation(counted)[:size]
    swapped = comparisons[0].verdicts.by_order[0][rows] == ABSENT
    sample = in_fixed_orders(dataset.items.iloc[rows], candidate, swapped)
    calls = {}
    for name, items in probe_variants(sample, candidate):
        judged = session.collect(candidate, dataset, items, SCOPE)
        if reason := why_incomplete(f"The probes of {candidate.title}", judged):
            return reason
        calls[name] = judged.calls
    return Probed(calls.pop(CONTROL), calls)


@dataclass(frozen=True)
class Evaluation:
    tested: JudgeUnderTest
    look: int
    trial: Trial
    probed: Probed | None
    results: list[CriterionResult]
    incomplete: str | None
    certificate: str | None = None

    @property
    def decision(self) -> GateDecision | Literal["incomplete"]:
        return "incomplete" if self.incomplete else decide(self.results)

    def criterion_results(self) -> list[CriterionResult]:
        ending = {"decision": "incomplete"} if self.incomplete else {}
        update = {"certificate": self.certificate, **ending}
        return [result.model_copy(update=update) for result in self.results]

    def judge_result(self, alt_epsilon: float) -> JudgeResult:
        return JudgeResult(
            judge=self.tested.candidate.title,
            rubric=self.tested.rubric.name,
            fingerprint=self.tested.candidate.instrument.fingerprint,
            decision=self.decision,
            certificate=self.certificate,
            recorded=self.tested.candidate.is_recorded,
            needs_trust=bool(needs_trust(self.tested.candidate.instrument.judge, CallOptions())),
            look=self.look,
            stopped_early_at=self.trial.stopped_early_at,
            usage=summarize_usage(self.trial.judged.calls),
            masked=self.trial.judged.delivery.masked,
            alt_test=alt_test(self.trial.comparisons, alt_epsilon),
        )


def try_judge(
    session: Session,
    tested: JudgeUnderTest,
    study: Study,
    choices: ValidateOptions,
    look: int,
    judges: int,
) -> Evaluation:
    """`judges` are tried in this run, and share the look's error rate."""
    candidate = tested.candidate
    stages = planned_stages(study, choices.stop_early, session.options.seed)
    alpha = look_alpha(look, judges, len(stages))
    trial = run_trial(session, candidate, study, stages, tested.gates, alpha)

    probed, incomplete = None, trial.incomplete
    if tested.probed_items and not incomplete:
        outcome = run_probes(
            session, candidate, study.dataset, trial.comparisons, tested.probed_items
        )
        probed, incomplete = (None, outcome) if isinstance(outcome, str) else (outcome, None)

    results, criteria = [], len(trial.comparisons)
    for comparison in trial.comparisons:
        found = diagnose(comparison, candidate.instrument.judge.model, criteria, probed)
        gate = tested.gates[comparison.criterion.name]
        result = assess(comparison, gate, alpha, choices.by, found.probes, criteria)
        balance = None if study.is_declared else balance_warning(comparison)
        more = {
            "diagnostics": found.diagnostics,
            "reliability": found.reliability,
            "warnings": (*result.warnings, *filter(None, [balance])),
        }
        results.append(result.model_copy(update=more))
    return Evaluation(tested, look, trial, probed, results, incomplete)
