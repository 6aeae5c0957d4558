"""Columns which say that some of the labels beside them do not stand."""

import re
from collections.abc import Collection, Mapping

import pandas as pd

from judgekit.data.advice import UNUSED, AmbiguousInputError, Suggestion
from judgekit.data.tidy.source_table import SourceTable, recode
from judgekit.schema.label_words import SCORE, plain_word
from judgekit.schema.phrases import count
from judgekit.schema.tables import ADJUDICATOR, plain_header

_CORRECTS = re.compile("overrid|overrul|overturn|final|corrected|correction|revis|resol|adjudic")
_STATUS = re.compile(
    r"(assignment|annotation|submission|review|label|rating|work|hit)?[-_.]?status"
)
_REJECTED = ("rejected", "spam", "discarded", "invalidated")
_SAMPLE_ROWS, _FEW_CELLS = 2_000, 5


def refuse_rejected_work(
    table: SourceTable, read: Collection[str], others: Collection[str]
) -> None:
    """Crowd platforms keep the answers of workers who were turned down, beside a status."""
    frame = table.frame
    for name in filter(_STATUS.fullmatch, others):
        rows = recode(frame[name], plain_word).isin(_REJECTED)
        rows &= (frame[list(read)] != "").any(axis=1).to_numpy()
        if rows.any():
            header = table.header(name)
            cause = (
                f'{header} is "{table.first(rows, name)}" for {count(rows.sum(), "labelled row")}. '
                "If that work was turned down, remove the rows or blank their labels."
            )
            when = f'labels marked "{table.first(rows, name)}" are to count all the same'
            counted = Suggestion(when, {UNUSED: [header]})
            raise AmbiguousInputError(str(table.fault(rows, cause)), [counted])


def refuse_corrections(
    table: SourceTable, read: Mapping[str, str], others: Collection[str]
) -> None:
    """A column that is filled only where it contradicts the labels may well overrule them.

    `read` has the criterion of each column of labels, and `others` are the columns to examine.
    """
    frame = table.frame
    filled = {name: (frame[name] != "").to_numpy() for name in others}
    for label, criterion in read.items() if others else ():
        labelled = (frame[label] != "").to_numpy()
        for name in (n for n in others if n != label and plain_header(criterion) in n):
            rows = (filled[name] & labelled).nonzero()[0]
            if not 0 < len(rows) < labelled.sum() / 2:
                continue
            own, labels = (_plain(frame[n].iloc[rows[:_SAMPLE_ROWS]]) for n in (name, label))
            scale = _plain(frame[label][labelled].iloc[:_SAMPLE_ROWS])
            differing = (own != labels).mean()
            if says_corrected(name):
                overrules = differing > 0.5
            else:  # unrelated numbers differ from ratings too
                overrules = differing >= 0.8 and len(rows) >= _FEW_CELLS
                overrules &= not own.str.fullmatch(SCORE).all()
            if overrules and own.isin(scale).mean() >= 0.9:
                raise _corrections(table, name, label, criterion, len(rows))


def says_corrected(header: str) -> bool:
    return header != ADJUDICATOR and bool(_CORRECTS.search(header))


def _plain(column: pd.Series) -> pd.Series:
    return pd.Series(recode(column, plain_word)).astype("str")


def _corrections(
    table: SourceTable, name: str, label: str, criterion: str, rows: int
) -> AmbiguousInputError:
    header, own = table.header(name), table.header(label)
    flags = {"human": [own]} if label == "label" else {}
    flags[f"human_{ADJUDICATOR}_{plain_header(criterion)}" if criterion else ADJUDICATOR] = [header]
    return AmbiguousInputError(
        f'{table.name}: "{header}" is filled on only {count(rows, "labelled row")}, where it '
        f'mostly contradicts "{own}".',
        [
            Suggestion(f'"{header}" overrules the labels', flags),
            Suggestion(f'"{header}" holds something else', {UNUSED: [header]}),
        ],
        f'If it overrules the labels, head it "{ADJUDICATOR}".',
    )
