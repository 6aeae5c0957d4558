"""Giving a source's columns judgekit's names, and each of its rows an id."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import pandas as pd

from judgekit.data import columns
from judgekit.data.advice import AmbiguousInputError, Suggestion, column_flag
from judgekit.data.formats.cells import text_array, text_column
from judgekit.data.importers.export import Export
from judgekit.data.tidy.confirming import rater_details
from judgekit.data.tidy.export_items import find_items, find_same_tasks, find_tasks
from judgekit.data.tidy.ids import joined_id, missing_id
from judgekit.data.tidy.items import clean_ids
from judgekit.data.tidy.preferences import as_pairs
from judgekit.data.tidy.sides import is_scored, rate_alike, side_of, wide_names
from judgekit.data.tidy.source_table import SourceTable
from judgekit.data.tidy.trials import REPEAT, TRIAL
from judgekit.data.tidy.wide import Side, find_rater_columns
from judgekit.schema.errors import InputError, did_you_mean, name_some
from judgekit.schema.rubric import Criterion
from judgekit.schema.tables import TEXT_COLUMNS, plain_header
from judgekit.schema.text_digest import TEXT_DIGEST

Role = Literal["dataset", "items", "human", "verdicts"]

OF_A_CALL = (*columns.CALL_NAMES, "reason", "served_model", "system_fingerprint", "latency_ms")
_FIRST_ROWS = 1_000
_SIDES: dict[Role, Side] = {"human": "human", "verdicts": "judge"}


@dataclass
class ReadContext:
    """What is known while the sources are read, and what is said about them."""

    choices: Mapping[str, str]
    """The header that `--column` gives for each of judgekit's names."""
    unused: Collection[str] = ()
    scales: Sequence[Criterion] = ()
    """Those of the rubric or of `--scale`."""
    doubts: Collection[Role] = ()
    """The tables in which a column that looks like further labels is refused."""
    criteria: Collection[str] = ()
    shown: Collection[str] = ()
    notes: list[str] = field(default_factory=list)
    items: SourceTable | None = None
    """The first table that said anything of the items, if only their ids."""
    used_choices: set[str] = field(default_factory=set)
    numbered: bool = False
    """A table had no ids, and was given row numbers."""
    export: tuple[Export, str] | None = None
    """The export whose items the later tables speak of, and its name."""
    annotations: dict[tuple[str, str], set[str]] = field(default_factory=dict)
    """Those of the exports so far, by item and rater."""


def name_table(part: SourceTable, role: Role, context: ReadContext) -> SourceTable:
    """The table with judgekit's names on its columns, and an id for each row."""
    other_side = {"human": "judge", "verdicts": "human"}.get(role)
    choices = {
        ours: theirs
        for ours, theirs in context.choices.items()
        if not other_side or columns.wide_side(ours) != other_side
    }
    # What is named for the other side is no concern of this one, unless it is named for both.
    theirs = {*context.choices.values()} - {*choices.values()}
    aside = [*context.unused, *(h for h in theirs if not columns.is_known(h))]
    part = _without(part, aside)
    chosen = columns.chosen_names(list(part.frame.columns), choices)
    context.used_choices |= chosen.keys()
    part = _confirmed(part, chosen, role, context)
    chosen = {old: new for old, new in chosen.items() if old in part.frame}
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
    originals = dict(zip(frame.columns, map(part.header, part.frame.columns), strict=True))
    part = _with_joined_id(SourceTable(part.name, frame, originals), context)
    if context.export and role in ("human", "verdicts"):
        export, owner = context.export
        is_tied = TEXT_DIGEST in part.frame or context.choices.get("id") == "id"
        if export.own_numbers and role == "verdicts" and "id" in part.frame and not is_tied:
            part = tied_by_text(part, export, export, owner, context)
        else:
            part = find_items(part, export, owner, context.notes)

    if "id" not in (frame := part.frame):
        if role in ("human", "verdicts") or "rater" in frame or "criterion" in frame:
            rated = [name for name in frame.columns if name == "label" or side_of(name)]
            taken = [*OF_A_CALL, *(name for name in rated if "model" not in name)]
            raise missing_id(part, taken, role == "verdicts" or "judge" in frame)
        frame["id"] = text_column([text_array(range(1, len(frame) + 1))])
        context.numbered = True
        context.notes.append(f"{part.name}: no id column, so the rows are numbered from 1.")
    clean_ids(part)
    return part


