"""Whether the anchors are masked as for the baseline. Their checksums are of unmasked text."""

from collections import Counter

import pandas as pd

from judgekit.judging.prompts.present import masking_digest
from judgekit.schema.certificate import Baseline
from judgekit.schema.judge import Instrument


def masks_as_before(
    baseline: Baseline, anchors: pd.DataFrame, instrument: Instrument
) -> bool | None:
    """`None` where it cannot be told, as the baseline has only counts of what was masked."""
    masked: Counter[str] = Counter()
    today = masking_digest(anchors, instrument.rubric, masked)
    if baseline.masking:
        return baseline.masking == today
    then = baseline.delivery.masked if baseline.delivery else {}
    if not (then or masked):
        return True
    # The counts of a judge made of judges are summed over the members that were asked.
    is_comparable = baseline.delivery and not instrument.judge.members
    return False if is_comparable and then != masked else None
