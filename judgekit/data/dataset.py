"""From files, frames or a built-in name to the tidy tables of one dataset."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa

from judgekit.data.advice import Adviser, AmbiguousInputError
from judgekit.data.columns import id_parts, read_choices
from judgekit.data.formats.cells import text_column
from judgekit.data.formats.encoding import check_encoding
from judgekit.data.importers.export import Export
from judgekit.data.importers.traced import with_unanswered
from judgekit.data.locating import Location, locate
from judgekit.data.settings import load_rubric, rubric_file
from judgekit.data.tables import Reading, Source, read_source
from judgekit.data.tidy.criteria import choose_criteria, criteria_of, fit_criteria, infer_rubric
from judgekit.data.tidy.item_texts import TextReader
from judgekit.data.tidy.items import tidy_items
from judgekit.data.tidy.labels import copied_labels, standing_labels, tidy_labels
from judgekit.data.tidy.layout import names_its_labels, split_source
from judgekit.data.tidy.matching import check_overlap, ids_seen, match_ids
from judgekit.data.tidy.naming import ReadContext, Role
from judgekit.data.tidy.nested import with_all_keys, with_named_keys
from judgekit.data.tidy.roles import Used, describe_reading
from judgekit.data.tidy.same_text import (
    ItemTexts,
    check_digests_agree,
    is_beside_outputs,
    is_by_id,
    joined_by_id,
    part_by_subject,
)
from judgekit.data.tidy.scales import given_scales
from judgekit.data.tidy.side_files import kept_images, with_hard_cases, with_split
from judgekit.data.tidy.sides import side_of, unnamed_sides
from judgekit.data.tidy.source_table import SourceTable, SourceTables
from judgekit.data.tidy.trials import TASK, task_column
from judgekit.data.tidy.verdicts import tidy_verdicts
from judgekit.data.tidy.wide import Side
from judgekit.data.traces.attachments import Attachments
from judgekit.data.window import keep_within, window_of
from judgekit.schema.base import updated
from judgekit.schema.choices import STANDARD_INPUT
from judgekit.schema.dataset import Dataset, SourceFile, Sources, Table, items_folder, names_traces
from judgekit.schema.errors import InputError
from judgekit.schema.rubric import Rubric
from judgekit.schema.tables import NOTE_COLUMNS, OUTPUTS, TEXT_COLUMNS, plain_header
from judgekit.store.page_labels import is_page_file

Held = list[tuple[Role, SourceTables]]
Piped = dict[str, Source]
"""What came through pipes, which cannot be read again when advice is tried."""

_REMARKS = [*NOTE_COLUMNS, "remarks", "reason", "reasoning", "timestamp"]


def load_dataset(sources: Sources) -> Dataset:
    """Read, check and join everything. Whatever was assumed or left out is in `notes`."""
    piped: Piped = {}
    try:
        dataset = _load(piped, sources)
    except AmbiguousInputError as error:
        raise InputError(Adviser(partial(_load, piped), sources).advise(error)) from None
    pa.default_memory_pool().release_unused()
    return dataset


def _advise(
    piped: Piped, sources: Sources, table: SourceTable, claimed: list[str], lacking: list[Side]
) -> str:
    """How to name the columns that hold the labels or verdicts that were not found."""
    if not (doubt := unnamed_sides(with_all_keys(table), claimed, lacking)):
        return ""

    def has_them(dataset: Dataset) -> bool:
        return all(len(dataset.labels if side == "human" else dataset.verdicts) for side in lacking)

    return f" {Adviser(partial(_load, piped), sources, has_them).advise(doubt)}"


def _load(piped: Piped, sources: Sources) -> Dataset:
    reading = Reading(encoding=check_encoding(sources.encoding) if sources.encoding else None)
    reading.window, notes = window_of(sources), reading.notes
    location = locate(sources, notes)
    named_rubric = sources.rubric or location.rubric
    rubric = None if named_rubric is None else load_rubric(named_rubric).only(sources.criteria)
    if rubric and sources.scale:
        raise InputError(f"--scale: the rubric {rubric.name} has its own scales. Give only one.")
    held, files, numbered = _read(location, sources, rubric, reading, piped)

    labels = _choose([(role, parts.labels) for role, parts in held], "human")
    verdicts = _choose([(role, parts.verdicts) for role, parts in held], "verdicts")
    reader = TextReader(rubric, Attachments(items_folder(files)), sources.mark_parts)
    items, owner, suppliers = _items(held, labels, verdicts, reader, notes)
    if task := task_column(items):
        items["group"] = items[task]
        notes.append(f'"{task}" repeats, so it was read as group: trials of one task go together.')
    used = Used(labels, verdicts, suppliers, task)
    lacking: list[Side] = [] if labels or sources.is_outputs else ["human"]
    lacking += [] if verdicts else ["judge"]
    table = held[0][1].named if sources.dataset is not None and not location.folder else None
    items = with_split(with_hard_cases(items, location.folder), location.folder, notes)
    texts = ItemTexts(items, owner, reader.read_anew)
    _check_texts(held, {"label": labels, "verdict": verdicts}, texts, reader)
    beside = [is_beside_outputs(part, [parts for _, parts in held]) for part in labels]
    verdicts_by_id = any(is_by_id(part, [parts for _, parts in held]) for part in verdicts)
    ids = pd.CategoricalDtype(pd.Index(items["id"], name=None))

    names = [one.name for one in rubric.criteria] if rubric else choose_criteria(labels, verdicts)
    left_out = rubric.left_out if rubric else ()
    labels, verdicts = (_fit(parts, names, notes, left_out) for parts in (labels, verdicts))
    if rubric is None:
        pairs = "output_a" in items or "model_a" in items
        rubric = infer_rubric(
            location.name, names, (labels, verdicts), pairs, sources, notes, reading.warnings
        ).only(sources.criteria)
        if len(rubric.criteria) < len(names):
            labels, verdicts = (
                _fit(parts, rubric.names, notes, rubric.left_out) for parts in (labels, verdicts)
            )
    labels, of_outputs = part_by_subject(labels, notes)
    labels, verdicts = (
        [match_ids(part, ids, owner, notes) for part in parts] for parts in (labels, verdicts)
    )
    for noun, parts in (("label", labels), ("verdict", verdicts)):
        for part in parts:
            texts.check_digests(part, noun, reading.warnings)
    if not any(name in items for name in OUTPUTS):
        check_digests_agree(labels, verdicts)
    rated, judged = tidy_labels(labels, rubric, notes), tidy_verdicts(verdicts, rubric, notes)
    reading.warnings += copied_labels(rated, judged, labels)
    dataset = Dataset(
        name=location.name,
        items=items,
        labels=rated,
        verdicts=judged,
        rubric=rubric,
        media=kept_images(items_folder(files)) | reader.attachments.media,
        unread=reader.unread,
        rubric_path=None if named_rubric is None else rubric_file(named_rubric),
        rubric_inferred=named_rubric is None,
        card=location.card,
        built_in=location.built_in,
        folder=location.folder,
        files=tuple(files),
        numbered=numbered,
        samples=tuple(dict.fromkeys(parts.sample for _, parts in held if parts.sample)),
        joined_by_id=joined_by_id(labels, beside),
        verdicts_by_id=verdicts_by_id,
        chat_ends=reader.chat_ends,
        read_anew=frozenset(reader.read_anew),
        output_labels=tidy_labels(of_outputs, rubric, notes) if of_outputs else None,
        encoding=sources.encoding,
        warnings=tuple({each.message: each for each in reading.warnings}.values()),
        advise=partial(_advise, piped, sources, table, held[0][1].claimed, lacking)
        if table and lacking
        else str,
    )
    dataset = keep_within(dataset, reading.window, notes)
    read = describe_reading(dataset, [parts for _, parts in held], used)
    return replace(dataset, read=read, notes=tuple(dict.fromkeys(notes)))


def _read(
    location: Location, sources: Sources, rubric: Rubric | None, reading: Reading, piped: Piped
) -> tuple[Held, list[SourceFile], bool]:
    """What each table holds, its file, and whether the ids are only row numbers."""
    criteria = [*rubric.names, *rubric.left_out] if rubric else []
    shown = rubric.show if rubric else ()
    choices, unused = read_choices(sources.columns, [*criteria, *shown])
    doubts: list[Role] = ["human"] if sources.human else ["human", "dataset"]
    context = ReadContext(
        choices,
        unused,
        rubric.criteria if rubric else given_scales(sources.scale),
        [] if sources.is_certified else doubts,
        criteria,
        shown,
        reading.notes,
    )
    reading.chosen = {name for header in choices.values() for name in (header, *id_parts(header))}
    held: Held = []
    files: list[SourceFile] = []
    for role, table in location.tables:
        reading.may_be_rater = partial(_may_be_rater, role, context.criteria)
        if role == "human" and (own := _own_labels(table, held, files)):
            held.append((role, SourceTables(labels=own)))
            files.append(updated(files[0], role=role))
            continue
        source = _source(table, reading, piped)
        if location.built_in and source.path and source.path.parent == location.folder:
            source = replace(source, name=str(Path(location.name, source.path.name)))
        if isinstance(source.content, Export) and role in ("dataset", "items"):
            export = with_unanswered(source.content, sources.is_outputs, source.name)
            source = replace(source, content=export)
        if isinstance(source.content, pd.DataFrame):
            source = replace(source, content=with_named_keys(source.content, reading.chosen))
        if role == "dataset" and sources.is_outputs and not names_its_labels(source, context):
            role = "items"
        if isinstance(source.content, pd.DataFrame) and source.path and is_page_file(source.path):
            source = replace(source, content=standing_labels(source.content))
        parts = split_source(source, role, context)
        held.append((role, parts))
        path = table if names_traces(table) else source.path and str(source.path)
        files.append(SourceFile(role=role, path=path, sha256=source.sha256))
        if role == "dataset" and parts.labels and location.adds_labels:
            held.append(("human", SourceTables(labels=parts.labels)))
            files.append(updated(files[0], role="human"))
        if not rubric and parts.verdicts:
            # Verdicts are read first: their criteria may be the headers of a file of labels.
            context.criteria = [*context.criteria, *criteria_of([parts.verdicts])]
    if absent := sorted({*choices.values()} - context.used_choices):
        raise InputError(f'--column: no table has a column "{absent[0]}". Check its spelling.')
    return held, files, context.numbered or bool(context.export and context.export[0].own_numbers)


def _may_be_rater(role: Role, criteria: Collection[str], key: str) -> bool:
    """Whether a key of a JSON mapping such as `{name: {id: label}}` may be a rater's name."""
    header = plain_header(key)
    is_criterion = header in map(plain_header, criteria)
    return role != "verdicts" and side_of(header) != "judge" and not is_criterion


