"""Which columns of a source are items, which are human labels, and which are verdicts."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from judgekit.data import columns
from judgekit.data.advice import AmbiguousInputError, Suggestion, column_flag
from judgekit.data.formats.json_records import table_of
from judgekit.data.importers.export import Export
from judgekit.data.importers.sheet import is_sheet, read_sheet
from judgekit.data.tables import Source
from judgekit.data.tidy.confirming import may_hold_labels, refuse_unread_labels
from judgekit.data.tidy.export_items import (
    as_export,
    by_trace,
    find_items,
    follow_items,
    raters_apart,
)
from judgekit.data.tidy.ids import is_counter, refuse_shared_ids
from judgekit.data.tidy.items import check_unique, clean_ids
from judgekit.data.tidy.naming import (
    OF_A_CALL,
    ReadContext,
    Role,
    name_table,
    repeats_ids,
    tied_by_text,
)
from judgekit.data.tidy.nested import refuse_nested_labels, with_all_keys
from judgekit.data.tidy.overruled import refuse_corrections, refuse_rejected_work, says_corrected
from judgekit.data.tidy.sides import (
    is_rated,
    is_scored,
    rate_alike,
    rival_verdicts,
    says_labels,
    side_of,
)
from judgekit.data.tidy.source_table import SourceTable, SourceTables, holds_labels
from judgekit.data.tidy.wide import RaterColumns, Side, find_rater_columns, lengthen
from judgekit.schema.errors import InputError, name_some
from judgekit.schema.phrases import listed
from judgekit.schema.tables import STATUSES, TEXT_COLUMNS, plain_header
from judgekit.schema.text_digest import TEXT_DIGEST

_RATING_COLUMNS = ("label", "rater", "criterion", "note", "time", "shown", TEXT_DIGEST)
_REMARKS = (("note", ("note", "notes")), ("tags", ("tags",)))
_HOLDS = {"human": "human labels", "judge": "verdicts"}
_FIRST_ROWS = 1_000
_OF_ITEMS_TOO = ("cost", "latency", "latency_ms")


def split_source(source: Source, role: Role, context: ReadContext) -> SourceTables:
    """The source's long tables under judgekit's names."""
    parts = _split(source, role, context)
    context.items = context.items or parts.items or parts.verdicts
    return parts


def _split(source: Source, role: Role, context: ReadContext) -> SourceTables:
    name, content = source.name, source.content
    if isinstance(content, Export):
        return _split_export(name, content, role, context)
    if role != "items" and is_sheet(content):
        try:
            labels, sample = read_sheet(content)
        except InputError as error:
            raise InputError(f"{name}, {error}") from None
        return SourceTables(labels=SourceTable(name, labels), sample=sample)
    if not len(content.columns):
        if role in ("human", "verdicts"):
            return SourceTables()
        raise InputError(f"{name}: it is empty. Add a header and a row for each item.")

    table = name_table(SourceTable(name, content), role, context)
    if role == "verdicts" and "label" in table.frame and "label" not in context.choices:
        _refuse_rival(table)
    if role == "items":
        parts = SourceTables(items=_items(table, (), may_repeat=False))
    elif "label" in table.frame or ("raw" in table.frame and not _has_wide_labels(table, role)):
        parts = _split_long(table, role)
    else:
        parts = _split_wide(table, role, context)
    for (noun, column), (field, _) in parts.fields.items():
        if field == "label":
            refuse_nested_labels(table, column, "human" if noun == "label" else "judge")
    if role in context.doubts and parts.labels:
        _refuse_unread(table, parts, role, context)
    first_rows = replace(table, frame=table.frame.iloc[:_FIRST_ROWS])
    return replace(parts, named=first_rows, headers=tuple(content.columns))


def _refuse_unread(
    table: SourceTable, parts: SourceTables, role: Role, context: ReadContext
) -> None:
    """Refuse the columns that would change the labels if they were read."""
    read = {
        name: criterion
        for (noun, name), (field, criterion) in parts.fields.items()
        if (noun, field) == ("label", "label")
    }
    # A column such as `reviewer` may hold labels, and not names.
    taken = {name for (_, name), (field, _) in parts.fields.items() if field != "rater"}
    taken |= {*context.choices, *context.shown, *map(plain_header, context.criteria)}
    others = [n for n in table.frame.columns if n not in taken and may_hold_labels(table, n)]
    refuse_rejected_work(table, read, others)
    correcting = [name for name in read if says_corrected(name) and name not in context.choices]
    refuse_corrections(table, read, [*others, *correcting])
    # Where the user has said which columns hold the labels, the others are only named.
    if not any(name in context.choices for name in read):
        refuse_unread_labels(table, read, others, role == "dataset" and not parts.verdicts)


def names_its_labels(source: Source, context: ReadContext) -> bool:
    """Whether a table says whose its labels are, with a column such as `human` or `judge`."""
    if isinstance(source.content, Export):
        return True
    headers = list(source.content.columns)
    chosen = columns.chosen_names(headers, context.choices)
    named = [chosen.get(header, header) for header in headers if header not in context.unused]
    return bool(find_rater_columns(named, context.criteria) or {"rater", "label"} <= {*named})


def _split_export(name: str, export: Export, role: Role, context: ReadContext) -> SourceTables:
    context.notes.append(f"{name}: read as an export of {export.tool}.")
    context.notes += [f"{name}: {note}" for note in export.notes]
    items, labels, verdicts = (
        SourceTable(name, table_of(enumerate(rows, 1), name), {}, export.names_criteria)
        if rows
        else None
        for rows in (export.items, export.labels, export.verdicts)
    )
    for part in filter(None, (items, labels, verdicts)):
        clean_ids(part)
    if items:
        before = items.frame["id"]
        items = _items(name_table(items, "items", context), (), may_repeat=False)
        if items.header("id") != "id" or context.choices.get("id") == "id":
            export = replace(export, own_numbers=None)
        elif export.own_numbers and context.items:
            items = tied_by_text(items, export, *_earlier(context, context.items), context)
        if not (after := items.frame["id"]).equals(before):
            labels, verdicts = (p and follow_items(p, before, after) for p in (labels, verdicts))
            export = as_export(items)
    elif context.export:
        labels, verdicts = (p and by_trace(p, context.export[0]) for p in (labels, verdicts))
        if labels and role == "human":
            labels = find_items(labels, *context.export, context.notes)
    labels = labels and raters_apart(labels, context.annotations, context.notes)
    # An evaluation's log may hold a few ratings on a question of their own.
    asked = {*map(plain_header, context.criteria)}
    if labels and role == "verdicts" and len(asked) > 1:
        labels = labels if asked & {*map(plain_header, labels.frame["criterion"])} else None
    if (items or export.other_names) and not (context.export and role == "human"):
        context.export = export, name
    return SourceTables(items, labels, verdicts, lists_every_item=bool(items and verdicts))


def _earlier(context: ReadContext, items: SourceTable) -> tuple[Export, str]:
    return context.export or (as_export(items), items.name)


def _has_wide_labels(table: SourceTable, role: Role) -> bool:
    sides = {rater.side for rater in find_rater_columns(table.frame.columns, ())}
    return role == "human" or "human" in sides


def _split_long(table: SourceTable, role: Role) -> SourceTables:
    frame = table.frame
    if role == "dataset":
        _refuse_label_beside_wide(table)
    has_calls = role == "verdicts" or (role == "dataset" and ("judge" in frame or "raw" in frame))
    by_judge = pd.Series(has_calls, frame.index)
    if role == "dataset" and "judge" in frame:
        by_judge = frame["judge"].str.strip() != ""
    own = [
        name
        for name in frame.columns
        if name in _RATING_COLUMNS
        or (has_calls and (name in OF_A_CALL or columns.PROBABILITY.fullmatch(name)))
    ]
    rows = frame[["id", *own]]
    rated = rows.assign(**{ours: frame[theirs] for ours, theirs in _remarks(frame).items()})
    has_labels = "label" in frame and (not has_calls or not by_judge.all())
    keys = [name for name in ("rater", "judge", "criterion", "order", "repeat") if name in frame]
    items = _items(table, own, role != "dataset" or bool(keys), has_calls)
    fields = {("verdict", name): (name, "") for name in own if has_calls}
    if has_labels:
        fields |= {("label", name): (name, "") for name in own if name in _RATING_COLUMNS}
        fields |= {("label", theirs): (ours, "") for ours, theirs in _remarks(frame).items()}
    return SourceTables(
        items=items,
        labels=replace(table, frame=rated[~by_judge.to_numpy()]) if has_labels else None,
        verdicts=replace(table, frame=rows[by_judge.to_numpy()]) if has_calls else None,
        fields=fields,
    )


def _refuse_rival(table: SourceTable) -> None:
    if rival := rival_verdicts(table.frame):
        own = table.header("label")
        raise AmbiguousInputError(
            f'{table.name}: "{own}" and "{rival}" could both be the verdicts.',
            [
                Suggestion(f'"{own}" holds them', {"label": [own]}),
                Suggestion(f'"{rival}" holds them', {"judge": [rival]}),
            ],
            f"Choose one with {column_flag('judge')}",
        )


def _refuse_label_beside_wide(table: SourceTable) -> None:
    for rater in find_rater_columns(table.frame.columns, ()):
        header = rater.columns["label"]
        if holds_labels(table.frame[header]) and "label" in table.frame:
            other = "judge" if rater.side == "human" else "human"
            own = table.header("label")
            sides = [side for side in (other, rater.side) if side_of(own) in (side, None)]
            raise AmbiguousInputError(
                f'{table.name}: "label" means a row for each rating, but "{header}" holds labels '
                "too.",
                [
                    Suggestion(
                        f'"{own}" holds {_HOLDS[side]}',
                        {side: [own] if side == other else [own, table.header(header)]},
                        is_fallback=True,
                    )
                    for side in sides
                ],
                "Head the columns like human_NAME and judge_NAME.",
            )


def _split_wide(table: SourceTable, role: Role, context: ReadContext) -> SourceTables:
    frame = table.frame
    headers = list(frame.columns)
    side: Side = "judge" if role == "verdicts" else "human"
    by_criterion = [name for name in context.criteria if plain_header(name) in headers]
    # Beside a column for each criterion, `judge` says who gave the verdicts.
    names_judge = role == "verdicts" and "judge" in frame and not is_scored(frame["judge"])
    if names_judge and is_rated(frame["judge"]) and frame["judge"].nunique() > 1:
        others = find_rater_columns([h for h in headers if h != "judge"], context.criteria)
        has_verdicts = by_criterion or any(rater.side == "judge" for rater in others)
        names_judge = bool(has_verdicts) or repeats_ids(frame)
    raters = find_rater_columns(
        [h for h in headers if not (names_judge and h == "judge")], context.criteria
    )
    if not any(rater.side == side for rater in raters):
        raters += [
            RaterColumns(side, "", name, {"label": plain_header(name)}) for name in by_criterion
        ]
    if role != "dataset" and not any(rater.side == side for rater in raters):
        raters += _unnamed_raters(table, side, context)

    taken = [header for rater in raters for header in rater.columns.values()]
    parts, fields = {}, dict[tuple[str, str], tuple[str, str]]()
    for one in sorted({rater.side for rater in raters}):
        group = [rater for rater in raters if rater.side == one]
        keys = ["rater"] if one == "human" else _call_columns(frame, role, len(group))
        shared = [key for key in keys if key in frame and key not in taken]
        common = [key for key in ("id", "criterion", TEXT_DIGEST) if key in frame]
        if one == "human":
            remarks = _remarks(frame)
            group = [replace(rater, columns=_with_remarks(rater, remarks)) for rater in group]
        parts[one] = replace(table, frame=lengthen(frame, group, [*common, *shared]))
        taken += shared
        noun = "label" if one == "human" else "verdict"
        fields |= {(noun, name): (name, "") for name in (*common, *shared)}
        for rater in group:
            for key, name in rater.columns.items():
                own = {"human": "rater", "judge": "judge"}[one] if key == "name" else key
                fields[noun, name] = own, rater.criterion
    keys = [name for name in ("rater", "criterion", "order", "repeat") if name in frame]
    may_repeat = role != "dataset" or bool(raters and keys)
    taken += ["criterion", TEXT_DIGEST] if raters else []
    items = _items(table, taken, may_repeat, "judge" in parts)
    return SourceTables(items, parts.get("human"), parts.get("judge"), fields=fields)


def _remarks(frame: pd.DataFrame) -> dict[str, str]:
    """The headers of the raters' `note` and `tags`. The items keep them too, for `--by`."""
    found = {name: [header for header in known if header in frame] for name, known in _REMARKS}
    return {name: headers[0] for name, headers in found.items() if headers}


