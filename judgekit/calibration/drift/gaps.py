"""Whether the anchors that got no verdict at an audit are spread evenly over all of them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from judgekit.calibration.drift.alarm import AnchorHistory
from judgekit.calibration.outcome_codes import ABSENT, outcomes
from judgekit.stats.bootstrap import Bools
from judgekit.stats.exact_tests import overlap_p_value

_ALPHA = 0.01
_MOST_VALUES = 20


def uneven_gap(history: AnchorHistory, slices: pd.DataFrame) -> str | None:
    """The kind of anchor that lacks verdicts most clearly beyond chance, in words.

    A change on such anchors would go unseen, however stable the others are.
    """
    known = (history.before != ABSENT).any(axis=(0, 1))
    lacking = ~history.compared[known]
    if not lacking.any():
        return None
    kinds = [(words, rows[known]) for words, rows in _kinds(history, slices) if rows[known].any()]
    tests = [(overlap_p_value(lacking, rows), words, rows) for words, rows in kinds]
    p, words, rows = min(tests, key=lambda test: test[0])
    if p > _ALPHA / len(tests):
        return None
    return (
        f"{lacking[rows].sum():,} of the {rows.sum():,} anchors {words} have no verdict, against "
        f"{lacking[~rows].sum():,} of the other {(~rows).sum():,}"
    )


def _kinds(history: AnchorHistory, slices: pd.DataFrame) -> Iterator[tuple[str, Bools]]:
    names = outcomes(history.criterion)
    certified = history.before[0].max(axis=0)
    for words, codes in (("labelled", history.references), ("first judged", certified)):
        for code in np.unique(codes[codes != ABSENT]):
            yield f'{words} "{names[code]}"', codes == code
        if len(history.criterion.labels) > _MOST_VALUES:  # each point alone has too few anchors
            middle = int(np.median(codes))
            yield f"{words} below {names[middle]}", (codes != ABSENT) & (codes < middle)
            yield f"{words} above {names[middle]}", codes > middle
    for column in slices:
        for value in slices[column].value_counts().index[:_MOST_VALUES]:
            yield f"with {column}={value}", slices[column].isin([value]).to_numpy()
