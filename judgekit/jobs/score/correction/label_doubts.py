"""What a run's labels say against the judge or against themselves, and when that stops a pass."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from judgekit.calibration.gate.thresholds import DEFAULT_MAX
from judgekit.calibration.outcome_codes import ABSENT
from judgekit.jobs.score.correction.scored_items import ScoredItems
from judgekit.jobs.score.result import AgreementCheck, Score, ScoreResult
from judgekit.report.text import percent
from judgekit.schema.assessment import CriterionResult
from judgekit.schema.base import updated
from judgekit.schema.certificate import Certificate
from judgekit.schema.dataset import Dataset, items_file
from judgekit.schema.errors import name_some
from judgekit.schema.estimate import Estimate
from judgekit.schema.findings import Finding
from judgekit.schema.tables import INSUFFICIENT
from judgekit.stats.association import difference_of
from judgekit.stats.bootstrap import Bools
from judgekit.stats.means import proportion

# Agreement has fallen far when by this much, and beyond a chance of this.
_FAR, _BY_CHANCE = 0.05, 0.005


def certified_result(certificate: Certificate | None, criterion: str) -> CriterionResult | None:
    results = certificate.results if certificate else ()
    return next((result for result in results if result.criterion == criterion), None)


def check_agreement(scored: ScoredItems, certificate: Certificate | None) -> AgreementCheck | None:
    """Agreement now and then. It depends on the classes' shares, so picked sets do not compare."""
    if (now := _agreement(scored)) is None:
        return None
    certified = certified_result(certificate, scored.criterion.name)
    then = certified.metrics.get("agreement") if certified else None
    comparable = "by-label" not in (scored.sampling, certificate and certificate.sampling)
    change = _change(then, now) if then and comparable else None
    return AgreementCheck(criterion=scored.criterion.name, now=now, certified=then, change=change)


def unchecked_labels(dataset: Dataset) -> Mapping[str, pd.Series]:
    """By file, the ids whose labels would stay as they are if the outputs were generated anew.

    Those are labels that only an id ties to an output, and those in the outputs' own table.
    """
    if dataset.labels.empty or any(each.role == "human" for each in dataset.files):
        return dataset.joined_by_id
    return {items_file(dataset.files).path or dataset.name: dataset.labels["id"]}


def doubt_agreement(
    scored: ScoredItems, certificate: Certificate | None, unchecked: dict[str, Bools]
) -> Finding | None:
    """`unchecked` has, for each file, the items whose labels may be of an earlier output."""
    certified = certified_result(certificate, scored.criterion.name)
    if not (certificate and certified and (then := certified.metrics.get("agreement"))):
        return None
    if "by-label" in (scored.sampling, certificate.sampling):
        # Whatever the classes' shares, agreement is at least that on the worse of them.
        rates = filter(None, map(certified.metrics.get, ("tpr", "tnr")))
        then = min(rates, key=lambda rate: rate.value, default=then)
    # Fresh labels in another file must not hide stale ones, nor these hide in many small files.
    suspects = [([name], rows) for name, rows in unchecked.items()]
    suspects += (
        [([*unchecked], np.any([*unchecked.values()], axis=0))] if len(unchecked) > 1 else []
    )
    for files, rows in suspects:
        own = replace(scored, reference=np.where(rows, scored.reference, ABSENT))
        if (now := _agreement(own)) and _fell_far(then, now, len(suspects)):
            return Finding.warning(
                "labels_may_be_stale",
                f"The labels in {name_some(files)} may be left from earlier outputs: the judge "
                f"agrees with {now} of them, against {then} when it was certified. Label these "
                "outputs, with `judgekit labels sample`. If the labels are of these, give them in "
                "a --human file that has each one's output, in a column named output.",
                figure=f"{now} against {then}",
            )
    now = _agreement(scored)
    if now is None or _change(then, now) != "lower":
        return None
    return Finding.warning(
        "agreement_fell",
        f"The judge agrees with the raters less than when it was certified: {now} against {then}. "
        "Validate it on items like these.",
        figure=f"{now} against {then}",
        far=_fell_far(then, now),
    )


def doubt_floor(
    scored: ScoredItems, score: Score, certificate: Certificate | None
) -> Finding | None:
    """A blocker where a floor would not hold with the many items that raters cannot score.

    Many is the certificate's cap on unanswered items, beyond the share that it saw itself.
    """
    weights = scored.label_weights
    share = weights[~scored.rated].sum() / weights.sum() if weights.any() else 0.0
    if share <= usual_unscored(certificate, score.criterion):
        return None
    for check in score.gate:
        if check.decision == "fail" or check.estimate is None or check.bound is None:
            continue
        level = check.bound if check.decision == "pass" else check.estimate.value
        level, floor = map(scored.criterion.upright, (level, check.threshold))
        if level - share * (level - score.lowest) < floor:
            whose = f"outputs of {score.system}" if score.system else "outputs"
            return Finding.blocker(
                "items_raters_could_not_score",
                f"The raters could not score about {percent(share)} of the {whose} (insufficient, "
                f"or set aside), and the floor of {check.threshold:g} is met by the rest. Give "
                "those labels of the scale, or remove the inputs that cannot be judged.",
                figure=percent(share),
                system=score.system,
            )
    return None


def with_blocking_doubts(result: ScoreResult) -> ScoreResult:
    """The result, with each doubt made a blocker where a gate rests on what it doubts."""

    def blocks(finding: Finding) -> bool:
        # A finding names its criterion only where there are several.
        name, system = finding.criterion or result.results[0].criterion, finding.facts.get("system")
        floors = {row.system for row in result.results if row.criterion == name and row.gate}
        gated = [c for c in result.against if c.criterion == name and c.decision and c.decides]
        on_labels = floors | {change.system for change in gated if change.basis == "corrected"}
        match finding.code:
            case "labels_may_be_stale":
                return bool(floors or gated)
            case "agreement_fell":  # a corrected score holds however the judge errs
                return bool(finding.facts["far"]) and any(c.basis == "raw" for c in gated)
            case "labels_not_random":
                return bool(on_labels if system is None else on_labels & {system, None})
            case "labels_favour_a_system":  # each system is gated on its own labels
                return None in on_labels
        return False

    findings = (updated(each, level="blocks") if blocks(each) else each for each in result.findings)
    return updated(result, findings=tuple(findings))


def _agreement(scored: ScoredItems) -> Estimate | None:
    counted = scored[scored.reference != ABSENT]
    if not (len(counted) and scored.has_sample):
        return None
    return proportion(counted.verdict == counted.reference, counted.design).estimate()


def _change(then: Estimate, now: Estimate) -> Literal["lower", "higher", "not established"]:
    low, high = difference_of(now, then).bounds()
    return "lower" if high < 0 else "higher" if low > 0 else "not established"


def _fell_far(then: Estimate, now: Estimate, looks: int = 1) -> bool:
    change = difference_of(now, then)
    return bool(change.value < -_FAR and change.bounds(_BY_CHANCE / looks)[1] < 0)


def usual_unscored(certificate: Certificate | None, criterion: str) -> float:
    cap, certified = DEFAULT_MAX["unanswered_rate"], certified_result(certificate, criterion)
    if not (certificate and certified):
        return cap
    cap = (certificate.gates[criterion].max or {}).get("unanswered_rate", cap)
    rows = dict(zip(certified.confusion.rows, map(sum, certified.confusion.counts), strict=True))
    unscored = rows.get(INSUFFICIENT, 0) + certified.set_aside
    return cap + unscored / (sum(rows.values()) + certified.set_aside)
