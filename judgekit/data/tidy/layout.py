"""Which columns of a source are items, which are human labels, and which are verdicts."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import pandas as pd

from judgekit.data import columns
from judgekit.data.formats.cells import text_array, text_column
from judgekit.data.formats.json_records import table_of
from judgekit.data.importers.export import Export
from judgekit.data.importers.sheet import is_sheet, read_sheet
from judgekit.data.tables import Source
from judgekit.data.tidy.export_items import as_export, find_items, find_tasks, follow_items
from judgekit.data.tidy.ids import joined_id, missing_id, refuse_shared_ids
from judgekit.data.tidy.items import check_unique, clean_ids
from judgekit.data.tidy.sides import (
    column_advice,
    is_rated,
    is_scored,
    rate_alike,
    rival_verdicts,
    side_of,
    wide_names,
)
from judgekit.data.tidy.source_table import SourceTable, SourceTables, holds_labels
from judgekit.data.tidy.wide import RaterColumns, Side, find_rater_columns, lengthen
from judgekit.schema.commands import quoted
from judgekit.schema.errors import InputError, did_you_mean, name_some
from judgekit.schema.tables import STATUSES, TEXT_COLUMNS, plain_header
from judgekit.schema.text_digest import TEXT_DIGEST

Role = Literal["dataset", "items", "human", "verdicts"]

_RATING_COLUMNS = ("label", "rater", "criterion", "note", "time", "shown", TEXT_DIGEST)
_CALL_COLUMNS = (*columns.CALL_NAMES, "reason", "served_model", "system_fingerprint", "latency_ms")
_SIDES: dict[Role, Side] = {"human": "human", "verdicts": "judge"}
_ANY = "HEADER"
_OF_ITEMS_TOO = ("cost", "latency", "latency_ms")


@dataclass
class ReadContext:
    """What is known while the sources are read, and what is said about them."""

    choices: Mapping[str, str]
    criteria: Collection[str] = ()
    shown: Collection[str] = ()
    notes: list[str] = field(default_factory=list)
    items: SourceTable | None = None
    """The first table that said anything of the items, if only their ids."""
    used_choices: set[str] = field(default_factory=set)
    export: tuple[Export, str] | None = None
    """The export whose items the later tables speak of, and its name."""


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

    table = _named(SourceTable(name, content), role, context)
    if role == "items":
        return SourceTables(items=_items(table, (), may_repeat=False))
    if role == "verdicts" and "label" in table.frame and "label" not in context.choices.values():
        _refuse_rival(table)
    if "label" in table.frame or ("raw" in table.frame and not _has_wide_labels(table, role)):
        parts = _split_long(table, role)
    else:
        parts = _split_wide(table, role, context)
    if role == "dataset" and not (parts.labels and parts.verdicts):
        return replace(parts, advice=column_advice(table.frame, table.headers))
    return parts


def names_its_labels(source: Source, context: ReadContext) -> bool:
    """Whether a table says whose its labels are, with a column such as `human` or `judge`."""
    if isinstance(source.content, Export):
        return True
    headers = list(source.content.columns)
    chosen = columns.chosen_names(headers, context.choices)
    named = [chosen.get(header, header) for header in headers]
    return bool(find_rater_columns(named, context.criteria) or {"rater", "label"} <= {*named})


def _split_export(name: str, export: Export, role: Role, context: ReadContext) -> SourceTables:
    context.notes.append(f"{name}: read as an export of {export.tool}.")
    context.notes += [f"{name}: {note}" for note in export.notes]
    items, labels, verdicts = (
        SourceTable(name, table_of(enumerate(rows, 1), name)) if rows else None
        for rows in (export.items, export.labels, export.verdicts)
    )
    for part in filter(None, (items, labels, verdicts)):
        clean_ids(part)
    if items:
        before = items.frame["id"]
        items = _items(_named(items, "items", context), (), may_repeat=False)
        if items.header("id") != "id" or context.choices.get("id") == "id":
            export = replace(export, own_numbers=None)
        elif export.own_numbers and context.items:
            items = _by_text(items, export, *_earlier(context, context.items), context)
        if not (after := items.frame["id"]).equals(before):
            labels, verdicts = (p and follow_items(p, before, after) for p in (labels, verdicts))
            export = as_export(items)
    elif labels and context.export and role == "human":
        labels = find_items(labels, *context.export, context.notes)
    # An evaluation's log may hold a few ratings on a question of their own.
    asked = {*map(plain_header, context.criteria)}
    if labels and role == "verdicts" and len(asked) > 1:
        labels = labels if asked & {*map(plain_header, labels.frame["criterion"])} else None
    if (items or export.other_names) and not (context.export and role == "human"):
        context.export = export, name
    return SourceTables(items, labels, verdicts, lists_every_item=bool(items and verdicts))


def _earlier(context: ReadContext, items: SourceTable) -> tuple[Export, str]:
    return context.export or (as_export(items), items.name)


def _by_text(
    part: SourceTable, numbered: Export, other: Export, owner: str, context: ReadContext
) -> SourceTable:
    """A tool's task numbers may look like another file's ids, and yet name other items."""
    if numbered is not other and other.own_numbers:
        return part
    found = find_tasks(part, other, owner, context.notes)
    if found or numbered.own_numbers == "certain":
        return found or part
    raise InputError(
        f"{part.name}: nothing but ids ties it to {owner}, and this export of {numbered.tool} has "
        "the tasks' numbers in place of any ids of yours. Export as JSON, or name the column "
        f"with your ids ({name_some(part.frame.columns.drop('id'), 8) or 'none'} here) with "
        "--column id=HEADER. If both files use the tasks' numbers, say so with --column id=id"
    )


def _named(part: SourceTable, role: Role, context: ReadContext) -> SourceTable:
    """The table with judgekit's names on its columns, and an id for each row."""
    other_side = {"human": "judge", "verdicts": "human"}.get(role)
    choices = {theirs: ours for theirs, ours in context.choices.items() if ours != other_side}
    chosen = columns.chosen_names(list(part.frame.columns), choices)
    context.used_choices |= chosen.keys()
    headers = [chosen.get(header, header) for header in part.frame.columns]
    # A column that the rubric names is what it says, and is spelt as the rubric spells it.
    spelt = {plain_header(name): name for name in context.shown}
    own = {*spelt, *map(plain_header, context.criteria)} - {*TEXT_COLUMNS}
    sided = _by_side(part.frame.set_axis(headers, axis=1), role, own, chosen.values())
    headers = [sided.get(header, header) for header in headers]
    free = [header for header in headers if header not in own]
    usual = columns.usual_names(free, _names_for(headers, role, context), part.name)
    if "id" not in (*headers, *usual.values()):
        usual |= columns.usual_names(free, columns.LAST_RESORT_ID_NAMES, part.name)
    renamed = {old: usual.get(new, new) for old, new in zip(part.frame, headers, strict=True)}
    if changes := [f'"{old}" as {new}' for old, new in renamed.items() if old != new]:
        context.notes.append(f"{part.name}: read {', '.join(changes)}.")
    frame = part.frame.set_axis([spelt.get(new, new) for new in renamed.values()], axis=1)
    originals = dict(zip(frame.columns, part.frame.columns, strict=True))
    part = _with_joined_id(SourceTable(part.name, frame, originals), context)
    if context.export and role in ("human", "verdicts"):
        export, owner = context.export
        is_tied = TEXT_DIGEST in part.frame or context.choices.get("id") == "id"
        if export.own_numbers and role == "verdicts" and "id" in part.frame and not is_tied:
            part = _by_text(part, export, export, owner, context)
        else:
            part = find_items(part, export, owner, context.notes)

    if "id" not in (frame := part.frame):
        if role in ("human", "verdicts") or "rater" in frame or "criterion" in frame:
            rated = [name for name in frame.columns if name == "label" or side_of(name)]
            raise missing_id(
                part, [*_CALL_COLUMNS, *(name for name in rated if "model" not in name)]
            )
        frame["id"] = text_column([text_array(range(1, len(frame) + 1))])
        context.notes.append(f"{part.name}: no id column, so the rows are numbered from 1.")
    clean_ids(part)
    return part


