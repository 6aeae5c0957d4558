"""Correcting a pass rate by the judge's error rates, where no random sample has labels."""

from dataclasses import dataclass

import numpy as np

from judgekit.calibration.outcome_codes import outcomes
from judgekit.jobs.score.correction.scored_items import ScoredItems
from judgekit.schema.assessment import CriterionResult
from judgekit.schema.estimate import Estimate
from judgekit.stats.bootstrap import DRAWS, Floats, Measured, generator
from judgekit.stats.means import clopper_pearson, proportion

_FAIL, _PASS = 0, 1
_PLAINLY = 0.001


@dataclass(frozen=True)
class ErrorRates:
    """How often the judge says pass, over all items of a class: an abstention is not a pass."""

    tpr: Estimate
    fpr: Estimate
    counts: tuple[tuple[int, ...], ...]
    """Items that raters failed and that they passed, by the judge's outcome."""
    source: str


def rates_of_labels(scored: ScoredItems) -> ErrorRates | str:
    """Error rates from labels that were picked by their class, or the reason for none."""
    classes = [scored[scored.reference == code] for code in (_FAIL, _PASS)]
    if not all(len(items) for items in classes):
        return "Labels picked by their class must include both passes and fails."
    fpr, tpr = (proportion(items.verdict == _PASS, items.design).estimate() for items in classes)
    size = len(outcomes(scored.criterion))
    counts = tuple(tuple(np.bincount(items.verdict, minlength=size).tolist()) for items in classes)
    return ErrorRates(tpr, fpr, counts, "the labelled items")


def rates_of_certificate(result: CriterionResult, names: tuple[str, ...]) -> ErrorRates | str:
    """A certificate's error rates, which allow for its groups and weights. `names`: outcomes."""
    tpr, tnr, table = result.metrics.get("tpr"), result.metrics.get("tnr"), result.confusion
    if tpr is None or tnr is None:
        return "The certificate's labels do not include both passes and fails."
    rows = (table.counts[table.rows.index(label)] for label in ("fail", "pass"))
    named = (dict(zip(table.columns, row, strict=True)) for row in rows)
    failed, passed = (tuple(row.get(name, 0) for name in names) for row in named)
    if failed[_FAIL] + failed[_PASS] == sum(failed):
        fpr = Estimate(value=1 - tnr.value, low=1 - tnr.high, high=1 - tnr.low, n=tnr.n)
    elif np.isclose(tnr.value, failed[_FAIL] / sum(failed)):
        # The certificate has no interval for this rate; groups widen it as they do its sibling.
        low, high = clopper_pearson(failed[_FAIL], sum(failed)).bounds()
        fpr = _widened(
            clopper_pearson(failed[_PASS], sum(failed)), (tnr.high - tnr.low) / (high - low)
        )
    else:
        return "The certificate's labels were weighted, which hides how often it passes a fail."
    return ErrorRates(tpr, fpr, (failed, passed), "the certificate's items")


def correct_by_rates(scored: ScoredItems, rates: ErrorRates) -> Measured | str:
    """The pass rate that raters would give, or why the rates cannot tell."""
    if rates.tpr.value <= rates.fpr.value:
        return f"On {rates.source} the judge passed bad outputs as often as good ones."
    # The rates say nothing of a status that never occurred: such items may be worth anything.
    occurred = np.sum(rates.counts, axis=0) > 0
    known = scored[scored.answered | occurred[scored.verdict]]
    if not len(known):
        return "The judge gave no verdict."
    design = known.design.unweighted
    most = max(clopper_pearson(sum(row[2:]), sum(row)).bounds(_PLAINLY)[1] for row in rates.counts)
    if proportion(~known.answered, design).bounds(_PLAINLY)[0] > most:
        return f"Far more items have no verdict here than among {rates.source}."

    observed = proportion(known.verdict == _PASS, design).estimate()
    rate = rogan_gladen(observed, rates.tpr, rates.fpr)
    if len(set(rate.bounds())) == 1:
        return f"The judge's error rates on {rates.source} cannot explain its pass rate here."
    share = len(known) / len(scored)

    def quantiles(tail: float) -> tuple[float, float]:
        low, high = rate.bounds(tail)
        return low * share, 1 - (1 - high) * share

    return Measured(rate.value, rate.n, quantiles)


def _widened(rate: Measured, factor: float) -> Estimate:
    low, high = (rate.value + (bound - rate.value) * factor for bound in rate.bounds())
    return Estimate(value=rate.value, low=low, high=high, n=rate.n)


def rogan_gladen(observed: Estimate, tpr: Estimate, fpr: Estimate) -> Measured:
    """The true rate, given how often the test is positive: in all, and on each true class.

    `tpr` must exceed `fpr`. Both bounds reach the same end where the three cannot all be true.
    """
    rng = generator()

    def draw(rate: Estimate, more_hits: float, more_misses: float) -> Floats:
        size = _effective_size(rate)
        hits = rng.standard_gamma(size * rate.value + more_hits, DRAWS)
        misses = rng.standard_gamma(size * (1 - rate.value) + more_misses, DRAWS)
        shares: Floats = hits / (hits + misses)
        return shares

    seen = draw(observed, 0.5, 0.5)

    def solve(true: Floats, false: Floats, uninformative: float) -> Floats:
        rates = np.full(DRAWS, uninformative)
        np.divide(seen - false, true - false, out=rates, where=true > false)
        return rates.clip(0, 1)

    return Measured.from_draws(
        min(max((observed.value - fpr.value) / (tpr.value - fpr.value), 0.0), 1.0),
        tpr.n + fpr.n,
        solve(draw(tpr, 0.5, 0), draw(fpr, 0.5, 0), 0.0),
        solve(draw(tpr, 0, 0.5), draw(fpr, 0, 0.5), 1.0),
        (0.0, 1.0),
    )


def _effective_size(rate: Estimate) -> float:
    """The number of independent observations that would give this interval."""
    low, high = clopper_pearson(round(rate.value * rate.n), rate.n).bounds()
    return rate.n * min(1.0, (high - low) / (rate.high - rate.low)) ** 2
