"""What a validation measured, and which new items lie outside it."""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Container, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from judgekit.calibration.comparison import Comparison
from judgekit.calibration.outcome_codes import text_lengths
from judgekit.calibration.slices import LENGTH, NO_VALUE, band_names, length_bands, length_edges
from judgekit.schema.assessment import CriterionResult, Slice
from judgekit.schema.base import updated
from judgekit.schema.certificate import Certificate, Scope, hidden
from judgekit.schema.rubric import Rubric
from judgekit.schema.tables import OUTPUTS, TEXT_COLUMNS, plain_header
from judgekit.stats.bootstrap import Bools, cell_totals

# How many times longer than the longest, or shorter than the shortest, is far.
_FAR = 2
# A few words more or less are not far, however short the calibrated answers were.
_FEW_CHARACTERS = 60
# Every release brings new values of these, which says nothing of the judge.
_NAMES_RELEASE = re.compile(r"(?:^|[\W_])(?:model|version|release|date|time(?:stamp)?)(?:[\W_]|$)")
_DATE = re.compile(r"\d{4}-(?:\d\d|W\d|Q\d)|\d\d?[./]\d\d?[./]\d\d|\d{4}/\d\d?/\d|20\d{6}$")
_LONG_ITEM = "far longer than any calibrated item"
_SHORT_ITEM = "far shorter than any calibrated item"
_LONG_OUTPUT = "far longer than any calibrated output"
_SHORT_OUTPUT = "far shorter than any calibrated output"
_UNSEEN = "its {} was not among those calibrated"
_FLAGGED = "its {} is a flagged slice"


def measure_scope(
    comparisons: Sequence[Comparison], results: Sequence[CriterionResult], rubric: Rubric
) -> Scope:
    """The kinds of item that a judge was measured on, from its result on each criterion."""
    items = comparisons[0].items
    counted = np.any([comparison.counted for comparison in comparisons], axis=0)
    lengths = text_lengths(items, rubric.show) if counted.any() else None
    own = [text_lengths(items[counted], [name]) for name in _answers(items, rubric)]
    answers = np.concatenate([each for each in own if each is not None]) if own else None
    answers = None if lengths is None else answers
    slices = [each for result in results for each in result.slices]
    rates = {comparison.criterion.name: _pass_rate(comparison) for comparison in comparisons}
    return Scope(
        slices=_values_by_column(slices),
        flagged=_values_by_column([each for each in slices if each.flagged]),
        shortest=None if lengths is None else int(lengths[counted].min()),
        longest=None if lengths is None else int(lengths[counted].max()),
        answer_lengths=None if answers is None else (int(answers.min()), int(answers.max())),
        length_edges=length_edges(text_lengths(items, TEXT_COLUMNS)),
        pass_rate={name: rate for name, rate in rates.items() if rate is not None},
    )


def without_unnamed_values(result: CriterionResult, named: Collection[str]) -> CriterionResult:
    """For a certificate: digests in place of the values of columns that were sliced by unasked.

    Such a column may hold anything, customers' addresses too, and a certificate is committed.
    """
    slices = (
        each if each.column in (*named, LENGTH) else updated(each, value=hidden(each.value))
        for each in result.slices
    )
    return updated(result, slices=tuple(slices))


def _is_among(value: str, stored: Collection[str]) -> bool:
    return value in stored or hidden(value) in stored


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
    found, is_whole = [], ~_lack_texts(scope, items, rubric)
    if (lengths := text_lengths(items, rubric.show)) is not None:
        # A part of an item can show that it is too long, but not that it is too short.
        known = pd.Series(lengths, items.index).where(is_whole | (lengths > (scope.longest or 0)))
        found.append(_by_value(known, partial(_odd_length, scope)))
    for name in _answers(items, rubric):
        found.append(_by_value(items[name].str.len(), partial(_odd_answer, scope)))
    columns = {name: items[name].astype("str") for name in scope.slices if name in items}
    if LENGTH in scope.slices and LENGTH not in items and is_whole.any():
        whole = text_lengths(items, TEXT_COLUMNS)
        columns[LENGTH] = length_bands(items, whole, scope.length_edges).astype("str")
    found += [_by_value(cells, partial(_odd_slice, scope, name)) for name, cells in columns.items()]
    return reduce(pd.Series.fillna, found, pd.Series(pd.NA, index=items.index, dtype="str"))