def _with_joined_id(part: SourceTable, context: ReadContext) -> SourceTable:
    """`--column id=A+B`. The parts stay columns, and each may go by any of its names."""
    choice = next((theirs for theirs, ours in context.choices.items() if ours == "id"), "")
    frame, parts = part.frame, columns.id_parts(choice)
    if len(parts) < 2 or part.header("id") == choice:
        return part
    known = {part.header(name): name for name in frame.columns}
    names = [known.get(each) or columns.usual_name(each) for each in parts]
    lacking = [each for each, name in zip(parts, names, strict=True) if name not in frame]
    if not lacking:
        context.used_choices.add(choice)
        frame = frame.assign(id=joined_id(frame, names))
        return SourceTable(part.name, frame, {**part.headers, "id": columns.JOINER.join(parts)})
    if "id" in frame:  # joined already, as in the labelling page's files
        return part
    raise InputError(
        f'{part.name}: no "{lacking[0]}" column among {name_some(known, 12)}, which --column id '
        f"needs.{did_you_mean(lacking[0], known) or ' Add it.'}"
    )


def _by_side(
    frame: pd.DataFrame, role: Role, criteria: Collection[str], chosen: Collection[str]
) -> dict[str, str]:
    """New names for the columns whose headers or cells show whose labels they hold."""
    labels = [header for header in frame.columns if columns.usual_name(header) == "label"]
    if role == "items" or (role == "dataset" and labels and "label" not in frame):
        return {}
    side = _SIDES.get(role)
    if side is None or not labels:
        is_by_criterion = side and any(name in frame for name in criteria)
        return {} if is_by_criterion else wide_names(frame, side, criteria)

    def is_like_labels(header: str) -> bool:
        is_named = header in chosen and is_scored(frame[header])
        return is_named or rate_alike(frame[header], frame[labels[0]])

    # In a long table `judge` names the judges, but then it repeats the ids.
    if side in frame and frame[side].nunique() > 1 and is_like_labels(side):
        return {} if _repeats_ids(frame) else {header: f"original_{header}" for header in labels}
    has_raters = any(columns.usual_name(header) == "rater" for header in frame.columns)
    if role == "human" and "judge" in frame and not (has_raters or is_like_labels("judge")):
        return {"judge": "rater"}  # as MT-Bench calls its raters
    return {}