def _source(table: Table, reading: Reading, piped: Piped) -> Source:
    if isinstance(table, pd.DataFrame) or (table != STANDARD_INPUT and Path(table).is_file()):
        return read_source(table, reading)
    if str(table) not in piped:
        piped[str(table)] = read_source(table, reading)
    return piped[str(table)]


def _own_labels(table: Table, held: Held, files: list[SourceFile]) -> SourceTable | None:
    """`--human` may name the dataset's one table, to keep its labels as they were read."""
    if not (files and files[0].role == "dataset" and files[0].path):
        return None
    same = isinstance(table, str | Path) and Path(table).resolve() == Path(files[0].path).resolve()
    return held[0][1].labels if same else None


def _choose(offered: Sequence[tuple[Role, SourceTable | None]], role: Role) -> list[SourceTable]:
    """The tables given for this role, else the dataset's, else those that came with the rest."""
    for wanted in ({role}, {"dataset"}, {"items", "human", "verdicts"}):
        if parts := [part for given, part in offered if part and given in wanted]:
            return parts
        if role in wanted and role in (given for given, _ in offered):
            break
    return []


def _fit(
    parts: list[SourceTable], names: Sequence[str], notes: list[str], left_out: Sequence[str]
) -> list[SourceTable]:
    parts = parts or [SourceTable("", pd.DataFrame({"id": text_column([])}))]
    exact = criteria_of(part for part in parts if part.names_criteria)
    # A file of another question is no other spelling.
    others = [n for n in exact if n not in names] if len(exact) > 1 and {*exact} & {*names} else []
    return [fit_criteria(part, names, notes, left_out, others) for part in parts]


