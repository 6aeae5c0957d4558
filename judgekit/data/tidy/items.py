"""The items table."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from judgekit.data import limits
from judgekit.data.formats.cells import arrow, cell_text, text_array, text_column
from judgekit.data.tidy.item_texts import FILE_NAME, STRUCTURED, TextReader, unread_field
from judgekit.data.tidy.numbers import read_numbers, seconds
from judgekit.data.tidy.source_table import SourceTable, some
from judgekit.data.traces.attachments import holds_attachments
from judgekit.data.traces.chats import REPLY_KEYS
from judgekit.schema.label_words import plain_word, read_label
from judgekit.schema.media import MARKER
from judgekit.schema.phrases import count
from judgekit.schema.rubric import Criterion
from judgekit.schema.tables import LOGGED_MODEL, OUTPUTS, TEXT_COLUMNS
from judgekit.schema.text_digest import CHAT_FIELDS
from judgekit.store.migrations import NAMED_TURN, READ_ANEW


def clean_ids(part: SourceTable) -> None:
    """Trim the ids, and take off the apostrophe that keeps one from being a formula."""
    ids = pc.utf8_trim(pc.utf8_trim_whitespace(arrow(part.frame["id"])), "\u200b\ufeff")
    if pc.any(pc.starts_with(ids, "'")).as_py():
        ids = pc.replace_substring_regex(ids, r"^'([=+\-@])", r"\1")
    blank = np.asarray(pc.equal(ids, ""))
    if blank.any():
        raise part.fault(blank, "the id is empty. Fill it in, or remove the row.")
    part.frame["id"] = text_column(ids.chunks)


def check_unique(part: SourceTable) -> None:
    ids = part.frame["id"]
    again = ids.duplicated().to_numpy()
    if again.any():
        earlier = part.row(int(np.argmax(ids == ids.iloc[int(np.argmax(again))])))
        raise part.fault(
            again,
            f'the id "{part.first(again, "id")}" is already that of {earlier}. '
            "Give each item an id of its own, or remove the repeat.",
        )


def tidy_items(part: SourceTable, reader: TextReader, notes: list[str]) -> pd.DataFrame:
    """The table of `schema.tables`. It takes over the part's columns, which may be large."""
    frame, texts = part.frame, {*TEXT_COLUMNS, *CHAT_FIELDS, *REPLY_KEYS, *reader.shown}
    chats = _matching(frame, texts, r"^\s*[\[{]")
    if chats:
        reader.read_anew |= _matching(frame, texts, READ_ANEW)
    if len(frame):
        with limits.nesting_at(f"{part.name}, a chat"):
            _derive_fields(part, reader, notes)
    typed: dict[str, Any] = seconds(part, notes)
    if "cost" in frame:
        typed["cost"] = read_numbers(part, "cost", notes)
    if "hard_case" in frame:
        typed["hard_case"] = _hard_cases(part)
    for name in [name for name in frame.columns if name not in ("id", *typed)]:
        with limits.nesting_at(f'{part.name}, column "{name}"'):
            _rewrite(frame, name, partial(_tidy_chunk, name=name, reader=reader))
    if chats:
        reader.read_anew |= chats & _matching(frame, texts, NAMED_TURN)
    while reader.unread_cells:
        name, (cell, why) = reader.unread_cells.popitem()
        where = f"{part.name}, {part.row(int(np.argmax(frame[name] == cell)))}"
        reader.unread.setdefault(name, unread_field(where, name, why))
    if len(frame):
        notes += _unshown_attachments(part, reader)
    for name in [name for name in OUTPUTS if name in frame and name not in reader.unread]:
        if (empty := frame[name] == "").any():
            which = f"{count(empty.sum(), 'item')}: {some(frame['id'][empty])}"
            notes.append(f"{part.name}: {name} is empty for {which}.")
    columns = {name: frame[name].array for name in ("id", *frame) if name != "latency_ms"} | typed
    return pd.DataFrame({n: one for n, one in columns.items() if n == "id" or pd.notna(one).any()})


def _matching(frame: pd.DataFrame, columns: set[str], pattern: str) -> set[str]:
    """The ids of the rows in which one of these columns matches."""
    cells = (arrow(frame[name]) for name in columns.intersection(frame.columns))
    found = (pc.match_substring_regex(each, pattern).fill_null(False) for each in cells)
    ids = (arrow(frame["id"]).filter(rows) for rows in found if pc.any(rows).as_py())
    return {id_ for each in ids for id_ in each.to_pylist()}


