"""Finding an export's items from what a person's own sheet says of them.

judgekit makes up some tools' ids, so a row may instead give the test and its system, or its texts.
"""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from judgekit.data.columns import ITEM_NAMES
from judgekit.data.formats.cells import cell_text
from judgekit.data.importers.export import Export
from judgekit.data.tidy.matching import one_off
from judgekit.data.tidy.source_table import SourceTable
from judgekit.schema.errors import name_some
from judgekit.schema.tables import plain_header

Index = dict[str, dict[str, set[str]]]
"""For each column and each of its values, the ids of the items that have it."""

_USUAL = {other: name for name, others in ITEM_NAMES.items() for other in others}
_USUAL["provider"] = "model"
_NOT_TELLING = ("cost", "latency", "group", "label")


def find_items(part: SourceTable, export: Export, owner: str, notes: list[str]) -> SourceTable:
    """The table with the export's ids. It is left as it is if it has them, or nothing fits."""
    own = part.column("id").str.strip()
    if own.isin({cell_text(item["id"]) for item in export.items}).any():
        return part
    index = _index(export)
    if (own == "0").any() and "1" in index["id"] and "0" not in index["id"]:
        raise one_off(part, own == "0", owner)
    long = replace(part, frame=_row_for_each_system(part.frame, index.get("model", {})))
    shared = [header for header in long.frame.columns if _USUAL.get(header, header) in index]
    rows = long.frame[shared].itertuples(index=False, name=None)
    found = [_fitting(index, zip(shared, cells, strict=True)) for cells in rows]
    if not any(found):
        return part
    if any(several := [len(ids) > 1 for ids in found]):
        raise long.fault(
            pd.Series(several),
            f"it fits several items of {owner} ({name_some(sorted(found[several.index(True)]))}). "
            'Write one of these as its id, or add a "model" or "output" column.',
        )
    notes.append(f"{part.name}: matched to the items of {owner} by {name_some(shared)}.")
    # A row that fits nothing is counted and named later, as any whose id matches no item.
    ids = [min(fits, default=long.row(place)) for place, fits in enumerate(found)]
    return replace(long, frame=long.frame.assign(id=pd.array(ids, dtype="str")))


def _index(export: Export) -> Index:
    index: Index = {}
    own = ((item["id"], header, value) for item in export.items for header, value in item.items())
    for id_, header, value in (*own, *export.other_names):
        column = _USUAL.get(plain_header(header), plain_header(header))
        if column not in _NOT_TELLING and (text := _plain(value)):
            index.setdefault(column, {}).setdefault(text, set()).add(cell_text(id_))
    return index


def _fitting(index: Index, cells: Iterable[tuple[str, str]]) -> set[str]:
    """The items that agree with every filled cell. A label of another output fits none."""
    having = [
        index[_USUAL.get(header, header)].get(text, set())
        for header, cell in cells
        if (text := _plain(cell))
    ]
    return set.intersection(*sorted(having, key=len)) if having else set()


def _row_for_each_system(frame: pd.DataFrame, systems: Iterable[str]) -> pd.DataFrame:
    """promptfoo shows a column for each system, and a sheet of labels may do the same."""
    names = {plain_header(name): name for name in systems}
    headers = [header for header in frame.columns if header in names]
    if not headers or "label" in frame:
        return frame
    rest = frame.drop(columns=headers)
    return pd.concat(rest.assign(model=names[header], label=frame[header]) for header in headers)


def _plain(value: object) -> str:
    return " ".join(cell_text(value).split())