def _items(
    held: Held,
    labels: list[SourceTable],
    verdicts: list[SourceTable],
    reader: TextReader,
    notes: list[str],
) -> tuple[pd.DataFrame, str, list[str]]:
    """The items, what to call their source, and the names of all that supplied columns."""
    offered = [(role, parts) for role, parts in held if parts.items]
    given = [
        parts.items for wanted in ("items", "dataset") for role, parts in offered if role == wanted
    ]
    complete = given[:1] or [parts.items for _, parts in offered if parts.lists_every_item]
    if tables := [part for part in complete if part]:
        items = _joined([tidy_items(_once(part), reader, notes) for part in tables])
        owner, suppliers = tables[0].name, [part.name for part in tables]
    else:
        check_overlap(labels, verdicts)
        items, owner = ids_seen([*verdicts, *labels]).to_frame(), "the other files"
        suppliers = []
        for role, parts in offered:
            if parts.items and (described := _description(parts.items, role)):
                details = tidy_items(_once(described), reader, notes)
                for name in details.columns.intersection(items.columns).drop("id"):
                    items[name] = items[name].fillna(items["id"].map(details.set_index("id")[name]))
                new = [name for name in details.columns if name == "id" or name not in items]
                items = items.merge(details[new], on="id", how="left")
                suppliers.append(described.name)
        if "hard_case" in items:
            items["hard_case"] = items["hard_case"].eq(True)
    if items.empty:
        names = [part.name for _, parts in held if (part := parts.items)] or ["The dataset"]
        raise InputError(f"{names[0]}: there are no items. Add a row for each.")
    return items, owner, suppliers


