"""Items that several columns name together, and ids that stand for more than one item."""

import re
from collections.abc import Collection, Sequence

import pandas as pd

from judgekit.data.columns import JOINER, column_flag, words_of
from judgekit.data.tidy.source_table import SourceTable
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.tables import TEXT_COLUMNS

_SPEAKERS = ("rater", "judge", "criterion", "order", "repeat")
# A header with one of these words tells of the rating, and not of what was rated.
_OF_A_RATING = re.compile(
    "time|timestamp|date|at|created|updated|duration|seconds|ms|latency|cost|tokens|notes?"
    "|comments?|remarks?|reason|reasoning|rationale|explanation|feedback|confidence|score|prob"
    "|probability|error|attempt|retry|revision|annotation|assignment|unnamed"
)
_LONGEST_NAME = 100


def joined_id(frame: pd.DataFrame, headers: Sequence[str]) -> pd.Series:
    """`81+2+gpt-4`. No two rows get one id unless they agree in every part."""
    first, *others = (
        frame[header]
        .str.strip()
        .str.replace(r"^(\d+)\.0$", r"\1", regex=True)
        .str.replace(r"([+\\])", r"\\\1", regex=True)
        for header in headers
    )
    for other in others:
        first = first + JOINER + other
    return first


def refuse_shared_ids(table: SourceTable, taken: Collection[str]) -> None:
    """A later row replaces a rater's earlier one, unless it is about something else.

    `taken` are the columns of labels and verdicts; the rest describe the item.
    """
    frame = table.frame
    names = [name for name in frame.columns if name not in ("id", *taken) and _of_an_item(name)]
    keys = ["id", *(name for name in _SPEAKERS if name in frame and name in taken)]
    if not names or not (again := frame.duplicated(keys, keep=False).to_numpy()).any():
        return
    repeated = frame.loc[again, [*keys, *names]]
    by_key = repeated[names].mask(repeated[names] == "").groupby([repeated[key] for key in keys])
    varies = by_key.transform("nunique") > 1
    differing = [name for name in names if varies[name].any()]
    apart = _telling_apart(frame, ["id"], differing)
    if not (apart or (differing and taken)):
        return
    rows = again.copy()
    rows[again] = (varies.any(axis=1) & repeated.duplicated(keys)).to_numpy()
    fix = "Give each item an id of its own."
    if apart:
        own = table.headers.get("id", "id").split(JOINER)
        fix = f"Name an item by them all: {column_flag('id', *own, *map(table.header, apart))}"
        if taken:
            fix = (
                f'(A column for who rated is headed "rater" or "judge", for a run "repeat".) {fix}'
            )
    raise table.fault(
        rows,
        f'an earlier row has the id "{table.first(rows, "id")}" with another '
        f"{name_some(map(table.header, differing), 8)}, so they are different items. {fix}",
    )


def missing_id(table: SourceTable, taken: Collection[str]) -> InputError:
    """Offers the columns that tell the rows apart, where some do."""
    frame = table.frame
    speakers = [name for name in _SPEAKERS if name in frame]
    names = [name for name in frame.columns if name not in (*taken, *speakers)]
    likely = [name for name in names if words_of(name)[-1:] in (["id"], ["idx"], ["index"])]
    apart = _telling_apart(frame, speakers, likely)
    apart += _telling_apart(frame, [*speakers, *apart], [*filter(_of_an_item, names)]) * bool(apart)
    flag = column_flag("id", *map(table.header, apart))
    return InputError(
        f'{table.name}: no "id" column among {name_some(map(table.header, frame.columns), 12)}. '
        f"Add one, or say what names an item, as with {flag}"
    )


def _of_an_item(header: str) -> bool:
    return not any(map(_OF_A_RATING.fullmatch, words_of(header)))


def _telling_apart(frame: pd.DataFrame, given: Sequence[str], names: Sequence[str]) -> list[str]:
    """The columns of `names` that tell apart rows which are equal in the `given` columns."""
    short = [
        name
        for name in names
        if name not in (*TEXT_COLUMNS, "messages") and frame[name].str.len().max() <= _LONGEST_NAME
    ]
    chosen: list[str] = []

    def distinct(columns: list[str]) -> int:
        return int((~frame.duplicated(columns)).sum()) if columns else 1

    for name in sorted(short, key=lambda name: frame[name].nunique()):
        if distinct([*given, *chosen, name]) > distinct([*given, *chosen]):
            chosen.append(name)
    return [name for name in short if name in chosen]