def _rewrite(frame: pd.DataFrame, name: str, change: Callable[[Any], Any]) -> None:
    """Change a column chunk by chunk, letting go of each, so that its text is not held twice."""
    place = list(frame.columns).index(name)
    chunks = arrow(frame[name]).chunks
    frame.isetitem(place, np.zeros(len(frame), np.bool_))
    for number, chunk in enumerate(chunks):
        chunks[number] = change(chunk)
    frame.isetitem(place, text_column(chunks))


def _tidy_chunk(chunk: Any, name: str, reader: TextReader) -> Any:
    if name not in (*TEXT_COLUMNS, *reader.shown):
        chunk = pc.utf8_trim_whitespace(chunk)
    elif holds_attachments(name) or any(
        pc.any(pc.match_substring_regex(chunk, sign)).as_py() for sign in (STRUCTURED, FILE_NAME)
    ):
        chunk = text_array(reader.text(name, cell) for cell in chunk.to_pylist())
    if name in ("split", "risk"):
        chunk = pc.utf8_lower(chunk)
    blank = pc.equal(chunk, "")
    # An empty output is an answer, and is judged as one.
    if name in OUTPUTS or not pc.any(blank).as_py():
        return chunk
    return pc.if_else(blank, None, chunk)


def _derive_fields(part: SourceTable, reader: TextReader, notes: list[str]) -> None:
    """Add the fields that come from chats: the input, the output, the steps and the tool calls."""
    frame = part.frame
    plan = reader.derivation({name: frame[name].iloc[0] for name in frame.columns})
    if not plan.fields:
        return
    is_used_up = (
        plan.chat == "messages" and "input" in plan.fields and "messages" not in reader.shown
    )
    leading, *others = sorted(plan.columns, key=lambda name: name != plan.chat) or ["id"]
    chunks = arrow(frame.pop(leading) if is_used_up else frame[leading]).chunks[::-1]
    made: dict[str, list[Any]] = {name: [] for name in plan.fields}
    faults: dict[str, list[tuple[int, str]]] = {}
    models: list[str] = []
    start = going_on = 0
    while chunks:
        cells = {leading: chunks.pop().to_pylist()}
        end = start + len(cells[leading])
        cells |= {name: frame[name].iloc[start:end].tolist() for name in others}
        rows = zip(*cells.values(), strict=True)
        derived = [reader.derive(dict(zip(cells, row, strict=True)), plan) for row in rows]
        for place, one in enumerate(derived, start):
            for name, why in one.faults.items():
                faults.setdefault(name, []).append((place, why))
        for name, column in made.items():
            column.append(text_array(one.texts[name] for one in derived))
        models += (one.model for one in derived)
        named = zip(frame["id"].iloc[start:end], derived, strict=True)
        reader.chat_ends |= {id_: one.end for id_, one in named if one.end}
        start, going_on = end, going_on + sum(one.goes_on for one in derived)
    if any(models):
        made[LOGGED_MODEL] = [text_array(models)]
    for name, column in made.items():
        frame[name] = pd.Series(text_column(column), frame.index, copy=False)
    for name, ((place, why), *more) in faults.items():
        where = f"{part.name}, {part.row(place)}" + (f" and {len(more):,} more" if more else "")
        reader.unread.setdefault(name, unread_field(where, name, why))
    if "output" in plan.fields and "output" not in faults:
        rest = ", the rest the input" if "input" in plan.fields else ""
        notes.append(f"{part.name}: the assistant's last message is the output{rest}.")
    elif "input" in plan.fields:
        notes.append(f"{part.name}: read {plan.chat} as input.")
    if going_on and "trajectory" not in reader.shown:
        notes.append(
            f"{part.name}: in {count(going_on, 'chat')} other messages follow it. They are left "
            "out, unless the rubric shows trajectory."
        )


def _unshown_attachments(part: SourceTable, reader: TextReader) -> list[str]:
    unshown = [name for name in part.frame.columns if name not in reader.shown]
    return [
        f'{part.name}: neither judge nor raters see "{name}". Add it to show in a rubric.'
        for name in filter(holds_attachments, unshown)
        if MARKER.search(TextReader(None).text(name, cell_text(part.frame[name].iloc[0])))
    ]


def _hard_cases(part: SourceTable) -> np.ndarray:
    def read(text: str) -> str | None:
        return {"": "fail", "x": "pass"}.get(plain_word(text)) or read_label(text, Criterion())

    marks = part.recode("hard_case", read)
    unread = ~marks.isin(["pass", "fail"])
    if unread.any():
        text = part.first(unread, "hard_case")
        raise part.fault(unread, f'hard_case is "{text}". Write true or false, or leave it blank.')
    return np.asarray(marks == "pass")
