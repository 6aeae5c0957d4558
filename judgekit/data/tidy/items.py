"""The items table."""

from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from judgekit.data.formats.cells import arrow, text_array, text_column
from judgekit.data.tidy.numbers import read_numbers, seconds
from judgekit.data.tidy.source_table import SourceTable, recode, some
from judgekit.data.tidy.transcripts import render_lists, rewrite, split_conversation
from judgekit.schema.label_words import plain_word, read_label
from judgekit.schema.phrases import count
from judgekit.schema.rubric import Criterion
from judgekit.schema.tables import TEXT_COLUMNS

OUTPUTS = ("output", "output_a", "output_b")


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


def tidy_items(part: SourceTable, shown: Collection[str], notes: list[str]) -> pd.DataFrame:
    """The table of `schema.tables`. It takes over the part's columns, which may be large."""
    frame = part.frame
    if "messages" in frame and "messages" not in shown:
        _split_messages(part, notes)
    typed: dict[str, Any] = seconds(part)
    if "cost" in frame:
        typed["cost"] = read_numbers(part, "cost")
    if "hard_case" in frame:
        typed["hard_case"] = _hard_cases(part)
    for name in [name for name in frame.columns if name not in ("id", *typed)]:
        rewrite(
            frame, name, partial(_tidy_chunk, name=name, is_text=name in (*TEXT_COLUMNS, *shown))
        )
    for name in [name for name in OUTPUTS if name in frame]:
        if (empty := frame[name] == "").any():
            which = f"{count(empty.sum(), 'item')}: {some(frame['id'][empty])}"
            notes.append(f"{part.name}: {name} is empty for {which}.")
    frame = frame.drop(columns="latency_ms", errors="ignore").assign(**typed)
    others = [name for name in frame.columns if name != "id" and frame[name].notna().any()]
    return frame[["id", *others]].reset_index(drop=True)


def _tidy_chunk(chunk: Any, name: str, is_text: bool) -> Any:
    if is_text:
        chunk = render_lists(chunk, passages=name == "context")
    else:
        chunk = pc.utf8_trim_whitespace(chunk)
    if name in ("split", "risk"):
        chunk = pc.utf8_lower(chunk)
    blank = pc.equal(chunk, "")
    # An empty output is an answer, and is judged as one.
    if name in OUTPUTS or not pc.any(blank).as_py():
        return chunk
    return pc.if_else(blank, None, chunk)


def _split_messages(part: SourceTable, notes: list[str]) -> None:
    frame = part.frame
    if "input" in frame:
        return
    if any(name in frame for name in OUTPUTS):
        frame["input"] = frame.pop("messages")
        notes.append(f"{part.name}: read messages as input.")
        return
    replies = []

    def keep_input(chunk: Any) -> Any:
        pairs = [split_conversation(text) for text in chunk.to_pylist()]
        replies.append(text_array(reply for _, reply in pairs))
        return text_array(before for before, _ in pairs)

    rewrite(frame, "messages", keep_input)
    frame["input"] = frame.pop("messages")
    frame["output"] = pd.Series(text_column(replies), frame.index, copy=False)
    notes.append(f"{part.name}: the assistant's last message is the output, the rest the input.")


def _hard_cases(part: SourceTable) -> np.ndarray:
    def read(text: str) -> str | None:
        return {"": "fail", "x": "pass"}.get(plain_word(text)) or read_label(text, Criterion())

    marks = recode(part.frame["hard_case"], read)
    unread = ~marks.isin(["pass", "fail"])
    if unread.any():
        text = part.first(unread, "hard_case")
        raise part.fault(unread, f'hard_case is "{text}". Write true or false, or leave it blank.')
    return np.asarray(marks == "pass")