def _repeats_ids(frame: pd.DataFrame) -> bool:
    ids = [header for header in frame.columns if columns.usual_name(header) == "id"]
    calls = [h for h in frame.columns if columns.usual_name(h) in ("criterion", "order", "repeat")]
    return bool(ids) and bool(frame.duplicated([ids[0], *calls]).any())


def _names_for(headers: list[str], role: Role, context: ReadContext) -> dict[str, tuple[str, ...]]:
    names = columns.ID_NAMES | columns.ITEM_NAMES
    if role == "items":
        return names
    names |= columns.LABEL_NAMES
    if role != "verdicts":
        names |= columns.RATER_NAMES
    if role != "human":
        names |= columns.CALL_NAMES
    if role != "dataset":  # the texts are incidental here, and never worth an error
        for name, others in columns.ITEM_NAMES.items():
            names[name] = others if len({*others} & {*headers}) < 2 else ()
    raters = find_rater_columns(
        [header for header in headers if header != "judge"], context.criteria
    )
    sides = {rater.side for rater in raters}
    if ("judge" if role == "verdicts" else "human") in sides:
        names["label"] = ()
        # Beside `human`, a column such as `verdict` is the judge's.
        names["judge"] = () if "judge" in sides else (*columns.LABEL_NAMES["label"], "llm")
    if "judge" in sides or any(plain_header(name) in headers for name in context.criteria):
        names["judge"] = ()
        names["label"] = names["label"] if role != "verdicts" and "judge" in sides else ()
    return names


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
        or (has_calls and (name in _CALL_COLUMNS or columns.PROBABILITY.fullmatch(name)))
    ]
    rows = frame[["id", *own]]
    has_labels = "label" in frame and (not has_calls or not by_judge.all())
    keys = [name for name in ("rater", "judge", "criterion", "order", "repeat") if name in frame]
    items = _items(table, own, may_repeat=role != "dataset" or bool(keys))
    return SourceTables(
        items=items,
        labels=replace(table, frame=rows[~by_judge.to_numpy()]) if has_labels else None,
        verdicts=replace(table, frame=rows[by_judge.to_numpy()]) if has_calls else None,
    )