def _with_remarks(rater: RaterColumns, remarks: dict[str, str]) -> dict[str, str]:
    """A column of the rater's own, such as `human_2_note`, wins over the one that all share."""
    has_note = "reasoning" in rater.columns
    return {
        name: h for name, h in remarks.items() if name != "note" or not has_note
    } | rater.columns


def _call_columns(frame: pd.DataFrame, role: Role, judges: int) -> list[str]:
    """The plain columns that describe a wide table's calls, and not its items."""
    if judges > 1:
        return ["judge", "order", "repeat"]
    if role == "verdicts":
        return list(OF_A_CALL)
    names = [name for name in OF_A_CALL if name not in _OF_ITEMS_TOO]
    if "status" in frame and not frame["status"].str.lower().isin(["", *STATUSES]).all():
        names.remove("status")
    return names


def _unnamed_raters(table: SourceTable, side: Side, context: ReadContext) -> list[RaterColumns]:
    """The columns that hold labels under headers of the user's own."""
    frame = table.frame
    found = [
        header
        for header in frame.columns
        if not columns.is_known(header)
        and header not in ("note", "tags")
        and not header.startswith("unnamed:")
        and side_of(header) in (side, None)
        and holds_labels(frame[header])
        and header not in columns.id_parts(table.header("id"))
        and not is_counter(header)
    ]
    # Beside a `prediction` of passes and fails, a column such as `labels` is no verdict.
    has_rival = side == "judge" and table.header("output") == "prediction"
    if not found or (has_rival and rate_alike(frame["output"], frame[found[0]])):
        raise _missing_labels(table, side)
    if len(found) > 1 and ("rater" if side == "human" else "judge") not in frame:
        who = "raters" if side == "human" else "judges"
        last = max(reversed(found), key=says_labels)
        words = {header: {*frame[header].iloc[:_FIRST_ROWS]} - {""} for header in found}
        alike = [header for header in found if words[header] & words[last]]
        when = f"{listed(alike)} are {who} of one question"
        raise AmbiguousInputError(
            f"{table.name}: {name_some(found)} all hold labels. If they are criteria, name them "
            "in a rubric.",
            [
                *([Suggestion(when, {side: alike})] if len(alike) > 1 else []),
                Suggestion(f'only "{last}" is wanted', {side: [last]}),
            ],
            f'If not, head them like "{side}_NAME", or choose with {column_flag(side)}',
        )
    context.notes.append(f"{table.name}: read the labels under {name_some(found)}.")
    return [RaterColumns(side, "", header, {"label": header}) for header in found]


