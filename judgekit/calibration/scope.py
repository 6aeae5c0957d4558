"""What a validation measured, and which new items lie outside it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.outcome_codes import text_lengths
from judgekit.calibration.slices import LENGTH, NO_VALUE, length_bands, length_edges
from judgekit.schema.certificate import Scope
from judgekit.schema.rubric import Rubric
from judgekit.schema.validation import CriterionResult, Slice
from judgekit.stats.bootstrap import Bools, cell_totals

# How many times longer than the longest, or shorter than the shortest, is far.
_FAR = 2


def measure_scope(
    comparisons: Sequence[Comparison], results: Sequence[CriterionResult], rubric: Rubric
) -> Scope:
    """From one judge's comparisons and results, one for each criterion."""
    items = comparisons[0].items
    counted = np.any([comparison.counted for comparison in comparisons], axis=0)
    lengths = text_lengths(items, rubric.show) if counted.any() else None
    slices = [each for result in results for each in result.slices]
    rates = {comparison.criterion.name: _pass_rate(comparison) for comparison in comparisons}
    return Scope(
        slices=_values_by_column(slices),
        flagged=_values_by_column([each for each in slices if each.flagged]),
        shortest=None if lengths is None else int(lengths[counted].min()),
        longest=None if lengths is None else int(lengths[counted].max()),
        length_edges=length_edges(items),
        pass_rate={name: rate for name, rate in rates.items() if rate is not None},
    )


def _values_by_column(slices: Sequence[Slice]) -> dict[str, tuple[str, ...]]:
    return {
        column: tuple(dict.fromkeys(each.value for each in slices if each.column == column))
        for column in dict.fromkeys(each.column for each in slices)
    }


def _pass_rate(comparison: Comparison) -> float | None:
    rows = comparison.counted & (comparison.references.code < 2)
    if comparison.criterion.kind != "binary" or not rows.any():
        return None
    totals = cell_totals(comparison.references.code[rows], 2, comparison.design[rows])
    return float(totals[1] / totals.sum())


def outside_scope(scope: Scope, items: pd.DataFrame, rubric: Rubric) -> pd.Series:
    """Why each item is unmeasured, or NA. A column that the items lack says nothing of them."""
    found: list[tuple[Bools, str]] = []
    lengths = text_lengths(items, rubric.show)
    if lengths is not None and scope.longest and scope.shortest is not None:
        found.append((lengths > _FAR * scope.longest, "far longer than any calibrated item"))
        found.append((lengths < scope.shortest / _FAR, "far shorter than any calibrated item"))
    columns = {name: items[name].astype("str") for name in scope.slices if name in items}
    if LENGTH in scope.slices and LENGTH not in items:
        columns[LENGTH] = length_bands(items, scope.length_edges).astype("str")
    for name, values in columns.items():
        flagged = values.fillna(NO_VALUE).isin(scope.flagged.get(name, ()))
        unseen = values.notna() & ~values.isin(scope.slices[name])
        found.append((unseen.to_numpy(), f"its {name} was not among those calibrated"))
        found.append((flagged.to_numpy(), f"its {name} is a flagged slice"))

    reasons = pd.Series(pd.NA, index=items.index, dtype="str")
    for rows, reason in reversed(found):
        reasons[rows] = reason
    return reasons
