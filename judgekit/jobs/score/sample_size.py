"""How much to judge: what a score would send and cost, and what sample would do."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil

import numpy as np

from judgekit.commands import spell
from judgekit.jobs.score.calls import Part
from judgekit.jobs.score.inputs import ScoreInputs
from judgekit.jobs.score.result import SampleAdvice, ScoreResult
from judgekit.jobs.score.setup import ScoreSetup, certified_rates
from judgekit.jobs.score.subsample import enough_groups, noise_of_labels, noise_of_rates
from judgekit.judging.session import Session
from judgekit.options import ScoreOptions
from judgekit.schema.base import updated
from judgekit.schema.calling import Preview
from judgekit.schema.certificate import Certificate

_WORTH_SAMPLING = 0.7


def preview_score(
    result: ScoreResult, options: ScoreOptions, parts: Sequence[Part], session: Session
) -> ScoreResult:
    (inputs, setup), *_ = parts
    session = replace(session, reply_tokens=_reply_tokens(inputs.certificate))
    found = (
        inputs.runner.preview(one.labelled.items, session.on(own.dataset)) for own, one in parts
    )
    previews = list(filter(None, found))
    previews[1:] = [updated(each, judge=f"{each.judge}, old outputs") for each in previews[1:]]
    # A comparison of releases rests on the verdicts alone, so every one of them helps it.
    is_open = options.sample is None and options.against is None
    advice = _advise(inputs, setup, previews[0]) if previews and is_open else None
    return updated(
        result,
        decision="dry-run",
        previews=tuple(previews),
        sample_advice=advice,
        next_command=advice and spell(replace(options, sample=advice.n)),
    )


def larger_sample(result: ScoreResult, options: ScoreOptions) -> str | None:
    """Where a sample left the comparison open, the command for one that is likely to decide."""
    needs = [one.needed for one in result.against if one.decides and one.basis == "raw"]
    if result.sample is None or result.decision != "inconclusive" or not any(needs):
        return None
    more = max(each.likely or result.sample.of for each in needs if each)
    size = result.sample.n + more * len({one.system for one in result.against})
    return spell(replace(options, sample=size if size < result.sample.of else None))


def _reply_tokens(certificate: Certificate | None) -> int | None:
    """The mean length of the judge's replies when it was certified."""
    usage = certificate.usage if certificate else None
    return ceil(usage.output_tokens / usage.calls) if usage and usage.output_tokens else None


def _advise(inputs: ScoreInputs, setup: ScoreSetup, preview: Preview) -> SampleAdvice | None:
    """Beyond some size, a corrected score is as sure as the labels behind it let it be."""
    noises, total = list(_noises(inputs, setup)), len(setup.usual)
    if not noises:
        return None
    groups = total if setup.labelled.groups is None else len(np.unique(setup.labelled.groups))
    size = ceil(enough_groups(noises, groups) * total / groups)
    share = (size + min(len(setup.labelled.rows), size) * (1 - size / total)) / total
    saved = round((preview.calls - preview.cached) * (1 - share))
    if share > _WORTH_SAMPLING or not saved:
        return None
    cost = preview.likely_cost and preview.likely_cost * (1 - share)
    return SampleAdvice(n=size, of=total, calls_saved=saved, cost_saved=cost)


def _noises(inputs: ScoreInputs, setup: ScoreSetup) -> Iterator[float]:
    """For each score that will be corrected, the variance that no further verdict removes."""
    certificate = inputs.certificate if inputs.calibrated else None
    results = {each.criterion: each for each in certificate.results} if certificate else {}
    for criterion in setup.labelled.criteria:
        certified = results.get(criterion.name)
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
