"""Finding an export's items from what a person's own sheet says of them.

judgekit makes up some tools' ids, so a row may instead give the test and its system, or its texts.
"""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from judgekit.data.columns import ITEM_NAMES
from judgekit.data.formats.cells import cell_text
from judgekit.data.importers.export import Export
from judgekit.data.importers.traced import SPAN_ID
from judgekit.data.tidy.matching import id_places, one_off
from judgekit.data.tidy.source_table import SourceTable
from judgekit.schema.errors import name_some
from judgekit.schema.tables import ADJUDICATOR, OUTPUTS, TEXT_COLUMNS, plain_header

Index = dict[str, dict[str, set[str]]]
"""For each column and each of its values, the ids of the items that have it."""

_USUAL = {other: name for name, others in ITEM_NAMES.items() for other in others}
_USUAL["provider"] = "model"
_NOT_TELLING = ("cost", "latency", "group", "label", "timestamp")


def find_items(part: SourceTable, export: Export, owner: str, notes: list[str]) -> SourceTable:
    """The table with the export's ids. It is left as it is if it has them, or nothing fits."""
    own = part.column("id").str.strip()
    ids = {cell_text(row["id"]) for row in (*export.items, *export.verdicts)}
    is_known = own.isin(ids)
    index = _index(export)
    if is_known.any() and not own[~is_known].isin(index["id"].keys()).any():
        return part
    if (own == "0").any() and "1" in index["id"] and "0" not in index["id"]:
        raise one_off(part, own == "0", owner)
    long = replace(part, frame=_row_for_each_system(part.frame, index.get("model", {})))
    shared = [header for header in long.frame.columns if _USUAL.get(header, header) in index]
    found = _found(long, shared, index)
    if is_known.any():
        found = [
            {id_} if id_ in ids else fits for id_, fits in zip(long.frame["id"], found, strict=True)
        ]
    return _with_found_ids(long, found, export, owner, shared, notes) if any(found) else part


def find_tasks(
    part: SourceTable, other: Export, owner: str, notes: list[str]
) -> SourceTable | None:
    """For ids that a tool made up, on either side: the table with the ids that its texts have in
    `other`. `None` where the two share no column to tell by.
    """
    index = _index(other)
    shared = [h for h in part.frame.columns if h != "id" and _USUAL.get(h, h) in index]
    shared = [header for header in shared if header in TEXT_COLUMNS] or shared
    pairs = zip(part.frame["id"], _found(part, shared, index), strict=True) if shared else ()
    found = [{id_} if id_ in fits else fits for id_, fits in pairs]
    return _with_found_ids(part, found, other, owner, shared, notes) if any(found) else None


def find_same_tasks(part: SourceTable, other: Export, owner: str, notes: list[str]) -> SourceTable:
    """Two projects number their tasks apart: the table with the ids that its texts have in `other`.

    Its other tasks are added to `other`, where a third project may find them.
    """
    index = _index(other)
    # `other` has the headers that its file has, before any --column.
    headers = [h if _USUAL.get(h, h) in index else part.header(h) for h in part.frame.columns]
    theirs = replace(part, frame=part.frame.set_axis(headers, axis=1))
    shared = [h for h in headers if h != "id" and _USUAL.get(h, h) in index]
    texts = [
        h
        for h, name in zip(headers, part.frame, strict=True)
        if h in shared and name in TEXT_COLUMNS
    ]
    if not shared:
        return part
    own = part.frame["id"].tolist()
    # Copies of a text are told apart by the other columns, then by their numbers or their order.
    found = [
        wholly or by_text
        for wholly, by_text in zip(
            _found(theirs, shared, index), _found(theirs, texts or shared, index), strict=True
        )
    ]
    taken = {id_ for id_, fits in zip(own, found, strict=True) if id_ in fits}
    ids, moved = [], 0
    for id_, fits, row in zip(own, found, as_export(theirs).items, strict=True):
        if id_ not in fits and (free := fits - taken):
            taken.add(id_ := min(free, key=lambda each: (len(each), each)))
            moved += 1
        elif id_ not in fits:
            id_ = f"{part.name}/{id_}" if id_ in index["id"] else id_
            other.items.append(row | {"id": id_})
        ids.append(id_)
    if moved:
        notes.append(
            f"{part.name}: matched {moved:,} of its {len(ids):,} tasks to those of {owner} by "
            f"{name_some(texts or shared)}, as their numbers differ."
        )
    return replace(part, frame=part.frame.assign(id=pd.array(ids, dtype="str")))


