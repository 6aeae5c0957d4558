"""From the verdicts on one criterion to its scores, overall, by system and by slice."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.labels.sampling import among
from judgekit.calibration.outcome_codes import ABSENT
from judgekit.jobs.score.comparing_systems import compare_quality, rank_systems
from judgekit.jobs.score.correction.corrected_score import score_items
from judgekit.jobs.score.correction.label_doubts import (
    check_agreement,
    doubt_agreement,
    doubt_floor,
    unchecked_labels,
)
from judgekit.jobs.score.correction.sample_checks import doubt_overall, doubt_sampling
from judgekit.jobs.score.correction.scored_items import ScoredItems
from judgekit.jobs.score.failed_traces import lack_answers
from judgekit.jobs.score.inputs import ScoreInputs, Scorer
from judgekit.jobs.score.release_gate import UNGATED
from judgekit.jobs.score.result import AgreementCheck, Ranking, Score, SliceScore
from judgekit.jobs.score.rows import is_out_of_scope
from judgekit.jobs.score.setup import ScoreSetup, certified_rates
from judgekit.report.text import percent
from judgekit.schema.base import updated
from judgekit.schema.estimate import Difference
from judgekit.schema.findings import Finding
from judgekit.stats.bootstrap import Bools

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
    name, systems = comparison.criterion.name, setup.systems
    out_of_scope = is_out_of_scope(comparison, setup, inputs.of(name))
    scored = ScoredItems.of(
        comparison, setup.outside[name].notna().to_numpy(), setup.extra, out_of_scope
    )
    certificate = inputs.of(name).certificate
    rates = certified_rates(scored.criterion, setup, inputs)

    parts = [(scored, score_items(scored, rates, setup.gate.get((name, None), UNGATED)))]
    for system, title in enumerate(systems.names):
        own = systems.own(scored, system)
        usable = rates if len(own) == len(scored) else _OWN_LABELS.format("system")
        parts.append((own, score_items(own, usable, setup.gate.get((name, title), UNGATED), title)))
    scores = [score for _, score in parts]

    items = comparison.items.filter([*setup.facts, "input"])[setup.usual]
    unchecked = {file: among(items, ids) for file, ids in unchecked_labels(inputs.dataset).items()}
    unscored = [*filter(None, (doubt_floor(*part, certificate) for part in parts))]
    judged = _without_failed_blanks(
        scored, lack_answers(comparison.items, inputs.of(name))[setup.usual]
    )
    doubts = (
        *(unscored or _unscored(scores[0])),
        doubt_agreement(judged, certificate, unchecked),
        *_sampling_doubts(scored, items, setup),
    )
    warnings = [
        *scores[0].findings,
        *filter(None, doubts),
        *_far_pass_rate(scores[0], inputs.of(name)),
    ]
    ranked = systems.pairwise and len(systems.names) > 2
    return CriterionScores(
        scores=scores,
        slices=list(_slices(scored, setup)),
        differences=compare_quality(scored, systems),
        ranking=rank_systems(scored, systems) if ranked else None,
        agreement=check_agreement(judged, certificate),
        findings=warnings,
    )


def _without_failed_blanks(scored: ScoredItems, is_blank: Bools) -> ScoredItems:
    """A rater who fails a blank output does not disagree with the judge. One who passes it does."""
    if not scored.criterion.values:
        return scored
    is_failed = is_blank & ~scored.answered & (scored.reference == scored.worst_code)
    return replace(scored, reference=np.where(is_failed, ABSENT, scored.reference))


def _slices(scored: ScoredItems, setup: ScoreSetup) -> Iterator[SliceScore]:
    for name, column in setup.slices.items():
        for value in column[scored.sampled].cat.remove_unused_categories().cat.categories:
            score = score_items(scored[(column == value).to_numpy()], _OWN_LABELS.format("slice"))
            yield SliceScore(**dict(score), column=str(name), value=value)


def _sampling_doubts(
    scored: ScoredItems, items: pd.DataFrame, setup: ScoreSetup
) -> Iterator[Finding | None]:
    """Each system has a sample of its own. One doubt is enough, but where each is gated."""
    systems = setup.systems
    if systems.pairwise or len(systems.names) < 2:
        yield doubt_sampling(scored, items)
        return
    yield doubt_overall(scored, items["model"])
    for system, title in enumerate(systems.names):
        rows = systems.rows(system)
        if doubt := doubt_sampling(scored[rows], items[rows], len(systems.names)):
            message = f"{title}: {doubt.message}"
            yield updated(doubt, message=message, facts=doubt.facts | {"system": title})
            if not (setup.gate or setup.drops):
                return


def _unscored(overall: Score) -> Iterator[Finding]:
    if unscored := overall.human_insufficient + overall.set_aside:
        yield Finding.warning(
            "items_raters_could_not_score",
            f"The raters could not score {unscored:,} of the labelled items (insufficient, or set "
            "aside). The corrected score leaves out that kind of item.",
            figure=f"{unscored:,}",
        )


def _far_pass_rate(overall: Score, scorer: Scorer) -> Iterator[Finding]:
    if scorer.calibrated and scorer.certificate and (rate := overall.corrected):
        then = scorer.certificate.scope.pass_rate.get(overall.criterion)
        if then is not None and scorer.is_turned(
            scorer.dataset.rubric.criterion(overall.criterion)
        ):
            then = 1 - then
        if then is not None and max(rate.low - then, then - rate.high) > _FAR_PASS_RATE:
            yield Finding.warning(
                "pass_rate_far_from_certified",
                f"The judge was certified at a pass rate of {percent(then)}, far from this one, "
                "so its certified agreement and kappa may not hold here.",
                figure=percent(then),
            )
