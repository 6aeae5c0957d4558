"""The score of a set of items: as the judge gives it, and corrected to what raters would say."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from judgekit.calibration.outcome_codes import count_statuses, outcomes
from judgekit.calibration.slices import FEW_GROUPS
from judgekit.jobs.score.correction.error_rates import ErrorRates, correct_by_rates, rates_of_labels
from judgekit.jobs.score.correction.poststratification import Sample, post_stratify
from judgekit.jobs.score.correction.scored_items import ScoredItems
from judgekit.jobs.score.release_gate import UNGATED, Floors
from judgekit.jobs.score.result import Figures, Method, Score
from judgekit.report.text import percent
from judgekit.schema.errors import name_some
from judgekit.schema.estimate import Estimate
from judgekit.schema.findings import Finding
from judgekit.schema.history import Measure
from judgekit.schema.rubric import Criterion
from judgekit.stats.bootstrap import Measured
from judgekit.stats.means import bounded_mean, proportion

MEASURES: dict[str, Measure] = {
    "binary": "pass rate",
    "ordinal": "mean score",
    "pairwise": "win rate",
    "categorical": "share",
}


def measure_of(criterion: Criterion) -> dict[str, Any]:
    """The fields of `Directed`."""
    word = criterion.unsaid_pass
    return {"measure": MEASURES[criterion.kind], "direction": criterion.better, "share_of": word}


@dataclass(frozen=True)
class _Correction:
    method: Method
    text: str
    """What the method assumes, or why there is none."""
    by_category: Mapping[str | None, Measured] = field(default_factory=dict)


def score_items(
    scored: ScoredItems,
    rates: ErrorRates | str,
    floors: Floors = UNGATED,
    system: str | None = None,
) -> Score:
    """Correct by these items' own labels, else by `rates`; a string is why that will not do."""
    criterion = scored.criterion
    categories = criterion.labels if criterion.values is None else (None,)
    correction = _correct(scored, rates, categories)
    figures = [_figures(scored, name, correction.by_category.get(name)) for name in categories]
    reason = None if correction.by_category else correction.text
    lowest, highest = criterion.ends
    drawn = scored if scored.extra is None else scored[scored.sampled]
    return Score(
        **dict(figures[0]),
        criterion=criterion.name,
        system=system,
        scale=criterion.kind,
        **measure_of(criterion),
        lowest=lowest,
        highest=highest,
        n=len(drawn),
        counts=count_statuses(drawn.verdict, criterion),
        raw_over=f"the items with a judge's label, {drawn.answered.sum():,} of {len(drawn):,}",
        method=correction.method,
        assumes=None if reason else correction.text,
        reason=reason,
        shares=tuple(figures) if criterion.values is None else (),
        labelled=int(scored.rated.sum()),
        human_insufficient=int((scored.reference == len(criterion.labels)).sum()),
        set_aside=int(scored.set_aside.sum()),
        unmeasured=int(scored.unmeasured.sum()),
        gate=floors.check(correction.by_category, reason and reason.removesuffix(".")),
        findings=tuple(_findings(scored, correction.method)),
    )


def _correct(
    scored: ScoredItems, rates: ErrorRates | str, categories: tuple[str | None, ...]
) -> _Correction:
    if not scored.has_sample:
        if scored.rated.any() and isinstance(rates, str):
            rates = (
                "Only items without a verdict that counts have labels. Label a random sample too."
            )
        elif scored.labelled.any() and not scored.rated.any():
            fix = "Check that the criterion applies" if scored.labelled.all() else "Label more"
            rates = f"The raters could score none of the items that they labelled. {fix}."
        return _by_rates(scored, rates)
    if scored.sampling == "by-label":
        if scored.criterion.kind != "binary":
            return _Correction("none", "Labels picked by their class correct only a pass rate.")
        return _by_rates(scored, rates_of_labels(scored))
    assumes = "The labelled items are assumed to be a random sample (see --sampling)."
    if scored.sampling == "by-verdict":
        drawn = "at random" if scored.design.weights is None else "with the recorded chances"
        assumes = f"The labelled items are assumed to be drawn {drawn} within each verdict."
    corrected = {name: post_stratify(scored.by_raters(name)) for name in categories}
    return _Correction("post-stratified", assumes, corrected)


def _by_rates(scored: ScoredItems, rates: ErrorRates | str) -> _Correction:
    if isinstance(rates, str):
        return _Correction("none", rates)
    corrected = correct_by_rates(scored[scored.sampled], rates)
    if isinstance(corrected, str):
        return _Correction("none", f"{corrected} Label a random sample, and give it with --human.")
    assumes = (
        f"The correction assumes that the judge errs here as it did on {rates.source}, where it "
        f"passed {percent(rates.tpr.value)} of good outputs and {percent(rates.fpr.value)} of bad "
        "ones. Another system's outputs may break that, and the interval does not allow for it."
    )
    return _Correction("error-rates", assumes, {None: corrected})


def _figures(scored: ScoredItems, category: str | None, measured: Measured | None) -> Figures:
    corrected = measured.estimate() if measured else None
    is_random = scored.has_sample and scored.sampling != "by-label"
    human = plain_mean(scored.by_raters(category)) if is_random else None
    return Figures(
        category=category,
        raw=plain_mean(scored.by_judge(category)),
        corrected=corrected,
        human_only=human,
        gain=1 - _width(corrected) / _width(human) if corrected and human else None,
    )


def _width(estimate: Estimate) -> float:
    return estimate.high - estimate.low


def plain_mean(sample: Sample) -> Estimate | None:
    known = sample[sample.valued]
    if not len(known.values):
        return None
    if (known.lowest, known.highest) == (0, 1) and not (known.values % 1).any():
        return proportion(known.values == 1, known.design).estimate()
    return bounded_mean(known.values, known.lowest, known.highest, known.design).estimate()


def _findings(scored: ScoredItems, method: Method) -> Iterator[Finding]:
    if method == "post-stratified":
        strata = scored.strata
        bare = scored.verdict[~np.isin(strata, strata[scored.labelled])]
        if len(bare):
            names = name_some(outcomes(scored.criterion)[code] for code in np.unique(bare))
            yield Finding.warning(
                "unlabelled_verdict",
                f"No label falls on a verdict of {names} ({len(bare):,} of {len(scored):,} "
                "items). Those take the labelled mean, and the whole scale in the interval.",
                figure=f"{names} ({len(bare):,})",
            )
    if scored.design.groups is not None:
        groups = scored.design.groups[scored.rated] if scored.rated.any() else scored.design.groups
        if (count := len(np.unique(groups))) < min(FEW_GROUPS, len(groups)):
            yield Finding.warning(
                "few_groups",
                f"The {'labels' if scored.rated.any() else 'items'} come from fewer than "
                f"{FEW_GROUPS} groups ({count}), so the interval is wide.",
                groups=count,
            )
