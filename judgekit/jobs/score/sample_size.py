"""How much to judge: what a score would send and cost, and what sample would do."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil

import numpy as np
import pandas as pd

from judgekit.commands import spell
from judgekit.jobs.score.calls import Part, calls_on, judge_parts, preview_parts
from judgekit.jobs.score.correction.label_doubts import certified_result
from judgekit.jobs.score.decision import single_runs
from judgekit.jobs.score.inputs import ScoreInputs
from judgekit.jobs.score.releases.comparison import pair_releases
from judgekit.jobs.score.releases.fixed_suite import SuiteRuns
from judgekit.jobs.score.releases.missing import retire
from judgekit.jobs.score.releases.old_release import OldOutputs, OldRows
from judgekit.jobs.score.releases.resolution import forecast
from judgekit.jobs.score.releases.sides import Release
from judgekit.jobs.score.result import SampleAdvice, ScoreResult
from judgekit.jobs.score.rows import score_rows
from judgekit.jobs.score.setup import ScoreSetup, certified_rates
from judgekit.jobs.score.subsample import enough_groups, noise_of_labels, noise_of_rates
from judgekit.judging.session import Session
from judgekit.options import ScoreOptions
from judgekit.schema.base import updated
from judgekit.schema.calling import Preview
from judgekit.schema.certificate import Certificate
from judgekit.schema.tables import SYSTEM_COLUMNS
from judgekit.schema.text_digest import TEXT_DIGEST

_WORTH_SAMPLING = 0.7


def preview_score(
    result: ScoreResult,
    options: ScoreOptions,
    parts: Sequence[Part],
    session: Session,
    old: OldOutputs | OldRows | None = None,
) -> ScoreResult:
    (inputs, setup), *_ = parts
    previews = preview_parts(parts, session)
    # A comparison of releases rests on the verdicts alone, so every one of them helps it.
    is_open = options.sample is None and options.against is None
    advice = _advise(inputs, setup, previews) if previews and is_open else None
    result = updated(
        result,
        decision="dry-run",
        previews=tuple(previews),
        sample_advice=advice,
        next_command=advice and spell(replace(options, sample=advice.n)),
    )
    if old is None or not setup.drops:
        return result
    before = old.rows if isinstance(old, OldRows) else _known_rows(parts[1], session)
    releases = Release(before), Release(_known_rows(parts[0], session), setup.unjudged)
    return _with_forecasts(result, options, parts[0], *releases)


def _known_rows(part: Part, session: Session) -> pd.DataFrame:
    """The rows as far as they are known without a call: only recorded verdicts are."""
    inputs, setup = part
    if not any(each.runner.traits.live for each in inputs.scorers):
        calls = calls_on(judge_parts([part], session, []), 0)
        return score_rows(inputs.compare(setup.labelled, calls), setup, inputs)
    rows = setup.labelled.items.filter(["id", "hard_case", *SYSTEM_COLUMNS])
    rows = rows.assign(**{TEXT_DIGEST: setup.digests}, status="error", label=None)
    names = inputs.dataset.rubric.names
    return pd.concat([rows.assign(criterion=name) for name in names], ignore_index=True)


def _with_forecasts(
    result: ScoreResult, options: ScoreOptions, part: Part, old: Release, new: Release
) -> ScoreResult:
    """For each gated criterion and each system, what its gate could show."""
    (inputs, setup), forecasts = part, []
    compared = pair_releases(old, new, inputs.dataset.rubric, options.unpaired)
    for each in retire(compared, options.retire)[0]:
        name, sides = each.criterion.name, each.sides
        drops = [drop for (criterion, _), drop in setup.drops.items() if criterion == name]
        if not (drops and sides and len(sides.new)):
            continue
        gaps = _certified_gaps(inputs.of(name).certificate, name)
        forecasts.append(forecast(sides, min(drops), options.fixed_suite, gaps))
        runs = SuiteRuns.of(sides) if options.fixed_suite and sides.paired else None
        if runs and runs.single.any():
            single = runs.count_prompts(runs.single)
            result = result.with_findings(single_runs(single, forecasts[-1].prompts))
    claim = "these items" if options.fixed_suite else "items like these"
    return updated(result, forecasts=tuple(forecasts), claim=claim)


def _certified_gaps(certificate: Certificate | None, criterion: str) -> float:
    """The share of items that the judge left unanswered when it was certified."""
    certified = certified_result(certificate, criterion)
    total = sum(dict(certified.counts).values()) if certified else 0
    return 1 - certified.counts.ok / total if certified and total else 0.0


def _advise(
    inputs: ScoreInputs, setup: ScoreSetup, previews: Sequence[Preview]
) -> SampleAdvice | None:
    """Beyond some size, a corrected score is as sure as the labels behind it let it be."""
    noises, total = list(_noises(inputs, setup)), len(setup.usual)
    if not noises:
        return None
    groups = total if setup.labelled.groups is None else len(np.unique(setup.labelled.groups))
    size = ceil(enough_groups(noises, groups) * total / groups)
    share = (size + min(len(setup.labelled.rows), size) * (1 - size / total)) / total
    saved = round(sum(each.calls - each.cached for each in previews) * (1 - share))
    if share > _WORTH_SAMPLING or not saved:
        return None
    costs = [each.likely_cost for each in previews]
    cost = None if None in costs else sum(filter(None, costs)) * (1 - share)
    return SampleAdvice(n=size, of=total, calls_saved=saved, cost_saved=cost)


def _noises(inputs: ScoreInputs, setup: ScoreSetup) -> Iterator[float]:
    """For each score that will be corrected, the variance that no further verdict removes."""
    for criterion in setup.labelled.criteria:
        certificate = inputs.of(criterion.name).holding
        certified = certified_result(certificate, criterion.name)
        labels = int(setup.labelled.references[criterion.name].counted(setup.labelled.items).sum())
        if labels:
            metrics = certified.metrics if certified else {}
            kappa = metrics.get("weighted_kappa") or metrics.get("kappa")
            if kappa and setup.labelled.sampling != "by-label":
                yield noise_of_labels(labels, kappa.value)
        elif certificate:
            rates = certified_rates(criterion, setup, inputs)
            if not isinstance(rates, str):
                yield noise_of_rates(rates, certificate.scope.pass_rate.get(criterion.name, 0.5))
