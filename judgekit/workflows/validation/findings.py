"""Trying one judge, and all that is found of it."""

from dataclasses import dataclass
from typing import Literal

from judgekit.calibration.assessment import assess, decide
from judgekit.calibration.cautions import balance_warning
from judgekit.calibration.diagnostics.alt_test import alt_test
from judgekit.calibration.diagnostics.diagnosis import diagnose
from judgekit.calibration.diagnostics.probes import Probed
from judgekit.calibration.gate import look_alpha
from judgekit.calibration.usage import summarize_usage
from judgekit.schema.calling import CallOptions
from judgekit.schema.validation import CriterionResult, GateDecision, JudgeResult
from judgekit.workflows.caller import Caller
from judgekit.workflows.judges import needs_trust
from judgekit.workflows.validation.lineup import Entrant
from judgekit.workflows.validation.probing import run_probes
from judgekit.workflows.validation.request import Choices
from judgekit.workflows.validation.study import Study
from judgekit.workflows.validation.trial import Trial, planned_stages, run_trial


@dataclass(frozen=True)
class Findings:
    entrant: Entrant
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
            judge=self.entrant.candidate.title,
            rubric=self.entrant.rubric.name,
            fingerprint=self.entrant.candidate.instrument.fingerprint,
            decision=self.decision,
            certificate=self.certificate,
            recorded=self.entrant.candidate.is_recorded,
            needs_trust=bool(needs_trust(self.entrant.candidate.instrument.judge, CallOptions())),
            look=self.look,
            stopped_early_at=self.trial.stopped_early_at,
            usage=summarize_usage(self.trial.judged.calls),
            masked=self.trial.judged.delivery.masked,
            alt_test=alt_test(self.trial.comparisons, alt_epsilon),
        )


def try_judge(
    caller: Caller, entrant: Entrant, study: Study, choices: Choices, look: int, judges: int
) -> Findings:
    """`judges` are tried in this run, and share the look's error rate."""
    candidate = entrant.candidate
    stages = planned_stages(study, choices.stop_early, caller.options.seed)
    alpha = look_alpha(look, judges, len(stages))
    trial = run_trial(caller, candidate, study, stages, entrant.gates, alpha)

    probed, incomplete = None, trial.incomplete
    if entrant.probed_items and not incomplete:
        outcome = run_probes(
            caller, candidate, study.dataset, trial.comparisons, entrant.probed_items
        )
        probed, incomplete = (None, outcome) if isinstance(outcome, str) else (outcome, None)

    results, criteria = [], len(trial.comparisons)
    for comparison in trial.comparisons:
        found = diagnose(comparison, candidate.instrument.judge.model, criteria, probed)
        gate = entrant.gates[comparison.criterion.name]
        result = assess(comparison, gate, alpha, choices.by, found.probes, criteria)
        balance = None if study.is_declared else balance_warning(comparison)
        more = {
            "diagnostics": found.diagnostics,
            "reliability": found.reliability,
            "warnings": (*result.warnings, *filter(None, [balance])),
        }
        results.append(result.model_copy(update=more))
    return Findings(entrant, look, trial, probed, results, incomplete)
