"""A judge far below chance is no bad judge: it uses the scale the other way round."""

from collections.abc import Iterator

import numpy as np

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.evaluation import Evaluation
from judgekit.commands import quoted
from judgekit.data.advice import scale_flag
from judgekit.data.tidy.direction import scale_for_reversed
from judgekit.data.tidy.scales import join_scales, split_scales
from judgekit.schema.base import updated
from judgekit.schema.findings import Finding
from judgekit.schema.pass_mark import opposite_mark

LOOKS_REVERSED = "looks_reversed"
# Kappa stays near 0 for a reversed judge where one class is rare, and the correlation does not.
_FAR_BELOW = -0.3
_STANDARD_ERRORS = 2.6


def reversal_findings(
    evaluation: Evaluation, scale: str | None, has_rubric: bool
) -> Iterator[Finding]:
    """Where a flag fixes it, the facts have the option's new value."""
    names = [each.criterion.name for each in evaluation.comparisons if _looks_reversed(each)]
    if not names or evaluation.incomplete:
        return
    runner, facts = evaluation.runner, dict[str, float | str]()
    instrument, rubric = runner.instrument, runner.instrument.rubric
    binary = [each.name for each in rubric.criteria if each.kind == "binary"]
    is_recorded = instrument.judge.is_recorded
    scales = {name: scale_for_reversed(rubric.criterion(name), is_recorded) for name in names}
    if instrument.pass_mark is not None and names == binary:
        facts["threshold"] = opposite_mark(instrument.pass_mark)
        fix = f"Give --threshold {quoted([str(facts['threshold'])])}"
    elif has_rubric and is_recorded:
        fix = (
            'Add "verdicts: reversed" to the criterion in the rubric, or remove it if it is there.'
        )
    elif not has_rubric and all(scales.values()):
        facts["scale"] = join_scales(split_scales(scale, rubric.names) | scales, rubric.names)
        fix = f"Give {scale_flag(str(facts['scale']))}"
    else:
        fix = "Have it answer the question that the raters did, with the same end as the good one."
    on = f" on {', '.join(names)}" if len(rubric.criteria) > 1 else ""
    message = (
        f"Its verdicts{on} look reversed: they run against the labels, far below chance. {fix}"
    )
    yield updated(Finding.warning(LOOKS_REVERSED, message, **facts), judge=runner.title)


def _looks_reversed(comparison: Comparison) -> bool:
    rows = comparison.both_labelled
    codes = comparison.references.code[rows], comparison.verdicts.code[rows]
    if comparison.criterion.values is None or not (rows.any() and all(map(np.ptp, codes))):
        return False
    correlation = np.corrcoef(*codes)[0, 1]
    return bool(correlation < min(_FAR_BELOW, -_STANDARD_ERRORS / np.sqrt(rows.sum())))
