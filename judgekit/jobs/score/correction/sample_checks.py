"""What the labels of a scored run say about their own drawing, and about the certificate."""

from typing import Literal

import numpy as np
import pandas as pd

from judgekit.calibration.outcome_codes import ABSENT, outcomes
from judgekit.jobs.score.correction.scored_items import ScoredItems
from judgekit.jobs.score.result import AgreementCheck
from judgekit.schema.estimate import Estimate
from judgekit.schema.findings import Finding
from judgekit.stats.association import difference_of
from judgekit.stats.bootstrap import Ints
from judgekit.stats.means import clopper_pearson, proportion

# Random samples are doubted this often, for each thing that is looked at.
_FALSE_DOUBT = 0.001


def doubt_sampling(scored: ScoredItems, systems: pd.Series | None) -> Finding | None:
    """A warning where the labelled items plainly are not the sample that was declared."""
    if scored.sampling == "by-label" or not scored.labelled.any():
        return None
    if scored.sampling == "random":
        names = [f"the verdict {name}" for name in outcomes(scored.criterion)]
        if lopsided := _lopsided(scored, scored.verdict, np.zeros_like(scored.verdict), names):
            return Finding.warning(
                "labels_not_random",
                f"{lopsided} If they were picked by verdict or by human label, say so with "
                "--sampling; otherwise the corrected score cannot be trusted.",
            )
    if systems is not None:
        codes, values = pd.factorize(systems, use_na_sentinel=False)
        names = [f"the system {value}" for value in values]
        if lopsided := _lopsided(scored, codes.astype(np.int64), scored.verdict, names):
            message = f"{lopsided} Rely on each system's own score, not on the overall one."
            return Finding.warning("labels_favour_a_system", message)
    return None


def _lopsided(scored: ScoredItems, kinds: Ints, strata: Ints, names: list[str]) -> str | None:
    """Names a kind whose share of the labels is beyond chance, were they random in each stratum."""
    labelled = scored.labelled
    chances = (np.bincount(strata, labelled) / np.bincount(strata).clip(1))[strata]
    expected = np.bincount(kinds, chances, len(names)) / labelled.sum()
    seen = np.bincount(kinds[labelled], minlength=len(names)) / labelled.sum()
    groups = scored.design.groups
    # Labels in one group may all be of a kind, so that the group counts once.
    size = labelled.sum() if groups is None else len(np.unique(groups[labelled]))
    for kind in np.argsort(-np.abs(seen - expected)):
        share = clopper_pearson(round(seen[kind] * size), size)
        low, high = share.bounds(_FALSE_DOUBT / (2 * len(names)))
        if expected[kind] < low - 1e-9 or expected[kind] > high + 1e-9:
            return (
                f"The labelled items are not a random sample: {seen[kind]:.0%} of them have "
                f"{names[kind]}, where {expected[kind]:.0%} would be expected."
            )
    return None


def check_agreement(
    scored: ScoredItems, certified: Estimate | None, comparable: bool
) -> AgreementCheck | None:
    """Agreement now and then. It depends on the classes' shares, so picked sets do not compare."""
    counted = scored[scored.reference != ABSENT]
    if not len(counted):
        return None
    now = proportion(counted.verdict == counted.reference, counted.design).estimate()
    change = _change(certified, now) if certified and comparable else None
    return AgreementCheck(
        criterion=scored.criterion.name, now=now, certified=certified, change=change
    )


def _change(then: Estimate, now: Estimate) -> Literal["lower", "higher", "not established"]:
    low, high = difference_of(now, then).bounds()
    return "lower" if high < 0 else "higher" if low > 0 else "not established"