def _check_texts(
    held: Held, used: dict[str, list[SourceTable]], texts: ItemTexts, reader: TextReader
) -> None:
    """Hold the texts that came with labels or verdicts against the items'."""
    names = list(dict.fromkeys([*OUTPUTS, *TEXT_COLUMNS, *reader.shown]))
    if not (reader.rubric and reader.rubric.blinding.strip_markdown):
        for sheet in (parts.labels for _, parts in held if parts.sample and parts.labels):
            texts.check_texts(sheet, OUTPUTS, "label", ran=False)
    # What these files lack or hold is no concern of the judge's.
    reader = TextReader(reader.rubric, Attachments(reader.attachments.folder))
    owners = [parts for _, parts in held if parts.items and parts.items.name == texts.owner]
    for _, parts in held:
        if parts.items is None or any(parts is owner for owner in owners[:1]):
            continue
        frame = parts.items.frame.filter(["id", "messages", *set(names) - {"messages"}])
        ran = any(each.lists_every_item for each in (parts, *owners))
        for noun, part in (("label", parts.labels), ("verdict", parts.verdicts)):
            if part and len(frame.columns) > 1 and any(part is each for each in used[noun]):
                tidy = tidy_items(replace(parts.items, frame=frame.copy(deep=False)), reader, [])
                rated = part.frame["id"][
                    (part.column("label") != "").to_numpy() | (noun != "label")
                ]
                tidy = tidy.set_axis(frame.index)
                tidy["id"] = tidy["id"].where(tidy["id"].isin(rated), "")
                texts.check_texts(replace(part, frame=tidy), names, noun, ran)


def _description(part: SourceTable, role: Role) -> SourceTable | None:
    """What a file of labels or verdicts says of the items. A judge's other columns are its own."""
    frame = part.frame.drop(columns=_REMARKS, errors="ignore")
    telling = set(frame.columns) - {"id"} if role == "human" else {*TEXT_COLUMNS, "group", "model"}
    telling |= {*filter(TASK.fullmatch, frame.columns), "link"}
    return replace(part, frame=frame) if telling.intersection(frame.columns) else None


def _once(part: SourceTable) -> SourceTable:
    """A long table repeats an item on each of its rows."""
    again = part.frame["id"].duplicated().to_numpy()
    if not again.any():
        return part
    for name in [name for name in TEXT_COLUMNS if name in part.frame]:
        texts = part.frame[name]
        first = texts.groupby(part.frame["id"].to_numpy(), sort=False).transform("first")
        if (differs := ((texts != first) & (texts != "")).to_numpy()).any():
            raise part.fault(
                differs,
                f'an earlier row has the id "{part.first(differs, "id")}" with another {name}. '
                "Give each item an id of its own.",
            )
    return replace(part, frame=part.frame[~again])


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    if len(tables) == 1:
        return tables[0]
    return pd.concat(tables).drop_duplicates("id", ignore_index=True)