def _refuse_rival(table: SourceTable) -> None:
    if rival := rival_verdicts(table.frame):
        raise InputError(
            f'{table.name}: "{table.header("label")}" and "{rival}" could both be the verdicts. '
            f"Choose one, as with --column {quoted([f'judge={rival}'])}"
        )


def _refuse_label_beside_wide(table: SourceTable) -> None:
    for rater in find_rater_columns(table.frame.columns, ()):
        header = rater.columns["label"]
        if holds_labels(table.frame[header]) and "label" in table.frame:
            other = "judge" if rater.side == "human" else "human"
            own = table.header("label")
            theirs = "HEADER" if side_of(own) == rater.side else own
            raise InputError(
                f'{table.name}: "label" means a row for each rating, but "{header}" holds labels '
                f"too. Name the columns human and judge, as with --column {other}={theirs}"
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
        names_judge = bool(has_verdicts) or _repeats_ids(frame)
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
    parts = {}
    for one in sorted({rater.side for rater in raters}):
        group = [rater for rater in raters if rater.side == one]
        keys = ["rater"] if one == "human" else _call_columns(frame, role, len(group))
        shared = [key for key in keys if key in frame and key not in taken]
        common = [key for key in ("id", "criterion", TEXT_DIGEST) if key in frame]
        parts[one] = replace(table, frame=lengthen(frame, group, [*common, *shared]))
        taken += shared
    keys = [name for name in ("rater", "criterion", "order", "repeat") if name in frame]
    may_repeat = role != "dataset" or bool(raters and keys)
    items = _items(table, [*taken, *(["criterion", TEXT_DIGEST] if raters else [])], may_repeat)
    return SourceTables(items, parts.get("human"), parts.get("judge"))


def _call_columns(frame: pd.DataFrame, role: Role, judges: int) -> list[str]:
    """The plain columns that describe a wide table's calls, and not its items."""
    if judges > 1:
        return ["judge", "order", "repeat"]
    if role == "verdicts":
        return list(_CALL_COLUMNS)
    names = [name for name in _CALL_COLUMNS if name not in _OF_ITEMS_TOO]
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
        and not header.startswith("unnamed:")
        and side_of(header) in (side, None)
        and holds_labels(frame[header])
    ]
    # Beside a `prediction` of passes and fails, a column such as `labels` is no verdict.
    has_rival = side == "judge" and table.header("output") == "prediction"
    if not found or (has_rival and rate_alike(frame["output"], frame[found[0]])):
        raise _missing_labels(table, side)
    if len(found) > 1 and ("rater" if side == "human" else "judge") not in frame:
        raise InputError(
            f"{table.name}: {name_some(found)} all hold labels. If they are criteria, name them "
            f'in a rubric. If not, head them like "{side}_NAME", or choose one with '
            f"--column {side}={_ANY}"
        )
    context.notes.append(f"{table.name}: read the labels under {name_some(found)}.")
    return [RaterColumns(side, "", header, {"label": header}) for header in found]


def _missing_labels(table: SourceTable, side: Side) -> InputError:
    """It never offers a column whose header says that it is the other side's."""
    own = {name: table.header(name) for name in table.frame.columns}
    fitting = [name for name in own if name != "id" and side_of(own[name]) in (side, None)]
    others = {*columns.ITEM_NAMES, *_CALL_COLUMNS, *_RATING_COLUMNS} - {*TEXT_COLUMNS}
    rated = [own[name] for name in fitting if name not in others and is_rated(table.frame[name])]
    rated = [header for header in rated if side_of(header)] or rated
    return InputError(
        f'{table.name}: no "label" column among '
        f"{name_some(own.values(), 12)}. Add one, or name yours with "
        f"--column {quoted([f'{side}={rated[0] if len(rated) == 1 else _ANY}'])}"
    )


def _items(table: SourceTable, taken: Collection[str], may_repeat: bool) -> SourceTable:
    """The table's other columns, a row an item."""
    refuse_shared_ids(table, taken)
    part = replace(table, frame=table.frame.drop(columns=list(taken), errors="ignore"))
    if not may_repeat:
        check_unique(part)
    return part
