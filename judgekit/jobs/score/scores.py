"""From the verdicts on one criterion to its scores, overall, by system and by slice."""

from collections.abc import Iterator
from dataclasses import dataclass

from judgekit.calibration.comparison import Comparison
from judgekit.jobs.score.comparing_systems import compare_quality, rank_systems
from judgekit.jobs.score.correction.corrected_score import score_items
from judgekit.jobs.score.correction.sample_checks import check_agreement, doubt_sampling
from judgekit.jobs.score.correction.scored_items import ScoredItems
from judgekit.jobs.score.inputs import ScoreInputs
from judgekit.jobs.score.release_gate import UNGATED
from judgekit.jobs.score.result import AgreementCheck, Ranking, Score, SliceScore
from judgekit.jobs.score.setup import ScoreSetup, certified_rates
from judgekit.schema.estimate import Difference
from judgekit.schema.findings import Finding

_OWN_LABELS = "A {} needs labels of its own."
# A pass rate this far from the certified one makes the certified kappa a poor guide.
_FAR_PASS_RATE = 0.25


@dataclass(frozen=True)
class CriterionScores:
    scores: list[Score]
    slices: list[SliceScore]
    differences: list[Difference]
    ranking: Ranking | None
    agreement: AgreementCheck | None
    findings: list[Finding]


def find_scores(comparison: Comparison, setup: ScoreSetup, inputs: ScoreInputs) -> CriterionScores:
    scored = ScoredItems.of(comparison, setup.unmeasured.notna().to_numpy(), setup.extra)
    name, systems, certificate = scored.criterion.name, setup.systems, inputs.certificate
    results = certificate.results if certificate else ()
    certified = next((result for result in results if result.criterion == name), None)
    rates = certified_rates(scored.criterion, setup, inputs)

    scores = [score_items(scored, rates, setup.gate.get((name, None), UNGATED))]
    for system, title in enumerate(systems.names):
        own = systems.own(scored, system)
        usable = rates if len(own) == len(scored) else _OWN_LABELS.format("system")
        scores.append(score_items(own, usable, setup.gate.get((name, title), UNGATED), title))

    comparable = "by-label" not in (scored.sampling, certificate and certificate.sampling)
    then = certified.metrics.get("agreement") if certified else None
    agreement = check_agreement(scored, then, comparable)
    warnings = [*scores[0].findings, *_warnings(scores[0], agreement, inputs)]
    if setup.labelled.weights is None:
        warnings += filter(None, [doubt_sampling(scored, setup.facts.get("model"))])
    ranked = systems.pairwise and len(systems.names) > 2
    return CriterionScores(
        scores=scores,
        slices=list(_slices(scored, setup)),
        differences=compare_quality(scored, systems),
        ranking=rank_systems(scored, systems) if ranked else None,
        agreement=agreement,
        findings=warnings,
    )


def _slices(scored: ScoredItems, setup: ScoreSetup) -> Iterator[SliceScore]:
    for name, column in setup.slices.items():
        for value in column[scored.sampled].cat.remove_unused_categories().cat.categories:
            score = score_items(scored[(column == value).to_numpy()], _OWN_LABELS.format("slice"))
            yield SliceScore(**dict(score), column=str(name), value=value)


def _warnings(
    overall: Score, agreement: AgreementCheck | None, inputs: ScoreInputs
) -> Iterator[Finding]:
    if unscored := overall.human_insufficient + overall.set_aside:
        yield Finding.warning(
            "items_raters_could_not_score",
            f"The raters could not score {unscored:,} of the labelled items (insufficient, or set "
            "aside). The corrected score leaves out that kind of item.",
            figure=f"{unscored:,}",
        )
    if agreement and agreement.change == "lower":
        yield Finding.warning(
            "agreement_fell",
            f"The judge agrees with the raters less than when it was certified: {agreement.now} "
            f"against {agreement.certified}. Validate it on items like these.",
            figure=f"{agreement.now} against {agreement.certified}",
        )
    if inputs.calibrated and inputs.certificate and (rate := overall.corrected):
        then = inputs.certificate.scope.pass_rate.get(overall.criterion)
        if then is not None and max(rate.low - then, then - rate.high) > _FAR_PASS_RATE:
            yield Finding.warning(
                "pass_rate_far_from_certified",
                f"The judge was certified at a pass rate of {then:.0%}, far from this one, so its "
                "certified agreement and kappa may not hold here.",
                figure=f"{then:.0%}",
            )