def _missing_labels(table: SourceTable, side: Side) -> InputError:
    """The error for a table without labels. It suggests no column that is the other side's."""
    table = with_all_keys(table)
    own = {name: table.header(name) for name in table.frame.columns}
    fitting = [name for name in own if not is_counter(name) and side_of(own[name]) in (side, None)]
    others = {*columns.ITEM_NAMES, *OF_A_CALL, *_RATING_COLUMNS} - {*TEXT_COLUMNS}
    rated = [own[name] for name in fitting if name not in others and is_rated(table.frame[name])]
    rated = [header for header in rated if side_of(header)] or rated
    return AmbiguousInputError(
        f'{table.name}: no "label" column among {name_some(own.values(), 12)}.',
        [Suggestion(f'"{header}" holds {_HOLDS[side]}', {side: [header]}) for header in rated[:4]],
        f"Add one, or name yours with {column_flag(side)}",
    )


def _items(
    table: SourceTable, taken: Collection[str], may_repeat: bool, has_verdicts: bool = False
) -> SourceTable:
    """The table's other columns, a row an item."""
    remarks = _remarks(table.frame).values() if may_repeat else ()
    refuse_shared_ids(table, [*taken, *remarks], has_verdicts)
    part = replace(table, frame=table.frame.drop(columns=list(taken), errors="ignore"))
    if not may_repeat:
        check_unique(part)
    return part