def _confirmed(
    part: SourceTable, chosen: Mapping[str, str], role: Role, context: ReadContext
) -> SourceTable:
    """The table with any chosen and rejected as a pair, less what is only headed like labels."""

    headers = {new: part.header(old) for old, new in chosen.items()}
    frame = part.frame.rename(columns=chosen) if chosen else part.frame
    named = SourceTable(part.name, frame, headers)
    if role != "verdicts" and (pairs := as_pairs(named, role != "items", context.notes)):
        return pairs
    if role == "items":
        return part
    settled = [*chosen.values(), *map(plain_header, (*context.criteria, *context.shown))]
    details = rater_details(
        named, settled, context.criteria, context.scales, role in context.doubts
    )
    return _without(part, details)


def _without(part: SourceTable, names: list[str]) -> SourceTable:
    return replace(part, frame=part.frame.drop(columns=names, errors="ignore")) if names else part


def _with_joined_id(part: SourceTable, context: ReadContext) -> SourceTable:
    """`--column id=A+B`. The parts stay columns, and each may go by any of its names."""
    choice = context.choices.get("id", "")
    frame, parts = part.frame, columns.id_parts(choice)
    if len(parts) < 2 or part.header("id") == choice:
        return part
    known = {part.header(name): name for name in frame.columns}
    names = [known.get(each) or columns.usual_name(each) for each in parts]
    lacking = [each for each, name in zip(parts, names, strict=True) if name not in frame]
    if not lacking:
        context.used_choices.add(choice)
        headers = {**part.headers, "id": columns.JOINER.join(parts)}
        if "id" in names and any(TRIAL.fullmatch(h) or REPEAT.fullmatch(h) for h in parts):
            frame, headers["original_id"] = frame.assign(original_id=frame["id"]), part.header("id")
        return SourceTable(part.name, frame.assign(id=joined_id(frame, names)), headers)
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
    if role == "dataset" and labels and "judge" in frame and "judge" not in chosen:
        names = frame["judge"].iloc[:_FIRST_ROWS].unique()
        if len(names) and all(side_of(plain_header(name)) == "human" for name in names):
            return {"judge": "rater"}  # such as `expert_1`
    if role == "items" or (role == "dataset" and labels and "label" not in frame):
        return {}
    side = _SIDES.get(role)
    if side is None or not labels:
        is_by_criterion = side and any(name in frame for name in criteria)
        return {} if is_by_criterion else wide_names(frame, side, criteria)

    def is_like_labels(header: str) -> bool:
        is_named = header in chosen and is_scored(frame[header])
        return is_named or rate_alike(frame[header], frame[labels[0]])

    if any(name != side and columns.wide_side(name) == side for name in chosen):
        return {header: f"original_{header}" for header in labels if header not in chosen}
    # In a long table `judge` names the judges, but then it repeats the ids.
    if side in frame and frame[side].nunique() > 1 and is_like_labels(side):
        return {} if repeats_ids(frame) else {header: f"original_{header}" for header in labels}
    has_raters = any(columns.usual_name(header) == "rater" for header in frame.columns)
    if role == "human" and "judge" in frame and not (has_raters or is_like_labels("judge")):
        return {"judge": "rater"}  # as MT-DevCalls calls its raters
    return {}


def repeats_ids(frame: pd.DataFrame) -> bool:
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


def tied_by_text(
    part: SourceTable, numbered: Export, other: Export, owner: str, context: ReadContext
) -> SourceTable:
    """A tool's task numbers may look like another file's ids, and yet name other items."""
    if numbered is not other and other.own_numbers:
        return find_same_tasks(part, other, owner, context.notes)
    found = find_tasks(part, other, owner, context.notes)
    if found or numbered.own_numbers == "certain":
        return found or part
    raise AmbiguousInputError(
        f"{part.name}: nothing but ids ties it to {owner}, and this export of {numbered.tool} has "
        "the tasks' numbers in place of any ids of yours. Export as JSON, or name the column "
        f"with your ids ({name_some(part.frame.columns.drop('id'), 8) or 'none'} here) with "
        f"{column_flag('id')}",
        [Suggestion("both files use the tasks' numbers", {"id": ["id"]})],
    )
