"""Agreement on parts of the items, and which parts are worse than the rest."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.outcome_codes import ABSENT, text_lengths
from judgekit.schema.assessment import Slice
from judgekit.schema.base import updated
from judgekit.schema.errors import InputError, did_you_mean, name_some
from judgekit.schema.tables import NOTE_COLUMNS, SPECIAL_COLUMNS, TEXT_COLUMNS
from judgekit.stats.association import below_the_rest
from judgekit.stats.bootstrap import DRAWS, DRAWS_IN_TAIL, Floats, distinct
from judgekit.stats.means import proportion
from judgekit.stats.multiplicity import holm

LENGTH = "input_length"
NO_VALUE = "(none)"
FEW_GROUPS = 10
_FEW_ITEMS = 20
_FALSE_FLAGS = 0.05
_MOST_VALUES = 100
_MOST_VALUES_UNASKED = 20
_LONGEST_VALUE_UNASKED = 80


def check_slices(items: pd.DataFrame, by: Sequence[str]) -> None:
    """Refuse a column that the items cannot be sliced by."""
    offered = [column for column in items if column not in ("id", *TEXT_COLUMNS)]
    if any(column in items for column in TEXT_COLUMNS):
        offered.append(LENGTH)
    for column in by:
        if column in TEXT_COLUMNS and column in items:
            raise InputError(
                f'Cannot slice by "{column}": it is item text, which results and certificates do '
                "not hold. Add a column that names each kind of item, and slice by that."
            )
        if column not in items and column not in offered:
            choices = f" Choose from {name_some(offered, 10)}." if offered else " Add it to them."
            hint = did_you_mean(column, map(str, offered)) or choices
            raise InputError(f'Cannot slice by "{column}": the items have no such column.{hint}')
        if column in items and (count := items[column].nunique()) > _MOST_VALUES:
            raise InputError(
                f'Cannot slice by "{column}": it has {count:,} values, and the limit is '
                f"{_MOST_VALUES}. Add a column that sorts them into fewer kinds, and slice by that."
            )


def slice_columns(items: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Each item's slices, as categories: by the columns named (else all that suit), and length."""
    check_slices(items, by)
    names = by or [str(name) for name in items if _suits(items[name])]
    columns = {
        name: items[name].astype("str").fillna(NO_VALUE).astype("category")
        for name in names
        if name in items
    }
    lengths = text_lengths(items, TEXT_COLUMNS)
    edges = length_edges(lengths)
    if LENGTH not in items and (edges or LENGTH in by):
        columns[LENGTH] = length_bands(items, lengths, edges)
    return pd.DataFrame(columns, index=items.index)


def length_edges(lengths: Floats | None) -> tuple[int, ...]:
    """The quartiles of the items' length in characters, less those that part nothing."""
    if lengths is None or len(lengths) == 0:
        return ()
    quartiles = np.unique(np.quantile(lengths, [0.25, 0.5, 0.75], method="higher"))
    if lengths.min() == quartiles[-1] < lengths.max():
        # Most items are equally short, and the few others are the ones to look at.
        return (int(quartiles[-1]) + 1,)
    return tuple(int(edge) for edge in quartiles[quartiles > lengths.min()])


def length_bands(items: pd.DataFrame, lengths: Floats | None, edges: Sequence[int]) -> pd.Series:
    """The band in which each item's length falls. NA where the items have no text."""
    bands = [ABSENT] * len(items) if lengths is None else np.searchsorted(edges, lengths, "right")
    return pd.Series(
        pd.Categorical.from_codes(bands, pd.Index(band_names(edges))), index=items.index
    )


def band_names(edges: Sequence[int]) -> list[str]:
    spans = (dict.fromkeys([f"{start:,}", f"{end - 1:,}"]) for start, end in pairwise([0, *edges]))
    names = [f"{' to '.join(span)} characters" for span in spans]
    return [*names, f"{max(edges, default=0):,} characters or more"]


def _suits(column: pd.Series) -> bool:
    """Whether to slice by it unasked. Free text would find its way into the certificate."""
    if column.name in ("id", *TEXT_COLUMNS, *SPECIAL_COLUMNS, *NOTE_COLUMNS):
        return False
    values = column.dropna().unique()
    most = _MOST_VALUES if column.name == "model" else min(_MOST_VALUES_UNASKED, len(column) // 2)
    varies = len(values) + column.hasnans > 1 or column.name == "model"
    return (
        varies
        and 0 < len(values) <= most
        and max(len(str(value)) for value in values) <= _LONGEST_VALUE_UNASKED
    )


def measure_slices(comparison: Comparison, by: Sequence[str]) -> tuple[Slice, ...]:
    """Agreement in every slice. The chance of any false flag among them is 5% at most."""
    counted = comparison.counted
    if not counted.any():
        return ()
    columns = {name: column.cat for name, column in slice_columns(comparison.items, by).items()}
    codes = {name: column.codes.to_numpy(np.int64)[counted] for name, column in columns.items()}
    agrees, design = comparison.agrees[counted], comparison.design[counted]
    # Enough draws for the smallest p-value that Holm's correction asks for.
    values = sum(np.count_nonzero(np.bincount(each[each != ABSENT])) for each in codes.values())
    draws = max(DRAWS, int(DRAWS_IN_TAIL / 2 * values / _FALSE_FLAGS))
    slices: list[Slice] = []
    tested: dict[int, float] = {}
    for name, column in columns.items():
        parts, examples = distinct(codes[name])
        p_values = below_the_rest(agrees, parts, design, draws)
        for part, value in enumerate(column.categories[codes[name][examples]]):
            rows = np.flatnonzero(parts == part)
            inside = design[rows]
            groups = len(rows) if inside.group_sizes is None else len(inside.group_sizes)
            if len(rows) < len(parts):
                tested[len(slices)] = p_values[part]
            slices.append(
                Slice(
                    column=str(name),
                    value=value,
                    n=len(rows),
                    agreement=proportion(agrees[rows], inside).estimate(),
                    flagged=False,
                    too_small=len(rows) < _FEW_ITEMS or groups < FEW_GROUPS,
                )
            )
    for place, p_value in zip(tested, holm(np.array([*tested.values()])).tolist(), strict=True):
        found = {"p_value": p_value, "flagged": p_value <= _FALSE_FLAGS}
        slices[place] = updated(slices[place], **found)
    return tuple(slices)