def _lack_texts(scope: Scope, items: pd.DataFrame, rubric: Rubric) -> Bools:
    """The items without a text that the calibrated ones had, as recorded verdicts may come."""
    if scope.answer_lengths is None or scope.longest is None:
        return np.zeros(len(items), dtype=bool)
    had_inputs = scope.longest > scope.answer_lengths[1] and "input" in rubric.show
    names = [*_answers(rubric.show, rubric), *(["input"] if had_inputs else [])]
    return items.reindex(columns=names).isna().any(axis=1).to_numpy()


def is_far(reasons: pd.Series) -> Bools:
    """Which reasons of `outside_scope` are about an item's length."""
    far = {_LONG_ITEM, _SHORT_ITEM, _LONG_OUTPUT, _SHORT_OUTPUT}
    codes, distinct = pd.factorize(reasons)
    return np.array([*(each in far for each in distinct), False])[codes]


def plain_reasons(scope: Scope) -> dict[str, str]:
    """Words for people, by the reasons on slices that rows keep for programs to match on."""
    words = {}
    for column in scope.slices:
        name = "total text length" if column == LENGTH else column
        words[_UNSEEN.format(column)] = _UNSEEN.format(name)
        words[_FLAGGED.format(column)] = f"the judge did worse on items of this {name}"
    return words


def in_unseen_slice(certificate: Certificate, items: pd.DataFrame, by: Sequence[str]) -> Bools:
    """The items with a new value in a column that `--by` named, now or for the certificate.

    A new model name or date is no new kind of item.
    """
    gated = (name for gate in certificate.gates.values() for name in gate.slices)
    then = certificate.options.get("by")
    named = {*by, *gated, *(plain_header(str(n)) for n in (then if isinstance(then, list) else ()))}
    unseen = np.zeros(len(items), dtype=bool)
    for name, seen in certificate.scope.slices.items():
        if name in named and name in items and not _NAMES_RELEASE.search(name):
            cells = items[name].astype("str")
            new = [v for v in cells.dropna().unique() if not (_is_among(v, seen) or _DATE.match(v))]
            unseen |= cells.isin(new).to_numpy()
    return unseen


def why_unmeasured(scope: Scope, item: Mapping[str, str], rubric: Rubric) -> str | None:
    """`outside_scope` for one item, without the cost of a table."""
    found = [_odd_length(scope, sum(len(item.get(name, "")) for name in rubric.show))]
    found += [_odd_answer(scope, len(item.get(name, ""))) for name in _answers(rubric.show, rubric)]
    values = {name: item[name] for name in scope.slices if name in item}
    if LENGTH in scope.slices and (texts := [item[name] for name in TEXT_COLUMNS if name in item]):
        band = bisect_right(scope.length_edges, sum(map(len, texts)))
        values.setdefault(LENGTH, band_names(scope.length_edges)[band])
    found += [_odd_slice(scope, name, value) for name, value in values.items()]
    return next(filter(None, found), None)


def _by_value(cells: pd.Series, reason: Callable[[Any], str | None]) -> pd.Series:
    """Asks once for each distinct value, and for `None` in place of NA."""
    codes, values = pd.factorize(cells)
    return pd.Series(pd.array([*map(reason, values), reason(None)], "str")[codes], cells.index)


def _odd_length(scope: Scope, length: float | None) -> str | None:
    if length is None or not scope.longest or scope.shortest is None:
        return None
    if length > _FAR * scope.longest:
        return _LONG_ITEM
    return _SHORT_ITEM if length < scope.shortest / _FAR else None


def _answers(fields: Container[str], rubric: Rubric) -> list[str]:
    return [name for name in OUTPUTS if name in rubric.show and name in fields]


def _odd_answer(scope: Scope, length: float | None) -> str | None:
    """An output is measured apart too, since padding would hide beside a long input."""
    if length is None or scope.answer_lengths is None:
        return None
    shortest, longest = scope.answer_lengths
    if length > max(_FAR * longest, longest + _FEW_CHARACTERS):
        return _LONG_OUTPUT
    is_short = length < min(shortest / _FAR, shortest - _FEW_CHARACTERS)
    return _SHORT_OUTPUT if is_short else None


def _odd_slice(scope: Scope, name: str, value: str | None) -> str | None:
    if value is not None and not _is_among(value, scope.slices[name]):
        return _UNSEEN.format(name)
    is_flagged = _is_among(NO_VALUE if value is None else value, scope.flagged.get(name, ()))
    return _FLAGGED.format(name) if is_flagged else None
