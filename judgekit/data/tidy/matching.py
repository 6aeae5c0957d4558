"""Joining labels and verdicts to their items, and to one another."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from judgekit.data.formats.cells import TEXT, arrow, text_column
from judgekit.data.tidy.source_table import SourceTable, some
from judgekit.schema.errors import InputError
from judgekit.schema.phrases import count


def ids_seen(parts: Sequence[SourceTable]) -> pd.Series:
    chunks = [chunk for part in parts for chunk in arrow(part.frame["id"]).chunks]
    return pd.Series(text_column([pc.unique(pa.chunked_array(chunks, TEXT))]), name="id")


def _places(ids: pd.Series, among: pd.Series) -> np.ndarray:
    return np.asarray(pc.index_in(arrow(ids), arrow(among)).fill_null(-1))


def id_places(ids: pd.Series, known: pd.Series) -> np.ndarray:
    """Each id's place among the known ones, or -1."""
    places = _places(ids, known)
    if (places < 0).all():  # pandas saves whole numbers as 7.0 once a column has had a gap
        places = _places(ids.str.removesuffix(".0"), known.str.removesuffix(".0"))
    return places


def match_ids(
    part: SourceTable, ids: pd.CategoricalDtype, owner: str, notes: list[str]
) -> SourceTable:
    """The part's rows that have an item, with `id` as a category of the items' ids."""
    own, known = part.frame["id"], pd.Series(ids.categories)
    places = id_places(own, known)
    lost = places < 0
    if len(lost) and lost.all():
        raise no_match(part.name, own, owner, known)
    frame = part.frame.assign(id=pd.Categorical.from_codes(places, dtype=ids, validate=False))
    if lost.any():
        _refuse_count_from_zero(part, lost, known, owner)
        notes.append(
            f"{part.name}: left out {count(lost.sum(), 'row')} whose id is not in {owner}: "
            f"{some(own[lost])}."
        )
        frame = frame[~lost]
    return replace(part, frame=frame)


def _refuse_count_from_zero(
    part: SourceTable, lost: np.ndarray, known: pd.Series, owner: str
) -> None:
    """Nearly all such ids would match, each to the item before its own."""
    zero = lost & (part.frame["id"] == "0").to_numpy()
    if zero.any() and set(known) == set(map(str, range(1, len(known) + 1))):
        raise one_off(part, zero, owner)


def one_off(part: SourceTable, zero: np.ndarray | pd.Series, owner: str) -> InputError:
    return part.fault(
        zero,
        f"the id is 0, but {owner} is numbered from 1, so every row may be one off. "
        "Number both files alike, or remove this row.",
    )


def check_overlap(labels: Sequence[SourceTable], verdicts: Sequence[SourceTable]) -> None:
    """Refuse a file that shares no id with the files of the other kind, if there are no items."""
    for parts, others in ((labels, verdicts), (verdicts, labels)):
        others = [other for other in others if len(other.frame)]
        for part in [part for part in parts if others and len(part.frame)]:
            own = part.frame["id"]
            # Nearly always the first rows settle it.
            if not any(
                (_places(other.frame["id"], ids) >= 0).any()
                for ids in (own.iloc[:1000], own)
                for other in others
            ):
                raise no_match(part.name, own, others[0].name, others[0].frame["id"])


def no_match(name: str, own: pd.Series, owner: str, known: pd.Series) -> InputError:
    return InputError(
        f"{name}: none of its ids ({some(own)}) is in {owner} ({some(known) or 'no ids'}). "
        "Use the same ids in both, or name the right column with --column id=HEADER"
    )


def join(
    frames: Sequence[pd.DataFrame], keys: Sequence[str], noun: str, notes: list[str]
) -> pd.DataFrame:
    """The frames as one. Of rows with the same keys the last stands, and the repeats are named.

    The keys start with `id` and the column that says who spoke.
    """
    frame = frames[0].reset_index(drop=True)
    if len(frames) > 1:
        frame = pd.concat(frames, ignore_index=True)
        frame = frame.astype({key: "category" for key in keys if frame[key].dtype == "str"})
    key = np.zeros(len(frame), dtype=np.int64)
    for name in keys:
        column = frame[name].array
        codes = column.codes if isinstance(column, pd.Categorical) else column.factorize()[0]
        key = key * (int(codes.max(initial=0)) + 1) + codes
    ordered = np.sort(key)
    if not (ordered[1:] == ordered[:-1]).any():
        return frame
    replaced = pd.Series(key).duplicated(keep="last")
    who = keys[1]
    hint = f' If several {who}s gave them, name them in a "{who}" column.'
    notes.append(
        f"{count(replaced.sum(), noun)} repeated by a later row of the same {who}, which "
        f"was kept: {some(frame['id'][replaced])}.{hint if frame[who].nunique() == 1 else ''}"
    )
    return frame[~replaced].reset_index(drop=True)