def raters_apart(
    labels: SourceTable, annotations: dict[tuple[str, str], set[str]], notes: list[str]
) -> SourceTable:
    """Each installation of a tool has a user 1. Two who annotated one item are two raters.

    `annotations` holds those of the earlier files, by item and rater, and gains this file's.
    """
    if "annotation" not in labels.frame:
        return labels
    own: dict[tuple[str, str], set[str]] = {}
    for id_, rater, annotation in labels.frame[["id", "rater", "annotation"]].to_numpy().tolist():
        own.setdefault((id_, rater), set()).add(annotation)
    clashes = (key for key in own if own[key].isdisjoint(annotations.get(key, own[key])))
    names = {r: f"{r} ({labels.name})".strip() for _, r in clashes if r != ADJUDICATOR}
    annotations |= {(id_, names.get(rater, rater)): each for (id_, rater), each in own.items()}
    if names:
        notes.append(
            f"{labels.name}: a rater of the same name annotated these items in an earlier file. "
            f"They are kept apart, as {name_some(names.values())}."
        )
    return replace(labels, frame=labels.frame.assign(rater=labels.frame["rater"].replace(names)))


def as_export(part: SourceTable) -> Export:
    """A table of items, for looking up those of an export in it."""
    headers = list(part.frame.columns)
    return Export(
        "", [dict(zip(headers, row, strict=True)) for row in part.frame.itertuples(False)]
    )


def by_trace(part: SourceTable, export: Export) -> SourceTable:
    """Ratings that name spans of the export, under the ids of those spans' traces."""
    traces = {span: id_ for id_, header, span in export.other_names if header == SPAN_ID}
    if not traces:
        return part
    ids = [traces.get(id_, id_) for id_ in part.frame["id"]]
    return replace(part, frame=part.frame.assign(id=pd.array(ids, dtype="str")))


def follow_items(part: SourceTable, before: pd.Series, after: pd.Series) -> SourceTable:
    """An export's labels or verdicts under the ids that their items were given since."""
    if "item" in part.frame:
        places = part.frame["item"].astype(int).to_numpy()
    else:
        places = id_places(part.frame["id"], before)
    return replace(part, frame=part.frame.assign(id=after.array.take(places)))


def _found(part: SourceTable, shared: list[str], index: Index) -> list[set[str]]:
    rows = part.frame[shared].itertuples(index=False, name=None)
    return [_fitting(index, zip(shared, cells, strict=True)) for cells in rows]


def _with_found_ids(
    part: SourceTable,
    found: list[set[str]],
    export: Export,
    owner: str,
    shared: list[str],
    notes: list[str],
) -> SourceTable:
    judged = {
        cell_text(item["id"]): [cell_text(item.get(name)) for name in (*TEXT_COLUMNS, "model")]
        for item in export.items
        if any(item.get(name) for name in OUTPUTS)
    }
    # A label holds for any copy of its item.
    several = [len({str(judged.get(id_, id_)) for id_ in ids}) > 1 for ids in found]
    if any(several):
        raise part.fault(
            pd.Series(several),
            f"it fits several items of {owner} ({name_some(sorted(found[several.index(True)]))}). "
            'Write one of these as its id, or add a column such as "model" or "output".',
        )
    notes.append(f"{part.name}: matched to the items of {owner} by {name_some(shared)}.")
    # A row that fits nothing is counted and named later, as any whose id matches no item.
    ids = [min(fits, default=part.row(place)) for place, fits in enumerate(found)]
    return replace(part, frame=part.frame.assign(id=pd.array(ids, dtype="str")))


def _index(export: Export) -> Index:
    index: Index = {"id": {}}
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
